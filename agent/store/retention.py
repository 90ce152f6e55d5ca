"""This module decides what is pruned from the store, and in which order.

Ages are in running time, which is how long the gateway has run, so no step of a clock adds to them.
"""

from collections.abc import Callable, Iterator
from functools import partial

from agent.engine.lab.ledger import RESULTS_IN_LEDGER, RESULTS_OF_EACH_GRADE
from agent.store.database.small_tables import ESTIMATES_PRUNED_UNTIL, SmallTables
from agent.store.disk.disk_space import DiskSpace
from agent.store.lab.pairing_table import PairingTable
from agent.store.trends import trend_rollups

HOUR = 3600  # seconds
DAY = 86400  # seconds
MAX_RUNS = 20_000
MAX_ALARMS = 100_000
MAX_PERIODS = 100_000

# One step of pruning deletes at most so many rows.
_EXPIRED_ROWS_PER_STEP = 8
_OLDEST_BLOCKS_PER_STEP = 2
_WINDOWS_PER_STEP = 100
_ESTIMATES_PER_STEP = 1500

PruningStep = Callable[[], object]


class Retention:
    """This class finds the next small batch of rows that has to go, by age, by the size cap or for lack of room."""

    def __init__(self, tables: SmallTables, pairings: PairingTable, space: DiskSpace) -> None:
        self._tables = tables
        self._connection = tables.connection
        self._pairings = pairings
        self._space = space

    def next_step(self, running_time: float) -> PruningStep | None:
        """Give a function that prunes one small batch inside a transaction, or None if nothing has to go."""
        return next(filter(None, self._steps(running_time)), None)

    def _steps(self, now: float) -> Iterator[PruningStep | None]:
        """Yield each kind of pruning in its order of priority, or None for a kind that has nothing to prune."""
        settings = self._space.settings
        abandoned_imports = "select id from imports where state in ('dropped', 'undone')"
        yield self._rows("blocks", f"import in ({abandoned_imports})")
        yield self._expired_blocks(binned=False, before=now - settings.keep_scans)
        yield self._expired_blocks(binned=True, before=now - settings.keep_bins)
        yield self._estimates(before=now - settings.keep_estimates)
        yield self._rows("runs", f"id < (select max(id) from runs) - {MAX_RUNS}")
        yield self._rows("alarms", f"id < (select max(id) from alarms) - {MAX_ALARMS}")
        yield self._rows("periods", f"id < (select max(id) from periods) - {MAX_PERIODS} and ended is not null")
        any_age = now + 1
        if self._space.over_cap():
            yield self._unused_windows()
            # The newest of each kind outlast the oldest of the next.
            yield self._oldest_blocks(binned=False, before=now - DAY)
            yield self._estimates(before=now - 7 * DAY)
            yield self._oldest_blocks(binned=True, before=now - 30 * DAY)
            yield self._oldest_blocks(binned=False, before=any_age)
            yield self._estimates(before=now - DAY)
            yield self._oldest_blocks(binned=True, before=now - 2 * DAY)
        elif self._space.low():
            yield self._oldest_blocks(binned=False, before=any_age)

    def _rows(
        self, table: str, condition: str, *parameters: object, limit: int = _EXPIRED_ROWS_PER_STEP
    ) -> PruningStep | None:
        """Give a step that deletes the first few rows that meet an SQL condition."""
        ids = self._connection.execute(f"select id from {table} where {condition} limit {limit}", parameters).fetchall()
        if not ids:
            return None
        return partial(self._connection.executemany, f"delete from {table} where id = ?", ids)

    def _expired_blocks(self, binned: bool, before: float) -> PruningStep | None:
        return self._rows("blocks", "binned = ? and ran < ?", binned, before)

    def _oldest_blocks(self, binned: bool, before: float) -> PruningStep | None:
        """Choose the earliest blocks, but spare those that are still being filled and any import that is under way."""
        condition = (
            "binned = ? and sealed and (import is null and ran < ? "
            "or import in (select id from imports where state = 'done')) order by last"
        )
        return self._rows("blocks", condition, binned, before, limit=_OLDEST_BLOCKS_PER_STEP)

    def _unused_windows(self) -> PruningStep | None:
        """Choose windows that no restart reads. One is cut from the bins again if its result is revised."""
        for target in self._targets():
            result_ids = self._pairings.prunable_windows(
                target, 2 * RESULTS_IN_LEDGER, RESULTS_OF_EACH_GRADE, limit=_WINDOWS_PER_STEP
            )
            if result_ids:
                return partial(self._pairings.prune_windows, result_ids)
        return None

    def _targets(self) -> Iterator[str]:
        """Yield each target that has results, by one look-up in the index for each."""
        query = "select min(target) from results where target > ?"
        (target,) = self._connection.execute(query, ("",)).fetchone()
        while target is not None:
            yield target
            (target,) = self._connection.execute(query, (target,)).fetchone()

    def _estimates(self, before: float) -> PruningStep | None:
        """Choose the oldest estimates once an hour's worth is due, so that pruning is not one more commit a minute."""
        query = "select id, ran, target, time from estimates order by id limit ?"
        oldest = self._connection.execute(query, (1,)).fetchone()
        if oldest is None or oldest[1] >= before - HOUR:
            return None
        rows = self._connection.execute(query, (_ESTIMATES_PER_STEP,))
        expired = [(number, target, time) for number, stored_at, target, time in rows if stored_at < before]
        return partial(self._delete_estimates, expired)

    def _delete_estimates(self, expired: list[tuple[int, str, float]]) -> None:
        """Delete estimates, given as id, target and time, and the finest step of their trends."""
        last_id, _, last_time = expired[-1]
        self._connection.execute("delete from estimates where id <= ?", (last_id,))
        trend_rollups.delete_finest_steps(self._connection, [(target, time) for _, target, time in expired])
        self._tables.save_state({ESTIMATES_PRUNED_UNTIL: float(last_time + trend_rollups.FINEST_STEP)})
