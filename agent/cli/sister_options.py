"""This module defines the options that give a backtest a sister plant."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from agent.cli.options import Command, with_options
from agent.cli.record_options import TABLE, RecordReader
from agent.tables.files.table_sources import TableSource

if TYPE_CHECKING:
    from agent.backtest.plant_record import PlantRecord

_OPTIONS = (
    click.option(
        "--sister",
        type=click.Path(path_type=Path),
        help="Start from this sister plant's data directory, store, backup or bundle.",
    ),
    click.option("--sister-process", type=TABLE, multiple=True, help="Or from a sister's readings. Repeatable."),
    click.option("--sister-lab", type=TABLE, multiple=True, help="That sister's lab results. Repeatable."),
    click.option("--sister-target", metavar="NAME", help="The target's name at the sister, if it has another."),
)


def sister_options(command: Command) -> Command:
    """Add the options that name a sister. The records that the command's `read_records` gives then have it."""

    @functools.wraps(command)
    def with_sister_reader(
        read_records: RecordReader,
        sister: Path | None,
        sister_process: Sequence[TableSource],
        sister_lab: Sequence[TableSource],
        sister_target: str | None,
        **keywords: Any,
    ) -> None:
        if not (sister or sister_process or sister_lab or sister_target):
            command(read_records=read_records, **keywords)
            return
        from_files = sister_process and sister_lab and not sister
        from_path = sister and not sister_process and not sister_lab
        if not (from_files or from_path):
            raise click.UsageError("Give --sister, or else both --sister-process and --sister-lab.")

        def read_with_sister(**further: Any) -> "list[PlantRecord]":
            from agent.backtest.sister_files import SisterChoice, with_sister

            return with_sister(read_records(**further), SisterChoice(sister, sister_process, sister_lab, sister_target))

        command(read_records=read_with_sister, **keywords)

    return with_options(_OPTIONS, with_sister_reader)
