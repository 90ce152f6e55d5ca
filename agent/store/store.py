"""This module has `Store`, the only object that writes to the database."""

import math
import sqlite3
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from agent.config.storage import StorageSettings
from agent.records import Alarm, Array, Estimate, LabResult, Pairing
from agent.store.backups import restoring
from agent.store.bundle_roles import GATEWAY, BundleRoles
from agent.store.database.conversions import pack_alarm, pack_estimate, pack_run
from agent.store.database.error_causes import cause_of
from agent.store.database.small_tables import SmallTables
from agent.store.disk.disk_space import DiskSpace
from agent.store.disk.paths import file_identities
from agent.store.import_log import IMPORTS_JOURNALED, ImportLog
from agent.store.journal import Journal, JournalEntry
from agent.store.lab import audit_trail, rebuilding, result_rows
from agent.store.opening import open_database
from agent.store.queries import StoreQueries
from agent.store.retention import Retention
from agent.store.rows import Block, ColumnLayout, JobRun, PairingNeed, Period
from agent.store.series.block_writer import BlockWriter, RowBuffer
from agent.store.trends import trend_rollups
from agent.store.write_queue import Promotion, WriteQueue

T = TypeVar("T")

# These are names of saved state.
_JOURNAL_SIZE = "journal_size"  # how many bytes the journal has if every append has succeeded
_REPLAYED_AFTER = "replayed_after"  # the id of the last revision that the store had before it took the journal's

_IMPOSSIBLE_SIZE = -(2**40)  # no later appends bring this up to the journal's real size


class Store(StoreQueries):
    """A store owns the one writing connection. Whoever makes it must hold the data directory's lock.

    There are two ways to write. What flows in all the time, such as scans and estimates, is given to a `queue_`
    method, and waits in memory for the next commit. What must be stored at once is written inside `transaction`.
    """

    def __init__(self, data_dir: Path, settings: StorageSettings, simulated: bool) -> None:
        super().__init__(open_database(data_dir, simulated))
        self._data_dir = data_dir
        self._queue = WriteQueue()
        self._scans = RowBuffer()
        self._journal = Journal(data_dir, simulated)
        self._unjournaled: list[JournalEntry] = []  # what the open transaction appends to the journal once it commits
        try:
            self._tables = SmallTables(self._connection)
            self._blocks = BlockWriter(self._connection, self._layouts)
            self.space = DiskSpace(self._connection, data_dir, settings)
            self._retention = Retention(self._tables, self._pairings, self.space)
            self.imports = ImportLog(self._tables, self._unjournaled.extend)
            self.bundle_roles = BundleRoles(self._tables)
            self.running_time = self.load_state("ran", float) or 0.0  # plant seconds for which estimates were made
            self._reconcile_journal()
            self._identities = file_identities(data_dir)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._connection.close()

    def is_in_place(self) -> bool:
        """Tell whether the open files still have their names. If not, all that is written goes when they close."""
        return file_identities(self._data_dir) == self._identities

    def stage_copy(self) -> None:
        """Write a copy of the open database beside it, for `restoring.swap` to put in its place."""
        restoring.stage(self._data_dir, self._connection)

    def journal_is_complete(self) -> bool:
        """Tell whether every append to the journal has succeeded."""
        return self._journal.size == self._expected_journal_size()

    # The queue.

    def queue_scan(self, columns: ColumnLayout, time: float, values: Array) -> None:
        self._scans.add(columns, time, values)

    def queue_bin(self, columns: ColumnLayout, time: float, values: Array) -> None:
        self._queue.bins.add(columns, time, values)

    def queue_estimates(self, estimates: Iterable[Estimate]) -> None:
        self._queue.estimates.extend(estimates)

    def queue_pairings(self, pairings: Iterable[Pairing]) -> None:
        self._queue.pairings.extend(pairings)

    def queue_paired_results(self, results: Iterable[LabResult]) -> None:
        """Have the next commit mark these results as needing no more pairing."""
        self._queue.paired_results.extend(results)

    def queue_recipes(self, recipes: Mapping[str, bytes]) -> None:
        """Queue the packed recipes of some targets, by target."""
        self._queue.recipes.update(recipes)

    def queue_promotion(self, target: str, bundle_id: str, time: float) -> None:
        """Have the next commit promote a shadow bundle, in the gateway's own name."""
        self._queue.promotions.append(Promotion(target, bundle_id, time))

    def queue_alarms(self, alarms: Iterable[Alarm]) -> None:
        self._queue.alarms.extend(alarms)

    def queue_faults(self, faults: Iterable[Period]) -> None:
        """Queue the faults that have begun or ended."""
        self._queue.faults.extend(faults)

    def queue_run(self, run: JobRun) -> None:
        self._queue.runs.append(run)

    def queue_state(self, name: str, value: object) -> None:
        """Have the next commit save a value, which `load_state` then gives back."""
        self._queue.state[name] = value

    def queued_runs(self, kind: str, target: str) -> list[JobRun]:
        """List the runs of one job that are not committed yet, newest first."""
        return [run for run in reversed(self._queue.runs) if (run.kind, run.target) == (kind, target)]

    @property
    def has_queued_scans(self) -> bool:
        return bool(self._scans)

    @property
    def has_queued_state(self) -> bool:
        return bool(self._queue.state)

    @property
    def queue_overflowed(self) -> bool:
        """Tell whether more has waited for the disk than the queue holds, so that the oldest is being dropped."""
        return self._scans.overflowed or self._queue.overflowed

    # Committing.

    def transaction(self, work: Callable[[], T]) -> T:
        """Write the queue and then call `work`, in one transaction that survives a power cut once this returns.

        If the disk is full, the ballast file is given up and it is all tried again, so `work` may be called twice.
        The scans stay queued on that second try, and whenever the disk is nearly full.
        """
        outcome, journal_lines = self._retry_on_full_disk(lambda is_retry: self._try_transaction(work, is_retry))
        if journal_lines:
            self._journal.append(journal_lines)
        return outcome

    def flush(self) -> None:
        """Commit the queue, or raise."""
        self.transaction(lambda: None)

    def commit(self) -> bool:
        """Commit as much of the queue as the disk has room for, and tell whether that was all of it.

        A nearly full disk takes only the state, which replaces itself and so needs no new room.
        """
        if not self.space.exhausted():
            self.flush()
            return not self._scans
        whole_queue = self._queue
        self._queue = WriteQueue(state=whole_queue.state)
        try:
            self.flush()
        finally:
            self._queue = whole_queue
        return False

    def maintain(self) -> bool:
        """Take one short step of pruning or compaction. Return False when there is none to take."""
        prune = self._retention.next_step(self.running_time)
        if prune:
            self._retry_on_full_disk(lambda _: self._commit_without_queue(prune))
            return True
        layout = self._blocks.layout_to_compact()
        if layout is not None and not self.space.exhausted():
            self.transaction(lambda: self._blocks.compact(layout))
            return True
        return self.space.maintain()

    # The methods below, and those of `imports` and `bundle_roles` that write, are for use inside `transaction`.

    def add_entries(self, entries: Sequence[JournalEntry]) -> None:
        """Store revisions of lab results, events and renamings. They go to the journal too, after the commit."""
        audit_trail.write_entries(self._tables, entries)
        self._unjournaled.extend(entries)
        if any(entry.renaming for entry in entries):
            self._layouts.clear_cache()

    def add_block(self, block: Block, import_id: int | None = None) -> None:
        """Store a block of scans or bins, which may be part of an import."""
        self._blocks.write(block, self.running_time, import_id)

    def save_state(self, name: str, value: object) -> None:
        """Save a value, which `load_state` then gives back."""
        self._tables.save_state({name: value})

    def request_windows(self, start: float = -math.inf, end: float = math.inf, target: str | None = None) -> None:
        """Have the window of each result that was sampled in this span cut again, for one target or for all.

        Whatever outdates windows has changed the inputs' past, so their ranges and any replayed estimates go too.
        """
        self.input_ranges.delete_span(start, end)
        self.replayed_estimates.delete(start, end, target)
        result_rows.request_pairing(self._connection, PairingNeed.WINDOW, start, end, target)

    def request_windows_for(self, results: Sequence[LabResult]) -> None:
        """Have the window of each of these results cut again."""
        result_rows.request_windows_for(self._connection, results)

    def delete_windows(self, result_ids: Sequence[int]) -> None:
        """Delete the windows of these results, which would otherwise outlive the bins that they were cut from."""
        self._pairings.delete_windows(result_ids)

    def forget_inputs(self, target: str, tags: Collection[str]) -> None:
        """Turn these inputs into gaps in a target's windows, drop its recipes, and have the windows cut again."""
        self.request_windows(target=target)
        rebuilding.blank_inputs(self._pairings, target, tags)
        self._tables.delete("recipes", "target = ?", target)

    def take_replayed_results(self) -> list[LabResult]:
        """Give the results that were revised from the journal when the store was opened. They are given only once."""
        last_own_revision = self.load_state(_REPLAYED_AFTER, int)
        if last_own_revision is None:
            return []
        self._tables.delete("kept", "name = ?", _REPLAYED_AFTER)
        rows = result_rows.select_rows(self._connection, "results.revision > ?", last_own_revision)
        return [row.result for row in rows]

    def _retry_on_full_disk(self, attempt: Callable[[bool], T]) -> T:
        """Call `attempt(False)`. If the disk is full, give up the ballast file and call `attempt(True)`."""
        try:
            return attempt(False)
        except sqlite3.OperationalError as error:
            if cause_of(error) != "disk":
                raise
        self.space.give_up_ballast()
        return attempt(True)

    @contextmanager
    def _atomic(self) -> Iterator[None]:
        self._connection.execute("begin")
        with self._connection:
            yield

    def _commit_without_queue(self, work: Callable[[], object]) -> None:
        with self._atomic():
            work()

    def _try_transaction(self, work: Callable[[], T], is_retry: bool) -> tuple[T, bytes]:
        """Commit the queue and the work. Give the work's outcome, and the lines that the journal must now get."""
        with_scans = not is_retry and not self.space.exhausted()
        try:
            with self._atomic():
                if with_scans:
                    self._write_rows(self._scans)
                self._write_queue()
                outcome = work()
                journal_lines = self._journal.lines(self._unjournaled)
                if journal_lines:
                    self.save_state(_JOURNAL_SIZE, self._expected_journal_size() + len(journal_lines))
        except BaseException:
            self._layouts.clear_cache()  # the rollback may have taken ids back
            raise
        finally:
            self._unjournaled.clear()
        self._queue = WriteQueue()
        if with_scans:
            self._scans.clear()
        return outcome, journal_lines

    def _write_rows(self, rows: RowBuffer) -> None:
        for block in rows.blocks():
            self.add_block(block)

    def _write_queue(self) -> None:
        queue = self._queue
        self._write_rows(queue.bins)
        if queue.estimates:
            self._write_estimates(queue.estimates)
        self._pairings.write(queue.pairings)
        self._pairings.mark_paired(queue.paired_results)
        recipes = [{"target": target, "record": record} for target, record in queue.recipes.items()]
        self._tables.insert("recipes", recipes, replace=True)
        for promotion in queue.promotions:
            self.bundle_roles.promote(promotion.target, promotion.bundle_id, GATEWAY, promotion.time)
        self._tables.insert("alarms", [{"record": pack_alarm(alarm)} for alarm in queue.alarms])
        self.periods.write_alarms(queue.alarms)
        self.periods.write(queue.faults)
        runs = [{"kind": run.kind, "target": run.target, "record": pack_run(run)} for run in queue.runs]
        self._tables.insert("runs", runs)
        self._tables.save_state(queue.state)

    def _write_estimates(self, estimates: Collection[Estimate]) -> None:
        running_time = int(self.running_time)
        rows = [(estimate.target, estimate.time, running_time, pack_estimate(estimate)) for estimate in estimates]
        self._connection.executemany("insert into estimates (target, time, ran, record) values (?, ?, ?, ?)", rows)
        trend_rollups.add_estimates(self._connection, estimates)

    def _expected_journal_size(self) -> int:
        return self.load_state(_JOURNAL_SIZE, int) or 0

    def _reconcile_journal(self) -> None:
        """Give the database and the journal each what only the other has, as is needed after a restore or a crash."""
        journal = self._journal
        if not journal.path.exists():
            journal.append(b"")  # even an empty journal shows that this directory has had a store
        if self.journal_is_complete() and self.load_state(IMPORTS_JOURNALED, bool):
            return
        stored = {entry.key: entry for entry in audit_trail.all_entries(self._connection)}
        journaled = {entry.key: entry for entry in journal.entries()}
        only_stored = [entry for key, entry in stored.items() if key not in journaled]
        only_journaled = [entry for key, entry in journaled.items() if key not in stored]
        journal_has_all = True
        if only_stored:
            journal.append(journal.lines(only_stored))
            journal_has_all = {entry.key for entry in journal.entries()} >= stored.keys()

        def replay() -> None:
            if self.load_state(_REPLAYED_AFTER, int) is None:
                self.save_state(_REPLAYED_AFTER, audit_trail.last_revision_id(self._connection))
            audit_trail.write_entries(self._tables, only_journaled)
            self.save_state(_JOURNAL_SIZE, journal.size if journal_has_all else _IMPOSSIBLE_SIZE)
            self.save_state(IMPORTS_JOURNALED, True)

        self.transaction(replay)
