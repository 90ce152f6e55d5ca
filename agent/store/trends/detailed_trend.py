"""This module reads a target's trend with all that the page draws of it."""

import math
import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import starmap

from msgspec import Struct
from msgspec.structs import astuple

from agent.records import Estimate
from agent.store.trends import lab_peaks
from agent.store.trends.lab_peaks import LabPoint
from agent.store.trends.trend_rollups import MAX_POINTS, estimate_point, start_of

LONGEST_EXACT_STEP = 1800  # seconds; a step up to this is taken to have all its results among its peaks

_OF_SPAN = "where target = ? and step = ? and time between ? and ?"


class TrendStep(Struct, frozen=True, array_like=True, gc=False):
    """This sums up the published estimates of one step. Its fields mean what those of `TrendPoint` do."""

    time: float
    value: float | None
    low: float | None
    high: float | None
    lower: float | None
    upper: float | None
    estimates: int
    uncertain: int
    bad: int
    stopped: int
    spec_low: float | None
    spec_high: float | None


class StepReason(Struct, frozen=True, array_like=True, gc=False):
    """This says why some of a step's estimates were not good. A long trend has thousands of these."""

    time: float
    status: str
    estimates: int
    text: str


@dataclass(frozen=True)
class DetailedTrend:
    """This holds a span's estimates, reasons and lab results, each oldest first, in few enough points to draw."""

    step: int  # seconds; 0 where each step is one estimate
    steps: list[TrendStep]
    reasons: list[StepReason]
    lab: list[LabPoint]  # every result, or each step's peaks
    replayed: list[tuple[float, float, float]]  # a time, and the lowest and highest replayed estimate there


def from_estimates(
    connection: sqlite3.Connection, target: str, estimates: Sequence[Estimate], start: float, end: float
) -> DetailedTrend | None:
    """Give a trend with a step for each of these estimates, or None if the span has too many results for that."""
    lab = lab_peaks.read_points(connection, target, start, math.nextafter(end, math.inf), MAX_POINTS + 1)
    if len(lab) > MAX_POINTS:
        return None
    shared = TrendStep.__struct_fields__.index("spec_low")  # this many first fields are also those of a TrendPoint
    steps = [TrendStep(*astuple(estimate_point(estimate))[:shared] + estimate.spec) for estimate in estimates]
    reasons = [
        StepReason(estimate.time, estimate.status, 1, reason.text)
        for estimate in estimates
        if estimate.status != "good"
        for reason in estimate.reasons
    ]
    return DetailedTrend(0, steps, reasons, lab, _replayed_at_samples(lab))


def from_steps(connection: sqlite3.Connection, target: str, step: int, start: float, end: float) -> DetailedTrend:
    """Give a trend from the stored steps of this width."""
    span = target, step, start_of(start, step), end
    rows = connection.execute(
        "select time, total / (count - bad), low, high, lower, upper, count, uncertain, bad, stopped, spec_low, "
        f"spec_high, lab_peaks, replayed_low, replayed_high from trends {_OF_SPAN} order by time",
        span,
    )
    steps = []
    lab: list[LabPoint] = []
    replayed = []
    for *figures, peaks, replayed_low, replayed_high in rows:
        summary = TrendStep(*figures)
        if summary.estimates:
            steps.append(summary)
        if peaks:
            lab += lab_peaks.unpack_peaks(peaks)
        if replayed_low is not None:
            replayed.append((summary.time + step / 2, replayed_low, replayed_high))
    query = f"select time, status, count, text from trend_reasons {_OF_SPAN} order by time"
    reasons = list(starmap(StepReason, connection.execute(query, span)))
    lab = [point for point in lab if start <= point.time <= end]
    if step <= LONGEST_EXACT_STEP:
        replayed = _replayed_at_samples(lab)
    return DetailedTrend(step, steps, reasons, lab, replayed)


def _replayed_at_samples(lab: Sequence[LabPoint]) -> list[tuple[float, float, float]]:
    return [(point.time, point.replayed, point.replayed) for point in lab if point.replayed is not None]
