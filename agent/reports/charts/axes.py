"""Scales and their ticks."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo

import numpy as np
from numpy.typing import ArrayLike

from agent.records import Array

_HOUR, _DAY = 3600, 86400
_MONTH = 30.5 * _DAY
_CLOCK_STEPS = (60, 120, 300, 600, 900, 1800, _HOUR, 2 * _HOUR, 3 * _HOUR, 6 * _HOUR, 12 * _HOUR)
_DAY_STEPS = (_DAY, 2 * _DAY, 4 * _DAY, 7 * _DAY, 14 * _DAY)
_MOST_TIME_TICKS = 8


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    ticks: tuple[tuple[float, str], ...] = ()
    label: str = ""

    def share(self, values: ArrayLike) -> Array:
        """Where values lie, from 0 at `low` to 1 at `high`."""
        shares: Array = (np.asarray(values, float) - self.low) / (self.high - self.low)
        return shares


def value_axis(label: str, *groups: ArrayLike, whole: bool = False, most_ticks: int = 8) -> Axis:
    """An axis that covers every finite value, with round ticks."""
    values = np.concatenate([np.empty(0), *(np.asarray(group, float).ravel() for group in groups)])
    values = values[np.abs(values) < 1e300]
    low, high = (float(values.min()), float(values.max())) if len(values) else (0.0, 1.0)
    margin = (high - low) * 0.05 if high - low > max(1e-9 * abs(high), 1e-300) else abs(high) * 0.05 + 0.5
    low, high = low - margin, high + margin
    power = math.floor(math.log10((high - low) / most_ticks))
    step = next(step for factor in (1, 2, 5, 10, 20) if (high - low) / (step := factor * 10.0**power) <= most_ticks)
    step = max(step, 1) if whole else step
    decimals = max(0, -math.floor(math.log10(step)))
    style = f"z.{decimals}f" if decimals <= 6 and max(-low, high) < 1e9 else ".4g"
    ticks = (count * step for count in range(math.ceil(low / step), math.floor(high / step) + 1))
    return Axis(low, high, tuple((tick, format(tick, style)) for tick in ticks), label)


def time_axis(start: float, end: float, zone: tzinfo) -> Axis:
    """An axis whose ticks are round on the plant's wall clock."""
    start, end = (start, end) if end - start >= 120 else (start - 60, end + 60)
    least = (end - start) / _MOST_TIME_TICKS
    first = datetime.fromtimestamp(start, zone).replace(hour=0, minute=0, second=0, microsecond=0)
    step = next((step for step in _CLOCK_STEPS + _DAY_STEPS if step >= least), None)
    ticks: dict[float, str] = {}
    for moment, text in _days(first, step) if step else _months(first, least):
        if moment.timestamp() > end:
            break
        if moment.timestamp() >= start:
            ticks[moment.timestamp()] = text
    return Axis(start, end, tuple(ticks.items()))


def _days(moment: datetime, step: int) -> Iterator[tuple[datetime, str]]:
    while True:
        yield moment, f"{moment:%H:%M}" if moment.hour or moment.minute else f"{moment.day} {moment:%b}"
        moment += timedelta(seconds=step)


def _months(first: datetime, least: float) -> Iterator[tuple[datetime, str]]:
    step = next((step for step in (1, 2, 3, 6) if step * _MONTH >= least), 12 * math.ceil(least / _MONTH / 12))
    for month in range(first.year * 12, 10_000 * 12, step):
        moment = first.replace(year=month // 12, month=month % 12 + 1, day=1)
        yield moment, f"{moment:%b %Y}" if step < 12 else f"{moment:%Y}"
