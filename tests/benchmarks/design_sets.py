"""This module builds the ten data sets that the designer is measured on. The last fifth of each is for the test."""

import functools
import time
from dataclasses import dataclass

import numpy as np

from agent.backtest.design import pair_newest, training_examples
from agent.backtest.record_loading import load_record
from agent.engine.lab.ledger import RESULTS_IN_LEDGER
from agent.models.contract import Budget, Examples
from agent.models.kelm.tuning import tune
from agent.models.rbf import designer
from agent.models.rbf.design_problem import DesignProblem
from agent.tables.read_options import ReadOptions
from tests.benchmarks.bench_uci import SETS as UCI
from tests.environment import SHARED, shared_records
from tests.models.kelm.plants import tabular_examples

ROWS = 500


def franke(random):
    """Franke (1979), with noise of a tenth of its deviation."""
    table = random.random((ROWS, 2))
    x, y = 9 * table.T
    hills = 0.75 * np.exp(-((x - 2) ** 2 + (y - 2) ** 2) / 4) + 0.75 * np.exp(-((x + 1) ** 2) / 49 - (y + 1) / 10)
    bumps = 0.5 * np.exp(-((x - 7) ** 2 + (y - 3) ** 2) / 4) - 0.2 * np.exp(-((x - 4) ** 2) - (y - 7) ** 2)
    return table, hills + bumps + 0.03 * random.normal(size=ROWS)


def friedman(random):
    """Friedman (1991), on the five inputs that matter."""
    table = random.random((ROWS, 5))
    a, b, c, d, e = table.T
    return table, 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e + random.normal(size=ROWS)


FUNCTIONS = {"franke": franke, "friedman": friedman}
PLANTS = [plant.name for plant in shared_records()]
NAMES = [*FUNCTIONS, *(UCI if (SHARED / "uci").exists() else ()), *PLANTS]


@dataclass(frozen=True)
class CpuBudget(Budget):
    """Counts this process's own time, so that other work on the machine favours nobody."""

    @classmethod
    def of(cls, seconds):
        return cls(time.process_time() + seconds)

    def spent(self, steps=0):
        return time.process_time() >= self.deadline


@dataclass
class Task:
    examples: Examples
    points: np.ndarray  # of all the examples
    problem: DesignProblem  # on all but the last fifth

    def test_error(self, network, shrinkage=None):
        """NRMSE on the last fifth, with weights fitted to the rest."""
        values, share = self.examples.values, len(designer.without_holdout(self.examples)) / len(self.examples)
        shrinkage = self.problem.shrinkage if shrinkage is None else shrinkage
        whole = DesignProblem(
            self.points, values, self.examples.inputs.regimes, self.problem.bias_gain, shrinkage, share
        )
        return whole.evaluate(network).error

    def plain(self):
        """For the rivals, a table's own inputs on [0, 1]. A record has none, so there they get our features."""
        if self.examples.inputs.windows.shape[1] > 1:
            return self
        older = designer.without_holdout(self.examples)
        points = designer.build_problem(older, None, "paper")[0].transform(self.examples.inputs.windows)
        return Task(self.examples, points, DesignProblem(points[: len(older)], older.values))


def task(name, seed):
    """The seed draws a function's samples and splits a UCI set. A record stays in time order."""
    if name in PLANTS:
        return _record(name)
    random = np.random.default_rng(seed)
    if name in FUNCTIONS:
        return _build_task(tabular_examples(*FUNCTIONS[name](random)))
    rows = random.permutation(np.loadtxt(SHARED / "uci" / f"{name}.csv", delimiter=",", skiprows=1))
    return _build_task(tabular_examples(rows[:, :-1], rows[:, -1]))


@functools.cache
def _record(name):
    folder = SHARED / "plants" / name
    record = load_record([folder / "process.csv"], [folder / "lab.csv"], ReadOptions())
    return _build_task(training_examples(record, pair_newest(record, RESULTS_IN_LEDGER)))


def _build_task(examples):
    older = designer.without_holdout(examples)
    features, problem = designer.build_problem(older, tune(older, None, Budget()).relevance)
    return Task(examples, features.transform(examples.inputs.windows), problem)
