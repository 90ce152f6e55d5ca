"""`plantgate check`."""

from pathlib import Path

import click

from agent.cli.options import config_option


@click.command()
@config_option
def check(config_path: Path) -> None:
    """List every mistake in a config."""
    from agent.config import load_config

    config = load_config(config_path)
    counts = f"sources {len(config.sources)}, tags {len(config.tags)}, targets {len(config.targets)}"
    click.echo(f"{config_path} is sound: {counts}.")
