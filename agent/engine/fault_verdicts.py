"""This module lets a lab result judge the suspect readings in its window, and recuts windows when verdicts change."""

import math
from dataclasses import replace

import numpy as np

from agent.engine.estimator import Estimator
from agent.engine.inputs import suspicion
from agent.engine.lab.censoring import contradicts_estimate, value_to_learn
from agent.records import Pairing
from agent.signals.bin_history import BinHistory


def weigh_faults(estimator: Estimator, history: BinHistory, pairing: Pairing) -> None:
    """Count a result that is new, and not yet learned, for or against each fault in its window."""
    result = pairing.result
    if not estimator.validator.monitor.between(*estimator.window_builder.span_of(result)):
        return
    is_informative = not result.qualifier or contradicts_estimate(pairing)
    is_new = estimator.learner.ledger.find(result.sampled_at) is None
    if not (is_informative and is_new) or result.state == "withdrawn" or pairing.window.obstacle:
        return
    observation = estimator.observe_sample(history, result)
    suspicions = observation.suspicions
    evidence = [0.0] * len(suspicions)
    # Until estimates are being made, as when history is paired, a result only lets time pass.
    if pairing.estimate and pairing.estimate.value is not None:
        predictions = estimator.predict_variants(observation, result.sampled_at)
        if predictions:
            means, spread = estimator.blend(predictions, observation)
            deviation = estimator.learner.calibration().interval.deviation(float(means[0]), spread)
            evidence = suspicion.evidence(suspicions, means, value_to_learn(pairing), deviation)
    for one, ratio in zip(suspicions, evidence, strict=True):
        estimator.validator.weigh(one.fault, ratio)


def cut_again(estimator: Estimator, history: BinHistory, pairing: Pairing) -> Pairing:
    """Return the pairing with its window as the faults are now judged, if its bins are still in the history."""
    start, end = estimator.window_builder.span_of(pairing.result)
    if estimator.validator.verdicts_changed_at < end - history.width:
        return pairing
    faults = estimator.validator.monitor.faults
    if not any(fault.start <= end and fault.end > start for fault in faults) or not history.reaches(start):
        return pairing
    values = estimator.observe_sample(history, pairing.result, with_suspicions=False).window.values
    if np.array_equal(values, pairing.window.values, equal_nan=True) or np.isnan(values).all():
        return pairing
    return replace(pairing, window=replace(pairing.window, values=values))


def revise_windows(estimator: Estimator, history: BinHistory) -> list[Pairing]:
    """Cut again the learned windows that hold a fault which has since been found or accepted, and return them."""
    since = estimator.validator.verdicts_changed_since()
    if since == math.inf:
        return []
    ledger = estimator.learner.ledger
    later = ledger.pairings[ledger.count_before(since) :]
    revised = [new for old in later if (new := cut_again(estimator, history, old)) is not old]
    if revised:
        estimator.learner.replace_windows(revised)
    return revised
