"""This module gives a Python caller's keywords to a command's options, which check them as they check a command line.

A keyword has its option's name, with underscores. So an option that a command gains is a keyword at once.
"""

import difflib
from collections.abc import Callable, Iterable, Mapping
from datetime import timedelta
from typing import Any

import click

from agent.cli.options import Command
from agent.config.values import duration_text
from agent.errors import InputError
from agent.tables.files.table_sources import NamedFrame


def parse_keywords(add_options: Callable[[Command], Command], keywords: Mapping[str, object]) -> dict[str, Any]:
    """Return the arguments that a command with these options would receive. A keyword that is None is not given."""
    received: dict[str, Any] = {}
    command = click.command("keywords")(add_options(lambda **arguments: received.update(arguments)))
    options = options_by_keyword(command)
    values = {}
    for keyword, value in keywords.items():
        if keyword not in options:
            near = difflib.get_close_matches(keyword, options, 1)
            hint = f"Did you mean `{near[0]}`?" if near else f"The keywords are {', '.join(options)}."
            raise TypeError(f"There is no keyword `{keyword}`. {hint}")
        if value is not None:
            values[str(options[keyword].name)] = _option_value(options[keyword], value)
    try:
        with command.make_context(command.name, [], default_map=values) as context:
            command.invoke(context)
    except click.UsageError as error:
        option = error.param if isinstance(error, click.BadParameter) else None
        raise InputError(f"{option.opts[0]}: {error.message}" if option else error.message) from None
    return received


def options_by_keyword(command: click.Command) -> dict[str, click.Parameter]:
    """Map each of a command's keywords to its option."""
    return {option.opts[0].removeprefix("--").replace("-", "_"): option for option in command.params}


def _option_value(option: click.Parameter, value: object) -> object:
    """Write a value as a command line has it. A repeatable option takes one value, several, or a dict for KEY=VALUE."""
    if not option.multiple and option.nargs == 1:
        return _word(value)
    if isinstance(value, Mapping):
        return [f"{key}={_word(item)}" for key, item in value.items()]
    if isinstance(value, Iterable) and not isinstance(value, str):
        return [_word(item) for item in value]
    return [_word(value)]


def _word(value: object) -> str | NamedFrame:
    if isinstance(value, NamedFrame):
        return value
    return duration_text(value.total_seconds()) if isinstance(value, timedelta) else str(value)
