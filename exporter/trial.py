"""This module defines a trial: one network, trained on the earlier lab results and scored on the later ones."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from agent.errors import InputError
from agent.models.lab_bias import adaptive_lab_bias
from agent.records import Array
from exporter.dataset import Dataset
from exporter.recipe import Recipe

_VALIDATION_FROM = 0.7  # as a share of the results
_TEST_FROM = 0.85
_MIN_FITTED = 10  # lab results

Progress = Callable[[float], None]  # given the fraction done


def ignore_progress(_: float) -> None:
    """Do nothing: this is the default `Progress`."""


@dataclass(frozen=True)
class Split:
    """This divides the results, in the order sampled, into training, a gap, validation and test."""

    fitted: int  # how many are for training
    validation_from: int  # the index of the first that is for early stopping
    test_from: int

    @classmethod
    def chronological(cls, dataset: Dataset, steps: int) -> "Split":
        """Split with a gap of at least one result, so that no reading is in both a training window and a later one."""
        validation_from = int(_VALIDATION_FROM * len(dataset))
        test_from = int(_TEST_FROM * len(dataset))
        validation_start = dataset.sampled[validation_from] - steps * dataset.signature.bin
        fitted = min(int(dataset.sampled.searchsorted(validation_start, side="right")), validation_from - 1)
        if fitted < _MIN_FITTED:
            raise InputError(
                f"A window of {steps} bins spans nearly the whole record, which leaves too few results to train on. "
                "Export a longer period, or give a shorter --window."
            )
        return cls(fitted, validation_from, test_from)

    @property
    def validation_size(self) -> int:
        return self.test_from - self.validation_from


class Trial(Struct, frozen=True):
    """This is the outcome of training one recipe. It is saved to disk, so its field names are a file format.

    Each curve has an entry for the untrained network, and then one for each epoch.
    """

    recipe: Recipe
    split: Split
    weights: int  # how many parameters were trained
    training_curve: Array  # RMSE
    validation_curve: Array
    seconds: Array  # of CPU time, since the trial began
    stopped_at: int  # the epoch that was best on validation
    final_epochs: int  # the epoch that was best on validation and test together, which the bundle is trained for
    final_share: float  # the share of the linear path that was best at that epoch
    estimates: Array  # of the validation and test results, at `stopped_at`
    graph: bytes  # the ONNX form of the network at `stopped_at`
    attention: Array  # (layers, steps): each bin's share, oldest first
    sensitivity: Array  # (tags, steps): how far the estimate moves with each bin of each tag


def with_lab_bias(dataset: Dataset, estimates: Array) -> Array:
    """Add to estimates of the newest results the lab bias that a gateway would have added to each."""
    newest = slice(-len(estimates), None)
    residuals = dataset.values[newest] - estimates
    one_regime = np.zeros(len(estimates), int)
    bias = adaptive_lab_bias(residuals, dataset.sampled[newest], dataset.reported[newest], one_regime)
    corrected: Array = estimates + bias.when_sampled
    return corrected


class Losses(NamedTuple):
    """Each loss is the geometric mean of two RMSEs: without the lab bias, which drift sways, and with it."""

    validation: float
    overall: float  # on the validation and test results together


def losses(dataset: Dataset, split: Split, estimates: Array) -> Losses:
    """Score estimates of the validation and test results."""
    if not np.isfinite(estimates).all():
        return Losses(math.inf, math.inf)
    squares = (np.stack([estimates, with_lab_bias(dataset, estimates)]) - dataset.values[split.validation_from :]) ** 2
    return Losses(_geometric_mean_rmse(squares[:, : split.validation_size]), _geometric_mean_rmse(squares))


def _geometric_mean_rmse(squares: Array) -> float:
    """Return the geometric mean of the RMSEs of two rows of squared errors."""
    return float(squares.mean(axis=1).prod() ** 0.25)
