"""This module holds vectorised operations down the columns of a (rows, columns) array in which NaN is a gap."""

from collections.abc import Sequence

import numpy as np

from agent.records import Array


def quantiles(values: Array, fractions: Sequence[float]) -> Array:
    """Return each column's nearest-rank quantiles as (fractions, columns), with NaN for a column of gaps.

    This is far faster than `numpy.nanquantile`, which loops over the columns in Python.
    """
    if not len(values):
        return np.full((len(fractions), values.shape[1]), np.nan)
    last_rank = np.maximum((~np.isnan(values)).sum(axis=0) - 1, 0)
    ranks = np.rint(np.multiply.outer(fractions, last_rank)).astype(np.intp)
    return np.take_along_axis(np.sort(values, axis=0), ranks, axis=0)


def rows_since(flags: Array) -> Array:
    """Count the rows since each column's flag was last set: 0 on such a row, and from row -1 before any."""
    rows = np.arange(len(flags))[:, None]
    since: Array = rows - np.maximum.accumulate(np.where(flags, rows, -1), axis=0)
    return since


def forward_fill(values: Array, longest: Array) -> Array:
    """Repeat each reading over the gap that follows it, for at most `longest` rows."""
    gaps = np.isnan(values)
    if not gaps.any():
        return values
    # Only the gaps are worked on, by their places in the array when it is laid out column after column.
    by_column = values.T.flatten()
    places = np.flatnonzero(gaps.T)
    columns, rows = np.divmod(places, len(values))
    begins_gap = (rows == 0) | (np.diff(places, prepend=-1) > 1)
    gap_starts = np.maximum.accumulate(places * begins_gap)
    ages = places - gap_starts + 1
    is_filled = (ages <= rows) & (ages <= (longest[columns] if longest.ndim else longest))
    by_column[places[is_filled]] = by_column[gap_starts[is_filled] - 1]
    return by_column.reshape(values.shape[::-1]).T.copy()


def run_starts(keys: Array) -> Array:
    """Return the rows at which a run of equal keys begins."""
    return np.flatnonzero(np.concatenate(([True], keys[1:] != keys[:-1])))


def run_means(values: Array, starts: Array) -> Array:
    """Return the mean of the readings in each run of rows, or NaN where a run has none."""
    present = ~np.isnan(values)
    sums = np.add.reduceat(np.where(present, values, 0), starts, axis=0, dtype=np.float64)
    counts = np.add.reduceat(present, starts, axis=0, dtype=np.int32)
    means: Array = np.divide(sums, counts, out=np.full(sums.shape, np.nan), where=counts > 0)
    return means


def moments(values: Array) -> tuple[Array, Array]:
    """Return the mean and the standard deviation of each column's readings, or zeros where it has none."""
    present = ~np.isnan(values)
    counts = np.maximum(present.sum(axis=0), 1)
    means = np.where(present, values, 0).sum(axis=0, dtype=np.float64) / counts
    variances = (np.where(present, values - means, 0) ** 2).sum(axis=0) / counts
    return means, np.sqrt(variances)


def select_columns(values: Array, tags: Sequence[str], wanted: Sequence[str]) -> Array:
    """Return the wanted tags' columns in that order. A tag that is not among `tags` gets a column of gaps."""
    if tags == wanted:
        return values
    column_of = {tag: column for column, tag in enumerate(tags)}
    found = [column for column, tag in enumerate(wanted) if tag in column_of]
    selected = np.full((len(values), len(wanted)), np.nan, values.dtype)
    selected[:, found] = values[:, [column_of[wanted[column]] for column in found]]
    return selected
