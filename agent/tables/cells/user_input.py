"""This module parses the times and lab results that people type, on the command line or in a form."""

from datetime import UTC, datetime, timedelta, tzinfo

from agent.clock import format_duration, format_local
from agent.errors import InputError
from agent.tables.cells.date_order import infer_date_order
from agent.tables.cells.number_formats import AMBIGUOUS_NUMBER, Qualifier, split_qualifier, to_number
from agent.tables.cells.time_formats import detect_format, is_datetime, is_time_of_day, to_datetime
from agent.tables.cells.wall_clock import possible_timestamps, unique_timestamp

_CLOCK_TOLERANCE = 300.0  # seconds; a time of day this far ahead of the gateway's clock still means today
_USUAL_AGE_WITHOUT_DATE = 12 * 3600  # seconds; a time of day that is older lies nearer in the future
_USUAL_AGE = 7 * 86400  # seconds; an older sample may have the wrong month or year


def parse_time(text: str, zone: tzinfo | None, now: float) -> float:
    """Parse `now`, a date and time, `yesterday 22:00`, or `14:00`, which is the latest such time.

    Without a zone, a time that states no offset is refused.
    """
    text = " ".join(text.split())
    if text.lower() == "now":
        return now
    try:
        moment = _resolve_day(text, zone or UTC, now)
        if zone is None and moment.tzinfo is None:
            raise ValueError(
                f'"{text}" states no offset, and plant.timezone is not set. '
                "Set that in the config, or write the time like 2026-04-03T14:00+02:00"
            )
        return unique_timestamp(moment, zone or UTC)
    except ValueError as error:
        raise InputError(f"{error}.") from None


def sample_time_doubt(text: str, sampled_at: float, zone: tzinfo, now: float) -> str | None:
    """Say why `sampled_at`, which was parsed from this text, may not be the time that was meant."""
    text = " ".join(text.split())
    age = now - sampled_at
    meaning = f"{format_local(sampled_at, zone)}, {format_duration(age)} ago"
    written = detect_format(text, "day-first")
    if age < 0:
        return None
    if text.lower() in ("today", "yesterday") or (written and not written.has_time_of_day):
        return f'"{text}" has no time of day, so it means midnight: {meaning}.'
    if age > (_USUAL_AGE_WITHOUT_DATE if is_time_of_day(text) else _USUAL_AGE):
        return f'"{text}" means {meaning}.'
    return None


def parse_result(text: str) -> tuple[float, Qualifier]:
    """Parse a lab result such as `1.2`, `1,2` or `<0.1`."""
    digits, qualifier = split_qualifier(text)
    value = parse_number(digits)
    if value is None:
        raise InputError(f'"{text}" is not a result. Write a number, such as 1.2, or a limit, such as <0.1.')
    return value, qualifier


def parse_number(text: str) -> float | None:
    """Parse `1.2` or `1,2`, and refuse the ambiguous `1,200`. Return None if the text is no number."""
    value = to_number(text, "point")
    if value is not None and "," in text and AMBIGUOUS_NUMBER.fullmatch(text):
        raise InputError(f'"{text}" may be {value:g} or {value / 1000:g}. Write one of those.')
    return value


def _resolve_day(text: str, zone: tzinfo, now: float) -> datetime:
    """Parse a time whose day may be a date, `today`, `yesterday`, or left out."""
    today = datetime.fromtimestamp(now, zone).date()
    first_word, _, time_of_day = text.lower().partition(" ")
    if first_word in ("today", "yesterday"):
        day = today if first_word == "today" else today - timedelta(1)
        return _parse_with_date(f"{day} {time_of_day.upper()}".strip(), text)
    if not is_time_of_day(text):
        return _parse_with_date(text, text)
    latest_first = [_parse_with_date(f"{today + timedelta(days)} {text}", text) for days in (1, 0, -1, -2)]
    return next(moment for moment in latest_first if _earliest_timestamp(moment, zone) <= now + _CLOCK_TOLERANCE)


def _earliest_timestamp(moment: datetime, zone: tzinfo) -> float:
    """Place a time in order, even if it lies in the hour that the clocks skip."""
    timestamps = possible_timestamps(moment, zone)
    return timestamps[0] if timestamps else moment.replace(tzinfo=zone).timestamp()


def _parse_with_date(text: str, as_typed: str) -> datetime:
    moment = None
    if is_datetime(text):
        try:
            order = infer_date_order([("", text)], option="")
        except InputError:
            message = f'"{as_typed}" may be day first, or in another order. Write it like 2026-04-03 14:00'
            raise ValueError(message) from None
        moment = to_datetime(text, order)
    if moment is None:
        raise ValueError(f'"{as_typed}" is not a time. Write it like 14:00, yesterday 22:00 or 2026-04-03 14:00')
    return moment
