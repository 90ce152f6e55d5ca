"""Gives estimates back to the control system."""
