"""These tests check what a long trend and a search keep of results and reasons, against a plain pass over them."""

import math
from collections import Counter

import numpy as np
import pytest

from agent.config.storage import StorageSettings
from agent.records import Estimate, LabResult, Pairing, Reason, Window
from agent.store.journal import JournalEntry
from agent.store.lab.result_search import ResultFilter
from agent.store.store import Store

DAY = 86400
SPECS = {1: (0.5, 1.5), 2: (2.0, 3.0)}  # by grade
FROZEN = Reason("tag_frozen", "Frozen: feed.")
STOPPED = Reason("stopped", "The plant is stopped.")


def is_outside(result, grade):
    low, high = SPECS[grade]
    if result.qualifier == "<":
        return result.value <= low
    return not low <= result.value <= high


@pytest.fixture(scope="module")
def pairings():
    """Give 70 days of two grades. One result in twenty is a held typo, and half have no published estimate."""
    rng = np.random.default_rng(1)
    pairings = []
    for time in np.arange(60.0, 70 * DAY, 7200).tolist():
        grade = int(rng.integers(1, 3))
        is_typo = rng.random() < 0.05
        value = round(float(np.mean(SPECS[grade]) + rng.normal(0, 0.25)) * (10 if is_typo else 1), 2)
        result = LabResult("lime", value, time, time, qualifier="<" if rng.random() < 0.2 else "")
        estimate = Estimate("lime", time, 1.0, 0.0, 2.0, "good", spec=SPECS[grade]) if rng.random() < 0.5 else None
        window = Window(("feed",), np.zeros((1, 1), np.float32), 60.0, 0.0, grade)
        pairings.append(Pairing(result, window, estimate, "held" if is_typo else "learned"))
    return pairings


@pytest.fixture(scope="module")
def store(tmp_path_factory, pairings):
    store = Store(tmp_path_factory.mktemp("detailed"), StorageSettings(), simulated=True)
    store.transaction(lambda: store.add_entries([JournalEntry("tester", 0, one.result) for one in pairings]))
    store.queue_pairings(pairings)
    store.commit()
    yield store
    store.close()


@pytest.mark.parametrize(("days", "step"), [(400, DAY), (2000, 7 * DAY)])
def test_no_held_typo_and_no_other_grade_hides_a_result_out_of_specification(store, pairings, days, step):
    trend = store.detailed_trend("lime", 0, days * DAY)
    assert trend.step == step
    sound = [one for one in pairings if one.use != "held"]
    expected = {one.result.sampled_at // step for one in sound if is_outside(one.result, one.window.grade)}
    assert {point.time // step for point in trend.lab if not point.held and is_outside(point, point.grade)} == expected
    held = {one.result.sampled_at // step for one in pairings if one.use == "held"}
    assert {point.time // step for point in trend.lab if point.held} == held
    first_step = [one.result.value for one in sound if one.result.sampled_at < step]
    assert store.trend("lime", 0, days * DAY).points[0].lab_high == max(first_step)


def test_a_search_judges_each_result_by_the_limits_of_its_own_grade(store, pairings):
    wanted = ResultFilter(kind="out_of_spec", specs={"lime": {None: SPECS[1], 2: SPECS[2]}})
    found = store.result_search.search(wanted, (-math.inf, 0), backwards=False, limit=1000)
    assert [one.row.result for one in found] == [
        one.result for one in pairings if is_outside(one.result, one.window.grade)
    ]


def test_steps_of_every_width_count_their_reasons(store):
    states = [("good", ())] * 7 + [("uncertain", (FROZEN,))] * 40 + [("bad", (STOPPED, FROZEN))] * 13
    for first in range(0, len(states), 9):
        batch = enumerate(states[first : first + 9], start=first)
        store.queue_estimates([Estimate("kh", 60.0 * minute, 1.0, 0.0, 2.0, *state) for minute, state in batch])
        store.commit()
    for days in (1, 5, 30, 300, 2000):
        counts = Counter()
        for reason in store.detailed_trend("kh", 0, days * DAY).reasons:
            counts[reason.status, reason.text] += reason.estimates
        assert counts == {("uncertain", FROZEN.text): 40, ("bad", STOPPED.text): 13}
