"""These tests check the streaming sensor against the backtest, and with careless input."""

import pickle
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

import plantgate
from agent.backtest import offline_searches
from plantgate import InputError
from plantgate.streaming import engine_driver

TAGS = ["feed", "heat", "fuel"]
COLUMNS = ["estimate", "lower", "upper", "out_of_spec"]


def stream(sensor, frames, is_asked):
    """Give the sensor each row, and each result once it is reported. Return the estimates that were asked for."""
    process, lab = frames
    reported_at = {row.reported_at: row for row in lab.itertuples()}
    estimates = {}
    for x in process.reset_index().to_dict("records"):
        sensor.update(x)
        if late := reported_at.get(x["time"]):
            sensor.learn_one({"time": late.sampled_at}, late.lime)
        if is_asked(x["time"]):
            estimates[x["time"]] = sensor.estimate_one()
    return estimates


def figures(estimates):
    return np.array([(each.value, each.lower, each.upper, each.out_of_spec) for each in estimates], float)


def test_asked_at_each_sample_it_gives_the_backtests_estimates(frames, result):
    sensor = plantgate.SoftSensor(TAGS, spec=(1.0, 1.4))
    estimates = stream(sensor, frames, set(frames[1]["sampled_at"]).__contains__).values()
    np.testing.assert_array_equal(figures(estimates), result.estimates[COLUMNS])
    assert [each.status for each in estimates] == result.estimates["status"].tolist()
    assert sensor.result_counts == {"learned": 58}
    assert pickle.loads(pickle.dumps(sensor)).predict_one() == sensor.predict_one()


def test_asked_every_minute_it_gives_them_too(frames, result):
    process, lab = frames
    estimates = stream(plantgate.SoftSensor(TAGS, spec=(1.0, 1.4)), (process[:700], lab), lambda _: True)
    at_samples = [estimates[time] for time in lab["sampled_at"][:35]]
    np.testing.assert_allclose(figures(at_samples), result.estimates[COLUMNS][:35], atol=1e-6)


def test_a_result_that_is_given_early_is_not_used_before_it_is_reported(frames, result):
    process, lab = frames
    sampled_at = {row.sampled_at: row for row in lab.itertuples()}
    sensor = plantgate.SoftSensor(TAGS)
    values = []
    for x in process[:200].reset_index().to_dict("records"):
        sensor.update(x)
        if row := sampled_at.get(x["time"]):
            sensor.learn_one(x, row.lime, reported_at=row.reported_at)
            values.append(sensor.predict_one(x))
    np.testing.assert_array_equal(np.array(values, float), result.estimates["estimate"][:10])


def test_results_whose_samples_had_no_estimate_are_learned_from_the_bins(frames, monkeypatch):
    monkeypatch.setattr(engine_driver, "_MOST_ROWS_WAITING", 7)
    lab = frames[1]
    sensor = plantgate.SoftSensor(TAGS)
    estimates = stream(sensor, frames, set(lab["sampled_at"][50:]).__contains__)
    errors = figures(estimates.values())[:, 0] - lab["lime"][50:]
    assert np.abs(errors).mean() < 0.2 * lab["lime"].std()
    assert sensor.result_counts == {"learned": 58}


def test_asked_between_the_samples_it_tunes_no_more_often(frames, monkeypatch):
    jobs = []
    run_job = offline_searches.run_job_offline
    monkeypatch.setattr(offline_searches, "run_job_offline", lambda job: jobs.append(job) or run_job(job))
    sampled = frames[1]["sampled_at"]
    stream(plantgate.SoftSensor(TAGS), frames, set(sampled).__contains__)
    usual = len(jobs)
    jobs.clear()
    estimates = stream(plantgate.SoftSensor(TAGS), frames, set(sampled + timedelta(minutes=10)).__contains__)
    assert len(jobs) <= usual + 2
    assert list(estimates.values())[-1].status == "good"


@pytest.mark.parametrize("results_late", [0, 2])
def test_a_sample_with_no_estimate_is_scored_without_what_was_reported_after_it(frames, results_late):
    process, lab = frames
    sample = lab.iloc[44]  # No tuning falls due from here to the last result that is given.
    others = lab.drop(index=44)
    until = lab["reported_at"].iloc[44 + results_late]
    scored = []
    for shift in (0.0, 0.003):
        shifted = others.assign(lime=others["lime"] + shift * (others["reported_at"] >= sample["sampled_at"]))
        sensor = plantgate.SoftSensor(TAGS)
        stream(sensor, (process[:until], shifted), set(others["sampled_at"]).__contains__)
        sensor.learn_one({"time": sample["sampled_at"]}, sample["lime"])
        ledger = sensor._driver.engine.estimators[sensor.target].learner.ledger
        scored.append(ledger.find(sample["sampled_at"].timestamp()).estimate)
    assert scored[0].value == pytest.approx(sample["lime"], abs=0.05)
    assert scored[0].models == pytest.approx(scored[1].models)


def test_estimates_at_every_fast_reading_leave_the_window_whole():
    sensor = plantgate.SoftSensor(["feed"], window=5)
    for second in range(1, 601):
        estimate = sensor.estimate_one({"time": 1.8e9 + second, "feed": 400 + np.sin(second)})
    assert estimate.time == 1.8e9 + 541
    assert len(sensor._driver._bins.bins.times) <= 20


def test_a_gateways_config_gives_it_formulas_aliases_and_lab_tags(tmp_path):
    (tmp_path / "plant.toml").write_text(
        '[plant]\ntimezone = "Asia/Tokyo"\n[tags.feed]\naliases = ["FT1"]\n[tags.kh]\nsource = "lab"\n'
        '[tags.half]\nformula = "feed / 2"\n[targets.lime]\ninputs = ["half", "kh"]\n[targets.so3]\ninputs = ["feed"]\n'
    )
    with pytest.raises(InputError, match="with `target`"):
        plantgate.SoftSensor(config=tmp_path / "plant.toml")
    sensor = plantgate.SoftSensor(config=tmp_path / "plant.toml", target="lime")
    sensor.learn_one({"time": "2026-04-03 09:00"}, 0.9, analysis="kh")
    estimate = sensor.estimate_one({"time": np.datetime64("2026-04-03T09:01"), "FT1": 400})
    assert sensor.tags == ("feed",)
    assert estimate.time == pd.Timestamp("2026-04-03T00:01Z").timestamp()
    window = sensor._driver.engine.observe("lime", estimate.time).window
    assert window.values[-1].tolist() == pytest.approx([200, 0.9])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "Give either `inputs`"),
        ({"inputs": TAGS, "windows": 3}, r'`windows`: .*"window"\?$'),
        ({"inputs": TAGS, "bundle": "nowhere.bundle"}, "`bundle`: nowhere.bundle cannot be read"),
        ({"inputs": TAGS, "lead": 5}, "`lead`: .*not a duration"),
        ({"inputs": TAGS, "bin": timedelta(0)}, "`bin`: it must be at least"),
        ({"inputs": TAGS, "running": "feed >"}, "`running`: "),
        ({"inputs": TAGS, "timezone": "Mars"}, "`timezone`: .*not a time zone"),
    ],
)
def test_a_bad_setting_is_refused_by_its_name(arguments, message):
    with pytest.raises(InputError, match=message):
        plantgate.SoftSensor(**arguments)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda sensor: sensor.update({"feed": 1}), 'no "time"'),
        (lambda sensor: sensor.update({"time": pd.NaT, "feed": 1}), "`time`: NaT is not a time"),
        (lambda sensor: sensor.update({"time": 1.8e12, "feed": 1}), "A number counts seconds"),
        (lambda sensor: sensor.update({"time": "2026-04-03 11:00", "feed": 1}), "in order of time"),
        (lambda sensor: sensor.update({"time": "2026-10-25 02:30", "feed": 1}), "came twice"),
        (lambda sensor: sensor.update({"time": "2026-05-01", "Feed": 1}), "none of the sensor's tags"),
        (lambda sensor: sensor.update({"time": "2026-05-01", "feed": "Bad"}), "the reading of feed is 'Bad'"),
        (lambda sensor: sensor.learn_one({"time": "2026-05-01"}, np.nan), "is not a result"),
        (lambda sensor: sensor.learn_one({"time": "2026-05-01"}, 50), "outside its range"),
        (lambda sensor: sensor.learn_one({"time": "2026-05-01"}, 1, reported_at="2026-04-01"), "reported before"),
    ],
)
def test_a_bad_row_is_refused_and_changes_nothing(call, message):
    sensor = plantgate.SoftSensor(["feed"], timezone="Europe/Madrid", range=(0, 10))
    before = sensor.estimate_one({"time": "2026-04-03 12:00", "feed": 1})
    with pytest.raises(InputError, match=message):
        call(sensor)
    assert sensor.estimate_one() == before


def test_a_result_that_is_older_than_the_bins_is_refused(monkeypatch):
    monkeypatch.setattr(engine_driver, "BINS_KEPT", 10)
    sensor = plantgate.SoftSensor(["feed"])
    for minute in range(20):
        sensor.predict_one({"time": 1.8e9 + 60 * minute, "feed": minute})
    with pytest.raises(InputError, match="older than the 10 bins"):
        sensor.learn_one({"time": 1.8e9}, 1.0)


def test_the_gap_of_a_nullable_column_is_a_gap():
    sensor = plantgate.SoftSensor(["feed", "fuel"])
    estimate = sensor.estimate_one({"time": 1.8e9, "feed": pd.NA, "fuel": 12})
    assert [reason.text for reason in estimate.reasons if reason.code == "tag_missing"] == [
        "There is no reading of feed."
    ]


@pytest.mark.parametrize("spec", [np.array([1, 2]), (np.float64(1), np.int64(2))])
def test_a_setting_may_be_made_of_numpys_numbers(spec):
    assert plantgate.SoftSensor(TAGS, spec=spec).estimate_one({"time": 1.8e9}).spec == (1, 2)
