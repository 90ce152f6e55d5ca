"""How a time is spelled, as a `strptime` format, so that a library can parse the whole column."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Literal

from agent.errors import InputError

Order = Literal["day-first", "month-first"]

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
SHORT_DATE = r"(?:^|[a-zA-Z],? )(\d\d?)([-/.]) ?(\d\d?)[-/.] ?\d\d"  # day and month, in either order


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


def spelling_of(text: str, order: Order) -> Spelling | None:
    shape = _shape(text)
    if shape is None:
        return None
    parts = {name: part for name, part in shape.groupdict().items() if part}
    codes = {name: f"%{name}" for name in parts} | {"utc": parts.get("utc", "")}
    codes["one"], codes["two"] = ("%d", "%m") if order == "day-first" else ("%m", "%d")
    codes |= {name: f"%{name.upper()}" for name in "ab" if len(parts.get(name, "")) > 3}
    codes |= {"Y": "%Y" if len(parts["Y"]) == 4 else "%y", "H": "%I" if "p" in parts else "%H"}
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
    """Day or month first, from pairs of a place and a date. It stops at the first date that tells."""
    doubt = ""
    for place, text in dates:
        if match := re.search(SHORT_DATE, text):
            one, two = int(match[1]), int(match[3])
            if min(one, two) <= 12 < max(one, two) <= 31:
                return "day-first" if one > 12 else "month-first"
            # Nobody writes the month first with points between.
            if not doubt and one != two and match[2] != "." and 1 <= min(one, two) <= max(one, two) <= 12:
                first, second = (f"{datetime(2000, month, 1, tzinfo=UTC):%B}" for month in (one, two))
                doubt = f'{place}: "{text}" may be {one} {second} or {first} {two}.'
    if doubt:
        raise InputError(f"{doubt} Pass {option} day-first or {option} month-first.")
    return "day-first"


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
