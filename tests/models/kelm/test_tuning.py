"""These tests check what tuning finds in plants whose truth is known."""

import time
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from agent.models.contract import Budget
from agent.models.kelm.paper import PaperCosMkelm
from agent.models.kelm.tuning import Tuning, is_due, tune
from agent.packing import pack, unpack
from tests.models.kelm.plants import NOISE, error, fitted, plant


def test_a_delay_of_ninety_bins_on_a_fast_tag_is_learned_and_shown():
    examples = plant(200, 6, 180, inertia=0.3, truth=lambda signals: signals[:, -91, 2] + 0.3 * signals[:, -1, 0])
    tuning = tune(examples[:150], None, Budget())
    model = tuning.models()["cos_mkelm"]
    model.fit(examples[:150])
    assert error(model, examples[150:]) < 2 * NOISE
    assert tuning.relevance.shape == (180, 6)
    assert tuning.relevance.sum() == pytest.approx(1)
    assert tuning.relevance[-91, 2] == pytest.approx(1 / 1.09, abs=0.05)
    assert tuning.relevance[-1, 0] == pytest.approx(0.09 / 1.09, abs=0.05)


def test_no_delay_is_found_in_noise():
    tuning = tune(plant(100, 8, 180, inertia=0.3, truth=lambda signals: 0), None, Budget())
    assert tuning.recipes["cos_mkelm"].features.edges == tuning.all_tags_recipe.features.edges


def test_two_tags_that_matter_are_found_among_a_hundred():
    examples = plant(200, 100)
    tuning = tune(examples[:150], None, Budget())
    model = tuning.models()["cos_mkelm"]
    model.fit(examples[:150])
    assert error(model, examples[150:]) < 3 * NOISE
    assert tuning.relevance[:, :2].sum() > 0.9


def test_a_curved_plant_is_learned():
    examples = plant(250, truth=lambda signals: abs(signals[:, -1, 0]) + np.tanh(2 * signals[:, -1, 1]))
    assert error(fitted(examples[:200]), examples[200:]) < 0.2 * examples.values.std()


def test_the_warped_model_wins_where_effects_multiply():
    examples = plant(150, truth=lambda signals: np.exp(signals[:, -1, :3].sum(axis=1) / 2))
    assert error(fitted(examples[:100], "kelm_bent"), examples[100:]) < error(fitted(examples[:100]), examples[100:])


def test_constant_and_duplicated_tags_do_no_harm():
    examples = plant(tags=5)
    examples.inputs.windows[..., 2], examples.inputs.windows[..., 3] = 0.1, examples.inputs.windows[..., 0]
    assert error(fitted(examples[:80]), examples[80:]) < 2 * NOISE
    assert not tune(examples, None, Budget(steps=2)).relevance[:, 2].any()


@pytest.mark.parametrize("factor", [10, 10_000, -1])
@pytest.mark.parametrize("at", [0, 40, 79])
def test_one_outlier_does_little_harm(at, factor):
    examples = plant()
    examples.values[at] *= factor
    assert error(fitted(examples[:80]), examples[80:]) < 2 * NOISE


def test_the_units_of_tags_and_target_do_not_matter():
    examples = plant(40)
    other = replace(examples.inputs, windows=examples.inputs.windows / 1024, times=examples.inputs.times * 24)
    other = replace(examples, inputs=other, values=examples.values * 1e6 - 1e9)
    assert error(fitted(other[:30]), other[30:]) == pytest.approx(
        1e6 * error(fitted(examples[:30]), examples[30:]), 0.02
    )


def test_a_tuning_repeats_exactly_and_survives_packing():
    examples = plant(40)
    first = tune(examples[:30], None, Budget())
    assert pack(tune(examples, first, Budget())) == pack(tune(examples, unpack(pack(first), Tuning), Budget()))


def test_past_its_deadline_a_tuning_keeps_the_last_settings():
    examples = plant(40, truth=lambda signals: signals[:, -1, 0])
    first = tune(examples[:30], None, Budget())
    late = tune(examples, first, Budget(deadline=time.monotonic()))
    assert late.recipes["cos_mkelm"].kernel == first.recipes["cos_mkelm"].kernel


def test_a_tuning_for_other_tags_is_no_obstacle():
    assert tune(plant(20, 3, 9), tune(plant(20), None, Budget(steps=1)), Budget(steps=1)).relevance.shape == (9, 3)


def test_the_paper_preset_has_the_published_model_alone():
    models = tune(plant(20), None, Budget(steps=2), "paper").models()
    assert {name: type(model) for name, model in models.items()} == {"cos_mkelm": PaperCosMkelm}


def test_full_models_of_a_hundred_tags_hold_under_25_megabytes():
    examples = plant(500, 100, 180)
    models = tune(examples[:40], None, Budget(steps=2)).models()
    many = examples[np.arange(1100) % 500]
    many = replace(many, inputs=replace(many.inputs, times=3600.0 * np.arange(1100)))
    tracemalloc.start()
    for model in models.values():
        model.fit(many[:1090])
        model.learn(many[1090:])
    allocated = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert allocated < 25e6


def test_tunings_come_often_at_first_and_then_every_hundred_results():
    tuned_at = [0]
    for learned in range(1500):
        tuned_at += [learned] * is_due(learned, tuned_at[-1])
    assert tuned_at[1:5] == [5, 8, 11, 14]
    assert list(np.diff(tuned_at)[-3:]) == [100] * 3
