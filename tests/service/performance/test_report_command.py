"""These tests run `plantgate report` on stores that are imported, pruned or otherwise awkward."""

import json
import lzma
import math
import sqlite3
import time
from contextlib import closing

import pytest

from agent.clock import format_local, iso
from agent.engine.reasons import reason
from agent.errors import InputError
from agent.service.performance.published_estimates import EstimateState
from agent.service.performance.report_span import choose_span
from agent.service.performance.sensor_figures import faulty_tags, seconds_with_unnamed_tags
from agent.store.disk.paths import database_path
from agent.text import join_names
from tests.backtest.sample_files import read
from tests.service.rig import at, result
from tests.store import format_1


def report(rig, first, last):
    """Return what the command prints, its JSON and its HTML."""
    out = rig.folder / "out"
    printed = rig.command("report", "--since", iso(at(first)), "--until", iso(at(last)), "--out", out)
    return printed, json.loads((out / "report.json").read_text()), (out / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("now", "given", "expected"),
    [
        (1774999800, {}, ("2026-02-28T23:00:00Z", "2026-03-31T22:00:00Z")),  # in Madrid it is April already
        (1768000000, {}, ("2025-11-30T23:00:00Z", "2025-12-31T23:00:00Z")),
        (1774999800, {"month": "2025-10"}, ("2025-09-30T22:00:00Z", "2025-10-31T23:00:00Z")),
        (1774999800, {"end": 1772319600}, ("2026-01-31T23:00:00Z", "2026-02-28T23:00:00Z")),
        (1774999800, {"month": "2026-04"}, ("2026-03-31T22:00:00Z", "2026-03-31T23:30:00Z")),
    ],
)
def test_the_span_is_a_month_of_the_plants_calendar_and_ends_now_at_the_latest(rig, now, given, expected):
    rig.tables["simulation"] = {"speed": 0.01, "start": now, "anchor": time.time()}
    span = choose_span(rig.config, **{"start": -math.inf, "end": math.inf, "month": None} | given)
    assert tuple(iso(round(moment)) for moment in span) == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--month", "March"], "Write it like 2026-03"),
        (["--month", "2999-01"], "yet to come"),
        (["--month", "2023-11", "--since", "7d"], "not both"),
        (["--since", "2023-11-16", "--until", "2023-11-15"], "must begin before it ends"),
        (["--since", "30000d"], "before 1970"),
    ],
)
def test_a_span_that_makes_no_sense_is_refused(rig, options, message):
    with pytest.raises(InputError, match=message):
        rig.command("report", "--out", rig.folder / "out", *options)


def test_replayed_estimates_of_imported_history_count_for_nothing(rig):
    lab = rig.write_lab([result(minute) for minute in range(10, 400, 10)])
    rig.command("import", "--process", rig.write_process(0, 400), "--lab", lab)
    rig.minute = 400
    rig.start().tune()
    rig.run(20)
    rig.add(415)
    rig.stop()
    assert sum(row.estimate is not None for row in rig.read("results")) > 10
    printed, document, html = report(rig, 0, 421)
    (note,) = document["notes"]
    assert f"The first estimate of lime was published at {format_local(at(401), rig.config.plant.zone)}" in note
    assert "The first estimate of lime" in printed
    assert html.index(note) < html.index("good for")
    figures = document["targets"]["lime"]
    assert (figures["results"], figures["accuracy"]["scored"]) == (40, 1)
    assert figures["results_not_scored"] == {"no_estimate": 39}
    assert (figures["hours"]["not_started"], figures["outages"]) == (pytest.approx(401 / 60), [])
    rig.command("dump", "--estimates", "--out", rig.folder / "dump")
    assert [row["sampled_at"] for row in read(rig.folder / "dump/results.csv") if row["status"]] == [iso(at(415))]


def test_pruned_estimates_are_named_as_such_and_are_no_outage(rig):
    rig.tables["storage"]["keep_estimates"] = "1h"
    rig.start()
    for _ in range(20):
        rig.run(10)
        rig.add(rig.minute)
        rig.settle()
    printed, document, html = report(rig, 0, 200)
    figures = document["targets"]["lime"]
    first_left = rig.read("estimates", "lime", 0, math.inf)[0].time
    assert at(60) < first_left <= at(0) + 3600 * figures["hours"]["pruned"] <= first_left + 300
    assert (figures["outages"], sum(figures["hours"].values())) == ([], pytest.approx(200 / 60))
    assert figures["accuracy"]["scored"] == 18
    assert document["estimates_pruned_until"] and "have been pruned" in printed and "have been pruned" in html
    assert "those pruned, before" in rig.command("dump", "--estimates", "--out", rig.folder / "dump")


def test_estimates_under_an_earlier_wider_bin_are_no_outage(rig):
    rig.start().learn(6)
    rig.run(5)
    assert report(rig, 7, 47)[1]["targets"]["lime"]["outages"] == []


def test_the_time_since_the_newest_estimate_is_an_outage_only_once_that_is_stale(rig):
    rig.start().run(5)
    rig.tables["simulation"] = {"speed": 0.01, "start": at(15), "anchor": time.time()}
    assert len(report(rig, 1, 15)[1]["targets"]["lime"]["outages"]) == 1
    rig.tables["outputs"] = {"stale_after": "20min"}
    assert report(rig, 1, 15)[1]["targets"]["lime"]["outages"] == []


def test_a_month_in_which_the_gateway_was_down_throughout_is_one_outage(rig):
    rig.start().run(3)
    printed = rig.command("report", "--month", "2023-12", "--out", rig.folder / "out")
    assert "good for 0.0% of the time" in printed
    assert "published nothing for 744.0 h, in 1 outage" in printed
    assert "no published estimate" in rig.command("report", "--month", "2023-10", "--out", rig.folder / "out")


def test_a_store_of_the_first_release_is_reported_on_as_it_is(rig):
    rig.data_dir.mkdir()
    database_path(rig.data_dir).write_bytes(lzma.decompress(format_1.PATH.read_bytes()))
    figures = report(rig, 0, format_1.MINUTES + 1)[1]["targets"]["lime"]
    live_results = (format_1.MINUTES - format_1.IMPORTED) // 7
    assert figures["accuracy"]["scored"] == live_results
    assert figures["hours"]["not_started"] == pytest.approx((format_1.IMPORTED + 7) / 60)


def test_an_estimate_that_cannot_be_read_is_mentioned(rig):
    rig.start().run(5)
    rig.stop()
    with closing(sqlite3.connect(database_path(rig.data_dir))) as connection, connection:
        connection.execute("update estimates set record = x'01' where id = 2")
    assert "cannot be read" in report(rig, 0, 5)[0]
    assert "cannot be read" in rig.command("dump", "--estimates", "--out", rig.folder / "dump")


@pytest.mark.parametrize(
    ("command", "name"),
    [(["report"], "report.html"), (["report"], "report.json"), (["dump", "--estimates"], "estimates.csv")],
)
def test_only_earlier_output_is_replaced(rig, command, name):
    rig.start().run(2)
    out = rig.folder / "out"
    for arguments in (command, ["dump"], command):
        rig.command(*arguments, "--out", out)
    (out / name).write_text("mine")
    with pytest.raises(InputError, match=f"{name} exists"):
        rig.command(*command, "--out", out)
    assert (out / name).read_text() == "mine"


@pytest.mark.parametrize("code", ["tag_missing", "tag_frozen"])
def test_faulty_tags_are_read_back_from_their_reason_whatever_their_names(code):
    tags = ["Fan, left", "TI-101.PV", "flow of: air", "a", "b", "c"]
    states = [EstimateState("good", (reason(code, join_names(tags[:count])),), ()) for count in (3, 6)]
    assert [faulty_tags(state, tags)[code] for state in states] == [tags[:3], tags[:5]]
    assert seconds_with_unnamed_tags({states[0]: 60, states[1]: 120}) == 120
