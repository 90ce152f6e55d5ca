"""This module draws lines, bands and dots as SVG paths.

Long series are decimated to what a screen can show, keeping the minimum and maximum of each column. `kind` is always
a CSS class.
"""

import numpy as np
from numpy.typing import ArrayLike

from agent.records import Array
from agent.reports.charts.axes import Axis
from agent.reports.charts.chart import SIDE

_MANY_DOTS = 200


def line(kind: str, x: Axis, y: Axis, xs: ArrayLike, ys: ArrayLike, gap: float = np.inf) -> str:
    """Join the points in order of x, but not across a NaN or a step longer than `gap`."""
    return _path(f"line {kind}", "".join(_stroke(*run) for run in _runs(x, y, xs, ys, ys, gap)))


def band(x: Axis, y: Axis, xs: ArrayLike, lower: ArrayLike, upper: ArrayLike, gap: float) -> str:
    """Fill the area between `lower` and `upper`, with the same breaks as a line."""
    runs = _runs(x, y, xs, lower, upper, gap)
    return _path(
        "band",
        "".join(
            f"M{_coordinate_pairs(positions, low)} {_coordinate_pairs(positions[::-1], high[::-1])}z"
            for positions, low, high in runs
        ),
    )


def dots(kind: str, x: Axis, y: Axis, xs: ArrayLike, ys: ArrayLike) -> str:
    """Draw a dot at each point. Dots that would hide one another are drawn once."""
    spots = np.column_stack([x_position(x, xs), y_position(y, ys)])
    spots = spots[np.isfinite(spots).all(axis=1)].astype(int)
    if len(spots) > _MANY_DOTS:
        kind += " many"
        spots = spots[np.unique(spots // (3, 8) @ (SIDE, 1), return_index=True)[1]]
    return _path(f"dots {kind}", "".join(f"M{left} {top}h.01" for left, top in spots.tolist()))


def triangles(kind: str, x: Axis, y: Axis, xs: ArrayLike, ys: ArrayLike, degrees: int) -> str:
    """Draw a hollow triangle at each point, turned clockwise from pointing up. They go in a chart's `symbols`."""
    spots = np.column_stack([x_position(x, xs), y_position(y, ys)])
    spots = np.unique(spots[np.isfinite(spots).all(axis=1)] // 2 * 2, axis=0) / SIDE
    shape = f'<path class="triangle {kind}" d="M-4.5 0h9L0-8z" transform="rotate({degrees})"/>'
    return "".join(f'<svg x="{left:.1%}" y="{top:.1%}" overflow="visible">{shape}</svg>' for left, top in spots)


def steps(kind: str, x: Axis, y: Axis, xs: ArrayLike, ys: ArrayLike) -> str:
    """Draw each value level until the next x, and the first and last out to the chart's edges. NaN is not drawn."""
    heights = np.nan_to_num(y_position(y, ys), nan=np.inf)
    if not len(heights):
        return ""
    firsts = np.flatnonzero(np.append(True, heights[1:] != heights[:-1]))
    edges = [0, *x_position(x, xs)[firsts[1:]].tolist(), SIDE]
    levels = zip(edges, edges[1:], heights[firsts].tolist(), strict=False)
    return _path(f"line {kind}", "".join(f"M{start:g} {top:g}H{end:g}" for start, end, top in levels if top < np.inf))


def shading(kind: str, x: Axis, spans: ArrayLike) -> str:
    """Shade the chart's whole height over each span of x. `spans` is (n, 2)."""
    edges = np.unique(x_position(x, spans).reshape(-1, 2), axis=0).astype(int).tolist()
    return _path(kind, "".join(f"M{start} 0H{max(end, start + 1)}V{SIDE}H{start}z" for start, end in edges))


def x_position(x: Axis, values: ArrayLike) -> Array:
    """Convert values to coordinates from the left of the chart's square."""
    positions: Array = np.rint(np.clip(x.share(values), -0.05, 1.05) * SIDE)
    return positions


def y_position(y: Axis, values: ArrayLike) -> Array:
    """Convert values to coordinates from the top of the chart's square."""
    return SIDE - x_position(y, values)


def _runs(
    x: Axis, y: Axis, xs: ArrayLike, lower: ArrayLike, upper: ArrayLike, gap: float
) -> list[tuple[Array, Array, Array]]:
    """Split a series into unbroken runs.

    Each has its columns, with the least `lower` and the greatest `upper` in each.
    """
    positions = x_position(x, xs)
    low = y_position(y, lower)
    high = y_position(y, upper)
    known = np.isfinite(positions + low + high)
    if not known.any():
        return []
    run = np.cumsum(~known | (np.diff(np.asarray(xs, float), prepend=np.nan) > gap))[known]
    positions = positions[known]
    low = low[known]
    high = high[known]
    firsts = np.flatnonzero(np.diff(positions, prepend=np.nan) != 0)
    breaks = np.flatnonzero(run[firsts[1:]] != run[firsts[1:] - 1]) + 1
    columns = np.stack([positions[firsts], np.maximum.reduceat(low, firsts), np.minimum.reduceat(high, firsts)]).astype(
        int
    )
    return [(part[0], part[1], part[2]) for part in np.split(columns, breaks, axis=1)]


def _stroke(positions: Array, low: Array, high: Array) -> str:
    columns = zip(positions.tolist(), low.tolist(), high.tolist(), strict=True)
    return (
        "M"
        + " ".join(f"{x} {bottom}" if bottom == top else f"{x} {bottom} {x} {top}" for x, bottom, top in columns)
        + "h.01"
    )


def _coordinate_pairs(positions: Array, heights: Array) -> str:
    return " ".join(map(str, np.column_stack([positions, heights]).ravel().tolist()))


def _path(kind: str, steps: str) -> str:
    return f'<path class="{kind}" d="{steps}"/>' if steps else ""
