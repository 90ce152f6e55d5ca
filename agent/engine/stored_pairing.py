"""This module pairs lab results with windows cut from stored bins, and with the estimates published at the time."""

import bisect
from collections.abc import Sequence

import numpy as np
from msgspec import structs

from agent.engine.estimator import Estimator
from agent.engine.inputs.norms import LearnedNorms
from agent.engine.inputs.validator import InputValidator
from agent.records import Estimate, LabResult, Pairing
from agent.signals.bin_history import FRESH, BinHistory
from agent.signals.operating_range import OperatingRange

_ENOUGH_BINS = 60  # to say what is usual, where no lab result does yet
_MOST_BINS = 5000  # that are sampled for it
_CHECKED_TOGETHER = 30  # results, whose bins share one measure of the tags' freeze limits


def pair_with_stored(
    estimator: Estimator,
    results: Sequence[LabResult],
    stored: BinHistory,
    live: BinHistory,
    estimates: Sequence[Estimate],
) -> list[Pairing]:
    """Pair one target's results. `stored` has the bins around them, and `live` is the engine's own history."""
    norms = _norms(estimator, stored)
    validator = _validator(estimator, sorted(result.sampled_at for result in results), stored, live, norms)
    published = sorted((estimate for estimate in estimates if estimate.target == estimator.name), key=_time)
    pairings = []
    for result in results:
        observation = estimator.window_builder.observe_sample(stored, result, norms, validator, with_suspicions=False)
        pairings.append(Pairing(result, observation.window, _published_for(result, published, stored.width)))
    return pairings


def _norms(estimator: Estimator, stored: BinHistory) -> LearnedNorms:
    """Return the learned norms or, before there are any, what the stored bins suggest."""
    norms = estimator.learner.norms()
    count = len(stored.bins.times)
    if norms.operating_range or count < _ENOUGH_BINS:
        return norms
    levels = stored.bins.values[:: 1 + count // _MOST_BINS, stored.columns(estimator.target.inputs)]
    return LearnedNorms(OperatingRange.of(levels))


def _validator(
    estimator: Estimator, times: Sequence[float], stored: BinHistory, live: BinHistory, norms: LearnedNorms
) -> InputValidator:
    """Return the target's own validator if it has seen these samples' bins, and else one that has replayed them."""
    if live.reaches(times[0] - estimator.window_builder.steps * live.width):
        estimator.validate(live, float(live.bins.times[-1]))
        return estimator.validator
    validator = estimator.new_validator()
    sampled = np.array(times)
    for first in range(0, len(times), _CHECKED_TOGETHER):
        until = times[first : first + _CHECKED_TOGETHER][-1]
        for time in estimator.window_builder.validate(stored, until, norms, validator, sampled):
            validator.apply_changes(estimator.learner.events)
            for fault in validator.monitor.between(time, time):
                validator.weigh(fault, evidence=0.0)
    return validator


def _published_for(result: LabResult, estimates: Sequence[Estimate], width: float) -> Estimate | None:
    """Return the last estimate before the sample or, for a composite, the mean of those along its span."""
    start = result.sampled_at - FRESH * width if result.sampled_from is None else result.sampled_from
    first = bisect.bisect(estimates, start, key=_time)
    along = estimates[first : bisect.bisect(estimates, result.sampled_at, key=_time)]
    usable = [estimate for estimate in along if estimate.value is not None and estimate.status != "bad"]
    if result.sampled_from is None or not usable:
        return along[-1] if along else None
    return _mean_estimate(usable)


def _mean_estimate(estimates: Sequence[Estimate]) -> Estimate:
    fields = ("value", "lower", "upper", "spread")
    means = {field: float(np.mean([getattr(estimate, field) for estimate in estimates])) for field in fields}
    in_all = [name for name in estimates[-1].models if all(name in estimate.models for estimate in estimates)]
    models = {name: float(np.mean([estimate.models[name] for estimate in estimates])) for name in in_all}
    return structs.replace(estimates[-1], models=models, **means)


def _time(estimate: Estimate) -> float:
    return estimate.time
