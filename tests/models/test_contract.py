"""These tests check what the engine may count on from every model."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import RidgeCV

from agent.models.bundle import Bundle
from agent.models.bundle.bundle_model import BundleModel
from agent.models.catalog import plain_models
from agent.models.contract import Budget
from agent.models.kelm.tuning import MIN_RESULTS, tune
from agent.models.rbf import designer
from agent.models.sister.levels import Levels
from agent.models.sister.pooled_model import PooledModel, SisterResults
from agent.models.sister.sister_model import SisterModel
from tests.models.bundle.made import linear_bundle
from tests.models.kelm.plants import error, plant, prequential_errors, with_gaps

KERNEL_MACHINES = ["cos_mkelm", "kelm_bent", "kelm_coarse", "lab_trend", "paper"]
NAMES = [*KERNEL_MACHINES, "rbf", "rbf_with_path", "bundle", "sister", *plain_models()]


@pytest.fixture(params=NAMES)
def name(request):
    return request.param


def least_squares_bundle(examples):
    """Return a bundle whose network is a ridge regression on the examples' windows, with a training span long past."""
    _, steps, tags = examples.inputs.windows.shape
    rows = np.nan_to_num(examples.inputs.windows.reshape(len(examples), -1), nan=1.0).astype(float)
    ridge = RidgeCV(np.logspace(-3, 6, 10)).fit(rows, examples.values)
    names = tuple(f"tag{number}" for number in range(tags))
    content = linear_bundle(
        names, ridge.coef_.reshape(steps, tags), ridge.intercept_, trained_from=-2.0, trained_until=-1.0
    )
    return BundleModel(Bundle.open(content, "bundle", tried=True), names, 60.0)


def sister_model(examples):
    """Return the model of a sister that has had just these examples."""
    _, steps, tags = examples.inputs.windows.shape
    names = tuple(f"tag{number}" for number in range(tags))
    levels = Levels.of(examples.inputs.windows[:, -1])
    return SisterModel(PooledModel(SisterResults.of(examples)), names, steps, levels, examples.values.std(), names)


def fitted_model(name, examples):
    """Return the named model, fitted to the examples with a recipe made from them."""
    if name in plain_models():
        model = plain_models()[name]
    elif name == "bundle":
        model = least_squares_bundle(examples)
    elif name == "sister":
        model = sister_model(examples)
    elif name == "rbf":
        model = list(designer.design(examples, None, None, Budget(steps=1), 0))[-1].model()
    elif name == "rbf_with_path":
        kelm = tune(examples, None, Budget(steps=3)).recipes["kelm_bent"]
        model = list(designer.design(examples, None, None, Budget(steps=1), 0, kelm=kelm))[-1].model()
    else:
        models = tune(examples, None, Budget(steps=3), "paper" if name == "paper" else "tuned").models()
        model = models["cos_mkelm" if name == "paper" else name]
    model.fit(examples)
    return model


def assert_sound(prediction, count):
    assert prediction.mean.shape == (count,)
    assert np.isfinite(prediction.mean).all()
    if prediction.deviation is not None:
        assert prediction.deviation.shape == (count,)
        assert (np.isfinite(prediction.deviation) & (prediction.deviation > 0)).all()


def test_it_beats_the_mean(name):
    examples = plant()
    if name == "lab_trend":
        examples.values[:] += 5 * np.sin(np.arange(120) / 7)
    assert prequential_errors(fitted_model(name, examples[:80]), examples[80:]).std() < 0.6 * examples.values[80:].std()


def test_a_batch_is_estimated_as_each_window_alone_and_nothing_is_changed(name):
    examples = with_gaps(plant(50), 0, rows=slice(38, 43))
    windows, values = examples.inputs.windows.copy(), examples.values.copy()
    model = fitted_model(name, examples[:40])
    alone = [model.predict(examples.inputs[at : at + 1]).mean[0] for at in range(40, 50)]
    assert model.predict(examples.inputs[40:]).mean == pytest.approx(alone, abs=1e-4)
    model.learn(examples[40:])
    assert np.array_equal(windows, examples.inputs.windows, equal_nan=True)
    assert np.array_equal(values, examples.values)


def test_a_fit_forgets_all_that_was_learned(name):
    examples = plant(60)
    model = fitted_model(name, examples[:40])
    before = model.predict(examples.inputs[50:]).mean
    model.learn(replace(examples[40:50], values=examples.values[40:50] + 1))
    assert not np.allclose(model.predict(examples.inputs[50:]).mean, before)
    model.fit(examples[:40])
    assert np.array_equal(model.predict(examples.inputs[50:]).mean, before)


def test_results_may_be_learned_singly_and_out_of_order(name):
    examples = plant(60)
    chunked, shuffled = fitted_model(name, examples[:40]), fitted_model(name, examples[:40])
    chunked.learn(examples[40:50])
    for at in (41, 40, 42, 45, 43, 44, 46, 48, 47, 49):
        shuffled.learn(examples[at : at + 1])
    assert shuffled.predict(examples.inputs[50:]).mean == pytest.approx(
        chunked.predict(examples.inputs[50:]).mean, abs=0.1
    )


@pytest.mark.parametrize("tags", [0, slice(None)], ids=["one tag", "every tag"])
@pytest.mark.parametrize("rows", [slice(25, None), slice(None)], ids=["lately", "always"])
def test_gaps_still_give_a_plausible_number(name, tags, rows):
    examples = with_gaps(plant(45), tags, rows=rows)
    model = fitted_model(name, examples[:30])
    model.learn(examples[30:40])
    assert_sound(model.predict(examples.inputs[40:]), 5)
    assert name == "paper" or error(model, examples[40:]) < 2 * examples.values.std()


def test_absurd_readings_still_give_a_number(name):
    examples = plant(35)
    examples.inputs.windows[30:, :, 0] = 3e38
    model = fitted_model(name, examples[:30])
    assert_sound(model.predict(examples.inputs[30:]), 5)
    model.learn(examples[30:32])
    assert_sound(model.predict(examples.inputs[30:]), 5)


@pytest.mark.parametrize("level", [0.0, -273.15, 1e9])
def test_a_constant_target_is_estimated_as_that_constant(name, level):
    examples = replace(plant(40), values=np.full(40, level))
    prediction = fitted_model(name, examples[:30]).predict(examples.inputs[30:])
    assert_sound(prediction, 10)
    assert prediction.mean == pytest.approx(level, rel=1e-3, abs=1e-5)


@pytest.mark.parametrize(("tags", "steps"), [(1, 1), (2, 180), (100, 12)])
def test_the_fewest_results_are_enough(name, tags, steps):
    examples = plant(30, tags, steps, truth=lambda signals: signals[:, -1, 0] - 20)
    model = fitted_model(name, examples[: designer.MIN_RESULTS if name.startswith("rbf") else MIN_RESULTS])
    assert_sound(model.predict(examples.inputs[20:]), 10)
    assert name == "paper" or error(model, examples[20:]) < 2 * examples.values.std()


def test_one_window_sampled_again_and_again_gives_the_mean_of_its_results(name):
    examples = plant(30)
    repeated = replace(examples, inputs=examples.inputs[np.zeros(30, int)])
    estimate = fitted_model(name, repeated).predict(repeated.inputs[:1]).mean[0]
    assert estimate == pytest.approx(examples.values.mean(), abs=0.7 * examples.values.std())
