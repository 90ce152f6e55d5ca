"""These tests parse the charts' SVG, and check what is drawn and the ticks of the axes."""

import re
import xml.etree.ElementTree as ElementTree
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from agent.reports import charts
from agent.reports.charts.axes import time_axis, value_axis
from agent.reports.formatting import number
from tests.reports.sample_findings import START

MARKUP = '<script>alert("x")</script>&'


def elements(chart):
    return list(ElementTree.fromstring(chart.standalone_svg()).iter())


def path(chart, kind):
    return next(element.get("d") for element in elements(chart) if element.get("class") == kind)


def values_drawn(chart, kind):
    heights = np.array(re.findall(r"-?\d+", path(chart, kind).replace("h.01", "")), float)[1::2]
    return chart.y.high - heights / 1000 * (chart.y.high - chart.y.low)


def test_a_long_series_is_thinned_and_keeps_its_peaks():
    values = np.random.default_rng(0).normal(1, 0.01, 500_000)
    values[123_457], values[400_001] = 9, -3
    chart = charts.trend(START + 60 * np.arange(len(values)), values, zone=UTC)
    drawn = values_drawn(chart, "line s0")
    assert (drawn.min(), drawn.max()) == pytest.approx((-3, 9), abs=0.01)
    assert len(chart.standalone_svg()) < 30_000


def test_the_line_is_not_drawn_across_a_gap():
    minutes = np.array([0, 1, 2, 3, 4, 50, 51])
    chart = charts.trend(START + 60 * minutes, [1, 2, np.nan, 2, 1, 2, 1], zone=UTC, gap=150)
    assert path(chart, "line s0").count("M") == 3


def test_an_outlying_held_result_is_shown_without_flattening_the_trend():
    chart = charts.trend([START, START + 3600], [1, 2], zone=UTC, held=([START + 60], [1200]))
    assert chart.y.high < 3
    assert 2 < values_drawn(chart, "dots held")[0] < chart.y.high


def test_a_front_starts_at_zero_error_and_rings_the_chosen_network():
    chart = charts.front([(1, 0.523), (2, 0.518), (7, 0.4)], 2, "chosen", height=320)
    assert (chart.y.low, [text for _, text in chart.x.ticks]) == (0, list("1234567"))
    assert min(tick for tick, _ in chart.y.ticks) == 0
    assert values_drawn(chart, "dots ring") == pytest.approx([0.518], abs=0.001)
    assert "chosen: 2 neurons" in chart.legend[-1]


def test_a_front_makes_room_for_the_error_on_unseen_results():
    chart = charts.front([(1, 0.68), (2, 0.58)], 2, "chosen", height=320, unseen=(6.69, 1.38))
    assert values_drawn(chart, "dots unseen") == pytest.approx([6.69], abs=0.01)


@pytest.mark.parametrize(
    "chart",
    [
        charts.trend([START], [1], zone=UTC, units=MARKUP),
        charts.lines([charts.ChartSeries(MARKUP, [1, 2], [1, 2])], MARKUP, MARKUP),
        charts.scatter([1], [1], MARKUP, MARKUP),
        charts.boxes({MARKUP: [1, 2]}, MARKUP),
        charts.heat_map([[1, 2]], [MARKUP], 0, 2, MARKUP),
    ],
)
def test_text_stays_text(chart):
    assert not [element for element in elements(chart) if "script" in element.tag]
    assert MARKUP in [element.text for element in elements(chart)]


@pytest.mark.parametrize("values", [[], [np.nan], [0, 0], [5e11, 5e11], [1e-12, 2e-12], [-1e200, np.inf, 1e200]])
def test_awkward_values_still_give_a_sound_picture(values):
    times = START + np.arange(len(values))
    for chart in (
        charts.trend(times, values, zone=UTC, interval=(values, values), lab=(times, values), spec=(-np.inf, 1)),
        charts.scatter(values, values, "", ""),
        charts.boxes({"a": values}, ""),
    ):
        drawn = " ".join(value for element in elements(chart) for value in element.attrib.values())
        assert not re.search(r"\bnan\b|\binf\b", drawn)


def test_a_box_shows_the_quartiles():
    chart = charts.boxes({"a": np.arange(101)}, "")
    least, low, high, most = map(int, re.match(r"M(\d+) \d+H(\d+)M(\d+) \d+H(\d+)", path(chart, "box")).groups())
    drawn = chart.x.low + np.array([least, low, high, most]) / 1000 * (chart.x.high - chart.x.low)
    assert drawn == pytest.approx([5, 25, 75, 95], abs=0.1)


def test_ticks_are_round_numbers():
    assert [text for _, text in value_axis("", [0.31, 1.62]).ticks] == ["0.4", "0.6", "0.8", "1.0", "1.2", "1.4", "1.6"]


def test_time_ticks_follow_the_plants_clock_through_a_change_of_the_clocks():
    start = datetime(2026, 3, 28, 22, tzinfo=UTC).timestamp()
    ticks = time_axis(start, start + 86400, ZoneInfo("Europe/Madrid")).ticks
    assert [((at - start) / 3600, text) for at, text in ticks[:3]] == [(1, "29 Mar"), (3, "03:00"), (6, "06:00")]


@pytest.mark.parametrize("change", [datetime(2026, 3, 29, 1, tzinfo=UTC), datetime(2026, 10, 25, 1, tzinfo=UTC)])
@pytest.mark.parametrize(("before", "after"), [(0.5, 0.5), (3, 0.2), (2, 2), (7, 7)])
def test_each_tick_near_a_change_of_the_clocks_says_what_the_clock_showed(change, before, after):
    zone = ZoneInfo("Europe/Madrid")
    ticks = time_axis(change.timestamp() - 3600 * before, change.timestamp() + 3600 * after, zone).ticks
    assert all(text == f"{datetime.fromtimestamp(at, zone):%H:%M}" for at, text in ticks if ":" in text)
    if before + after <= 8:
        assert len(set(np.diff([at for at, _ in ticks]))) == 1
        assert change.timestamp() in dict(ticks)


@pytest.mark.parametrize("days", [0, 0.04, 1, 7, 30, 365, 3650, 20_000])
def test_any_span_gets_a_few_ticks(days):
    assert 2 <= len(time_axis(START, START + days * 86400, UTC).ticks) <= 9


@pytest.mark.parametrize(
    ("value", "scale", "text"),
    [(1.23456, None, "1.23"), (1450.234, 0.5, "1450.23"), (1450.2, 300, "1450"), (-0.001, 1, "0.0"), (None, 1, "–")],
)
def test_numbers_get_the_digits_that_matter(value, scale, text):
    assert number(value, scale) == text
