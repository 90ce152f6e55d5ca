"""Drives the engine from live sources."""
