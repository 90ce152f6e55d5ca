"""This module works out a report's figures from lab results: errors, grades, the lab's delay and the excursions."""

from collections.abc import Sequence

import numpy as np

from agent.clock import iso
from agent.engine.target_view import LAST_LAB
from agent.records import Array
from agent.reports.accuracy import error_metrics
from agent.reports.excursions.excursion_matching import ExcursionRecord
from agent.reports.excursions.excursion_section import side_word
from agent.reports.performance.report_figures import (
    Accuracy,
    ExcursionFigures,
    ExcursionSummary,
    GradeFigures,
    LabDelay,
    WarningFigures,
)
from agent.service.performance.sampled_results import SampledResult

_MINUTE = 60  # seconds


def accuracy(results: Sequence[SampledResult]) -> Accuracy:
    """Compare the published estimates, and the last lab result as it was published, with the results that allow it."""
    rows = [
        (each.result.value, estimate.value, estimate.lower, estimate.upper, estimate.models.get(LAST_LAB))
        for each in results
        if (estimate := each.estimate) and each.why_not_scored is None
    ]
    lab, values, lower, upper, last_lab = np.array(rows, float).reshape(-1, 5).T
    own_errors = error_metrics(lab, values)
    last_lab_errors = error_metrics(lab, last_lab)
    return Accuracy(
        scored=len(lab),
        rmse=own_errors.rmse,
        mae=own_errors.mae,
        bias=_mean(values - lab),
        last_lab_rmse=last_lab_errors.rmse,
        last_lab_mae=last_lab_errors.mae,
        last_lab_bias=_mean(last_lab - lab),
        coverage=_mean((lower <= lab) & (lab <= upper)),
    )


def grade_figures(results: Sequence[SampledResult]) -> dict[str, GradeFigures]:
    """Give each grade's figures, in the order of their numbers. Results of an unknown grade come last."""
    numbers = sorted({each.grade for each in results if each.grade is not None})
    figures = {}
    for grade in (*numbers, None):
        own = [each for each in results if each.grade == grade]
        if own:
            out_of_spec = sum(each.is_out_of_spec for each in own)
            figures["unknown" if grade is None else str(grade)] = GradeFigures(len(own), out_of_spec, accuracy(own))
    return figures


def lab_delay(results: Sequence[SampledResult]) -> LabDelay:
    """Measure how long the lab took to report, and how often it sampled."""
    if not results:
        return LabDelay(None, None, None, None)
    delays = np.array([each.result.reported_at - each.result.sampled_at for each in results]) / _MINUTE
    intervals = np.diff([each.result.sampled_at for each in results]) / _MINUTE
    return LabDelay(
        median_minutes=float(np.median(delays)),
        ninetieth_percentile_minutes=float(np.quantile(delays, 0.9)),
        longest_minutes=float(delays.max()),
        median_interval_minutes=float(np.median(intervals)) if len(intervals) else None,
    )


def excursion_summary(record: ExcursionRecord) -> ExcursionSummary:
    """Put a record of excursions into the form of report.json."""
    excursions = [
        ExcursionFigures(
            side=side_word(excursion.side),
            first_sampled_at=iso(excursion.first_sampled_at),
            last_sampled_at=iso(excursion.last_sampled_at),
            results=excursion.results,
            worst=excursion.worst.value,
            reported_at=iso(excursion.reported_at),
            minutes_sooner=_minutes(excursion.sooner),
        )
        for excursion in record.excursions
    ]
    false_warnings = [
        WarningFigures(side_word(one.side), iso(one.start), iso(one.end)) for one in record.false_warnings
    ]
    return ExcursionSummary(
        count=len(excursions),
        seen_sooner=len(record.seen_sooner),
        median_minutes_sooner=_minutes(record.median_sooner),
        missed=len(record.missed),
        false_warnings=len(false_warnings),
        unchecked_warnings=len(record.unchecked_warnings),
        each=excursions,
        each_false_warning=false_warnings,
    )


def _mean(values: Array) -> float | None:
    known = values[np.isfinite(values)]
    return float(known.mean()) if len(known) else None


def _minutes(seconds: float | None) -> float | None:
    return None if seconds is None else seconds / _MINUTE
