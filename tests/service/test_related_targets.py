"""These tests run a gateway in which the target `alite` takes the lab results and the estimates of `lime` as inputs."""

import time

import numpy as np
import pytest

from agent.errors import InputError
from agent.records import LabResult, Reason
from agent.service.requests import AddResult, CorrectResult, MarkResult
from tests.service.rig import at, levels, truth

PERIOD = 5  # minutes between refreshes
WINDOW = 10  # bins
LAB_COLUMN = 1
ESTIMATE_COLUMN = 2


@pytest.fixture
def plant(rig):
    rig.stop()
    rig.tables["tags"]["lime_lab"] = {"results_of": "lime", "max_age": "1h"}
    rig.tables["tags"]["lime_now"] = {"estimates_of": "lime", "refresh": f"{PERIOD}min"}
    alite = {"inputs": ["fan", "lime_lab", "lime_now"], "window": WINDOW, "settle": "2min"}
    rig.tables["targets"] = {"alite": alite, **rig.tables["targets"]}  # listed first, though it must be estimated last
    return rig.start()


def learn_both(plant, count):
    for _ in range(count):
        plant.run(7)
        lime = LabResult("lime", truth(plant.minute), at(plant.minute), at(plant.minute + 2) + 10)
        plant.ask(AddResult(lime, "tester"))
        plant.add(plant.minute, 70 - 8 * truth(plant.minute), target="alite")


def published(plant, target):
    return {round((each.time - at(0)) / 60): each for each in plant.estimates if each.target == target}


def expected_estimates(plant, end):
    """Work out a window's column by hand: each bin has the estimate of the last refresh before it."""
    lime = published(plant, "lime")
    return [lime[(minute - 1) // PERIOD * PERIOD].value for minute in range(end - WINDOW + 1, end + 1)]


def live_window(plant):
    return plant.service.engine.observe("alite", at(plant.minute)).window.values


def stored_windows(plant):
    plant.settle()
    return [pairing.window.values for pairing in plant.read("newest_pairings", "alite", 1000, 0)]


def test_live_and_stored_windows_hold_what_had_been_published_and_reported(plant):
    learn_both(plant, 6)
    assert live_window(plant)[:, ESTIMATE_COLUMN] == pytest.approx(expected_estimates(plant, 42))
    assert live_window(plant)[-1, LAB_COLUMN] == pytest.approx(truth(35))  # and not that of its own sample
    np.testing.assert_array_equal(stored_windows(plant)[-1], live_window(plant))
    plant.run(3)
    assert live_window(plant)[-2:, LAB_COLUMN] == pytest.approx([truth(35), truth(42)])  # reported early in bin 45


def test_a_restart_loses_neither_input(plant):
    # A restart reads the estimates that are recent by the clock, so this clock stands at the time of the restart.
    plant.tables["simulation"] = {"speed": 0.01, "start": at(42) + 5, "anchor": time.time()}
    plant.tables["plant"]["data_dir"] = "simulated"
    learn_both(plant.start(), 6)
    before = live_window(plant)
    plant.start()
    plant.run(6)
    after = live_window(plant)
    np.testing.assert_array_equal(after[:4], before[-4:])
    assert after[:, ESTIMATE_COLUMN] == pytest.approx(expected_estimates(plant, 48))
    assert after[-1, LAB_COLUMN] == pytest.approx(truth(42))


def test_a_tag_that_is_added_later_has_a_past(plant):
    plant.tables["targets"]["alite"]["inputs"] = ["fan"]
    plant.start()
    learn_both(plant, 6)
    plant.tables["targets"]["alite"]["inputs"] = ["fan", "lime_lab", "lime_now"]
    plant.service.reload(plant.config)
    window = stored_windows(plant)[-2]
    assert window[:, ESTIMATE_COLUMN] == pytest.approx(expected_estimates(plant, 35))
    assert window[-1, LAB_COLUMN] == pytest.approx(truth(28))


def test_a_correction_or_withdrawal_reaches_the_other_targets_windows(plant):
    learn_both(plant, 4)
    row = plant.read("result_at", "lime", at(21))
    plant.ask(CorrectResult(row.id, "tester", value=1.25))
    assert stored_windows(plant)[-1][-1, LAB_COLUMN] == pytest.approx(1.25)
    plant.ask(MarkResult(row.id, "withdrawn", "tester"))
    assert stored_windows(plant)[-1][-1, LAB_COLUMN] == pytest.approx(truth(14))


def test_it_is_never_good_while_the_upstream_estimate_is_not(plant):
    learn_both(plant, 30)
    assert published(plant, "alite")[210].status == "good"
    plant.run(1)
    plant.readings = lambda moment: levels(moment) * [np.nan, np.nan, 1]  # only the inputs of lime fail
    plant.run(12)
    plant.readings = levels
    learn_both(plant, 4)

    lime = published(plant, "lime")
    alite = published(plant, "alite")
    bad = [minute for minute in range(211, 230) if lime[minute].status == "bad"]
    assert bad[0] % PERIOD > 1  # so the tag still has a good estimate's value
    for minute in bad:
        assert alite[minute].status == "uncertain"
        assert "upstream_bad" in [reason.code for reason in alite[minute].reasons]
    assert all(lime[minute].status == "good" for minute in alite if alite[minute].status == "good")
    assert any(reason.code == "upstream_uncertain" for reason in alite[100].reasons)
    assert alite[plant.minute].status == "good"
    assert np.isnan(plant.service.engine.observe("alite", at(220)).window.values[-1, ESTIMATE_COLUMN])


def test_a_doubt_that_only_the_service_has_reaches_the_other_target(plant, monkeypatch):
    learn_both(plant, 30)
    assert published(plant, "alite")[210].status == "good"
    doubts = {"lime": Reason("lab_times_shifted", "The lab's times seem to be an hour off.")}
    monkeypatch.setattr(plant.service._lab_times, "reason_for", lambda target, config: doubts.get(target))
    plant.run(1)
    assert [reason.code for reason in published(plant, "alite")[211].reasons] == ["upstream_uncertain"]


def test_estimates_that_have_expired_are_forgotten(plant):
    learn_both(plant, 10)
    assert len(plant.service.engine.binner.estimate_inputs["lime_now"]._estimates) < 20  # of over 70


def test_a_dump_gives_the_exporter_the_windows_that_the_gateway_learned_from(plant):
    exporter = pytest.importorskip("exporter.dataset")
    learn_both(plant, 36)
    windows = stored_windows(plant)
    plant.command("dump", "--out", plant.folder / "dump")
    files = plant.folder / "dump/process.csv", plant.folder / "dump/lab.csv"
    dataset = exporter.load(*files, config=plant.path, target="alite")
    assert dataset.signature.tags == ("fan", "lime_lab", "lime_now")
    np.testing.assert_allclose(dataset.windows[-30:], windows[-30:], rtol=1e-6)


def test_a_backtest_of_the_store_replays_the_upstream_target(plant):
    learn_both(plant, 8)
    plant.command("backtest", "--store", "--target", "alite", "--out", plant.folder / "out")
    assert "The input lime_now is the estimate of lime" in (plant.folder / "out/report.html").read_text()


@pytest.mark.parametrize(
    ("tags", "message"),
    [
        (
            {"extra": {"estimates_of": "alite"}},
            "circle: alite uses the estimates of lime, and lime uses the estimates of alite. Remove one",
        ),
        (
            {"alite_now": {"estimates_of": "alite"}, "extra": {"formula": "delay(alite_now, '5min')"}},
            "circle: alite uses the estimates of lime, and lime uses the estimates of alite. Remove one",
        ),
        ({"extra": {"estimates_of": "lime"}}, "targets.lime.inputs: .* lime uses the estimates of lime. Remove that"),
        ({"extra": {"results_of": "lime"}}, "circle: lime uses its own lab results, through the tag extra"),
        ({"extra": {"estimates_of": "lme"}}, 'tags.extra.estimates_of: there is no target "lme"'),
        ({"extra": {"results_of": "alite", "formula": "feed"}}, "a tag has only one of"),
        ({"extra": {"results_of": "alite", "refresh": "1min"}}, "tags.extra.refresh: only a tag with `estimates_of`"),
        ({"extra": {"formula": "feed +"}}, "tags.extra.formula"),
    ],
)
def test_a_circle_or_another_mistake_is_refused(plant, tags, message):
    plant.tables["tags"] |= tags
    plant.tables["targets"]["lime"]["inputs"] = ["feed", "extra"]
    with pytest.raises(InputError, match=message):
        _ = plant.config


def test_two_targets_may_use_each_others_lab_results(plant):
    plant.tables["tags"]["alite_lab"] = {"results_of": "alite"}
    plant.tables["targets"]["lime"]["inputs"] = ["feed", "alite_lab"]
    learn_both(plant.start(), 2)
    window = plant.service.engine.observe("lime", at(14)).window.values
    assert window[-1, 1] == pytest.approx(70 - 8 * truth(7))
