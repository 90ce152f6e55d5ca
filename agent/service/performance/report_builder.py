"""This module builds the report of a span from the store, and writes it as report.html and report.json."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import msgspec

from agent.atomic_write import explain_write_errors, write_atomically
from agent.clock import Span, format_duration, format_local, iso
from agent.config import Config
from agent.errors import InputError
from agent.reports import signatures
from agent.reports.performance.report_contents import HOUR, PerformanceReport
from agent.reports.performance.report_figures import PlantFigures, TargetFigures
from agent.reports.performance.report_html import render_report
from agent.service.performance.target_performance import TargetPerformance
from agent.store.store_reader import StoreReader

HTML_FILE = "report.html"
JSON_FILE = "report.json"


def build_report(config: Config, span: Span) -> PerformanceReport:
    """Work out every target's figures over the span. It only reads, so the daemon may be running."""
    if not config.targets:
        raise InputError("The config has no target, so there is nothing to report on. Add a [targets.NAME] table.")
    target_figures = {}
    series = {}
    unnamed_seconds = {}
    with StoreReader(config.plant.data_dir) as store:
        for name in config.targets:
            target = TargetPerformance(store, config, name, span)
            target_figures[name] = target.figures()
            series[name] = target.series()
            unnamed_seconds[name] = target.seconds_with_unnamed_tags
        has_unreadable = store.estimate_read_error is not None
        pruned_until = store.estimates_pruned_until
        simulated = store.simulated
    is_pruned = any(figures.hours.pruned for figures in target_figures.values())
    figures = PlantFigures(
        plant=config.plant.name,
        timezone=str(config.plant.zone),
        since=iso(span[0]),
        until=iso(span[1]),
        simulated=simulated,
        estimates_pruned_until=iso(pruned_until) if is_pruned else None,
        notes=[
            *_late_start_notes(config, span, target_figures),
            *_notes(config, unnamed_seconds, pruned_until if is_pruned else None, has_unreadable),
        ],
        targets=target_figures,
    )
    return PerformanceReport(span, config.plant.zone, figures, series)


def report_file(report: PerformanceReport, name: str) -> bytes:
    """Return the content of `HTML_FILE` or of `JSON_FILE`."""
    if name == HTML_FILE:
        return render_report(report).encode()
    return msgspec.json.format(msgspec.json.encode(report.figures)) + b"\n"


def write_report(config: Config, span: Span, folder: Path) -> PerformanceReport:
    """Build the report, and write both files into the folder. A file that is no earlier report is not replaced."""
    with explain_write_errors(folder):
        signatures.check_replaceable(folder / HTML_FILE, signatures.PERFORMANCE_REPORT)
        signatures.check_replaceable(folder / JSON_FILE, signatures.PERFORMANCE_FIGURES)
        report = build_report(config, span)
        for name in (HTML_FILE, JSON_FILE):
            write_atomically(folder / name, report_file(report, name))
    return report


def _late_start_notes(config: Config, span: Span, targets: Mapping[str, TargetFigures]) -> Iterator[str]:
    """Yield a sentence on each target whose first estimate came within the span."""
    for name, figures in targets.items():
        if figures.hours.not_started and figures.good_share is not None:
            first = format_local(round(span[0] + figures.hours.not_started * HOUR), config.plant.zone)
            yield (
                f"The first estimate of {name} was published at {first}, so its hours, errors and excursions "
                "cover only the time since. Its lab results are counted over the whole span."
            )


def _notes(
    config: Config, unnamed_seconds: Mapping[str, float], pruned_until: float | None, has_unreadable: bool
) -> Iterator[str]:
    """Yield a sentence on each thing that the figures lack."""
    if pruned_until is not None:
        yield (
            f"The estimates before {format_local(pruned_until, config.plant.zone)} have been pruned, so the hours, "
            "the excursions and the sensors leave that time out. The errors do not, as each lab result keeps its "
            "estimate. To keep more, raise storage.keep_estimates or storage.max_size."
        )
    if has_unreadable:
        yield "Some stored estimates cannot be read, and their time counts as an outage. Run `plantgate doctor`."
    for name, seconds in unnamed_seconds.items():
        if seconds:
            yield (
                f"For {format_duration(seconds)}, more inputs of {name} were faulty than an estimate names, "
                "so some sensors' hours are too low."
            )
