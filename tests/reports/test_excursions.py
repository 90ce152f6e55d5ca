"""These tests match excursions with warnings in small cases that are worked out by hand. Times are in minutes."""

import numpy as np

from agent.records import LabResult
from agent.reports.excursions.excursion_matching import estimate_spans, match_excursions

SPEC = (0.5, 1.5)
START = 1_000_000


def match(lab, estimated, delay=40):
    """Match hourly results, each reported `delay` late, with estimates that are 1 but in the `estimated` spans."""
    values = np.ones(60 * len(lab) + 60)
    for first, end, value in estimated:
        values[first:end] = value
    results = [
        (LabResult("lime", value, START + 3600 * hour, START + 3600 * hour + 60 * delay), SPEC)
        for hour, value in enumerate(lab)
    ]
    times = START + 60.0 * np.arange(len(values))
    return match_excursions(results, estimate_spans(times, values, np.tile(SPEC, (len(values), 1)), 180))


def test_consecutive_results_are_one_excursion_timed_from_the_warning_to_the_first_report():
    record = match([1, 1, 1.7, 1.9, 1], [(95, 200, 1.6)])
    (excursion,) = record.excursions
    assert (excursion.results, excursion.worst.value, excursion.sooner) == (2, 1.9, 60 * (160 - 95))
    assert not record.false_warnings


def test_no_time_is_gained_from_before_a_sample_that_was_in_specification():
    assert match([1, 1, 1.7], [(10, 130, 1.6)]).median_sooner == 60 * (160 - 60)


def test_a_short_dip_does_not_end_a_warning_but_a_long_one_does():
    assert match([1, 1, 1.7], [(70, 100, 1.6), (110, 130, 1.6)]).median_sooner == 60 * (160 - 70)
    record = match([1, 1, 1.7], [(70, 99, 1.6), (110, 130, 1.6)])
    assert (record.median_sooner, len(record.unchecked_warnings)) == (60 * (160 - 110), 1)


def test_a_warning_after_the_report_is_too_late_and_yet_not_false():
    record = match([1, 1.7, 1.7, 1], [(100, 130, 1.6)])
    assert (len(record.missed), len(record.false_warnings)) == (1, 0)


def test_a_slow_lab_does_not_turn_a_later_false_warning_into_an_excursion_seen_sooner():
    for start in (120, 170):
        record = match([1, 1.7, 1, 1, 1], [(start, 200, 1.6)], delay=240)
        assert (len(record.missed), len(record.false_warnings)) == (1, 1)
    assert match([1, 1.7, 1, 1, 1], [(119, 200, 1.6)], delay=240).median_sooner == 60 * (300 - 119)


def test_a_warning_of_the_other_limit_is_false_and_the_excursion_is_missed():
    record = match([1, 1.7, 1], [(50, 70, 0.2)])
    assert (len(record.missed), [warning.side for warning in record.false_warnings]) == (1, [-1])


def test_an_excursion_while_the_estimate_is_bad_is_missed_for_that_reason():
    record = match([1, 1.7, 1, 0.1], [(30, 110, np.nan)])
    assert [(excursion.side, excursion.had_estimate) for excursion in record.missed] == [(1, False), (-1, True)]


def test_a_limit_is_out_of_specification_only_if_it_must_be():
    sides = [
        LabResult("lime", value, 0, 0, qualifier=qualifier).side_of(SPEC)
        for qualifier, value in (("<", 2), ("<", 0.5), (">", 1.5), (">", 0.1), ("", 1.5))
    ]
    assert sides == [0, -1, 1, 0, 0]
