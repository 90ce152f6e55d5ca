"""This module weighs what is wrong with an estimate's inputs and models, and says which of it matters.

A *suspicion* is a possible sensor fault in the window. Its *cost* is how far it could move the estimate, in standard
deviations of the estimate's error. A fault is *open* until it ends, and *announced* once a reason has named it.
The *spread* is the models' own uncertainty, in the target's units.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from agent.config.targets import Target
from agent.engine.ensemble.learner import Learner
from agent.engine.inputs.suspicion import Suspicion, describe_fault
from agent.engine.inputs.validator import InputValidator
from agent.engine.inputs.window_builder import Observation
from agent.engine.reasons import reason
from agent.models.contract import Prediction
from agent.records import Array, Reason
from agent.text import join_names

# What a doubt could cost is measured in standard deviations of the estimate's own error.
_NOTICEABLE = 0.6
_MATTERS = 1.25
_MOST_GAPS = 1 / 3  # of the window's relevance
_MOST_FAILED_WEIGHT = 0.5


@dataclass(frozen=True)
class DoubtAssessor:
    """Finds the reasons for an estimate's status that need the models, and so cannot be seen in its window alone."""

    target: Target
    learner: Learner
    validator: InputValidator

    def suspect_inputs(self, suspicions: Sequence[Suspicion], costs: Array) -> list[Reason]:
        """Name the open faults that are likely or could move the estimate, and past ones while they still could.

        An open fault that is named here stays announced until it is over.
        """
        for fault in self.validator.monitor.faults:
            fault.announced |= fault.is_likely
        findings = {}
        for suspicion, cost in zip(suspicions, costs.tolist(), strict=True):
            if cost > _NOTICEABLE and suspicion.fault.is_open:
                suspicion.fault.announced = True
            elif cost > _NOTICEABLE:
                findings[suspicion.tag] = f"{suspicion.tag} was lately wrong"
        findings |= {tag: describe_fault(tag, fault) for tag, fault in self.validator.announced_faults().items()}
        return [reason("tag_suspect", join_names(list(findings.values())))] if findings else []

    def missing_past(self, observation: Observation) -> list[Reason]:
        """Say so if the tags read again after an outage or a stop, but much of the past that matters is a gap."""
        tuning = self.learner.recipes.tuning
        gaps = np.isnan(observation.window.values) & ~observation.lost
        return [reason("window_filling")] if tuning and tuning.relevance[gaps].sum() > _MOST_GAPS else []

    def extrapolation(self, predictions: Mapping[str, Prediction], deviation: float) -> list[Reason]:
        """Say so if the blend would have gone noticeably further, had its models been free to extrapolate."""
        calibration = self.learner.calibration()
        shortfall = 0.0
        for name, weight in calibration.blend.weights.items():
            prediction = predictions.get(name)
            if prediction and prediction.extrapolated is not None:
                clipped, free = np.clip((prediction.mean[0], prediction.extrapolated[0]), *calibration.bounds)
                shortfall += weight * abs(float(free - clipped))
        return [reason("beyond_results")] if shortfall > deviation else []

    def failed_models(self, errors: Mapping[str, str]) -> list[Reason]:
        """Name the models that have these errors."""
        return [reason("model_failed", join_names(list(errors)))] if errors else []

    def harmless_codes(self, observation: Observation, costs: Array, spread: float) -> set[str]:
        """Return the codes of the reasons that could not move the estimate by much more than its own error."""
        weights = self.learner.calibration().blend.weights
        harmless = set()
        if costs @ costs <= _MATTERS**2:
            harmless.add("tag_suspect")
        if sum(weights.get(name, 0) for name in self.learner.failed_models) < _MOST_FAILED_WEIGHT:
            harmless.add("model_failed")
        if self._can_do_without(observation.unread, spread):
            harmless |= {"tag_missing", "tag_frozen", "tag_spike"}
        return harmless

    def _can_do_without(self, tags: Sequence[str], spread: float) -> bool:
        """Tell whether these tags together explain too little of the target's variance to be missed."""
        if not tags:
            return True
        tuning = self.learner.recipes.tuning
        if tuning is None or set(tags) & set(self.target.rule_tags):
            return False
        share = float(tuning.relevance[:, np.isin(self.target.inputs, tags)].sum())
        return share * self.learner.calibration().blend.variance <= (_NOTICEABLE * spread) ** 2
