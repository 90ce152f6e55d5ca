"""This module stores the lowest and the highest bin of each input in each half-hour, in a row for each day.

A row also has the lowest and the highest bin of its whole day.
The rows are only a quicker way to the bins. Any of them may be deleted, and the daemon then works it out again.
"""

import math
import sqlite3
from collections.abc import Iterable
from typing import NamedTuple

from agent.store.trends.trend_rollups import DAY

RANGE_STEP = 1800  # seconds
RANGES_A_DAY = DAY // RANGE_STEP
RANGE_TYPE = "<f4"  # a row's content is an array (RANGES_A_DAY, 2) of this NumPy type, in which NaN is a gap


class DayRanges(NamedTuple):
    """This is one row. Its `low` and `high` are NaN if the tag has no bin that day."""

    tag: str
    day: int
    low: float
    high: float
    content: bytes


class InputRanges:
    """This class reads the table `input_ranges`, and writes it within the caller's transaction.

    A day is named by its number, counted from 1970 in UTC.
    """

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self.deletions = 0  # this grows whenever rows may have gone

    def read(self, tag: str, first_day: int, last_day: int) -> list[tuple[int, bytes]]:
        """List the day and the content of a tag's rows, oldest first."""
        query = "select day, content from input_ranges where tag = ? and day between ? and ? order by day"
        return self._connection.execute(query, (tag, first_day, last_day)).fetchall()

    def read_whole_days(self, tag: str, first_day: int, last_day: int, days_a_step: int) -> list[tuple[float, ...]]:
        """List the start, the lowest bin and the highest bin of each step of whole days that has any, oldest first."""
        query = (
            f"select day / ?1 * ?1 * {DAY}, min(low), max(high) from input_ranges indexed by input_ranges_of_days "
            "where tag = ?2 and day between ?3 and ?4 and low is not null group by 1"
        )
        return self._connection.execute(query, (days_a_step, tag, first_day, last_day)).fetchall()

    def days(self, tag: str) -> set[int]:
        """Give the days for which a tag has a row."""
        return {day for (day,) in self._connection.execute("select day from input_ranges where tag = ?", (tag,))}

    def write(self, rows: Iterable[DayRanges]) -> None:
        """Store these rows, in place of any for the same tag and day."""
        self._connection.executemany("insert or replace into input_ranges values (?, ?, ?, ?, ?)", rows)

    def delete_span(self, start: float = -math.inf, end: float = math.inf) -> None:
        """Delete every tag's rows of the days that reach into a span of time."""
        query = "delete from input_ranges where tag = ? and day > ? and day <= ?"
        self._connection.executemany(query, [(tag, start / DAY - 1, end / DAY) for tag in self._tags()])
        self.deletions += 1

    def _tags(self) -> Iterable[str]:
        """Yield each tag that has rows, by one look-up in the key for each."""
        query = "select min(tag) from input_ranges where tag > ?"
        (tag,) = self._connection.execute(query, ("",)).fetchone()
        while tag is not None:
            yield tag
            (tag,) = self._connection.execute(query, (tag,)).fetchone()
