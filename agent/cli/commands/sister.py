"""This module defines the `plantgate sister` commands, which start a new plant from what a like one has learned."""

from pathlib import Path

import click

from agent.cli.audit_options import by_option
from agent.cli.config_fallback import load_config_or_running
from agent.cli.options import config_option
from agent.config import load_config
from agent.errors import InputError, printable
from agent.service.control.control_client import ask
from agent.service.input_checks import resolve_target
from agent.service.requests import AddSister, DropSister
from agent.store.disk.paths import database_path

_target_option = click.option("--target", help="Needed only if the config has several.")


@click.group()
def sister() -> None:
    """Start a target from a sister plant's store, backup or bundle."""


@sister.command()
@click.argument("path", metavar="SISTER", type=click.Path(path_type=Path))
@_target_option
@click.option("--sister-target", metavar="NAME", help="The target's name in the sister's store, if it has another.")
@by_option
@config_option
def add(path: Path, target: str | None, sister_target: str | None, who: str, config_path: Path) -> None:
    """Take what a sister has learned, with no restart. SISTER is its data directory, store, backup or bundle."""
    from agent.service.sister.sister_notes import describe_taken
    from agent.service.sister.sister_reading import read_sister

    config = load_config(config_path)
    name = resolve_target(config, target)
    own_store = database_path(config.plant.data_dir)
    if path.resolve() in (own_store.resolve(), own_store.parent.resolve()):
        raise InputError(f"{path} is this gateway's own store. Give another plant's.")
    taken = read_sister(path, name, config, sister_target)
    ask(config, AddSister(name, taken, who))
    click.echo("\n".join(describe_taken(taken, name, config)))


@sister.command()
@_target_option
@config_option
def drop(target: str | None, config_path: Path) -> None:
    """Delete what a target took from its sister. Its own results and models stay."""
    config = load_config_or_running(config_path)
    name = resolve_target(config, target)
    origin = ask(config, DropSister(name))
    click.echo(printable(f"{name} goes on without its sister, {origin}."))
