"""These tests check that every fault and alarm has its true start and end, whatever restarts lie between."""

import math

import numpy as np
import pytest

from agent.records import Reason, Scan, ScanLayout
from agent.store.periods import PeriodFilter
from agent.store.store_reader import StoreReader
from tests.service.rig import TAGS, at, levels

LAYOUT = ScanLayout(TAGS, ("float32",) * 3, np.ones(3), np.zeros(3))
REFUSED = Reason("refused", "It is off.")


def run_faulty(rig, minutes, bad_tags=(), down=None):
    """Scan once a minute, with these tags unreadable, or with the whole source down."""
    for _ in range(minutes):
        time = at(rig.minute) + 30
        values = np.where([bool(down) or tag in bad_tags for tag in TAGS], np.nan, levels(time))
        rig.service.add_scan(Scan("plc", time, LAYOUT, values, dict.fromkeys(bad_tags, REFUSED), down))
        rig.minute += 1
        rig.service.advance(at(rig.minute))


def periods(rig, *codes):
    """List the kind, subject, and the minutes of the start and end of the periods with these codes, alarms first."""
    rig.service.commit()
    with StoreReader(rig.data_dir) as reader:
        found = reader.periods.search(PeriodFilter(), (-math.inf, 0), backwards=False, limit=100)
    return sorted(
        (one.kind, one.subject, (one.start - at(0)) / 60, one.end and (one.end - at(0)) / 60)
        for _, one in found
        if one.code in codes
    )


def test_a_frozen_input_is_dated_from_its_last_change_and_not_from_when_it_was_noticed(rig):
    rig.start().run(60)
    rig.readings = lambda time: np.where([False, True, False], levels(at(60)), levels(time))
    rig.run(8)
    assert periods(rig, "tag_frozen") == []
    rig.run(12)
    rig.start().run(5)
    rig.readings = levels
    rig.run(6)
    began = pytest.approx(60.5, abs=0.5)
    assert periods(rig, "tag_frozen", "tag_fault") == [("alarm", "lime", began, 86), ("fault", "heat", began, 86)]


def test_a_dead_tag_has_a_line_even_if_no_target_needs_it_and_one_line_if_it_comes_and_goes(rig):
    rig.start().run(5)
    for _ in range(3):
        run_faulty(rig, 2, bad_tags=["fan"])
        run_faulty(rig, 1)
    assert periods(rig, "tag_missing") == [("fault", "fan", 5.5, None)]
    run_faulty(rig, 4)
    assert periods(rig, "tag_missing") == [("fault", "fan", 5.5, 14)]


def test_a_source_keeps_its_since_through_a_restart_and_a_command(rig):
    rig.start().run(5)
    run_faulty(rig, 6, down=REFUSED)
    rig.command("lab", "add", "lime", "1.0", "--sampled-at", "2023-11-15T00:03Z")
    rig.start()
    run_faulty(rig, 2, down=REFUSED)
    assert rig.service.snapshot.sources["plc"].since == at(5.5)
    run_faulty(rig, 5)
    rig.start()
    run_faulty(rig, 1)
    assert rig.service.snapshot.sources["plc"].since == at(13.5)
    assert periods(rig, "source_down", "tag_missing") == [("alarm", "plc", 5.5, 14), ("fault", "plc", 5.5, 13.5)]


def test_a_dead_tag_is_not_taken_for_mended_while_its_source_is_down(rig):
    rig.start().run(5)
    run_faulty(rig, 5, bad_tags=["feed"])
    run_faulty(rig, 10, down=REFUSED)
    run_faulty(rig, 5, bad_tags=["feed"])
    assert periods(rig, "tag_missing") == [("fault", "feed", 5.5, None)]
