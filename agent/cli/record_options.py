"""This module defines the options that choose a plant's recorded history, for `backtest`, `design` and the exporter."""

import functools
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from agent.cli.options import DURATION, FILE, Command, default_config, with_options
from agent.cli.read_options import file_options
from agent.tables.files.table_sources import NamedFrame, TableSource
from agent.tables.read_options import ReadOptions

if TYPE_CHECKING:
    from agent.backtest.plant_record import PlantRecord, TargetOverrides

# It reads a record for each target that the options name. Its keywords are further overrides of their settings.
RecordReader = Callable[..., "list[PlantRecord]"]


class _FileOrFrame(click.Path):
    """This parameter type takes a file, or a data frame that a Python program passes in its place."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return value if isinstance(value, NamedFrame) else super().convert(value, param, ctx)


TABLE = _FileOrFrame(exists=True, dir_okay=False, path_type=Path)

out_option = click.option(
    "--out", type=click.Path(file_okay=False, path_type=Path), required=True, help="The folder to fill."
)

_RECORD_OPTIONS = (
    click.option("--process", type=TABLE, multiple=True, help="Readings, as CSV or xlsx. Repeatable."),
    click.option("--lab", type=TABLE, multiple=True, help="Lab results, as CSV or xlsx. Repeatable."),
    click.option("--config", "config_path", type=FILE, help="Use this gateway's inputs, ranges and stop rule."),
    click.option(
        "--store",
        is_flag=True,
        help="Use the history that a gateway has stored, not files. "
        "--config then defaults to $PLANTGATE_CONFIG, then /etc/plantgate/plantgate.toml.",
    ),
    click.option("--preset", type=click.Choice(["tuned", "paper"]), help="`paper` runs the methods as published."),
)
_OVERRIDE_OPTIONS = {
    "inputs": click.option("--input", "inputs", metavar="TAG", multiple=True, help="Use only these tags."),
    "lab_inputs": click.option(
        "--lab-input", "lab_inputs", metavar="NAME", multiple=True, help="A lab column that is an input, such as KH."
    ),
    "estimate_inputs": click.option(
        "--estimate-input",
        "estimate_inputs",
        metavar="NAME",
        multiple=True,
        help="A target whose estimate is an input of the others.",
    ),
    "running": click.option("--running", metavar="RULE", help='When the plant runs, such as "feed > 100".'),
    "grade": click.option("--grade", metavar="TAG", help="The tag that says which grade is being made."),
    "lead": click.option("--lead", type=DURATION, help="End each window this long before its sample."),
}


def choice_options(command: Command) -> Command:
    """Add the options that override a target's settings. The command receives them as one argument, `choices`."""

    @functools.wraps(command)
    def with_choices(**keywords: Any) -> None:
        from agent.backtest.plant_record import TargetOverrides

        overrides = {name: keywords.pop(name) for name in _OVERRIDE_OPTIONS}
        overrides["inputs"] = overrides["inputs"] or None
        command(choices=TargetOverrides(**overrides), **keywords)

    return with_options(_OVERRIDE_OPTIONS.values(), with_choices)


def record_options(command: Command) -> Command:
    """Add the options that name a record. The command receives a `RecordReader` as `read_records`."""

    @functools.wraps(command)
    def with_reader(
        process: tuple[TableSource, ...],
        lab: tuple[TableSource, ...],
        config_path: Path | None,
        store: bool,
        preset: str | None,
        choices: "TargetOverrides",
        options: ReadOptions,
        **keywords: Any,
    ) -> None:
        from_files = process and lab and not store
        from_store = store and not process and not lab
        if not (from_files or from_store):
            raise click.UsageError("Give --process FILE and --lab FILE, or else --store.")
        if store and not config_path:
            config_path = default_config()

        def read_records(**further: Any) -> "list[PlantRecord]":
            from agent.backtest.record_loading import load_records, load_stored_records
            from agent.config import load_config

            config = load_config(config_path) if config_path else None
            chosen = replace(choices, preset=preset, **further)
            if store and config:
                return load_stored_records(config, options.targets, chosen)
            return load_records(process, lab, options, config, chosen)

        command(read_records=read_records, **keywords)

    return with_options(_RECORD_OPTIONS, choice_options(file_options(with_reader)))
