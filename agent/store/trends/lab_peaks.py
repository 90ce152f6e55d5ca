"""This module reads lab results as points of a trend, and keeps the peaks among them for each step.

A step's peaks are the lowest and the highest result of each kind in it. Results are of one kind if they agree in
being held, in their qualifier, and in their grade and specification. So a held typo hides no true peak, and a step
that has a result out of specification has one among its peaks.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from operator import attrgetter
from typing import Literal, NamedTuple

from msgspec import Struct, msgpack

from agent.records import Estimate, Spec
from agent.store.database.conversions import unpack_estimate, unpack_revision
from agent.store.trends.trend_rollups import DAY, STEPS, WEEK, start_of

_SELECT_POINTS = """
    select results.id, revisions.record, use, grade, estimate, replayed_estimates.value from results
    join revisions on revisions.id = results.revision
    left join replayed_estimates on replayed_estimates.result = results.id
    where target = ? and sampled_at >= ? and sampled_at < ? and results.value is not null order by sampled_at limit ?
"""
_SAVE_STEP = """
    insert into trends (target, step, time, lab_low, lab_high, lab_peaks, replayed_low, replayed_high)
    values (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8) on conflict do update
    set lab_low = ?4, lab_high = ?5, lab_peaks = ?6, replayed_low = ?7, replayed_high = ?8
"""
_NO_LIMIT = -1  # as SQLite spells it
_NO_SPEC = (None, None)
_by_value = attrgetter("value")

# A target's limits by grade. Those under None are for any other grade, and for a result whose grade is not known.
SpecsByGrade = Mapping[int | None, Spec]


class LabPoint(Struct, frozen=True, array_like=True, gc=False):
    """This is what a trend shows of one lab result. Its fields are part of the disk format."""

    id: int
    time: float  # when it was sampled
    value: float
    qualifier: Literal["", "<", ">"]
    held: bool
    grade: int | None  # None until it is paired, and once its window is pruned
    spec: Spec | None  # as published with the estimate of its sample, if there was one
    replayed: float | None  # its estimate, if that was worked out afterwards and so never published

    def spec_among(self, todays: SpecsByGrade) -> Spec:
        """Give the limits that were published for the sample, or else today's for its grade."""
        return self.spec or todays.get(self.grade, todays[None])


class _StepSummary(NamedTuple):
    peaks: list[LabPoint]
    replayed: list[float]  # these include the step's lowest and highest replayed estimate


unpack_peaks = msgpack.Decoder(list[LabPoint]).decode


def published_spec(estimate: Estimate | None) -> Spec | None:
    """Give the limits that were published with a sample's estimate, if any were. Otherwise today's apply to it."""
    if estimate is None or estimate.is_replayed or estimate.spec == _NO_SPEC:
        return None
    return estimate.spec


def read_points(
    connection: sqlite3.Connection, target: str, start: float, end: float, limit: int = _NO_LIMIT
) -> list[LabPoint]:
    """List the first `limit` results sampled from `start` to before `end`, without the withdrawn ones."""
    points = []
    for number, record, use, grade, packed, replayed in connection.execute(_SELECT_POINTS, (target, start, end, limit)):
        result, _ = unpack_revision(record)
        estimate = unpack_estimate(packed) if packed else None
        if estimate and not estimate.is_replayed:
            replayed = None
        elif estimate and replayed is None:
            replayed = estimate.value
        spec = published_spec(estimate)
        is_held = use == "held"
        points.append(
            LabPoint(number, result.sampled_at, result.value, result.qualifier, is_held, grade, spec, replayed)
        )
    return points


def peaks_of_all_weeks(connection: sqlite3.Connection, target: str) -> list[LabPoint]:
    """List the peaks of every week."""
    query = "select lab_peaks from trends where target = ? and step = ? and lab_peaks is not null"
    return [point for (packed,) in connection.execute(query, (target, WEEK)) for point in unpack_peaks(packed)]


def refresh(connection: sqlite3.Connection, samples: Iterable[tuple[str, float]]) -> None:
    """Work out again the steps that hold these samples, each a target and a time.

    They are worked out afresh rather than updated, so that a withdrawn result leaves no trace.
    """
    times_by_day = defaultdict(list)
    for target, time in samples:
        times_by_day[target, start_of(time, DAY)].append(time)
    for (target, day), times in times_by_day.items():
        _refresh_day(connection, target, day, times)
    for target, week in {(target, start_of(day, WEEK)) for target, day in times_by_day}:
        _refresh_week(connection, target, week)


def _refresh_day(connection: sqlite3.Connection, target: str, day: int, times: Sequence[float]) -> None:
    """Save each step of a day or less that holds any of these times, which all lie in one day."""
    points = read_points(connection, target, day, day + DAY)
    rows = []
    for step in STEPS[: STEPS.index(DAY) + 1]:
        summaries = {start_of(time, step): _StepSummary([], []) for time in times}
        for point in points:
            summary = summaries.get(start_of(point.time, step))
            if summary:
                summary.peaks.append(point)
                summary.replayed.extend(() if point.replayed is None else (point.replayed,))
        rows += [(target, step, time, *_columns(summary)) for time, summary in summaries.items()]
    connection.executemany(_SAVE_STEP, rows)


def _refresh_week(connection: sqlite3.Connection, target: str, week: int) -> None:
    """Save a week's step, from those of its days."""
    query = (
        "select lab_peaks, replayed_low, replayed_high from trends "
        "where target = ? and step = ? and time >= ? and time < ? and lab_peaks is not null"
    )
    summary = _StepSummary([], [])
    for packed, *replayed in connection.execute(query, (target, DAY, week, week + WEEK)):
        summary.peaks.extend(unpack_peaks(packed))
        summary.replayed.extend(value for value in replayed if value is not None)
    connection.execute(_SAVE_STEP, (target, WEEK, week, *_columns(summary)))


def _columns(summary: _StepSummary) -> tuple[float | bytes | None, ...]:
    """Give a step's `lab_low`, `lab_high`, `lab_peaks`, `replayed_low` and `replayed_high`."""
    peaks = _peaks_of_each_kind(summary.peaks)
    values = [point.value for point in peaks if not point.held]
    return (
        min(values, default=None),
        max(values, default=None),
        msgpack.encode(peaks) if peaks else None,
        min(summary.replayed, default=None),
        max(summary.replayed, default=None),
    )


def _peaks_of_each_kind(points: list[LabPoint]) -> list[LabPoint]:
    if len(points) <= 2:
        return points
    kinds = defaultdict(list)
    for point in points:
        kinds[point.held, point.qualifier, point.grade, point.spec].append(point)
    peaks = {peak(kind, key=_by_value) for kind in kinds.values() for peak in (min, max)}
    return sorted(peaks, key=attrgetter("time"))
