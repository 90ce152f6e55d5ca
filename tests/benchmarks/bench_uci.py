"""This benchmark repeats the COS-MKELM paper's Table 1.

It gives the median test RMSE over 30 random splits, and the training time, on three UCI sets.
On the same splits, it compares `plantgate.CosMkelmRegressor` with scikit-learn's Gaussian process.
"""

import sys
import time
import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from agent.models.contract import Budget
from agent.models.kelm.kernel_machine import KernelMachine
from agent.models.kelm.paper import GAMMA, MEMORY, paper_kernel
from agent.models.kelm.tuning import MAIN, tune
from plantgate import CosMkelmRegressor
from tests.benchmarks.online_rivals import OsElm, OsKelm
from tests.environment import SHARED
from tests.models.kelm.plants import tabular_examples

SETS = "auto-mpg", "machine-cpu", "boston-housing"
BOSTON_TARGET = 2.97
MIN_SPEED_UP = 2  # of the regressor's fit over that of the Gaussian process


def chunks(table, values, first=None):
    """A tenth of the training rows at a time."""
    size = -(-len(values) // 10)
    cuts = np.arange(first or size, len(values), size)
    return list(zip(np.split(table, cuts), np.split(values, cuts), strict=True))


def taught(model, rest):
    for chunk in rest:
        model.learn(*chunk)
    return model.predict


def os_elm(table, values, random):
    first, *rest = chunks(table, values, 50)
    return taught(OsElm(*first, random), rest)


def os_kelm(table, values, _):
    first, *rest = chunks(table, values)
    return taught(OsKelm(*first), rest)


def paper(table, values, _):
    """The preset's machine and kernel. The preset itself would scale by the first chunk, and not by all the rows."""
    first, *rest = ((*chunk, np.full(len(chunk[1]), 1 / GAMMA)) for chunk in chunks(table, values))
    return taught(KernelMachine(paper_kernel, *first, MEMORY), rest)


def direct(table, values, _):
    weights = np.linalg.solve(paper_kernel(table, table) + np.eye(len(table)) / GAMMA, values)
    return lambda rows: paper_kernel(rows, table) @ weights


def tuned(table, values, _):
    model = tune(tabular_examples(table, values), None, Budget()).models()[MAIN]
    first, *rest = (tabular_examples(*chunk) for chunk in chunks(table, values))
    model.fit(first)
    predict = taught(model, zip(rest))
    return lambda rows: predict(tabular_examples(rows, np.zeros(len(rows))).inputs).mean


def cos_mkelm_regressor(table, values, _):
    return make_pipeline(StandardScaler(), CosMkelmRegressor()).fit(table, values).predict


def gaussian_process(table, values, _):
    """A constant times an RBF kernel with a scale for each input, plus white noise, on standardised inputs."""
    kernel = ConstantKernel() * RBF(np.ones(table.shape[1])) + WhiteKernel()
    pipeline = make_pipeline(StandardScaler(), GaussianProcessRegressor(kernel, normalize_y=True))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # a useless input's scale is unbounded
        return pipeline.fit(table, values).predict


def trial(method, data, seed):
    random = np.random.default_rng(seed)
    train, test = np.split(random.permutation(len(data)), [len(data) * 3 // 4])
    table, values = data[:, :-1], data[:, -1]
    table = (table - table[train].min(axis=0)) / np.ptp(table[train], axis=0)
    started = time.process_time()
    predict = method(table[train], values[train], random)
    seconds = time.process_time() - started
    return np.sqrt(np.mean((predict(table[test]) - values[test]) ** 2)), seconds


def main():
    if not (SHARED / "uci").exists():
        return print("skipped: needs ../shared/uci")
    missed = []
    print(f"{'set':15} {'method':19} {'RMSE':>7} {'training ms':>12}")
    for name in SETS:
        data = np.loadtxt(SHARED / "uci" / f"{name}.csv", delimiter=",", skiprows=1)
        errors = {}
        seconds = {}
        for method in (os_elm, os_kelm, direct, paper, tuned, cos_mkelm_regressor, gaussian_process):
            errors[method], seconds[method] = np.median([trial(method, data, seed) for seed in range(30)], axis=0)
            print(f"{name:15} {method.__name__:19} {errors[method]:7.3f} {seconds[method] * 1e3:12.1f}", flush=True)
        speed_up = seconds[gaussian_process] / seconds[cos_mkelm_regressor]
        print(f"{name:15} the regressor fits {speed_up:.1f} times as fast as the Gaussian process")
        checks = {
            "the preset matches the direct solve": np.isclose(errors[paper], errors[direct], rtol=1e-4),
            "the tuned model is best": errors[tuned] < min(errors[os_elm], errors[os_kelm], errors[paper]),
            f"it is below {BOSTON_TARGET}": name != "boston-housing" or errors[tuned] < BOSTON_TARGET,
            "the regressor is as accurate as the Gaussian process": (
                errors[cos_mkelm_regressor] <= errors[gaussian_process]
            ),
            f"it fits {MIN_SPEED_UP} times as fast": speed_up >= MIN_SPEED_UP,
        }
        missed += [f"{name}: {check}" for check, met in checks.items() if not met]
    print("missed:", "; ".join(missed) or "no target")
    return int(bool(missed))


if __name__ == "__main__":
    with threadpool_limits(1):
        sys.exit(main())
