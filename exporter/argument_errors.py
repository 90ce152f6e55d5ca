"""This module makes the package's public functions name their arguments in errors, and not command-line options."""

import inspect

from agent.cli.option_wording import errors_in_argument_words

# This gives, by the option's name, each keyword that is not simply that name.
_KEYWORDS = {"jobs": "workers.jobs", "scheduler": "workers.scheduler"}


def with_argument_errors(member: object) -> object:
    """Wrap a public function so that its errors are reworded. A class is returned as it is."""
    if not inspect.isfunction(member):
        return member
    wrapper = errors_in_argument_words(_KEYWORDS)(member)
    wrapper.__module__ = "exporter"  # This is where pickle will find it.
    return wrapper
