"""This module defines `plantgate design`, which searches for RBF networks on recorded history."""

import time
from pathlib import Path

import click

from agent.atomic_write import provisional_folder
from agent.cli.options import DURATION
from agent.cli.output import progress_bar
from agent.cli.record_options import RecordReader, out_option, record_options
from agent.reports import signatures

_STARTED = time.monotonic()  # the budget covers the imports too


@click.command()
@click.option("--budget", type=DURATION, default="30s", show_default=True, help="The most time to take, with reading.")
@click.option("--generations", type=click.IntRange(1), help="Stop after this many, so that a run can be repeated.")
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True, help="Another seed is another search.")
@out_option
@record_options
def design(read_records: RecordReader, out: Path, budget: float, generations: int | None, seed: int) -> None:
    """Design RBF networks on recorded history, and show their error against their size.

    Ctrl-C ends the search early, and writes the best so far.
    """
    from agent.backtest.design import run_design
    from agent.backtest.record_loading import only_record
    from agent.models.contract import Budget
    from agent.reports.pareto_front import front_lines, write_front

    signatures.check_replaceable(out / "front.csv", signatures.FRONT)
    signatures.check_replaceable(out / "front.svg", signatures.CHART)
    record = only_record(read_records())
    with provisional_folder(out):
        click.echo("\n".join(record.all_notes), err=True)
        with progress_bar("Designing") as progress:
            outcome = run_design(record, Budget(_STARTED + budget, generations), seed, progress)
        csv_path, svg_path = write_front(outcome, out)
    click.echo("\n".join([*front_lines(outcome), f"Wrote {csv_path} and {svg_path}."]))
