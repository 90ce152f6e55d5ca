"""This module builds the sections of the backtest's report that compare results and estimates with the specification.

Each result is compared with the limits of the grade that was being made when it was sampled.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from agent.reports.backtest.findings import BacktestFindings, Outcome
from agent.reports.backtest.scoring import EvaluationSet
from agent.reports.documents import Cell, ReportSection, ReportTable
from agent.reports.excursions.excursion_matching import (
    EstimateSpans,
    ExcursionRecord,
    describes_product,
    estimate_spans,
    match_excursions,
)
from agent.reports.excursions.excursion_section import excursion_section
from agent.reports.formatting import specification

_MAX_AGE_IN_INTERVALS = 3  # an estimate stands until the next sample, but for at most so many of the usual intervals
_ONLY_AT_SAMPLES = (
    "A backtest estimates only at the times sampled. A gateway also does in between, so it can warn sooner, "
    "and more often."
)


def backtest_excursions(findings: BacktestFindings, results: EvaluationSet) -> ExcursionRecord | None:
    """Match the excursions after the warm-up. Return None without a specification, or with too few results."""
    outcomes = _compared_outcomes(findings, results)
    if not outcomes:
        return None
    pairs = [(outcome.result, findings.spec_of(outcome)) for outcome in outcomes]
    return match_excursions(pairs, _spans(findings, outcomes))


def specification_sections(findings: BacktestFindings, results: EvaluationSet) -> Iterator[ReportSection]:
    """Yield the section on excursions, and one that counts how often the estimate and the lab agreed."""
    record = backtest_excursions(findings, results)
    if record is None:
        return
    held = {outcome.result for outcome in findings.outcomes if outcome.use == "held"}
    yield excursion_section(record, findings.zone, held, _ONLY_AT_SAMPLES)

    outcomes = _compared_outcomes(findings, results)
    spans = _spans(findings, outcomes)
    lab_outside = np.array([outcome.result.side_of(findings.spec_of(outcome)) != 0 for outcome in outcomes])
    columns = {"estimate outside": spans.sides != 0, "estimate inside": spans.usable & (spans.sides == 0)}
    if not spans.usable.all():
        columns["estimate bad"] = ~spans.usable
    rows: list[list[Cell]] = [
        [name, *(int((part & column).sum()) for column in columns.values())]
        for name, part in (("outside", lab_outside), ("inside", ~lab_outside))
    ]
    specs = {findings.spec_of(outcome) for outcome in outcomes}
    limits = specification(specs.pop()) if len(specs) == 1 else "each grade's own"
    yield ReportSection(f"Against the specification, {limits}", [ReportTable(["the lab was", *columns], rows)])


def _compared_outcomes(findings: BacktestFindings, results: EvaluationSet) -> list[Outcome]:
    """Return the outcomes after the warm-up, limits among them, or none if no specification applies to any."""
    if not results.is_enough:
        return []
    outcomes = [
        outcome
        for outcome in findings.outcomes
        if outcome.result.sampled_at >= results.times[0] and describes_product(outcome.reason)
    ]
    return outcomes if any(findings.spec_of(outcome) != (None, None) for outcome in outcomes) else []


def _spans(findings: BacktestFindings, outcomes: Sequence[Outcome]) -> EstimateSpans:
    times = np.array([outcome.result.sampled_at for outcome in outcomes])
    values = np.array([outcome.usable_estimate[0] for outcome in outcomes], float)
    specs = np.array([findings.spec_of(outcome) for outcome in outcomes], float)
    interval = float(np.median(np.diff(times)))
    return estimate_spans(times, values, specs, _MAX_AGE_IN_INTERVALS * interval, until=times[-1] + interval)
