"""Trains networks offline and writes them as bundles for the gateway."""
