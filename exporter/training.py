"""This module trains a network twice.

The first run, on the earlier results, finds when to stop and how good the network is. The second, on all the results,
gives the network that is shipped.
"""

import copy
import math
import time
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch

from agent.records import Array
from exporter.dataset import Dataset
from exporter.networks.ensemble import EnsembleNetwork, seeded, train_epochs
from exporter.networks.explanation import attention, sensitivity
from exporter.networks.onnx_graph import to_onnx
from exporter.recipe import BATCH, Recipe
from exporter.trial import Progress, Split, Trial, ignore_progress, losses

# Early stopping waits for the longer of these.
_PATIENCE_EPOCHS = 8
_PATIENCE_STEPS = 100  # a small record's epoch is only a step or two
_SAMPLED_RESULTS = 128  # enough to know the training error by
_UNDERFIT = 1.1  # times the linear path's training error
_IMPROVEMENT = 0.998  # a loss below this share of the least so far restarts the wait


def gpu_or_cpu() -> str:
    """Return PyTorch's name for this machine's accelerator, or "cpu" if it has none."""
    found = torch.accelerator.current_accelerator(check_available=True)
    return found.type if found else "cpu"


class _EpochScores(NamedTuple):
    """These are the scores of a network after one epoch."""

    training_rmse: float
    validation_rmse: float
    seconds: float
    loss: float  # on validation, of the best mixture there
    overall_loss: float  # on validation and test, of the best mixture there
    overall_share: float  # the share of the linear path in that mixture


def run_trial(dataset: Dataset, recipe: Recipe, gpu: bool = False, progress: Progress = ignore_progress) -> Trial:
    """Train on the earlier results with early stopping, and score the best epoch on the later ones."""
    started = time.thread_time()
    steps = dataset.steps_for(recipe)
    split = Split.chronological(dataset, steps)
    windows = dataset.filled(steps, dataset.gaps(split.fitted))
    patience = max(_PATIENCE_EPOCHS, _PATIENCE_STEPS // math.ceil(split.fitted / BATCH))
    history: list[_EpochScores] = []
    least_loss = math.inf
    improved_at = 0
    with seeded(recipe.seed):
        size = recipe.size(len(dataset))
        device = gpu_or_cpu() if gpu else "cpu"
        run = train_epochs(windows[: split.fitted], dataset.values[: split.fitted], recipe, size, device)
        for epoch, network in enumerate(islice(run, recipe.epochs + 1)):
            mixture, scores = _score_epoch(network, dataset, windows, split, started)
            history.append(scores)
            if scores.loss < _IMPROVEMENT * least_loss:
                improved_at = epoch
            if scores.loss < least_loss or epoch == 0:
                least_loss = scores.loss
                stopped_at = epoch
                best = copy.deepcopy(mixture)
            if epoch - improved_at >= patience:
                break
            progress(max(epoch / recipe.epochs, epoch / (epoch + 2 * patience)))
        training_curve, validation_curve, seconds, _, overall, shares = np.array(history).T
        later = windows[split.validation_from :]
        return Trial(
            recipe=recipe,
            split=split,
            weights=sum(weight.numel() for weight in best.body.parameters()),
            training_curve=training_curve,
            validation_curve=validation_curve,
            seconds=seconds,
            stopped_at=stopped_at,
            final_epochs=int(overall.argmin()),
            final_share=float(shares[overall.argmin()]),
            estimates=best.predict(later),
            graph=to_onnx(best, steps),
            attention=attention(best, later),
            sensitivity=sensitivity(best, later),
        )


def _score_epoch(
    network: EnsembleNetwork, dataset: Dataset, windows: Array, split: Split, started: float
) -> tuple[EnsembleNetwork, _EpochScores]:
    """Score each mixture of the network's two kinds of member. Return the best on validation, and the scores."""
    sample = slice(0, split.fitted, 1 + split.fitted // _SAMPLED_RESULTS)
    training_values = dataset.values[sample]
    training_parts = network.predict_parts(windows[sample])
    later_parts = network.predict_parts(windows[split.validation_from :])

    def training_rmse(mixture: EnsembleNetwork) -> float:
        return _rmse(mixture.mix(*training_parts) - training_values)

    # A mixture that has learned little is close to a constant, which can win by luck on a quiet stretch.
    underfit_above = _UNDERFIT * _rmse(training_parts[0] - training_values)
    first, *others = network.mixtures
    mixtures = [first, *(mixture for mixture in others if training_rmse(mixture) <= underfit_above)]
    table = np.array([losses(dataset, split, mixture.mix(*later_parts)) for mixture in mixtures])
    best_on_validation, best_overall = (mixtures[row] for row in table.argmin(axis=0))
    loss, overall_loss = table.min(axis=0)
    later_residuals = best_on_validation.mix(*later_parts) - dataset.values[split.validation_from :]
    return best_on_validation, _EpochScores(
        training_rmse=training_rmse(best_on_validation),
        validation_rmse=_rmse(later_residuals[: split.validation_size]),
        seconds=time.thread_time() - started,
        loss=loss,
        overall_loss=overall_loss,
        overall_share=best_overall.linear_share,
    )


def _rmse(residuals: Array) -> float:
    return float(np.sqrt(np.mean(residuals**2)))


def train_on_all(
    dataset: Dataset, trial: Trial, gpu: bool = False, progress: Progress = ignore_progress
) -> EnsembleNetwork:
    """Train the trial's network again on every result, as the newest are most like what the gateway will meet."""
    recipe = trial.recipe
    with seeded(recipe.seed):
        windows = dataset.filled(dataset.steps_for(recipe))
        size = recipe.size(len(dataset))
        run = train_epochs(windows, dataset.values, recipe, size, gpu_or_cpu() if gpu else "cpu")
        network = next(run)
        for epoch, _ in enumerate(islice(run, trial.final_epochs)):
            progress(epoch / trial.final_epochs)
    network.body.cpu()
    return replace(network, linear_share=trial.final_share)
