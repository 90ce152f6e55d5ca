"""This module turns the results of a lab tag, or of a related target, into an input that has a value in every bin."""

import math

import numpy as np

from agent.records import Array, LabResult


class LabInput:
    """A step function: each result applies from its report until a later sample is reported, or it is too old."""

    def __init__(self, max_age: float) -> None:
        self._max_age = max_age
        self._results: dict[float, LabResult] = {}  # by the time sampled
        self._steps: Array | None = None  # (steps, 2): when each was reported, and its value

    def put(self, result: LabResult) -> None:
        """Add a result, or replace an earlier revision of it."""
        self._results[result.sampled_at] = result
        self._steps = None

    def at(self, times: Array) -> Array:
        """Return the value that was known at each time, or NaN."""
        if self._steps is None:
            self._steps = self._build_steps()
        rows = np.searchsorted(self._steps[:, 0], times, side="right") - 1
        reported, values = self._steps[rows].T
        return np.where(times - reported <= self._max_age, values, np.nan)

    def forget_expired(self, time: float) -> None:
        """Drop the results that can apply neither then nor later, except that of the newest sample among them."""
        if self._steps is not None:
            return  # Nothing has been added since it was last asked for values.
        expired = [sampled for sampled, result in self._results.items() if time - result.reported_at > self._max_age]
        for sampled in sorted(expired)[:-1]:
            del self._results[sampled]

    def _build_steps(self) -> Array:
        steps = [(-np.inf, np.nan)]
        newest_sample = -np.inf
        for result in sorted(self._results.values(), key=lambda result: (result.reported_at, result.sampled_at)):
            is_measurement = result.state != "withdrawn" and not result.qualifier
            if is_measurement and result.sampled_at > newest_sample:
                # Files may state no delay, but the estimate of another analysis of this sample must never see it.
                known_at = max(result.reported_at, math.nextafter(result.sampled_at, math.inf))
                steps.append((known_at, result.value))
                newest_sample = result.sampled_at
        return np.array(steps)
