"""This module defines `plantgate backtest`, which replays recorded history and writes a report."""

from pathlib import Path

import click

from agent.atomic_write import provisional_folder
from agent.cli.backtest_options import TaskReader, backtest_options
from agent.cli.output import progress_bar
from agent.cli.record_options import out_option


@click.command()
@out_option
@backtest_options
def backtest(read_tasks: TaskReader, out: Path, jobs: int | None) -> None:
    """Replay recorded history, and report how well it would have been estimated."""
    from agent.backtest.output_folders import DRAFT_NAME, output_folders, save_output
    from agent.backtest.parallel_runs import run_tasks
    from agent.reports.backtest.verdict import verdict_lines

    tasks = read_tasks()
    records = [task.record for task in tasks]
    folders = output_folders([record.target for record in records], out)
    with provisional_folder(out):
        click.echo("\n".join(dict.fromkeys(note for record in records for note in record.all_notes)), err=True)
        with progress_bar(f"Replaying {sum(len(record.results) for record in records):,} lab results") as progress:
            outputs = run_tasks(tasks, jobs, progress)
        drafts_written = [save_output(output, folder) for output, folder in zip(outputs, folders, strict=True)]
    for output, folder, is_draft_written in zip(outputs, folders, drafts_written, strict=True):
        if len(outputs) > 1:
            click.echo(f"\n{output.findings.target}")
        click.echo("\n".join(verdict_lines(output.findings)))
        click.echo(f"Wrote {folder / 'estimates.csv'} and {folder / 'report.html'}.")
        draft = folder / DRAFT_NAME
        if is_draft_written:
            click.echo(f"Wrote a draft config, {draft}. `plantgate check --config {draft}` lists what it lacks.")
        else:
            click.echo(f"{draft} is not an unedited draft, so it is left as it is.")
