"""Lag features: each tag's means over spans of bins that widen into the past."""

from collections.abc import Sequence

import numpy as np

from agent.records import Array

EDGES = (0, 1, 2, 4, 7, 11, 17, 27, 42, 62, 82, 102, 135, 180)


def edges_within(steps: int, edges: Sequence[int] = EDGES) -> tuple[int, ...]:
    """The edges that a window of this length holds; the last span is cut short to fit."""
    return (*(edge for edge in edges[:-1] if edge < steps), min(steps, edges[-1]))


def span_means(windows: Array, edges: Sequence[int]) -> Array:
    """(n, steps, tags) to (n, spans, tags). Span i is `edges[i]` up to `edges[i + 1]` bins back; NaN if empty."""
    newest_first = windows[:, ::-1][:, : edges[-1]]
    present = ~np.isnan(newest_first)
    starts = np.asarray(edges[:-1])
    sums = np.add.reduceat(np.where(present, newest_first, 0), starts, axis=1, dtype=np.float64)
    counts = np.add.reduceat(present, starts, axis=1, dtype=np.int32)
    means: Array = np.divide(sums, counts, out=np.full(sums.shape, np.nan), where=counts > 0)
    return means
