"""Lab times that are an hour off are named by an import, and noticed by a running gateway."""

import pytest

from agent.engine.reasons import with_doubt
from agent.records import Estimate, Event, LabResult, Reason
from agent.service.requests import AddEvent, AddResults
from agent.service.status_report import read_status
from tests.service.rig import at, truth

EVERY = 7  # minutes between results


def stamped(minutes, late=0):
    """Gives the true results of these minutes, with times that are so many minutes late."""
    return [LabResult("lime", truth(minute), at(minute + late), at(minute + late + 2)) for minute in minutes]


@pytest.mark.parametrize(("late", "said"), [(0, None), (60, "1 h earlier"), (-120, "2 h later")])
def test_an_import_names_a_shift_of_the_lab_times(rig, late, said):
    lab = rig.write_lab(stamped(range(150, 700, EVERY), late))
    printed = rig.command("import", "--process", rig.write_process(0, 800), "--lab", lab)
    if said:
        assert f"lime: The lab results fit the readings clearly better with their times {said}" in printed
    else:
        assert "fit the readings" not in printed


def report(rig, count, late):
    """Runs on for so many results, each entered with a time that is so many minutes late."""
    for _ in range(count):
        rig.run(EVERY, estimated=False)
        rig.ask(AddResults(stamped([rig.minute - late], late), "tester"))
    rig.run(10, estimated=False)
    rig.settle()
    rig.run(1)
    rig.settle()


def shift_problems(rig):
    return [problem.text for problem in rig.service.snapshot.disk.problems if problem.code == "lab_time_shift"]


@pytest.fixture
def shifted(rig):
    """Gives a gateway whose lab went over to summer time at 10:21, after 70 results, and has sent 14 since."""
    rig.start().run(60, estimated=False)
    report(rig, 70, late=0)
    assert (shift_problems(rig), "lab_time_shift" in rig.codes) == ([], False)
    report(rig, 14, late=60)
    return rig


def test_a_shift_that_begins_later_is_a_problem_and_the_estimate_is_not_good(shifted):
    (problem,) = shift_problems(shifted)
    assert "since about 2023-11-15 10:" in problem
    assert "1 h earlier" in problem
    assert (shifted.estimates[-1].status, "lab_time_shift" in shifted.codes) == ("uncertain", True)
    assert problem in read_status(shifted.config, within_daemon=True).problems
    assert shifted.read("estimates", "lime", at(shifted.minute), at(shifted.minute)) == shifted.estimates[-1:]
    shifted.start().run(1)
    assert "lab_time_shift" in shifted.codes


def test_a_shift_stands_until_the_lab_is_right_again(shifted):
    report(shifted, 130, late=60)
    assert "lab_time_shift" in shifted.codes
    report(shifted, 8, late=0)
    assert not any("1 h earlier" in problem for problem in shift_problems(shifted))


def test_excluding_the_shifted_results_ends_it(shifted):
    shifted.ask(AddEvent(Event("exclude", at(555), at(shifted.minute)), "tester"))
    shifted.settle()
    shifted.run(1)
    assert (shift_problems(shifted), "lab_time_shift" in shifted.codes) == ([], False)


@pytest.mark.parametrize(
    ("before", "after", "first"),
    [("good", "uncertain", "doubt"), ("uncertain", "uncertain", "own"), ("bad", "bad", "own")],
)
def test_a_doubt_of_the_service_keeps_an_estimate_from_being_good(before, after, first):
    estimate = with_doubt(Estimate("lime", 0, 1, 0, 2, before, (Reason("own", ""),)), Reason("doubt", ""))
    assert (estimate.status, estimate.reasons[0].code) == (after, first)
