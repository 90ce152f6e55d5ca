"""This module gathers what the browser needs to draw a trend, and to read it out. trend_chart.js draws it."""

import math
from collections.abc import Sequence
from operator import attrgetter, itemgetter

import numpy as np

from agent.clock import format_duration, format_local
from agent.config import Config
from agent.errors import InputError
from agent.records import Spec, side_of_spec
from agent.reports.charts.axes import Axis, time_axis, value_axis
from agent.reports.charts.xy_charts import typical_interval_ends
from agent.service.trends.input_series import read_input, series_is_complete
from agent.store.store_reader import StoreReader
from agent.store.trends.detailed_trend import LONGEST_EXACT_STEP, DetailedTrend
from agent.store.trends.lab_peaks import LabPoint
from agent.web.specs import specs_by_grade
from agent.web.trend.address import TrendAddress, drawable_inputs

_NO_SPEC = (None, None)
_INPUT_TICKS = 4


def chart_data(address: TrendAddress, config: Config) -> dict[str, object]:
    """Read a trend. Rows are arrays, in the order of their fields, and times are seconds since 1970."""
    target = config.targets[address.target]
    width = float(config.plant.bin)
    # It ends at the next bin's edge, so that the chart stands still between one estimate and the next.
    now = math.ceil(config.clock.now() / width) * width
    x = time_axis(*address.times(config, now), config.plant.zone)
    with StoreReader(config.plant.data_dir) as reader:
        trend = reader.detailed_trend(address.target, x.low, x.high)
        events = _events(reader, address.target, x)
        input_data = _input_data(reader, config, address, x) if address.input else None
    by_grade = specs_by_grade(target)
    lab_specs = [point.spec_among(by_grade) for point in trend.lab]
    specs = _spec_changes(trend, lab_specs) or [(x.low, *by_grade[None])]
    return {
        "now": now,
        "followsClock": address.follows_clock,
        "zone": config.plant.zone.key,
        "caption": _caption(config, x, trend.step),
        "x": _axis_data(x),
        "y": _axis_data(_estimate_axis(target.units, trend, specs)),
        "step": trend.step,
        "bin": width,
        "steps": trend.steps,
        "reasons": trend.reasons,
        "lab": [_lab_row(point, spec) for point, spec in zip(trend.lab, lab_specs, strict=True)],
        "replayed": trend.replayed,
        "specs": specs,
        "events": events,
        "input": input_data,
    }


def _caption(config: Config, x: Axis, step: int) -> str:
    start, end = (format_local(time, config.plant.zone) for time in (x.low, x.high))
    sentences = [f"{start} to {end}."]
    if step > config.plant.bin:
        what = "estimate and lab result" if step > LONGEST_EXACT_STEP else "estimate"
        sentences.append(f"Each {format_duration(step)} shows its lowest and highest {what}.")
    return " ".join(sentences)


def _axis_data(axis: Axis) -> dict[str, object]:
    return {"low": axis.low, "high": axis.high, "ticks": axis.ticks, "label": axis.label}


def _lab_row(point: LabPoint, spec: Spec) -> tuple[float, float, str, bool, bool]:
    """Give a result's time, value and qualifier, whether it is held, and whether it is out of specification."""
    return point.time, point.value, point.qualifier, point.held, side_of_spec(point.value, point.qualifier, spec) != 0


def _spec_changes(trend: DetailedTrend, lab_specs: Sequence[Spec]) -> list[tuple[float, float | None, float | None]]:
    """List each time from which other limits applied, with those limits."""
    known = [(step.time, spec) for step in trend.steps if (spec := (step.spec_low, step.spec_high)) != _NO_SPEC]
    known += [(point.time, spec) for point, spec in zip(trend.lab, lab_specs, strict=True)]
    changes = []
    current = None
    for time, spec in sorted(known, key=itemgetter(0)):
        if spec != current:
            changes.append((time, *spec))
            current = spec
    return changes


def _estimate_axis(units: str, trend: DetailedTrend, specs: Sequence[tuple[float | None, ...]]) -> Axis:
    """Choose the scale. A held result may be a typo a hundred times too large, so it has no say."""
    low, high, lower, upper = (
        np.array(list(map(attrgetter(field), trend.steps)), float) for field in ("low", "high", "lower", "upper")
    )
    lab = [point.value for point in trend.lab if not point.held]
    replayed = [value for _, *peaks in trend.replayed for value in peaks]
    limits = [limit for _, *spec in specs for limit in spec if limit is not None]
    return value_axis(units, low, high, typical_interval_ends(lower, upper), lab, replayed, limits)


def _events(reader: StoreReader, target: str, x: Axis) -> list[tuple[float, float, str, str]]:
    """Give the start, end, kind and sentence of each event that reaches into the span."""
    rows: list[tuple[float, float, str, str]] = []
    for row in reader.events():
        event = row.event
        if event.target in (None, target) and event.start <= x.high and event.end >= x.low:
            what = "A change of sensor or method" if event.kind == "change" else "Excluded from learning"
            rows.append((event.start, event.end, event.kind, f"{what}, recorded by {row.who}. {event.comment}".strip()))
    return rows


def _input_data(reader: StoreReader, config: Config, address: TrendAddress, x: Axis) -> dict[str, object]:
    tag = address.input
    if tag not in drawable_inputs(config, address.target):
        raise InputError(f"input: {tag!r} is not an input of {address.target}. Choose one from the list.")
    series = read_input(reader, config, tag, x.low, x.high)
    return {
        "name": tag,
        "step": series.step,
        "y": _axis_data(value_axis(config.tags[tag].units, series.low, series.high, max_ticks=_INPUT_TICKS)),
        "rows": np.column_stack([series.times, series.low, series.high]).tolist(),
        "isComplete": series_is_complete(reader, config, x.low, x.high),
    }
