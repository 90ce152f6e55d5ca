"""An import writes its blocks in short batches, and they are invisible until its last commit."""

import sqlite3
from typing import Literal

from agent.errors import PlantgateError


def begin(connection: sqlite3.Connection, who: str, at: float, what: str) -> int:
    """Any other that is unfinished is given up: two at once could store the same readings twice."""
    drop_unfinished(connection)
    query = "insert into imports (who, at, what, state) values (?, ?, ?, 'open') returning id"
    ((number,),) = connection.execute(query, (who, at, what))
    return int(number)


def check_open(connection: sqlite3.Connection, number: int) -> None:
    if not connection.execute("select 1 from imports where id = ? and state = 'open'", (number,)).fetchone():
        raise PlantgateError("The import was cut short by another, or by a restart. Nothing was stored: run it again.")


def end(connection: sqlite3.Connection, number: int, state: Literal["done", "dropped"]) -> None:
    connection.execute("update imports set state = ? where id = ? and state = 'open'", (state, number))


def drop_unfinished(connection: sqlite3.Connection) -> None:
    connection.execute("update imports set state = 'dropped' where state = 'open'")


def span(connection: sqlite3.Connection, number: int) -> tuple[float, float] | None:
    """Of the bins that it has added."""
    query = "select min(first), max(last) from blocks indexed by blocks_by_import where import = ? and binned"
    first, last = connection.execute(query, (number,)).fetchone()
    return None if first is None else (first, last)
