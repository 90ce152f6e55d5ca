"""This module defines `Chart`, which puts axes and a legend around marks and renders them as SVG."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.resources import files

from markupsafe import Markup, escape

from agent.reports.charts.axes import Axis

SIDE = 1000  # marks are drawn on a square with this side, which the browser stretches to fit
_TOP_MARGIN = 30  # pixels
_RIGHT_MARGIN = 22  # pixels
_CHARACTER_WIDTH = 7  # pixels, at the labels' size
_NAME_CHARACTER_WIDTH = 9  # pixels, which is enough for the capitals of a tag's name
_MAX_NARROW_TICKS = 4  # across a phone's screen


@dataclass(frozen=True)
class Chart:
    """A chart renders itself in a template or a report's section, and `standalone_svg` gives it as a file's text."""

    x: Axis
    y: Axis
    marks: str  # SVG elements, in the coordinates of the square
    legend: Sequence[tuple[str, str, str]] = ()  # each entry's class, sign and text
    height: int = 240
    symbols: str = ""  # SVG elements that are placed by percentages, and so keep their shape

    def __html__(self) -> Markup:
        """Render the legend and any names of rows as HTML, which wraps on a narrow screen and is never cut."""
        entries = "".join(
            f'<span><span class="{kind}">{sign}</span>\u00a0{escape(text)}</span> ' for kind, sign, text in self.legend
        )
        caption = f'<div class="caption"><span class="label">{escape(self.y.label)}</span>{entries}</div>'
        margins = f"padding:0 {_RIGHT_MARGIN}px {self._bottom_margin()}px"
        if self.y.names_rows:
            names = "".join(f"<span>{escape(name)}</span>" for _, name in self.y.ticks)
            plot = self._svg('width="100%" height="100%"', "")
            body = (
                f'<div class="rows" style="{margins} 0">'
                f'<div class="names" style="min-height:{self.height}px">{names}</div><div>{plot}</div></div>'
            )
        else:
            plot = self._svg(f'width="100%" height="{self.height}"', self._y_tick_labels())
            body = f'<div style="{margins} {self._left_margin()}px">{plot}</div>'
        return Markup(f'<div class="chart">{caption}{body}</div>')

    def standalone_svg(self, width: int = 640) -> str:
        """Return the chart as an SVG file's text. It is made wider if long names would leave the plot under half."""
        left = self._left_margin()
        plot_width = max(width - left - _RIGHT_MARGIN, width // 2)
        height = self.height + _TOP_MARGIN + self._bottom_margin()
        style = files("agent.reports").joinpath("templates/charts.css").read_text("utf-8")
        placement = f'x="{left}" y="{_TOP_MARGIN}" width="{plot_width}" height="{self.height}"'
        plot = self._svg(placement, self._y_tick_labels() + "".join(self._svg_caption()), kind="chart")
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{left + plot_width + _RIGHT_MARGIN}" height="{height}">'
            f'<style>{style}</style><rect width="100%" height="100%" fill="#fff"/>{plot}</svg>'
        )

    def _left_margin(self) -> int:
        longest = max((len(text) for _, text in self.y.ticks), default=0)
        return 12 + max(longest, 4) * (_NAME_CHARACTER_WIDTH if self.y.names_rows else _CHARACTER_WIDTH)

    def _bottom_margin(self) -> int:
        return 44 if self.x.label else 26

    def _svg(self, placement: str, labels: str, kind: str = "plot") -> str:
        name = escape(", ".join(filter(None, (self.y.label, self.x.label, *(text for *_, text in self.legend)))))
        return (
            f'<svg class="{kind}" role="img" aria-label="{name}" {placement}>{"".join(self._grid())}'
            f'<svg viewBox="0 0 {SIDE} {SIDE}" preserveAspectRatio="none">{self.marks}</svg>{self.symbols}'
            f'<rect class="border" width="100%" height="100%"/>{labels}</svg>'
        )

    def _grid(self) -> Iterator[str]:
        """Yield the grid's lines, and the labels of the x axis. A narrow screen shows only some of those."""
        narrow_step = math.ceil(len(self.x.ticks) / _MAX_NARROW_TICKS)
        for index, (value, text) in enumerate(self.x.ticks):
            x = f"{self.x.share(value):.2%}"
            kind = ' class="minor"' if index % narrow_step else ""
            yield f'<line class="grid" x1="{x}" x2="{x}" y2="100%"/>'
            yield f'<text{kind} x="{x}" y="100%" dy="17" text-anchor="middle">{escape(text)}</text>'
        yield f'<text class="label" x="50%" y="100%" dy="36" text-anchor="middle">{escape(self.x.label)}</text>'
        for value, _ in self.y.ticks:
            y = f"{1 - self.y.share(value):.2%}"
            yield f'<line class="grid" y1="{y}" y2="{y}" x2="100%"/>'

    def _y_tick_labels(self) -> str:
        return "".join(
            f'<text x="-8" y="{1 - self.y.share(value):.2%}" dy="4" text-anchor="end">{escape(text)}</text>'
            for value, text in self.y.ticks
        )

    def _svg_caption(self) -> Iterator[str]:
        yield f'<text class="label" x="{4 - self._left_margin()}" y="-12">{escape(self.y.label)}</text>'
        yield '<text x="100%" y="-12" text-anchor="end">'
        for kind, sign, text in self.legend:
            yield f'<tspan class="{kind}">\u2003{sign}</tspan>\u00a0{escape(text)}'
        yield "</text>"
