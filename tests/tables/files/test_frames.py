"""These tests check that a data frame is read as its file is."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from agent.errors import InputError
from agent.tables.files import frame_text
from agent.tables.files.table_sources import table_sources
from agent.tables.lab.lab_reader import read_lab
from agent.tables.plant_files import read_plant
from agent.tables.process.process_reader import read_process
from agent.tables.read_options import ReadOptions

TIMES = pd.date_range("2026-10-25 00:00", periods=6, freq="30min", tz="UTC")  # Madrid's clocks go back at 01:00 UTC.
SECONDS = [1792886400 + 1800 * row for row in range(6)]
FEED = [1.234, 2.5, np.nan, 400.125, 5.0, 6.0]
PLAIN = pd.DataFrame({"time": TIMES, "feed": FEED})
INDEXED = pd.DataFrame({"feed": FEED}, index=TIMES)
POLARS = pl.DataFrame({"time": TIMES.to_pydatetime().tolist(), "feed": FEED})
FORMS = {
    "a column of times": PLAIN,
    "an index without a name": INDEXED,
    "an index that repeats a column": PLAIN.set_index("time", drop=False),
    "a local zone": INDEXED.tz_convert("Europe/Madrid"),
    "no zone": INDEXED.tz_localize(None),
    "whole seconds": INDEXED.set_axis(TIMES.as_unit("s")),
    "shuffled rows": PLAIN.iloc[[3, 0, 5, 1, 2, 4]],
    "text": PLAIN.astype({"time": str}),
    "objects": PLAIN.astype(object),
    "nullable numbers": PLAIN.astype({"feed": "Float64"}),
    "float32": PLAIN.astype({"feed": "float32"}),
    "a series": INDEXED["feed"],
    "two frames": [INDEXED[3:], INDEXED[:3]],
    "polars": POLARS,
    "polars in a local zone": POLARS.with_columns(pl.col("time").dt.convert_time_zone("Europe/Madrid")),
    "lazy polars": POLARS.lazy(),
}


def readings_of(tables, **options):
    table = read_process(table_sources(tables, "process"), ReadOptions(max_hold=1.0, **options))
    blocks = list(table.blocks())
    return table, np.concatenate([block.times for block in blocks]), np.concatenate([block.values for block in blocks])


@pytest.mark.parametrize("decimal", [None, "comma"])
@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_frame_gives_the_same_readings_and_results(form, decimal, monkeypatch):
    monkeypatch.setattr(frame_text, "_CHUNK_CELLS", 8)
    expected = [(time, value) for time, value in zip(SECONDS, FEED, strict=True) if not np.isnan(value)]
    table, times, values = readings_of(FORMS[form], decimal=decimal)
    present = ~np.isnan(values[:, 0])
    assert table.tags == ("feed",)
    np.testing.assert_allclose(np.column_stack([times, values])[present], expected, rtol=0, atol=1e-5)
    results = read_lab(table_sources(FORMS[form], "lab"), ReadOptions(decimal=decimal)).results
    assert [(result.sampled_at, result.value) for result in results] == expected


def test_a_parquet_files_numbers_are_not_read_by_the_decimal_mark_of_text(tmp_path):
    POLARS.write_parquet(tmp_path / "lab.parquet")
    assert read_lab([tmp_path / "lab.parquet"], ReadOptions(decimal="comma")).results[0].value == 1.234


def test_a_long_frame_with_two_index_levels_gives_a_tag_for_each_name():
    long = pd.DataFrame({"time": TIMES.repeat(2), "tag": ["a", "b"] * 6, "value": range(12)})
    table, _, values = readings_of(long.astype({"tag": "category"}).set_index(["time", "tag"]))
    assert table.tags == ("a", "b")
    assert values.ravel().tolist() == list(range(12))


def test_switches_are_readings_and_other_columns_are_left_out_with_a_note():
    frame = INDEXED.assign(fan=[True, False] * 3, remark='a "b",\nc', age=pd.Timedelta("1h"))
    table, _, values = readings_of(frame)
    assert table.tags == ("feed", "fan")
    assert values[:, 1].tolist() == [1, 0] * 3
    assert any("remark" in note and "age" in note for note in table.notes)


def test_a_limit_is_kept_and_a_bad_result_is_named_by_its_position():
    frame = pd.DataFrame({"lime": [1.2, "<0.1", 1.3, 1.4, 1.5, 1.6], "reported_at": TIMES}, index=TIMES)
    frame.iloc[4, 1] -= pd.Timedelta("1h")
    table = read_lab(table_sources(frame, "lab"), ReadOptions())
    assert (table.results[1].qualifier, table.results[1].value) == ("<", 0.1)
    assert table.left_out[0].startswith("lab frame, row 4")


def test_a_frame_without_a_zone_beside_one_with_a_zone_is_refused():
    with pytest.raises(InputError, match="lab frame: its times state no offset"):
        read_plant(table_sources(PLAIN, "process"), table_sources(FORMS["no zone"], "lab"), ReadOptions())


@pytest.mark.parametrize("frame", [pd.DataFrame(), PLAIN[:0], PLAIN[["feed"]], pl.DataFrame()])
def test_a_frame_without_rows_or_times_is_refused(frame):
    with pytest.raises(InputError, match="process frame: "):
        readings_of(frame)


def test_an_array_is_refused():
    with pytest.raises(TypeError, match=r"process must be a path.* not ndarray"):
        table_sources(np.ones((3, 2)), "process")
