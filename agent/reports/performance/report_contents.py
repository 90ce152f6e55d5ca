"""This module defines what the HTML of `plantgate report` is drawn from: the figures, and the series behind them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import tzinfo

from agent.clock import Span
from agent.records import Array
from agent.reports.charts import ChartResult
from agent.reports.excursions.excursion_matching import ExcursionRecord
from agent.reports.performance.report_figures import PlantFigures

HOUR = 3600  # seconds


@dataclass(frozen=True)
class TargetSeries:
    """These are one target's estimates and lab results over the report's span."""

    times: Array  # (n,)
    values: Array  # (n, 3): the estimate and the ends of its interval; NaN where it was bad, and at an outage's start
    specs: Array  # (n, 2), with NaN for no limit
    results: Sequence[ChartResult]
    stops: Sequence[Span]
    bad: Sequence[Span]  # for another reason than a stop
    outages: Sequence[Span]
    excursions: ExcursionRecord | None  # None if no specification applied


@dataclass(frozen=True)
class PerformanceReport:
    """This is everything that one report shows."""

    span: Span
    zone: tzinfo
    figures: PlantFigures
    series: Mapping[str, TargetSeries]  # by target
