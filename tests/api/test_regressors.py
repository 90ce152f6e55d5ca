"""These tests check the two regressors, by scikit-learn's own checks and on tables whose truth is known."""

import pickle
import subprocess
import sys
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import make_friedman1
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, check_estimator
from threadpoolctl import threadpool_info, threadpool_limits

from plantgate import CosMkelmRegressor, RbfRegressor

NOISE = 0.5
X, Y = make_friedman1(700, n_features=7, noise=NOISE, random_state=0)  # the last two columns explain nothing
TRAIN = X[:200], Y[:200]
TEST = X[200:], Y[200:]
REGRESSORS = [CosMkelmRegressor(), RbfRegressor(generations=3, random_state=0)]


def error(model):
    return np.sqrt(np.mean((model.predict(TEST[0]) - TEST[1]) ** 2))


@pytest.mark.parametrize("preset", ["tuned", "paper"])
@pytest.mark.parametrize("regressor", [CosMkelmRegressor(), RbfRegressor(generations=1)], ids=type)
def test_it_passes_every_check_of_scikit_learn_with_no_exemption(regressor, preset, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # without it, one check is skipped
    outcomes = check_estimator(regressor.set_params(preset=preset))
    assert len(outcomes) > 40
    assert {outcome["status"] for outcome in outcomes} == {"passed"}
    check_dataframe_column_names_consistency(type(regressor).__name__, regressor)


@pytest.mark.parametrize("regressor", REGRESSORS, ids=type)
def test_it_learns_a_curved_function_from_a_sorted_table_in_any_units(regressor):
    order = np.argsort(TRAIN[1])
    units = np.logspace(-4, 5, X.shape[1])
    regressor.fit(TRAIN[0][order] * units, TRAIN[1][order])
    rmse = np.sqrt(np.mean((regressor.predict(TEST[0] * units) - TEST[1]) ** 2))
    assert rmse < 0.6 * error(LinearRegression().fit(*TRAIN))


@pytest.mark.parametrize("regressor", REGRESSORS, ids=type)
def test_it_takes_gaps_and_constant_columns(regressor):
    table = np.where(np.random.default_rng(0).random(X.shape) < 0.03, np.nan, X)
    table = np.column_stack([table, np.ones(len(X)), np.full(len(X), np.nan)])
    assert regressor.fit(table[:200], Y[:200]).score(table[200:], Y[200:]) > 0.7
    assert regressor.fit(table[:50], np.full(50, 3.0)).predict(table[200:]) == pytest.approx(3)


def test_the_paper_preset_equals_a_direct_solve_with_the_published_kernel():
    def kernel(left, right):
        left, right = ((rows - TRAIN[0].min(axis=0)) / np.ptp(TRAIN[0], axis=0) for rows in (left, right))
        apart = cdist(left, right)
        return 0.1 * (left @ right.T + 60) ** 3 + 0.4 * np.exp(-apart / 12.5) + 0.5 * np.exp(-(apart**2) / 128)

    weights = np.linalg.solve(kernel(TRAIN[0], TRAIN[0]) + np.eye(200) / 1e4, TRAIN[1])
    model = CosMkelmRegressor(preset="paper").fit(*TRAIN)
    assert model.predict(TEST[0]) == pytest.approx(kernel(TEST[0], TRAIN[0]) @ weights, abs=1e-3)
    with pytest.raises(ValueError, match='For return_std, use preset="tuned"'):
        model.predict(TEST[0], return_std=True)


def test_the_deviation_covers_new_values_and_grows_away_from_the_data():
    model = CosMkelmRegressor().fit(*TRAIN)
    means, deviations = model.predict(TEST[0], return_std=True)
    assert np.array_equal(means, model.predict(TEST[0]))
    assert 0.85 < np.mean(abs(TEST[1] - means) < 1.645 * deviations) < 0.97
    assert model.predict(TEST[0] + 1, return_std=True)[1].mean() > 2 * deviations.mean()


def test_learning_a_row_at_a_time_from_the_first_is_nearly_as_good_as_one_fit():
    model = CosMkelmRegressor()
    row = np.empty((1, X.shape[1]))  # a stream often reuses its buffer
    for row[0], value in zip(*TRAIN, strict=True):
        model.partial_fit(row, [value])
    assert model.n_samples_seen_ == 200
    assert error(model) < 1.1 * error(CosMkelmRegressor().fit(*TRAIN))


def test_a_row_counts_at_once_and_after_pickling():
    model = pickle.loads(pickle.dumps(CosMkelmRegressor().fit(*TRAIN)))
    row = TEST[0][:1]
    (before,), (deviation,) = model.predict(row, return_std=True)
    model.partial_fit(row, [before + 3 * deviation])
    assert before + deviation < model.predict(row)[0] < before + 3 * deviation


def test_a_full_memory_forgets_the_oldest_rows():
    model = CosMkelmRegressor(memory=100).fit(X[:100], Y[:100])
    for start in range(100, 260, 20):
        model.partial_fit(X[start : start + 20], -Y[start : start + 20])
    assert model.score(X[300:], -Y[300:]) > 0.8


def test_a_random_state_repeats_the_design_and_another_changes_it():
    first, again, other = (RbfRegressor(generations=2, random_state=seed).fit(*TRAIN) for seed in (1, 1, 2))
    assert first.pareto_front_ == again.pareto_front_ != other.pareto_front_
    assert np.array_equal(first.predict(TEST[0]), again.predict(TEST[0]))


def test_the_front_trades_size_for_error_and_a_smaller_network_can_be_chosen_from_it():
    free = RbfRegressor(generations=3, random_state=0).fit(*TRAIN)
    front = pd.DataFrame(free.pareto_front_)
    assert len(front) > 2
    assert (front.neurons.diff()[1:] > 0).all()
    assert (front.nrmse.diff()[1:] < 0).all()
    assert free.n_neurons_ in set(front.neurons) - {1}
    assert free.n_generations_ == 3

    small = RbfRegressor(generations=3, random_state=0, max_neurons=1).fit(*TRAIN)
    assert small.pareto_front_ == free.pareto_front_
    assert small.n_neurons_ == 1
    assert error(small) > error(free)


def test_the_networks_weights_are_fitted_to_every_row_of_a_long_table():
    table = np.linspace(0, 1, 6000)[:, None]
    values = np.sin(6 * table[:, 0])
    assert RbfRegressor(generations=1, random_state=0).fit(table, values).score(table[:2000], values[:2000]) > 0.99


def test_a_grid_search_tunes_it_inside_a_pipeline():
    pipeline = make_pipeline(StandardScaler(), RbfRegressor(generations=1, random_state=0))
    search = GridSearchCV(pipeline, {"rbfregressor__max_neurons": [1, 10]}, cv=2).fit(*TRAIN)
    assert search.best_params_ == {"rbfregressor__max_neurons": 10}


@pytest.mark.parametrize(
    ("regressor", "shape", "message"),
    [
        (CosMkelmRegressor(), (2001, 1), "2,001 rows, and memory is 2,000. Give fewer rows, or raise memory"),
        (CosMkelmRegressor(memory=10_001), (10, 1), "memory == 10001, must be <= 10000"),
        (CosMkelmRegressor(), (10, 201), "201 columns, and the limit is 200"),
        (CosMkelmRegressor(preset="best"), (10, 1), 'preset must be "tuned" or "paper"'),
        (RbfRegressor(), (200_001, 1), "200,001 rows, and the limit is 200,000"),
        (RbfRegressor(), (7, 1), "a minimum of 8 is required"),
        (RbfRegressor(max_neurons=0), (10, 1), "max_neurons == 0, must be >= 1"),
    ],
)
def test_past_a_limit_it_refuses(regressor, shape, message):
    with pytest.raises(ValueError, match=message):
        regressor.fit(np.zeros(shape), np.zeros(shape[0]))


def test_without_scikit_learn_the_rest_imports_and_a_regressor_says_what_to_install():
    code = "import sys; sys.modules['sklearn'] = None; from plantgate import *; from plantgate import RbfRegressor"
    stderr = subprocess.run([sys.executable, "-c", code.replace("; ", "\n")], capture_output=True, text=True).stderr
    assert 'File "<string>", line 4' in stderr
    assert "need scikit-learn. Install it with `pip install scikit-learn`" in stderr


def test_the_manuals_example_runs():
    page = (Path(__file__).parents[2] / "docs/regressors.md").read_text()
    names = {}
    exec(page.partition("```python")[2].partition("```")[0], names)
    assert np.corrcoef(names["mean"], names["y"][300:])[0, 1] > 0.9


@pytest.mark.parametrize("model", [CosMkelmRegressor(), RbfRegressor(generations=1, random_state=0)])
def test_a_column_that_varies_little_beside_its_level_still_counts(model):
    table = np.random.default_rng(0).normal(size=(120, 2))
    values = np.sin(table[:, 0]) + 0.3 * table[:, 1]
    table[:, 0] += 1e9
    assert model.fit(table[:90], values[:90]).score(table[90:], values[90:]) > 0.9


@pytest.mark.parametrize("model", [CosMkelmRegressor(), RbfRegressor(generations=1, random_state=0)])
def test_a_column_that_varied_only_by_rounding_counts_for_nothing(model):
    table = np.column_stack([X[:60, :5], np.resize([0.3, 0.1 + 0.2], 60)])
    before = model.fit(table, Y[:60]).predict(table)
    table[:, 5] = 0.4
    np.testing.assert_allclose(model.predict(table), before)


@pytest.mark.parametrize(
    ("regressor", "search"),
    [
        (CosMkelmRegressor(), "agent.models.kelm.tuning.tune_on_all_tags"),
        (RbfRegressor(generations=1, preset="paper"), "agent.models.rbf.mofa.search"),
    ],
)
def test_a_search_has_one_blas_thread_since_more_only_spin(regressor, search, monkeypatch):
    threads = set()
    real_search = resolve_name(search)

    def watched_search(*arguments):
        threads.update(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")
        return real_search(*arguments)

    monkeypatch.setattr(search, watched_search)
    table = np.random.default_rng(0).normal(size=(40, 2))
    with threadpool_limits(2):
        regressor.fit(table, table.sum(axis=1))
    assert threads == {1}
