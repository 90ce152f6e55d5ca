"""This module holds a target's recent pairings in memory.

Scores, weights and intervals are all derived from them. So nothing else has to be undone when a result is corrected,
or saved for a restart.
"""

import bisect
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from agent.engine.lab.censoring import value_to_learn
from agent.engine.target_view import OWN_BLEND, SISTER
from agent.records import Array, Pairing

RESULTS_IN_LEDGER = 1000  # as many as COS-MKELM remembers
RESULTS_OF_EACH_GRADE = 50  # which stay however old they are
TRIM_BY = 50  # results
_MOST_SCORED = 500  # results

_ROW = np.dtype(
    [
        ("time", np.float64),  # when sampled
        ("reported", np.float64),
        ("value", np.float64),  # for a limit that is learned, the value expected beyond it
        ("estimate", np.float64),  # as published when sampled, or NaN; so are the next three
        ("lower", np.float64),
        ("upper", np.float64),
        ("spread", np.float64),
        ("grade", np.int64),
        ("learned", bool),
        ("held", bool),
        ("stopped", bool),  # sampled in a stop
        ("limit", bool),  # such as `<0.1`
        ("shows_lab_active", bool),  # learned, held, or a limit that agrees with the estimate and so teaches nothing
    ]
)


@dataclass(frozen=True)
class ScoredResults:
    """Results with the estimates that were made before they were known, oldest first. Each array is (n,)."""

    times: Array
    values: Array
    estimates: Array
    lower: Array
    upper: Array
    spreads: Array
    models: dict[str, Array]  # NaN where the model gave no estimate

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Array) -> "ScoredResults":
        return ScoredResults(
            self.times[rows],
            self.values[rows],
            self.estimates[rows],
            self.lower[rows],
            self.upper[rows],
            self.spreads[rows],
            {name: column[rows] for name, column in self.models.items()},
        )

    @property
    def missed(self) -> Array:
        """Which results lay outside their intervals."""
        missed: Array = (self.values < self.lower) | (self.values > self.upper)
        return missed


class Ledger:
    """The pairings in the order sampled, with their numbers repeated in arrays that have one row for each."""

    def __init__(self, inputs: int) -> None:
        self.pairings: list[Pairing] = []
        self.rows = np.empty(0, _ROW)
        self.levels = np.empty((0, inputs), np.float32)  # each window's newest bin
        self._model_estimates: dict[str, Array] = {}

    def count_before(self, time: float) -> int:
        """Count the results sampled before then, which gives the row of one sampled then."""
        return bisect.bisect_left(self.rows["time"], time)

    def find(self, time: float) -> Pairing | None:
        """Return the pairing of the sample that was taken then."""
        row = self.count_before(time)
        return self.pairings[row] if row < len(self.pairings) and self.rows["time"][row] == time else None

    def is_too_old(self, time: float) -> bool:
        """Tell whether the ledger is full, and a sample from then would be older than all that it has."""
        return len(self.pairings) >= RESULTS_IN_LEDGER and time < self.rows["time"][0]

    def put(self, pairings: Sequence[Pairing]) -> None:
        """Add or replace one pairing, or add a run in the order sampled that is newer than all the rest."""
        time = pairings[0].result.sampled_at
        start = self.count_before(time)
        end = start + (self.find(time) is not None)

        def splice(column: Array, new: Array) -> Array:
            return np.concatenate((column[:start], new, column[end:]), dtype=column.dtype)

        estimates = [pairing.estimate.models if pairing.estimate else {} for pairing in pairings]
        new_names = (name for by_model in estimates for name in by_model)
        for name in dict.fromkeys((*self._model_estimates, *new_names)):
            column = self._model_estimates[name] if name in self._model_estimates else np.full(len(self.rows), np.nan)
            self._model_estimates[name] = splice(
                column, np.array([by_model.get(name, np.nan) for by_model in estimates])
            )
        self.rows = splice(self.rows, np.array([_as_row(pairing) for pairing in pairings], _ROW))
        self.levels = splice(self.levels, np.array([pairing.window.values[-1] for pairing in pairings]))
        self.pairings[start:end] = pairings

    def trim(self) -> None:
        """Forget the oldest results, in batches, but keep some of each grade for when it comes back."""
        if len(self.pairings) < RESULTS_IN_LEDGER + TRIM_BY:
            return
        dropped = np.flatnonzero(~self.reserved())[: len(self.pairings) - RESULTS_IN_LEDGER]
        remaining = np.delete(np.arange(len(self.pairings)), dropped)
        self.pairings = [self.pairings[row] for row in remaining]
        self.rows = self.rows[remaining]
        self.levels = self.levels[remaining]
        self._model_estimates = {name: column[remaining] for name, column in self._model_estimates.items()}

    def reserved(self) -> Array:
        """Mark the newest learned results of each of the most recent grades."""
        reserved = np.zeros(len(self.rows), bool)
        grades_newest_first = list(dict.fromkeys(self.rows["grade"][self.rows["learned"]][::-1].tolist()))
        for grade in grades_newest_first[: RESULTS_IN_LEDGER // 2 // RESULTS_OF_EACH_GRADE]:
            reserved[self.learned_of_grade(grade)[-RESULTS_OF_EACH_GRADE:]] = True
        return reserved

    def learned(self, known_by: float = np.inf) -> Array:
        """Return the rows of the learned results that were reported by then."""
        return np.flatnonzero(self.rows["learned"] & (self.rows["reported"] <= known_by))

    def learned_of_grade(self, grade: int) -> Array:
        return np.flatnonzero(self.rows["learned"] & (self.rows["grade"] == grade))

    def scored(self, known_by: float = np.inf, with_held: bool = False) -> ScoredResults:
        """Return the newest learned results that have an estimate, and on request the held ones too."""
        counts = (self.rows["learned"] | (self.rows["held"] & with_held)) & (self.rows["reported"] <= known_by)
        if SISTER in self._model_estimates:
            # An estimate by a sister alone, before this plant's level was known, says nothing of later errors.
            own_blend = self._model_estimates.get(OWN_BLEND, np.nan)
            counts &= np.isnan(self._model_estimates[SISTER]) | ~np.isnan(own_blend)
        rows = np.flatnonzero(counts & ~np.isnan(self.rows["estimate"]))[-_MOST_SCORED:]
        fields = ("time", "value", "estimate", "lower", "upper", "spread")
        times, values, estimates, lower, upper, spreads = (self.rows[name] for name in fields)
        return ScoredResults(times, values, estimates, lower, upper, spreads, self._model_estimates)[rows]


def _as_row(pairing: Pairing) -> tuple[object, ...]:
    result = pairing.result
    estimate = pairing.estimate
    published = (estimate.value, estimate.lower, estimate.upper, estimate.spread) if estimate else (None,) * 4
    is_agreeing_limit = pairing.reason is not None and pairing.reason.code == "censored"
    return (
        result.sampled_at,
        result.reported_at,
        value_to_learn(pairing),
        *(np.nan if number is None else number for number in published),
        pairing.window.grade,
        pairing.use == "learned",
        pairing.use == "held",
        pairing.in_stop,
        bool(result.qualifier),
        pairing.use in ("learned", "held") or is_agreeing_limit,
    )
