"""This module holds the linear baseline, which every other model is scored beside.

It is what a process engineer would build by hand: a linear regression, corrected by a lab bias.
"""

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from agent.models.contract import Examples, Inputs, Prediction
from agent.models.kelm.span_features import SpanFeatures
from agent.models.lab_bias import LabBiasFilter, last_of_each_regime
from agent.models.ridge import best_ridge
from agent.records import Array
from agent.signals.lags import edges_within

_SPAN_EDGES = (0, 1, 7, 31, 90)  # bins back
_RIDGES = np.logspace(-1, 4, 11)
_FORGETTING_FACTOR = 1 - 1 / 1000  # per lab result
_BIAS_GAIN = 0.2
_BIAS_RESULTS = 30  # the lab bias is filtered from this many of the latest results

# The columns of the table of latest results. A result's row of the design matrix starts at the last.
_TIME, _REGIME, _VALUE, _DESIGN_ROW = range(4)


class LinearBaseline:
    """This model is ridge regression with exponential forgetting on a few spans of each tag, plus a lab bias."""

    reads_tags = True
    fills_gaps = False

    def fit(self, examples: Examples) -> None:
        _, steps, tags = examples.inputs.windows.shape
        edges = edges_within(steps, _SPAN_EDGES)
        self._features = SpanFeatures.fit(examples.inputs.windows, np.arange(tags), edges)
        design = self._design_matrix(examples.inputs)
        columns = design.shape[1]
        self._mean = examples.values.mean()
        ridge, _ = best_ridge(design[:, :-1], examples.values - self._mean, _RIDGES)
        self._penalties = np.append(np.full(columns - 1, ridge), 0)  # the intercept is not penalised
        self._gram = np.zeros((columns, columns))
        self._moments = np.zeros(columns)
        self._latest = np.empty((0, _DESIGN_ROW + columns))
        self._update(design, examples)

    def learn(self, examples: Examples) -> None:
        self._update(self._design_matrix(examples.inputs), examples)

    def predict(self, inputs: Inputs) -> Prediction:
        biases = [self._biases.get(regime, 0.0) for regime in inputs.regimes.tolist()]
        return Prediction(self._mean + self._design_matrix(inputs) @ self._weights + biases)

    def _design_matrix(self, inputs: Inputs) -> Array:
        """Return the features and then a column of ones, (n, spans × tags + 1)."""
        features = self._features.of(inputs)[0].reshape(len(inputs), -1)
        return np.concatenate([features, np.ones((len(inputs), 1))], axis=1)

    def _update(self, design: Array, examples: Examples) -> None:
        values = examples.values - self._mean
        self._update_weights(design, values)
        self._update_biases(np.column_stack([examples.inputs.times, examples.inputs.regimes, values, design]))

    def _update_weights(self, design: Array, values: Array) -> None:
        weighted = design.T * _FORGETTING_FACTOR ** np.arange(len(design))[::-1]
        decay = _FORGETTING_FACTOR ** len(design)
        self._gram = decay * self._gram + weighted @ design
        self._moments = decay * self._moments + weighted @ values
        factor = cho_factor(self._gram + np.diag(self._penalties), overwrite_a=True, check_finite=False)
        self._weights = cho_solve(factor, self._moments, check_finite=False)

    def _update_biases(self, new_rows: Array) -> None:
        """Filter the residuals that the new weights leave on the latest results."""
        latest = np.concatenate([self._latest, new_rows])
        latest = latest[np.argsort(latest[:, _TIME], kind="stable")[-_BIAS_RESULTS:]]
        regimes = latest[:, _REGIME]
        residuals = latest[:, _VALUE] - latest[:, _DESIGN_ROW:] @ self._weights
        biases = LabBiasFilter(regimes, _BIAS_GAIN, average_first=False).biases(residuals)
        self._latest = latest
        self._biases = {regime: float(biases[last]) for regime, last in last_of_each_regime(regimes).items()}
