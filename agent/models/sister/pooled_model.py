"""This module learns a sister's lab results and this plant's as one set, with recipes that were tuned on the sister's.

The sister's results count as older than any of this plant's, and as regimes of their own. So the models take from them
how the tags act on the target, and take the lab bias and the drift from this plant alone.
"""

from typing import Self

import numpy as np
from msgspec import Struct

from agent.models.contract import Budget, Examples, Inputs, Model, Prediction
from agent.models.kelm import tuning
from agent.models.kelm.tuning import Tuning
from agent.records import Array

_MOST_SCORED = 100  # of the sister's newest results, on which its models are compared
_POWER = 2  # of a model's inverse squared error, to which its weight is proportional
_FIRST_REGIME = -(2**40)  # below the number of any regime of this plant
_TINY = 1e-100


class SisterResults(Struct, frozen=True):
    """These are a sister's learned lab results, with the recipes and the weights of the models that suit them."""

    examples: Examples
    tuning: Tuning
    weights: dict[str, float]  # by model name

    @classmethod
    def of(cls, examples: Examples) -> Self:
        """Tune the models on a sister's examples, and weigh them. This takes some seconds."""
        inputs = examples.inputs
        times = inputs.times - inputs.times.max()
        regimes = _FIRST_REGIME - np.unique(inputs.regimes, return_inverse=True)[1]
        examples = Examples(Inputs(inputs.windows, times, regimes), examples.values)
        tuned = tuning.tune(examples, None, Budget(steps=tuning.STEPS))
        losses = {name: _prequential_loss(model, examples) for name, model in tuned.models().items()}
        least = min(losses.values())
        return cls(examples, tuned, {name: (least / loss) ** _POWER for name, loss in losses.items()})


class PooledModel:
    """This model is a weighted mean of the sister's models, each fitted to both plants' results."""

    reads_tags = True
    fills_gaps = True

    def __init__(self, sister: SisterResults) -> None:
        self._sister = sister

    def fit(self, examples: Examples) -> None:
        self._models = self._sister.tuning.models()
        for model in self._models.values():
            model.fit(self._sister.examples)
        self.learn(examples)

    def learn(self, examples: Examples) -> None:
        if len(examples):
            for model in self._models.values():
                model.learn(examples)

    def predict(self, inputs: Inputs) -> Prediction:
        predictions = {name: found for name, model in self._models.items() if (found := model.predict(inputs))}
        weights = self._sister.weights
        means = {name: prediction.mean for name, prediction in predictions.items()}
        deviations = {name: each.deviation for name, each in predictions.items() if each.deviation is not None}
        return Prediction(_weighted_mean(means, weights), _weighted_mean(deviations, weights))


def _weighted_mean(columns: dict[str, Array], weights: dict[str, float]) -> Array:
    mean: Array = np.average(list(columns.values()), axis=0, weights=[weights[name] + _TINY for name in columns])
    return mean


def _prequential_loss(model: Model, examples: Examples) -> float:
    """Return the model's mean squared error on the newest examples, each predicted before it is learned."""
    first = max(len(examples) // 2, len(examples) - _MOST_SCORED)
    model.fit(examples[:first])
    errors = []
    for row in range(first, len(examples)):
        example = examples[row : row + 1]
        if prediction := model.predict(example.inputs):
            errors.append(prediction.mean[0] - example.values[0])
        model.learn(example)
    return float(np.mean(np.square(errors))) + _TINY
