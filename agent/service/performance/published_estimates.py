"""This module reads the estimates that a gateway published, and works out for how long each one stood."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from agent.config import Config
from agent.config.staleness import STALE_BINS, stale_after
from agent.records import Array, Estimate, Reason, Status, Suspect
from agent.reports.excursions.excursion_matching import EstimateSpans, estimate_spans
from agent.store.queries import StoreQueries

_ESTIMATES_AT_ONCE = 20_000
_NO_VALUES = (None, None, None)
_LONGEST_STEADY_STEP = 3600  # seconds


class EstimateState(NamedTuple):
    """A state is what an estimate says besides its numbers. Long runs of estimates share one."""

    status: Status
    reasons: tuple[Reason, ...]
    suspects: tuple[Suspect, ...]

    @property
    def gravest(self) -> Reason:
        """Return the reason under which its time is counted, if it is not good."""
        return self.reasons[0] if self.reasons else Reason("unknown", "No reason was stored.")


@dataclass(frozen=True)
class PublishedEstimates:
    """These are one target's estimates as arrays, oldest first."""

    spans: EstimateSpans
    values: Array  # (n, 3): the estimate and the ends of its interval; NaN where it was bad
    specs: Array  # (n, 2), with NaN for no limit
    state_numbers: Array  # (n,) each estimate's place in `states`
    states: list[EstimateState]

    def seconds_within(self, start: float, end: float) -> Array:
        """Return for how long each estimate stood between these times."""
        seconds: Array = self.spans.ends.clip(start, end) - self.spans.starts.clip(start, end)
        return seconds

    def seconds_by_state(self, start: float, end: float) -> dict[EstimateState, float]:
        """Return for how long each state stood between these times, if it did at all."""
        totals = np.bincount(self.state_numbers, self.seconds_within(start, end), len(self.states))
        return {state: total for state, total in zip(self.states, totals.tolist(), strict=True) if total}


def stored_estimates(store: StoreQueries, target: str, start: float, end: float) -> Iterator[Estimate]:
    """Yield a span's estimates, oldest first, with only a batch of them in memory at a time."""
    while start <= end:
        last = min(end, store.estimate_time_after(target, start, _ESTIMATES_AT_ONCE))
        yield from store.estimates(target, start, last)
        if last == end:
            return
        start = math.nextafter(last, math.inf)


def read_published(store: StoreQueries, config: Config, target: str, start: float, end: float) -> PublishedEstimates:
    """Read a span's estimates. Each stands until the next, or until it turns stale."""
    numbers: dict[EstimateState, int] = {}

    def rows() -> Iterator[tuple[float | None, ...]]:
        for estimate in stored_estimates(store, target, start, end):
            state = EstimateState(estimate.status, estimate.reasons, estimate.suspects)
            values = _NO_VALUES if estimate.status == "bad" else (estimate.value, estimate.lower, estimate.upper)
            yield estimate.time, numbers.setdefault(state, len(numbers)), *values, *estimate.spec

    table = np.fromiter(rows(), np.dtype((float, 7)))
    times = table[:, 0]
    values = table[:, 2:5]
    specs = table[:, 5:7]
    max_ages = _max_ages(times, config.plant.bin)
    # The store is a few real seconds behind a running daemon, which is no outage while `status` calls it current.
    if len(times) and config.clock.now() - times[-1] <= stale_after(config):
        max_ages[-1] = max(max_ages[-1], stale_after(config))
    spans = estimate_spans(times, values[:, 0], specs, max_ages)
    return PublishedEstimates(spans, values, specs, table[:, 1].astype(int), list(numbers))


def _max_ages(times: Array, width: float) -> Array:
    """Return the age at which each estimate turned stale.

    Estimates that came at a steady longer step were made under a wider bin than today's, and those steps are no outage.
    """
    steps = np.diff(times, append=np.nan)
    same_as_next = np.isclose(steps, np.roll(steps, -1))
    is_steady = (same_as_next | np.roll(same_as_next, 1)) & (steps <= _LONGEST_STEADY_STEP)
    return np.where(is_steady, np.inf, STALE_BINS * width)
