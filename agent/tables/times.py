"""How a time is spelled, as a `strptime` format, so that a library can parse the whole column."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from functools import lru_cache
from itertools import pairwise
from statistics import median_low
from typing import get_args

from agent.errors import InputError
from agent.tables.options import Order

FIRST_YEAR, LAST_YEAR = 1970, 2200
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)  # noqa: DTZ001

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
_CLOCK = (
    r"(?P<H>\d\d?)(?:[:h]|(?<!\d\d\d)\.(?=\d\d\b))(?P<M>\d\d)(?:[:.](?P<S>\d\d)(?:[.,:](?P<f>\d{1,9}))?)?"
    r"(?:\s*(?P<p>[ap]m))?(?:\s*(?:(?:utc|gmt)?\s?(?P<z>[+-]\d\d(?::?\d\d)?)|(?P<utc>z|utc|gmt)))?"
)
_DATES = (
    r"(?P<Y>\d{4})(?:[-/.年]\s?)(?P<m>\d\d?)(?:[-/.月]\s?)(?P<d>\d\d?)[.日]?",
    r"(?P<one>\d\d?)[-/.]\s?(?P<two>\d\d?)[-/.]\s?(?P<Y>\d{4}|\d\d)\.?",
    rf"(?P<d>\d\d?)[-/. ]{{0,2}}(?P<b>{_MONTH})[-/., ]{{0,2}}(?P<Y>\d{{4}}|\d\d)",
    rf"(?P<b>{_MONTH})[-/. ]{{1,2}}(?P<d>\d\d?)[-/, ]{{1,2}}(?P<Y>\d{{4}}|\d\d)",
)
_WEEKDAY = r"(?:(?P<a>(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6}),?\s)?"
_FLAGS = re.ASCII | re.IGNORECASE
_SHAPES = [re.compile(rf"{_WEEKDAY}{date}(?:[T\s,_:-]{{1,3}}{_CLOCK})?", _FLAGS) for date in _DATES]
_COMPACT = re.compile(
    r"(?P<Y>(?:19|20)\d\d)(?P<m>[01]\d)(?P<d>[0-3]\d)(?:[T _-]?(?P<H>\d\d):?(?P<M>\d\d)(?::?(?P<S>\d\d))?(?P<utc>z)?)?",
    _FLAGS,
)
_CLOCK_ALONE = re.compile(_CLOCK, _FLAGS)
# Which of its numbers is the day depends on who wrote it.
SHORT_DATE = r"(?:^|[a-zA-Z],? )(\d\d?(?:[-/.] ?\d\d?[-/.] ?(?:\d{4}|\d\d)|-[a-zA-Z]{3}-\d\d\b))"
_ENOUGH_DATES = 8


@dataclass(frozen=True)
class Spelling:
    format: str
    zoned: bool  # it states an offset, or UTC
    clocked: bool  # it is more than a date
    days: int = 0  # 24:00 is the next day


def is_time(text: str) -> bool:
    return _shape(text) is not None and not text.isdigit()


def is_clock(text: str) -> bool:
    """A time of day without a date."""
    return ":" in text and _CLOCK_ALONE.fullmatch(text) is not None


@lru_cache(maxsize=16)  # a lab row asks about each of its times more than once
def spelling_of(text: str, order: Order) -> Spelling | None:
    shape = _shape(text)
    if shape is None:
        return None
    parts = {name: part for name, part in shape.groupdict().items() if part}
    codes = {name: f"%{name}" for name in parts} | {"utc": parts.get("utc", "")}
    codes["one"], codes["two"] = ("%d", "%m") if order == "day-first" else ("%m", "%d")
    codes |= {name: f"%{name.upper()}" for name in "ab" if len(parts.get(name, "")) > 3}
    codes |= {"Y": "%Y" if len(parts["Y"]) == 4 else "%y", "H": "%I" if "p" in parts else "%H"}
    if order == "year-first" and len(parts["Y"]) == 2:
        codes |= {"one": "%y", "two": "%m", "d": "%y", "Y": "%d"}
    elif order == "year-first" and "one" in parts:
        return None
    day_end = parts.get("H") == "24" and not any(int(parts.get(name, 0)) for name in "MSf")
    if day_end:
        codes |= {name: parts[name] for name in "HMSf" if name in parts}
    for name in sorted(parts, key=shape.start, reverse=True):
        text = text[: shape.start(name)] + codes[name] + text[shape.end(name) :]
    return Spelling(text, "z" in parts or "utc" in parts, "H" in parts, int(day_end))


def moment_of(text: str, order: Order) -> datetime | None:
    """It has a zone only if the text states one."""
    spelling = spelling_of(text, order)
    try:
        if spelling is None:
            return _counted(float(text.replace(",", ".")))
        text = re.sub(r"([.,:]\d{6})\d+", r"\1", text)
        if spelling.format.endswith("%z") and text[-3] in "+-":
            text += "00"
        moment = datetime.strptime(text, spelling.format) + timedelta(spelling.days)  # noqa: DTZ007
    except (ValueError, OverflowError):
        return None
    if not FIRST_YEAR <= moment.year <= LAST_YEAR:
        return None
    return moment.replace(tzinfo=UTC) if spelling.zoned and not moment.tzinfo else moment


def instants(moment: datetime, zone: tzinfo) -> list[float]:
    """When the wall clock showed this: twice in the hour that clocks repeat, and never in the hour that they skip."""
    if moment.tzinfo:
        return [moment.timestamp()]
    early, late = (moment.replace(tzinfo=zone, fold=fold).timestamp() for fold in (0, 1))
    return [] if early > late else sorted({early, late})


def one_instant(moment: datetime, zone: tzinfo) -> float:
    """Raises ValueError, with what to do, rather than guess."""
    found = instants(moment, zone)
    if not found:
        raise ValueError(f"{moment:%Y-%m-%d %H:%M} is in the hour that the clocks skipped in {zone}. Check the time")
    if len(found) > 1:
        both = " or ".join(datetime.fromtimestamp(instant, zone).isoformat(timespec="minutes") for instant in found)
        raise ValueError(f"{moment:%Y-%m-%d %H:%M} came twice in {zone}, as the clocks went back. Write {both}")
    return found[0]


def settle_order(dates: Iterable[tuple[str, str]], option: str) -> Order:
    """From pairs of a place and a date. It stops once there are enough, and day and month have been told apart."""
    found: dict[str, dict[Order, datetime]] = {}
    place, order = "", None
    for where, text in dates:
        if (match := re.search(SHORT_DATE, text)) and match[1] not in found and (ways := _ways(match[1])):
            found[match[1]], place = ways, place or where
            if order is None and len(usual := [one for one in ways if one != "year-first"]) == 1:
                order = usual[0]
            if order and len(found) >= _ENOUGH_DATES:
                break
    taken = order or "day-first"
    for text, ways in found.items():
        rivals = [one for one in ways if ways[one] != ways.get(taken) and _is_likelier(one, taken, [*found.values()])]
        # Nobody writes the month first with points between.
        if not order and "." not in text and ways.get("month-first") != ways.get(taken):
            rivals = ["month-first"]
        if rivals:
            both = [one for one in (taken, rivals[0]) if one in ways]
            may_be = " or ".join(f"{ways[one].day} {ways[one]:%B %Y}" for one in both)
            raise InputError(f'{place}: "{text}" may be {may_be}. Pass {" or ".join(f"{option} {o}" for o in both)}.')
    return taken


def _ways(date: str) -> dict[Order, datetime]:
    ways = {order: moment for order in get_args(Order) if (moment := moment_of(date, order))}
    return {order: moment for order, moment in ways.items() if order != "year-first" or not re.search(r"\d{4}", date)}


def _is_likelier(rival: Order, taken: Order, dates: list[dict[Order, datetime]]) -> bool:
    """A record's days follow each other closely. A lone date is likelier to be recent than long ago or to come."""
    if not all(rival in ways for ways in dates):
        return False
    if not all(taken in ways for ways in dates):
        return True
    ours, theirs = (sorted(ways[order] for ways in dates) for order in (taken, rival))
    if len(dates) > 1:
        step, rival_step = (median_low(late - early for early, late in pairwise(days)) for days in (ours, theirs))
        return 3 * rival_step < step
    tomorrow = datetime.now() + timedelta(1)  # noqa: DTZ005
    return rival == "year-first" and theirs[0] <= tomorrow and not theirs[0] <= ours[0] <= tomorrow


def _shape(text: str) -> re.Match[str] | None:
    if not 6 <= len(text) <= 60:
        return None
    return next(filter(None, (shape.fullmatch(text) for shape in (*_SHAPES, _COMPACT))), None)


def _counted(count: float) -> datetime | None:
    """A spreadsheet's days, or seconds, milliseconds, microseconds or nanoseconds since 1970."""
    if 30_000 < count < 80_000:
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(count * 86400))
    seconds = next((count / unit for unit in (1, 1e3, 1e6, 1e9) if 5e8 < count / unit < 5e9), None)
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)
