"""These tests cover the estimates and alarms that every output shows."""

import re
import subprocess
import sys

import pytest

from agent.outputs.latest_values import ALARM_BITS, LatestValues
from agent.records import Alarm
from tests.environment import ROOT
from tests.outputs.output_rig import NOW, AdjustableClock, config_with_target, estimate


@pytest.fixture
def latest():
    return LatestValues(["lime", "blaine"], AdjustableClock(), 180)


def test_an_estimate_that_grows_old_turns_bad_by_itself(latest):
    assert latest.current("lime").reasons[0].code == "no_estimate"
    latest.add_estimate(estimate(time=NOW - 20))
    assert (latest.current("lime").status, latest.current("lime").value) == ("good", 1.25)
    latest.clock.moved.append(161)
    current = latest.current("lime")
    assert (current.status, current.value, current.reasons[0].code) == ("bad", None, "stale")


@pytest.mark.parametrize("one", [estimate(status="bad"), estimate(float("nan")), estimate(time=NOW + 3600)])
def test_no_number_is_shown_for_an_estimate_that_cannot_be_believed(latest, one):
    latest.add_estimate(one)
    assert (latest.current("lime").status, latest.current("lime").value) == ("bad", None)


def test_a_target_shows_its_own_alarms_and_the_gateways(latest):
    for code, subject in (("lab_held", "lime"), ("likely_out_of_spec", "blaine"), ("source_down", "plc")):
        latest.add_alarm(Alarm(code, subject, True, NOW, ""))
    assert latest.current("lime").alarm_bits == 0b1000100
    latest.add_alarm(Alarm("source_down", "plc", False, NOW, ""))
    assert latest.current("lime").alarm_bits == 0b100


def test_each_alarm_has_the_bit_that_the_manual_gives_it():
    section = (ROOT / "docs/outputs.md").read_text().partition("## The alarm word")[2].partition("\n## ")[0]
    documented = {int(bit): code for bit, code in re.findall(r"(\d+) \| `(\w+)`", section)}
    assert dict(enumerate(ALARM_BITS)) == documented


def test_an_alarm_that_is_told_again_is_one_event(latest):
    for _ in range(2):
        latest.add_alarm(Alarm("lab_held", "lime", True, NOW, ""))
    assert len(latest.alarm_events) == 1


def test_only_what_the_config_names_is_imported(tmp_path):
    config_with_target(tmp_path, '[outputs.mqtt]\nurl = "mqtt://127.0.0.1"\n')
    code = """if True:
        import pathlib, sys
        from agent.config import load_config
        from agent.outputs import publisher
        list(publisher._wanted_outputs(load_config(pathlib.Path(sys.argv[1]))))
        print(sys.modules.keys() & {"aiomqtt", "asyncua", "pymodbus", "polars"})"""
    done = subprocess.run([sys.executable, "-c", code, tmp_path / "plantgate.toml"], capture_output=True, text=True)
    assert done.stdout == "{'aiomqtt'}\n"
