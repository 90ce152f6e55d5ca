"""Trains a network: once on the earlier results, to learn when to stop and how good it is, and then on them all."""

import copy
import math
import time
from itertools import islice

import numpy as np
import torch

from exporter.dataset import Dataset
from exporter.explanation import attention, sensitivity
from exporter.network import Network, epochs, seeded
from exporter.recipe import BATCH, Recipe
from exporter.trial import Progress, Split, Trial, losses, silent

_PATIENCE_EPOCHS = 8
_PATIENCE_STEPS = 100  # a small record's epoch is only a step or two
_WORTH_WAITING_FOR = 0.998  # of the least loss so far


def gpu_or_cpu() -> str:
    found = torch.accelerator.current_accelerator(check_available=True)
    return found.type if found else "cpu"


def run_trial(dataset: Dataset, recipe: Recipe, gpu: bool = False, progress: Progress = silent) -> Trial:
    started, steps = time.thread_time(), dataset.steps_for(recipe)
    split = Split.of(dataset, steps)
    windows = dataset.filled(steps, dataset.gaps(split.fitted))
    later, validation = windows[split.validation_from :], dataset.values[split.validation_from : split.test_from]
    patience = max(_PATIENCE_EPOCHS, _PATIENCE_STEPS // math.ceil(split.fitted / BATCH))
    rows: list[tuple[float, ...]] = []
    least, improved_at = math.inf, 0
    with seeded(recipe.seed):
        size, device = recipe.size(len(dataset)), gpu_or_cpu() if gpu else "cpu"
        run = epochs(windows[: split.fitted], dataset.values[: split.fitted], recipe, size, device)
        for epoch, (network, training_rmse) in enumerate(islice(run, recipe.epochs + 1)):
            estimates = network.predict(later)
            loss, overall_loss = losses(dataset, split, estimates)
            rmse = float(np.sqrt(np.mean((estimates[: split.validated] - validation) ** 2)))
            rows.append((training_rmse, rmse, time.thread_time() - started, overall_loss))
            improved_at = epoch if loss < _WORTH_WAITING_FOR * least else improved_at
            if loss < least or not epoch:
                least, stopped_at, best, best_estimates = loss, epoch, copy.deepcopy(network), estimates
            if epoch - improved_at >= patience:
                break
            progress(max(epoch / recipe.epochs, epoch / (epoch + 2 * patience)))
        training_curve, validation_curve, seconds, overall = np.array(rows).T
        return Trial(
            recipe=recipe,
            split=split,
            weights=sum(weight.numel() for weight in best.body.parameters()),
            training_curve=training_curve,
            validation_curve=validation_curve,
            seconds=seconds,
            stopped_at=stopped_at,
            final_epochs=int(overall.argmin()),
            estimates=best_estimates,
            attention=attention(best, later),
            sensitivity=sensitivity(best, later),
        )


def train_on_all(dataset: Dataset, trial: Trial, gpu: bool = False, progress: Progress = silent) -> Network:
    """The newest results are the most like what the gateway will meet, so the network that ships learns them too."""
    recipe = trial.recipe
    with seeded(recipe.seed):
        windows, size = dataset.filled(dataset.steps_for(recipe)), recipe.size(len(dataset))
        run = epochs(windows, dataset.values, recipe, size, gpu_or_cpu() if gpu else "cpu")
        network, _ = next(run)
        for epoch, _ in enumerate(islice(run, trial.final_epochs)):
            progress(epoch / trial.final_epochs)
    network.body.cpu()
    return network
