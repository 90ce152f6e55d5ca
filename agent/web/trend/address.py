"""This module reads from a request's query which trend is asked for."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, tzinfo

from agent.config import Config
from agent.config.values import Duration
from agent.errors import InputError
from agent.tables.cells.user_input import parse_time

# This maps each span that the page offers to the label of its link.
SPANS = {"1h": "1 h", "8h": "8 h", "1d": "day", "7d": "week", "30d": "month", "1y": "year"}
DEFAULT_SPAN = "1d"
_FIRST_YEAR = 1970
_LAST_YEAR = 2999


@dataclass(frozen=True)
class TrendAddress:
    """This holds the parameters of a trend, as they were written. An empty one was left out."""

    target: str
    span: str = ""
    start: str = ""
    end: str = ""
    date: str = ""
    input: str = ""

    @classmethod
    def of(cls, target: str, query: Mapping[str, str]) -> "TrendAddress":
        return cls(target, *(query.get(name, "") for name in ("span", "start", "end", "date", "input")))

    @property
    def follows_clock(self) -> bool:
        """This is true if the trend ends now, whenever that is."""
        return not (self.end or self.date)

    def times(self, config: Config, now: float) -> tuple[float, float]:
        """Give the trend's start and end, or raise InputError."""
        if self.date:
            return day_span("date", self.date, config.plant.zone)
        zone = config.plant.stated_zone
        end = parse_time(self.end, zone, now) if self.end else now
        start = parse_time(self.start, zone, now) if self.start else end - self._length()
        start = max(start, 0.0)
        if not start < end:
            raise InputError("The trend's start must be before its end.")
        if end > datetime(_LAST_YEAR, 12, 31, tzinfo=config.plant.zone).timestamp():
            raise InputError(f"The trend must end by the year {_LAST_YEAR}.")
        return start, end

    def _length(self) -> float:
        try:
            return Duration.parse(self.span or DEFAULT_SPAN)
        except ValueError as error:
            raise InputError(f"span: {error}.") from None


def day_span(parameter: str, text: str, zone: tzinfo) -> tuple[float, float]:
    """Give the start and the end of a date on the plant's clock, or all time if the text is empty."""
    if not text:
        return -math.inf, math.inf
    try:
        day = date.fromisoformat(text)
    except ValueError:
        raise InputError(f'{parameter}: "{text}" is not a date. Write it like 2026-04-03.') from None
    if not _FIRST_YEAR <= day.year <= _LAST_YEAR:
        raise InputError(f"{parameter}: the year must be from {_FIRST_YEAR} to {_LAST_YEAR}.")
    start, end = (datetime.combine(each, time(), zone).timestamp() for each in (day, day + timedelta(days=1)))
    return start, end


def drawable_inputs(config: Config, target: str) -> list[str]:
    """List the tags that can be drawn under a target: those that it needs, and then those behind their formulas."""
    tags = config.targets[target].tags
    return [*tags, *sorted(config.with_formula_inputs(tags) - set(tags))]
