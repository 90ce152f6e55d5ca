"""This module converts the times that a Python caller passes to the seconds since 1970 that the code uses."""

from datetime import datetime, tzinfo
from numbers import Real
from typing import TypeAlias

import numpy as np

from agent.errors import InputError
from agent.service.input_checks import EARLIEST, LATEST
from agent.tables.cells.wall_clock import unique_timestamp

Moment: TypeAlias = datetime | str | float  # text is ISO 8601, and a number is seconds since 1970


def to_seconds(moment: Moment, zone: tzinfo, argument: str) -> float:
    """Convert a time, which is in `zone` unless it has its own. Any error names the argument."""
    if isinstance(moment, Real) and not isinstance(moment, np.timedelta64):  # NumPy counts a span as a number.
        seconds = float(moment)
    else:
        try:  # The text of a pandas or NumPy time is ISO 8601 too.
            parsed = datetime.fromisoformat(str(moment))
        except ValueError:
            raise InputError(
                f'`{argument}`: {moment!r} is not a time. Pass a datetime, or "2026-04-03 14:00".'
            ) from None
        try:
            seconds = unique_timestamp(parsed, zone)
        except ValueError as error:
            raise InputError(f"`{argument}`: {error}.") from None
    if not EARLIEST <= seconds <= LATEST:
        raise InputError(f"`{argument}`: {moment} is not between the years 1970 and 2200. A number counts seconds.")
    return seconds
