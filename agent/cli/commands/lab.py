"""This module defines the `plantgate lab` commands, which enter, list, correct and audit lab results."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Literal

import click

from agent.cli.audit_options import by_option, comment_option
from agent.cli.commands.lab_output import format_value, result_cells, result_document, revision_document, show_result
from agent.cli.config_fallback import load_config_or_running
from agent.cli.options import config_option, json_option
from agent.cli.output import print_json, print_table
from agent.cli.time_options import parse_time_option, parse_time_span
from agent.clock import format_local
from agent.config import Config
from agent.errors import InputError
from agent.records import LabResult
from agent.service.control.control_client import ask
from agent.service.input_checks import check_name, lab_names, unknown_result_error
from agent.service.requests import AddResult, CorrectResult, MarkResult
from agent.store.store_reader import StoreReader, has_had_store

DEFAULT_LIST_LENGTH = 40  # results
# Without this, click would take a negative VALUE for an option.
_ALLOW_NEGATIVE_VALUES = {"ignore_unknown_options": True}
_number_argument = click.argument("number", type=click.IntRange(1, 2**62))


def _change_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options of every command that changes a result."""
    return comment_option(by_option(config_option(json_option(command))))


def _parse_sample_time(text: str, config: Config) -> float:
    """Parse `--sampled-at`, and point out to a person at a terminal that it may not mean what they think."""
    from agent.tables.cells.user_input import sample_time_doubt

    sampled_at = parse_time_option(text, config, "--sampled-at")
    doubt = sample_time_doubt(text, sampled_at, config.plant.zone, config.clock.now())
    if doubt and sys.stderr.isatty():
        click.echo(f"Note: {doubt}", err=True)
    return sampled_at


@click.group()
def lab() -> None:
    """Enter, list and correct lab results."""


@lab.command(context_settings=_ALLOW_NEGATIVE_VALUES)
@click.argument("target")
@click.argument("value")
@click.option("--sampled-at", required=True, metavar="TIME", help="In the plant's zone: 14:00, or 2026-03-01 14:00.")
@click.option("--sampled-from", metavar="TIME", help="When a composite sample began.")
@click.option("--reported-at", metavar="TIME", help="Default: now.")
@_change_options
def add(
    target: str,
    value: str,
    sampled_at: str,
    sampled_from: str | None,
    reported_at: str | None,
    comment: str,
    who: str,
    config_path: Path,
    as_json: bool,
) -> None:
    """Enter a result of a target or a lab tag. VALUE may be a limit, such as "<0.1"."""
    from agent.tables.cells.user_input import parse_result

    config = load_config_or_running(config_path)
    check_name(target, lab_names(config))
    number, qualifier = parse_result(value)
    sampled = _parse_sample_time(sampled_at, config)
    start = None if sampled_from is None else parse_time_option(sampled_from, config, "--sampled-from", before=sampled)
    reported = (
        max(config.clock.now(), sampled)
        if reported_at is None
        else parse_time_option(reported_at, config, "--reported-at")
    )
    result = LabResult(target, number, sampled, reported, start, qualifier, comment=comment)
    show_result(ask(config, AddResult(result, who)), config, as_json)


@lab.command(context_settings=_ALLOW_NEGATIVE_VALUES)
@_number_argument
@click.argument("value", required=False)
@click.option("--sampled-at", metavar="TIME", help="The right time, if that was the mistake.")
@_change_options
def correct(
    number: int, value: str | None, sampled_at: str | None, comment: str, who: str, config_path: Path, as_json: bool
) -> None:
    """Give result NUMBER, as `lab list` shows it, another value or time."""
    from agent.tables.cells.user_input import parse_result

    if value is None and sampled_at is None:
        raise InputError("Give the right VALUE, or the right --sampled-at.")
    config = load_config_or_running(config_path)
    sampled = None if sampled_at is None else _parse_sample_time(sampled_at, config)
    request = CorrectResult(number, who, sampled_at=sampled, comment=comment or None)
    if value is not None:
        request = CorrectResult(number, who, *parse_result(value), sampled, comment or None)
    show_result(ask(config, request), config, as_json)


def _add_mark_command(name: str, state: Literal["accepted", "withdrawn"], help: str) -> None:
    """Add a command that puts a result into `state`."""

    @lab.command(name, help=help)
    @_number_argument
    @_change_options
    def mark(number: int, comment: str, who: str, config_path: Path, as_json: bool) -> None:
        config = load_config_or_running(config_path)
        show_result(ask(config, MarkResult(number, state, who, comment or None)), config, as_json)


_add_mark_command("withdraw", "withdrawn", "Take result NUMBER out of all learning and scoring.")
_add_mark_command("accept", "accepted", "Vouch for result NUMBER, which is held or withdrawn, so that it is learned.")


@lab.command("list")
@click.argument("target", required=False)
@click.option("--since", metavar="TIME", help="Only those sampled from then.")
@click.option("--until", metavar="TIME", help="Only those sampled up to then.")
@click.option(
    "--last",
    type=click.IntRange(1, 10**9),
    help=f"Only the newest so many. Default: {DEFAULT_LIST_LENGTH}; with --json, all.",
)
@click.option("--held", is_flag=True, help="Only those that wait for review.")
@config_option
@json_option
def list_results(
    target: str | None,
    since: str | None,
    until: str | None,
    last: int | None,
    held: bool,
    config_path: Path,
    as_json: bool,
) -> None:
    """Show each result beside its estimate, and whether it was learned."""
    config = load_config_or_running(config_path)
    rows = []
    if target is not None:
        check_name(target, lab_names(config))
    start, end = parse_time_span(since, until, config)
    limit = last or (None if as_json or since else DEFAULT_LIST_LENGTH)
    if has_had_store(config.plant.data_dir):
        with StoreReader(config.plant.data_dir) as reader:
            rows = reader.results(target, start, end, limit, held)
    if as_json:
        print_json([result_document(row, config) for row in rows])
    elif rows:
        header = "No.", "Sampled", "Target", "Result", "Estimate", "90% interval", "Use", "By", "Comment"
        print_table(header, (result_cells(row, config) for row in rows))
        if not last and len(rows) == limit:
            click.echo(f"These are the newest {limit}. --last and --since show more.")
    else:
        click.echo("There are no such results." if since or until or held else "There are no lab results yet.")


@lab.command()
@_number_argument
@config_option
@json_option
def audit(number: int, config_path: Path, as_json: bool) -> None:
    """Show every revision of result NUMBER, with who made it and when."""
    config = load_config_or_running(config_path)
    with StoreReader(config.plant.data_dir) as reader:
        revisions = reader.revisions(number)
    if not revisions:
        raise unknown_result_error(number)
    if as_json:
        print_json([revision_document(revision) for revision in revisions])
    else:
        zone = config.plant.zone
        rows = (
            (
                format_local(revision.at, zone),
                revision.who,
                format_value(revision.result),
                revision.result.state,
                revision.result.comment,
            )
            for revision in revisions
        )
        print_table(("When", "By", "Result", "State", "Comment"), rows)
