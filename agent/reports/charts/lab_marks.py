"""This module draws lab results on a trend, each as what it is: plain, out of specification, held, or only a limit."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from agent.records import Array, LabResult, Spec
from agent.reports.charts import marks
from agent.reports.charts.axes import Axis

# Each kind of point has its CSS class, and its sign and text in the legend.
_KINDS = (("lab", "●", "lab"), ("off-spec", "●", "out of spec"), ("held", "■", "held"))
_TURNS = {">": 0, "<": 180}  # degrees, so that a limit's triangle points to where the true value lies


@dataclass(frozen=True)
class ChartResult:
    """This is a lab result with what decides how it is drawn."""

    result: LabResult
    spec: Spec
    held: bool

    @property
    def kind(self) -> str:
        """Return its CSS class."""
        if self.held:
            return "held"
        return "off-spec" if self.result.side_of(self.spec) else "lab"


def dot_layers(points: Sequence[ChartResult], x: Axis, y: Axis) -> Iterator[tuple[str, str, str, str]]:
    """Yield each kind's class, sign, text and dots, for the results that are plain values."""
    for kind, sign, text in _KINDS:
        yield kind, sign, text, marks.dots(kind, x, y, *_coordinates(points, kind, "", y))


def limit_symbols(points: Sequence[ChartResult], x: Axis, y: Axis) -> str:
    """Draw the results that are only limits as triangles."""
    return "".join(
        marks.triangles(kind, x, y, *_coordinates(points, kind, qualifier, y), degrees)
        for kind, *_ in _KINDS
        for qualifier, degrees in _TURNS.items()
    )


def pinned(values: ArrayLike, y: Axis) -> Array:
    """Move the values that lie off the chart to just inside its edge."""
    inset = (y.high - y.low) / 40
    inside: Array = np.clip(np.asarray(values, float), y.low + inset, y.high - inset)
    return inside


def _coordinates(points: Sequence[ChartResult], kind: str, qualifier: str, y: Axis) -> tuple[list[float], Array]:
    results = [point.result for point in points if point.result.qualifier == qualifier and point.kind == kind]
    return [result.sampled_at for result in results], pinned([result.value for result in results], y)
