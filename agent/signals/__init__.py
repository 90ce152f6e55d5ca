"""From readings to bins, windows and lag features."""
