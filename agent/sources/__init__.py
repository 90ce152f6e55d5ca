"""Reads the plant's devices."""
