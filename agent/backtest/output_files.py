"""This module writes a backtest's two output files, estimates.csv and report.html."""

from pathlib import Path

from agent.atomic_write import write_atomically
from agent.clock import iso
from agent.engine.target_view import BASELINES
from agent.models.catalog import RBF
from agent.models.kelm.tuning import MAIN
from agent.reports.backtest.findings import BacktestFindings, Outcome
from agent.reports.backtest.report import render
from agent.reports.backtest.scoring import select_scored
from agent.tables.files.csv_writer import write_csv

_COLUMNS_BEFORE_MODELS = ("sampled_at", "lab", "estimate", "lower", "upper", "status")
_COLUMNS_AFTER_MODELS = ("out_of_spec", "reasons", "lab_use", "scored")
FIXED_COLUMNS = (*_COLUMNS_BEFORE_MODELS, MAIN, RBF, *BASELINES, *_COLUMNS_AFTER_MODELS)  # in every estimates.csv


def write_results(findings: BacktestFindings, folder: Path) -> None:
    """Write estimates.csv and report.html."""
    write_csv(folder / "estimates.csv", *estimates_table(findings))
    write_atomically(folder / "report.html", render(findings).encode())


def estimates_table(findings: BacktestFindings) -> tuple[list[str], list[list[str | float | None]]]:
    """Return the header and the rows of estimates.csv, with a row for each lab result and a column for each model."""
    reported_models = (name for outcome in findings.outcomes if outcome.estimate for name in outcome.estimate.models)
    models = [*(name for name in dict.fromkeys((MAIN, RBF, *reported_models)) if name not in BASELINES), *BASELINES]
    header = [*_COLUMNS_BEFORE_MODELS, *models, *_COLUMNS_AFTER_MODELS]
    results = select_scored(findings)
    scored_times = set(results.times.tolist()) if results.is_enough else set()
    rows = (
        [*_csv_row(outcome, models), int(outcome.result.sampled_at in scored_times)] for outcome in findings.outcomes
    )
    return header, list(rows)


def _csv_row(outcome: Outcome, models: list[str]) -> list[str | float | None]:
    result = outcome.result
    estimate = outcome.estimate
    assert estimate is not None, "a backtest estimates every sample"
    return [
        iso(result.sampled_at),
        result.value_text if result.qualifier else result.value,
        estimate.value,
        estimate.lower,
        estimate.upper,
        estimate.status,
        *map(estimate.models.get, models),
        estimate.out_of_spec,
        " ".join(reason.code for reason in estimate.reasons),
        outcome.reason.code if outcome.reason and outcome.use == "unlearned" else outcome.use,
    ]
