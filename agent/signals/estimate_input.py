"""This module turns one target's estimates into an input of others, which has a value in every bin."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from operator import attrgetter
from typing import NamedTuple, Self

import numpy as np

from agent.records import Array, Estimate, Status

_GRACE_BINS = 2  # for which a value outlasts the time when it should have been refreshed
_time = attrgetter("time")


class BriefEstimate(NamedTuple):
    """This is all that another target needs to know of an estimate."""

    time: float
    value: float  # NaN if it is bad
    status: Status

    @classmethod
    def of(cls, estimate: Estimate) -> Self:
        value = math.nan if estimate.status == "bad" or estimate.value is None else estimate.value
        return cls(estimate.time, value, estimate.status)


EstimatesByTag = Mapping[str, Sequence[BriefEstimate]]  # oldest first, by the tag that carries them


class EstimateInput:
    """This is a step function. The first estimate of each period applies from just after it was made until the next.

    Periods exist so that a backtest can give the daemon's values without estimating every bin.
    """

    def __init__(self, refresh: float, width: float) -> None:
        self.period = max(1, math.ceil(refresh / width)) * width  # seconds
        self.max_age = self.period + _GRACE_BINS * width
        self._estimates: list[BriefEstimate] = []  # oldest first
        self._steps: list[BriefEstimate] = []  # those that are the first of their periods

    def put(self, estimate: BriefEstimate) -> None:
        """Add an estimate, unless it is out of order. A second one for the same time only revises the status."""
        if self._estimates and estimate.time < self._estimates[-1].time:
            return
        self._estimates.append(estimate)
        if not self._steps or estimate.time // self.period > self._steps[-1].time // self.period:
            self._steps.append(estimate)

    def at(self, times: Array) -> Array:
        """Return the value that applied at each of these ascending times, or NaN."""
        if not len(times):
            return np.empty(0)
        first = bisect_left(self._steps, times[0] - self.max_age, key=_time)
        last = bisect_left(self._steps, times[-1], key=_time)
        steps = np.array([(-np.inf, np.nan), *((step.time, step.value) for step in self._steps[first:last])])
        made, values = steps[steps[:, 0].searchsorted(times) - 1].T
        return np.where(times - made <= self.max_age, values, np.nan)

    def statuses(self, time: float) -> set[Status]:
        """Return the status of the estimate whose value applies then, and that of the newest estimate by then."""
        applied = self._status_of_last(self._steps, bisect_left(self._steps, time, key=_time), time)
        newest = self._status_of_last(self._estimates, bisect_right(self._estimates, time, key=_time), time)
        return {applied, newest}

    def forget_expired(self, time: float) -> None:
        """Drop the estimates that can apply neither then nor later."""
        for estimates in (self._estimates, self._steps):
            del estimates[: bisect_left(estimates, time - self.max_age, key=_time)]

    def _status_of_last(self, estimates: Sequence[BriefEstimate], count: int, time: float) -> Status:
        """Return the status of the last of the first `count` estimates. None, or one that has expired, is bad."""
        if not count or time - estimates[count - 1].time > self.max_age:
            return "bad"
        return estimates[count - 1].status
