"""This module prepares a question about moving some of a target's inputs, and words its answer.

The *settings* are the tags that the question moves, and the *followers* are the inputs that move in answer to them.
The *region* is the range of settings that the history covers. A *scenario* is one of the predictor's plausible models.
"""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from agent.advice.answer_types import Advice, Option
from agent.advice.followers import find_followers
from agent.advice.predictor_setup import build_predictor
from agent.advice.steady_state import Spec
from agent.config.targets import Target
from agent.engine.engine import Engine
from agent.engine.estimator import Estimator
from agent.models.contract import Examples
from agent.records import Array, Estimate, Reason
from agent.text import join_names

MIN_RESULTS = 40  # learned lab results, where the config says which inputs follow the settings
AMPLE_RESULTS = 100  # with fewer, a follower is often missed, and the effects are too rough to act on
_MAX_RESULTS = 600  # only the latest are used
_SIGNIFICANT = 2.0  # standard errors
_EFFECT_SIGNS = {"raises": 1, "lowers": -1}
_SENTENCES = {
    "no_estimate": "There is no estimate to start from. {}",
    "settling": "The plant has restarted and has not settled yet.",
    "no_result_yet": "No lab result has been learned for this grade, or since the last change.",
    "few_results": "This needs {} learned lab results that vary, and there are {}.",
    "setting_unknown": "There is no sound reading of {}.",
    "outside_data": "The plant has not run like that. With the other inputs as they are now, the data covers {}.",
    "follows_settings": "{} follows the adjustable tags, and cannot be held while they stay. Ask about them instead.",
    "controlled": "A control loop seems to move {}, so history does not show its effect. Use the loop's set point.",
    "window_short": "The effect of {} has not ended within the window. Give the target a longer `window`.",
    "beyond_limits": "This leaves {} outside its `limits`.",
    "data_disagrees": "The data shows {} moving the target the other way. Check `effect`, and that no loop moves it.",
    "effect_unclear": "The data does not yet show the effect of {}.",
    "out_of_reach": "No settings within the limits and the data are nineteen times in twenty within specification.",
    "ends_out_of_spec": "This would leave {} out of specification: {}.",
    "estimate_uncertain": "The estimate that this starts from is uncertain. {}",
}


class Unanswerable(Exception):
    """This is raised when a question cannot be answered. Its arguments are the reasons."""


class Question:
    """This is a question about moving some tags, with the predictor fitted to answer it.

    Every array here has one entry for each of those tags.
    """

    def __init__(self, engine: Engine, name: str, tags: Sequence[str], min_results: int = MIN_RESULTS) -> None:
        """Fit a predictor for the target `name` from the engine's present state, or raise Unanswerable."""
        estimator = engine.estimators[name]
        self._name = name
        self.target = estimator.target
        self.tags = list(tags)
        self.estimate = _usable_estimate(estimator.latest[0] if estimator.latest else None)
        observed = engine.observe(name, self.estimate.time)
        settings = [self.target.inputs.index(tag) for tag in tags]
        if reasons := self.reasons_about("setting_unknown", observed.lost[settings]):
            raise Unanswerable(*reasons)
        examples = _learned_examples(estimator, settings, min_results)
        followers = _followers(self.target, examples, settings)
        self._check_independent(examples, settings)
        now = estimator.inputs(observed.window.values[None], observed.window, self.estimate.time + self.target.lead)
        if now.regimes[0] not in examples.inputs.regimes:
            raise Unanswerable(advice_reason("no_result_yet"))
        self.predictor = build_predictor(estimator.learner, examples, now, self.estimate, settings, followers)
        self.region = self.predictor.region
        declared = [self.target.adjustable.get(tag) for tag in tags]
        # The config's word on each tag: 1 if it raises the target, -1 if it lowers it, and 0 if it does not say.
        self.effect_signs = np.array([_EFFECT_SIGNS[tag.effect] if tag else 0 for tag in declared])
        self._costs = np.array([tag.cost if tag else 0.0 for tag in declared])
        self._responding = tuple(self.target.inputs[column] for column in sorted(followers))
        self._unchanged = self._predict(self.region.present)
        if self.tags != list(self.target.adjustable):
            self._start_from(Question(engine, name, list(self.target.adjustable), min_results)._unchanged)

    def objections(self, is_moved: Array) -> tuple[Reason, ...]:
        """Return the first reason why the history cannot be believed about moving these tags, if there is one."""
        contradicts_config = (self.effect_signs * self.predictor.z_scores() < -_SIGNIFICANT).any(axis=0)
        return (
            self.reasons_about("controlled", is_moved & self.predictor.controlled)
            or self.reasons_about("data_disagrees", is_moved & contradicts_config)
            or self.reasons_about("window_short", is_moved & self.predictor.outlasts_window)
        )

    def unclear_effects(self) -> Array:
        """Tell which tags have no significant effect in any scenario."""
        return np.asarray((np.abs(self.predictor.z_scores()) < _SIGNIFICANT).all(axis=0))

    def option(self, settings: Array) -> Option:
        """Predict the outcome and the cost of these settings."""
        return self._unchanged if np.array_equal(settings, self.region.present) else self._predict(settings)

    def _start_from(self, unchanged: Option) -> None:
        """Take over another question's outcome of changing nothing.

        Each choice of tags has a predictor of its own, and these disagree somewhat even about no move at all.
        So every question starts from the one about the adjustable tags, of which there may be none.
        """
        self.predictor.start_from(unchanged.estimate)
        self._unchanged = replace(unchanged, settings=self._unchanged.settings)

    def _predict(self, settings: Array) -> Option:
        steady = self.predictor.predict(settings[None])
        has_spec = self.estimate.spec != (None, None)
        return Option(
            settings=dict(zip(self.tags, settings.tolist(), strict=True)),
            estimate=float(steady.estimates[0]),
            lower=float(steady.lower[0]),
            upper=float(steady.upper[0]),
            out_of_spec=float(steady.below[0] + steady.above[0]) if has_spec else None,
            cost=float((settings - self.region.present) @ self._costs) + 0.0,  # the sum turns -0.0 into 0.0
        )

    def reasons_about(self, code: str, applies: Array) -> tuple[Reason, ...]:
        """Return one reason that names the tags to which it applies, or no reason if there are none."""
        tags = [self.tags[index] for index in np.flatnonzero(applies)]
        return (advice_reason(code, join_names(tags)),) if tags else ()

    def answer(self, *reasons: Reason, proposed: Option | None = None, options: Sequence[Option] = ()) -> Advice:
        """Build the answer, adding the outcome of changing nothing, and the caveats that any answer may need."""
        if proposed and (breach := _spec_breach(proposed.estimate, self.estimate.spec)):
            reasons += (advice_reason("ends_out_of_spec", self._name, breach),)
        if self.estimate.status != "good":
            reasons += (advice_reason("estimate_uncertain", self.estimate.reasons[0].text),)
        return Advice(
            self._name, self.target.units, reasons, self._unchanged, proposed, tuple(options), self._responding
        )

    def _check_independent(self, examples: Examples, settings: list[int]) -> None:
        """Refuse to set a tag that follows the adjustable ones."""
        adjustable = [column for column in settings if self.target.inputs[column] in self.target.adjustable]
        if 0 < len(adjustable) < len(settings):
            followers = _followers(self.target, examples, adjustable)
            if reasons := self.reasons_about("follows_settings", np.isin(settings, list(followers))):
                raise Unanswerable(*reasons)


def advice_reason(code: str, *details: object) -> Reason:
    """Return the reason with this code, with the details filled into its sentence."""
    return Reason(code, _SENTENCES[code].format(*details))


def _spec_breach(value: float, spec: Spec) -> str | None:
    """Name the limit that a value lies beyond, if there is one."""
    low, high = spec
    if high is not None and value > high:
        return f"above {high:g}"
    return f"below {low:g}" if low is not None and value < low else None


def _learned_examples(estimator: Estimator, settings: list[int], min_results: int) -> Examples:
    """Return the newest learned results, or raise Unanswerable if they are too few."""
    learner = estimator.learner
    examples = learner.examples(learner.ledger.learned()[-_MAX_RESULTS:])
    needed = min_results if _followers_are_declared(estimator.target, settings) else AMPLE_RESULTS
    if len(examples) < needed or not np.ptp(examples.values):
        raise Unanswerable(advice_reason("few_results", needed, len(examples)))
    return examples


def _followers(target: Target, examples: Examples, settings: list[int]) -> set[int]:
    """Return the columns that follow the settings: those that the config names, and if need be those in the data."""
    followers = {target.inputs.index(tag) for tag in target.responding or ()}
    if not _followers_are_declared(target, settings):
        followers |= set(find_followers(examples.inputs.windows, settings))
    return followers - set(settings)


def _followers_are_declared(target: Target, settings: list[int]) -> bool:
    return target.responding is not None and all(target.inputs[column] in target.adjustable for column in settings)


def _usable_estimate(estimate: Estimate | None) -> Estimate:
    if estimate is None or estimate.status == "bad":
        raise Unanswerable(advice_reason("no_estimate", estimate.reasons[0].text if estimate else "Try again shortly."))
    if any(reason.code == "settling" for reason in estimate.reasons):
        raise Unanswerable(advice_reason("settling"))
    return estimate
