"""An import writes its blocks in short batches, and they are invisible until its last commit."""

import sqlite3
from collections.abc import Sequence

from agent.errors import PlantgateError
from agent.store.facts import ImportRow
from agent.store.journal import Entry


def begin(connection: sqlite3.Connection, who: str, at: float, what: str) -> int:
    """Any other that is unfinished is given up: two at once could store the same readings twice."""
    drop_unfinished(connection)
    query = "insert into imports (who, at, what, state) values (?, ?, ?, 'open') returning id"
    ((number,),) = connection.execute(query, (who, at, what))
    return int(number)


def grow(connection: sqlite3.Connection, number: int, size: int) -> int:
    """Gives its size so far."""
    query = "update imports set bytes = bytes + ? where id = ? and state = 'open' returning bytes"
    if not (found := connection.execute(query, (size, number)).fetchall()):
        raise PlantgateError("The import was cut short by another, or by a restart. Nothing was stored: run it again.")
    return int(found[0][0])


def finish(connection: sqlite3.Connection, number: int, entries: Sequence[Entry]) -> None:
    """One that has added nothing is not kept."""
    state = "done" if grow(connection, number, 0) or entries else "dropped"
    keys = (entries[0].key, entries[-1].key) if entries else (None, None)
    connection.execute(
        "update imports set state = ?, first_entry = ?, last_entry = ? where id = ?", (state, *keys, number)
    )


def drop(connection: sqlite3.Connection, number: int, state: str) -> None:
    """If it is in that state. Pruning then deletes its blocks."""
    connection.execute("update imports set state = 'dropped' where id = ? and state = ?", (number, state))


def drop_unfinished(connection: sqlite3.Connection) -> None:
    connection.execute("update imports set state = 'dropped' where state = 'open'")


def last_done(connection: sqlite3.Connection) -> ImportRow | None:
    row = connection.execute("select id, who, at, what from imports where state = 'done' order by id desc").fetchone()
    return ImportRow(*row) if row else None


def untouched_results(connection: sqlite3.Connection, number: int) -> list[int]:
    """Those that it entered or revised, and that nobody has changed since."""
    query = (
        "select results.id from imports join revisions as first on first.key = first_entry "
        "join revisions as last on last.key = last_entry "
        "join results on results.revision between first.id and last.id where imports.id = ?"
    )
    return [result for (result,) in connection.execute(query, (number,))]


def span(connection: sqlite3.Connection, number: int) -> tuple[float, float] | None:
    """Of the bins that it has added."""
    query = "select min(first), max(last) from blocks indexed by blocks_by_import where import = ? and binned"
    first, last = connection.execute(query, (number,)).fetchone()
    return None if first is None else (first, last)


def forget_learning(connection: sqlite3.Connection, start: float, end: float) -> None:
    """The windows of the results sampled then, and the recipes that were found from them."""
    chosen = "select id from results where sampled_at between ? and ?"
    connection.execute(f"delete from windows where result in ({chosen})", (start, end))
    connection.execute("delete from recipes")
