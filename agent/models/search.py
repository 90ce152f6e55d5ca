"""This module says what every slow search for a model's recipe takes and gives."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Generic, TypeVar

from agent.models.contract import Budget, Examples, Model, Preset
from agent.models.kelm.tuning import Tuning

Found = TypeVar("Found")


@dataclass(frozen=True)
class SearchTask(Generic[Found]):
    """All that one run of a search is given."""

    examples: Examples
    previous: Found | None  # what its last run found
    tuning: Tuning | None  # the last one, which other searches build on
    preset: Preset
    budget: Budget
    seed: int


@dataclass(frozen=True)
class Search(Generic[Found]):
    """A slow search for recipes. It is a pure function, which the daemon runs in a child process."""

    field: str  # of `SearchResults`, in which what it finds is stored. Messages call the search by this name too.
    run: Callable[[SearchTask[Found]], Iterator[Found]]  # yields the best so far, so it can be stopped at any one
    models: Callable[[Found], Mapping[str, Model]]  # by name, not yet fitted
    min_results: int
    offline_steps: int  # its budget in a backtest
    # Given how many results have been learned, and how many had been by its last run. With None it is due only once.
    # The daemon repeats the design, and no other search, on a schedule as well.
    is_due: Callable[[int, int], bool] | None = None
