"""This test opens a store that release 0.1.0 wrote."""

import lzma
import math
from collections import Counter

import numpy as np
import pytest

from agent.store.disk.paths import database_path
from agent.store.lab.result_search import ResultFilter
from agent.store.periods import PeriodFilter
from agent.store.store_reader import StoreReader
from tests.service.rig import at, levels, truth
from tests.store.format_1 import IMPORTED, MINUTES, PATH


def test_a_store_of_format_1_opens_whole_and_goes_on_estimating(rig):
    rig.data_dir.mkdir()
    database_path(rig.data_dir).write_bytes(lzma.decompress(PATH.read_bytes()))
    rig.start()
    assert rig.service.snapshot.disk.problems == ()

    scans = rig.stored()
    imported, live = scans.times[: 2 * IMPORTED], scans.times[2 * IMPORTED :]
    assert (len(scans.times), len(rig.stored(binned=True).times)) == (2 * MINUTES, MINUTES)
    np.testing.assert_array_equal(scans.values, np.vstack([levels(imported).round(2), levels(live - 15)]))

    rows = rig.read("results")
    assert Counter(row.use for row in rows) == {"learned": 38, "withdrawn": 1, "unlearned": 1}
    assert all(row.result.value == truth((row.result.sampled_at - at(0)) / 60) for row in rows)
    assert [(one.who, one.result.value) for one in rig.read("revisions", 40)] == [
        ("tester", 99),
        ("chemist", truth(330)),
    ]
    assert [row.event.comment for row in rig.read("events")] == ["sampler blocked"]
    assert [one.role for one in rig.read("bundles")] == ["serving", "shadow"]
    assert rig.service.last_run("design", "lime").front == ((2, 0.5),)
    assert "lab_held" in [alarm.code for alarm in rig.read("alarms")]
    assert len(rig.read("estimates", "lime", 0, at(MINUTES))) == 10
    assert sum(point.count for point in rig.read("trend", "lime", at(-9000), at(MINUTES)).points) == 10

    rig.minute = MINUTES
    rig.run(1)
    assert rig.estimates[-1].models.keys() >= {"cos_mkelm", "rbf", "tcn"}
    assert rig.estimates[-1].value == pytest.approx(truth(MINUTES + 1), abs=0.05)


def test_commands_read_a_store_of_format_1_as_it_is_and_its_migration_makes_it_searchable(rig):
    rig.data_dir.mkdir()
    database_path(rig.data_dir).write_bytes(lzma.decompress(PATH.read_bytes()))
    assert "chemist" in rig.command("lab", "list", "--json")
    rig.command("dump", "--out", rig.folder / "dump")
    raised = [alarm for alarm in rig.read("alarms") if alarm.active]
    peaks = [point.lab_high for point in rig.read("trend", "lime", at(-9000), at(MINUTES)).points]

    rig.start()
    with StoreReader(rig.data_dir) as reader:
        periods = reader.periods.search(PeriodFilter(), (math.inf, 0), backwards=True, limit=100)
        everything, by_chemist = (
            reader.result_search.search(ResultFilter(text=text), (-math.inf, 0), backwards=False, limit=100)
            for text in ("", "Chemist")
        )
        trend = reader.detailed_trend("lime", at(-9000), at(MINUTES))
    assert [found.row for found in everything] == rig.read("results")
    assert 40 in [found.row.id for found in by_chemist]
    assert all("chemist" in [one.who for one in rig.read("revisions", found.row.id)] for found in by_chemist)
    assert sum(step.estimates for step in trend.steps) == 10
    assert [(period.code, period.start) for _, period in periods] == [(alarm.code, alarm.time) for alarm in raised]
    assert [point.lab_high for point in rig.read("trend", "lime", at(-9000), at(MINUTES)).points] == peaks
