"""Sensors that go wrong while they still move, on a plant with three thermocouples in one zone."""

import copy

import numpy as np
import pytest
from scipy.signal import lfilter

from agent.config import Config
from agent.config.tags import Tag
from agent.config.targets import Target
from agent.engine.engine import Engine
from agent.records import Event, Readings
from tests.engine.rig import Rig

SENSORS = ("zone_a", "zone_b", "zone_c", "feed", "draught")
MINUTES = 12_000


class Furnace(Rig):
    """Quality follows the zone's temperature and the feed. The draught matters to nothing. The lab comes hourly."""

    def __init__(self, inputs=SENSORS, formulas=None):
        super().__init__()
        tags = dict.fromkeys(SENSORS, Tag()) | {name: Tag(formula=text) for name, text in (formulas or {}).items()}
        self.config = Config(tags=tags, targets={"lime": Target(inputs, window=30)})
        self.engine = Engine(self.config)
        slow = lfilter([0.12], [1, -0.993], self.random.normal(size=(3, MINUTES)))
        self.zone, self.feed, self.draught = slow * [[12], [6], [0.3]] + [[1200], [300], [4]]
        self.tamper = lambda values: None  # changes one minute's readings in place

    def truth(self, minute=None):
        last = (self.minute if minute is None else minute) - 1
        return 4 - (self.zone[last] - 1200) / 30 + (self.feed[last] - 300) / 20

    def run(self, minutes, estimated=False):
        for remaining in reversed(range(minutes)):
            zone, feed, draught = self.zone[self.minute], self.feed[self.minute], self.draught[self.minute]
            values = np.array([zone, zone + 20, zone - 35, feed, draught])
            values += self.random.normal(size=5) * [0.3, 0.8, 0.8, 0.3, 0.02]
            self.tamper(values)
            self.engine.add_readings(Readings(np.array([self.now + 30]), SENSORS, values[None]))
            self.minute += 1
            if estimated or not remaining:
                self.engine.advance(self.now)
        return self.drain()

    def hours(self, count):
        for _ in range(count):
            self.run(60).enter(self.truth() + self.random.normal(0, 0.03))
            if len(self.pairings) in (15, 40):
                self.work("tune")
        return self

    @property
    def error(self):
        return abs(self.estimate.value - self.truth())

    @property
    def suspects(self):
        return list(self.view.suspect_since)

    def shift(self, tag, by):
        self.tamper = lambda values: values.__iadd__(by * (np.array(SENSORS) == tag))

    def drift(self, per_minute):
        began = self.minute
        self.tamper = lambda values: values.__iadd__([(self.minute - began) * per_minute, 0, 0, 0, 0])


@pytest.fixture(scope="module")
def _trained():
    return Furnace().hours(50)


@pytest.fixture
def furnace(_trained):
    return copy.deepcopy(_trained)


def test_a_healthy_plant_raises_no_suspicion(furnace):
    furnace.hours(24)
    assert not any(reason.code == "tag_suspect" for one in furnace.estimates for reason in one.reasons)


def test_a_thermocouple_that_steps_is_named_with_its_start_and_its_twins_stand_in(furnace):
    began = furnace.now
    furnace.shift("zone_a", 20)
    for _ in range(10):
        assert furnace.run(9).error < 0.15
    assert (furnace.estimate.status, furnace.codes) == ("good", ["tag_suspect"])
    assert furnace.view.tag_faults["zone_a"].code == "tag_suspect"
    assert furnace.view.suspect_since == {"zone_a": pytest.approx(began, abs=120)}
    furnace.shift("zone_a", 0)
    assert (furnace.run(20).suspects, furnace.error < 0.15) == ([], True)


def test_a_drifting_thermocouple_is_named_and_nothing_is_learned_from_it(furnace):
    furnace.drift(1 / 25)
    for _ in range(10):
        assert furnace.hours(1).error < 0.2
    assert furnace.suspects == ["zone_a"]
    newest = [pairing.window.values[-1] for pairing in furnace.pairings.values()][-10:]
    assert max(abs(zone_b - zone_a - 20) for zone_a, zone_b, *_ in newest) < 3


def test_a_fault_outlasts_the_bins_in_memory_and_a_restart(furnace):
    began = furnace.now
    furnace.shift("zone_a", -20)
    furnace.hours(70)
    furnace.bins = furnace.bins[-50:]
    assert furnace.restart().run(5).error < 0.15
    assert furnace.view.suspect_since == {"zone_a": pytest.approx(began, abs=120)}


def test_two_swapped_tags_are_both_named_and_put_back(furnace):
    furnace.tamper = lambda values: values.__setitem__([0, 3], values[[3, 0]])
    assert sorted(furnace.run(40).suspects) == ["feed", "zone_a"]
    assert furnace.error < 0.1
    furnace.tamper = lambda values: None
    assert (furnace.run(10).suspects, furnace.error < 0.1) == ([], True)


def test_a_sensor_that_sticks_with_its_noise_on_is_named_and_is_not_good(furnace):
    level = furnace.feed[furnace.minute]
    furnace.tamper = lambda values: values.__setitem__(3, level + furnace.random.normal(0, 0.3))
    assert (furnace.run(100).suspects, furnace.estimate.status) == (["feed"], "uncertain")
    assert "feed is stuck" in furnace.estimate.reasons[0].text


def test_a_sensor_that_turns_noisy_is_named_and_smoothed(furnace):
    furnace.tamper = lambda values: values.__iadd__([0, 0, 0, furnace.random.normal(0, 8), 0])
    furnace.run(30)
    errors = [furnace.run(3).error for _ in range(20)]
    assert furnace.suspects == ["feed"]
    assert np.sqrt(np.mean(np.square(errors))) < 0.6 * 8 / 20


def test_a_lone_jump_is_uncertain_until_the_lab_shows_the_reading_wrong(furnace):
    furnace.shift("feed", 15)
    assert (furnace.run(10).estimate.status, furnace.suspects) == ("uncertain", ["feed"])
    assert furnace.estimate.lower < furnace.truth() < furnace.estimate.upper
    assert (furnace.hours(3).run(1).suspects, furnace.error < 0.15) == (["feed"], True)


def test_a_true_step_is_accepted_once_the_lab_bears_it_out_and_its_windows_are_restored(furnace):
    furnace.feed[furnace.minute :] += 15 * np.sign(300 - furnace.feed[furnace.minute])
    assert furnace.run(10).suspects == ["feed"]
    assert (furnace.hours(2).run(1).suspects, furnace.codes) == ([], [])
    assert furnace.error < 0.15
    newest = list(furnace.pairings.values())[-2]
    assert newest.window.values[-1, 3] == pytest.approx(furnace.feed[furnace.minute - 62], abs=1.5)


def test_a_tag_that_operators_step_every_few_hours_comes_to_be_believed(furnace):
    statuses = []
    for step in np.tile([14, -12, -15, 13], 2):
        furnace.feed[furnace.minute :] += step
        statuses.append(furnace.run(10).estimate.status)
        furnace.hours(4)
    assert statuses[0] == "uncertain"
    assert statuses[-3:] == ["good"] * 3


def test_a_doubt_about_a_tag_that_does_not_matter_leaves_the_estimate_good(furnace):
    furnace.tamper = lambda values: values.__iadd__([0, 0, 0, 0, furnace.random.normal(0, 0.4)])
    assert (furnace.run(40).estimate.status, furnace.codes, furnace.suspects) == ("good", ["tag_suspect"], ["draught"])


def test_an_old_fault_does_not_widen_what_is_usual(furnace):
    for _ in range(5):
        furnace.shift("zone_a", 20)
        assert furnace.hours(2).suspects == ["zone_a"]
        furnace.shift("zone_a", 0)
        furnace.hours(8)


def test_a_recorded_change_of_sensor_is_no_fault(furnace):
    furnace.engine.add_event(Event("change", furnace.now, furnace.now))
    furnace.shift("zone_a", 20)
    assert furnace.run(30).suspects == []


def test_recording_a_change_clears_a_fault_that_has_lasted(furnace):
    furnace.shift("zone_a", 20)
    assert furnace.hours(3).suspects == ["zone_a"]
    furnace.engine.add_event(Event("change", furnace.now, furnace.now))
    assert furnace.run(30).hours(2).suspects == []


def test_a_formula_is_worked_out_from_the_repaired_readings():
    furnace = Furnace(("zone", "feed"), {"zone": "(zone_a + zone_b + zone_c) / 3"}).hours(45)
    furnace.shift("zone_b", 40)
    assert (furnace.run(20).suspects, furnace.error < 0.15) == (["zone_b"], True)


def test_estimating_every_minute_finds_what_estimating_seldom_finds(furnace):
    seldom = copy.deepcopy(furnace)
    for plant in (furnace, seldom):
        plant.drift(1 / 10)
        plant.run(200, estimated=plant is furnace)
    assert furnace.view.suspect_since == seldom.view.suspect_since != {}
    assert furnace.estimate.value == pytest.approx(seldom.estimate.value)


@pytest.mark.parametrize("delay", range(0, 600, 100))
def test_a_drift_is_blamed_on_the_right_thermocouple_whenever_it_begins(furnace, delay):
    furnace.run(delay + 1).drift(1 / 20)
    assert (furnace.run(150).suspects, furnace.error < 0.15) == (["zone_a"], True)


@pytest.mark.parametrize("delay", range(0, 6, 2))
def test_of_two_thermocouples_that_disagree_the_lab_picks_the_wrong_one(delay):
    furnace = Furnace(("zone_a", "zone_b", "feed")).hours(45 + delay)
    furnace.drift(1 / 8)
    furnace.run(110)
    assert furnace.estimate.status == "uncertain" or furnace.error < 0.15
    assert (furnace.hours(3).suspects, furnace.error < 0.15) == (["zone_a"], True)


def test_a_sensor_whose_twin_is_dead_is_not_blamed_for_its_own_wandering():
    furnace = Furnace(("zone_a", "zone_b", "feed")).hours(45)
    furnace.tamper = lambda values: values.__setitem__(0, np.nan)
    assert not any(furnace.hours(1).suspects for _ in range(10))


def test_a_step_by_the_operator_does_not_hide_a_drift_of_another_tag(furnace):
    furnace.feed[furnace.minute :] += 12
    furnace.run(5).drift(1 / 10)
    assert "zone_a" in furnace.run(120).suspects


@pytest.mark.parametrize("parts", [(0.5,), (0.2, 0.4, 0.6, 0.8), (np.nan,) * 8], ids=["mid-bin", "ramp", "gap"])
def test_a_jump_is_seen_though_it_takes_a_few_bins_or_hides_in_a_gap(furnace, parts):
    for part in (*parts, 1):
        furnace.tamper = lambda values, part=part: values.__iadd__([0, 0, 0, 16 * part, 0])
        furnace.run(1)
    assert (furnace.run(10).estimate.status, furnace.suspects) == ("uncertain", ["feed"])


def test_two_sensors_that_go_wrong_in_one_bin_are_both_named(furnace):
    furnace.tamper = lambda values: values.__iadd__([20, 0, 0, 15, 0])
    assert sorted(furnace.run(10).suspects) == ["feed", "zone_a"]


def test_a_swap_that_is_made_and_undone_in_outages_is_seen_both_times(furnace):
    for swapped, suspects in (([3, 0], ["feed", "zone_a"]), ([0, 3], [])):
        furnace.tamper = lambda values: values.fill(np.nan)
        furnace.run(60).tamper = lambda values, swapped=swapped: values.__setitem__([0, 3], values[swapped])
        assert (sorted(furnace.run(40).suspects), furnace.error < 0.15) == (suspects, True)


def test_an_intermittent_fault_never_becomes_routine(furnace):
    for _ in range(8):
        furnace.shift("feed", -15)
        assert furnace.run(10).suspects == ["feed"]
        furnace.hours(1).shift("feed", 0)
        furnace.hours(3)


def test_the_end_of_a_fault_is_not_taken_for_a_new_jump(furnace):
    furnace.feed[furnace.minute + 100 :] += np.minimum(np.arange(MINUTES - furnace.minute - 100) / 10, 15)
    furnace.tamper = lambda values: values.__setitem__(3, furnace.random.normal(-9999, 0.8))
    furnace.hours(5).tamper = lambda values: None
    assert furnace.run(20).suspects == []


def test_noise_that_outlasts_the_bins_in_memory_is_still_seen_to_end(furnace):
    furnace.tamper = lambda values: values.__iadd__([0, 0, 0, furnace.random.normal(0, 8), 0])
    assert furnace.hours(40).suspects == ["feed"]
    furnace.tamper = lambda values: None
    assert furnace.run(60).suspects == []


def test_a_swap_of_two_tags_at_like_levels_is_judged_by_the_lab_as_a_whole():
    furnace = Furnace()
    furnace.draught = (furnace.draught - 4) * 20 + 300
    furnace.hours(45)
    while not 9 < abs(furnace.feed[furnace.minute] - furnace.draught[furnace.minute]) < 14:
        furnace.run(1)
    furnace.tamper = lambda values: values.__setitem__([3, 4], values[[4, 3]])
    assert sorted(furnace.run(5).suspects) == ["draught", "feed"]
    assert (sorted(furnace.hours(6).suspects), furnace.error < 0.15) == (["draught", "feed"], True)


def test_an_old_step_in_imported_history_is_not_suspected_now(furnace):
    furnace.feed[furnace.minute :] += 15 * np.sign(300 - furnace.feed[furnace.minute])
    furnace.hours(20).faults = {}
    assert furnace.restart().run(5).suspects == []


def test_a_gap_after_imported_history_does_not_turn_an_old_step_into_a_repair(furnace):
    furnace.feed[furnace.minute :] += 15 * np.sign(300 - furnace.feed[furnace.minute])
    furnace.hours(20).faults = {}
    windows = {time: pairing.window.values for time, pairing in furnace.pairings.items()}
    furnace.minute += 30
    furnace.restart().hours(1)
    for time, values in windows.items():
        np.testing.assert_array_equal(furnace.pairings[time].window.values, values)
