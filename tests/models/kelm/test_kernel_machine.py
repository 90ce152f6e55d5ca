"""These tests check the online kernel machine against a direct solve, and its handling of outliers."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import euclidean_distances, polynomial_kernel, rbf_kernel
from sklearn.preprocessing import MinMaxScaler

from agent.models.kelm.kernel_machine import KernelMachine
from agent.models.kelm.paper import PaperCosMkelm, paper_kernel
from tests.models.kelm.plants import tabular_examples

MOVES = st.lists(st.tuples(st.sampled_from(["learn", "repeat", "forget"]), st.integers(1, 45)), max_size=12)


def gaussian(left, right):
    return np.exp(-((left[:, None] - right) ** 2).sum(axis=2))


@pytest.mark.parametrize(("kernel", "tolerance"), [(gaussian, 1e-7), (paper_kernel, 1e-3)])
@given(first=st.integers(1, 70), moves=MOVES, memory=st.integers(2, 90))
def test_any_additions_and_forgettings_agree_with_a_direct_solve(kernel, tolerance, first, moves, memory):
    random = np.random.default_rng(first)

    def samples(count):
        return random.random((count, 3)), random.normal(size=count), 10 ** random.uniform(-4, -1, count)

    given = samples(first)
    machine, probes = KernelMachine(kernel, *given, memory), random.random((5, 3))
    for move, count in moves:
        before = len(machine.values)
        if move != "forget":
            new = samples(count) if move == "learn" else [column[-count:] for column in given]
            machine.learn(*new)
            given = [np.concatenate(pair) for pair in zip(given, new, strict=True)]
            assert min(before + len(new[0]), 0.9 * memory) <= len(machine.values) <= memory
        elif count < before:
            machine.forget(count)
            assert len(machine.values) == before - count
        points, values, noises = (column[-len(machine.values) :] for column in given)
        matrix, rows = kernel(points, points) + np.diag(noises), kernel(probes, points)
        means, explained = machine.predict_with_explained_variance(probes)
        assert means == pytest.approx(rows @ np.linalg.solve(matrix, values), abs=tolerance)
        assert explained == pytest.approx((rows @ np.linalg.solve(matrix, rows.T)).diagonal(), abs=tolerance)


def test_many_points_are_predicted_in_one_solve_as_each_is_alone(monkeypatch):
    random = np.random.default_rng(0)
    machine = KernelMachine(gaussian, random.random((50, 3)), random.normal(size=50), np.full(50, 0.01), 50)
    machine.learn(random.random((3, 3)), random.normal(size=3), np.full(3, 0.01))
    probes = random.random((203, 3))
    alone = np.hstack([machine.predict_with_explained_variance(probe[None]) for probe in probes])
    monkeypatch.delattr(type(machine.factor), "forward")
    np.testing.assert_allclose(machine.predict_with_explained_variance(probes), alone, atol=1e-10)


def test_the_paper_preset_is_kernel_ridge_with_the_published_kernel():
    random = np.random.default_rng(0)
    table = random.normal(size=(90, 5)) * [1, 10, 100, 0.1, 5] + 50
    values = np.sin(table[:, 0]) + table[:, 1] / 10
    model, examples = PaperCosMkelm(), tabular_examples(table, values)
    model.fit(examples[:40])
    model.learn(examples[40:80])
    x = MinMaxScaler().fit(table[:40]).transform(table)
    polynomial = polynomial_kernel(x, degree=3, gamma=1, coef0=60)
    kernel = 0.1 * polynomial + 0.4 * np.exp(-euclidean_distances(x) / 12.5) + 0.5 * rbf_kernel(x, gamma=1 / 128)
    peer = KernelRidge(alpha=1e-4, kernel="precomputed").fit(kernel[:80, :80], values[:80])
    assert model.predict(examples.inputs[80:]).mean == pytest.approx(peer.predict(kernel[80:, :80]), abs=1e-5)


def level_machine(values, first):
    """Every sample is at one point, so it estimates their mean, with a noise of one."""
    points, values, noises = np.zeros((len(values), 1)), np.array(values, float), np.ones(len(values))
    machine = KernelMachine(
        lambda a, b: 1e6 + a @ b.T, points[:first], values[:first], noises[:first], 100, outlier_threshold=5
    )
    machine.learn(points[first:], values[first:], noises[first:])
    return machine.predict(points[:1])[0]


@pytest.mark.parametrize("first", [1, 10, 20])
def test_a_lone_outlier_teaches_next_to_nothing(first):
    assert level_machine([0] * 9 + [1000] + [0] * 10, first) == pytest.approx(5**2 / 1000 / 19, rel=1e-2)


@pytest.mark.parametrize("first", [1, 10])
def test_two_outliers_in_a_row_on_one_side_count_in_full(first):
    assert level_machine([0] * 9 + [1000] * 11, first) == pytest.approx(550, rel=1e-4)
    assert level_machine([0] * 9 + [1000, -1000] + [0] * 9, first) == pytest.approx(0, abs=0.01)


def test_each_of_several_outliers_is_found_and_none_of_their_neighbours():
    points = np.linspace(0, 10, 100)[:, None]
    values = np.sin(points[:, 0])
    values[[0, 30, 33, 99]] += [5, 300, -8, 2]
    machine = KernelMachine(gaussian, points, values, np.full(100, 1e-3), 100, outlier_threshold=6)
    assert list(np.flatnonzero(machine.outliers)) == [0, 30, 33, 99]
    assert machine.predict(points) == pytest.approx(np.sin(points[:, 0]), abs=0.1)
