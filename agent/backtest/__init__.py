"""Drives the engine from recorded files."""
