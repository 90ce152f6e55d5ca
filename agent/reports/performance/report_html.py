"""This module renders the report.html of `plantgate report`: each target's summary, then the tables behind it."""

from collections.abc import Iterator
from dataclasses import replace

from agent.clock import format_duration, format_local
from agent.reports import charts
from agent.reports.backtest.scoring import MIN_SCORED_RESULTS
from agent.reports.documents import Cell, ReportSection, ReportTable, render_document
from agent.reports.excursions.excursion_section import excursion_section
from agent.reports.formatting import DASH, number, percent
from agent.reports.performance.report_contents import HOUR, PerformanceReport, TargetSeries
from agent.reports.performance.report_figures import Accuracy, TargetFigures
from agent.reports.performance.report_summary import fine_percent, headline, hours_text, summary_sentences
from agent.text import pluralise

_MAX_OUTAGES = 5
_MAX_SENSORS = 10
_NOT_SCORED = {
    "stopped": "sampled in a stop",
    "excluded": "sampled in an excluded span",
    "impossible": "outside the target's range",
    "limit": "only a limit",
    "no_estimate": "with no estimate published at the time",
    "bad_estimate": "with a bad estimate",
}


def render_report(report: PerformanceReport) -> str:
    """Return the whole report as one HTML document."""
    figures = report.figures
    sections = []
    if figures.notes:
        sections.append(ReportSection("What this report lacks", figures.notes, kind="answer doubtful"))
    for name, target in figures.targets.items():
        series = report.series[name]
        sentences = list(summary_sentences(target, series.excursions))
        sections.append(ReportSection(headline(name, target), sentences, kind="answer"))
        prefix = f"{name} · " if len(figures.targets) > 1 else ""
        for section in _target_sections(report, target, series):
            sections.append(replace(section, heading=prefix + section.heading))
    since, until = (format_local(moment, report.zone) for moment in report.span)
    subtitle = f"From {since} to {until} ({report.zone}). The figures rest on the estimates published at the time."
    if figures.simulated:
        subtitle += " The plant is simulated."
    return render_document(f"{figures.plant}: how well did the estimates do?", sections, subtitle)


def _target_sections(report: PerformanceReport, target: TargetFigures, series: TargetSeries) -> Iterator[ReportSection]:
    """Yield the sections for which the span has anything to show."""
    if len(series.times) or series.results:
        yield _trend_section(report, target, series)
    yield _time_section(report, target, series)
    if target.results:
        yield _accuracy_section(target)
    if series.excursions:
        yield _specification_section(target)
    if series.excursions and target.good_share is not None:
        held = {each.result for each in series.results if each.held}
        yield excursion_section(series.excursions, report.zone, held)
    if target.results:
        yield _lab_section(target)
    if len(series.times):
        yield _sensor_section(target)


def _trend_section(report: PerformanceReport, target: TargetFigures, series: TargetSeries) -> ReportSection:
    values, lower, upper = series.values.T
    chart = charts.trend(
        series.times,
        values,
        zone=report.zone,
        units=target.units,
        interval=(lower, upper),
        results=series.results,
        specs=series.specs,
        stops=series.stops,
        bad=series.bad,
        outages=series.outages,
        span=report.span,
    )
    return ReportSection("The estimate and the lab", [chart])


def _time_section(report: PerformanceReport, target: TargetFigures, series: TargetSeries) -> ReportSection:
    """Account for every hour of the span, and list the longest outages."""
    hours = target.hours
    known = hours.good + hours.uncertain + hours.bad + hours.no_estimate
    counted = [("good", hours.good), *((f"{each.status}: {each.text}", each.hours) for each in target.reasons)]
    if hours.no_estimate:
        counted.append(("no estimate: The gateway was down, or published nothing.", hours.no_estimate))
    rows: list[list[Cell]] = [[why, hours_text(time), fine_percent(time / known)] for why, time in counted if known]
    uncounted = {"before the first estimate": hours.not_started, "estimates pruned": hours.pruned}
    rows += [[why, hours_text(time), DASH] for why, time in uncounted.items() if time]
    parts = [ReportTable(["status and reason", "hours", "share"], rows)]
    note = "Each hour is counted once, under its gravest reason. A sentence's details are those that stood longest."

    longest = sorted(series.outages, key=lambda outage: outage[0] - outage[1])[:_MAX_OUTAGES]
    if longest:
        outage_rows = [
            [format_local(start, report.zone), format_local(end, report.zone), hours_text((end - start) / HOUR)]
            for start, end in sorted(longest)
        ]
        parts.append(ReportTable(["outage from", "to", "hours"], outage_rows, text_columns=2))
    if len(series.outages) > len(longest):
        note += f" These are the longest {len(longest)} of {len(series.outages):,} outages."
    return ReportSection("Time good, and the reasons for the rest", parts, note)


def _accuracy_section(target: TargetFigures) -> ReportSection:
    """Tabulate the error and the bias beside the last lab result's, and say which results could not be scored."""
    groups = {"all": target.accuracy}
    groups |= {f"grade {grade}": figures.accuracy for grade, figures in target.grades.items()}
    for name, accuracy in (("while good", target.accuracy_while_good), ("not held", target.accuracy_without_held)):
        if accuracy.scored < target.accuracy.scored:
            groups[name] = accuracy
    rows = [[name, *_accuracy_cells(each, target.accuracy.rmse)] for name, each in groups.items() if each.scored]
    parts: list[str | ReportTable] = []
    note = ""
    if rows:
        header = ["results", "scored", "RMSE", "last lab's RMSE", "bias", "last lab's bias", "coverage"]
        parts.append(ReportTable(header, rows))
        note = (
            "Bias is the mean of the estimate less the lab. Coverage is how often the lab fell inside the 90% "
            f"interval, and needs {MIN_SCORED_RESULTS} results. A corrected result counts as it now stands."
        )
    if target.results_not_scored:
        causes = (f"{count:,} {_NOT_SCORED[code]}" for code, count in target.results_not_scored.items())
        parts.append(f"Not scored: {', '.join(causes)}.")
    units = f" ({target.units})" if target.units else ""
    return ReportSection(f"Error and bias{units}, beside the last lab result's", parts, note)


def _accuracy_cells(accuracy: Accuracy, usual_error: float | None) -> list[Cell]:
    errors = (accuracy.rmse, accuracy.last_lab_rmse, accuracy.bias, accuracy.last_lab_bias)
    scale = usual_error and usual_error / 10
    coverage = percent(accuracy.coverage) if accuracy.scored >= MIN_SCORED_RESULTS else DASH
    return [accuracy.scored, *(number(error, scale) for error in errors), coverage]


def _specification_section(target: TargetFigures) -> ReportSection:
    rows: list[list[Cell]] = [["lab results", f"{target.results_out_of_spec:,} of {target.results:,}"]]
    for grade, figures in target.grades.items():
        rows.append([f"those of grade {grade}", f"{figures.results_out_of_spec:,} of {figures.results:,}"])
    note = ""
    if usable := target.hours.good + target.hours.uncertain:
        rows.append(["hours above it, by the estimate", hours_text(target.hours_above_spec)])
        rows.append(["hours below it, by the estimate", hours_text(target.hours_below_spec)])
        note = f"The hours are of the {hours_text(usable)} in which the estimate was good or uncertain."
    return ReportSection("Out of specification", [ReportTable([], rows)], note)


def _lab_section(target: TargetFigures) -> ReportSection:
    delay = target.lab_delay
    minutes = {
        "from sample to report (median)": delay.median_minutes,
        "nine in ten within": delay.ninetieth_percentile_minutes,
        "the longest": delay.longest_minutes,
        "between samples (median)": delay.median_interval_minutes,
    }
    rows = [[name, DASH if value is None else format_duration(60 * value)] for name, value in minutes.items()]
    note = (
        f"Of {pluralise(target.results, 'result')}, held for review: {target.results_held:,}. "
        f"Withdrawn, and counted nowhere: {target.results_withdrawn:,}."
    )
    return ReportSection("The lab's delay", [ReportTable([], rows)], note, "half")


def _sensor_section(target: TargetFigures) -> ReportSection:
    heading = "The worst sensors, in hours"
    all_lost = "Time in which no input at all was read is counted among the reasons, and not here."
    if not target.sensors:
        return ReportSection(heading, ["No estimate named an input as missing, frozen or suspect."], all_lost, "half")
    rows = [
        [sensor.tag, *map(hours_text, (sensor.missing, sensor.frozen, sensor.suspect, sensor.not_good))]
        for sensor in target.sensors[:_MAX_SENSORS]
    ]
    note = f"“Not good” is the time for which the fault kept the estimate from being good. {all_lost}"
    if len(target.sensors) > _MAX_SENSORS:
        note += f" These are the worst {_MAX_SENSORS} of {len(target.sensors):,}."
    return ReportSection(
        heading, [ReportTable(["tag", "missing", "frozen", "suspect", "not good"], rows)], note, "half"
    )
