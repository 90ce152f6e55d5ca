"""These tests backtest `alite`, which is sampled seldom, with the help of `lime`, which is sampled often."""

import numpy as np
import pytest
from click.testing import CliRunner

from agent.backtest.record_loading import load_record
from agent.backtest.upstream_replay import estimate_upstream
from agent.cli import plantgate
from agent.clock import iso
from agent.config import load_config
from agent.engine.history_replay import pair_history
from agent.errors import InputError
from agent.tables.read_options import ReadOptions
from tests.backtest.sample_files import START, read, write

MINUTES = 1200
CONFIG = """
[tags]
feed = {}
heat = {}
fan = {}
lime_lab = { results_of = "lime" }
lime_now = { estimates_of = "lime", refresh = "2min" }
alite_now = { estimates_of = "alite", refresh = "4min" }

[targets]
lime = { inputs = ["feed", "heat"], window = 5 }
alite = { inputs = ["fan", "lime_lab", "lime_now"], window = 5 }
strength = { inputs = ["fan", "alite_now"], window = 5 }
"""


def plant(folder, future=np.inf, delay=8, outage=slice(0), minutes=MINUTES):
    """Write the files, and return their options. All that became known after the minute `future` is changed."""
    random = np.random.default_rng(0)
    walks = np.column_stack([np.convolve(random.normal(size=1229), np.hanning(30), "valid") / 3 for _ in range(3)])
    lime = 1.2 + 0.15 * walks[:, 0] - 0.1 * walks[:, 1]
    values = np.column_stack([lime, 70 - 8 * lime, 60 - 5 * lime]) + [0.01, 0.05, 0.05] * random.normal(size=(1200, 3))
    rows = np.arange(minutes)
    readings = ([400, 1000, 50] + walks * [15, 20, 2])[rows] * np.where(rows > future, 1.02, 1)[:, None]
    readings[outage, :2] = np.nan
    values = values[rows] * np.where(rows + delay > future, 1.1, 1)[:, None]
    lab = [
        [iso(START + 60 * row), iso(START + 60 * (row + delay)), *(values[row] if row % 30 == 3 else values[row, :1])]
        for row in rows[13::10]
    ]
    folder.mkdir(exist_ok=True)
    process = ([iso(START + 60 * row), *readings[row]] for row in rows)
    write(folder / "process.csv", ["time", "feed", "heat", "fan"], process)
    write(folder / "lab.csv", ["sampled_at", "reported_at", "lime", "alite", "strength"], lab)
    (folder / "plant.toml").write_text(CONFIG)
    return folder


def backtest(folder, *options, out="out"):
    files = ["--process", folder / "process.csv", "--lab", folder / "lab.csv", "--timezone", "UTC"]
    arguments = ["backtest", *files, "--out", folder / out, *options]
    CliRunner().invoke(plantgate, list(map(str, arguments)), catch_exceptions=False, standalone_mode=False)
    return folder / out


def estimates(folder, target, *options):
    return read(backtest(folder, "--config", folder / "plant.toml", "--target", target, *options) / "estimates.csv")


def late_error(rows):
    return np.sqrt(np.mean([(float(row["estimate"]) - float(row["lab"])) ** 2 for row in rows[-15:]]))


def without_lab(rows):
    return [{key: value for key, value in row.items() if key not in ("lab", "use", "reason")} for row in rows]


def test_the_upstream_estimate_explains_what_the_targets_own_tags_cannot_and_a_bad_one_is_never_good(tmp_path):
    plant(tmp_path, outage=slice(1172, 1180))  # it begins after a refresh, and a minute before a sample
    alone = estimates(tmp_path, "alite", "--input", "fan")
    out = backtest(tmp_path, "--config", tmp_path / "plant.toml", "--target", "alite", "--target", "lime", out="both")
    related = read(out / "alite/estimates.csv")
    assert late_error(related) < 0.4 * late_error(alone)

    upstream = {row["sampled_at"]: row["status"] for row in read(out / "lime/estimates.csv")}
    statuses = [(upstream[row["sampled_at"]], row["status"]) for row in related]
    assert statuses[-2:] == [("good", "good"), ("bad", "uncertain")]
    assert "upstream_bad" in related[-1]["reasons"]


@pytest.mark.parametrize(("target", "delay"), [("alite", 8), ("alite", 0), ("strength", 8)])
def test_changing_the_future_changes_no_earlier_estimate(tmp_path, target, delay):
    sample = 303 if delay else 302.5  # With no delay, the sample's own results change too.
    same = estimates(plant(tmp_path / "same", delay=delay, minutes=400), target)
    changed = plant(tmp_path / "changed", future=sample, delay=delay, minutes=400)
    if not delay:
        (changed / "process.csv").write_bytes((tmp_path / "same/process.csv").read_bytes())
    changed = estimates(changed, target)
    assert same[9]["sampled_at"] == iso(START + 60 * 303)
    assert same[9]["lab"] != changed[9]["lab"]
    assert without_lab(same[:10]) == without_lab(changed[:10])
    assert same[10]["estimate"] != changed[10]["estimate"]


def test_options_relate_targets_without_a_config_and_the_draft_repeats_the_backtest(tmp_path):
    plant(tmp_path, minutes=200)
    options = "--target", "alite", "--lab-input", "lime", "--estimate-input", "lime"
    out = backtest(tmp_path, *options)
    draft = (out / "plantgate.toml").read_text().replace('source = "control_system"', "")
    (tmp_path / "plant.toml").write_text(draft.replace('url = ""', 'url = "modbus+tcp://127.0.0.1:1"'))
    config = load_config(tmp_path / "plant.toml")
    assert config.targets["alite"].inputs == ("feed", "heat", "fan", "lime", "lime_estimate")
    assert config.targets["lime"].inputs == ("feed", "heat", "fan")
    assert (config.tags["lime"].results_of, config.tags["lime_estimate"].estimates_of) == ("lime", "lime")
    assert read(out / "estimates.csv") == estimates(tmp_path, "alite")


def test_training_windows_hold_replayed_estimates_where_the_files_have_none(tmp_path):
    plant(tmp_path, minutes=400)
    files = tmp_path / "process.csv", tmp_path / "lab.csv"
    record = load_record(*files, ReadOptions(targets=("alite",)), load_config(tmp_path / "plant.toml"))
    upstream = estimate_upstream(record, prefer_recorded=True)
    pairings = pair_history(record.config, record.blocks(), record.results, (), (), upstream)[-6:]
    newest = [pairing.window.values[-1, 2] for pairing in pairings]
    assert newest == pytest.approx([(70 - pairing.result.value) / 8 for pairing in pairings], abs=0.08)


def test_what_an_upstream_target_lacks_is_named_and_options_cannot_make_a_circle(tmp_path):
    plant(tmp_path, minutes=100)
    with pytest.raises(InputError, match="circle: lime uses the estimates of alite, and alite uses the estimates of"):
        estimates(tmp_path, "lime", "--estimate-input", "alite")
    with pytest.raises(InputError, match="--estimate-input: the lab results have no lme"):
        estimates(tmp_path, "alite", "--estimate-input", "lme")
    process = (tmp_path / "process.csv").read_text()
    (tmp_path / "process.csv").write_text(process.replace("heat", "flame"))
    with pytest.raises(InputError, match="The readings have no heat, which lime needs"):
        estimates(tmp_path, "strength")
    (tmp_path / "lab.csv").write_text((tmp_path / "lab.csv").read_text().replace("lime", "kh"))
    with pytest.raises(InputError, match="The lab results have no lime, which alite needs"):
        estimates(tmp_path, "alite")
