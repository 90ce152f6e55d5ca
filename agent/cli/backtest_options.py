"""This module defines the options of a backtest, which are also the keywords of `plantgate.backtest`.

An option that is added here needs a line in `plantgate.backtest_keywords` too, for type checkers.
"""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from agent.cli.options import FILE, Command, DecimalNumber, with_options
from agent.cli.record_options import RecordReader, record_options
from agent.cli.sister_options import sister_options

if TYPE_CHECKING:
    from agent.backtest.backtest_task import BacktestTask

# It reads the records that the options name, and makes a task for each target.
TaskReader = Callable[[], "list[BacktestTask]"]

_OPTIONS = (
    click.option("--bundle", "bundle_paths", type=FILE, multiple=True, help="Does this model help? Repeatable."),
    click.option("--spec", type=DecimalNumber(), nargs=2, metavar="LOW HIGH", help="The target's specification."),
    click.option("--jobs", type=click.IntRange(min=1), help="The most cores to use. Default: all."),
)


def backtest_options(command: Command) -> Command:
    """Add every option of a backtest but `--out`. The command receives `jobs`, and a `TaskReader` as `read_tasks`."""

    @functools.wraps(command)
    def with_reader(
        read_records: RecordReader, bundle_paths: tuple[Path, ...], spec: tuple[float, float] | None, **keywords: Any
    ) -> None:
        def read_tasks() -> "list[BacktestTask]":
            from agent.backtest.backtest_task import plan_tasks

            return plan_tasks(read_records(spec=spec), bundle_paths)

        command(read_tasks=read_tasks, **keywords)

    return with_options(_OPTIONS, record_options(sister_options(with_reader)))
