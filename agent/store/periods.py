"""This module stores and searches the periods of alarms and faults: one row for each, from its start to its end."""

import math
import sqlite3
from collections.abc import Iterable
from dataclasses import dataclass

from agent.records import Alarm
from agent.store import search_terms
from agent.store.rows import Period, PeriodKind

_END = "update periods set ended = max(began, ?) where ended is null and kind = ? and code = ? and subject = ?"
_BEGIN = "insert into periods (kind, code, subject, began, text, words) values (?, ?, ?, ?, ?, ?)"


@dataclass(frozen=True)
class PeriodFilter:
    """A filter chooses the periods that reach into a span, and that have the kind and the text if those are given."""

    start: float = -math.inf
    end: float = math.inf
    kind: PeriodKind | None = None
    only_lasting: bool = False
    text: str = ""  # a part of the code, the subject or the sentence, in any case


class PeriodTable:
    """This class reads the table `periods`, and writes it within the caller's transaction."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def write(self, periods: Iterable[Period]) -> None:
        """Store each period that has just begun, and the end of each that has one."""
        for period in periods:
            if period.end is None:
                self._begin(period)
            else:
                self._connection.execute(_END, (period.end, period.kind, period.code, period.subject))

    def write_alarms(self, alarms: Iterable[Alarm]) -> None:
        """Begin a period for each alarm that was raised, and end that of each that was cleared."""
        for alarm in alarms:
            if alarm.active:
                self._begin(Period("alarm", alarm.code, alarm.subject, alarm.true_time, None, alarm.text))
            else:
                self._connection.execute(_END, (alarm.true_time, "alarm", alarm.code, alarm.subject))

    def search(
        self, wanted: PeriodFilter, cursor: tuple[float, int], backwards: bool, limit: int
    ) -> list[tuple[int, Period]]:
        """List the ids and periods that come next after a start and an id, going backwards in time or forwards."""
        text = wanted.text.casefold()
        conditions = ["(began, id) > (?1, ?2) and (began, id) < (?3, ?4)"]
        if wanted.only_lasting:
            conditions.append("ended is null")
        elif wanted.start > -math.inf:
            conditions.append("(ended is null or ended >= ?5)")
        if wanted.kind:
            conditions.append("kind = ?6")
        if text:
            conditions.append("instr(words, ?7)")
        index = "periods_open" if wanted.only_lasting else "periods_by_time"
        direction = "desc" if backwards else "asc"
        query = (
            f"select id, kind, code, subject, began, ended, text from periods indexed by {index} "
            f"where {' and '.join(conditions)} order by began {direction}, id {direction} limit ?8"
        )
        candidates = [search_terms.weeks_with(self._connection, "period_words", text)] if text else []
        found: list[tuple[int, Period]] = []
        for start, end in search_terms.spans_to_search(candidates, backwards):
            bounds = search_terms.page_bounds(cursor, backwards, start, min(end, wanted.end))
            rows = self._connection.execute(query, (*bounds, wanted.start, wanted.kind, text, limit - len(found)))
            found += [(number, Period(*fields)) for number, *fields in rows]
            if len(found) == limit:
                break
        return found

    def _begin(self, period: Period) -> None:
        """Store a new period. It ends the one before, as when an alarm is raised again for a further result."""
        key = period.kind, period.code, period.subject
        words = f"{period.code} {period.subject} {period.text}".casefold()
        self._connection.execute(_END, (period.start, *key))
        self._connection.execute(_BEGIN, (*key, period.start, period.text, words))
        search_terms.note_term(self._connection, "period_words", period.start, words)
