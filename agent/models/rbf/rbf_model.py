"""This module serves estimates from a designed RBF network that has a lab bias, and no linear path."""

from typing import NamedTuple

import numpy as np
from msgspec import Struct, field

from agent.models.contract import Examples, Inputs, Prediction
from agent.models.lab_bias import LabBiasFilter, last_of_each_regime
from agent.models.rbf.linear_path import LinearPath
from agent.models.rbf.projection import FeatureProjection
from agent.models.rbf.rbf_network import RbfNetwork, fit_weights
from agent.records import Array

MEMORY = 2000  # lab results
_BIAS_DECAY_INTERVALS = 10.0  # usual lab intervals: the time constant of the bias while the lab is silent


class RbfRecipe(Struct, frozen=True, omit_defaults=True):
    """This recipe holds everything about an RBF model that stays fixed between redesigns."""

    features: FeatureProjection
    network: RbfNetwork
    # A `name` below is the field's key in stored recipes, which cannot change.
    bias_gain: float | None = field(name="gain")  # of the lab bias filter; None for no bias
    shrinkage: float  # the ridge on the output weights, as a multiple of the noise variance
    linear_path: LinearPath | None = None  # Its drift takes the place of the lab bias.


class _RegimeBias(NamedTuple):
    sampled_at: float  # of the regime's latest result
    latest: float  # the filtered bias after that result
    mean: float  # of all the regime's residuals


class RbfModel:
    """This model keeps a recipe's centres and radii, and refits its output weights and lab bias at each lab result."""

    reads_tags = True
    fills_gaps = False

    _activations: Array  # (neurons, results)
    _values: Array
    _times: Array
    _regimes: Array

    def __init__(self, recipe: RbfRecipe, memory: int = MEMORY) -> None:
        self._recipe = recipe
        self._memory = memory
        self._clear()

    def fit(self, examples: Examples) -> None:
        self._clear()
        self.learn(examples)

    def learn(self, examples: Examples) -> None:
        examples = examples[-self._memory :]
        activations = self._activate(examples.inputs)
        self._activations = np.concatenate([self._activations, activations], axis=1)[:, -self._memory :]
        self._values = np.concatenate([self._values, examples.values])[-self._memory :]
        self._times = np.concatenate([self._times, examples.inputs.times])[-self._memory :]
        self._regimes = np.concatenate([self._regimes, examples.inputs.regimes])[-self._memory :]
        if len(self._values):
            self._refit()

    def predict(self, inputs: Inputs) -> Prediction:
        biases = map(self._bias_at, inputs.regimes.tolist(), inputs.times.tolist())
        return Prediction(self._weights @ self._activate(inputs) + np.fromiter(biases, float))

    def _clear(self) -> None:
        self._activations = np.empty((len(self._recipe.network), 0))
        self._values = np.empty(0)
        self._times = np.empty(0)
        self._regimes = np.empty(0, np.int64)

    def _activate(self, inputs: Inputs) -> Array:
        return self._recipe.network.activations(self._recipe.features.transform(inputs.windows))

    def _refit(self) -> None:
        order = np.argsort(self._times, kind="stable")
        activations = self._activations[:, order]
        values = self._values[order]
        regimes = self._regimes[order]
        bias_filter = LabBiasFilter(regimes, self._recipe.bias_gain)
        scale = values.std() or 1
        targets = bias_filter.innovations(values / scale)
        weights, _ = fit_weights(bias_filter.innovations(activations), targets, self._recipe.shrinkage)
        self._weights = weights * scale
        self._refit_biases(bias_filter, values - self._weights @ activations, self._times[order], regimes)

    def _refit_biases(self, bias_filter: LabBiasFilter, residuals: Array, times: Array, regimes: Array) -> None:
        self._biases: dict[int, _RegimeBias] = {}
        self._new_regime_bias = 0.0
        self._bias_decay_seconds = 0.0  # zero: it does not decay
        gain = self._recipe.bias_gain
        if gain is None:
            return
        self._new_regime_bias = float(residuals.mean())
        if gain and len(times) > 1:
            self._bias_decay_seconds = _BIAS_DECAY_INTERVALS * float(np.median(np.diff(times)))
        filtered = bias_filter.biases(residuals)
        means = LabBiasFilter(regimes, gain=0).biases(residuals)
        for regime, last in last_of_each_regime(regimes).items():
            self._biases[regime] = _RegimeBias(times[last], filtered[last], means[last])

    def _bias_at(self, regime: int, time: float) -> float:
        """Return the lab bias then. While the lab is silent, the latest bias decays to its regime's mean."""
        if regime not in self._biases:
            return self._new_regime_bias
        sampled_at, latest, mean = self._biases[regime]
        remaining = np.exp(-abs(time - sampled_at) / self._bias_decay_seconds) if self._bias_decay_seconds else 1.0
        return float(mean + remaining * (latest - mean))
