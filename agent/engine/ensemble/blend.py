"""This module weights the models by their recent scored error, and by what failed sensors cost each of them now."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from agent.engine.ensemble.bundle_promotion import TCN
from agent.engine.lab.ledger import ScoredResults
from agent.engine.target_view import LAST_LAB
from agent.models.contract import Model, Prediction
from agent.records import Array

_MEMORY = 100  # results
_PROBATION = 5  # scored results, before a model has any weight
_POWER = 9  # of the inverse loss, which is approached as results gather
_HALF_POWER_AT = 25  # results
_UPSET = 16  # No result counts for more than this many times the median squared error.
_EXCURSIONS = 0.95  # Errors up to this quantile always count in full.
_TINY = 1e-100


@dataclass(frozen=True)
class Blend:
    """A weighted mean of models, with each weight proportional to a power of the model's inverse loss."""

    models: Mapping[str, Model]  # for their traits only
    losses: dict[str, float]  # each model's recent squared error
    power: float = 0.0
    usual_spread: float = 0.0
    variance: float = 0.0  # of the recent results

    @classmethod
    def of(cls, scored: ScoredResults, models: Mapping[str, Model]) -> "Blend":
        """Compare each model with the published estimate on the same results, so that a newcomer is judged fairly."""
        squares = {name: (scored.models[name] - scored.values) ** 2 for name in models if name in scored.models}
        squares = {name: column for name, column in squares.items() if np.isfinite(column).sum() >= _PROBATION}
        if not squares:
            # Until any model is tried, a bundle, which was trained elsewhere, counts as much as the last lab result.
            return cls(models, {LAST_LAB: 1.0, TCN: 1.0} if TCN in models else {})
        published = (scored.estimates - scored.values) ** 2 + _TINY
        sample_weights = _sample_weights(published)
        usual = np.average(published, weights=sample_weights)
        losses = {}
        for name, column in squares.items():
            published_on_the_same = sample_weights @ (published * np.isfinite(column))
            losses[name] = float(usual * np.nansum(sample_weights * column) / published_on_the_same + _TINY)
        power = float(_POWER * sample_weights.sum() / (sample_weights.sum() + _HALF_POWER_AT))
        usual_spread = float(np.median(scored.spreads[-_MEMORY:]))
        return cls(models, losses, power, usual_spread, float(scored.values[-_MEMORY:].var()))

    @property
    def weights(self) -> dict[str, float]:
        """The weights while every sensor is healthy."""
        return _weights(self.losses, self.power)

    def combine(self, predictions: Mapping[str, Prediction], lost: float) -> Prediction:
        """Return the blend's estimate and spread. `lost` is the share of relevance in missing or frozen tags."""
        common_deviation = self._common_deviation(predictions, lost)
        losses = {name: loss for name, loss in self.losses.items() if name in predictions}
        if lost:
            added = max(float(np.mean(common_deviation**2)) - self.usual_spread**2, 0)
            losses = {name: loss + self._handicap(self.models[name], added, lost) for name, loss in losses.items()}
        weights = _weights(losses, self.power)
        mean = np.sum([weight * predictions[name].mean for name, weight in weights.items()], axis=0)
        # The variance of a mixture is that of each model, plus their disagreement.
        variance = np.zeros(len(common_deviation))
        for name, weight in weights.items():
            prediction = predictions[name]
            deviation = common_deviation if prediction.deviation is None else prediction.deviation
            variance += weight * (deviation**2 + (prediction.mean - mean) ** 2)
        return Prediction(mean, np.sqrt(variance))

    def _common_deviation(self, predictions: Mapping[str, Prediction], lost: float) -> Array:
        """Return a deviation for the models that give none: that of the first which reads tags and gives one."""
        for name, model in self.models.items():
            if model.reads_tags and name in predictions and (deviation := predictions[name].deviation) is not None:
                return deviation
        fallback: Array = np.asarray(predictions[LAST_LAB].deviation) * (1 + lost)
        return fallback

    def _handicap(self, model: Model, added: float, lost: float) -> float:
        """Return the squared error that the missing tags add to a model, before any lab result can show it."""
        if not model.reads_tags:
            return 0.0
        return added if model.fills_gaps else max(added, lost * self.variance)


def _sample_weights(squares: Array) -> Array:
    """Return how much each result counts: old ones fade, and one upset must not decide alone.

    Exact hits and quiet spells must not decide alone either, or a target that is mostly zero loses its excursions.
    """
    errors = squares[squares > 2 * _TINY]
    most = max(_UPSET * np.median(errors), np.quantile(errors, _EXCURSIONS)) if len(errors) else np.inf
    weights: Array = np.exp(np.arange(1 - len(squares), 1) / _MEMORY) * np.minimum(1, most / squares)
    return weights


def _weights(losses: Mapping[str, float], power: float) -> dict[str, float]:
    if not losses:
        return {LAST_LAB: 1.0}
    least = min(losses.values())
    merits = {name: (least / loss) ** power for name, loss in losses.items()}
    total = sum(merits.values())
    return {name: merit / total for name, merit in merits.items()}
