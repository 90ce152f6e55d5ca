"""These tests load recorded plants and replay them, as `plantgate backtest` does."""

import numpy as np
import pytest

from agent.backtest.plant_record import TargetOverrides
from agent.backtest.record_loading import load_record
from agent.backtest.replay import replay
from agent.clock import iso
from agent.config import load_config
from agent.engine.history_replay import pair_history
from agent.errors import InputError
from agent.signals.time_shift import better_shift
from agent.tables.read_options import ReadOptions
from tests.backtest.sample_files import START, plant_files, read, write
from tests.environment import plantgate, shared_data
from tests.models.bundle.made import linear_bundle


def load_files(files, config=None, options=None, **choices):
    return load_record([files[0]], [files[1]], options or ReadOptions(), config, TargetOverrides(**choices))


def estimates_of(findings):
    return [(one.estimate.value, one.estimate.lower, one.estimate.upper) for one in findings.outcomes]


def test_two_plain_files_give_estimates_and_a_report(tmp_path):
    process, lab = plant_files(tmp_path)
    bundle = tmp_path / "net.bundle"
    weights = np.array([[0.01, -0.005]])
    bundle.write_bytes(linear_bundle(("feed", "heat"), weights, 2.2, trained_from=START, trained_until=START + 36000))
    done = plantgate("backtest", "--process", process, "--lab", lab, "--out", tmp_path / "out", "--bundle", bundle)
    assert done.returncode == 0, done.stderr
    rows = read(tmp_path / "out/estimates.csv")
    results = read(lab)
    assert list(rows[0])[:6] == ["sampled_at", "lab", "estimate", "lower", "upper", "status"]
    assert [(row["sampled_at"], row["lab"]) for row in rows] == [(row["sampled_at"], row["lime"]) for row in results]
    assert [bool(row["net"]) for row in rows] == [False] * 30 + [True] * 30
    truth = np.array([float(row["lab"]) for row in rows[40:]])
    errors = {name: np.std([float(row[name]) for row in rows[40:]] - truth) for name in ("estimate", "rbf", "last_lab")}
    assert errors["estimate"] < errors["last_lab"] / 4
    assert errors["rbf"] < errors["last_lab"]
    assert "<svg" in (tmp_path / "out/report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("delay", [0, 3000])
def test_no_estimate_depends_on_what_became_known_later(tmp_path, delay):
    def later_changed(readings, lab):
        readings[20 * 30 :] *= 1.1
        lab[29 - delay // 1200 :] += 0.2

    first = estimates_of(replay(load_files(plant_files(tmp_path / "a", 34, delay=delay))))
    second = estimates_of(replay(load_files(plant_files(tmp_path / "b", 34, delay=delay, change=later_changed))))
    assert first[:30] == second[:30]
    assert first[30] != second[30]


def test_the_exporter_is_given_the_windows_that_the_gateway_sees(tmp_path):
    files = plant_files(tmp_path, 12)
    record = load_files(files)
    window = pair_history(record.config, record.blocks(), record.results)[-1].window
    expected = [[float(row[tag]) for tag in window.tags] for row in read(files[0])[-180:]]
    np.testing.assert_allclose(window.values, expected, rtol=1e-6)


def test_a_config_gives_its_names_ranges_and_stop_rule(tmp_path):
    def faults(readings, lab):
        readings[400:460, 0], readings[100, 1] = 0, 5000

    (path := tmp_path / "plantgate.toml").write_text(
        '[tags.kiln_feed]\naliases = ["feed"]\n[tags.heat]\nrange = [0, 2000]\n'
        '[targets.free_lime]\ninputs = ["kiln_feed", "heat"]\nrunning = "kiln_feed > 100"\n'
    )
    findings = replay(load_files(plant_files(tmp_path, 30, change=faults), load_config(path)))
    assert (findings.target, findings.tags) == ("free_lime", ("kiln_feed", "heat"))
    assert [one.reason.code for one in findings.outcomes if one.reason] == ["stopped"] * 3 + ["settling"]
    assert findings.left_out["outside the tag's range"] == {"heat": 1}
    assert findings.stops == [pytest.approx((START + 60 * 400, START + 60 * 459), abs=61)]


@pytest.mark.parametrize(("hours", "words"), [(0, ""), (5, "5 h earlier"), (-2, "2 h later")])
def test_lab_times_in_another_zone_are_noticed(tmp_path, hours, words):
    record = load_files(plant_files(tmp_path, 100, lab_shift=3600 * hours))
    (readings,) = record.blocks()
    sentence = better_shift(readings, record.results, 60, 0)
    assert words in sentence if words else not sentence


def test_a_lab_column_can_be_an_input_and_the_target_must_be_named(tmp_path):
    process, lab = plant_files(tmp_path, 8)
    write(lab, ["sampled_at", "reported_at", "lime", "KH"], [[*row.values(), 0.95] for row in read(lab)])
    with pytest.raises(InputError, match=r"lime, KH\. Choose one with --target"):
        load_files((process, lab))
    record = load_files((process, lab), lab_inputs=("KH",))
    pairings = pair_history(record.config, record.blocks(), record.results, record.lab_tag_results)
    assert np.isnan(pairings[0].window.values[-1, -1])
    assert pairings[1].window.values[-1, -1] == np.float32(0.95)


@pytest.mark.parametrize(
    ("files", "choices", "message"),
    [
        ({"lab_shift": 86400 * 30}, {}, "all lie outside the readings"),
        ({}, {"running": "flow > 1"}, "There is no tag flow"),
        ({}, {"running": "feed >"}, "--running"),
        ({}, {"spec": (2, 1)}, "spec: the first number"),
    ],
)
def test_what_cannot_be_replayed_is_refused_with_the_cause(tmp_path, files, choices, message):
    with pytest.raises(InputError, match=message):
        load_files(plant_files(tmp_path, 8, **files), **choices)


@pytest.mark.parametrize("plant", ["debutanizer", "flotation-silica", "gasoline-rvp", "sulfur-so2", "turbine-nox"])
def test_under_one_percent_of_a_clean_record_is_held(plant):
    record = load_files((shared_data(f"plants/{plant}/process.csv"), shared_data(f"plants/{plant}/lab.csv")))
    uses = [pairing.use for pairing in pair_history(record.config, record.blocks(), record.results)]
    assert uses.count("held") < len(uses) / 100


def test_a_config_gives_the_labs_names_and_zone(tmp_path):
    process, lab = plant_files(tmp_path, 10)
    lab.write_text("Sampled,Cal libre,KH\n01/15/27 18:00,1.2,0.9\n")
    (path := tmp_path / "plantgate.toml").write_text(
        '[tags.feed]\n[tags.kh]\nsource = "lab"\n[targets.lime]\ninputs = ["feed", "kh"]\n'
        '[lab]\naliases = { "Cal libre" = "lime" }\ntimezone = "Asia/Tokyo"\n'
    )
    record = load_files((process, lab), load_config(path))
    assert [(one.target, iso(one.sampled_at)) for one in record.results] == [("lime", "2027-01-15T09:00:00Z")]
    assert [one.target for one in record.lab_tag_results] == ["kh"]
