import pytest
from msgspec import structs

from agent.config.alarms import AlarmSettings
from agent.engine.alarms import Annunciator
from agent.engine.target_view import TargetView
from agent.records import Alarm, Estimate, LabResult, Reason

DOWN = {"plc": Reason("refused", "The connection was refused.")}


def view(chance=0.0, bad=None, **changes):
    reasons = (Reason(bad, "Why."),) if bad else ()
    estimate = Estimate("lime", 0, 1, 0.8, 1.2, "bad" if bad else "good", reasons, chance, spec=(0.5, 1.5))
    fields = dict.fromkeys(TargetView.__struct_fields__) | {"name": "lime", "estimate": estimate, "held": ()}
    fields["tag_faults"] = {}
    return TargetView(**fields | changes)


def minutes(looks, annunciator=None):
    """Takes one look a minute, and gives each change as its minute, its code and whether it was raised."""
    annunciator = annunciator or Annunciator(AlarmSettings())
    changes = []
    for minute, look in enumerate(looks):
        views = [look] if isinstance(look, TargetView) else []
        down, free = look if isinstance(look, dict) else {}, look if isinstance(look, int) else None
        changes += [(minute, each.code, each.active) for each in annunciator.check(60 * minute, views, down, free)]
    return changes


def test_an_alarm_waits_for_its_delay_both_ways():
    assert minutes([DOWN] * 5 + [{}] * 5) == [(3, "source_down", True), (8, "source_down", False)]


def test_a_flickering_source_neither_raises_nor_clears():
    flicker = [DOWN, DOWN, {}, {}] * 5
    assert minutes(flicker + [DOWN] * 4 + flicker) == [(23, "source_down", True)]


def test_a_chance_that_wavers_in_the_dead_band_gives_one_alarm():
    chances = [0.65] * 10 + ([0.75] * 5 + [0.55] * 5) * 3 + [0.45] * 5
    assert minutes(map(view, chances)) == [(13, "likely_out_of_spec", True), (43, "likely_out_of_spec", False)]


def test_a_bad_estimate_is_an_alarm_and_its_chance_is_not():
    assert minutes([view(0.99, bad="no_readings")] * 5) == [(3, "estimate_bad", True)]


def test_an_active_alarm_gives_the_present_reason_and_is_not_raised_again():
    annunciator, later = Annunciator(AlarmSettings()), {"plc": Reason("timeout", "It does not answer.")}
    assert minutes([DOWN] * 5 + [later], annunciator) == [(3, "source_down", True)]
    assert [(each.time, each.text) for each in annunciator.active] == [(180, "plc is down. It does not answer.")]


def test_a_stopped_plant_raises_nothing():
    stopped = view(0.99, bad="stopped", last_result=LabResult("lime", 1, 0, 0), lab_interval=60)
    assert minutes([stopped] * 20) == []


@pytest.mark.parametrize(
    ("qualifier", "value", "outside"),
    [("", 1.5, False), ("", 1.6, True), ("", 0.4, True), ("<", 2, False), ("<", 0.5, True), (">", 1.5, True)],
)
def test_a_lab_result_out_of_specification_is_raised_at_once(qualifier, value, outside):
    look = view(last_result=LabResult("lime", value, 0, 0, qualifier=qualifier))
    assert minutes([look]) == [(0, "lab_out_of_spec", True)] * outside


def test_each_held_result_is_announced_until_it_is_dealt_with():
    first, second = LabResult("lime", 12, 0, 0), LabResult("lime", 13, 60, 60)
    looks = [view(held=(first,)), view(held=(first,)), view(held=(first, second)), view()]
    assert minutes(looks) == [(0, "lab_held", True), (2, "lab_held", True), (3, "lab_held", False)]


def test_the_lab_overdue_alarm_follows_the_reason_of_that_name():
    on_time = view(last_result=LabResult("lime", 1, 0, 0))
    overdue = structs.replace(on_time.estimate, reasons=(Reason("lab_overdue", "Late."),))
    late = structs.replace(on_time, estimate=overdue)
    assert minutes([late] * 10 + [on_time] * 10) == [(3, "lab_overdue", True), (13, "lab_overdue", False)]


def test_after_a_stop_the_lab_has_three_usual_intervals_before_it_is_overdue():
    def look(*codes):
        usual = view(last_result=LabResult("lime", 1, 0, 0), lab_interval=600)
        reasons = tuple(Reason(code, "Why.") for code in codes)
        return structs.replace(usual, estimate=structs.replace(usual.estimate, reasons=reasons))

    looks = [look("stopped", "lab_overdue")] * 10 + [look("lab_overdue")] * 40
    assert minutes(looks) == [(10 + 30 + 3, "lab_overdue", True)]


def test_doing_no_better_than_the_lab_clears_only_when_clearly_better():
    looks = [view(rmse=error, last_lab_rmse=1.0, beats_last_lab=error < 1) for error in (1.1, 0.98, 0.9)]
    changes = minutes([look for look in looks for _ in range(10)])
    assert changes == [(3, "no_better_than_baseline", True), (23, "no_better_than_baseline", False)]


def test_the_disk_must_recover_by_a_margin():
    free = [megabytes * 10**6 for megabytes in (400, 550, 700) for _ in range(10)]
    assert minutes(free) == [(3, "disk_low", True), (23, "disk_low", False)]


def test_a_restart_neither_repeats_an_alarm_nor_keeps_one_whose_subject_is_gone():
    stored = [Alarm("source_down", "plc", True, 0, ""), Alarm("lab_held", "removed", True, 0, "")]
    assert minutes([DOWN] * 10, Annunciator(AlarmSettings(), stored)) == [(3, "lab_held", False)]


def test_a_clock_that_steps_back_does_not_put_an_alarm_off():
    annunciator = Annunciator(AlarmSettings())
    annunciator.check(1e9, [], DOWN, None)
    assert minutes([DOWN] * 5, annunciator) == [(3, "source_down", True)]


def test_an_alarm_can_be_switched_off():
    assert minutes([DOWN] * 5, Annunciator(AlarmSettings(off=("source_down",)))) == []


def test_one_alarm_names_the_missing_frozen_and_suspect_inputs_and_no_others():
    codes = {"a": "tag_suspect", "b": "tag_frozen", "c": "tag_missing", "d": "tag_spike", "e": "outside_learned"}
    faulty = view(tag_faults={tag: Reason(code, "Why.") for tag, code in codes.items()})
    annunciator = Annunciator(AlarmSettings())
    assert minutes([faulty] * 5, annunciator) == [(3, "tag_fault", True)]
    assert annunciator.active[0].text == "An input of lime is faulty. Missing: c. Frozen: b. Suspect: a."
