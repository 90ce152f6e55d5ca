"""This package holds the streaming sensor, which runs the daemon's engine inside a Python program."""
