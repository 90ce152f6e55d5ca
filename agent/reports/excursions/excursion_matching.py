"""This module finds the lab's excursions and the estimate's warnings, and matches them with each other.

An excursion is a run of consecutive lab results that lie beyond the same limit of the specification.
A warning is a span of time in which the estimate lay beyond one limit, and was not bad.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from statistics import median

import numpy as np

from agent.records import Array, LabResult, Reason, Spec

MAX_PAUSE = 600  # seconds for which the estimate may dip back inside a limit without ending its warning
_SIDES = (-1, 1)  # below the specification, and above it


@dataclass(frozen=True)
class EstimateSpans:
    """These are a target's estimates, each with the span for which it stood. Each array is (n,), oldest first."""

    starts: Array
    ends: Array
    sides: Array  # -1 below the specification, 1 above it, and 0 inside it or without a usable value
    usable: Array  # the estimate has a value, and is not bad


@dataclass(frozen=True)
class Excursion:
    """An excursion is a run of consecutive lab results beyond one limit."""

    side: int  # -1 below the specification, 1 above it
    first_sampled_at: float
    last_sampled_at: float
    results: int
    worst: LabResult
    reported_at: float  # when the lab first made it known
    warned_at: float | None  # when the estimate first did, or None if that was no sooner
    had_estimate: bool  # a usable estimate stood at some time between its first sample and the lab's report

    @property
    def sooner(self) -> float | None:
        """Return how many seconds before the lab's report the estimate gave its warning."""
        return None if self.warned_at is None else self.reported_at - self.warned_at


@dataclass(frozen=True)
class SpecWarning:
    """A warning is a span of time in which the estimate lay beyond one limit."""

    side: int
    start: float
    end: float


@dataclass(frozen=True)
class ExcursionRecord:
    """This says how well the estimate warned of the lab's excursions."""

    excursions: Sequence[Excursion]
    false_warnings: Sequence[SpecWarning]  # the lab took samples in each, and none was beyond that limit
    unchecked_warnings: Sequence[SpecWarning]  # the lab took no sample in them

    @property
    def seen_sooner(self) -> list[Excursion]:
        return [excursion for excursion in self.excursions if excursion.sooner is not None]

    @property
    def missed(self) -> list[Excursion]:
        return [excursion for excursion in self.excursions if excursion.sooner is None]

    @property
    def median_sooner(self) -> float | None:
        """Return the median of the seconds gained, over the excursions that were seen sooner."""
        gains = [excursion.sooner for excursion in self.excursions if excursion.sooner is not None]
        return median(gains) if gains else None

    def begun_within(self, start: float, end: float) -> "ExcursionRecord":
        """Keep what began from `start` to just before `end`, so that consecutive spans count nothing twice."""
        return ExcursionRecord(
            [excursion for excursion in self.excursions if start <= excursion.first_sampled_at < end],
            [warning for warning in self.false_warnings if start <= warning.start < end],
            [warning for warning in self.unchecked_warnings if start <= warning.start < end],
        )


def describes_product(reason: Reason | None) -> bool:
    """Tell whether a result that went unlearned for this reason, or for none, still says what the plant was making."""
    return reason is None or reason.code not in ("withdrawn", "stopped", "impossible", "excluded")


def estimate_spans(
    times: Array, values: Array, specs: Array, max_age: float | Array, until: float = math.inf
) -> EstimateSpans:
    """Let each estimate stand until the next, but for no longer than `max_age`, and not past `until`.

    `times` and `values` are (n,), with NaN for an estimate that is bad. `specs` is (n, 2), with NaN for no limit.
    """
    ends = np.minimum(np.append(times[1:], until)[: len(times)], times + max_age)
    sides = (values > specs[:, 1]).astype(int) - (values < specs[:, 0])
    return EstimateSpans(times, ends, sides, np.isfinite(values))


def match_excursions(results: Sequence[tuple[LabResult, Spec]], estimates: EstimateSpans) -> ExcursionRecord:
    """Match the results, each with its specification and in the order sampled, against the estimates.

    An excursion was seen sooner if a warning of its side stood at some time from its first sample to the lab's report.
    It must have begun before the sample that ended the excursion, or a slow report would be credited with any warning.
    The time gained is counted from the start of that warning, but from no earlier than the sample before the excursion.
    """
    warnings = {side: _find_warnings(estimates, side) for side in _SIDES}
    confirmed: set[SpecWarning] = set()
    excursions = []
    previous_sample = -math.inf
    for side, run, next_sample in _runs(results):
        if side:
            began = _sample_start(run[0])
            reported_at = min(result.reported_at for result in run)
            lasted_until = min(max(reported_at, run[-1].sampled_at), math.nextafter(next_sample, -math.inf))
            during = _overlapping(warnings[side], began, lasted_until)
            confirmed.update(during)
            warned_at = max(during[0].start, previous_sample) if during else math.inf
            excursion = Excursion(
                side=side,
                first_sampled_at=run[0].sampled_at,
                last_sampled_at=run[-1].sampled_at,
                results=len(run),
                worst=_worst(run, side),
                reported_at=reported_at,
                warned_at=warned_at if warned_at < reported_at else None,
                had_estimate=_has_usable_estimate(estimates, began, min(reported_at, next_sample)),
            )
            excursions.append(excursion)
        previous_sample = run[-1].sampled_at

    sampled = set(_sampled_warnings(warnings, [result for result, _ in results]))
    unconfirmed = [warning for side in _SIDES for warning in warnings[side] if warning not in confirmed]
    unconfirmed.sort(key=lambda warning: warning.start)
    return ExcursionRecord(
        excursions,
        false_warnings=[warning for warning in unconfirmed if warning in sampled],
        unchecked_warnings=[warning for warning in unconfirmed if warning not in sampled],
    )


def _runs(results: Sequence[tuple[LabResult, Spec]]) -> Iterator[tuple[int, list[LabResult], float]]:
    """Yield each run of results on one side of the specification: its side, its results, and the next sample's time."""
    taken = 0
    for side, group in groupby(results, key=lambda pair: pair[0].side_of(pair[1])):
        run = [result for result, _ in group]
        taken += len(run)
        yield side, run, results[taken][0].sampled_at if taken < len(results) else math.inf


def _find_warnings(estimates: EstimateSpans, side: int) -> list[SpecWarning]:
    """Join the estimates beyond one limit into warnings, oldest first."""
    starts = estimates.starts[estimates.sides == side]
    ends = estimates.ends[estimates.sides == side]
    if not len(starts):
        return []
    breaks = starts[1:] - ends[:-1] > MAX_PAUSE
    edges = zip(starts[np.append(True, breaks)].tolist(), ends[np.append(breaks, True)].tolist(), strict=True)
    return [SpecWarning(side, start, end) for start, end in edges]


def _overlapping(warnings: Sequence[SpecWarning], first: float, last: float) -> Sequence[SpecWarning]:
    """Return the warnings of one side that stood at some time from `first` to `last`."""
    start = bisect_right(warnings, first, key=lambda warning: warning.end)
    stop = bisect_right(warnings, last, key=lambda warning: warning.start)
    return warnings[start:stop]


def _sampled_warnings(warnings: dict[int, list[SpecWarning]], results: Sequence[LabResult]) -> Iterator[SpecWarning]:
    """Yield each warning that stood while a sample was taken, once for each such sample."""
    for result in results:
        for side in _SIDES:
            yield from _overlapping(warnings[side], _sample_start(result), result.sampled_at)


def _has_usable_estimate(estimates: EstimateSpans, first: float, last: float) -> bool:
    start = bisect_right(estimates.ends, first)
    stop = max(bisect_left(estimates.starts, last), bisect_right(estimates.starts, first))
    return bool(estimates.usable[start:stop].any())


def _worst(run: Sequence[LabResult], side: int) -> LabResult:
    return max(run, key=lambda result: side * result.value)


def _sample_start(result: LabResult) -> float:
    return result.sampled_from or result.sampled_at
