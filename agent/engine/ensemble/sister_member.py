"""This module blends a sister plant's model with the blend of a target's own models, until those have taken over.

The sister's share is found as in Bates and Granger's combination of forecasts: by least squares on the scored results,
here with a ridge that pulls it towards a prior share. The *own blend* is what the estimate would be with no sister.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from msgspec import structs

from agent.engine.ensemble.calibration import ENOUGH_SCORED, Calibration
from agent.engine.ensemble.fitted_models import FittedModels
from agent.engine.ensemble.learner import Learner
from agent.engine.lab.ledger import ScoredResults
from agent.engine.reasons import reason
from agent.engine.target_view import OWN_BLEND, SISTER, TAKEN_OVER_AT, SisterView
from agent.models.contract import Examples, Inputs, Prediction
from agent.models.sister.sister_model import SisterModel
from agent.records import Array, Reason

_PRIOR_SHARE = 0.8
_PRIOR_RESULTS = 2  # The prior share counts for about as much as this many results.
_PROBATION = 5  # scored results, before a sister whose levels are implausible has any share
_HOPELESS = 9  # times the own blend's squared error, above which a sister has no share
_CLEARLY_BETTER = 0.5  # the same for a sister whose levels are implausible, so that luck earns it nothing
_MEMORY = 50  # results
_FIRST_DEVIATION = 0.2  # of an estimate's size, where neither a model nor a lab result gives one
_TINY = 1e-100


class SisterMember:
    """This keeps a sister's model in step with a target's lab results, and gives it its share of the estimate."""

    def __init__(
        self, model: SisterModel, view: SisterView, learner: Learner, estimated_before: tuple[float, float] | None
    ) -> None:
        """`view` says what the sister is. Its score and its share are filled in here.

        `estimated_before` is the span of times that had been estimated before this sister was added.
        """
        self._estimated_before = estimated_before
        self._model = model
        self._view = view
        self._learner = learner
        self._fitted: FittedModels | None = None
        self._taught: Examples | None = None
        self._calibration: Calibration | None = None  # in force at the last update
        self._share = 0.0
        self._scored = 0

    @property
    def failed(self) -> dict[str, str]:
        """The model's error, if it is out of the blend for one. Asking fits nothing."""
        return self._fitted.failed if self._fitted else {}

    def predict(self, inputs: Inputs) -> dict[str, Prediction]:
        """Return the sister's prediction under its name, unless it abstains or has been taken over from."""
        self._update()
        return self._fitted.predict(inputs) if self._fitted else {}

    def combine(self, predictions: Mapping[str, Prediction]) -> Prediction:
        """Blend the sister's prediction with the own blend's, which is absent before the first lab result."""
        sister = predictions[SISTER]
        own = predictions.get(OWN_BLEND)
        if own is None:
            deviation = _FIRST_DEVIATION * abs(sister.mean) if sister.deviation is None else sister.deviation
            return Prediction(sister.mean, deviation)
        share = self._share
        own_deviation = np.asarray(own.deviation)
        sister_deviation = own_deviation if sister.deviation is None else sister.deviation
        # A mixture's variance would let an unlike sister widen the interval greatly, however small its share.
        deviation = share * sister_deviation + (1 - share) * own_deviation
        disagreement = share * (1 - share) * (sister.mean - own.mean)
        return Prediction(share * sister.mean + (1 - share) * own.mean, np.hypot(deviation, disagreement))

    def doubts(self) -> list[Reason]:
        """Say so while the sister has a share in the estimate, and too few of this plant's results have tried it."""
        if self._share and self._scored < ENOUGH_SCORED:
            return [reason("sister_unproved", f"{self._scored} of the first {ENOUGH_SCORED}")]
        return []

    def view(self) -> SisterView:
        """Return what the sister is, and how it stands."""
        self._update()
        return structs.replace(self._view, share=self._share, scored=self._scored)

    def past_estimates(self, scored: ScoredResults) -> Array:
        """Return this sister's estimates of these results. It is NaN where it gave none, or an earlier sister did."""
        estimates = scored.models.get(SISTER, np.full(len(scored), np.nan))
        if self._estimated_before is None:
            return estimates
        first, last = self._estimated_before
        return np.where((first <= scored.times) & (scored.times <= last), np.nan, estimates)

    def _update(self) -> None:
        """Teach the model and work out its share again, if the target's results have changed."""
        learner = self._learner
        if learner.calibration() is self._calibration:
            return
        self._calibration = learner.calibration()
        rows = learner.ledger.learned(learner.known_by)
        if len(rows) >= TAKEN_OVER_AT:
            self._fitted = None
            self._taught = None
            self._share = 0.0
            return
        self._teach(learner.examples(rows))
        scored = learner.ledger.scored(learner.known_by)
        scored = replace(scored, models=scored.models | {SISTER: self.past_estimates(scored)})
        self._scored = int(np.isfinite(scored.models[SISTER]).sum())
        if self.failed:
            self._share = 0.0
        elif len(rows):
            fading = 1 - (len(rows) / TAKEN_OVER_AT) ** 2
            self._share = fading * earned_share(scored, self._model.seems_alike)
        else:
            self._share = 1.0

    def _teach(self, examples: Examples) -> None:
        """Add the examples that are new, or fit the model afresh if any that it knows has changed."""
        taught = self._taught
        self._taught = examples
        if not self._fitted or self.failed or taught is None or not _are_same(examples[: len(taught)], taught):
            self._fitted = FittedModels({SISTER: self._model}, examples)
        elif len(examples) > len(taught):
            self._fitted.learn(examples[len(taught) :])


def earned_share(scored: ScoredResults, seems_alike: bool) -> float:
    """Return the sister's share, from 0 to 1, by the results that both it and the own blend have estimated."""
    unknown = np.full(len(scored), np.nan)
    sister_errors = scored.models.get(SISTER, unknown) - scored.values
    own_errors = scored.models.get(OWN_BLEND, unknown) - scored.values
    both = np.isfinite(sister_errors + own_errors)
    count = int(both.sum())
    prior_share = _PRIOR_SHARE if seems_alike else 0.0
    if count < (1 if seems_alike else _PROBATION):
        return prior_share

    sister_errors = sister_errors[both]
    own_errors = own_errors[both]
    recency = np.exp(np.arange(1 - count, 1) / _MEMORY)
    sister_loss = np.average(sister_errors**2, weights=recency)
    own_loss = np.average(own_errors**2, weights=recency)
    if sister_loss > (_HOPELESS if seems_alike else _CLEARLY_BETTER) * own_loss:
        return 0.0
    ridge = _PRIOR_RESULTS * min(sister_loss, own_loss) + _TINY
    gaps = own_errors - sister_errors
    share = (recency @ (gaps * own_errors) + ridge * prior_share) / (recency @ gaps**2 + ridge)
    return float(np.clip(share, 0, 1))


def _are_same(one: Examples, other: Examples) -> bool:
    return (
        np.array_equal(one.inputs.times, other.inputs.times)
        and np.array_equal(one.inputs.regimes, other.inputs.regimes)
        and np.array_equal(one.values, other.values)
        and np.array_equal(one.inputs.windows, other.inputs.windows, equal_nan=True)
    )
