"""`plantgate design`."""

import time
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from agent.cli.files import file_options
from agent.cli.options import DURATION, progress_bar
from agent.cli.recorded import choice_options
from agent.tables.options import ReadOptions

if TYPE_CHECKING:
    from agent.backtest.record import Choices

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command()
@click.option("--process", "process_paths", type=_FILE, multiple=True, required=True, help="Readings. Repeatable.")
@click.option("--lab", "lab_paths", type=_FILE, multiple=True, required=True, help="Lab results. Repeatable.")
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), required=True, help="The folder to write to.")
@click.option("--budget", type=DURATION, default="30s", show_default=True, help="The most time to take, with reading.")
@click.option("--generations", type=click.IntRange(1), help="Stop after this many, so that a run can be repeated.")
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True, help="Another seed is another search.")
@click.option("--config", "config_path", type=_FILE, help="Use this gateway's inputs, ranges and stop rule.")
@click.option("--preset", type=click.Choice(["tuned", "paper"]), help="`paper` runs the method as published.")
@choice_options
@file_options
def design(
    process_paths: tuple[Path, ...],
    lab_paths: tuple[Path, ...],
    out: Path,
    budget: float,
    generations: int | None,
    seed: int,
    config_path: Path | None,
    preset: str | None,
    choices: "Choices",
    options: ReadOptions,
) -> None:
    """Design RBF networks on recorded history, and show their error against their size."""
    deadline = time.monotonic() + budget
    from agent.backtest.design import design_on
    from agent.backtest.record import load_record
    from agent.config import load_config
    from agent.models.contract import Budget
    from agent.reports.front import front_lines, write_front

    config = load_config(config_path) if config_path else None
    record = load_record(process_paths, lab_paths, options, config, replace(choices, preset=preset))
    out.mkdir(parents=True, exist_ok=True)
    for note in record.notes:
        click.echo(note, err=True)
    with progress_bar("Designing") as progress:
        found = design_on(record, Budget(deadline, generations), seed, progress)
    table, picture = write_front(found.design, out)
    click.echo("\n".join([*front_lines(found), f"Wrote {table} and {picture}."]))
