"""This module keeps what is derived from the lab results in step with them: the trends' peaks and the search index."""

import sqlite3
from collections.abc import Iterable

from agent.store import search_terms
from agent.store.config_names import HistoryMove
from agent.store.database.conversions import unpack_estimate, unpack_revision
from agent.store.trends import lab_peaks

_SELECT_RESULT = (
    "select id, iif(value is null, 'withdrawn', coalesce(use, 'waiting')), value, grade, estimate from results"
)


def refresh(connection: sqlite3.Connection, samples: Iterable[tuple[str, float]]) -> None:
    """Bring both up to date for these samples, each a target and a time, within the caller's transaction."""
    distinct = set(samples)
    lab_peaks.refresh(connection, distinct)
    for target, time in distinct:
        _index_result(connection, target, time)


def refresh_moved(connection: sqlite3.Connection, moves: Iterable[HistoryMove]) -> None:
    """Bring both up to date for all the results that have just been moved to other names."""
    for name in {name for move in moves if move.history == "results" for name in (move.old, move.new)}:
        connection.execute("delete from result_index where target = ?", (name,))
        refresh(connection, connection.execute("select target, sampled_at from results where target = ?", (name,)))


def _index_result(connection: sqlite3.Connection, target: str, time: float) -> None:
    """Index a result as it now stands, and by the author and the comment of each of its revisions."""
    found = connection.execute(f"{_SELECT_RESULT} where target = ? and sampled_at = ?", (target, time)).fetchone()
    if found is None:
        return
    result_id, use, value, grade, estimate = found
    query = "select who, record from revisions where result = ? order by id"
    revisions = [(who, unpack_revision(record)[0]) for who, record in connection.execute(query, (result_id,))]
    texts = {text for who, result in revisions for text in (who, result.comment) if text}
    words = "\n".join(sorted(texts)).casefold()
    search_terms.note_term(connection, "result_words", time, words)
    search_terms.note_term(connection, "result_kind", time, f"{use} revised" if len(revisions) > 1 else use)
    _, current = revisions[-1]
    spec = lab_peaks.published_spec(unpack_estimate(estimate) if estimate else None)
    limits = spec or (None, None)
    connection.execute(
        "insert or replace into result_index values (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (time, result_id, target, words, use, len(revisions), value, current.qualifier, bool(spec), *limits, grade),
    )
