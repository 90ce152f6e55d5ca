"""This package makes a model out of what a *sister* has learned: another plant that is built like this one.

`pooled_model.py` learns the sister's lab results together with this plant's. A sister's bundle can stand in its place.
`sister_model.py` wraps either of them, and allows for tags and a target that run at other levels here.
"""
