"""This module makes backtest findings from given lab values and estimates, for the tests of the report."""

import numpy as np

from agent.records import Estimate, LabResult
from agent.reports.backtest.findings import BacktestFindings, Outcome
from agent.reports.formatting import limits

START = 1_767_225_600.0  # 2026-01-01 00:00 UTC


def findings(lab, estimates, held=(), target="free_lime", **fields):
    """Make findings with one lab result an hour. `held` gives the indexes of those that are held for review."""
    outcomes = []
    spec = limits(fields.get("spec"))
    for index, (value, estimated) in enumerate(zip(map(float, lab), map(float, estimates), strict=True)):
        time = START + 3600 * index
        models = {"cos_mkelm": estimated, "linear": estimated + 0.1, "last_lab": float(lab[index - 1])}
        estimate = (
            Estimate(target, time, estimated, estimated - 0.1, estimated + 0.1, "good", models=models, spec=spec)
            if index
            else None
        )
        outcomes.append(
            Outcome(LabResult(target, value, time, time + 1800), estimate, "held" if index in held else "learned")
        )
    return BacktestFindings(target, outcomes, **fields)


def lab_and_errors(count, seed=0):
    """Return lab values that follow a noisy sine, and errors to add to them to make estimates."""
    random = np.random.default_rng(seed)
    return 1 + 0.3 * np.sin(np.arange(count) / 3) + random.normal(0, 0.1, count), random.normal(0, 0.06, count)
