"""Lag features: each tag's means over spans of bins that widen into the past."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from agent.records import Array

EDGES = (0, 1, 2, 4, 7, 11, 17, 27, 42, 62, 82, 102, 135, 180)
_BATCH = 64  # windows at once, which bounds the float64 copies


def edges_within(steps: int, edges: Sequence[int] = EDGES) -> tuple[int, ...]:
    """The edges that a window of this length holds; the last span is cut short to fit."""
    return (*(edge for edge in edges[:-1] if edge < steps), min(steps, edges[-1]))


def span_means(windows: Array, edges: Sequence[int]) -> Array:
    """(n, steps, tags) to (n, spans, tags). Span i is `edges[i]` up to `edges[i + 1]` bins back; NaN if empty."""
    if len(windows) > _BATCH:
        batches = (windows[at : at + _BATCH] for at in range(0, len(windows), _BATCH))
        return np.concatenate([span_means(batch, edges) for batch in batches])
    bins = windows[:, -edges[-1] :]
    members, widths = _spans(tuple(edges), bins.shape[1])
    missing = ~np.isfinite(bins)
    if not missing.any():
        whole: Array = members @ bins / widths
        return whole
    sums, counts = members @ np.where(missing, 0, bins), widths - members @ missing
    means: Array = np.divide(sums, counts, out=np.full(sums.shape, np.nan), where=counts > 0)
    return means


@lru_cache(maxsize=64)
def _spans(edges: tuple[int, ...], steps: int) -> tuple[Array, Array]:
    """Which bins each span holds, (spans, steps), and how many, (spans, 1)."""
    back, bounds = np.arange(steps)[::-1], np.array(edges)[:, None]
    members = ((bounds[:-1] <= back) & (back < bounds[1:])).astype(np.float64)
    return members, members.sum(axis=1, keepdims=True)
