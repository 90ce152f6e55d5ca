"""This module defines the command-line options that the exporter's subcommands share."""

import functools
import os
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from agent.cli.options import ANY_FILE, FILE, Command, with_options
from agent.cli.read_options import file_options
from agent.cli.record_options import choice_options
from agent.errors import InputError
from exporter.recipe import NETWORKS, PRESETS, Recipe

if TYPE_CHECKING:
    from exporter.dataset import Dataset

Loader = Callable[[int], "Dataset"]  # reads the files, with windows of at least so many bins


_DATA = (
    click.option("--process", type=FILE, multiple=True, required=True, help="Readings, as CSV or xlsx. Repeatable."),
    click.option("--lab", type=FILE, multiple=True, required=True, help="Lab results, as CSV or xlsx. Repeatable."),
    click.option("--config", type=FILE, help="Use this gateway's tags, units, bin and stop rule, and check the fit."),
    click.option("--until", metavar="TIME", help="Use only the lab results reported by then."),
)
_RECIPE = (
    click.option("--preset", type=click.Choice(PRESETS), help="`paper` is structure 5 as published. Default: tuned."),
    click.option("--structure", type=int, metavar="1-6", help="One of the paper's structures."),
    click.option("--rate", type=float, help="The learning rate."),
    click.option("--window", type=int, metavar="BINS", help="Default: what the gateway's windows hold."),
    click.option("--epochs", type=int, help=f"At most. Default: {Recipe.epochs}."),
    click.option("--seed", type=int, help="The same seed gives the same bundle. Default: 0."),
    click.option("--gpu", is_flag=True, help="Train on a GPU if there is one."),
)
_EXPERIMENT = (
    click.option("--out", type=click.Path(file_okay=False, path_type=Path), required=True, help="The folder to fill."),
    click.option("--jobs", type=click.IntRange(min=1), help="Trials at once. Default: the cores, up to 8."),
    click.option("--scheduler", metavar="ADDRESS", help="Run the trials on this Dask cluster."),
)
network_option = click.option("--network", type=click.Choice(NETWORKS), help=f"Default: {Recipe.network}.")
bundle_option = click.option("--out", type=ANY_FILE, required=True, help="The bundle to write.")


def data_options(command: Command) -> Command:
    """Add the options that name the data, and pass the command a `loader` in their place."""

    @functools.wraps(command)
    def with_loader(**given: Any) -> None:
        chosen = {name: given.pop(name) for name in ("process", "lab", "config", "until", "options", "choices")}
        read = [*chosen["process"], *chosen["lab"], chosen["config"], given.get("model")]
        _check_paths([given["out"], given.get("report")], read)

        def loader(window: int) -> "Dataset":
            from exporter.dataset import read_dataset

            dataset = read_dataset(**chosen, window=window)
            click.echo("\n".join(dataset.notes), err=True)
            return dataset

        command(loader=loader, **given)

    return with_options(_DATA, choice_options(file_options(with_loader)))


def recipe_options(command: Command) -> Command:
    """Add the training options, and pass the command `recipe` and `gpu`."""

    @functools.wraps(command)
    def with_recipe(**given: Any) -> None:
        chosen = {field.name: given.pop(field.name, None) for field in fields(Recipe)}
        command(recipe=Recipe(**{name: value for name, value in chosen.items() if value is not None}), **given)

    return with_options(_RECIPE, with_recipe)


def experiment_options(command: Command) -> Command:
    """Add the options of a command that runs several trials: `out`, `jobs` and `scheduler`."""
    return with_options(_EXPERIMENT, command)


def _check_paths(written: list[Path | None], read: list[Path | None]) -> None:
    """Refuse an output that is also an input, or cannot be written, before any time is spent on training."""
    taken = {path.resolve() for path in read if path}
    for path in filter(None, written):
        if path.resolve() in taken:
            raise InputError(f"{path}: this command already uses that file. Write to another.")
        taken.add(path.resolve())
        resolved = path.resolve()
        ancestors = resolved.parents if path.is_file() else (resolved, *resolved.parents)
        folder = next(ancestor for ancestor in ancestors if ancestor.exists())
        if not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise InputError(f"{path}: {folder} is not a folder that you can write to. Choose another place.")
