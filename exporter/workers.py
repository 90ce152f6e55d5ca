"""This module runs trials in parallel through joblib, on local cores or a Dask cluster.

It saves each finished trial, so that an interrupted experiment can resume.
"""

import hashlib
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path

import joblib

from agent.atomic_write import write_atomically
from agent.errors import InputError, PlantgateError
from agent.packing import pack, unpack
from exporter.bundling import FilePath
from exporter.dataset import Dataset
from exporter.recipe import Recipe
from exporter.trial import Progress, Trial

_MAX_DEFAULT_JOBS = 8  # each holds its own PyTorch
_SCHEDULER_SECONDS = 10


@dataclass(frozen=True)
class Workers:
    """This says where an experiment's trials run, and where finished ones are saved."""

    jobs: int | None = None  # local processes; None: one for each core
    scheduler: str | None = None  # a Dask scheduler's address, to use its workers instead
    gpu: bool = False
    folder: FilePath | None = None  # where finished trials are kept, and looked for


def run_trials(dataset: Dataset, recipes: Sequence[Recipe], workers: Workers, progress: Progress) -> tuple[Trial, ...]:
    """Return a trial for each recipe, in order, running only those that are not already saved."""
    paths = _trial_paths(dataset, recipes, Path(workers.folder)) if workers.folder else {}
    done: dict[Recipe, Trial] = {}
    for recipe, path in paths.items():
        with suppress(FileNotFoundError, ValueError):  # a damaged trial is run again
            done[recipe] = unpack(path.read_bytes(), Trial)
    pending = [recipe for recipe in recipes if recipe not in done]
    if pending:
        progress(len(done) / len(recipes))
        steps = max(map(dataset.steps_for, pending))
        sent = replace(dataset, windows=dataset.windows[:, -steps:], gateway=None, record=None)
        with _backend(workers, len(pending)):
            parallel = joblib.Parallel(return_as="generator_unordered", batch_size=1)
            for trial in parallel(joblib.delayed(_run)(sent, recipe, workers.gpu) for recipe in pending):
                done[trial.recipe] = trial
                if paths:
                    write_atomically(paths[trial.recipe], pack(trial))
                progress(len(done) / len(recipes))
    return tuple(done[recipe] for recipe in recipes)


def _run(dataset: Dataset, recipe: Recipe, gpu: bool) -> Trial:
    from exporter.training import run_trial

    return run_trial(dataset, recipe, gpu)


def _trial_paths(dataset: Dataset, recipes: Sequence[Recipe], folder: Path) -> dict[Recipe, Path]:
    """Name each trial's file by a hash of all that decides it, so that other data or releases never reuse it."""
    data = (dataset.windows, dataset.values, dataset.sampled, dataset.reported, dataset.signature)
    digest = hashlib.sha256(pack((data, version("plantgate"), version("torch")))).digest()
    return {recipe: folder / f"{hashlib.sha256(digest + pack(recipe)).hexdigest()[:20]}.trial" for recipe in recipes}


@contextmanager
def _backend(workers: Workers, trials: int) -> Iterator[None]:
    """Point joblib at the cluster if there is one, or else at local processes."""
    if workers.scheduler:
        with _cluster(workers.scheduler):
            yield
        return
    jobs = min(workers.jobs or min(joblib.cpu_count(), _MAX_DEFAULT_JOBS), trials)
    try:
        with joblib.parallel_config("loky", n_jobs=jobs, inner_max_num_threads=1):
            yield
    except BrokenExecutor:
        raise PlantgateError("A worker was killed, perhaps for memory. Run this again with fewer --jobs.") from None


@contextmanager
def _cluster(address: str) -> Iterator[None]:
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise InputError(
            '--scheduler needs Dask. In the checkout of plantgate, run: pip install ".[cluster]"'
        ) from None
    try:
        client = Client(address, timeout=_SCHEDULER_SECONDS)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise InputError(f"--scheduler: cannot reach {address} ({error}). Give it as tcp://HOST:8786.") from None
    try:
        with client, joblib.parallel_config("dask", n_jobs=-1, wait_for_workers_timeout=_SCHEDULER_SECONDS):
            yield
    except (ImportError, KilledWorker, RuntimeError, TimeoutError) as error:
        raise PlantgateError(
            f"The cluster at {address} failed: {error}\nIt needs workers, each with this release of "
            "plantgate[cluster]. Run this again to resume."
        ) from None
