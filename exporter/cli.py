"""This module is the `plantgate-export` command. It imports PyTorch only once a subcommand needs it."""

import sys
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import exporter
from agent.cli.entry_point import run_command
from agent.cli.options import ANY_FILE, FILE
from agent.cli.output import progress_bar
from agent.config.targets import MAX_WINDOW
from agent.errors import InputError
from agent.reports import signatures
from exporter import options
from exporter.options import Loader
from exporter.recipe import Recipe

if TYPE_CHECKING:
    from agent.models.bundle import Bundle

_EXTRA = ("joblib", "onnx", "torch")  # the packages of plantgate[export]


@click.group()
@click.version_option(package_name="plantgate")
def export() -> None:
    """Train networks on a plant's history, and write the bundles that a gateway serves."""


@export.command()
@options.bundle_option
@click.option("--report", type=ANY_FILE, help="The report to write. Default: the bundle's name and .html.")
@options.network_option
@options.recipe_options
@options.data_options
def train(loader: Loader, recipe: Recipe, out: Path, report: Path | None, gpu: bool) -> None:
    """Train one network, and write its bundle and its report."""
    report = report or out.with_name(f"{out.name}.html")
    _check_outputs(out, report)
    dataset = loader(recipe.window or 0)
    _check_and_warn(dataset, dataset.steps_for(recipe), gpu)
    with progress_bar(f"Training {recipe.name}") as progress:
        study = exporter.train(dataset, recipe, gpu=gpu, progress=progress)
    _write_bundle_and_report(study, out, report)


@export.command()
@options.experiment_options
@options.recipe_options
@options.data_options
def compare(loader: Loader, recipe: Recipe, out: Path, **workers: Any) -> None:
    """Train ANN, LSTM and TCN, each with and without attention."""
    _check_experiment_outputs(out)
    dataset = loader(recipe.window or 0)
    _check_and_warn(dataset, dataset.steps_for(recipe), workers["gpu"])
    with progress_bar("Training six networks") as progress:
        pool = exporter.Workers(**workers, folder=out / "trials")
        study = exporter.compare(dataset, recipe, workers=pool, progress=progress)
    _write_experiment(study, out)


@export.command()
@options.experiment_options
@click.option("--try-structure", "structures", type=int, multiple=True, metavar="1-6", help="Repeatable.")
@click.option("--try-rate", "rates", type=float, multiple=True, help="Repeatable.")
@click.option("--try-window", "windows", type=int, multiple=True, metavar="BINS", help="Repeatable.")
@click.option("--grid", is_flag=True, help="Try every combination, not one change at a time.")
@options.network_option
@options.recipe_options
@options.data_options
def sweep(loader: Loader, recipe: Recipe, out: Path, jobs: int | None, scheduler: str | None, **plan: Any) -> None:
    """Try the paper's structures, learning rates and windows, or those given. Run it again to resume."""
    _check_experiment_outputs(out)
    # Making a recipe of each window refuses one that is out of range, before any file is read.
    windows = [Recipe(window=steps).window or 0 for steps in (recipe.window, *plan["windows"])]
    dataset = loader(max(windows))
    pool = exporter.Workers(jobs, scheduler, plan.pop("gpu"), out / "trials")
    _check_and_warn(dataset, dataset.steps_for(recipe), pool.gpu)
    with progress_bar("Sweeping") as progress:
        study = exporter.sweep(dataset, recipe, **plan, workers=pool, progress=progress)
    best_steps = dataset.steps_for(study.best.recipe)
    if best_steps != dataset.steps_for(recipe):
        _check_and_warn(dataset, best_steps)
    _write_experiment(study, out)


@export.command()
@click.argument("model", type=FILE)
@options.bundle_option
@click.option("--window", type=click.IntRange(1, MAX_WINDOW), metavar="BINS", help="The model's steps, if over 180.")
@options.data_options
def wrap(loader: Loader, model: Path, out: Path, window: int | None) -> None:
    """Make a bundle of your own ONNX model, given the files that it was trained on."""
    from agent.reports.accuracy import error_metrics
    from agent.reports.formatting import number

    signatures.check_replaceable(out, signatures.BUNDLE)
    dataset = loader(window or 0)
    bundle = exporter.wrap(dataset, model, out)
    _check_and_warn(dataset, bundle.manifest.steps)
    signature = dataset.signature
    fit = error_metrics(dataset.values, bundle.predict(dataset.windows, signature.tags, signature.bin))
    click.echo(f"It takes {', '.join(signature.tags)}, in that order.")
    click.echo(f"On these files its RMSE is {number(fit.rmse)} and its R² is {number(fit.r2)}.")
    if (fit.r2 or 0) <= 0:
        click.echo(
            "That is no better than the lab's average. Check the tags' order, and that its scaling is inside it."
        )
    _print_bundle(bundle, out)


def _check_outputs(bundle: Path, report: Path) -> None:
    """Refuse, before any training, to write over files that are not an earlier bundle and its report."""
    signatures.check_replaceable(bundle, signatures.BUNDLE)
    signatures.check_replaceable(report, signatures.REPORT)


def _check_experiment_outputs(out: Path) -> None:
    signatures.check_replaceable(out / "scores.csv", signatures.SCORES)
    _check_outputs(out / "best.bundle", out / "report.html")


def _check_and_warn(dataset: "exporter.Dataset", steps: int, gpu: bool = False) -> None:
    """Refuse a window that the config's gateway cannot serve, and warn of lesser troubles."""
    dataset.check_fit(steps)
    for mismatch in dataset.mismatches(steps):
        click.echo(f"A gateway with default settings would refuse this bundle: {mismatch}.", err=True)
    if gpu:
        from exporter.training import gpu_or_cpu

        if gpu_or_cpu() == "cpu":
            click.echo("PyTorch finds no GPU on this machine, so it trains on the processor.", err=True)


def _write_experiment(study: "exporter.Study", out: Path) -> None:
    from agent.reports.formatting import number
    from agent.tables.files.csv_writer import write_csv
    from exporter.report import score_rows

    write_csv(
        out / "scores.csv", ("model", "mae", "rmse", "r2", "rmse_without_bias", "weights", "epochs"), score_rows(study)
    )
    width = max(len(score.name) for score in study.scores)
    click.echo(f"{'':{width}}  test RMSE")
    click.echo("\n".join(f"{score.name:{width}}  {number(score.served.rmse):>9}" for score in study.scores))
    click.echo(f"The best on validation and test together is {study.best.recipe.name}.")
    _write_bundle_and_report(study, out / "best.bundle", out / "report.html")


def _write_bundle_and_report(study: "exporter.Study", out: Path, report: Path) -> None:
    with progress_bar("Training it again on every result") as progress:
        bundle = study.save_bundle(out, progress=progress)
    with progress_bar("Backtesting the gateway with it and without it") as progress:
        study.backtest(progress)
    exporter.save_report(study, report)
    click.echo(f"{study.verdict}\nWrote {report}.")
    _print_bundle(bundle, out)


def _print_bundle(bundle: "Bundle", out: Path) -> None:
    click.echo(f"Wrote {out} (bundle {bundle.id}). `plantgate model install` puts it on a gateway.")


def main() -> None:
    """Run the command, or say what to install if the training libraries are missing."""
    if missing := [name for name in _EXTRA if not find_spec(name)]:
        click.echo(
            f"plantgate-export needs the extra plantgate[export], and lacks {', '.join(missing)}. "
            'In the checkout of plantgate, run: pip install ".[export]"',
            err=True,
        )
        sys.exit(InputError.exit_status)
    run_command(export)
