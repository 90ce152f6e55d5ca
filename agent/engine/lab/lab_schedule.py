"""This module learns when the lab usually samples and reports, and so tells when it is overdue."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from agent.records import Array

RECENT = 60  # results
OVERDUE = 3  # usual intervals
_USUALLY_WITHIN = 1.5  # usual intervals


@dataclass(frozen=True)
class LabSchedule:
    """The lab's rhythm, by when samples were taken: a lab with a backlog keeps reporting, but says nothing of now."""

    sampled: Array  # ascending
    interval: float | None  # the usual seconds between samples
    delay: float  # the usual seconds from a sample to its report

    @classmethod
    def of(cls, sampled: Array, reported: Array) -> Self:
        if len(sampled) < 2:
            return cls(sampled, None, 0.0)
        interval = float(np.median(np.diff(sampled[-RECENT:])))
        # Over a longer past, so that a backlog does not soon become the usual delay.
        delay = float(np.median((reported - sampled)[-5 * RECENT :]))
        return cls(sampled, interval, delay)

    def overdue_age(self, time: float) -> float | None:
        """Return the age of the newest sample, if the lab is overdue. A sample dated in the future does not count."""
        age = self._age(time)
        return age if self.interval is not None and age > self.delay + OVERDUE * self.interval else None

    def staleness(self, time: float) -> float:
        """Return how many times older the newest sample is than it usually gets, or 1 if it is no older."""
        if not self.interval:
            return 1.0
        return max(1.0, self._age(time) / (self.delay + _USUALLY_WITHIN * self.interval))

    def _age(self, time: float) -> float:
        """Return the seconds since the newest sample taken by then, or 0 if there is none."""
        taken = int(self.sampled.searchsorted(time, side="right"))
        return time - float(self.sampled[taken - 1]) if taken else 0.0
