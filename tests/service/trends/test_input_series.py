"""These tests check an input's trend against the readings that were imported, through every change to the past."""

import numpy as np
import pytest

from agent.service.trends.input_series import read_input, series_is_complete
from agent.store.store_reader import StoreReader
from tests.service.rig import at, levels, result

DAY = 1440  # minutes
DAYS = 12


@pytest.fixture
def imported(rig):
    rig.tables["plant"]["bin"] = "10min"
    rig.tables["tags"]["ratio"] = {"formula": "heat / feed"}
    rig.tables["targets"]["lime"] |= {"inputs": ["feed", "ratio"], "settle": "20min"}
    rig.command("import", "--process", rig.write_process(0, (DAYS - 0.5) * DAY, every=600))
    return summarised(rig)


def summarised(rig):
    rig.start().service.advance(at((DAYS - 0.5) * DAY))
    rig.settle()
    return rig


def drawn(rig, tag, days=DAYS):
    with StoreReader(rig.data_dir) as reader:
        return read_input(reader, rig.config, tag, at((DAYS - days) * DAY), at(DAYS * DAY))


def assert_peaks(series, formula, first_minute=10):
    times = at(np.arange(first_minute, (DAYS - 0.5) * DAY + 1, 10))
    values = formula(*levels(times).round(2).T)
    steps = times // series.step * series.step
    assert series.times.tolist() == np.unique(steps).tolist()
    np.testing.assert_allclose(series.low, [values[steps == step].min() for step in series.times], rtol=1e-6)
    np.testing.assert_allclose(series.high, [values[steps == step].max() for step in series.times], rtol=1e-6)


def test_long_and_short_spans_have_the_peaks_of_a_sensor_and_of_a_formula(imported):
    assert drawn(imported, "feed").step == 3 * 3600
    assert_peaks(drawn(imported, "feed"), lambda feed, heat, fan: feed)
    assert_peaks(drawn(imported, "ratio"), lambda feed, heat, fan: heat / feed)
    assert_peaks(drawn(imported, "heat", days=5), lambda feed, heat, fan: heat, first_minute=7 * DAY)
    last_day = drawn(imported, "feed", days=1)
    np.testing.assert_allclose(last_day.high, levels(at(np.arange(11 * DAY, 11.5 * DAY + 1, 10)))[:, 0], atol=0.01)


def test_a_long_span_is_known_to_be_incomplete_until_it_is_summarised(rig):
    def is_complete(days):
        with StoreReader(rig.data_dir) as reader:
            return series_is_complete(reader, rig.config, at((DAYS - days) * DAY), at(DAYS * DAY))

    rig.tables["plant"]["bin"] = "10min"
    rig.command("import", "--process", rig.write_process(0, (DAYS - 0.5) * DAY, every=600))
    assert is_complete(1)
    assert not is_complete(DAYS)
    summarised(rig)
    assert is_complete(DAYS)


def test_a_new_formula_is_drawn_over_all_the_past(imported):
    imported.tables["tags"]["ratio"] = {"formula": "heat - feed"}
    assert_peaks(drawn(summarised(imported), "ratio"), lambda feed, heat, fan: heat - feed)


def test_two_tags_that_exchange_names_exchange_their_trends(imported):
    tags = imported.tables["tags"]
    tags["feed"], tags["heat"] = tags["heat"] | {"renamed_from": "heat"}, tags["feed"] | {"renamed_from": "feed"}
    assert_peaks(drawn(summarised(imported), "feed"), lambda feed, heat, fan: heat)


def test_an_import_that_is_undone_leaves_nothing_to_draw(imported):
    imported.command("import", "--undo", "--yes")
    assert len(drawn(imported, "feed").times) == 0


@pytest.mark.parametrize("days", [1, DAYS])
def test_a_lab_tag_is_drawn_from_each_report_to_the_next_and_follows_a_correction(rig, days):
    rig.tables["plant"]["bin"] = "10min"
    rig.tables["tags"]["silica"] = {"source": "lab", "max_age": "3d"}
    rig.tables["targets"]["lime"] |= {"inputs": ["feed", "silica"], "settle": "20min"}
    lab = rig.write_lab([result(11.125 * DAY, 2.0), result(11.25 * DAY, 3.0)], column="silica")
    rig.command("import", "--process", rig.write_process(0, (DAYS - 0.5) * DAY, every=600), "--lab", lab)
    series = drawn(summarised(rig), "silica", days)
    assert at(11.125 * DAY) <= series.times[0] <= at(11.125 * DAY + 10)
    assert series.high.tolist() == np.where(series.times + series.step <= at(11.25 * DAY), 2.0, 3.0).tolist()

    rig.command("import", "--lab", rig.write_lab([result(11.125 * DAY, 2.5)], column="silica"))
    assert set(drawn(summarised(rig), "silica", days).high) == {2.5, 3.0}


def test_a_tag_that_carries_another_targets_estimates_is_drawn_as_they_were_published(rig):
    rig.tables["tags"]["lime_now"] = {"estimates_of": "lime", "refresh": "1min"}
    rig.tables["targets"]["c3s"] = {"inputs": ["fan", "lime_now"], "window": 10, "settle": "2min"}
    rig.start().learn(3)
    rig.run(5)
    rig.add(24)
    rig.run(5)
    rig.settle()
    published = [one.value for one in rig.read("estimates", "lime", at(23), at(29))]
    with StoreReader(rig.data_dir) as reader:
        series = read_input(reader, rig.config, "lime_now", at(23.25), at(30))
    assert len(set(published)) > 1
    np.testing.assert_allclose(series.high, published, rtol=1e-6)
