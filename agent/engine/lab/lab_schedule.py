"""This module learns when the lab usually samples and reports, and so tells when it is overdue."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from agent.records import Array

RECENT = 60  # results
OVERDUE = 3  # usual intervals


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
        taken = int(self.sampled.searchsorted(time, side="right"))
        if not taken or self.interval is None:
            return None
        age = time - float(self.sampled[taken - 1])
        return age if age > self.delay + OVERDUE * self.interval else None
