"""This module carries out one move of history from a name to another, in every table that holds the name."""

import hashlib
import sqlite3
from collections.abc import Callable
from typing import Any

from msgspec.msgpack import decode, encode

from agent.store.config_names import HistoryKind, HistoryMove
from agent.store.sisters import sister_key
from agent.store.trends import trend_rollups


def has_history(connection: sqlite3.Connection, history: HistoryKind, name: str) -> bool:
    """Tell whether a move from this name would find anything to take."""
    if history == "readings":
        query = "select 1 from tags where name = ?1"
    else:
        tables = ("results", "trends", "bundle_moves")
        query = " union all ".join(f"select 1 from {table} where target = ?1" for table in tables)
    return connection.execute(f"{query} limit 1", (name,)).fetchone() is not None


def apply_move(connection: sqlite3.Connection, move: HistoryMove) -> bool:
    """Make the move within the caller's transaction. Return whether it joined two histories."""
    is_join = all(has_history(connection, move.history, name) for name in (move.old, move.new))
    if move.history == "results":
        _move_results(connection, move.old, move.new)
        return is_join
    if is_join:
        _join_readings(connection, move.old, move.new)
    else:
        connection.execute("update tags set name = ? where name = ?", (move.new, move.old))

    def rename_input(recipes: Any) -> None:
        recipes["inputs"] = [move.new if tag == move.old else tag for tag in recipes.get("inputs", ())]

    _edit_records(connection, rename_input, "update recipes set record = edited(record)")

    def rename_sister_tag(sister: Any) -> None:
        if sister:
            sister["tags"] = [move.new if tag == move.old else tag for tag in sister["tags"]]

    statement = "update kept set record = edited(record) where name glob :sisters"
    _edit_records(connection, rename_sister_tag, statement, sisters=sister_key("*"))
    return is_join


def _join_readings(connection: sqlite3.Connection, old: str, new: str) -> None:
    """Point the old tag's columns at the new tag. A layout that has a column for each keeps both."""
    ids = dict(connection.execute("select name, id from tags where name in (?, ?)", (old, new)))
    for layout, record in connection.execute("select id, record from layouts").fetchall():
        tags, columns = decode(record)
        if ids[old] in tags and ids[new] not in tags:
            joined = encode(([ids[new] if tag == ids[old] else tag for tag in tags], columns))
            # Digests are unique, and another layout may have just these columns.
            digest = hashlib.sha256(joined + encode(layout)).digest()
            connection.execute("update layouts set record = ?, digest = ? where id = ?", (joined, digest, layout))
    connection.execute("update tags set name = ? where id = ?", (f"{old}~joined~{ids[old]}", ids[old]))


def _move_results(connection: sqlite3.Connection, old: str, new: str) -> None:
    """Rename a target or a lab tag, both in the columns and inside the packed records."""

    def rename_target(record: Any) -> None:
        named = record[0] if isinstance(record, list) else record  # a window's record starts with its result
        if named["target"] == old:
            named["target"] = new

    _join_shared_samples(connection, old, new)
    has_either_name = "result in (select id from results where target in (:old, :new))"
    for statement in (
        f"update revisions set record = edited(record) where {has_either_name}",
        f"update windows set record = edited(record) where {has_either_name}",
        "update results set target = :new, estimate = edited(estimate) where target = :old",
        "update estimates set target = :new, record = edited(record) where target = :old",
        "update runs set target = :new, record = edited(record) where target = :old",
        "update events set record = edited(record)",
        "update bundle_moves set target = :new where target = :old",
        "update or replace recipes set target = :new where target = :old",
    ):
        _edit_records(connection, rename_target, statement, old=old, new=new)
    connection.execute("update or replace kept set name = ? where name = ?", (sister_key(new), sister_key(old)))
    trend_rollups.move(connection, old, new)

    def drop_view(snapshot: Any) -> None:
        snapshot["targets"].pop(old, None)

    _edit_records(connection, drop_view, "update kept set record = edited(record) where name = 'snapshot'")


def _join_shared_samples(connection: sqlite3.Connection, old: str, new: str) -> None:
    """Make one result of each sample that both names have. The one revised last stays, with both audit trails."""
    query = (
        "select later.id, earlier.id from results as later join results as earlier using (sampled_at) "
        "where later.target in (?1, ?2) and earlier.target in (?1, ?2) and later.revision > earlier.revision"
    )
    for later, earlier in connection.execute(query, (old, new)).fetchall():
        connection.execute("update revisions set result = ? where result = ?", (later, earlier))
        connection.execute("delete from windows where result = ?", (earlier,))
        connection.execute("delete from replayed_estimates where result = ?", (earlier,))
        connection.execute("delete from results where id = ?", (earlier,))


def _edit_records(connection: sqlite3.Connection, edit: Callable[[Any], None], statement: str, **names: str) -> None:
    """Run a statement in which `edited(column)` unpacks a record, lets `edit` change it, and packs it again."""

    def edited(packed: bytes | None) -> bytes | None:
        if packed is None:
            return None
        record = decode(packed)
        edit(record)
        return encode(record)

    connection.create_function("edited", 1, edited)
    connection.execute(statement, names)
