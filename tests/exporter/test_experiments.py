"""These tests check comparisons and sweeps, and the workers that run their trials."""

from dataclasses import replace

import numpy as np
import pytest

pytest.importorskip("torch")

import exporter
from agent.errors import InputError
from exporter import Recipe, Workers, experiments, training
from exporter.recipe import NETWORKS
from tests.environment import free_port
from tests.exporter.plant import write_config

BRIEF = Recipe(window=6, epochs=1)
RATES = (0.02, 0.01, 0.002)


@pytest.fixture
def planned(monkeypatch):
    """Gives the recipes of a sweep without training them."""
    monkeypatch.setattr(experiments, "run_trials", lambda dataset, recipes, *_: tuple(recipes))
    return lambda *given, **named: exporter.sweep(*given, **named).trials


def estimates(study):
    return np.array([trial.estimates for trial in study.trials])


def test_compare_trains_the_six_and_any_of_them_can_be_served(dataset, tmp_path):
    study = exporter.compare(dataset, BRIEF, workers=Workers(jobs=1))
    assert tuple(trial.recipe.network for trial in study.trials) == NETWORKS
    assert [bool(len(trial.attention)) for trial in study.trials] == [False, True] * 3
    for trial in study.trials:
        assert study.save_bundle(tmp_path / "bundle", trial).manifest.network.startswith(f"{trial.recipe.network}, ")


def test_a_sweep_of_the_paper_preset_changes_one_setting_at_a_time_and_repeats_none(dataset, planned):
    recipes = planned(dataset, Recipe(preset="paper"))
    assert len(recipes) == 1 + 5 + 5 + 5
    assert {recipe.structure or 5 for recipe in recipes} == {1, 2, 3, 4, 5, 6}
    assert {recipe.optimiser.rate for recipe in recipes} == {0.05, 0.01, 0.005, 0.001, 0.0005, 0.0001}
    assert {dataset.steps_for(recipe) for recipe in recipes} == {10, 20, 30, 40, 50, 60}
    assert len(planned(dataset, Recipe(preset="paper"), grid=True)) == 6 * 6 * 6


def test_a_sweep_keeps_to_the_windows_that_the_gateway_holds(files, tmp_path, planned):
    dataset = exporter.load(*files, config=write_config(tmp_path, "window = 25"))
    assert {dataset.steps_for(recipe) for recipe in planned(dataset)} == {10, 20, 25}
    with pytest.raises(InputError, match="would not fit the gateway"):
        planned(dataset, windows=[30])


def test_an_interrupted_sweep_resumes_and_ends_as_an_unbroken_one_does(dataset, tmp_path, monkeypatch):
    def interrupt(done):
        if done >= 0.5:
            raise KeyboardInterrupt

    def sweep(data=dataset, **given):
        run.clear()
        return exporter.sweep(data, BRIEF, rates=RATES, workers=Workers(jobs=1, folder=tmp_path), **given)

    run, run_trial = [], training.run_trial
    monkeypatch.setattr(training, "run_trial", lambda *given: run.append(given[1].rate) or run_trial(*given))
    with pytest.raises(KeyboardInterrupt):
        sweep(progress=interrupt)
    resumed = sweep()
    assert run == [0.01, 0.002]
    for path in tmp_path.iterdir():
        path.write_bytes(path.read_bytes()[:-9])
    np.testing.assert_array_equal(estimates(sweep()), estimates(resumed))
    assert len(run) == 4
    sweep(replace(dataset, values=dataset.values + 1))
    assert len(run) == 4


def test_a_dask_cluster_gives_what_one_core_does(dataset):
    distributed = pytest.importorskip("distributed")
    local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0", "processes": False}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=2, **local) as cluster:
        remote = exporter.sweep(dataset, BRIEF, rates=RATES, workers=Workers(scheduler=cluster.scheduler_address))
        assert cluster.workers[0].state.executed_count >= 4
    here = exporter.sweep(dataset, BRIEF, rates=RATES, workers=Workers(jobs=1))
    np.testing.assert_array_equal(estimates(remote), estimates(here))


def test_a_scheduler_that_is_not_there_is_one_clear_error(dataset, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("exporter.workers._SCHEDULER_SECONDS", 0.2)
    with pytest.raises(InputError, match=r"`workers\.scheduler`: cannot reach"):
        exporter.compare(dataset, BRIEF, workers=Workers(scheduler=f"tcp://127.0.0.1:{free_port()}"))
