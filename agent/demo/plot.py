"""The estimate's trend and the lab's results, drawn in Braille dots."""

from collections.abc import Sequence

import numpy as np
from rich.text import Text

from agent.records import Estimate, LabResult

_DOTS = np.array([[0x01, 0x08], [0x02, 0x10], [0x04, 0x20], [0x40, 0x80]])  # of a cell's 4 rows and 2 columns
_BLANK = 0x2800
_AXIS = 7  # characters
LINE, LAB = "cyan", "bold yellow"


def plot(
    estimates: Sequence[Estimate], results: Sequence[LabResult], span: tuple[float, float], width: int, height: int
) -> Text:
    times, values = np.array([(one.time, one.value) for one in estimates if one.value is not None]).reshape(-1, 2).T
    if not len(times):
        return Text("\n" * (height - 1))
    width -= _AXIS
    limits = [limit for limit in estimates[-1].spec if limit is not None]
    shown = np.array([*values, *(result.value for result in results), *limits])
    low, high = np.floor(10 * shown.min() - 0.2) / 10, np.ceil(10 * shown.max() + 0.2) / 10

    def dot_row(value: float) -> int:
        return round(float((high - value) / (high - low)) * (4 * height - 1))

    moments = np.linspace(*span, 2 * width)
    rows = [dot_row(value) for value in np.interp(moments, times, values)]
    dots = np.zeros((4 * height, 2 * width), bool)
    for column in np.flatnonzero((times[0] <= moments) & (moments <= times[-1])).tolist():
        top, bottom = sorted((rows[column], rows[max(column - 1, 0)]))
        dots[top : bottom + 1, column] = True
    cells = (dots.reshape(height, 4, width, 2) * _DOTS[:, None, :]).sum(axis=(1, 3))
    ruled = {dot_row(limit) // 4: limit for limit in limits}
    labels = {0: high, height - 1: low} | ruled
    marks = {(dot_row(one.value) // 4, int(np.abs(moments - one.sampled_at).argmin()) // 2) for one in results}
    lines = []
    for row in range(height):
        line = Text(f"{labels[row]:{_AXIS - 2}.1f} ┤" if row in labels else "│".rjust(_AXIS), "dim")
        for column, cell in enumerate(cells[row]):
            empty = ("┄" if row in ruled else " ", "")
            drawn = ("●", LAB) if (row, column) in marks else (chr(_BLANK + cell), LINE) if cell else empty
            line.append(drawn[0], drawn[1] and f"not dim {drawn[1]}")
        lines.append(line)
    return Text("\n", no_wrap=True).join(lines)
