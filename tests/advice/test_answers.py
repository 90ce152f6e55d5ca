"""These tests check what-if and advice on the simulated kiln."""

import dataclasses
import itertools
import re
import subprocess
import sys

import numpy as np
import pytest
from msgspec.structs import replace

from agent.advice.answers import advise, what_if
from agent.advice.steady_state import SteadyStatePredictor
from agent.config.targets import Adjustable
from agent.errors import InputError
from agent.models.catalog import RBF
from agent.models.contract import Prediction
from agent.records import Event
from agent.simulator.kiln import RESPONDING, SPEC, TAGS, TARGET
from tests.advice.advised_kiln import COAL, OVERBURNT, UNDERBURNT, WatchedKiln

KILN_COAL = {"kiln_coal": COAL["kiln_coal"]}


@pytest.fixture(scope="module")
def overburnt():
    return WatchedKiln(seed=10).burn_to(OVERBURNT)


def configured(watched, monkeypatch, **keys):
    estimator = watched.engine.estimators[TARGET]
    monkeypatch.setattr(estimator, "target", replace(estimator.target, **keys))
    return watched.engine


def codes(advice):
    return [reason.code for reason in advice.reasons]


@pytest.mark.parametrize("seed", [11, 12, 13])
def test_advice_saves_coal_on_an_overburnt_kiln_and_cuts_none_on_an_underburnt_one(seed, monkeypatch):
    watched = WatchedKiln(seed).burn_to(OVERBURNT)
    for adjustable in (KILN_COAL, COAL):
        settings = advise(configured(watched, monkeypatch, adjustable=adjustable), TARGET).proposed.settings
        saved = sum(watched.kiln.settings[tag] - value for tag, value in settings.items())
        assert SPEC[0] <= watched.kiln.steady_state_lime(settings) <= SPEC[1]
        assert saved >= watched.most_saving(adjustable) / 2

    advice = advise(watched.burn_to(UNDERBURNT).engine, TARGET)
    assert watched.kiln.steady_state_lime({}) > SPEC[1]
    for option in advice.options:
        assert all(option.settings[tag] >= now for tag, now in advice.unchanged.settings.items())
    assert watched.kiln.steady_state_lime(advice.proposed.settings) < watched.kiln.steady_state_lime({})


def test_few_results_give_no_advice_and_a_what_if_only_with_the_responding_tags_declared(monkeypatch):
    engine = (watched := WatchedKiln(seed=219, hours=62)).engine
    wanted = {"kiln_coal": watched.kiln.settings["kiln_coal"]}
    assert codes(what_if(engine, TARGET, wanted)) == ["few_results"]
    configured(watched, monkeypatch, responding=RESPONDING)
    assert "few_results" not in codes(what_if(engine, TARGET, wanted))
    assert advise(engine, TARGET).reasons[0].text.startswith("This needs 100 learned lab results")


def test_what_if_lets_the_temperatures_follow_the_coal(overburnt):
    coal = overburnt.coal_for(1.0)
    answer = what_if(overburnt.engine, TARGET, {"kiln_coal": coal})
    assert answer.responding == RESPONDING
    assert answer.proposed.lower < 1.0 < answer.proposed.upper
    assert answer.proposed.estimate > answer.unchanged.upper


def test_what_if_takes_any_input(overburnt):
    feed = overburnt.kiln.settings["feed"] + 10
    answer = what_if(
        overburnt.engine, TARGET, {"feed": feed, "kiln_coal": (coal := overburnt.coal_for(0.9, feed=feed))}
    )
    assert answer.proposed.lower < 0.9 < answer.proposed.upper
    assert answer.proposed.settings["kiln_coal"] == coal


@pytest.mark.parametrize("adjustable", [{}, KILN_COAL])
def test_every_question_has_the_same_outcome_of_changing_nothing(overburnt, monkeypatch, adjustable):
    engine = configured(overburnt, monkeypatch, adjustable=adjustable)
    outcomes = {replace(advise(engine, TARGET).unchanged, settings=None)} if adjustable else set()
    for tag in ("feed", "kiln_coal", "fan_speed"):
        unchanged = what_if(engine, TARGET, {tag: -1}).unchanged
        outcomes.add(replace(unchanged, settings=None))
        tiny_move = what_if(engine, TARGET, {tag: unchanged.settings[tag] * (1 - 1e-12)}).proposed
        assert tiny_move.estimate == pytest.approx(unchanged.estimate)
    (outcome,) = outcomes
    assert outcome.lower < overburnt.kiln.steady_state_lime({}) < outcome.upper


def test_a_what_if_is_answered_where_every_input_is_said_to_respond(overburnt, monkeypatch):
    engine = configured(overburnt, monkeypatch, adjustable={}, responding=tuple(TAGS))
    assert what_if(engine, TARGET, {"kiln_coal": overburnt.coal_for(1.0)}).proposed


def test_a_what_if_that_ends_out_of_specification_says_so(overburnt):
    texts = {}
    for lime in (0.4, 1.0):
        answer = what_if(overburnt.engine, TARGET, {"kiln_coal": overburnt.coal_for(lime)})
        texts[lime] = [reason.text for reason in answer.reasons if reason.code == "ends_out_of_spec"]
    assert texts == {0.4: ["This would leave free_lime out of specification: below 0.5."], 1.0: []}


def test_there_is_no_figure_outside_the_data(overburnt):
    answer = what_if(overburnt.engine, TARGET, {"kiln_coal": 5})
    assert (answer.proposed, codes(answer)[0]) == (None, "outside_data")


def test_the_range_that_a_refusal_gives_can_be_asked_about(overburnt):
    said = what_if(overburnt.engine, TARGET, {"kiln_coal": 5}).reasons[0].text
    low, high = map(float, re.findall(r"([\d.]+) to ([\d.]+)\.", said)[0])
    assert all(what_if(overburnt.engine, TARGET, {"kiln_coal": coal}).proposed for coal in (low + 0.01, high - 0.01))


def test_a_temperature_cannot_be_set_beside_the_coal_that_it_follows(overburnt):
    answer = what_if(overburnt.engine, TARGET, {"head_temp": 1020})
    assert (answer.proposed, codes(answer)) == (None, ["follows_settings"])


@pytest.mark.parametrize(("finding", "code"), [("controlled", "controlled"), ("outlasts_window", "window_short")])
def test_a_history_that_cannot_show_an_effect_gives_no_answer(overburnt, monkeypatch, finding, code):
    found = property(lambda predictor: np.array([True, False]), lambda predictor, value: None)
    monkeypatch.setattr(SteadyStatePredictor, finding, found, raising=False)
    for answer in (advise(overburnt.engine, TARGET), what_if(overburnt.engine, TARGET, {"kiln_coal": 13})):
        assert (answer.proposed, codes(answer)[0]) == (None, code)


def test_advice_says_when_it_leaves_a_setting_outside_its_limits(overburnt, monkeypatch):
    adjustable = {"kiln_coal": Adjustable((18, 20), 0.1, "lowers", 1)}
    assert "beyond_limits" in codes(advise(configured(overburnt, monkeypatch, adjustable=adjustable), TARGET))


def test_settings_that_were_each_seen_but_never_together_get_no_figure(overburnt):
    said = what_if(overburnt.engine, TARGET, {"kiln_coal": 0, "calciner_coal": 0, "feed": 0}).reasons[0].text
    ranges = {tag: [float(low), float(high)] for tag, low, high in re.findall(r"(\w+) ([\d.]+) to ([\d.]+)", said)}
    assert len(ranges) == 3
    starved = {tag: np.quantile(ends, 0.98 if tag == "feed" else 0.02) for tag, ends in ranges.items()}
    assert codes(what_if(overburnt.engine, TARGET, starved))[0] == "outside_data"


def test_advice_keeps_to_limits_and_steps_and_shows_the_trade_off(overburnt, monkeypatch):
    floor = round(overburnt.kiln.settings["kiln_coal"] - 1.2, 2)
    adjustable = {"kiln_coal": Adjustable((floor, 20), 0.25, "lowers", 90)}
    advice = advise(configured(overburnt, monkeypatch, adjustable=adjustable), TARGET)
    assert advice.proposed.settings == {"kiln_coal": np.ceil(floor * 4) / 4}
    assert advice.proposed.cost == pytest.approx(90 * (np.ceil(floor * 4) / 4 - advice.unchanged.settings["kiln_coal"]))
    options = advise(configured(overburnt, monkeypatch, adjustable=COAL), TARGET).options
    assert len(options) >= 4
    assert all(a.cost <= b.cost + 1e-9 and a.out_of_spec > b.out_of_spec for a, b in itertools.pairwise(options))


def test_there_is_no_advice_where_the_data_disagrees_with_the_config(overburnt, monkeypatch):
    backwards = COAL | {"kiln_coal": replace(COAL["kiln_coal"], effect="raises")}
    advice = advise(configured(overburnt, monkeypatch, adjustable=backwards), TARGET)
    assert (advice.proposed, advice.options, codes(advice)[0]) == (None, (), "data_disagrees")


def test_advice_says_when_the_specification_is_out_of_reach(overburnt, monkeypatch):
    estimator = overburnt.engine.estimators[TARGET]
    monkeypatch.setattr(estimator, "latest", (replace(estimator.latest[0], spec=(0.9, 0.95)), estimator.latest[1]))
    assert "out_of_reach" in codes(advise(overburnt.engine, TARGET))


def test_unusable_questions_are_refused(overburnt, monkeypatch):
    for settings in ({"nothing": 1}, {"feed": np.nan}, {}):
        with pytest.raises(InputError):
            what_if(overburnt.engine, TARGET, settings)
    with pytest.raises(InputError, match="adjustable"):
        advise(configured(overburnt, monkeypatch, adjustable={}), TARGET)


def test_there_is_no_advice_without_results_readings_or_a_setting_that_has_moved():
    def setting(tag, value):
        return lambda values: values[:, list(TAGS).index(tag)].fill(value)

    fan = {"fan_speed": Adjustable((700, 900), 5, "raises", 1)}
    watched = WatchedKiln(seed=0, hours=80, adjustable=fan, tamper=setting("fan_speed", 825))
    assert codes(advise(watched.engine, TARGET)) == ["few_results"]
    for hours, tamper, code in (
        (30, setting("fan_speed", 825), "effect_unclear"),
        (1, setting("fan_speed", np.nan), "setting_unknown"),
        (1, setting("feed", 0), "no_estimate"),
    ):
        watched.run(hours, tamper=tamper)
        advice = advise(watched.engine, TARGET)
        assert (advice.proposed, codes(advice)[0]) == (None, code)


def test_the_designed_network_affects_the_answer(overburnt, monkeypatch):
    def estimate():
        return what_if(overburnt.engine, TARGET, {"kiln_coal": overburnt.coal_for(1.0)}).proposed.estimate

    before, network = estimate(), overburnt.engine.estimators[TARGET].learner.members().models[RBF]
    predict = network.predict
    monkeypatch.setattr(network, "predict", lambda inputs: Prediction(predict(inputs).mean + 0.1))
    assert estimate() - before == pytest.approx(0.05, abs=0.015)


def test_with_composite_samples_the_temperatures_are_left_out_and_so_is_the_network(overburnt, monkeypatch):
    learner = overburnt.engine.estimators[TARGET].learner
    monkeypatch.delattr(type(learner.members().models[RBF]), "predict")
    *older, last = learner.ledger.pairings
    composite = replace(last.result, sampled_from=last.result.sampled_at - 3600)
    monkeypatch.setattr(learner.ledger, "pairings", [*older, dataclasses.replace(last, result=composite)])
    answer = what_if(overburnt.engine, TARGET, {"kiln_coal": overburnt.coal_for(1.0)})
    assert answer.unchanged.upper < answer.proposed.estimate
    assert answer.proposed.lower < 1.0 < answer.proposed.upper


def test_a_dead_thermocouple_is_done_without_but_a_change_needs_a_lab_result():
    watched = WatchedKiln(seed=1, hours=150)
    watched.run(1, tamper=lambda values: values[:, list(TAGS).index("head_temp")].fill(np.nan))
    answer = what_if(watched.engine, TARGET, {"kiln_coal": watched.coal_for(1.0)})
    assert answer.proposed.lower < 1.0 < answer.proposed.upper
    assert answer.proposed.estimate == pytest.approx(1.0, abs=0.25)

    watched.engine.add_event(Event("change", watched.kiln.time - 1, watched.kiln.time - 1))
    assert codes(advise(watched.engine, TARGET)) == ["no_result_yet"]


def test_asking_does_not_load_the_optimisers():
    asking = "import sys, agent.advice.answers; sys.exit('scipy.optimize' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", asking], check=False).returncode == 0
