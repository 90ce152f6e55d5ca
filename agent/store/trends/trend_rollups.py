"""This module rolls estimates up in ever wider steps, so that a year costs no more to draw than a day.

The table `trends` has a row for each target, width of step and start of step. `lab_peaks` fills its columns of
lab results. The table `trend_reasons` says why a step's estimates were not good.
"""

import sqlite3
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from agent.records import Estimate
from agent.store.rows import Trend, TrendPoint

DAY = 86400  # seconds
WEEK = 7 * DAY  # seconds
STEPS = (300, 1800, 3 * 3600, DAY, WEEK)  # seconds
FINEST_STEP = STEPS[0]  # this one is pruned with the estimates
MAX_POINTS = 400  # in a trend, unless even the widest step gives more


def _keep_extreme(function: str, column: str) -> str:
    """Give the SQL that keeps the `min` or `max` of an old and a new value, either of which may be null."""
    return f"{column} = coalesce({function}({column}, excluded.{column}), {column}, excluded.{column})"


_COLUMNS = "step, time, total, low, high, lower, upper, count, uncertain, bad, stopped, spec_low, spec_high"
_SUMMED_COLUMNS = ("total", "count", "uncertain", "bad", "stopped")
_MERGE = ", ".join(
    [
        *(f"{column} = {column} + excluded.{column}" for column in _SUMMED_COLUMNS),
        _keep_extreme("min", "low"),
        _keep_extreme("max", "high"),
        _keep_extreme("min", "lower"),
        _keep_extreme("max", "upper"),
        "spec_low = excluded.spec_low",
        "spec_high = excluded.spec_high",
    ]
)
_ADD = (
    f"insert into trends (target, {_COLUMNS}) values (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) "
    f"on conflict do update set {_MERGE}"
)
_MERGE_REASON = "on conflict do update set count = count + excluded.count, text = excluded.text"


def start_of(time: float, step: int) -> int:
    """Give the start of the step that holds a time."""
    return int(time // step * step)


def add_estimates(connection: sqlite3.Connection, estimates: Collection[Estimate]) -> None:
    """Add new estimates to the steps of every width that hold them. A step has the specification of its last."""
    groups: dict[tuple[str, int], list[TrendPoint]] = {}
    specs = {}
    for estimate in estimates:
        key = estimate.target, start_of(estimate.time, FINEST_STEP)
        groups.setdefault(key, []).append(estimate_point(estimate))
        specs[key] = estimate.spec
    for (target, time), points in groups.items():
        values = [point.value for point in points if point.value is not None]
        figures = (
            sum(values),
            min(values, default=None),
            max(values, default=None),
            min((point.lower for point in points if point.lower is not None), default=None),
            max((point.upper for point in points if point.upper is not None), default=None),
            len(points),
            sum(point.uncertain for point in points),
            sum(point.bad for point in points),
            sum(point.stopped for point in points),
            *specs[target, time],
        )
        connection.executemany(_ADD, [(target, step, start_of(time, step), *figures) for step in STEPS])
    add_reasons(connection, estimates)


def add_reasons(connection: sqlite3.Connection, estimates: Iterable[Estimate]) -> None:
    """Count each estimate that is not good under its gravest reason. A step keeps the reason's latest sentence."""
    counts = Counter[tuple[str, int, str]]()
    latest: dict[tuple[str, int, str], Estimate] = {}
    for estimate in estimates:
        if estimate.status != "good" and estimate.reasons:
            key = estimate.target, start_of(estimate.time, FINEST_STEP), estimate.reasons[0].code
            counts[key] += 1
            latest[key] = estimate
    rows = [
        (target, step, start_of(time, step), code, last.status, counts[target, time, code], last.reasons[0].text)
        for (target, time, code), last in latest.items()
        for step in STEPS
    ]
    connection.executemany(f"insert into trend_reasons values (?, ?, ?, ?, ?, ?, ?) {_MERGE_REASON}", rows)


def move(connection: sqlite3.Connection, old: str, new: str) -> None:
    """Add one target's steps to another's, all but their lab results."""
    connection.execute(
        f"insert into trends (target, {_COLUMNS}) select ?, {_COLUMNS} from trends where target = ? "
        f"on conflict do update set {_MERGE}",
        (new, old),
    )
    connection.execute(
        "insert into trend_reasons select ?, step, time, code, status, count, text from trend_reasons "
        f"where target = ? {_MERGE_REASON}",
        (new, old),
    )
    connection.execute("delete from trends where target = ?", (old,))
    connection.execute("delete from trend_reasons where target = ?", (old,))


def delete_finest_steps(connection: sqlite3.Connection, estimates: Iterable[tuple[str, float]]) -> None:
    """Delete the finest steps that hold these estimates, each a target and a time."""
    keys = {(target, FINEST_STEP, start_of(time, FINEST_STEP)) for target, time in estimates}
    for table in ("trends", "trend_reasons"):
        connection.executemany(f"delete from {table} where target = ? and step = ? and time = ?", keys)


def raw_trend(
    connection: sqlite3.Connection, target: str, estimates: Sequence[Estimate], start: float, end: float
) -> Trend:
    """Give a trend that has a point for each of these estimates, and for each lab result of the span."""
    points = [estimate_point(estimate) for estimate in estimates]
    query = (
        "select sampled_at, value from results where target = ? and sampled_at between ? and ? "
        "and value is not null and use is not 'held'"
    )
    points += [_lab_point(time, value) for time, value in connection.execute(query, (target, start, end))]
    return Trend(0, sorted(points, key=lambda point: point.time))


def step_for(length: float, is_pruned: bool) -> int:
    """Choose the finest step that gives a span of this length at most `MAX_POINTS`, and that pruning has left."""
    steps = STEPS[1:] if is_pruned else STEPS
    return next((step for step in steps if length <= step * MAX_POINTS), steps[-1])


def rolled_up_trend(connection: sqlite3.Connection, target: str, start: float, end: float, is_pruned: bool) -> Trend:
    """Give a span's trend from the stored steps."""
    step = step_for(end - start, is_pruned)
    rows = connection.execute(
        "select time, total / (count - bad), low, high, lower, upper, count, uncertain, bad, stopped, lab_low, "
        "lab_high from trends where target = ? and step = ? and time between ? and ? order by time",
        (target, step, start_of(start, step), end),
    )
    return Trend(step, [TrendPoint(*row) for row in rows])


def estimate_point(estimate: Estimate) -> TrendPoint:
    """Give the point of a step that holds only this estimate."""
    is_bad = estimate.status == "bad" or estimate.value is None
    value = None if is_bad else estimate.value
    return TrendPoint(
        time=estimate.time,
        value=value,
        low=value,
        high=value,
        lower=None if is_bad else estimate.lower,
        upper=None if is_bad else estimate.upper,
        count=1,
        uncertain=int(estimate.status == "uncertain"),
        bad=int(is_bad),
        stopped=int(any(reason.code == "stopped" for reason in estimate.reasons)),
        lab_low=None,
        lab_high=None,
    )


def _lab_point(time: float, value: float) -> TrendPoint:
    return TrendPoint(
        time=time,
        value=None,
        low=None,
        high=None,
        lower=None,
        upper=None,
        count=0,
        uncertain=0,
        bad=0,
        stopped=0,
        lab_low=value,
        lab_high=value,
    )
