"""This module answers "Does this bundle improve the gateway's blend?", for a backtest and for the exporter."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from agent.records import Array
from agent.reports.accuracy import error_metrics, is_consistent_gain
from agent.reports.backtest.findings import BacktestFindings, BundleFindings
from agent.reports.backtest.scoring import MIN_SCORED_RESULTS, EvaluationSet
from agent.reports.documents import Cell, ReportSection, ReportTable
from agent.reports.formatting import model_name, number
from agent.text import pluralise

_MIN_GAIN = 0.01  # the share of its RMSE that the blend must lose


@dataclass(frozen=True)
class BundleVerdict:
    """This says whether one bundle improves the blend. Its RMSEs are None where there are too few results."""

    name: str
    improves: bool
    answer: str  # a clause, such as "it does not improve the blend"
    evidence: str  # a sentence
    results: int  # how many it rests on
    rmse_alone: float | None = None  # of the bundle, with its lab bias
    rmse_with: float | None = None  # of the blend
    rmse_without: float | None = None

    def __str__(self) -> str:
        return f"Bundle {self.name}: {self.answer}. {self.evidence}"


def bundle_verdicts(findings: BacktestFindings, results: EvaluationSet) -> list[BundleVerdict]:
    """Compare the blend with each bundle against the blend with none, all on the same results."""
    shared = _shared_results(findings, results)
    return [_verdict(bundle, findings, results, shared) for bundle in findings.bundles]


def bundle_sections(findings: BacktestFindings, results: EvaluationSet) -> Iterator[ReportSection]:
    """Tabulate the errors of the blends, the bundles and the gateway's own models, all on the same results."""
    shared = _shared_results(findings, results)
    compared = [bundle for bundle in findings.bundles if _is_comparable(bundle, results)]
    if not compared or shared.sum() < MIN_SCORED_RESULTS:
        return
    without = _at(findings.blend_without_bundle, results.times)
    columns = [("the blend with no bundle", without)]
    for bundle in compared:
        description = f" ({bundle.description})" if bundle.description else ""
        columns.append((f"the blend with {bundle.name}", _at(bundle.blend, results.times)))
        columns.append((f"{bundle.name} alone{description}", results.models[bundle.name]))
    for name, estimates in without_bundles(findings, results).models.items():
        if np.isfinite(estimates[shared]).all():
            columns.append((model_name(name), estimates))
    reference = error_metrics(results.lab[shared], without[shared]).rmse or 0.0
    rows: list[list[Cell]] = []
    for title, estimates in columns:
        metrics = error_metrics(results.lab[shared], estimates[shared])
        ratio = f"{(metrics.rmse or 0) / reference:.3f}" if reference else None
        errors = [number(error, reference / 10) for error in (metrics.rmse, metrics.mae)]
        rows.append([title, metrics.count, *errors, number(metrics.r2, 0.1), ratio])
    table = ReportTable(["model", "results", "RMSE", "MAE", "R²", "RMSE ÷ that with no bundle"], rows)
    note = "Every row is scored on the results after all the bundles' training. A bundle alone has its lab bias."
    yield ReportSection("What each bundle does to the blend", [table], note)


def without_bundles(findings: BacktestFindings, results: EvaluationSet) -> EvaluationSet:
    """Leave the bundles out of the models: they estimate fewer results, so their errors cannot stand beside those."""
    names = {bundle.name for bundle in findings.bundles}
    return replace(results, models={name: column for name, column in results.models.items() if name not in names})


def _has_estimate(bundle: BundleFindings, results: EvaluationSet) -> Array:
    has_estimate: Array = np.isfinite(results.models.get(bundle.name, np.full(len(results), np.nan)))
    return has_estimate


def _is_comparable(bundle: BundleFindings, results: EvaluationSet) -> bool:
    return results.is_enough and int(_has_estimate(bundle, results).sum()) >= MIN_SCORED_RESULTS


def _shared_results(findings: BacktestFindings, results: EvaluationSet) -> Array:
    """Mark the results that every bundle estimated. One that estimated too few does not count against the others."""
    shared = np.ones(len(results), bool)
    for bundle in findings.bundles:
        if _is_comparable(bundle, results):
            shared &= _has_estimate(bundle, results)
    return shared


def _at(estimates: Mapping[float, float], times: Array) -> Array:
    return np.array([estimates.get(time, np.nan) for time in times.tolist()])


def _verdict(
    bundle: BundleFindings, findings: BacktestFindings, results: EvaluationSet, shared: Array
) -> BundleVerdict:
    is_comparable = _is_comparable(bundle, results)
    count = int((shared if is_comparable else _has_estimate(bundle, results)).sum())
    if not is_comparable or count < MIN_SCORED_RESULTS:
        evidence = (
            f"It could be compared on {pluralise(count, 'lab result')} after its training and the warm-up, "
            f"and an answer needs {MIN_SCORED_RESULTS}."
        )
        return BundleVerdict(bundle.name, False, "there are too few lab results to say", evidence, count)
    lab = results.lab[shared]
    squares_with = (_at(bundle.blend, results.times[shared]) - lab) ** 2
    squares_without = (_at(findings.blend_without_bundle, results.times[shared]) - lab) ** 2
    rmse_alone = error_metrics(lab, results.models[bundle.name][shared]).rmse
    rmse_with = float(np.sqrt(squares_with.mean()))
    rmse_without = float(np.sqrt(squares_without.mean()))
    gain = 1 - rmse_with / rmse_without if np.ptp(lab) and rmse_without else 0.0
    improves = gain >= _MIN_GAIN and is_consistent_gain(squares_without - squares_with)
    if improves:
        answer = f"it improves the blend, with {min(gain, 0.99):.0%} less error"
    elif gain >= _MIN_GAIN:
        answer = f"the blend has {min(gain, 0.99):.0%} less error with it, but so unevenly that it could be chance"
    else:
        answer = "it does not improve the blend"
    units = f" {findings.units}".rstrip()
    evidence = (
        f"On {pluralise(count, 'lab result')} the blend's RMSE is {number(rmse_with)}{units} with it and "
        f"{number(rmse_without)}{units} without it, and its own is {number(rmse_alone)}{units}."
    )
    return BundleVerdict(bundle.name, improves, answer, evidence, count, rmse_alone, rmse_with, rmse_without)
