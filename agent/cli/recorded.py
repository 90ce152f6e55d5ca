"""The options of the commands that work on a plant's recorded history."""

import functools
from collections.abc import Callable
from typing import Any

import click

from agent.cli.options import DURATION

_CHOICES = {
    "inputs": click.option("--input", "inputs", metavar="TAG", multiple=True, help="Use only these tags."),
    "lab_inputs": click.option(
        "--lab-input", "lab_inputs", metavar="NAME", multiple=True, help="A lab column that is an input, such as KH."
    ),
    "running": click.option("--running", metavar="RULE", help='When the plant runs, such as "feed > 100".'),
    "grade": click.option("--grade", metavar="TAG", help="The tag that says which grade is being made."),
    "lead": click.option("--lead", type=DURATION, help="End each window this long before its sample."),
}


def choice_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the options that stand in for a config's target, and passes them on as one argument, `choices`."""

    @functools.wraps(command)
    def with_choices(*arguments: Any, **given: Any) -> None:
        from agent.backtest.record import Choices

        said = {name: given.pop(name) for name in _CHOICES}
        said["inputs"] = said["inputs"] or None
        command(*arguments, choices=Choices(**said), **given)

    decorated: Callable[..., None] = with_choices
    for option in reversed(_CHOICES.values()):
        decorated = option(decorated)
    return decorated
