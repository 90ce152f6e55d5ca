"""This module is the part of a tuned RBF model that bypasses the neurons: a linear regression, and drift.

Both are a Gaussian process. So the neurons need only explain what is curved, and a lab result's age is allowed for.
"""

import numpy as np
from msgspec import Struct
from scipy.linalg import cholesky, solve_triangular

from agent.models.contract import Examples, Inputs
from agent.models.kelm.kernel import Kernel, as_points
from agent.models.kelm.warp import Warp
from agent.models.rbf.projection import FeatureProjection
from agent.records import Array


class ForwardErrors:
    """This filter gives the error of predicting each value from those that were reported before it was sampled.

    It is linear, so a least-squares fit can be made on its output, as on a `LabBiasFilter`'s.
    """

    def __init__(self, covariance: Array, known: Array) -> None:
        """`covariance` is that of the values, (n, n). Value i may draw on the first `known[i]` of them."""
        factor = cholesky(covariance, lower=True)
        # The values are the factor times independent shocks. An error is the part made by the shocks not yet known.
        unknown = np.where(np.arange(len(known)) >= known[:, None], factor, 0)
        variances = np.vecdot(unknown, unknown)
        # The first results, and those after a gap, are hard to predict for any network, so they weigh less.
        weights = np.sqrt(np.minimum(np.median(variances) / variances, 1))
        self._matrix = solve_triangular(factor, unknown.T * weights, trans="T", lower=True)

    def innovations(self, residuals: Array) -> Array:
        """Return the errors, (..., m), of the first m values. Each depends only on those before it."""
        count = residuals.shape[-1]
        errors: Array = residuals @ self._matrix[:count, :count]
        return errors


class LinearPath(Struct, frozen=True):
    """This recipe holds the linear path's features, and the variances and time constants of its drift."""

    features: FeatureProjection  # scaled so that each one's weight has a prior variance of 1
    kernel: Kernel  # with no curved term
    warp: Warp  # of the target
    lab_interval: float  # the usual seconds between lab results

    def points(self, inputs: Inputs, *more_features: Array) -> Array:
        """Return the rows that the kernel takes. `more_features` are (n, any), and get weights of their own."""
        features = np.hstack([self.features.centred(inputs.windows), *more_features])
        return as_points(inputs.times / self.lab_interval, inputs.regimes, features)

    def forward_errors(self, examples: Examples) -> ForwardErrors:
        """Return the filter that leaves what this path cannot predict of the examples, which are in time order."""
        points = self.points(examples.inputs)
        covariance = self.kernel(points, points) + np.diag(self.kernel.noise_variances(points))
        known = np.arange(len(examples))
        if examples.reported is not None:
            reported_by_then = np.maximum.accumulate(examples.reported).searchsorted(examples.inputs.times, "right")
            known = np.minimum(known, reported_by_then)
        return ForwardErrors(covariance, known)
