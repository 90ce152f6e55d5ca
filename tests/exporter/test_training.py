"""These tests check what training learns, and the verdict on it."""

from dataclasses import replace

import numpy as np
import pytest

pytest.importorskip("torch")

import torch
from msgspec import structs

import exporter
from exporter import Recipe
from exporter.networks.bayesian_linear import fit_linear
from tests.exporter.plant import TAGS, write_plant
from tests.models.bundle.made import graph_of

BRIEF = Recipe(window=12, epochs=2)


def test_the_network_learns_the_curve_that_a_linear_model_cannot(study):
    network, linear, _ = (score.served.rmse for score in study.scores)
    assert network < 0.5 * linear


def test_a_network_that_beats_both_baselines_but_not_the_gateway_is_not_worth_deploying(study):
    network, *baselines = (score.served.rmse for score in study.scores)
    assert network < 0.5 * min(baselines)
    assert study.backtest().rmse_alone > study.backtest().rmse_without
    assert not study.worth_deploying
    assert study.verdict.startswith("Not worth deploying: it does not improve the blend.")


def test_a_network_that_improves_the_blend_on_the_test_results_is_worth_deploying(tmp_path):
    # The lab follows waves that are too short to learn from so few results, and the trial's graph is their formula.
    feed = exporter.load(*write_plant(tmp_path, 200), input=["feed"]).features()[:, 0]
    rippled = exporter.load(*write_plant(tmp_path, 200, values=np.sin(feed * 4)), input=["feed"])
    study = exporter.train(rippled, Recipe(window=1, epochs=1))
    nodes = [("Mul", ["window", "four"], "phase"), ("Sin", ["phase"], "estimate")]
    formula = graph_of(nodes, {"four": np.float32(4)}, 1, 1).SerializeToString()
    study = replace(study, trials=(structs.replace(study.best, graph=formula),))
    assert study.worth_deploying and study.verdict.startswith("Worth deploying: it improves the blend")
    # Of the 30 test results, two were sampled before the last validation result was reported.
    assert study.backtest().results == 28


def test_the_bundle_serves_what_was_learned_and_covers_its_training_span(study, dataset, tmp_path):
    bundle = study.save_bundle(tmp_path / "new" / "lime.bundle")
    estimates = bundle.predict(dataset.windows[..., ::-1], TAGS[::-1], 60)
    assert np.std(estimates - dataset.values) < 0.4 * dataset.values.std()
    assert (bundle.manifest.trained_from, bundle.manifest.trained_until) == (dataset.sampled[0], dataset.reported[-1])


def test_it_shows_the_tags_and_bins_that_matter(study):
    sensitivity, attention = study.best.sensitivity, study.best.attention
    assert sensitivity.argmax(axis=1)[:2].tolist() == [10, 11]
    assert sensitivity[2].sum() < 0.3 * sensitivity[1].sum()
    np.testing.assert_allclose(attention.sum(axis=1), [1, 1], rtol=1e-4)


def test_on_a_lab_of_pure_noise_it_stops_early_and_is_not_worth_deploying(tmp_path):
    noise = np.random.default_rng(1).normal(size=200)
    study = exporter.train(exporter.load(*write_plant(tmp_path, 200, values=noise)), Recipe(window=12))
    assert len(study.best.validation_curve) < 60
    assert not study.worth_deploying and study.verdict.startswith("Not worth deploying")


def test_a_seed_repeats_to_the_byte_and_leaves_the_callers_generator_alone(dataset, tmp_path):
    before = torch.get_rng_state()
    ids = [exporter.train(dataset, replace(BRIEF, seed=seed)).save_bundle(tmp_path / "bundle").id for seed in (7, 7, 8)]
    assert ids[0] == ids[1] != ids[2]
    assert torch.equal(before, torch.get_rng_state())


def test_the_test_results_play_no_part_in_fitting_or_stopping(dataset):
    first = exporter.train(dataset, BRIEF).best
    changed = np.where(np.arange(len(dataset)) < first.split.test_from, dataset.values, -dataset.values)
    second = exporter.train(replace(dataset, values=changed), BRIEF).best
    np.testing.assert_array_equal(first.estimates, second.estimates)


def test_the_last_lab_result_is_the_newest_that_had_been_reported(study, dataset):
    # Samples are 8 minutes apart and take 20 to report.
    tested = study.scores[-1].estimates
    np.testing.assert_array_equal(tested, dataset.values[-len(tested) - 3 : -3])


@pytest.mark.parametrize("preset", ["tuned", "paper"])
def test_a_tag_that_was_frozen_or_dead_in_training_cannot_move_the_estimate(dataset, tmp_path, preset):
    windows = dataset.windows.copy()
    windows[..., 0], windows[..., 2] = np.nan, 1234.567
    study = exporter.train(replace(dataset, windows=windows), replace(BRIEF, preset=preset, window=4, epochs=1))
    bundle = study.save_bundle(tmp_path / "bundle")
    np.testing.assert_array_equal(bundle.predict(dataset.windows, TAGS, 60), bundle.predict(windows, TAGS, 60))


@pytest.mark.parametrize("preset", ["tuned", "paper"])
def test_a_lab_that_never_varies_gives_its_value_and_a_report(tmp_path, preset):
    flat = exporter.load(*write_plant(tmp_path, 60, values=np.full(60, 2.5)))
    study = exporter.train(flat, replace(BRIEF, preset=preset, window=4, epochs=1))
    exporter.save_report(study, tmp_path / "report.html")
    assert "Not worth deploying" in (tmp_path / "report.html").read_text()
    np.testing.assert_allclose(study.save_bundle(tmp_path / "bundle").predict(flat.windows, TAGS, 60), 2.5, atol=1e-3)


def test_more_results_get_a_larger_network():
    widths = [sum(Recipe().size(results).filters) for results in (60, 1400, 10_000)]
    assert widths[0] < widths[1] < widths[2] < sum(Recipe(preset="paper").size(60).filters)


def test_the_linear_path_finds_known_weights_and_the_tag_that_has_them():
    random = np.random.default_rng(0)
    features, weights = random.normal(size=(200, 4, 6)), np.zeros((4, 6))
    weights[2:, 1] = 0.8, -0.5
    fit = fit_linear(features, np.tensordot(features, weights) + 0.3 + random.normal(0, 0.1, 200))
    np.testing.assert_allclose([*fit.weights.ravel(), fit.bias], [*weights.ravel(), 0.3], atol=0.03)
    assert fit.relevance.sum(axis=0).argmax() == 1
