"""This module runs the genetic RBF designer on recorded history, for `plantgate design`."""

import time
from collections.abc import Callable

import numpy as np

from agent.backtest.plant_record import PlantRecord
from agent.backtest.upstream_replay import estimate_upstream
from agent.engine.engine import Engine
from agent.engine.ensemble.learner import Learner
from agent.engine.history_replay import pair_history
from agent.engine.jobs import Recipes
from agent.engine.lab.ledger import RESULTS_IN_LEDGER
from agent.errors import InputError
from agent.models.contract import Budget, Examples
from agent.models.kelm.cos_mkelm import KelmRecipe
from agent.models.kelm.tuning import WARPED, tune
from agent.models.rbf import designer
from agent.records import Pairing
from agent.reports.pareto_front import DesignOutcome
from agent.signals.estimate_input import EstimatesByTag
from agent.text import pluralise

_MIN_SECONDS_FOR_TUNING = (
    10.0  # seconds left; with less, a tuning that is cut short tells no more than correlation does
)
_TUNING_SHARE = 0.3  # of the time left
_PAIRING_SHARE = 0.5  # of the time left
_TRIAL_RESULTS = 100  # lab results that are paired first, to measure how long pairing takes


def run_design(
    record: PlantRecord, budget: Budget, seed: int, progress: Callable[[float], None] = lambda _: None
) -> DesignOutcome:
    """Search for RBF networks until the budget is spent, the search stalls, or Ctrl-C is pressed.

    The outcome always has a network, even if reading the record took the whole budget.
    """
    assert budget.deadline is not None
    started = time.monotonic()
    deadline = budget.deadline
    preset = record.config.targets[record.target].preset
    pairings = _pair_within_budget(record, deadline)
    examples = training_examples(record, pairings)
    best = None
    interrupted = False
    try:
        for design in designer.design(
            examples, None, None, budget, seed, preset, _tuned_kelm(examples, preset, deadline)
        ):
            best = design
            progress(min(1, (time.monotonic() - started) / max(deadline - started, 1e-3)))
    except KeyboardInterrupt:
        interrupted = True
    best = best or next(designer.design(examples, None, None, budget, seed, preset))
    truncated = len(pairings) < len(record.results[-RESULTS_IN_LEDGER:])
    spent = budget.spent(best.generations)
    return DesignOutcome(
        best, len(examples), truncated, spent, interrupted, _error_of_mean(examples, best.holdout_size)
    )


def _tuned_kelm(examples: Examples, preset: str, deadline: float) -> KelmRecipe | None:
    """Tune the kernel model to learn which inputs matter. Return None if the preset or the time rules that out."""
    left = deadline - time.monotonic()
    if preset != "tuned" or left < _MIN_SECONDS_FOR_TUNING:
        return None
    budget = Budget(time.monotonic() + _TUNING_SHARE * left)
    return tune(designer.without_holdout(examples), None, budget).recipes[WARPED]


def _error_of_mean(examples: Examples, holdout: int) -> float:
    """Return the NRMSE, on the newest `holdout` results, of always predicting the mean of the older ones."""
    values = examples.values[-designer.MAX_RESULTS :]
    residuals = values[-holdout:] - values[:-holdout].mean()
    return float(np.sqrt(np.mean(residuals**2)) / (values.std() or 1))


def _pair_within_budget(record: PlantRecord, deadline: float) -> list[Pairing]:
    """Pair as many of the newest lab results as the time allows.

    Cutting windows can outlast a short budget, so a few are timed first.
    """
    upstream = estimate_upstream(record, prefer_recorded=True)
    started = time.monotonic()
    pairings = pair_newest(record, _TRIAL_RESULTS, upstream)
    if sum(pairing.use == "learned" for pairing in pairings) < designer.MIN_RESULTS:
        return pair_newest(record, RESULTS_IN_LEDGER, upstream)
    now = time.monotonic()
    affordable = round(_TRIAL_RESULTS * _PAIRING_SHARE * (deadline - now) / max(now - started, 1e-3))
    return (
        pair_newest(record, min(affordable, RESULTS_IN_LEDGER), upstream)
        if min(affordable, len(record.results)) > _TRIAL_RESULTS
        else pairings
    )


def pair_newest(record: PlantRecord, newest: int, upstream: EstimatesByTag | None = None) -> list[Pairing]:
    """Pair the `newest` lab results of the record with their windows, given any `upstream` estimates."""
    results = record.results[-newest:]
    first, _ = Engine(record.config).span_for(results)
    blocks = (block for block in record.blocks() if block.times.max(initial=first) > first)
    return pair_history(record.config, blocks, results, record.lab_tag_results, record.events, upstream)


def training_examples(record: PlantRecord, pairings: list[Pairing]) -> Examples:
    """Return the windows and values that the gateway would learn from.

    Raise InputError if they are too few or all alike.
    """
    config = record.config
    target = record.config.targets[record.target]
    usable = [pairing for pairing in pairings if pairing.use == "learned"]
    if len(usable) < designer.MIN_RESULTS:
        raise InputError(
            f"Of {pluralise(len(pairings), 'lab result')}, {len(usable)} can be learned from, and a design needs "
            f"{designer.MIN_RESULTS}. Export a longer period; `plantgate backtest` says why a result is left out."
        )
    if len({pairing.result.value for pairing in usable}) == 1:
        raise InputError(f"Every lab result is {usable[0].result.value:g}, so there is nothing to design for.")
    learner = Learner(Recipes(target.inputs, config.plant.bin, target.window, target.lead, target.preset))
    learner.events += record.events
    learner.restore(usable)
    return learner.examples()
