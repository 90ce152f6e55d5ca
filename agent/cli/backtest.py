"""`plantgate backtest`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from agent.cli.files import file_options
from agent.cli.options import progress_bar
from agent.cli.recorded import choice_options
from agent.tables.options import ReadOptions

if TYPE_CHECKING:
    from agent.backtest.record import Choices

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command()
@click.option("--process", "process_paths", type=_FILE, multiple=True, help="Readings, as CSV or xlsx. Repeatable.")
@click.option("--lab", "lab_paths", type=_FILE, multiple=True, help="Lab results, as CSV or xlsx. Repeatable.")
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), required=True, help="The folder to write to.")
@click.option("--bundle", "bundle_path", type=_FILE, help="Add this network to the models.")
@click.option("--config", "config_path", type=_FILE, help="Use this gateway's inputs, ranges and stop rule.")
@click.option("--store", is_flag=True, help="Replay the history that the config's gateway has stored, not files.")
@click.option("--spec", type=float, nargs=2, metavar="LOW HIGH", help="The target's specification.")
@click.option("--preset", type=click.Choice(["tuned", "paper"]), help="`paper` runs the methods as published.")
@choice_options
@file_options
def backtest(
    process_paths: tuple[Path, ...],
    lab_paths: tuple[Path, ...],
    out: Path,
    bundle_path: Path | None,
    config_path: Path | None,
    store: bool,
    spec: tuple[float, float] | None,
    preset: str | None,
    choices: "Choices",
    options: ReadOptions,
) -> None:
    """Replay recorded history, and report how well it would have been estimated."""
    if (process_paths or lab_paths or not config_path) if store else not (process_paths and lab_paths):
        raise click.UsageError("Give --process FILE and --lab FILE, or else --store and --config FILE.")
    from agent.backtest.record import load_record, stored_record
    from agent.backtest.replay import fitted_to, replay
    from agent.backtest.results import write_results
    from agent.config import load_config
    from agent.models.bundle import Bundle, read_bundle_file
    from agent.reports.verdict import verdict_lines

    config = load_config(config_path) if config_path else None
    bundle = Bundle.open(read_bundle_file(bundle_path), str(bundle_path)) if bundle_path else None
    choices = replace(choices, spec=spec, preset=preset)
    if store and config:
        record = stored_record(config, options.targets, choices)
    else:
        record = load_record(process_paths, lab_paths, options, config, choices)
    record = fitted_to(bundle, record, str(bundle_path)) if bundle else record
    out.mkdir(parents=True, exist_ok=True)
    for note in record.notes:
        click.echo(note, err=True)
    with progress_bar(f"Replaying {len(record.results):,} lab results") as progress:
        findings = replay(record, bundle, progress)
    write_results(findings, out)
    click.echo("\n".join([*verdict_lines(findings), f"Wrote {out / 'estimates.csv'} and {out / 'report.html'}."]))
