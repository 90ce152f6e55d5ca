"""This module defines the errors that a user can correct. The command line prints them without a traceback."""


class PlantgateError(Exception):
    """The command ran and found something wrong. The message says where, what, and what to do."""

    exit_status = 1
    command_line_text: str | None = None  # the original message, if it has been reworded for a Python caller


class InputError(PlantgateError):
    """The arguments, the config or an input file cannot be used."""

    exit_status = 2


def printable(text: object) -> str:
    """Replace control characters with spaces, so that text from outside cannot drive a terminal or forge a log."""
    return "".join(letter if letter.isprintable() else " " for letter in str(text))
