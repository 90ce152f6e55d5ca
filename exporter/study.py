"""This module ranks the trials on one dataset, scores them, and says whether the best is worth deploying."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from agent.models.bundle import Bundle
from agent.records import Array
from agent.reports.accuracy import ErrorMetrics, error_metrics
from agent.reports.backtest.bundle_verdicts import BundleVerdict
from exporter.bundling import FilePath, pack_bundle, save_bundle
from exporter.dataset import Dataset
from exporter.networks.scaling import with_linear_path
from exporter.trial import Progress, Trial, ignore_progress, losses, with_lab_bias
from exporter.trial_backtest import backtest_trial

LAST_LAB = "last lab result"
LINEAR = "linear model"


@dataclass(frozen=True)
class Score:
    """These are one model's errors on the test results, which played no part in fitting or early stopping."""

    name: str
    estimates: Array  # with the lab bias that a gateway adds
    served: ErrorMetrics  # with that bias
    alone: ErrorMetrics  # without that bias


@dataclass(frozen=True)
class Study:
    """This is the outcome of an experiment: its trials, their scores, and the verdict on the best."""

    dataset: Dataset
    trials: tuple[Trial, ...]
    gpu: bool = False
    _verdicts: list[BundleVerdict] = field(default_factory=list, init=False, repr=False)  # a cache of one

    @cached_property
    def ranked(self) -> list[Trial]:
        """Return the trials, best first, by their loss on the validation and test results together."""
        return sorted(self.trials, key=lambda trial: losses(self.dataset, trial.split, trial.estimates).overall)

    @property
    def best(self) -> Trial:
        return self.ranked[0]

    @cached_property
    def scores(self) -> list[Score]:
        """Return the score of each trial, best first, and then of the linear model and the last lab result."""
        dataset = self.dataset
        split = self.best.split
        windows = dataset.filled(dataset.steps_for(self.best.recipe), dataset.gaps(split.fitted))
        scaling = with_linear_path(windows[: split.fitted], dataset.values[: split.fitted])
        named = [(trial.recipe.name, trial.estimates) for trial in self.ranked]
        named.append((LINEAR, scaling.apply(windows[split.validation_from :])[1]))
        last_lab = _last_lab(dataset)
        scores = [self._score(name, with_lab_bias(dataset, estimates), estimates) for name, estimates in named]
        return [*scores, self._score(LAST_LAB, last_lab, last_lab)]

    @property
    def worth_deploying(self) -> bool:
        """Tell whether the best network improves the gateway's blend."""
        return self.backtest().improves

    @property
    def verdict(self) -> str:
        """Say whether the best network is worth deploying, and give the evidence."""
        found = self.backtest()
        return f"{'Worth' if found.improves else 'Not worth'} deploying: {found.answer}. {found.evidence}"

    def backtest(self, progress: Progress = ignore_progress) -> BundleVerdict:
        """Find whether the best trial's network improves the blend on the test results. Only the first call is slow."""
        if not self._verdicts:
            self._verdicts.append(backtest_trial(self.dataset, self.best, progress))
        return self._verdicts[0]

    def save_bundle(self, place: FilePath, trial: Trial | None = None, progress: Progress = ignore_progress) -> Bundle:
        """Train the best trial's network, or the given trial's, on every result, and write its bundle."""
        from exporter.networks.onnx_graph import to_onnx
        from exporter.training import train_on_all

        trial = trial or self.best
        network = train_on_all(self.dataset, trial, self.gpu, progress)
        steps = self.dataset.steps_for(trial.recipe)
        description = f"{trial.recipe.name} ({trial.weights:,} weights, seed {trial.recipe.seed})"
        newest = self.dataset.filled(steps)[-1:]
        estimate = float(network.predict(newest)[0])
        content = pack_bundle(self.dataset, to_onnx(network, steps), description, newest[0], estimate)
        return save_bundle(content, place)

    def _score(self, name: str, served: Array, alone: Array) -> Score:
        lab = self.dataset.values[self.best.split.test_from :]
        return Score(
            name, served[-len(lab) :], error_metrics(lab, served[-len(lab) :]), error_metrics(lab, alone[-len(lab) :])
        )


def _last_lab(dataset: Dataset) -> Array:
    """Return for each sample the value of the newest earlier one that had been reported, or NaN if there was none."""
    earliest_later_report = np.minimum.accumulate(dataset.reported[::-1])[::-1]
    known = np.minimum(earliest_later_report.searchsorted(dataset.sampled, side="right"), np.arange(len(dataset)))
    last: Array = np.append(np.nan, dataset.values)[known]
    return last
