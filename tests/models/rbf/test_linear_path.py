"""These tests check the RBF network's linear path, and the forward errors on which its designs are ranked."""

from dataclasses import replace

import numpy as np
import pytest

from agent.models.contract import Budget
from agent.models.kelm.tuning import WARPED, tune
from agent.models.rbf import designer
from agent.models.rbf.linear_path import ForwardErrors
from tests.models.kelm.plants import NOISE, plant, prequential_errors


def designed(examples, with_path):
    kelm = tune(examples, None, Budget(steps=5)).recipes[WARPED] if with_path else None
    *_, design = designer.design(examples, None, None, Budget(steps=2), 0, kelm=kelm)
    model = design.model()
    model.fit(examples)
    return model


def rms(errors):
    return np.sqrt(np.mean(errors**2))


@pytest.mark.parametrize("delay", [0, 3])
def test_forward_errors_are_those_of_a_direct_solve_on_what_had_been_reported(delay):
    times = np.arange(40.0)
    covariance = np.exp(-abs(times[:, None] - times) / 5) + 0.1 * np.eye(40)
    values = np.random.default_rng(0).normal(size=40)
    known = np.maximum(np.arange(40) - delay, 0)
    errors = ForwardErrors(covariance, known).innovations(values)
    for row in range(25, 40):  # The first errors are weighted down.
        past = slice(known[row])
        predicted = covariance[row, past] @ np.linalg.solve(covariance[past, past], values[past])
        assert errors[row] == pytest.approx(values[row] - predicted, rel=1e-6)


def test_the_linear_path_follows_many_tags_and_a_drift_better_than_neurons_alone():
    examples = plant(200, tags=8, truth=lambda signals: signals[:, -1, :4].sum(axis=1) - signals[:, -9, 5])
    examples = replace(examples, values=examples.values + np.sin(np.arange(200) / 12))
    with_path, without = (prequential_errors(designed(examples[:150], path), examples[150:]) for path in (True, False))
    assert rms(with_path) < 0.7 * rms(without)


def test_the_neurons_explain_a_curve_that_no_linear_path_can():
    examples = plant(250, tags=3, truth=lambda signals: np.exp(-(signals[:, -1, 0] ** 2)))
    errors = prequential_errors(designed(examples[:200], with_path=True), examples[200:])
    assert rms(errors) < 2 * NOISE < 0.4 * examples.values.std()


def test_a_network_with_a_linear_path_takes_over_from_one_without():
    examples = plant(100)
    *_, without = designer.design(examples, None, None, Budget(steps=1), 0)
    kelm = tune(examples, None, Budget(steps=3)).recipes[WARPED]
    *_, design = designer.design(examples, None, without, Budget(steps=1), 0, kelm=kelm)
    assert design.promoted and design.serving.linear_path
