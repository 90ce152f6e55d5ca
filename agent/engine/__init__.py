"""Pairs, scores, learns and blends, with no clock and no I/O."""
