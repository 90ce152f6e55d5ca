"""This module holds in memory what is waiting for the store's next commit."""

from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

from agent.records import Alarm, Estimate, LabResult, Pairing
from agent.store.rows import JobRun, Period
from agent.store.series.block_writer import RowBuffer

MAX_QUEUED = 20_000  # estimates, alarms, faults or runs; past this the oldest are dropped


class Promotion(NamedTuple):
    """A promotion says that a shadow bundle has beaten the one that served."""

    target: str
    bundle_id: str
    time: float


@dataclass
class WriteQueue:
    """The queue has everything that the next commit writes, except the raw scans, which a full disk holds back."""

    bins: RowBuffer = field(default_factory=RowBuffer)
    estimates: deque[Estimate] = field(default_factory=lambda: deque(maxlen=MAX_QUEUED))
    pairings: list[Pairing] = field(default_factory=list)
    paired_results: list[LabResult] = field(default_factory=list)  # these need no more pairing
    recipes: dict[str, bytes] = field(default_factory=dict)  # by target
    promotions: list[Promotion] = field(default_factory=list)
    alarms: deque[Alarm] = field(default_factory=lambda: deque(maxlen=MAX_QUEUED))
    faults: deque[Period] = field(default_factory=lambda: deque(maxlen=MAX_QUEUED))
    runs: deque[JobRun] = field(default_factory=lambda: deque(maxlen=MAX_QUEUED))
    state: dict[str, object] = field(default_factory=dict)  # by name

    @property
    def overflowed(self) -> bool:
        """Tell whether the oldest bins or estimates are being dropped."""
        return self.bins.overflowed or len(self.estimates) == MAX_QUEUED
