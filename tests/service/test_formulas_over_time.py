"""Formulas give what pandas gives, by every way that bins are made, on readings with gaps and uneven times."""

import numpy as np
import pandas as pd
import pytest

from agent.backtest.record_loading import load_record
from agent.clock import iso
from agent.engine.engine import Engine
from agent.records import Readings, Scan, ScanLayout
from agent.service.stored_bins import recent_bins
from agent.sources.probe import ProbedTag, _formula_outcomes
from agent.tables.read_options import ReadOptions
from tests.service.rig import TAGS, at, levels, result

MINUTES = 300
FORMULAS = {
    "swing": "std(heat, '20min')",
    "earlier": "delay(feed, '15min')",
    "nested": "mean(earlier - coalesce(fan, 50), '0.5h')",
    "chosen": "median(feed, heat, fan) if mean(feed, '10min') > 400 else swing",
}
RUNNING = "mean(feed, '40min') > 392"


def uneven_scans():
    """Gives scans at random times, with two outages and a long gap in each tag."""
    random = np.random.default_rng(3)
    seconds = np.unique(random.integers(1, 60 * MINUTES, 4 * MINUTES))
    minutes = seconds / 60
    times = at(0) + seconds[(abs(minutes - 70) > 4) & (abs(minutes - 200) > 13)]
    noise = random.uniform(-1, 1, (len(times), 3)) * [15, 20, 2]  # so that no step after an outage is taken for a spike
    values = (levels(times) + noise).astype(np.float32).astype(float)
    for column, minute in enumerate((120, 150, 250)):
        values[abs(times - at(minute)) < 60 * 9, column] = np.nan
    return times, values


TIMES, VALUES = uneven_scans()


def by_pandas():
    """Gives the bins and their formulas, indexed by the time of each bin's newest reading."""
    scans = pd.DataFrame(VALUES, columns=TAGS).assign(time=TIMES).groupby(np.ceil(TIMES / 60))
    bins = scans[list(TAGS)].mean().astype("float32").astype(float)
    bins["time"] = scans["time"].max()
    bins.index = pd.to_datetime(bins["time"].to_numpy(), unit="s")

    def rolling(column, minutes, function):
        span = pd.Timedelta(minutes=minutes - 0.5)
        read_at = bins["time"].where(column.notna()).rolling(span)
        stretch = ((read_at.max() - read_at.min()) / 60).round() + 1
        return column.rolling(span).agg(function).where(stretch >= minutes / 2)

    bins["swing"] = rolling(bins["heat"], 20, "std")
    then = bins.index - pd.Timedelta(minutes=14.5)
    bins["earlier"] = bins["feed"].reindex(then, method="ffill", tolerance=pd.Timedelta(seconds=90)).to_numpy()
    bins["nested"] = rolling(bins["earlier"] - bins["fan"].fillna(50), 30, "mean")
    load = rolling(bins["feed"], 10, "mean")
    bins["chosen"] = bins[list(TAGS)].median(axis=1).where(load > 400, bins["swing"]).where(load.notna())
    load = rolling(bins["feed"], 40, "mean")
    bins[RUNNING] = (load > 392).astype(float).where(load.notna())
    return bins.set_index("time")


EXPECTED = by_pandas()


def assert_as_pandas(bins):
    assert len(bins.times)
    for name in (*FORMULAS, RUNNING):
        expected = EXPECTED.loc[bins.times, name]
        np.testing.assert_allclose(bins.values[:, bins.tags.index(name)], expected, rtol=1e-5, err_msg=name)


@pytest.fixture
def plant(rig):
    rig.tables["tags"] |= {name: {"formula": text} for name, text in FORMULAS.items()}
    rig.tables["targets"]["lime"] |= {"inputs": ["feed", *FORMULAS], "running": RUNNING}
    return rig


def scan_until(rig, last):
    """Scans minute by minute, and gives each bin as the engine had it when it closed."""
    layout = ScanLayout(TAGS, ("float32",) * 3, np.ones(3), np.zeros(3))
    newest = []
    while rig.minute < last:
        rows = np.flatnonzero(np.ceil((TIMES - at(0)) / 60) == rig.minute + 1)
        for row in rows:
            rig.service.add_scan(Scan("plc", float(TIMES[row]), layout, VALUES[row], {}))
        rig.minute += 1
        rig.service.advance(at(rig.minute))
        rig.estimates += rig.service.take_updates().estimates
        bins = rig.service._writer.engine._history.bins
        if len(rows):
            newest.append((bins.times[-1], bins.values[-1].copy()))
    return Readings(np.array([time for time, _ in newest]), bins.tags, np.array([row for _, row in newest]))


def test_the_readings_give_each_formula_gaps_and_values():
    assert EXPECTED[list(FORMULAS)].isna().mean().between(0.01, 0.3).all()
    assert set(EXPECTED[RUNNING].dropna()) == {0, 1}


def test_live_and_stored_bins_agree_with_pandas_across_restarts_and_reloads(plant):
    assert_as_pandas(scan_until(plant.start(), 90))
    assert_as_pandas(scan_until(plant.start(), 110))
    plant.service.reload(plant.config)
    assert_as_pandas(scan_until(plant, 160))
    plant.tables["tags"]["spare"] = {"formula": "fan * 2"}
    plant.service.reload(plant.config)
    assert_as_pandas(scan_until(plant, MINUTES))
    plant.settle()
    for first in (0, 100, 215, 290):
        stored = plant.service._writer.read_bins(at(first), at(first + 45))
        assert list(stored.times) == list(EXPECTED.loc[at(first) : at(first + 45)].index)
        assert_as_pandas(stored)

    stopped = {one.time: any(reason.code == "stopped" for reason in one.reasons) for one in plant.estimates}
    rule = EXPECTED[RUNNING].dropna()
    assert [stopped[60 * np.ceil(time / 60)] for time in rule.index] == list(rule == 0)


def test_a_backtest_agrees_with_pandas_though_its_samples_split_bins(plant):
    engine = Engine(plant.config)
    engine.add_readings(Readings(TIMES, TAGS, VALUES))
    for minute in (0.3, 33.2, 33.5, 33.8, 34.5, 90, *np.arange(100.5, MINUTES, 7), MINUTES):
        engine.close_bins(at(minute))
    blocks = engine.drain().bins
    times = np.concatenate([block.times for block in blocks])
    is_whole = np.isin(times, EXPECTED.index)
    assert is_whole.sum() == len(EXPECTED) < len(times)
    values = np.concatenate([block.values for block in blocks])
    assert_as_pandas(Readings(times[is_whole], blocks[0].tags, values[is_whole]))


def test_the_exporter_learns_from_what_pandas_gives(plant):
    dataset = pytest.importorskip("exporter.dataset")
    process = plant.folder / "process.csv"
    pd.DataFrame(VALUES, pd.Index(map(iso, TIMES), name="time"), TAGS).to_csv(process)
    lab = plant.write_lab([result(minute) for minute in range(45, MINUTES, 3)])
    learned = dataset.from_record(load_record([process], [lab], ReadOptions(), plant.config))
    # A window's last step is the mean of the bins within half a bin of its newest one.
    last_steps = EXPECTED.set_axis(pd.to_datetime(EXPECTED.index, unit="s")).rolling("30s").mean()
    last_steps = last_steps.set_axis(EXPECTED.index)[list(learned.signature.tags)]
    expected = last_steps.reindex(learned.sampled, method="ffill", tolerance=59).to_numpy()
    known = ~np.isnan(expected)
    assert set(FORMULAS) < set(learned.signature.tags)
    assert known.mean() > 0.8
    np.testing.assert_allclose(learned.windows[:, -1][known], expected[known], rtol=1e-5)


def test_windows_follow_a_changed_time(plant):
    plant.tables["tags"]["swing"]["formula"] = "std(heat, '5min')"
    scan_until(plant.start(), 100)
    plant.add(95)
    plant.tables["tags"]["swing"]["formula"] = FORMULAS["swing"]
    plant.service.reload(plant.config)
    plant.settle()
    [pairing] = plant.service._writer.store.newest_pairings("lime", 10, 0)
    assert pairing.window.values[-1, 1:] == pytest.approx(EXPECTED.loc[: at(95), list(FORMULAS)].iloc[-1], rel=1e-5)


def test_a_probe_looks_back_on_the_stored_bins_and_without_them_says_what_it_lacks(plant, monkeypatch):
    time, expected = next(EXPECTED.loc[at(100) :].iterrows())
    monkeypatch.setattr("agent.clock.Clock.now", lambda _: float(time))
    read = {tag: ProbedTag(expected[tag], "good", None, None, "", "plc") for tag in TAGS}
    probed = _formula_outcomes(plant.config, read, recent_bins(plant.config))
    assert {(probed[name].status, probed[name].code) for name in FORMULAS} == {("uncertain", "needs_past")}

    scan_until(plant.start(), 100)
    plant.stop()
    probed = _formula_outcomes(plant.config, read, recent_bins(plant.config))
    assert [probed[name].value for name in FORMULAS] == pytest.approx(list(expected[list(FORMULAS)]), rel=1e-5)
