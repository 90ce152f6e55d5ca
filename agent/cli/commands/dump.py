"""This module defines `plantgate dump`, which writes the stored history as CSV files."""

from collections import Counter
from pathlib import Path

import click

from agent.cli.config_fallback import load_config_or_running
from agent.cli.options import config_option
from agent.cli.output import format_counts, progress_bar
from agent.cli.time_options import parse_time_span
from agent.clock import format_local
from agent.config import Config


@click.command()
@click.option("--out", required=True, type=click.Path(file_okay=False, path_type=Path), help="The folder to write in.")
@click.option("--since", metavar="TIME", help="Only from then.")
@click.option("--until", metavar="TIME", help="Only up to then.")
@click.option("--tag", "tags", metavar="NAME", multiple=True, help="Only this tag. May be repeated.")
@click.option("--bins", is_flag=True, help="The cleaned mean of each bin, in place of every scan.")
@click.option("--everything", is_flag=True, help="Also stops, excluded spans, held results and readings out of range.")
@click.option("--estimates", is_flag=True, help="Also estimates.csv and results.csv, the rows behind `report`.")
@click.option("--force", is_flag=True, help="Replace the files even if they are not an earlier dump.")
@config_option
def dump(
    out: Path,
    since: str | None,
    until: str | None,
    tags: tuple[str, ...],
    bins: bool,
    everything: bool,
    estimates: bool,
    force: bool,
    config_path: Path,
) -> None:
    """Write the stored history as process.csv and lab.csv. The daemon may be running."""
    from agent.service.dump import history_dump

    config = load_config_or_running(config_path)
    start, end = parse_time_span(since, until, config)
    with progress_bar("Writing") as progress:
        dumped = history_dump.dump(
            config, out, history_dump.DumpOptions(start, end, tags, bins, everything, force), progress
        )
    rows = Counter({f"rows {why}": count for why, count in dumped.rows_left_out.items()})
    readings = Counter({"bad or missing readings": dumped.bad_readings})
    _print_summary(out / "process.csv", f"{dumped.rows:,} rows", rows + readings)
    _print_summary(out / "lab.csv", f"{dumped.results:,} results", dumped.results_left_out)
    if estimates:
        _dump_estimates(config, out, start, end, force)


def _dump_estimates(config: Config, out: Path, start: float, end: float, force: bool) -> None:
    from agent.service.dump.estimate_dump import dump_estimates

    dumped = dump_estimates(config, out, start, end, force)
    lacking = ["those that cannot be read"] if dumped.has_unreadable else []
    if dumped.pruned_until is not None:
        lacking.append(f"those pruned, before {format_local(dumped.pruned_until, config.plant.zone)}")
    left_out = ", and ".join(lacking) or "nothing"
    click.echo(f"{out / 'estimates.csv'}: {dumped.estimates:,} published estimates. Left out: {left_out}.")
    _print_summary(out / "results.csv", f"{dumped.results:,} results with their estimates", Counter())


def _print_summary(path: Path, written: str, left_out: Counter[str]) -> None:
    click.echo(f"{path}: {written}. Left out: {format_counts(left_out) or 'nothing'}.")
