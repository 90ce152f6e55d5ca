"""This package is the client through which a Python program reads a running gateway, and gives it lab results."""
