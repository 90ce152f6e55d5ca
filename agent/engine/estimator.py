"""This module estimates one target: from its window, through its models, to a value with an interval and a status."""

import math
from dataclasses import replace

import numpy as np
from msgspec import structs

from agent.config import Config
from agent.engine.doubts import DoubtAssessor
from agent.engine.ensemble.learner import Learner
from agent.engine.ensemble.sister_member import SisterMember
from agent.engine.inputs import suspicion
from agent.engine.inputs.validator import InputValidator
from agent.engine.inputs.window_builder import Observation, WindowBuilder
from agent.engine.job_planner import JobPlanner
from agent.engine.jobs import Candidate, Recipes
from agent.engine.reasons import reason, status_of
from agent.engine.target_view import OWN_BLEND, SISTER
from agent.models.contract import Inputs, Prediction
from agent.records import Array, Estimate, LabResult, Pairing, Window
from agent.signals.bin_history import BinHistory


class Estimator:
    """Joins one target's window builder, input validator, learner and job planner, and makes its estimates."""

    def __init__(self, name: str, config: Config) -> None:
        target = config.targets[name]
        behind_inputs = config.with_formula_inputs(target.inputs)
        self._needed_tags = {
            tag: each for tag, each in config.tags.items() if tag in behind_inputs and not each.formula
        }
        self._width = float(config.plant.bin)
        self.name = name
        self.target = target
        self.window_builder = WindowBuilder(target, config)
        self.validator = self.new_validator()
        no_recipes = Recipes(target.inputs, self._width, target.window, float(target.lead), target.preset)
        self.learner = Learner(no_recipes, target.range)
        self.sister: SisterMember | None = None
        self.jobs = JobPlanner(name, self.learner)
        self.latest: tuple[Estimate, Observation] | None = None
        self._doubts = DoubtAssessor(target, self.learner, self.validator)

    @property
    def failed_models(self) -> dict[str, str]:
        """The error of each model that is out of the blend. Asking fits none."""
        return self.learner.failed_models | (self.sister.failed if self.sister else {})

    def new_validator(self) -> InputValidator:
        """Return a validator for this target that has seen no bins."""
        return InputValidator(self._needed_tags, self._width)

    def validate(self, history: BinHistory, until: float) -> None:
        """Check the sensors in the bins that are new by then.

        A result that was learned before its bins were checked lets time pass for an unconfirmed fault.
        """
        sampled = self.learner.ledger.rows["time"]
        for time in self.window_builder.validate(history, until, self.learner.norms(), self.validator, sampled):
            for fault in self.validator.monitor.between(time, time):
                if not fault.is_confirmed:
                    self.validator.weigh(fault, evidence=0.0)
        self.validator.apply_changes(self.learner.events)

    def observe(self, history: BinHistory, end: float, spiked: frozenset[str] = frozenset()) -> Observation:
        """Cut the window that ends then."""
        return self.window_builder.observe(history, end, self.learner.norms(), self.validator, spiked)

    def observe_sample(self, history: BinHistory, result: LabResult, with_suspicions: bool = True) -> Observation:
        """Cut the window of a result's sample."""
        return self.window_builder.observe_sample(
            history, result, self.learner.norms(), self.validator, with_suspicions
        )

    def estimate_now(self, history: BinHistory, time: float, spiked: frozenset[str]) -> tuple[Estimate, Observation]:
        """Estimate a sample taken now. With a lead, an earlier window gives that, and the present one the forecast."""
        self.validate(history, time)
        observation = self.observe(history, time, spiked)
        estimate = self.estimate(observation, time + self.target.lead, time)
        if self.target.lead:
            earlier = self.observe(history, time - self.target.lead)
            observation = replace(
                earlier,
                reasons=observation.reasons + earlier.reasons,
                tag_faults=observation.tag_faults,
                unread=observation.unread + earlier.unread,
            )
            estimate = structs.replace(self.estimate(observation, time, time), forecast=estimate.value)
        self.latest = estimate, observation
        return self.latest

    def estimate(self, observation: Observation, sampled_at: float, now: float) -> Estimate:
        """Estimate a sample with this window, as it would be published at `now`."""
        window = observation.window
        suspicions = observation.suspicions
        spec = self.target.spec_for(window.grade)
        low, high = (limit if math.isfinite(limit) else None for limit in spec or (-math.inf, math.inf))
        predictions = self.predict_variants(observation, sampled_at)
        if not predictions:
            suspects = self._doubts.suspect_inputs(suspicions, np.zeros(len(suspicions)))
            status, reasons = status_of([*observation.reasons, *suspects, reason("waiting_for_lab")])
            return Estimate(self.name, now, None, None, None, status, reasons, spec=(low, high))

        calibration = self.learner.calibration()
        floor, ceiling = calibration.bounds
        variant_means, model_spread = self.blend(predictions, observation)
        variant_weights = suspicion.variant_weights(suspicions)
        value = min(max(float(variant_weights @ variant_means), floor), ceiling)
        deviation = calibration.interval.deviation(value, model_spread)
        costs = suspicion.costs(suspicions, variant_means) / deviation
        spread = model_spread * math.sqrt(1 + costs @ costs)
        distribution = calibration.interval.distribution(value, spread).within(floor, ceiling)

        doubts = [
            *observation.reasons,
            *self._doubts.suspect_inputs(suspicions, costs),
            *self._doubts.missing_past(observation),
            *self._doubts.extrapolation(predictions, deviation),
            *calibration.doubts(now, window.grade),
            *(self.sister.doubts() if self.sister else ()),
            *self._doubts.failed_models(self.failed_models),
        ]
        status, reasons = status_of(doubts, self._doubts.harmless_codes(observation, costs, model_spread))
        return Estimate(
            self.name,
            now,
            value,
            distribution.lower,
            distribution.upper,
            status,
            reasons,
            out_of_spec=distribution.chance_outside(spec) if spec else None,
            models={name: float(variant_weights @ prediction.mean) for name, prediction in predictions.items()},
            spread=spread,
            spec=(low, high),
        )

    def predict_variants(self, observation: Observation, sampled_at: float) -> dict[str, Prediction]:
        """Return each model's predictions for the window, and for what else its suspect readings could make it."""
        windows = suspicion.variants(observation.window.values, observation.suspicions)
        inputs = self.inputs(windows, observation.window, sampled_at)
        predictions = self.learner.predict(inputs)
        if self.sister and (of_sister := self.sister.predict(inputs)):
            own = {OWN_BLEND: self._own_blend(predictions, observation)} if predictions else {}
            return predictions | own | of_sister
        return predictions

    def blend(self, predictions: dict[str, Prediction], observation: Observation) -> tuple[Array, float]:
        """Return the blend's estimate for each variant of the window, and the models' spread for the first."""
        if self.sister and SISTER in predictions:
            blended = self.sister.combine(predictions)
        else:
            blended = self._own_blend(predictions, observation)
        return blended.mean, max(float(np.asarray(blended.deviation)[0]), 1e-100)

    def inputs(self, windows: Array, like: Window, sampled_at: float) -> Inputs:
        """Wrap several variants of one window as models take them."""
        times = np.full(len(windows), sampled_at)
        return Inputs(windows, times, self.learner.calibration().regimes.ids(times, np.array(like.grade)))

    def apply_candidate(self, candidate: Candidate) -> list[Pairing]:
        """Take what a job found. Return the results of imported history that could then be scored."""
        replayed = [self._replay(pairing) for pairing in self.jobs.apply(candidate)]
        self.learner.rescore()
        return replayed

    def with_replayed_estimate(self, pairing: Pairing) -> Pairing:
        """Estimate a result that is not learned yet, and whose sample had no estimate, from what was known then.

        It is left as it is if there is no tuning from before its sample.
        """
        learner = self.learner
        time = pairing.result.sampled_at
        if learner.recipes.tuning is None or time <= learner.recipes.tuned_through or pairing.window.obstacle:
            return pairing
        if (learner.ledger.rows["reported"] >= time).any():
            learner.refit()  # The models cannot unlearn what was reported since.
        estimate = self._estimate_as_then(pairing)
        learner.rescore()
        return replace(pairing, estimate=estimate)

    def _own_blend(self, predictions: dict[str, Prediction], observation: Observation) -> Prediction:
        return self.learner.calibration().blend.combine(predictions, self._lost_relevance(observation.lost))

    def _lost_relevance(self, lost: Array) -> float:
        """Return the share of all the inputs' relevance that these have."""
        if not lost.any():
            return 0.0
        tuning = self.learner.recipes.tuning
        return float(tuning.relevance[:, lost].sum() if tuning else lost.mean())

    def _replay(self, pairing: Pairing) -> Pairing:
        """Give a result of history its estimate, in the ledger too."""
        pairing = replace(pairing, estimate=self._estimate_as_then(pairing))
        self.learner.ledger.put([pairing])
        return pairing

    def _estimate_as_then(self, pairing: Pairing) -> Estimate:
        """Estimate a result from those that had been reported before it was sampled."""
        time = pairing.result.sampled_at
        self.learner.rescore(known_by=np.nextafter(time, -np.inf))
        observation = Observation(pairing.window, (reason("replayed"),), {})
        return self.estimate(observation, time, time)
