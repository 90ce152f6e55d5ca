"""This module predicts where the target would settle if the settings were moved and then left alone.

The columns of a window are the *settings*, which the question moves, then the *conditions*, which do not follow them,
and then the *responders*, which do. The *chained* response regresses the target on all of these, and needs the
dynamics to say where the responders settle. The *direct* one leaves the responders out, and the *curved* one adds
products to that. A *fold* is one of the jackknife's fits of the dynamics.

The data seldom supports one model alone, so the predictor keeps several *scenarios*: one for each plausible Box-Cox
scale, for the conditions staying or drifting on, and for the chained and the direct response. Its estimate is the
likeliest scenario's. Its interval and its risks are the worst of them all.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag
from scipy.special import ndtr

from agent.advice.coverage import CoveredRegion
from agent.advice.dynamics import Dynamics, jackknife_covariance, learn_dynamics
from agent.advice.response import BoxCox, Response, ResponseSet, learn_responses
from agent.advice.response_features import filled_span_means
from agent.models.contract import Examples, Inputs
from agent.records import Array
from agent.signals.columns import forward_fill

_Z_90 = 1.645  # standard deviations either side of a 90% interval
_SETTLING_SHARE = 1 / 9  # of a window: the time allowed for a move to work, in which the inputs wander as usual
_RECENT_SPANS = 3  # whose mean is an input's level at a lab result

# A control loop is suspected if a setting's first effect is reversed by more than both of these.
_MATERIAL = 0.15  # a share of its final effect
_SIGNIFICANT = 4.0  # standard errors

Spec = tuple[float | None, float | None]  # the target's lower and upper limits
SteadyModel = Callable[[Array], Array]  # from steady levels of the inputs, (n, columns), to the target, (n,)


class SteadyState(NamedTuple):
    """This is where the target would settle, for each of n rows of settings. Each array is (n,)."""

    estimates: Array
    lower: Array  # the 90% interval
    upper: Array
    below: Array  # the chance of being below the specification
    above: Array


@dataclass(frozen=True)
class _Scenario:
    """This is one linear model of the outcome: the transformed target settles at `effects @ [1, *terms(moves)]`."""

    scale: BoxCox
    effects: Array
    covariance: Array  # of the effects
    conditions_fixed: bool
    terms: Callable[[Array], Array] = np.asarray
    offset: float = 0.0  # in the transformed scale, which brings the outcome of no move to another predictor's

    def z_scores(self, moves: Array) -> Array:
        """Return the effect of each row of moves, (n, settings), in standard errors."""
        rows = self.terms(moves)
        deviations = np.sqrt((rows @ self.covariance[1:, 1:] * rows).sum(axis=1).clip(1e-300))
        return np.asarray(rows @ self.effects[1:] / deviations)

    def predict(self, moves: Array, spec: Spec, network_estimates: Array | None) -> SteadyState:
        rows = np.column_stack([np.ones(len(moves)), self.terms(moves)])
        mean = rows @ self.effects
        deviation = np.sqrt((rows @ self.covariance * rows).sum(axis=1).clip(1e-300))
        if network_estimates is not None:
            # The two count alike, and their difference adds to the doubt. A poor network can do only so much harm.
            difference = self.scale.forward(network_estimates) - mean
            shift = np.clip(difference, -_Z_90 * deviation, _Z_90 * deviation) / 2
            mean = mean + shift
            deviation = np.hypot(deviation, shift)
        mean = mean + self.offset
        deviation = np.hypot(deviation, self.offset / 2)  # that the two predictors differ adds to the doubt
        floor = -np.inf if spec[0] is None else self.scale.forward(spec[0])
        ceiling = np.inf if spec[1] is None else self.scale.forward(spec[1])
        return SteadyState(
            estimates=self.scale.backward(mean),
            lower=self.scale.backward(mean - _Z_90 * deviation),
            upper=self.scale.backward(mean + _Z_90 * deviation),
            below=ndtr((floor - mean) / deviation),
            above=ndtr((mean - ceiling) / deviation),
        )


class SteadyStatePredictor:
    """This fits the dynamics and the responses to a target's history, and predicts the outcome of any settings."""

    region: CoveredRegion
    outlasts_window: Array  # (settings,) whether each one's effect has not ended within the window
    controlled: Array  # (settings,) whether a control loop seems to move each one

    def __init__(
        self,
        examples: Examples,
        present: Inputs,
        conditions: slice,
        interval: tuple[float, float],
        spec: Spec,
        network: SteadyModel | None = None,
    ) -> None:
        """The windows are downsampled, and the slice `conditions` parts the settings from the responders.

        `interval` is that of the published estimate. `network`, if given, is a second opinion on the outcome.
        """
        self._spec = spec
        self._network = network
        setting_count = conditions.start
        windows = examples.inputs.windows
        response_sets = learn_responses(examples, present, conditions)
        likeliest = response_sets[0].chained
        dynamics = learn_dynamics(windows, conditions, likeliest.effects[1:])
        window = forward_fill(present.windows[0, ::-1], np.array(windows.shape[1]))[::-1]  # the newest step has no gap
        # A condition's latest move may last, or fade as its moves usually do.
        self._final_levels = {fixed: dynamics.final_levels(window, fixed) for fixed in (True, False)}
        self._step_responses = dynamics.step_responses()
        wander = _SETTLING_SHARE * len(window) * dynamics.innovation_covariance
        self._scenarios = [
            scenario
            for responses in response_sets
            for scenario in self._build(responses, setting_count, interval, wander)
        ]
        self.outlasts_window = response_sets[0].outlasts_window
        self.controlled = _seem_controlled(likeliest, dynamics, self._step_responses[:, :setting_count])
        levels = filled_span_means(windows, likeliest.means)[:, :_RECENT_SPANS].mean(axis=1)
        self.region = CoveredRegion(levels[:, : conditions.stop], window[-1, : conditions.stop], setting_count)

    def predict(self, settings: Array, with_network: bool = True) -> SteadyState:
        """Predict the outcome of each row of (n, settings). The network is too slow for a search's thousands."""
        moves = settings - self.region.present
        by_network = {}
        if self._network and with_network:
            changes = moves @ self._step_responses.mean(axis=0)[: moves.shape[1]]
            for conditions_fixed, levels in self._final_levels.items():
                by_network[conditions_fixed] = self._network(levels.mean(axis=0) + changes)
        outcomes = [
            scenario.predict(moves, self._spec, by_network.get(scenario.conditions_fixed))
            for scenario in self._scenarios
        ]
        lower = np.min([outcome.lower for outcome in outcomes], axis=0)
        upper = np.max([outcome.upper for outcome in outcomes], axis=0)
        below = np.max([outcome.below for outcome in outcomes], axis=0)
        above = np.max([outcome.above for outcome in outcomes], axis=0)
        return SteadyState(outcomes[0].estimates, lower, upper, np.minimum(below, 1 - above), above)

    def start_from(self, level: float) -> None:
        """Shift every outcome, so that the present settings settle at `level`. The effects of moves stay as fitted."""
        own_level = float(self.predict(self.region.present[None]).estimates[0])
        offsets = [np.diff(scenario.scale.forward(np.array([own_level, level])))[0] for scenario in self._scenarios]
        self._scenarios = [
            replace(scenario, offset=scenario.offset + np.nan_to_num(offset, posinf=0, neginf=0))
            for scenario, offset in zip(self._scenarios, offsets, strict=True)
        ]

    def z_scores(self) -> Array:
        """Return the effect of a small rise in each setting, in standard errors: (scenarios, settings)."""
        small_moves = np.diag(self.region.high - self.region.low) / 1000
        return np.array([scenario.z_scores(small_moves) for scenario in self._scenarios])

    def _build(
        self, responses: ResponseSet, setting_count: int, interval: tuple[float, float], wander: Array
    ) -> Iterator[_Scenario]:
        """Yield the scenarios of one scale. `wander` is the covariance that the inputs gain while a move works."""
        chained = responses.chained
        direct = responses.curved or responses.direct
        # The chained response is linear, so it is left out where the data prefers a curve.
        prefers_curve = responses.curved is not None and direct.log_likelihood > chained.log_likelihood
        best = direct if prefers_curve else chained
        # The published estimate draws on more than this fit does, so the fit is brought within its interval.
        correction = np.clip(best.present, *best.scale.forward(np.array(interval))) - best.present
        final_effects = self._step_responses.mean(axis=0) @ chained.effects[1:]
        for conditions_fixed, fold_levels in self._final_levels.items():
            levels = fold_levels.mean(axis=0)[: len(direct.means)]
            if prefers_curve:
                row = np.append(1, direct.terms(levels))
                effects = np.array([row @ direct.effects])
                covariance = np.array([[row @ direct.covariance @ row]])
            else:
                effects, covariance = _chained_effects(chained, fold_levels, self._step_responses[:, :setting_count])
            effects[0] += np.nan_to_num(correction, neginf=0)
            covariance[0, 0] += final_effects @ wander @ final_effects
            if not prefers_curve:
                yield _Scenario(best.scale, effects, covariance, conditions_fixed)
            # This one starts from the same level, but its effects of the settings owe nothing to the dynamics.
            yield _Scenario(
                scale=best.scale,
                effects=np.append(effects[0], direct.effects[1:]),
                covariance=block_diag(covariance[0, 0], direct.covariance[1:, 1:]),
                conditions_fixed=conditions_fixed,
                terms=partial(_change_in_terms, direct, levels),
            )


def _change_in_terms(response: Response, levels: Array, moves: Array) -> Array:
    moved = levels + np.pad(moves, ((0, 0), (0, len(levels) - moves.shape[1])))
    return np.asarray(response.terms(moved) - response.terms(levels))


def _seem_controlled(response: Response, dynamics: Dynamics, step_responses: Array) -> Array:
    """Tell which settings seem to push the target one way at first, by way of the responders, and then take it back.

    That is how a control loop looks: the responder moved first, and the setting reacted. History then shows the
    upsets that the setting cancelled, and next to nothing of what it does.
    """
    is_responder = np.arange(len(response.means)) >= dynamics.responders.start
    first_moves = dynamics.step_responses(1)[:, : step_responses.shape[1]] * is_responder
    first_effects = first_moves @ response.effects[1:]  # (folds, settings)
    final_effects = step_responses.mean(axis=0) @ response.effects[1:]
    mean_moves = first_moves.mean(axis=0)
    covariance = mean_moves @ response.covariance[1:, 1:] @ mean_moves.T + jackknife_covariance(first_effects)
    standard_errors = np.sqrt(np.diag(covariance).clip(0))
    # This is how far the first effect lies outside the range from zero to twice the final effect.
    excess = abs(first_effects.mean(axis=0) - final_effects) - abs(final_effects)
    return np.asarray(excess > np.maximum(_MATERIAL * abs(final_effects), _SIGNIFICANT * standard_errors))


def _chained_effects(response: Response, final_levels: Array, step_responses: Array) -> tuple[Array, Array]:
    """Compose the dynamics with a response, to give a scenario's effects and their covariance.

    `final_levels` is (folds, columns), and `step_responses` is (folds, settings, columns).
    """
    terms = np.zeros((len(final_levels), 1 + step_responses.shape[1], len(response.effects)))
    terms[:, 0, 0] = 1
    terms[:, 0, 1:] = final_levels - response.means
    terms[:, 1:, 1:] = step_responses
    mean = terms.mean(axis=0)
    covariance = mean @ response.covariance @ mean.T + jackknife_covariance(terms @ response.effects)
    return mean @ response.effects, covariance
