"""This package reads what a sister plant has learned, checks it, and gives it to a target, which so starts warm."""
