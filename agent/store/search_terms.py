"""This module notes in which weeks each text occurs, so that a search of years reads only the weeks that can match.

A note is never taken back, so a week may be named in vain. The rows of that week then decide.
"""

import math
import sqlite3
from collections.abc import Iterable, Iterator
from typing import Literal

from agent.store.trends.trend_rollups import WEEK

Topic = Literal["result_words", "result_kind", "period_words"]


def note_term(connection: sqlite3.Connection, topic: Topic, time: float, term: str) -> None:
    """Note that a row of this time has this text, within the caller's transaction."""
    connection.execute("insert or ignore into search_terms values (?, ?, ?)", (topic, week_of(time), term))


def week_of(time: float) -> int:
    """Give the number of the week that holds a time, counted from 1970."""
    return int(time // WEEK)


def weeks_with(connection: sqlite3.Connection, topic: Topic, text: str) -> set[int]:
    """Give the weeks that have a term of which this text is a part."""
    query = "select distinct week from search_terms where topic = ? and instr(term, ?)"
    return {week for (week,) in connection.execute(query, (topic, text))}


def spans_to_search(candidates: Iterable[set[int]], backwards: bool) -> Iterator[tuple[float, float]]:
    """Yield the start and end of each run of weeks that are in every set, or all time if there is no set."""
    sets = list(candidates)
    if not sets:
        yield -math.inf, math.inf
        return
    weeks = set.intersection(*sets)
    firsts = sorted((week for week in weeks if week - 1 not in weeks), reverse=backwards)
    lasts = sorted((week for week in weeks if week + 1 not in weeks), reverse=backwards)
    for first, last in zip(firsts, lasts, strict=True):
        yield first * WEEK, (last + 1) * WEEK


def page_bounds(cursor: tuple[float, int], backwards: bool, start: float, end: float) -> tuple[float, ...]:
    """Give the time and id after which a page's rows lie, and then those before which they do.

    One pair of bounds stands for both the cursor and the span, since SQLite seeks by only one bound on each side.
    """
    after = (start, -1) if backwards else max((start, -1), cursor)
    before = min((end, -1), cursor) if backwards else (end, -1)
    return *after, *before
