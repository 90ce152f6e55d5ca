"""This module draws the charts that are made of horizontal rows: box plots, the gauge and the heat map."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from agent.reports.charts import marks
from agent.reports.charts.axes import Axis, value_axis
from agent.reports.charts.chart import SIDE, Chart

_SHADES = 12


def boxes(groups: Mapping[str, ArrayLike], label: str) -> Chart:
    """Draw a box plot of each group, with whiskers to the 5th and 95th percentiles, and a line at zero."""
    known = {name: np.asarray(group, float)[np.isfinite(group)] for name, group in groups.items()}
    summaries = {name: np.percentile(group, (5, 25, 50, 75, 95)) for name, group in known.items() if len(group)}
    x = value_axis(label, 0, *summaries.values(), max_ticks=6)
    y = _row_axis(list(summaries))
    elements = [f'<path class="line limit" d="M{marks.x_position(x, 0):g} 0V{SIDE}"/>']
    for (row, _), summary in zip(y.ticks, summaries.values(), strict=True):
        least, low, median, high, most = marks.x_position(x, summary).astype(int)
        top, middle, bottom = marks.y_position(y, (row + 0.2, row, row - 0.2)).astype(int)
        elements.append(
            f'<path class="box" d="M{least} {middle}H{low}M{high} {middle}H{most}'
            f'M{low} {top}H{high}V{bottom}H{low}zM{median} {top}V{bottom}"/>'
        )
    return Chart(x, y, "".join(elements), height=max(280, 30 * len(summaries)))


def gauge(value: float, interval: tuple[float | None, float | None], spec: tuple[float | None, float | None]) -> Chart:
    """Draw one estimate and its interval against the limits of its specification."""
    ends = np.array([value if end is None else end for end in interval])
    bounds = [limit for limit in spec if limit is not None]
    padding = np.ptp([*ends, *bounds]) / 6
    x = value_axis("", ends, np.add.outer(bounds, (-padding, padding)))
    low = x.low if spec[0] is None else spec[0]
    high = x.high if spec[1] is None else spec[1]
    start, end = marks.x_position(x, ends)
    elements = [
        marks.shading("outside", x, [span for span in ((x.low, low), (high, x.high)) if span[0] < span[1]]),
        f'<path class="box" d="M{start:g} 300H{end:g}V700H{start:g}z"/>',
        f'<path class="line pointer" d="M{marks.x_position(x, value):g} 0V{SIDE}"/>',
    ]
    legend = [("pointer", "┃", "estimate"), ("band", "■", "90% interval"), ("outside", "■", "out of spec")]
    return Chart(x, Axis(0, 1), "".join(elements), legend[: 3 if bounds else 2], height=36)


def heat_map(cells: ArrayLike, rows: Sequence[str], start: float, end: float, label: str) -> Chart:
    """Draw `cells`, (rows, columns), darker for larger values. The columns divide `start` to `end` evenly."""
    values = np.clip(np.nan_to_num(np.asarray(cells, float)), 0, None)
    shades = np.rint(_SHADES * np.sqrt(values / (values.max(initial=0) or 1))).astype(int)
    x = Axis(start, end, tuple(tick for tick in value_axis("", start, end).ticks if start <= tick[0] <= end), label)
    width = SIDE / shades.shape[1]
    height = SIDE / len(rows)
    elements = []
    for row, strip in enumerate(shades):
        firsts = np.flatnonzero(np.diff(strip, prepend=-1)).tolist()
        elements += [
            f'<rect class="cell" x="{first * width:.1f}" y="{(row + 0.06) * height:.1f}" height="{0.88 * height:.1f}"'
            f' width="{(last - first) * width:.1f}" opacity="{strip[first] / _SHADES:.2f}"/>'
            for first, last in zip(firsts, [*firsts[1:], len(strip)], strict=True)
            if strip[first]
        ]
    return Chart(x, _row_axis(rows), "".join(elements), [("s0", "■", "darker matters more")], max(60, 22 * len(rows)))


def _row_axis(names: Sequence[str]) -> Axis:
    """Return a vertical axis with one named row for each name, from the top down."""
    ticks = tuple((len(names) - 0.5 - index, name) for index, name in enumerate(names))
    return Axis(0, len(names) or 1, ticks, names_rows=True)
