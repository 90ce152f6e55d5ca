"""Historians' files as readings."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np

from agent.records import Readings
from agent.tables.options import ReadOptions
from agent.tables.rows import read_rows
from agent.tables.typed import parse_time


@dataclass(frozen=True)
class ProcessTable:
    tags: tuple[str, ...]
    period: float
    first: float
    last: float
    notes: list[str]
    _readings: Readings

    def blocks(self) -> Iterator[Readings]:
        yield self._readings


def read_process(paths: Sequence[Path], options: ReadOptions) -> ProcessTable:
    rows = [row for path in paths for row in read_rows(path)]
    tags = tuple(name for name in rows[0] if name != "time")
    times = np.array([parse_time(row["time"], ZoneInfo(options.timezone or "UTC"), 0) for row in rows])
    values = np.array([[float(row[tag] or "nan") for tag in tags] for row in rows])
    period = float(np.median(np.diff(times)))
    return ProcessTable(tags, period, float(times[0]), float(times[-1]), [], Readings(times, tags, values))
