"""This module draws the charts of one quantity against another: lines, scatter plots, trends and Pareto fronts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import tzinfo

import numpy as np
from numpy.typing import ArrayLike

from agent.reports.charts import marks
from agent.reports.charts.axes import Axis, time_axis, value_axis
from agent.reports.charts.chart import Chart
from agent.reports.charts.lab_marks import ChartResult, dot_layers, limit_symbols, pinned
from agent.reports.formatting import limits, number
from agent.text import pluralise

_STYLE_COUNT = 6  # charts.css has the classes s0 to s5
_MIN_AXIS_NEURONS = 5


@dataclass(frozen=True)
class ChartSeries:
    name: str  # for the legend; empty leaves it out
    x: ArrayLike
    y: ArrayLike
    line: bool = True
    dots: bool = False


def lines(
    series: Sequence[ChartSeries],
    x_label: str = "",
    y_label: str = "",
    *,
    zone: tzinfo | None = None,
    height: int = 240,
) -> Chart:
    """Draw several series on common axes, each in order of x. With a zone, x is time."""
    xs = np.concatenate([np.empty(0), *(np.asarray(curve.x, float) for curve in series)])
    x = _time_axis_over(xs, zone) if zone else value_axis(x_label, xs, whole=bool((xs == np.rint(xs)).all()))
    y = value_axis(y_label, *(curve.y for curve in series))
    elements = []
    legend = []
    for index, curve in enumerate(series):
        kind = f"s{index % _STYLE_COUNT}"
        if curve.line:
            elements.append(marks.line(kind, x, y, curve.x, curve.y))
        if curve.dots:
            elements.append(marks.dots(kind, x, y, curve.x, curve.y))
        if curve.name:
            legend.append((kind, "●" if curve.dots else "━", curve.name))
    return Chart(x, y, "".join(elements), legend, height)


def front(
    errors: Sequence[tuple[int, float]],
    marked: int | None,
    mark: str,
    *,
    height: int,
    unseen: tuple[float, float] | None = None,
) -> Chart:
    """Draw error against size, with a ring round the network of `marked` neurons, which the legend calls `mark`.

    The errors start at zero, so that a small gain looks small. `unseen` holds two errors on results that the search
    never saw: that network's, and the mean's.
    """
    sizes, heights = zip(*sorted(errors), strict=True)
    x = value_axis("neurons", 1, _MIN_AXIS_NEURONS, sizes, whole=True, max_ticks=12)
    y = value_axis("error (NRMSE)", 0, 1.1 * np.array([*heights, *(unseen or ())]), max_ticks=height // 40 + 1)
    x = replace(x, ticks=tuple(tick for tick in x.ticks if tick[0] >= 1))
    y = replace(y, low=0.0)
    elements = [marks.line("s0", x, y, sizes, heights)]
    legend = [("s0", "●", "best in the search")]
    if marked and marked in sizes:
        spot = [marked], [heights[sizes.index(marked)]]
        elements += [marks.dots("ring", x, y, *spot), marks.dots("hole", x, y, *spot)]
        legend.append(("ring", "◉", f"{mark}: {pluralise(marked, 'neuron')}"))
    if marked and unseen:
        own, mean = unseen
        elements += [
            marks.line("limit", x, y, (x.low, x.high), (mean, mean)),
            marks.dots("unseen", x, y, [marked], [own]),
        ]
        legend += [("unseen", "■", f"on unseen results: {number(own)}"), ("limit", "╌", f"the mean: {number(mean)}")]
    return Chart(x, y, "".join(elements) + marks.dots("s0", x, y, sizes, heights), legend, height)


def scatter(
    xs: ArrayLike, ys: ArrayLike, x_label: str, y_label: str, *, qualifiers: ArrayLike = "", height: int = 280
) -> Chart:
    """Draw two measures of one thing on the same scale, with the diagonal where they agree.

    An x whose qualifier is "<" or ">" is only a limit, and is drawn as a triangle that points to the true value.
    """
    x = value_axis(x_label, xs, ys)
    y = value_axis(y_label, xs, ys)
    xs, ys, qualifiers = np.broadcast_arrays(xs, ys, qualifiers)
    symbols = "".join(
        marks.triangles("s0", x, y, xs[qualifiers == qualifier], ys[qualifiers == qualifier], degrees)
        for qualifier, degrees in (("<", 270), (">", 90))
    )
    dots = marks.dots("s0", x, y, xs[qualifiers == ""], ys[qualifiers == ""])
    diagonal = marks.line("limit", x, y, (x.low, x.high), (y.low, y.high))
    return Chart(x, y, dots + diagonal, [("s0", "◁▷", "only a limit")] if symbols else [], height, symbols)


def trend(
    times: ArrayLike,
    values: ArrayLike,
    *,
    zone: tzinfo,
    units: str = "",
    interval: tuple[ArrayLike, ArrayLike] | None = None,
    lab: tuple[ArrayLike, ArrayLike] = ((), ()),
    held: tuple[ArrayLike, ArrayLike] = ((), ()),
    spec: tuple[float | None, float | None] | None = None,
    results: Sequence[ChartResult] = (),
    specs: ArrayLike | None = None,
    stops: Sequence[tuple[float, float]] = (),
    bad: Sequence[tuple[float, float]] = (),
    outages: Sequence[tuple[float, float]] = (),
    span: tuple[float, float] | None = None,
    gap: float = np.inf,
    height: int = 280,
) -> Chart:
    """Draw estimates over time, with their interval, the lab results and the specification.

    The line breaks at NaN and at steps longer than `gap`. `lab` and `held` are each a pair of times and values.
    `results` are drawn each as what it is: held, out of specification or only a limit. `specs`, (times, 2), stands
    in for `spec` where the limits change with the grade. `stops`, `bad` and `outages` are spans of time to shade.
    """
    sampled = [point.result.sampled_at for point in results]
    moments = np.concatenate([np.asarray(curve, float) for curve in (times, lab[0], held[0], sampled)])
    x = time_axis(*span, zone) if span else _time_axis_over(moments, zone)
    bounds = np.array([limits(spec)] if specs is None else specs, float).reshape(-1, 2)
    bound_times = [x.low] if specs is None else times
    not_held = [point.result.value for point in results if not point.held]
    # A held result may be a typo a hundred times too large: it is pinned to the edge, not allowed to flatten the rest.
    y = value_axis(units, values, lab[1], not_held, bounds, typical_interval_ends(*interval) if interval else ())
    layers = [
        ("stop", "■", "stopped", marks.shading("stop", x, stops)),
        ("unsound", "■", "bad", marks.shading("unsound", x, bad)),
        ("outage", "■", "no estimate", marks.shading("outage", x, outages)),
        ("band", "■", "90% interval", marks.band(x, y, times, *interval, gap) if interval else ""),
        ("limit", "╌", "spec", "".join(marks.steps("limit", x, y, bound_times, limit) for limit in bounds.T)),
        ("s0", "━", "estimate", marks.line("s0", x, y, times, values, gap)),
        ("lab", "●", "lab", marks.dots("lab", x, y, *lab)),
        ("held", "■", "held", marks.dots("held", x, y, held[0], pinned(held[1], y))),
        *dot_layers(results, x, y),
    ]
    symbols = limit_symbols(results, x, y)
    legend = [(kind, sign, text) for kind, sign, text, elements in reversed(layers) if elements]
    if symbols:
        legend.insert(0, ("lab", "▽△", "only a limit"))
    return Chart(x, y, "".join(elements for *_, elements in layers), legend, height, symbols)


def _time_axis_over(moments: ArrayLike, zone: tzinfo) -> Axis:
    known = np.asarray(moments, float)
    start, end = (known.min(), known.max()) if len(known) else (86400.0, 86400.0)
    return time_axis(float(start - (end - start) / 100), float(end + (end - start) / 100), zone)


def typical_interval_ends(lower: ArrayLike, upper: ArrayLike) -> ArrayLike:
    """Return the ends of all but the widest intervals. The first ones are very wide, and should not set the scale."""
    edges = np.array([lower, upper], float)
    edges = edges[:, np.isfinite(edges).all(axis=0)]
    widths = edges[1] - edges[0]
    return edges[:, widths <= 3 * np.median(widths)] if len(widths) else ()
