"""These tests compare report.json with figures that pandas works out from the dump, a minute at a time."""

import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from agent.clock import iso
from agent.store.queries import StoreQueries
from tests.service.performance import eventful_run as run
from tests.service.rig import at

MINUTE = pd.Timedelta(minutes=1)
FIRST = 5  # minutes
LAST = run.LENGTH


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    return run.eventful_rig(tmp_path_factory.mktemp("run"))


def report_of(rig, first, last):
    rig.command("report", "--since", iso(at(first)), "--until", iso(at(last)), "--out", rig.folder / "report")
    return json.loads((rig.folder / "report/report.json").read_text())["targets"]["lime"]


@pytest.fixture(scope="module")
def report(rig):
    return report_of(rig, FIRST, LAST)


@pytest.fixture(scope="module")
def dump(rig):
    """Give the estimate that stood in each minute of the span, and the results that are not withdrawn."""
    rig.command("dump", "--estimates", "--everything", "--out", rig.folder / "dump")
    estimates = pd.read_csv(rig.folder / "dump/estimates.csv", parse_dates=["time"], index_col="time")
    results = pd.read_csv(rig.folder / "dump/results.csv", parse_dates=["sampled_at", "reported_at"])
    grid = pd.date_range(iso(at(FIRST)), iso(at(LAST - 1)), freq="min").as_unit(estimates.index.unit)
    minutes = estimates.reindex(grid, method="ffill", tolerance=2 * MINUTE)
    usable = minutes.status.isin(["good", "uncertain"])
    minutes["side"] = usable * (1 * (minutes.estimate > minutes.spec_high) - (minutes.estimate < minutes.spec_low))
    standing = results[results.lab_use != "withdrawn"].copy()
    at_limit = (standing.qualifier == "<") & (standing.lab == standing.spec_low)
    standing["side"] = 1 * (standing.lab > standing.spec_high) - ((standing.lab < standing.spec_low) | at_limit)
    return SimpleNamespace(estimates=estimates, minutes=minutes, results=standing, all_results=results)


def test_the_dump_holds_what_was_published_and_what_the_lab_entered(rig, dump):
    assert len(dump.estimates) == len(rig.estimates) == run.LENGTH - len(run.OUTAGE)
    np.testing.assert_allclose(dump.estimates.estimate, np.array([one.value for one in rig.estimates], float))
    assert dump.estimates.status.tolist() == [one.status for one in rig.estimates]
    by_minute = dump.results.set_index((dump.results.sampled_at - pd.Timestamp(iso(at(0)))) // MINUTE)
    assert by_minute.lab[run.CORRECTED] < 2 < by_minute.lab[run.TYPO]
    assert {run.MOVED, run.MOVED + 2, run.WITHDRAWN} & set(by_minute.index) == {run.MOVED + 2}
    for minute, row in by_minute.iterrows():
        grade = run.grade_at(min(minute, run.OUTAGE.start) - 1 if minute - 1 in run.OUTAGE else minute - 1)
        assert (row.grade, row.spec_low, row.spec_high) == (grade, *run.SPECS[grade])
    published = dump.estimates.reindex(dump.results.sampled_at)
    np.testing.assert_allclose(dump.results.estimate, published.estimate)


def test_every_hour_is_accounted_for(report, dump):
    hours = dump.minutes.status.fillna("no_estimate").value_counts() / 60
    assert report["hours"] == pytest.approx({**hours, "not_started": 0, "pruned": 0})
    assert report["outages"] == [
        {"start": iso(at(run.OUTAGE.start + 3)), "end": iso(at(run.OUTAGE.stop + 1)), "hours": pytest.approx(68 / 60)}
    ]
    not_good = dump.minutes[dump.minutes.status.isin(["uncertain", "bad"])]
    reasons = not_good.reasons.str.split().str[0].value_counts() / 60
    assert {reason["code"]: reason["hours"] for reason in report["reasons"]} == pytest.approx(dict(reasons))
    assert reasons["stopped"] == len(run.STOP) / 60
    assert report["good_share"] == pytest.approx(hours["good"] / hours.sum())
    assert report["good_share_while_running"] == pytest.approx(hours["good"] / (hours.sum() - reasons["stopped"]))
    assert hours["good"] > 5


def accuracy_of(results):
    scored = results[results.status.isin(["good", "uncertain"]) & results.qualifier.isna()]
    figures = {"scored": len(scored), "coverage": scored.lab.between(scored.lower, scored.upper).mean()}
    for prefix, column in (("", "estimate"), ("last_lab_", "last_lab")):
        errors = scored[column] - scored.lab
        figures[prefix + "rmse"] = (errors**2).mean() ** 0.5
        figures[prefix + "mae"] = errors.abs().mean()
        figures[prefix + "bias"] = errors.mean()
    return pytest.approx(figures)


def test_errors_bias_and_coverage_by_grade(report, dump):
    results = dump.results
    assert report["accuracy"] == accuracy_of(results)
    assert report["accuracy_while_good"] == accuracy_of(results[results.status == "good"])
    assert report["accuracy_without_held"] == accuracy_of(results[results.lab_use != "held"])
    assert (
        report["accuracy"]["scored"]
        == results.scored.sum()
        == len(results) - sum(report["results_not_scored"].values())
    )
    assert set(report["results_not_scored"]) == {"stopped", "no_estimate", "bad_estimate", "limit"}
    assert list(report["grades"]) == ["1", "2"]
    for grade, own in results.groupby("grade"):
        expected = {"results": len(own), "results_out_of_spec": (own.side != 0).sum(), "accuracy": accuracy_of(own)}
        assert report["grades"][str(grade)] == expected


def test_results_and_hours_out_of_specification(report, dump):
    counts = [report[f"results{key}"] for key in ("", "_out_of_spec", "_held", "_withdrawn")]
    assert counts == [len(dump.results), (dump.results.side != 0).sum(), 1, 2]
    above = (dump.minutes.side == 1).sum() / 60
    below = (dump.minutes.side == -1).sum() / 60
    hours = [report[f"hours_{key}_spec"] for key in ("above", "below", "out_of")]
    assert hours == pytest.approx([above, below, above + below])
    assert min(above, below) > 0


def warnings_in(minutes, side):
    """Number the minutes of each warning of one side, with the pauses of up to ten minutes in it, and drop the rest."""
    beyond = minutes.index[minutes.side == side].to_series()
    numbers = (beyond.diff() > 11 * MINUTE).cumsum().reindex(minutes.index)
    return numbers.ffill().where(numbers.ffill() == numbers.bfill()).dropna()


def test_excursions_seen_sooner_and_missed_and_false_warnings(report, dump):
    results = dump.results[dump.results.lab_use != "stopped"].copy()
    results["previous"] = results.sampled_at.shift()
    results["next"] = results.sampled_at.shift(-1).fillna(dump.minutes.index[-1])
    warnings = {side: warnings_in(dump.minutes, side) for side in (-1, 1)}
    unconfirmed = {(side, number) for side in warnings for number in warnings[side]}
    sooner = []
    for _, own in results[results.side != 0].groupby((results.side != results.side.shift()).cumsum()):
        first = own.iloc[0]
        numbers = warnings[first.side]
        reported = own.reported_at.min()
        during = numbers[first.sampled_at : own["next"].max() - MINUTE]
        unconfirmed -= {(first.side, number) for number in during[: max(reported, own.sampled_at.max())]}
        in_time = during[: reported - MINUTE]
        began = max(numbers.index[numbers == in_time.iloc[0]][0], first.previous) if len(in_time) else None
        sooner.append(began and (reported - began) / MINUTE)
    sampled = {(side, number) for side in warnings for number in warnings[side].reindex(results.sampled_at).dropna()}

    figures = report["excursions"]
    gains = [minutes for minutes in sooner if minutes]
    assert [each["minutes_sooner"] for each in figures["each"]] == sooner
    assert (figures["count"], figures["seen_sooner"], figures["missed"]) == (
        len(sooner),
        len(gains),
        sooner.count(None),
    )
    assert figures["median_minutes_sooner"] == np.median(gains)
    assert figures["false_warnings"] == len(unconfirmed & sampled)
    assert figures["unchecked_warnings"] == len(unconfirmed - sampled)
    assert min(figures["seen_sooner"], figures["missed"], figures["false_warnings"]) > 0


def test_the_labs_delay(report, dump):
    delays = (dump.results.reported_at - dump.results.sampled_at) / MINUTE
    expected = [delays.median(), delays.quantile(0.9), delays.max(), run.SAMPLE_EVERY]
    assert list(report["lab_delay"].values()) == pytest.approx(expected)


def test_the_worst_sensors(report, dump):
    sensors = {sensor["tag"]: sensor for sensor in report["sensors"]}
    minutes = dump.minutes
    for tag in ("feed", "heat", "fan"):
        named = {
            kind: minutes[f"tag_{kind}"].astype(str).str.contains(tag) for kind in ("missing", "frozen", "suspect")
        }
        expected = {kind: rows.sum() / 60 for kind, rows in named.items()}
        expected["hours"] = pd.DataFrame(named).any(axis=1).sum() / 60
        blamed = (rows & minutes.reasons.str.startswith(f"tag_{kind}", na=False) for kind, rows in named.items())
        expected["not_good"] = sum((rows & (minutes.status != "good")).sum() for rows in blamed) / 60
        assert {key: sensors.get(tag, {}).get(key, 0) for key in expected} == pytest.approx(expected)
    assert sensors["fan"]["missing"] == len(run.FAN_MISSING) / 60
    assert 0.5 < sensors["heat"]["frozen"] <= len(run.HEAT_FROZEN) / 60
    assert next(iter(sensors)) == "heat"


@pytest.mark.parametrize("edge", [333, run.OUTAGE.start + 30, 750])
def test_two_spans_add_up_to_the_whole(rig, report, edge):
    parts = report_of(rig, FIRST, edge), report_of(rig, edge, LAST)
    for key in ("results", "results_out_of_spec", "hours_out_of_spec"):
        assert sum(part[key] for part in parts) == pytest.approx(report[key])
    for key, hours in report["hours"].items():
        assert sum(part["hours"][key] for part in parts) == pytest.approx(hours)
    for key in ("each", "each_false_warning"):
        assert parts[0]["excursions"][key] + parts[1]["excursions"][key] == report["excursions"][key]


def test_results_whose_grades_were_pruned_are_still_judged_by_the_limits_published(rig, monkeypatch):
    before = report_of(rig, 700, LAST)
    monkeypatch.setattr(StoreQueries, "result_grades", lambda *_: {})
    after = report_of(rig, 700, LAST)
    assert list(after["grades"]) == ["unknown"]
    assert (after["results_out_of_spec"], after["excursions"]) == (before["results_out_of_spec"], before["excursions"])


def test_the_table_of_excursions_says_which_rests_on_a_held_result(rig, dump):
    report_of(rig, FIRST, LAST)
    (typo,) = dump.results.lab[dump.results.lab_use == "held"]
    html = (rig.folder / "report/report.html").read_text(encoding="utf-8")
    assert f"high: {typo:g} (held for review)" in html
    assert html.count("(held for review)") == 1
