"""These tests start a small plant, whose truth is known, from a sister that is like it or unlike it."""

import copy
from dataclasses import replace

import numpy as np
import pytest
from msgspec import structs

from agent.engine.ensemble import sister_member
from agent.models.bundle import Bundle
from agent.models.bundle.manifest import Gaps
from agent.service.sister.sister_loading import give_sister
from agent.service.sister.sister_reading import from_pairings, read_sister
from tests.engine.rig import Rig, setting
from tests.models.bundle.made import linear_bundle


def sister_of(rig, lab=lambda value: value):
    """Take a sister from a rig's results, with each value changed by `lab`."""
    pairings = [
        replace(pairing, result=structs.replace(pairing.result, value=lab(pairing.result.value)))
        for pairing in rig.pairings.values()
    ]
    return from_pairings("kiln-1", pairings, (), {}, "", "lime", rig.config)


@pytest.fixture(scope="module")
def like(_trained):
    return sister_of(_trained)


def new_plant(sister=None, tag_offsets=0.0, lab_offset=0.0):
    rig = Rig(seed=1)
    rig.minute = 3000
    rig.offset = lab_offset
    rig.tamper = lambda values: np.add(values, tag_offsets, out=values)
    if sister:
        give_sister(rig.engine, rig.config, "lime", sister)
    return rig


def rmse(rig, count):
    """Enter so many more results, and return the error of the estimates that were made of them."""
    pairings = [rig.sample(work=True) for _ in range(count)]
    return np.sqrt(np.mean([(pairing.estimate.value - pairing.result.value) ** 2 for pairing in pairings]))


def true_network(**changes):
    weights = np.array([[0.01, -1 / 150]])
    return linear_bundle(("feed", "heat"), weights, 1.2 - 4 + 1000 / 150, **changes)


def test_a_sister_gives_an_uncertain_estimate_before_any_lab_result(like):
    rig = new_plant(like).run(40)
    assert rig.estimate.value == pytest.approx(rig.truth(), abs=0.05)
    assert rig.estimate.lower < rig.truth() < rig.estimate.upper
    assert (rig.estimate.status, rig.codes) == ("uncertain", ["sister_unproved", "few_results"])


@pytest.mark.parametrize(
    ("tag_offsets", "lab_offset"), [(0.0, 0.0), ([6, 0.2, -8, 0, 0], 0.1), ([150, 4, 200, 9, 0], 0.5)]
)
def test_a_sister_halves_the_first_errors_whatever_the_levels(like, tag_offsets, lab_offset):
    cold, warm = (new_plant(sister, tag_offsets, lab_offset) for sister in (None, like))
    cold.sample()
    warm.sample()
    assert rmse(warm, 10) < 0.5 * rmse(cold, 10)


def test_a_sister_at_implausible_levels_must_earn_its_share(like):
    cold, warm = (new_plant(sister, [4000, 100, 9000, 500, 0], 30) for sister in (None, like))
    assert warm.sample().estimate.value is None
    cold.sample()
    assert rmse(warm, 5) == rmse(cold, 5)
    warm.sample(3)
    assert warm.view.sister.share > 0.5


def test_the_estimate_is_good_only_once_the_sister_is_proved_here(rig, like):
    assert rig.estimate.status == "good"
    give_sister(rig.engine, rig.config, "lime", like)
    rig.sample(19)
    assert (rig.run(1).estimate.status, rig.codes) == ("uncertain", ["sister_unproved"])
    rig.sample()
    assert rig.run(1).estimate.status == "good"
    assert sum(model.weight for model in rig.view.models) == pytest.approx(1)


@pytest.mark.parametrize("lab", [lambda value: 2.4 - value, lambda value: 1000 * value], ids=["opposite", "huge"])
def test_an_unlike_sister_does_no_lasting_harm(_trained, lab):
    cold, warm = new_plant(), new_plant(sister_of(_trained, lab))
    cold.sample(14, work=True)
    warm.sample(14, work=True)
    assert warm.view.sister.share < 0.05
    assert rmse(warm, 12) < 1.05 * rmse(cold, 12)
    assert warm.run(1).estimate.status == "good"
    width, cold_width = (rig.estimate.upper - rig.estimate.lower for rig in (warm, cold.run(1)))
    assert width < 1.5 * cold_width


def test_the_plants_own_results_take_over(like, monkeypatch):
    monkeypatch.setattr(sister_member, "TAKEN_OVER_AT", 8)
    rig = new_plant(like)
    rig.sample(7)
    assert 0 < rig.view.sister.share < 0.25
    rig.sample()
    assert rig.view.sister.share == 0
    assert "sister" not in rig.run(1).estimate.models


def test_a_restart_or_a_correction_gives_what_a_fresh_fit_does(like):
    rig = new_plant(like, [6, 0.2, -8, 0, 0], 0.1)
    third = rig.sample(3)
    rig.sample(8)
    rig.revise(third, value=third.result.value + 0.02)
    rig.sample(2)
    restarted = copy.deepcopy(rig).restart()
    give_sister(restarted.engine, rig.config, "lime", like)
    assert restarted.run(1).estimate.models["sister"] == pytest.approx(rig.run(1).estimate.models["sister"], abs=1e-5)
    assert restarted.view.sister == rig.view.sister


def test_a_sister_estimates_through_a_dead_sensor(like):
    rig = new_plant(like)
    rig.sample(3)
    rig.tamper = setting("fuel", np.nan)
    assert rig.run(40).estimate.models["sister"] == pytest.approx(rig.truth(), abs=0.1)


def test_a_sisters_bundle_serves_from_the_first_minute_even_within_its_training_span(tmp_path):
    path = tmp_path / "kiln-1.bundle"
    path.write_bytes(true_network(trained_until=3e9, gaps=Gaps(1, (400.0, 1000.0))))
    rig = new_plant(read_sister(path, "lime", Rig().config), lab_offset=0.3).run(5)
    assert rig.estimate.value == pytest.approx(rig.truth() - 0.3, abs=0.02)
    rig.sample()
    assert rmse(rig, 6) < 0.05


def test_an_installed_bundle_has_weight_from_its_first_estimate():
    rig = new_plant()
    rig.engine.set_bundles("lime", Bundle.open(true_network(), "bundle", tried=True))
    rig.sample()
    models = rig.run(5).estimate.models
    assert rig.estimate.value == pytest.approx((models["tcn"] + models["last_lab"]) / 2)
    assert rig.estimate.status == "uncertain"
