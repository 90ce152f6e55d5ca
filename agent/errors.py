"""Errors that are the user's to mend. The command line prints them without a traceback."""


class PlantgateError(Exception):
    """The command ran and found something wrong. The message says where, what, and what to do."""

    exit_status = 1


class InputError(PlantgateError):
    """Arguments, config or input that cannot be used."""

    exit_status = 2


def printable(text: object) -> str:
    """Words from a file, a device or a user, with nothing that a terminal or a log would obey."""
    return "".join(letter if letter.isprintable() else " " for letter in str(text))
