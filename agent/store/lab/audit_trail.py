"""This module writes journal entries into the database's tables, and reads them all back.

Revisions of lab results and events are only ever appended, so each result and each event has an audit trail.
"""

import math
import sqlite3
from collections.abc import Iterator, Sequence

from agent.records import LONGEST_COMPOSITE, Event, LabResult
from agent.store import import_log
from agent.store.database.conversions import pack_event, pack_revision, unpack_event
from agent.store.database.small_tables import SmallTables
from agent.store.journal import JournalEntry
from agent.store.lab import result_summaries
from agent.store.lab.origins import read_revision
from agent.store.lab.result_rows import request_pairing
from agent.store.renames.renaming_log import renaming_entries, write_renaming
from agent.store.rows import PairingNeed


def write_entries(tables: SmallTables, entries: Sequence[JournalEntry]) -> None:
    """Write the entries in order, within the caller's transaction."""
    connection = tables.connection
    revised_samples: list[tuple[str, float]] = []  # the target and time of each; their summaries are out of date
    for entry in entries:
        if entry.result:
            _write_revision(connection, entry, entry.result)
            revised_samples.append((entry.result.target, entry.result.sampled_at))
        elif entry.renaming:
            result_summaries.refresh(connection, revised_samples)
            revised_samples = []
            joined_histories = write_renaming(tables, entry)
            result_summaries.refresh_moved(connection, entry.renaming.moves)
            if joined_histories:
                # Windows that were cut while a history was in two parts lack one of them.
                request_pairing(connection, PairingNeed.WINDOW, -math.inf, math.inf)
        elif entry.imported:
            import_log.replay(connection, entry.who, entry.at, entry.imported)
        elif entry.event:
            _write_event(tables, entry, entry.event)
    result_summaries.refresh(connection, revised_samples)


def all_entries(connection: sqlite3.Connection) -> Iterator[JournalEntry]:
    """Give all that belongs in the journal. Renamings come first, since the rest are stored under today's names."""
    yield from renaming_entries(connection)
    revisions = connection.execute("select id, key, who, at, record from revisions order by id")
    for revision_id, key, who, at, record in revisions:
        result, origin = read_revision(connection, revision_id, who, record)
        yield JournalEntry(who, at, result=result, key=key, origin=origin)
    events = connection.execute("select key, cancels, who, at, record from events order by id")
    for key, cancels, who, at, record in events:
        yield JournalEntry(who, at, event=unpack_event(record), cancels=cancels, key=key)
    yield from import_log.journal_entries(connection)


def last_revision_id(connection: sqlite3.Connection) -> int:
    """Give the id of the newest revision, or 0 if there is none."""
    return int(connection.execute("select coalesce(max(id), 0) from revisions").fetchone()[0])


def _write_revision(connection: sqlite3.Connection, entry: JournalEntry, result: LabResult) -> None:
    revision_id = last_revision_id(connection) + 1
    value = None if result.state == "withdrawn" else result.value
    # A composite's revision may change its span, and so its window.
    need_if_revised = PairingNeed.WINDOW if result.sampled_from else PairingNeed.VERDICT
    ((result_id,),) = connection.execute(
        "insert into results (target, sampled_at, value, revision, owed) values (?, ?, ?, ?, ?) on conflict do update "
        "set value = excluded.value, revision = excluded.revision, owed = max(owed, ?) returning id",
        (result.target, result.sampled_at, value, revision_id, PairingNeed.WINDOW, need_if_revised),
    )
    connection.execute(
        "insert into revisions (id, key, result, who, at, record) values (?, ?, ?, ?, ?, ?)",
        (revision_id, entry.key, result_id, entry.who, entry.at, pack_revision(result, entry.origin)),
    )


def _write_event(tables: SmallTables, entry: JournalEntry, event: Event) -> None:
    row = {"key": entry.key, "cancels": entry.cancels, "who": entry.who, "at": entry.at, "record": pack_event(event)}
    tables.insert("events", [row])
    if event.kind == "exclude":
        # A composite that is stamped after the span may reach back into it.
        end = event.end + LONGEST_COMPOSITE
        request_pairing(tables.connection, PairingNeed.VERDICT, event.start, end, event.target)
