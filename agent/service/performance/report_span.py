"""This module chooses the span of a report. Months are those of the plant's calendar."""

import math
import re
from collections.abc import Iterator
from datetime import datetime, tzinfo

from agent.clock import Span, format_local
from agent.config import Config
from agent.errors import InputError

_EARLIEST_YEAR = 1971


def choose_span(config: Config, start: float, end: float, month: str | None) -> Span:
    """Return the span to report on, which ends now at the latest. `start` and `end` are infinite if not given.

    With nothing given it is last month. With only an end, it is that month up to then.
    """
    zone = config.plant.zone
    now = config.clock.now()
    has_ends = math.isfinite(start) or math.isfinite(end)
    if month is not None and has_ends:
        raise InputError("Give either a month, or the times since and until, and not both.")
    if not has_ends:
        number = _month_number(now, zone) - 1 if month is None else _parse_month(month)
        start = _month_start(number, zone)
        end = _month_start(number + 1, zone)
    elif not math.isfinite(start):
        start = _month_start(_month_number(max(min(end, now) - 1, 0), zone), zone)
    if start >= now:
        raise InputError(f"The report would begin at {format_local(start, zone)}, which is yet to come. Begin earlier.")
    if start >= end:
        raise InputError("The report's span must begin before it ends.")
    if start < 0:
        raise InputError(f"The report would begin before 1970. Begin in {_EARLIEST_YEAR} or later.")
    return start, min(end, now)


def months_between(first: float, last: float, zone: tzinfo) -> Iterator[datetime]:
    """Yield the first day of each month from that of `last` back to that of `first`."""
    for number in range(_month_number(last, zone), _month_number(first, zone) - 1, -1):
        yield _first_day(number, zone)


def _parse_month(text: str) -> int:
    """Return the number of a month such as 2026-03, counted from the year 0."""
    match = re.fullmatch(r"([0-8][0-9]{3})-(0[1-9]|1[0-2])", text)
    if match is None or int(match[1]) < _EARLIEST_YEAR:
        raise InputError(f"{text!r} is not a month since {_EARLIEST_YEAR}. Write it like 2026-03.")
    return 12 * int(match[1]) + int(match[2]) - 1


def _month_number(moment: float, zone: tzinfo) -> int:
    day = datetime.fromtimestamp(moment, zone)
    return 12 * day.year + day.month - 1


def _first_day(number: int, zone: tzinfo) -> datetime:
    return datetime(number // 12, number % 12 + 1, 1, tzinfo=zone)


def _month_start(number: int, zone: tzinfo) -> float:
    return _first_day(number, zone).timestamp()
