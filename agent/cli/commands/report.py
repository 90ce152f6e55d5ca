"""This module defines `plantgate report`, which says how well the published estimates did over a span."""

from pathlib import Path

import click

from agent.cli.config_fallback import load_config_or_running
from agent.cli.options import config_option
from agent.cli.time_options import parse_time_span
from agent.clock import format_local
from agent.errors import printable


@click.command()
@click.option("--out", required=True, type=click.Path(file_okay=False, path_type=Path), help="The folder to write in.")
@click.option("--month", metavar="YYYY-MM", help="A month of the plant's calendar. The default is last month.")
@click.option("--since", metavar="TIME", help="From then, in place of a month. An age such as 7d will do.")
@click.option("--until", metavar="TIME", help="Up to just before then. With --since, the default is now.")
@config_option
def report(out: Path, month: str | None, since: str | None, until: str | None, config_path: Path) -> None:
    """Report how well the published estimates did, as report.html and report.json. The daemon may be running."""
    from agent.reports.performance.report_summary import summary_lines
    from agent.service.performance.report_builder import HTML_FILE, JSON_FILE, write_report
    from agent.service.performance.report_span import choose_span

    config = load_config_or_running(config_path)
    span = choose_span(config, *parse_time_span(since, until, config), month)
    written = write_report(config, span, out)
    first, last = (format_local(moment, config.plant.zone) for moment in span)
    click.echo(f"From {first} to {last} ({config.plant.zone}).")
    click.echo("\n".join(map(printable, summary_lines(written))))
    click.echo(f"Wrote {out / HTML_FILE} and {out / JSON_FILE}.")
