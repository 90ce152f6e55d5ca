"""This package draws SVG charts that stretch to any width while their text keeps its size. All text is escaped."""

from agent.reports.charts.chart import Chart
from agent.reports.charts.lab_marks import ChartResult
from agent.reports.charts.row_charts import boxes, gauge, heat_map
from agent.reports.charts.xy_charts import ChartSeries, front, lines, scatter, trend

__all__ = ["Chart", "ChartResult", "ChartSeries", "boxes", "front", "gauge", "heat_map", "lines", "scatter", "trend"]
