"""Looks at the store without changing it. Importing this imports neither NumPy nor sqlite-utils."""

import math
import sqlite3
from collections import Counter
from contextlib import suppress
from pathlib import Path
from types import TracebackType
from typing import Any, Self, TypeVar

from msgspec import ValidationError
from msgspec.msgpack import Decoder, decode

from agent.errors import PlantgateError
from agent.records import Alarm, Estimate, Event, LabResult, Reason
from agent.store import trends
from agent.store.facts import EventRow, InstalledBundle, JobRun, LabRow, Revision, Snapshot, Trend, TrendPoint
from agent.store.format import FAULTS, FORMAT, connect, format_of, is_damage
from agent.store.home import database_path, unusable

T = TypeVar("T")

LAB_ROW = "results.id, revisions.record, who, at, use, reason, estimate"
CURRENT = "results join revisions on revisions.id = results.revision"
_estimate, _result = Decoder(Estimate).decode, Decoder(LabResult).decode


def lab_row(row: tuple[Any, ...]) -> LabRow:
    number, result, who, at, use, reason, estimate = row
    why = decode(reason, type=Reason) if reason else None
    return LabRow(number, _result(result), who, at, use, why, _estimate(estimate) if estimate else None)


class Queries:
    """What can be asked of any connection."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self.connection = connection

    def kept(self, name: str, kind: type[T]) -> T | None:
        """None also for one that another release wrote in another shape."""
        for (record,) in self._all("select record from kept where name = ?", name):
            with suppress(ValidationError):
                return decode(record, type=kind)
        return None

    @property
    def simulated(self) -> bool:
        return bool(self.kept("simulated", bool))

    def snapshot(self) -> Snapshot | None:
        return self.kept("snapshot", Snapshot)

    def results(
        self,
        target: str | None = None,
        start: float = -math.inf,
        end: float = math.inf,
        limit: int | None = None,
        held: bool = False,
    ) -> list[LabRow]:
        """The newest `limit` of those sampled in the span, withdrawn ones too, in the order sampled."""
        rows = self._all(
            f"select {LAB_ROW} from {CURRENT} where {'?1 is null' if target is None else 'target = ?1'} "
            "and sampled_at between ?2 and ?3 and (use = 'held' or not ?5) order by sampled_at desc limit ?4",
            *(target, start, end, -1 if limit is None else limit, held),
        )
        return [lab_row(row) for row in reversed(rows)]

    def result(self, number: int) -> LabRow | None:
        return next(map(lab_row, self._all(f"select {LAB_ROW} from {CURRENT} where results.id = ?", number)), None)

    def result_at(self, target: str, sampled_at: float) -> LabRow | None:
        return next(iter(self.results(target, sampled_at, sampled_at)), None)

    def revisions(self, number: int) -> list[Revision]:
        """Oldest first."""
        rows = self._all("select record, who, at from revisions where result = ? order by id", number)
        return [Revision(_result(record), who, at) for record, who, at in rows]

    def count_uses(self, target: str) -> Counter[str]:
        """How many of its results are learned, held or withdrawn, and how many unlearned for each reason."""
        counts = Counter[str]()
        for use, reason in self._all("select use, reason from results where target = ?", target):
            counts[f"{use} ({decode(reason, type=Reason).code})" if use == "unlearned" else use or "waiting"] += 1
        return counts

    def count_entries(self) -> int:
        """Revisions and events."""
        return int(self._all("select (select count(*) from revisions) + (select count(*) from events)")[0][0])

    def events(self) -> list[EventRow]:
        """Those that stand."""
        rows = self._all(
            "select id, record, who, at, key from events where cancels is null "
            "and key not in (select cancels from events where cancels is not null) order by id"
        )
        return [EventRow(number, decode(record, type=Event), *rest) for number, record, *rest in rows]

    def estimates(self, target: str, start: float, end: float, limit: int = -1) -> list[Estimate]:
        query = "select record from estimates where target = ? and time between ? and ? order by time limit ?"
        return [_estimate(record) for (record,) in self._all(query, target, start, end, limit)]

    def estimates_after(self, cursor: int, limit: int) -> list[tuple[int, Estimate]]:
        """Of all targets, in the order stored."""
        rows = self._all("select id, record from estimates where id > ? order by id limit ?", cursor, limit)
        return [(number, _estimate(record)) for number, record in rows]

    def last_estimate_id(self) -> int:
        return int(self._all("select coalesce(max(seq), 0) from sqlite_sequence where name = 'estimates'")[0][0])

    def trend(self, target: str, start: float, end: float) -> Trend:
        """In the finest step that gives a few hundred points."""
        pruned = start < (self.kept("estimates_pruned_until", float) or -math.inf)
        if end - start <= trends.MOST_POINTS * 60 and not pruned:
            points = list(map(trends.point_of, self.estimates(target, start, end, trends.MOST_POINTS + 1)))
            if len(points) <= trends.MOST_POINTS:
                query = "select sampled_at, value from results where target = ? and sampled_at between ? and ?"
                for time, value in self._all(query + " and value is not null", target, start, end):
                    points.append(TrendPoint(time, None, None, None, None, None, 0, 0, 0, 0, value, value))
                return Trend(0, sorted(points, key=lambda point: point.time))
        steps = trends.STEPS[pruned:]
        step = next((step for step in steps if end - start <= step * trends.MOST_POINTS), steps[-1])
        return Trend(step, trends.rolled_up(self.connection, target, step, start, end))

    def alarms(self, limit: int = 50) -> list[Alarm]:
        """Each raising and clearing, newest first."""
        rows = self._all("select record from alarms order by id desc limit ?", limit)
        return [decode(record, type=Alarm) for (record,) in rows]

    def runs(self, limit: int = 50, job: tuple[str, str] | None = None) -> list[JobRun]:
        """Newest first; of every job, or of one kind and target."""
        chosen = "where kind = ? and target = ?" if job else ""
        rows = self._all(f"select record from runs {chosen} order by id desc limit ?", *(job or ()), limit)
        return [decode(record, type=JobRun) for (record,) in rows]

    def bundles(self) -> list[InstalledBundle]:
        """Each with its present role, in the order of their last moves."""
        rows = self._all(
            "select target, bundle, name, coalesce(network, ''), role, who, at, max(moves.id) as move "
            "from bundle_moves as moves left join bundles on bundles.id = bundle group by target, bundle order by move"
        )
        return [InstalledBundle(*row[:-1]) for row in rows]

    def check(self) -> list[str]:
        """What is damaged. It reads the whole file."""
        return [line for (line,) in self._all("pragma integrity_check(10)") if line != "ok"]

    def _all(self, query: str, *parameters: object) -> list[Any]:
        return self.connection.execute(query, parameters).fetchall()


class Reader(Queries):
    """As a context manager it sees the store as it was at one moment, and turns its faults into plain errors."""

    def __init__(self, data_dir: Path, path: Path | None = None) -> None:
        self.path = path or database_path(data_dir)
        if path is None and not exists(data_dir):
            raise PlantgateError(f"{data_dir} has no store yet. `plantgate run` or `plantgate import` makes one.")
        try:
            super().__init__(connect(self.path, "ro"))
        except FAULTS as error:
            raise self._explained(error) from None
        try:
            self.connection.execute("begin")
            if format_of(self.connection, self.path) < FORMAT and path is None:
                raise PlantgateError(f"{self.path} is not brought up to this release yet. Start the daemon once.")
        except (*FAULTS, PlantgateError) as error:
            self.__exit__(None, error, None)
            raise

    def move_on(self) -> None:
        """Lets go of that moment, so that the writer can empty its log. The next query takes another."""
        self.connection.execute("commit")
        self.connection.execute("begin")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _trace: TracebackType | None) -> None:
        self.connection.close()
        if isinstance(error, FAULTS):
            raise self._explained(error) from None

    def _explained(self, error: BaseException) -> PlantgateError:
        if is_damage(error):
            return PlantgateError(f"{self.path} is damaged ({error}). `plantgate restore` goes back to a backup.")
        return PlantgateError(f"{self.path} cannot be read ({error}). Check the disk, and that you are in its group.")


def exists(data_dir: Path) -> bool:
    try:
        return database_path(data_dir).exists()
    except OSError as error:
        raise unusable(data_dir, error) from None
