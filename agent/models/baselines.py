"""The linear model that every other is scored beside."""

import numpy as np
from scipy.linalg import solve

from agent.models.contract import Examples, Inputs, Prediction
from agent.records import Array
from agent.signals.lags import edges_within, span_means

_EDGES = (0, 1, 7, 31, 90)
_RIDGE = 3.0


class Linear:
    """Ridge regression on a few spans of each tag."""

    def fit(self, examples: Examples) -> None:
        means = np.ma.masked_invalid(_means(examples.inputs))
        self._centre, spread = means.mean(axis=0).filled(0), means.std(axis=0).filled(0)
        self._gain = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 1e-9)
        self._gram = np.diag([*np.full(len(spread), _RIDGE), 0])
        self._moments = np.zeros(len(spread) + 1)
        self.learn(examples)

    def learn(self, examples: Examples) -> None:
        features = self._features(examples.inputs)
        self._gram += features.T @ features
        self._moments += features.T @ examples.values
        self._weights = solve(self._gram, self._moments, assume_a="pos")

    def predict(self, inputs: Inputs) -> Prediction:
        return Prediction(self._features(inputs) @ self._weights)

    def _features(self, inputs: Inputs) -> Array:
        scaled = np.nan_to_num((_means(inputs) - self._centre) * self._gain).clip(-5, 5)
        return np.column_stack([scaled, np.ones(len(inputs))])


def _means(inputs: Inputs) -> Array:
    return span_means(inputs.windows, edges_within(inputs.windows.shape[1], _EDGES)).reshape(len(inputs), -1)
