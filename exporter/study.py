"""This module ranks the trials on one dataset, and scores them beside a linear model and the last lab result."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from agent.models.bundle import Bundle
from agent.records import Array
from agent.reports.accuracy import ErrorMetrics, error_metrics
from agent.reports.backtest.verdict import MIN_SCORED_RESULTS
from agent.reports.formatting import number
from exporter.bundling import FilePath, pack_bundle, save_bundle
from exporter.dataset import Dataset
from exporter.networks.scaling import with_linear_path
from exporter.trial import Progress, Trial, ignore_progress, losses, with_lab_bias

LAST_LAB = "last lab result"
LINEAR = "linear model"
_WORTHWHILE = 0.95  # the network's RMSE must be below this share of each baseline's
_MIN_R2 = 0.1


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
        return not self._shortfall()

    @property
    def verdict(self) -> str:
        """Say whether the best network is worth deploying, and give the evidence."""
        best = self.scores[0].served
        linear = self.scores[-2].served
        last_lab = self.scores[-1].served
        answer = f"Not worth deploying: {self._shortfall()}." if self._shortfall() else "Worth deploying."
        few = " So few results make this a rough guide." if best.count < MIN_SCORED_RESULTS else ""
        return (
            f"{answer} On the newest {best.count:,} lab results its RMSE is {number(best.rmse)}, against "
            f"{number(linear.rmse)} for a linear model and {number(last_lab.rmse)} for the last lab result.{few}"
        )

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

    def _shortfall(self) -> str:
        """Return why the best network is not worth deploying, or an empty string if it is."""
        best = self.scores[0].served
        if best.rmse is None:
            return "the network gives no estimates"
        for baseline in reversed(self.scores[-2:]):
            if baseline.served.rmse is not None and best.rmse >= _WORTHWHILE * baseline.served.rmse:
                return f"the network is not clearly better than the {baseline.name}"
        return "the lab's plain average would do about as well" if (best.r2 or 0) < _MIN_R2 else ""


def _last_lab(dataset: Dataset) -> Array:
    """Return for each sample the value of the newest earlier one that had been reported, or NaN if there was none."""
    earliest_later_report = np.minimum.accumulate(dataset.reported[::-1])[::-1]
    known = np.minimum(earliest_later_report.searchsorted(dataset.sampled, side="right"), np.arange(len(dataset)))
    last: Array = np.append(np.nan, dataset.values)[known]
    return last
