"""This module has everything that can be asked of the store. Importing it imports neither NumPy nor sqlite-utils."""

import math
import sqlite3
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from msgspec import DecodeError

from agent.records import Alarm, Estimate, Pairing
from agent.store import bundle_roles, import_log
from agent.store.config_names import HistoryKind, HistoryMove
from agent.store.database import small_tables
from agent.store.database.conversions import unpack_alarm, unpack_estimate, unpack_event, unpack_reason, unpack_run
from agent.store.database.file_format import STORE_ERRORS, is_damage
from agent.store.journal import JournalEntry
from agent.store.lab import result_rows
from agent.store.lab.origins import read_revision
from agent.store.lab.replayed_estimates import ReplayedEstimates
from agent.store.lab.result_search import ResultSearch
from agent.store.periods import PeriodTable
from agent.store.renames import history_moves, renaming_log
from agent.store.rows import EventRow, InstalledBundle, JobRun, LabRow, ResultToPair, Revision, Role, Snapshot, Trend
from agent.store.series.layout_table import LayoutTable
from agent.store.trends import detailed_trend, trend_rollups
from agent.store.trends.detailed_trend import DetailedTrend
from agent.store.trends.input_ranges import InputRanges

if TYPE_CHECKING:
    from agent.store.lab.pairing_table import PairingTable
    from agent.store.series.series_reader import SeriesReader

T = TypeVar("T")

_NO_LIMIT = -1  # as SQLite spells it
_LONGEST_RAW_TREND = trend_rollups.MAX_POINTS * 60  # seconds


class StoreQueries:
    """This class reads the store through one connection. `StoreReader` and `Store` both build on it."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._layouts = LayoutTable(connection)
        self.result_search = ResultSearch(connection)
        self.replayed_estimates = ReplayedEstimates(connection)
        self.periods = PeriodTable(connection)
        self.input_ranges = InputRanges(connection)
        self.estimate_read_error: DecodeError | None = None  # why the latest unreadable estimate was left out

    # Saved state.

    def load_state(self, name: str, kind: type[T]) -> T | None:
        """Give the value saved under a name, or None if there is none or another release saved it in another shape."""
        return small_tables.load_state(self._connection, name, kind)

    @property
    def simulated(self) -> bool:
        return bool(self.load_state(small_tables.SIMULATED, bool))

    def snapshot(self) -> Snapshot | None:
        return self.load_state("snapshot", Snapshot)

    # Scans and bins.

    def series(self, tags: Sequence[str], binned: bool) -> "SeriesReader":
        """Give a reader of these tags' bins, or of their raw scans."""
        from agent.store.series.series_reader import SeriesReader  # it imports NumPy

        return SeriesReader(self._layouts, tags, binned)

    # Lab results and events.

    def results(
        self,
        target: str | None = None,
        start: float = -math.inf,
        end: float = math.inf,
        limit: int | None = None,
        held: bool = False,
    ) -> list[LabRow]:
        """List the newest `limit` results that were sampled in the span, withdrawn ones too, in the order sampled."""
        of_target = "?1 is null" if target is None else "target = ?1"
        condition = (
            f"{of_target} and sampled_at between ?2 and ?3 and (use = 'held' or not ?4) "
            "order by sampled_at desc limit ?5"
        )
        row_limit = _NO_LIMIT if limit is None else limit
        return result_rows.select_rows(self._connection, condition, target, start, end, held, row_limit)[::-1]

    def result_grades(self, target: str, start: float, end: float) -> dict[int, int | None]:
        """Give by id the grade of each result that was sampled in the span. It is None until the result is paired."""
        query = "select id, grade from results where target = ? and sampled_at between ? and ?"
        return dict(self._fetch(query, target, start, end))

    def result(self, number: int) -> LabRow | None:
        """Give the result with this id."""
        rows = result_rows.select_rows(self._connection, "results.id = ?", number)
        return rows[0] if rows else None

    def result_at(self, target: str, sampled_at: float) -> LabRow | None:
        rows = self.results(target, sampled_at, sampled_at)
        return rows[0] if rows else None

    def revisions(self, number: int) -> list[Revision]:
        """List the revisions of the result with this id, oldest first."""
        revisions = []
        query = "select id, record, who, at from revisions where result = ? order by id"
        for revision_id, record, who, at in self._fetch(query, number):
            result, origin = read_revision(self._connection, revision_id, who, record)
            revisions.append(Revision(result, who, at, origin))
        return revisions

    def count_uses(self, target: str) -> Counter[str]:
        """Count a target's results that are learned, held, withdrawn, waiting, or unlearned for each reason."""
        counts = Counter[str]()
        for use, reason in self._fetch("select use, reason from results where target = ?", target):
            if use == "unlearned":
                counts[f"unlearned ({unpack_reason(reason).code})"] += 1
            else:
                counts[use or "waiting"] += 1
        return counts

    def learned_targets(self) -> list[str]:
        """List the targets that have learned a result."""
        return [name for (name,) in self._fetch("select distinct target from results where use = 'learned'")]

    def count_entries(self) -> int:
        """Count the revisions and the events together."""
        return int(self._fetch("select (select count(*) from revisions) + (select count(*) from events)")[0][0])

    def events(self) -> list[EventRow]:
        """List the events that have not been cancelled, in the order entered."""
        rows = self._fetch(
            "select id, record, who, at, key from events where cancels is null "
            "and key not in (select cancels from events where cancels is not null) order by id"
        )
        return [EventRow(number, unpack_event(record), who, at, key) for number, record, who, at, key in rows]

    # Pairings.

    @cached_property
    def _pairings(self) -> "PairingTable":
        from agent.store.lab.pairing_table import PairingTable  # it imports NumPy

        return PairingTable(self._layouts)

    def newest_pairings(self, target: str, count: int, of_each_grade: int) -> list[Pairing]:
        """List the pairings of the newest `count` results, and the newest learned ones of each recent grade."""
        return self._pairings.newest(target, count, of_each_grade)

    def start_of_newest_results(self, target: str, count: int) -> float:
        """Give the time when the oldest of the newest `count` results was sampled, or -inf if there are fewer."""
        return self._pairings.start_of_newest(target, count)

    def results_to_pair(self, target: str, start: float, end: float, limit: int) -> list[ResultToPair]:
        """List the oldest `limit` results sampled in the span that need a window or a verdict, oldest first."""
        return self._pairings.results_to_pair(target, start, end, limit)

    def count_results_to_pair(self, target: str, end: float) -> int:
        """Count the results sampled up to `end` that need a window or a verdict."""
        return self._pairings.count_results_to_pair(target, end)

    # Estimates.

    def estimates(self, target: str, start: float, end: float, limit: int = _NO_LIMIT) -> list[Estimate]:
        """List the estimates of a span. One that cannot be read is left out, and noted in `estimate_read_error`."""
        query = "select record from estimates where target = ? and time between ? and ? order by time limit ?"
        estimates = []
        for (record,) in self._fetch(query, target, start, end, limit):
            try:
                estimates.append(unpack_estimate(record))
            except DecodeError as error:
                self.estimate_read_error = error
        return estimates

    def estimate_time_after(self, target: str, start: float, count: int) -> float:
        """Give the time of the estimate that comes `count` after the first from `start`, or inf if there is none."""
        query = "select time from estimates where target = ? and time >= ? order by time limit 1 offset ?"
        rows = self._fetch(query, target, start, count)
        return float(rows[0][0]) if rows else math.inf

    def first_estimate_time(self, target: str) -> float:
        """Give the time of a target's first estimate, or inf. If that has been pruned, it is up to a step early."""
        first_stored = self.estimate_time_after(target, -math.inf, 0)
        step = trend_rollups.STEPS[1]  # the finest that is never pruned
        query = "select time from trends where target = ? and step = ? and count > 0 order by time limit 1"
        rows = self._fetch(query, target, step)
        was_pruned = rows and rows[0][0] < self.estimates_pruned_until
        return min(float(rows[0][0]), first_stored) if was_pruned else first_stored

    def last_estimate_time(self, target: str) -> float:
        """Give the time of a target's newest estimate, or -inf."""
        rows = self._fetch("select time from estimates where target = ? order by time desc limit 1", target)
        return float(rows[0][0]) if rows else -math.inf

    @property
    def estimates_pruned_until(self) -> float:
        """Give the time before which estimates have been pruned, or -inf if none have."""
        return self.load_state(small_tables.ESTIMATES_PRUNED_UNTIL, float) or -math.inf

    def estimates_after(self, cursor: int, limit: int) -> list[tuple[int, Estimate]]:
        """List the ids and estimates of all targets that follow the id `cursor`, in the order stored."""
        rows = self._fetch("select id, record from estimates where id > ? order by id limit ?", cursor, limit)
        return [(number, unpack_estimate(record)) for number, record in rows]

    def last_estimate_id(self) -> int:
        return int(self._fetch("select coalesce(max(seq), 0) from sqlite_sequence where name = 'estimates'")[0][0])

    def trend(self, target: str, start: float, end: float) -> Trend:
        """Give a span's estimates and lab results, in the finest step that gives at most a few hundred points."""
        estimates = self._estimates_if_few(target, start, end)
        if estimates is not None:
            return trend_rollups.raw_trend(self._connection, target, estimates, start, end)
        return trend_rollups.rolled_up_trend(self._connection, target, start, end, start < self.estimates_pruned_until)

    def detailed_trend(self, target: str, start: float, end: float) -> DetailedTrend:
        """Give a span's trend with its reasons, specifications, lab results and replayed estimates."""
        estimates = self._estimates_if_few(target, start, end)
        if estimates is not None:
            exact = detailed_trend.from_estimates(self._connection, target, estimates, start, end)
            if exact:
                return exact
        step = trend_rollups.step_for(end - start, is_pruned=start < self.estimates_pruned_until)
        return detailed_trend.from_steps(self._connection, target, step, start, end)

    def _estimates_if_few(self, target: str, start: float, end: float) -> list[Estimate] | None:
        """List a span's estimates, unless there are too many to draw or some have been pruned."""
        if end - start > _LONGEST_RAW_TREND or start < self.estimates_pruned_until:
            return None
        estimates = self.estimates(target, start, end, trend_rollups.MAX_POINTS + 1)
        return estimates if len(estimates) <= trend_rollups.MAX_POINTS else None

    # Alarms, jobs and models.

    def alarms(self, limit: int = 50) -> list[Alarm]:
        """List each raising and clearing of an alarm, newest first."""
        rows = self._fetch("select record from alarms order by id desc limit ?", limit)
        return [unpack_alarm(record) for (record,) in rows]

    def runs(self, limit: int = 50, job: tuple[str, str] | None = None) -> list[JobRun]:
        """List the runs of every job, or of one kind and target, newest first."""
        condition = "where kind = ? and target = ?" if job else ""
        rows = self._fetch(f"select record from runs {condition} order by id desc limit ?", *(job or ()), limit)
        return [unpack_run(record) for (record,) in rows]

    def recipes(self) -> dict[str, bytes]:
        """Give the packed recipes of each target."""
        return dict(self._fetch("select target, record from recipes"))

    def bundles(self) -> list[InstalledBundle]:
        """List every bundle with its present role, in the order in which they got those roles."""
        return bundle_roles.list_bundles(self._connection)

    def bundle_in_role(self, target: str, role: Role) -> InstalledBundle | None:
        """Give the last bundle of a target to be given a role that it still has."""
        return bundle_roles.bundle_in_role(self._connection, target, role)

    def bundle_content(self, bundle: InstalledBundle) -> bytes:
        """Give the bytes of the file that a bundle was installed from."""
        return bytes(self._fetch("select content from bundles where id = ?", bundle.id)[0][0])

    # Renamings and imports.

    def has_history(self, history: HistoryKind, name: str) -> bool:
        """Tell whether any readings, or any results, are stored under a name."""
        return history_moves.has_history(self._connection, history, name)

    def renaming_entries(self) -> list[JournalEntry]:
        """List the journal's entry of each renaming, oldest first."""
        return renaming_log.renaming_entries(self._connection)

    def moves_since_install(self, bundle_id: str) -> list[HistoryMove]:
        """List the moves of history that were made while a bundle was installed."""
        return renaming_log.moves_since_install(self._connection, bundle_id)

    def import_entries(self) -> list[JournalEntry]:
        """List the journal's entries of all imports."""
        return import_log.journal_entries(self._connection)

    # Checks, which read the whole file.

    def check(self) -> list[str]:
        """List what SQLite's integrity check finds."""
        return [line for (line,) in self._fetch("pragma integrity_check(10)") if line != "ok"]

    def find_damage(self) -> str | None:
        """Say what is damaged, if anything is, by each block's checksums and by SQLite's integrity check."""
        from agent.store.series import codec  # it imports NumPy

        try:
            for (content,) in self._connection.execute("select content from blocks"):
                codec.verify(content)
            return next(iter(self.check()), None)
        except STORE_ERRORS as error:
            if is_damage(error):
                return str(error)
            raise

    def _fetch(self, query: str, *parameters: object) -> list[Any]:
        return self._connection.execute(query, parameters).fetchall()
