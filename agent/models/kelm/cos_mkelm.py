"""This module is the tuned COS-MKELM: a warped Gaussian process with automatic relevance determination (ARD).

`KelmRecipe` holds the hyperparameters that tuning chose. `CosMkelm` is the model that learns lab results with them.
"""

import numpy as np
from msgspec import Struct, field

from agent.models.contract import Examples, Inputs, Prediction
from agent.models.kelm.kernel import GAP_DEVIATION, Kernel, as_points
from agent.models.kelm.kernel_machine import KernelMachine
from agent.models.kelm.span_features import SpanFeatures
from agent.models.kelm.warp import Warp
from agent.models.kelm.warped_output import WarpedOutput
from agent.records import Array

MEMORY = 1000  # lab results
OUTLIER_THRESHOLD = 6.0  # standard deviations


class KelmRecipe(Struct, frozen=True):
    """This recipe holds everything about one Gaussian process that stays fixed between tunings."""

    features: SpanFeatures
    scales: Array  # (spans, tags) the ARD scales, which are inverse length scales
    # A `name` below is the field's key in stored recipes, which cannot change.
    span_mixing: Array = field(name="mixing")  # (spans, spans) makes neighbouring spans of a tag act alike
    kernel: Kernel
    warp: Warp
    lab_interval: float = field(name="interval")  # the usual seconds between lab results
    theta: Array = field(name="place")  # the hyperparameters in the prior's coordinates, where the next tuning starts
    sensitivity: Array = field(name="slopes")  # (tags, spans, spans) the mean of ∂f/∂xᵢ · ∂f/∂xⱼ within each tag

    def points(self, inputs: Inputs) -> Array:
        """Return the rows that the kernel takes, (n, FEATURES + spans × tags)."""
        features, imputation_variances = self.features.of(inputs)
        scaled = self.scale(features).reshape(len(inputs), -1)
        points = as_points(inputs.times / self.lab_interval, inputs.regimes, scaled)
        if imputation_variances is not None:
            points[:, GAP_DEVIATION] = self._gap_deviations(imputation_variances)
        return points

    def scale(self, features: Array) -> Array:
        """Apply the ARD scales and mix the spans. The shape, (n, spans, tags), and the precision stay as they are."""
        scaled: Array = self.span_mixing.astype(features.dtype) @ (features * self.scales.astype(features.dtype))
        return scaled

    def samples(self, examples: Examples) -> tuple[Array, Array, Array]:
        """Return the points, warped values and noise variances that a kernel machine learns."""
        points = self.points(examples.inputs)
        return points, self.warp.forward(examples.values), self.kernel.noise_variances(points)

    def fit_machine(self, examples: Examples, memory: int) -> KernelMachine:
        """Fit a kernel machine to the latest `memory` examples."""
        return KernelMachine(self.kernel, *self.samples(examples.latest(memory)), memory, OUTLIER_THRESHOLD)

    def _gap_deviations(self, imputation_variances: Array) -> Array:
        """Propagate the uncertainty of imputed features to the target, to first order, (n,)."""
        deviations = np.sqrt(imputation_variances).transpose(2, 0, 1)  # (tags, n, spans)
        weights = self.sensitivity * self.features.imputer.span_correlation
        variances = (deviations @ weights * deviations).sum(axis=(0, 2))
        gap_deviations: Array = np.sqrt(np.maximum(variances, 0))
        return gap_deviations


class CosMkelm:
    """This model is the Gaussian process of one recipe, updated online with each lab result."""

    def __init__(self, recipe: KelmRecipe, memory: int = MEMORY, with_deviation: bool = True) -> None:
        """Turn `with_deviation` off to save a triangular solve, which costs more than the rest of a prediction."""
        self.reads_tags = len(recipe.features.tags) > 0
        self.fills_gaps = True
        self._recipe = recipe
        self._memory = memory
        self._with_deviation = with_deviation

    def fit(self, examples: Examples) -> None:
        self._machine = self._recipe.fit_machine(examples, self._memory)
        self._output = WarpedOutput(self._recipe.warp, self._machine)

    def learn(self, examples: Examples) -> None:
        self._machine.learn(*self._recipe.samples(examples))
        self._output = WarpedOutput(self._recipe.warp, self._machine)

    def predict(self, inputs: Inputs) -> Prediction:
        points = self._recipe.points(inputs)
        if not self._with_deviation:
            return self._output.prediction(self._machine.predict(points))
        kernel = self._recipe.kernel
        means, explained = self._machine.predict_with_explained_variance(points)
        return self._output.prediction(means, np.maximum(kernel.prior_variances(points) - explained, kernel.noise))
