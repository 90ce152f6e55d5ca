"""This module fills what format 2 adds to a store, from what a store of format 1 holds."""

import sqlite3
from contextlib import suppress

from msgspec import DecodeError

from agent.store.database.conversions import unpack_alarm, unpack_estimate
from agent.store.lab import result_summaries
from agent.store.periods import PeriodTable
from agent.store.trends import trend_rollups

_ESTIMATES_AT_ONCE = 10_000


def fill_new_tables(connection: sqlite3.Connection) -> None:
    """Derive the peaks, the search index, the periods of alarms and the reasons, within the caller's transaction."""
    result_summaries.refresh(connection, connection.execute("select target, sampled_at from results"))
    alarms = connection.execute("select record from alarms order by id").fetchall()
    PeriodTable(connection).write_alarms(unpack_alarm(record) for (record,) in alarms)
    records = connection.execute("select record from estimates order by id")
    while batch := records.fetchmany(_ESTIMATES_AT_ONCE):
        estimates = []
        for (record,) in batch:
            with suppress(DecodeError):  # it stays stored, and whatever reads it later reports it
                estimates.append(unpack_estimate(record))
        trend_rollups.add_reasons(connection, estimates)
