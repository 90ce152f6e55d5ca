"""Turns readings that were written on change, or at each tag's own times, into rows. An outage stays a gap."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from agent.records import Array
from agent.tables.spool import BAD, SLAB_CELLS, Series, Slab
from agent.tables.survey import Spacing, Survey, TagSurvey

# Multiples of the interval that 95% are within. Random changes leave so long a silence once in millions of times.
_TAG_SILENCE = 10
_OUTAGE = 5
_FEW = 5  # intervals, which are too few to show how long a tag may be silent
_MOST_FILLED = 1000  # rows between two of the file's own
_LONE_PERIOD = 60.0  # where no tag has two readings


@dataclass(frozen=True)
class Holding:
    period: float
    holds: dict[int, float]  # how long each tag's reading stands
    outage: float  # a shorter silence of all tags is filled with rows; 0 fills none
    thinned: bool  # the tags' times differ, so only the last row of each period is kept


def plan_holding(survey: Survey, tags: Sequence[int], max_hold: float | None, wide: bool) -> Holding:
    """In a `wide` table, a tag without a reading has an empty cell."""
    surveys = [survey.tags[tag] for tag in tags]
    most = max(tag.spacing.count for tag in surveys)
    busy = [tag.spacing for tag in surveys if tag.spacing.count >= max(1, most / 10)]
    period = min(map(_period, busy), default=_LONE_PERIOD)
    uneven = not all(tag.spacing.even for tag in surveys)
    # A clock would sometimes find a value unchanged, if values ever come back to what they were.
    unrepeated = not any(tag.repeats for tag in surveys) and (uneven or sum(tag.returns for tag in surveys) >= 10)
    thinned = survey.rows.quantile(0.5) < period / 2
    clocked = any(spacing.even and spacing.quantile(0.5) <= 1.5 * period for spacing in busy)
    if max_hold is not None:
        period = max(period, max_hold / _MOST_FILLED) if not clocked else period
        outage = min(max_hold, _MOST_FILLED * period)
        return Holding(period, dict.fromkeys(tags, max(max_hold, period * thinned)), outage, thinned)
    outage = 0.0
    sparse = any(tag.spacing.count < survey.rows.count for tag in surveys)
    if most and (not clocked or (unrepeated and sparse)):
        outage = _OUTAGE * max(survey.rows.quantile(0.95), period)
        period = max(period, outage / _MOST_FILLED)
    holds = {
        tag: max(_hold(survey.tags[tag], survey, period, unrepeated, outage), period * thinned * 0.999) for tag in tags
    }
    if wide and clocked and not unrepeated:
        # These rows were written by a clock, changed or not, so a tag that most of them should have is flaky.
        flaky = (
            tag for tag in tags if not (own := survey.tags[tag].spacing).even and own.quantile(0.25) < 1.5 * period
        )
        holds |= {tag: period * thinned * 0.999 for tag in flaky if survey.tags[tag].count > survey.rows.count / 10}
    return Holding(period, holds, outage, thinned)


def held_rows(slabs: Iterable[Slab], holding: Holding) -> Iterator[tuple[Array, Array]]:
    """Times, and (rows, tags) values."""
    latest: dict[int, Series] = {}
    before = np.empty(0)
    size = max(1, 2 * SLAB_CELLS // len(holding.holds))
    for slab in slabs:
        series = {tag: _joined(latest.get(tag), slab.series.get(tag)) for tag in holding.holds}
        for times in _row_times(before, slab.times, holding, size):
            values = np.empty((len(holding.holds), len(times)))
            for row, (tag, hold) in zip(values, holding.holds.items(), strict=True):
                row[:] = _as_of(series[tag], times, hold)
            values[values == BAD] = np.nan
            yield times, values.T
        before = slab.times[-1:]
        latest = {
            tag: Series(one.times[-1:].copy(), one.values[-1:].copy())
            for tag, one in series.items()
            if holding.holds[tag]
        }


def _period(spacing: Spacing) -> float:
    return spacing.quantile(0.5) if spacing.even else max(1.0, spacing.quantile(0.1))


def _hold(tag: TagSurvey, survey: Survey, period: float, unrepeated: bool, outage: float) -> float:
    if tag.spacing.count == survey.rows.count and not outage:
        return 0.0
    usual = tag.spacing.quantile(0.5)
    if tag.spacing.count < _FEW and not tag.repeats and usual > 1.5 * period:
        return np.inf
    if unrepeated or not tag.spacing.even:
        return max(_TAG_SILENCE * tag.spacing.quantile(0.95), outage)
    return 1.5 * usual if usual > 1.5 * period else 0.0


def _row_times(before: Array, times: Array, holding: Holding, size: int) -> Iterator[Array]:
    if holding.thinned:
        times = times[np.append(np.diff(times // holding.period) > 0, True)]
    if not holding.outage and len(times) <= size:
        yield times
        return
    starts = np.concatenate([before if len(before) else times[:1], times[:-1]])
    silences = times - starts
    counts = np.where(silences <= holding.outage, np.maximum(1, np.round(silences / holding.period)), 1).astype(int)
    ends = np.cumsum(counts)
    for low in range(0, ends[-1], size):
        rows = np.arange(low, min(low + size, ends[-1]))
        own = np.searchsorted(ends, rows, "right")
        step = rows - (ends - counts)[own] + 1
        yield np.where(step == counts[own], times[own], starts[own] + step * holding.period)


def _joined(earlier: Series | None, later: Series | None) -> Series:
    if earlier and later:
        return Series(np.append(earlier.times, later.times), np.append(earlier.values, later.values))
    return earlier or later or Series(np.empty(0), np.empty(0))


def _as_of(series: Series, times: Array, hold: float) -> Array | float:
    if not len(series.times):
        return np.nan
    if series.times is times or np.array_equal(series.times, times):
        return series.values
    at = np.searchsorted(series.times, times, "right") - 1
    return np.where((at >= 0) & (times - series.times[at] <= hold), series.values[at], np.nan)
