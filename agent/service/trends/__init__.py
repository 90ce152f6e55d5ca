"""This package summarises the inputs for the trend, and reads any of them over any span."""
