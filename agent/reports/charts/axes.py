"""This module chooses the range and the ticks of a chart's axes."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo

import numpy as np
from numpy.typing import ArrayLike

from agent.records import Array

_HOUR = 3600
_DAY = 86400
_MONTH = 30.5 * _DAY
_CLOCK_STEPS = (60, 120, 300, 600, 900, 1800, _HOUR, 2 * _HOUR, 3 * _HOUR, 6 * _HOUR, 12 * _HOUR)
_DAY_STEPS = (_DAY, 2 * _DAY, 4 * _DAY, 7 * _DAY, 14 * _DAY)
_MAX_TIME_TICKS = 8
_LONGEST_CLOCK_CHANGE = 2 * _HOUR


@dataclass(frozen=True)
class Axis:
    """An axis is a linear scale from `low` to `high`. Each tick is a value and its text."""

    low: float
    high: float
    ticks: tuple[tuple[float, str], ...] = ()
    label: str = ""
    names_rows: bool = False  # its ticks name rows of equal height, from the top down

    def share(self, values: ArrayLike) -> Array:
        """Return where the values lie, from 0 at `low` to 1 at `high`."""
        shares: Array = (np.asarray(values, float) - self.low) / (self.high - self.low)
        return shares


def value_axis(label: str, *groups: ArrayLike, whole: bool = False, max_ticks: int = 8) -> Axis:
    """Return an axis with round ticks that covers every finite value. With `whole`, the ticks are integers."""
    values = np.concatenate([np.empty(0), *(np.asarray(group, float).ravel() for group in groups)])
    values = values[np.abs(values) < 1e300]
    low, high = (float(values.min()), float(values.max())) if len(values) else (0.0, 1.0)
    margin = (high - low) * 0.05 if high - low > max(1e-9 * abs(high), 1e-300) else abs(high) * 0.05 + 0.5
    low = low - margin
    high = high + margin
    power = math.floor(math.log10((high - low) / max_ticks))
    round_steps = (factor * 10.0**power for factor in (1, 2, 5, 10, 20))
    step = next(step for step in round_steps if (high - low) / step <= max_ticks)
    if whole:
        step = max(step, 1)
    decimals = max(0, -math.floor(math.log10(step)))
    style = f"z.{decimals}f" if decimals <= 6 and max(-low, high) < 1e9 else ".4g"
    ticks = (count * step for count in range(math.ceil(low / step), math.floor(high / step) + 1))
    return Axis(low, high, tuple((tick, format(tick, style)) for tick in ticks), label)


def time_axis(start: float, end: float, zone: tzinfo) -> Axis:
    """Return an axis whose ticks are round times in the plant's zone."""
    if end - start < 120:
        start -= 60
        end += 60
    min_step = (end - start) / _MAX_TIME_TICKS
    first = datetime.fromtimestamp(start, zone).replace(hour=0, minute=0, second=0, microsecond=0)
    step = next((step for step in _CLOCK_STEPS + _DAY_STEPS if step >= min_step), None)
    ticks: dict[float, str] = {}
    candidates = _clock_ticks(first, step) if step else _month_ticks(first, min_step)
    for moment, text in candidates:
        if moment.timestamp() > end + _LONGEST_CLOCK_CHANGE:
            break
        times = _occurrences(moment)
        # Between ticks that are hours apart, there is no room to label the same time twice.
        shown = times if step and step <= _HOUR else times[:1]
        ticks |= {time: text for time in shown if start <= time <= end}
    return Axis(start, end, tuple(sorted(ticks.items())))


def _occurrences(moment: datetime) -> list[float]:
    """List when the clock showed this time: never if it was skipped, and twice if the clocks went back over it."""
    first = moment.timestamp()
    second = moment.replace(fold=1).timestamp()
    return sorted({first, second}) if first <= second else []


def _clock_ticks(moment: datetime, step: int) -> Iterator[tuple[datetime, str]]:
    while True:
        yield moment, f"{moment:%H:%M}" if moment.hour or moment.minute else f"{moment.day} {moment:%b}"
        moment += timedelta(seconds=step)


def _month_ticks(first: datetime, min_step: float) -> Iterator[tuple[datetime, str]]:
    step = next((step for step in (1, 2, 3, 6) if step * _MONTH >= min_step), 12 * math.ceil(min_step / _MONTH / 12))
    for month in range(first.year * 12, 10_000 * 12, step):
        moment = first.replace(year=month // 12, month=month % 12 + 1, day=1)
        yield moment, f"{moment:%b %Y}" if step < 12 else f"{moment:%Y}"
