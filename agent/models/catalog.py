"""This module lists the models of the blend and their searches. A new model is added here, and nowhere else."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from agent.models.baselines import LinearBaseline
from agent.models.contract import Model
from agent.models.kelm import tuning
from agent.models.kelm.tuning import Tuning
from agent.models.rbf import designer
from agent.models.rbf.designer import Design
from agent.models.search import Search, SearchTask

RBF = "rbf"
TUNE = "tune"
DESIGN = "design"


class SearchResults(Struct, frozen=True, kw_only=True):
    """What each search has found. It is stored, so a field keeps its name."""

    tuning: Tuning | None = None
    design: Design | None = None


def _tune(task: SearchTask[Tuning]) -> Iterator[Tuning]:
    yield tuning.tune(task.examples, task.previous, task.budget, task.preset)


def _design(task: SearchTask[Design]) -> Iterator[Design]:
    kelm = task.tuning.recipes.get(tuning.WARPED) if task.tuning else None
    return designer.design(task.examples, None, task.previous, task.budget, task.seed, task.preset, kelm)


# By the kind of job. Every search but the tuning waits for a first tuning, which says which tags are relevant.
SEARCHES: dict[str, Search[Any]] = {
    TUNE: Search("tuning", _tune, Tuning.models, tuning.MIN_RESULTS, tuning.STEPS, tuning.is_due),
    DESIGN: Search(
        "design", _design, lambda found: {RBF: found.model()}, designer.MIN_RESULTS, designer.BACKTEST_STEPS
    ),
}


def plain_models() -> dict[str, Model]:
    """Return the models that need no search, by name and not yet fitted."""
    return {"linear": LinearBaseline()}


def unfitted_models(found: SearchResults, results: int) -> dict[str, Model]:
    """Return every model that so many learned results, and what the searches have found, allow."""
    if results < tuning.MIN_RESULTS:
        return {}
    models: dict[str, Model] = {}
    for search in SEARCHES.values():
        if recipe := getattr(found, search.field):
            models |= search.models(recipe)
    return models | plain_models()
