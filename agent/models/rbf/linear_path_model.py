"""This module serves estimates from a designed RBF network that has a linear path."""

import numpy as np

from agent.models.contract import Examples, Inputs, Prediction
from agent.models.kelm.cos_mkelm import OUTLIER_THRESHOLD
from agent.models.kelm.kernel_machine import KernelMachine
from agent.models.kelm.warped_output import WarpedOutput
from agent.models.rbf.linear_path import LinearPath
from agent.models.rbf.rbf_model import RbfRecipe
from agent.records import Array

MEMORY = 500  # lab results


class LinearPathModel:
    """This model keeps a recipe's centres and radii, and updates its weights and its drift at each lab result.

    It is Bayesian linear regression on the linear features and the neurons' outputs, solved in its dual form.
    """

    reads_tags = True
    fills_gaps = False

    def __init__(self, recipe: RbfRecipe, path: LinearPath) -> None:
        self._recipe = recipe
        self._path = path

    def fit(self, examples: Examples) -> None:
        samples = self._samples(examples.latest(MEMORY))
        self._machine = KernelMachine(self._path.kernel, *samples, MEMORY, OUTLIER_THRESHOLD)
        self._output = WarpedOutput(self._path.warp, self._machine)

    def learn(self, examples: Examples) -> None:
        self._machine.learn(*self._samples(examples))
        self._output = WarpedOutput(self._path.warp, self._machine)

    def predict(self, inputs: Inputs) -> Prediction:
        return self._output.prediction(self._machine.predict(self._points(inputs)))

    def _samples(self, examples: Examples) -> tuple[Array, Array, Array]:
        points = self._points(examples.inputs)
        return points, self._path.warp.forward(examples.values), self._path.kernel.noise_variances(points)

    def _points(self, inputs: Inputs) -> Array:
        recipe = self._recipe
        activations = recipe.network.activations(recipe.features.transform(inputs.windows))
        return self._path.points(inputs, activations.T / np.sqrt(recipe.shrinkage))
