"""This module holds the samples that a radial basis function network must fit, and evaluates networks on them.

MOFA is the multi-objective genetic algorithm that proposes the networks. The lab bias is a running mean of a model's
residuals, with the gain `bias_gain`, and an *innovation* is the part of a value that this mean does not predict.
"""

from dataclasses import dataclass

import numpy as np

from agent.models.lab_bias import LabBiasFilter
from agent.models.rbf.linear_path import ForwardErrors
from agent.models.rbf.rbf_network import RbfNetwork, fit_weights
from agent.records import Array

MAX_NEURONS = 30
SHRINKAGE = 0.03  # the ridge on the output weights, as a multiple of the noise variance
FITTED_SHARE = 0.75  # of the samples. The rest are for validation
_ACTIVATION_THRESHOLD = 0.5  # above which a sample counts towards a neuron's local error
_MAX_PARAMETERS = 1200  # which keeps a Levenberg–Marquardt step to about a tenth of a second
_SAMPLES_PER_NEURON = 5  # at least


@dataclass(frozen=True, eq=False)
class Individual:
    """This is a member of MOFA's population: an evaluated network. Its objectives are `neurons` and `error`."""

    network: RbfNetwork
    weights: Array  # (neurons,)
    residuals: Array  # on the fitted samples
    error: float  # NRMSE on the validation samples

    @property
    def neurons(self) -> int:
        return len(self.network)


class DesignProblem:
    """This evaluates networks: it fits their output weights to the earlier samples, and validates them on the later.

    Both steps work on the innovations that the lab bias leaves. With a `fitted_share` of 1, as in the paper, a
    network is validated on the samples that it was fitted to.
    """

    def __init__(
        self,
        points: Array,
        values: Array,
        regimes: Array | None = None,
        bias_gain: float | None = 0.0,
        shrinkage: float = SHRINKAGE,
        fitted_share: float = FITTED_SHARE,
        forward_errors: ForwardErrors | None = None,
    ) -> None:
        """`points` is (n, features), roughly within [0, 1] and in time order. `values` and `regimes` are (n,).

        A linear path's `forward_errors` take the place of the lab bias.
        """
        if regimes is None:
            regimes = np.zeros(len(values), int)
        fitted = round(fitted_share * len(values))
        self.bias_gain = bias_gain
        self.shrinkage = shrinkage
        self._all_points = points
        self._all_values = values
        self._all_regimes = regimes
        self._forward_errors = forward_errors
        self._all_bias_filter = forward_errors or LabBiasFilter(regimes, bias_gain)
        self._all_targets = self._all_bias_filter.innovations(values / (values.std() or 1))
        self._validation = slice(fitted if fitted < len(values) else 0, None)

        # The public arrays are of the fitted samples alone.
        self.points = points[:fitted]
        self.targets = self._all_targets[:fitted]  # the innovations of the lab values, in their standard deviations
        self.bias_filter = forward_errors or LabBiasFilter(regimes[:fitted], bias_gain)
        self.centroid: Array = self.points.mean(axis=0)
        self.dimensions = len(self.centroid)
        # For points that fill a cube evenly, this is the cube's diagonal. Radii are drawn in proportion to it.
        self.extent = float(np.sqrt(12 * self.points.var(axis=0).sum())) or 1.0
        limits = fitted // _SAMPLES_PER_NEURON, MAX_NEURONS, _MAX_PARAMETERS // (2 + self.dimensions)
        self.max_neurons = max(2, min(limits))

    def with_all_fitted(self) -> "DesignProblem":
        """Return the same problem with no samples set aside for validation."""
        return DesignProblem(
            self._all_points,
            self._all_values,
            self._all_regimes,
            self.bias_gain,
            self.shrinkage,
            fitted_share=1,
            forward_errors=self._forward_errors,
        )

    def evaluate(self, network: RbfNetwork) -> Individual:
        """Fit the network's output weights, and measure its validation error."""
        fitted = len(self.points)
        activations = self._all_bias_filter.innovations(network.activations(self._all_points))
        weights, _ = fit_weights(activations[:, :fitted], self.targets, self.shrinkage)
        residuals = self._all_targets - weights @ activations
        error = float(np.sqrt(np.mean(residuals[self._validation] ** 2)))
        return Individual(network, weights, residuals[:fitted], error)

    def local_errors(self, individual: Individual) -> Array:
        """Return each neuron's local error: the summed absolute residuals of the samples that activate it."""
        is_active = individual.network.activations(self.points) > _ACTIVATION_THRESHOLD
        errors: Array = is_active @ np.abs(individual.residuals)
        return errors
