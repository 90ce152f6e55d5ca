"""This module defines the `plantgate user` commands, which manage the logins of the web page."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from agent.cli.options import config_option, json_option
from agent.cli.output import print_json

if TYPE_CHECKING:
    from agent.web.access.users import Users


@click.group()
def user() -> None:
    """Say who may log in to the page."""


@user.command("add")
@click.argument("name")
@click.option(
    "--read-only/--can-change",
    default=None,
    help="The rights: a wall display or Prometheus needs only to read. A known user keeps theirs by default.",
)
@config_option
def add_user(name: str, read_only: bool | None, config_path: Path) -> None:
    """Add a user, or change their password. The password is asked for, or read from a pipe."""
    users = _open_users(config_path)
    known = name in users.names()
    if sys.stdin.isatty():
        password = click.prompt("Password", hide_input=True, confirmation_prompt=True)
    else:
        password = sys.stdin.readline(1000).rstrip("\r\n")
    if read_only is None:
        read_only = users.is_read_only(name)
    users.set(name, password, read_only)
    outcome = "has a new password, and is logged out" if known else "can now log in to the page"
    rights = " This login only reads." if read_only else ""
    click.echo(f"{name} {outcome}.{rights}")


@user.command("remove")
@click.argument("name")
@config_option
def remove_user(name: str, config_path: Path) -> None:
    """Remove a user, and end their logins."""
    _open_users(config_path).remove(name)
    click.echo(f"{name} is removed.")


@user.command("list")
@click.option("--read-only", is_flag=True, help="Only those who cannot change lab results.")
@config_option
@json_option
def list_users(read_only: bool, config_path: Path, as_json: bool) -> None:
    """List the users."""
    users = _open_users(config_path)
    names = [name for name in users.names() if users.is_read_only(name) or not read_only]
    if as_json:
        print_json(names)
    else:
        lines = [f"{name} (read-only)" if users.is_read_only(name) else name for name in names]
        kind = "read-only users" if read_only else "users"
        click.echo("\n".join(lines) or f"There are no {kind}. Add one with `plantgate user add NAME`.")


def _open_users(config_path: Path) -> "Users":
    from agent.cli.config_fallback import load_config_or_running
    from agent.web.access.users import Users

    return Users(load_config_or_running(config_path).plant.data_dir)
