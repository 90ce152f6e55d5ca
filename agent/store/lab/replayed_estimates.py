"""This module stores the estimates that a replay has given to imported lab results.

They are only drawn. They are kept apart from the published estimates, so that nothing counts or scores them.
"""

import sqlite3
from collections.abc import Mapping

from agent.store.trends import lab_peaks


class ReplayedEstimates:
    """This class reads the table `replayed_estimates`, and writes it within the caller's transaction."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def times_to_replay(self, target: str, limit: int) -> list[float]:
        """List when the newest `limit` results that need a replay were sampled, oldest first."""
        query = (
            "select sampled_at from results where target = ? and estimate is null and use in ('learned', 'held') "
            "and id not in (select result from replayed_estimates) order by sampled_at desc limit ?"
        )
        return [time for (time,) in self._connection.execute(query, (target, limit))][::-1]

    def write(self, target: str, values: Mapping[float, float | None]) -> None:
        """Store the estimate of each time sampled. None means that the replay gave it none that was not bad."""
        self._connection.executemany(
            "insert or replace into replayed_estimates select id, ? from results where target = ? and sampled_at = ?",
            [(value, target, time) for time, value in values.items()],
        )
        lab_peaks.refresh(self._connection, [(target, time) for time in values])

    def delete(self, start: float, end: float, target: str | None) -> None:
        """Delete those of a span, of one target or of all. Their results must then be paired again."""
        self._connection.execute(
            "delete from replayed_estimates where result in (select result from result_index "
            "where sampled_at between ? and ? and coalesce(target = ?, true))",
            (start, end, target),
        )
