"""This module runs a set of models together, so that one which fails does not stop the others."""

from collections.abc import Mapping

import numpy as np

from agent.models.contract import Examples, Inputs, Model, Prediction

_LONGEST_ERROR = 200  # characters


class FittedModels:
    """Models by name, all taught the same examples. One that raises an error is left out, with the error noted."""

    def __init__(self, models: Mapping[str, Model], examples: Examples) -> None:
        self.models = dict(models)
        self.failed: dict[str, str] = {}  # each failing model's error
        self._teach(examples, from_scratch=True)

    def adopt(self, others: "FittedModels") -> None:
        """Take in models that were fitted to the same examples, in place of those with the same names."""
        for name in others.failed:
            self.models.pop(name, None)
        self.models |= others.models
        self.failed |= others.failed

    def learn(self, examples: Examples) -> None:
        self._teach(examples, from_scratch=False)

    def predict(self, inputs: Inputs) -> dict[str, Prediction]:
        """Return the prediction of each model that gives one."""
        predictions = {name: self.predict_by(name, inputs) for name in self.models}
        return {name: prediction for name, prediction in predictions.items() if prediction}

    def predict_by(self, name: str, inputs: Inputs) -> Prediction | None:
        """Return one model's prediction, or None if it abstains or fails."""
        try:
            prediction = self.models[name].predict(inputs)
        except Exception as error:
            self._note_failure(name, error)
            return None
        if prediction and not all(part is None or np.isfinite(part).all() for part in prediction):
            self.failed[name] = "it gave no number"
            return None
        self.failed.pop(name, None)
        return prediction

    def _teach(self, examples: Examples, from_scratch: bool) -> None:
        for name, model in list(self.models.items()):
            try:
                (model.fit if from_scratch else model.learn)(examples)
            except Exception as error:
                self._note_failure(name, error)
                del self.models[name]  # It may be half taught, so it stays out until the next fit.

    def _note_failure(self, name: str, error: Exception) -> None:
        self.failed[name] = f"{type(error).__name__}: {error}"[:_LONGEST_ERROR]
