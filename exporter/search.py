"""What can be asked for: one network, the six side by side, or a sweep of the paper's settings."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

from agent.errors import InputError
from exporter.dataset import Dataset
from exporter.recipe import NETWORKS, RATES, STRUCTURES, WINDOWS, Recipe
from exporter.study import Study
from exporter.trial import Progress, Split, silent
from exporter.workers import Workers, run_trials

MAX_TRIALS = 1000
_DEFAULT = Recipe()


def train(dataset: Dataset, recipe: Recipe = _DEFAULT, *, gpu: bool = False, progress: Progress = silent) -> Study:
    _check(dataset, [recipe])
    from exporter.training import run_trial

    return Study(dataset, (run_trial(dataset, recipe, gpu, progress),), gpu)


def compare(
    dataset: Dataset, recipe: Recipe = _DEFAULT, *, workers: Workers | None = None, progress: Progress = silent
) -> Study:
    """ANN, LSTM and TCN, each with and without attention."""
    return _study(dataset, [replace(recipe, network=network) for network in NETWORKS], workers, progress)


def sweep(
    dataset: Dataset,
    recipe: Recipe = _DEFAULT,
    *,
    structures: Sequence[int] = (),
    rates: Sequence[float] = (),
    windows: Sequence[int] = (),
    grid: bool = False,
    workers: Workers | None = None,
    progress: Progress = silent,
) -> Study:
    """The recipe, and each change of one setting; or with `grid`, every combination.

    With no values given it takes the paper's, less any window that the config's gateway could not serve.
    """
    if not (structures or rates or windows):
        structures, rates = list(STRUCTURES), RATES
        windows = [steps for steps in WINDOWS if not (dataset.gateway and dataset.misfits(steps))]
    own = (recipe.structure, recipe.rate, recipe.window)
    if grid:
        settings = list(product(structures or [own[0]], rates or [own[1]], windows or [own[2]]))
    else:
        settings = [own, *((structure, own[1], own[2]) for structure in structures)]
        settings += [(own[0], rate, own[2]) for rate in rates] + [(own[0], own[1], steps) for steps in windows]
    recipes = [replace(recipe, structure=structure, rate=rate, window=steps) for structure, rate, steps in settings]
    # A value that the preset would choose anyway is the same trial.
    distinct = {(one.size(len(dataset)), one.regimen, dataset.steps_for(one)): one for one in reversed(recipes)}
    return _study(dataset, [one for one in dict.fromkeys(recipes) if one in distinct.values()], workers, progress)


def _study(dataset: Dataset, recipes: Sequence[Recipe], workers: Workers | None, progress: Progress) -> Study:
    if len(recipes) > MAX_TRIALS:
        raise InputError(f"That is {len(recipes):,} trials, and the limit is {MAX_TRIALS:,}. Give fewer values.")
    _check(dataset, recipes)
    workers = workers or Workers()
    return Study(dataset, run_trials(dataset, recipes, workers, progress), workers.gpu)


def _check(dataset: Dataset, recipes: Sequence[Recipe]) -> None:
    for steps in {dataset.steps_for(recipe) for recipe in recipes}:
        dataset.check_fit(steps)
        Split.of(dataset, steps)
