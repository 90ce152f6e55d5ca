"""Weights the models by their recent scored error."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from agent.engine.ledger import Record
from agent.engine.view import LAST_LAB
from agent.models.contract import Prediction
from agent.records import Array

MEMORY = 60  # results
PROBATION = 5


@dataclass(frozen=True)
class Blend:
    weights: dict[str, float]

    @classmethod
    def of(cls, record: Record, names: Sequence[str]) -> "Blend":
        """By the inverse cube of squared error, each model compared with the blend on the same results."""
        recency = np.exp(np.arange(1 - len(record), 1) / MEMORY)
        published = (record.estimates - record.values) ** 2
        losses = {}
        for name in names:
            squared = (record.models.get(name, np.full(len(record), np.nan)) - record.values) ** 2
            scored = ~np.isnan(squared)
            if scored.sum() >= PROBATION:
                losses[name] = (recency[scored] @ squared[scored] + 1e-30) / (
                    recency[scored] @ published[scored] + 1e-30
                )
        if not losses:
            return cls({LAST_LAB: 1.0})
        powers = {name: (min(losses.values()) / loss) ** 3 for name, loss in losses.items()}
        return cls({name: float(power / sum(powers.values())) for name, power in powers.items()})

    def combine(self, predictions: Mapping[str, Prediction], lost: float) -> Prediction:
        """The estimate and its spread. `lost` is the share of relevance whose tags are missing or frozen."""
        weights = {name: weight for name, weight in self.weights.items() if name in predictions} or {LAST_LAB: 1.0}
        total = sum(weights.values())
        mean: Array = np.sum([weight * predictions[name].mean for name, weight in weights.items()], axis=0) / total
        doubts = [(weights.get(name, 0) + 1e-6, one.deviation) for name, one in predictions.items()]
        known = [(weight, deviation) for weight, deviation in doubts if deviation is not None]
        spread = sum(weight * deviation for weight, deviation in known) / sum(weight for weight, _ in known)
        return Prediction(mean, np.asarray(spread) * (1 + lost))
