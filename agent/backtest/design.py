"""Runs the genetic designer alone on a record."""

import time
from collections.abc import Callable

from agent.backtest.record import Record
from agent.engine.history import pair_history
from agent.engine.jobs import Recipes
from agent.engine.learner import Learner
from agent.errors import InputError
from agent.models.contract import Budget, Examples
from agent.models.kelm.tuning import tune
from agent.models.rbf import designer
from agent.reports.front import Found
from agent.reports.wording import counted

_TUNED_FROM = 10.0  # seconds left; with less, a tuning that is cut short tells no more than correlation does
_TUNING_SHARE = 0.3


def design_on(record: Record, budget: Budget, seed: int, progress: Callable[[float], None] = lambda _: None) -> Found:
    """There is always a network, even if reading the record took the whole budget."""
    assert budget.deadline is not None
    examples, preset = examples_of(record), record.config.targets[record.target].preset
    started = time.monotonic()
    left, relevance = budget.deadline - started, None
    if preset == "tuned" and left >= _TUNED_FROM:
        relevance = tune(designer.searched(examples), None, Budget(started + _TUNING_SHARE * left)).relevance
    for design in designer.design(examples, relevance, None, budget, seed, preset):
        progress(min(1, (time.monotonic() - started) / left) if left > 0 else 1)
    return Found(design, len(examples), stalled=not budget.spent(design.generations))


def examples_of(record: Record, most: int = designer.MOST) -> Examples:
    """The latest results that the gateway would learn from, each with its window."""
    config, target = record.config, record.config.targets[record.target]
    pairings = pair_history(config, record.blocks(), record.results[-most:], record.lab_tag_results, record.events)
    usable = [pairing for pairing in pairings if pairing.use == "learned"]
    if len(usable) < designer.FEWEST:
        raise InputError(
            f"Of {counted(len(pairings), 'lab result')}, {len(usable)} can be learned from, and a design needs "
            f"{designer.FEWEST}. Export a longer period; `plantgate backtest` says why a result is left out."
        )
    learner = Learner(Recipes(target.inputs, config.plant.bin, target.window, target.lead, target.preset))
    learner.events += record.events
    learner.restore(usable)
    return learner.examples()
