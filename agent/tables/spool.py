"""Readings put aside on disk in any order, and given back in order of time, in bounded memory."""

import tempfile
import weakref
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from agent.errors import PlantgateError
from agent.records import Array

BAD = np.inf  # the file says that there was no reading, where NaN is only silence
SLAB_CELLS = 500_000
_STRIDE = 64  # rows between the times that are kept in memory, to find a run's rows by


@dataclass(frozen=True)
class Series:
    """One tag's readings, in order of time."""

    times: Array
    values: Array


@dataclass(frozen=True)
class Slab:
    """Every tag's readings over a span of time."""

    times: Array  # at which any tag has one
    series: dict[int, Series]
    repeated: int  # readings that were given more than once
    conflicting: int  # of those, the ones given differently; the last stands


@dataclass(frozen=True)
class _Run:
    offset: int
    rows: int
    tags: Sequence[int]
    marks: Array
    last: float


class Spool:
    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._runs: list[_Run] = []

    def add(self, times: Array, tags: Sequence[int], values: Array) -> None:
        """`values` is (tags, rows)."""
        if not len(times):
            return
        rows = np.empty((len(times), 1 + len(tags)))
        rows[:, 0], rows[:, 1:] = times, values.T
        if (times[1:] < times[:-1]).any():
            rows = rows[np.argsort(times, kind="stable")]
        self._runs.append(_Run(self._file.seek(0, 2), len(rows), tags, rows[::_STRIDE, 0].copy(), rows[-1, 0]))
        try:
            rows.tofile(self._file)
        except OSError:
            raise PlantgateError(f"{tempfile.gettempdir()} is full. Set TMPDIR to a folder with more room.") from None

    def slabs(self) -> Iterator[Slab]:
        if not self._runs:
            return
        firsts, lasts = np.array([(run.marks[0], run.last) for run in self._runs]).T
        edges = self._edges()
        for start, end in zip([-np.inf, *edges], [*edges, np.inf], strict=True):
            runs = [self._runs[at] for at in np.flatnonzero((firsts < end) & (lasts >= start))]
            slab = _merged([(run.tags, self._read(run, start, end)) for run in runs])
            if slab.series:
                yield slab

    def _edges(self) -> list[float]:
        marks = np.concatenate([run.marks for run in self._runs])
        cells = np.repeat(
            [run.rows * (1 + len(run.tags)) / len(run.marks) for run in self._runs],
            [len(run.marks) for run in self._runs],
        )
        order = np.argsort(marks)
        slab = np.cumsum(cells[order]) // SLAB_CELLS
        return sorted(set(marks[order][1:][np.diff(slab) > 0]))

    def _read(self, run: _Run, start: float, end: float) -> Array:
        """(1 + tags, rows), with the times first."""
        low, high = np.searchsorted(run.marks, [start, end]) * _STRIDE
        low, width = max(0, low - _STRIDE), 1 + len(run.tags)
        self._file.seek(run.offset + 8 * width * int(low))
        rows = np.fromfile(self._file, count=width * (min(high, run.rows) - low)).reshape(-1, width)
        return np.ascontiguousarray(rows[slice(*np.searchsorted(rows[:, 0], [start, end]))].T)


def _merged(pieces: list[tuple[Sequence[int], Array]]) -> Slab:
    parts: dict[int, list[tuple[Array, Array]]] = defaultdict(list)
    moments = [np.empty(0)]
    for tags, piece in pieces:
        present = ~np.isnan(piece[1:])
        moments.append(piece[0][present.any(axis=0)])
        for tag, values, there in zip(tags, piece[1:], present, strict=True):
            parts[tag].append((piece[0], values) if there.all() else (piece[0][there], values[there]))
    series, repeated, conflicting = {}, 0, 0
    for tag, found in parts.items():
        times, values = found[0] if len(found) == 1 else map(np.concatenate, zip(*found, strict=True))
        if (times[1:] <= times[:-1]).any():
            order = np.argsort(times, kind="stable")
            times, values = times[order], values[order]
            again = times[1:] == times[:-1]
            repeated += int(again.sum())
            conflicting += int((again & (values[1:] != values[:-1])).sum())
            last = np.append(~again, True)
            times, values = times[last], values[last]
        if len(times):
            series[tag] = Series(times, values)
    return Slab(np.unique(np.concatenate(moments)), series, repeated, conflicting)
