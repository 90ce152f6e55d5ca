"""This module works out the view of a target that the status, the page and the alarms are built from."""

import numpy as np

from agent.engine.ensemble.calibration import ENOUGH_SCORED, RECENT, rmse
from agent.engine.estimator import Estimator
from agent.engine.inputs.suspicion import describe_fault
from agent.engine.lab.ledger import ScoredResults
from agent.engine.reasons import reason
from agent.engine.target_view import LAST_LAB, SISTER, Influence, ModelScore, SisterView, TargetView
from agent.records import Array, Reason

_HELD_SHOWN = 20  # results
_TAGS_EXPLAINED = 12  # of the most relevant; each costs as much as an estimate


def summarise(estimator: Estimator) -> TargetView:
    """Return the target's latest estimate, its recent errors, and what is wrong with its inputs and models."""
    learner = estimator.learner
    calibration = learner.calibration()
    ledger = learner.ledger
    design = learner.recipes.design
    # A held result may be a real excursion that was missed, so it counts in the error until it is withdrawn.
    scored = _of_serving_models(ledger.scored(with_held=True), calibration.bounds)
    own_error = rmse(scored.estimates, scored.values)
    last_lab_error = rmse(_last_lab_estimates(scored), scored.values)
    covered = ~scored.missed[-RECENT:]
    beats_last_lab = None
    if len(covered) >= ENOUGH_SCORED and own_error is not None and last_lab_error is not None:
        beats_last_lab = own_error < last_lab_error
    sister = estimator.sister.view() if estimator.sister else None
    newest_first = (pairing.result for pairing in reversed(ledger.pairings) if pairing.use != "withdrawn")
    return TargetView(
        name=estimator.name,
        units=estimator.target.units,
        estimate=estimator.latest[0] if estimator.latest else None,
        last_result=next(newest_first, None),
        lab_interval=calibration.schedule.interval,
        learned=len(ledger.learned()),
        held=tuple(ledger.pairings[row].result for row in np.flatnonzero(ledger.rows["held"])[-_HELD_SHOWN:]),
        scored=len(covered),
        rmse=own_error,
        last_lab_rmse=last_lab_error,
        coverage=float(covered.mean()) if len(covered) else None,
        beats_last_lab=beats_last_lab,
        models=_model_scores(estimator, scored, sister),
        bundles=learner.bundles.scores(),
        influences=_influences(estimator),
        tag_faults=_tag_faults(estimator),
        front=tuple(design.front) if design else (),
        neurons=design.neurons if design else None,
        suspect_since={tag: fault.since for tag, fault in estimator.validator.announced_faults().items()},
        failed_models=estimator.failed_models,
        sister=sister,
    )


def _of_serving_models(scored: ScoredResults, bounds: tuple[float, float]) -> ScoredResults:
    """Leave out results that cannot be true, and the first estimates, which only repeated the last lab result."""
    margin = scored.values.std() / 10 if len(scored) else 0.0
    possible = (bounds[0] - margin <= scored.values) & (scored.values <= bounds[1] + margin)
    by_models = np.maximum.accumulate(scored.estimates != _last_lab_estimates(scored))
    return scored[possible & by_models if by_models.any() else possible]


def _last_lab_estimates(scored: ScoredResults) -> Array:
    return scored.models.get(LAST_LAB, np.full(len(scored), np.nan))


def _model_scores(estimator: Estimator, scored: ScoredResults, sister: SisterView | None) -> tuple[ModelScore, ...]:
    weights = estimator.learner.calibration().blend.weights
    past_estimates = estimator.learner.past_estimates(scored)
    if estimator.sister and sister:
        weights = {name: weight * (1 - sister.share) for name, weight in weights.items()} | {SISTER: sister.share}
        past_estimates[SISTER] = estimator.sister.past_estimates(scored)
    return tuple(
        ModelScore(name, rmse(past, scored.values), int(np.isfinite(past[-RECENT:]).sum()), weights.get(name, 0.0))
        for name, past in past_estimates.items()
    )


def _tag_faults(estimator: Estimator) -> dict[str, Reason]:
    """Give each faulty tag one reason. Being outside what was learned is the least that can be wrong with it."""
    if estimator.latest is None:
        return {}
    observed = estimator.latest[1].tag_faults
    announced = estimator.validator.announced_faults()
    suspected = {tag: reason("tag_suspect", describe_fault(tag, fault)) for tag, fault in announced.items()}
    graver = {tag: fault for tag, fault in observed.items() if fault.code != "outside_learned"}
    return observed | suspected | graver


def _influences(estimator: Estimator) -> tuple[Influence, ...]:
    """Return each input's share of the relevance, its delay and its present effect, most relevant first."""
    recipes = estimator.learner.recipes
    if recipes.tuning is None:
        return ()
    newest_first = recipes.tuning.relevance[::-1]
    peaks = newest_first >= 0.999 * newest_first.max(axis=0)
    delays = recipes.lead + recipes.bin * (np.arange(len(peaks)) @ peaks) / peaks.sum(axis=0)
    shares = newest_first.sum(axis=0)
    effects = _effects(estimator, shares)
    influences = map(Influence, recipes.inputs, shares.tolist(), delays.tolist(), effects.tolist())
    return tuple(sorted(influences, key=lambda influence: -influence.share))


def _effects(estimator: Estimator, shares: Array) -> Array:
    """Return the estimate, less what it would be had each tag stood at its usual level all along.

    The weightiest of the members that read tags speaks for all the models that do.
    """
    learner = estimator.learner
    effects = np.zeros(len(shares))
    if estimator.latest is None or (operating_range := learner.norms().operating_range) is None:
        return effects
    blend = learner.calibration().blend
    weights = {name: weight for name, weight in blend.weights.items() if blend.models[name].reads_tags}
    readers = [name for name, model in learner.members().models.items() if model.reads_tags]
    if not readers:
        return effects

    estimate, observation = estimator.latest
    columns = [column for column in np.argsort(-shares) if not observation.lost[column]][:_TAGS_EXPLAINED]
    windows = np.repeat(observation.window.values[None], len(columns) + 1, axis=0)
    for variant, column in enumerate(columns, start=1):
        windows[variant, :, column] = operating_range.usual[column]
    weightiest = max(readers, key=lambda name: weights.get(name, 0))
    prediction = learner.members().predict_by(weightiest, estimator.inputs(windows, observation.window, estimate.time))
    if prediction:
        effects[columns] = sum(weights.values()) * (prediction.mean[0] - prediction.mean[1:])
    return effects
