"""These tests check the habits of databases, loggers and instruments, in the files that they export."""

import gzip
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

from agent.clock import iso
from agent.errors import InputError
from tests.tables.sample_files import (
    MOMENTS,
    TAGS,
    TIMES,
    VALUES,
    assert_reads,
    long_rows,
    read,
    save_file,
    to_csv_text,
    wide_rows,
)

HEADER, *ROWS = wide_rows()


def means(table):
    return {tag: pytest.approx(survey.total / survey.count) for tag, survey in table.surveys.items()}


def series_rows(keys):
    """Give each series 40 rows, at times of its own and at the level of its place in the list."""
    return [[iso(TIMES[row] + place), place, *key] for place, key in enumerate(keys) for row in range(40)]


@pytest.mark.parametrize("by_time", [False, True])
@pytest.mark.parametrize(
    ("headings", "keys", "tags"),
    [
        ("_field,_measurement", ["load,mill", "power,mill"], ["load", "power"]),
        ("_field,_measurement", ["value,load", "value,power"], ["load", "power"]),
        ("_field,_measurement", ["load,mill", "load,fan"], ["load.mill", "load.fan"]),
        ("tag,site,zone", ["load,a,x", "load,b,y", "power,a,x"], ["load.a", "load.b", "power.a"]),
    ],
)
def test_every_column_that_splits_a_series_names_its_tag(headings, keys, tags, by_time, tmp_path, small_chunks):
    rows = series_rows([key.split(",") for key in keys])
    path = save_file(tmp_path, [["_time", "_value", headings], *(sorted(rows) if by_time else rows)])
    assert means(read(path)[0]) == {tag: place for place, tag in enumerate(tags)}


def test_series_are_split_across_files_and_by_a_number(tmp_path):
    rows = series_rows([["load", 7], ["load", 8]])
    for name, part in (("a.csv", rows[:40]), ("b.csv", rows[40:])):
        save_file(tmp_path, [["time", "value", "tag", "drive"], *part], name)
    assert means(read(tmp_path)[0]) == {"load.7": 0, "load.8": 1}
    assert means(read(tmp_path, columns={"tag": "tag"})[0]) == {"load": 0.5}


def test_the_machines_of_a_wide_table_are_not_mixed(tmp_path):
    rows = sorted(series_rows([[5, "east"], [6, "west"]]))
    path = save_file(tmp_path, [["time", "load", "speed", "machine"], *rows])
    assert means(read(path)[0]) == {"east.load": 0, "east.speed": 5, "west.load": 1, "west.speed": 6}
    assert means(read(path, columns={"tag": "none"})[0]) == {"load": 0.5, "speed": 5.5}


@pytest.mark.parametrize("direction", [1, -1])
def test_a_label_that_the_series_runs_through_splits_nothing(direction, tmp_path, small_chunks):
    rows = [[*row, "ABC"[place // 7 % 3], place] for place, row in enumerate(long_rows()[1:])]
    assert_reads(save_file(tmp_path, [["tag", "time", "value", "crew", "serial"], *rows[::direction]]))


def test_days_out_of_order_and_rows_that_share_a_second_split_nothing(tmp_path):
    rows = [[*row, "night" if place < 30 else "day"] for place, row in enumerate(ROWS)]
    assert_reads(save_file(tmp_path, [[*HEADER, "report"], *rows[30:], *rows[:30]]))
    fast = [[iso(TIMES[0] + row // 5), row, 5, "hand" if 52 < row < 103 else "auto"] for row in range(200)]
    assert read(save_file(tmp_path, [["time", "load", "speed", "mode"], *fast]))[0].tags == ("load", "speed")


def test_machines_that_share_their_times_are_split(tmp_path):
    rows = [[iso(time), place, 5, name] for time in TIMES for place, name in enumerate(["east", "west"])]
    table = read(save_file(tmp_path, [["time", "load", "speed", "machine"], *rows]))[0]
    assert means(table) == {"east.load": 0, "east.speed": 5, "west.load": 1, "west.speed": 5}


def test_what_has_no_name_is_left_out_with_a_word(tmp_path):
    table = assert_reads(save_file(tmp_path, [*long_rows(), ["", ROWS[0][0], 5]]))
    assert any("1 row without a tag's name" in note for note in table.notes)
    table = assert_reads(save_file(tmp_path, [[*HEADER, ""], *([*row, 5] for row in ROWS)]))
    assert any('the numbers in "column 5"' in note for note in table.notes)


def test_statistics_do_not_replace_the_last_row(tmp_path):
    statistics = [[ROWS[-1][0], 1, 2, 3, mark] for mark in ("Average", "SDev of 60")]
    table = assert_reads(save_file(tmp_path, [[*HEADER, "Seq"], *([*row, "1 of 1"] for row in ROWS), *statistics]))
    assert any("2 rows of statistics" in note for note in table.notes)


def test_nines_among_the_readings_are_counted_gaps(tmp_path):
    rows = wide_rows()
    rows[3][1] = -9999
    expected = VALUES.copy()
    expected[2, 0] = np.nan
    table = assert_reads(save_file(tmp_path, rows), values=expected)
    assert any('1 gap where it says "-9999"' in note for note in table.notes)


@pytest.mark.parametrize("good", [["128"], ["128", "192"], ["0x80", "0xC0"]])
def test_the_good_codes_of_profibus_are_good(good, tmp_path):
    rows = [[*row, 76 if place == 0 else good[place % len(good)]] for place, row in enumerate(long_rows()[1:])]
    expected = VALUES.copy()
    expected[0, 0] = np.nan
    assert_reads(save_file(tmp_path, [["tag", "time", "value", "Quality"], *rows]), values=expected)


@pytest.mark.parametrize(("heading", "spoiled"), [("QC", [0, 1, 2]), ("word", [2])])
def test_a_flag_in_hexadecimal_is_a_flag_under_any_heading(heading, spoiled, tmp_path):
    header, *rows = wide_rows()
    rows = [[*row, "0x18" if place == 2 else "0xC0"] for place, row in enumerate(rows)]
    expected = VALUES.copy()
    expected[2, spoiled] = np.nan
    assert_reads(save_file(tmp_path, [[*header, heading], *rows]), values=expected)


FORMS = {
    "a hint for Excel": '\ufeffsep = ","\n' + to_csv_text(wide_rows()),
    "comments between": [HEADER, *ROWS[:30], *[["#datatype", "double"]] * 12, *ROWS[30:]],
    "a date in parts": [["Year,Month,Day,Hour,Minute", *TAGS], *wide_rows("%Y,%-m,%-d,%-H,%-M")[1:]],
    "a date in parts, and a time": [["Tag,Monat,Jahr,Uhrzeit", *TAGS], *wide_rows("%d,%b,%y,%H:%M")[1:]],
    "units in the cells": [HEADER, *([row[0], f"{row[1]} t/h", f"{row[2]}°C", row[3]] for row in ROWS)],
    "brackets": wide_rows(number=lambda value: f"({-value})" if value < 0 else value),
    "a minus after": wide_rows(number=lambda value: f"{-value}-" if value < 0 else value),
    "names above a time, a value and a flag": [
        [part for tag in TAGS for part in (tag, "", "")],
        ["Time", "Value", "Quality"] * 3,
        *([part for value in row[1:] for part in (row[0], value, "Good")] for row in ROWS),
    ],
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_reads_as_the_clean_file(form, tmp_path, small_chunks):
    assert_reads(save_file(tmp_path, FORMS[form]))


def test_readings_that_share_a_second_are_one_series_only_if_they_are_alike(tmp_path):
    rows = [[iso(TIMES[0] + row // 5), 100 + row] for row in range(50)]
    table, _, values = read(save_file(tmp_path, [["time", "load"], *rows]))
    assert values[:, 0].tolist() == list(range(104, 150, 5))
    assert any("(40), the last stands" in note for note in table.notes)
    mixed = [[time, value + 1000 * (value % 5)] for time, value in rows]
    with pytest.raises(InputError, match="--column tag=NAME"):
        read(save_file(tmp_path, [["time", "load"], *mixed]))


def test_parquet_reads_as_the_clean_file(tmp_path):
    frame = pl.DataFrame(VALUES, TAGS).with_columns(
        time=pl.Series(MOMENTS).dt.convert_time_zone("Asia/Kolkata"), spectrum=[1, 2]
    )
    path = tmp_path / "export [1].bin"
    frame.write_parquet(path)
    assert any('"spectrum"' in note for note in assert_reads(path).notes)
    path.write_bytes(path.read_bytes()[:-50])
    with pytest.raises(InputError, match="cannot be read as Parquet"):
        read(path)


def test_other_binary_files_are_named_as_such(tmp_path):
    (tmp_path / "packed").write_bytes(gzip.compress(to_csv_text(wide_rows()).encode()))
    np.save(tmp_path / "array.npy", VALUES)
    with closing(sqlite3.connect(tmp_path / "archive.db")) as database:
        database.execute("CREATE TABLE readings (value)")
    for path in tmp_path.iterdir():
        with pytest.raises(InputError, match="this is a binary file"):
            read(path)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le"])
def test_cyrillic_in_utf_16_is_not_binary(encoding, tmp_path):
    path = save_file(tmp_path, "time,Расход\n2026-01-01 00:00,1\n", encoding=encoding)
    assert read(path, encoding=encoding)[0].tags == ("Расход",)


@pytest.mark.parametrize(("offset", "zone"), [("+03:00", "Etc/GMT-3"), ("-0700", "Etc/GMT+7"), ("+10", "Etc/GMT-10")])
def test_the_zone_that_is_offered_has_the_offset_in_the_heading(offset, zone, tmp_path):
    path = save_file(tmp_path, f"Time GMT{offset},a\n2026-06-01 12:00,1\n")
    with pytest.raises(InputError) as refusal:
        read(path)
    assert f"{zone} for" in str(refusal.value)
    assert read(path, timezone=zone)[0].first == datetime.fromisoformat(f"2026-06-01T12:00{offset}").timestamp()


@pytest.mark.parametrize("time_format", ["%d/%m/%Y %H:%M,", "%m-%d-%Y %H:%M,", "%m/%d/%y,%I:%M %p"])
def test_hours_that_run_through_midnight_settle_the_order_of_dates(time_format, tmp_path, small_chunks):
    moments = [datetime(2026, 7, 2, tzinfo=UTC) + timedelta(hours=hour) for hour in range(60)]
    rows = [[moment.strftime(time_format), 1] for moment in moments]
    times = read(save_file(tmp_path, [["Date", "Time", "a"], *rows]))[1]
    assert times.tolist() == [moment.timestamp() for moment in moments]


def test_shifts_that_take_turns_split_nothing(tmp_path):
    rows = [[iso(TIMES[0] + 8 * 3600 * row), "ABC"[row % 3], *values] for row, values in enumerate(VALUES)]
    assert read(save_file(tmp_path, [["time", "crew", *TAGS], *rows]))[0].tags == TAGS


@pytest.mark.parametrize("offset", [0, 1])
def test_numbered_machines_of_a_wide_table_are_not_mixed(offset, tmp_path):
    rows = [[iso(time + offset * machine), machine, 10 * machine, 5] for time in TIMES for machine in (1, 2)]
    table = read(save_file(tmp_path, [["time", "machineID", "load", "speed"], *rows]))[0]
    assert means(table) == {"1.load": 10, "1.speed": 5, "2.load": 20, "2.speed": 5}


def test_an_archive_of_numbered_values_is_in_long_form(tmp_path):
    rows = [[number, iso(time), 10.5 * number, 128, 8392704] for number in (1, 2) for time in TIMES]
    table = read(save_file(tmp_path, [["ValueID", "Timestamp", "RealValue", "Quality", "Flags"], *rows]))[0]
    assert means(table) == {"1": 10.5, "2": 21}


def annotated_table(field, value, *more_keys):
    """Lay out one field's readings as one of the tables of an InfluxDB export."""
    header = ["", "_time", "_value", "_field", *more_keys]
    rows = [["", iso(time), value, field, *("x" for _ in more_keys)] for time in TIMES[:20]]
    return [["#group", "false", "false", "true"], ["#datatype", "dateTime", "double", "string"], header, *rows, []]


def test_annotations_between_tables_do_not_hide_the_tags(tmp_path):
    path = save_file(tmp_path, annotated_table("load", 7) + annotated_table("power", 9))
    assert means(read(path)[0]) == {"load": 7, "power": 9}


def test_a_table_above_a_wider_one_is_not_passed_over(tmp_path):
    with pytest.raises(InputError, match=r"line 2[78]: "):
        read(save_file(tmp_path, annotated_table("load", 7) + annotated_table("power", 9, "site")))


def test_a_setpoint_of_128_is_no_quality_flag(tmp_path):
    path = save_file(tmp_path, [["time", "load", "load SP"], *([iso(time), 127, 128] for time in TIMES)])
    assert means(read(path)[0]) == {"load": 127, "load SP": 128}


@pytest.mark.parametrize(
    ("headings", "time_format"),
    [("Date,Hour,Minute", "%Y-%m-%d,%H,%M"), ("Year,Month,Day,Hour,Min", "%Y.0,%m.0,%d.0,%H.0,%M.0")],
)
def test_hours_and_minutes_may_have_columns_of_their_own(headings, time_format, tmp_path):
    assert_reads(save_file(tmp_path, [[headings, *TAGS], *wide_rows(time_format)[1:]]))


def test_a_minimum_is_not_the_minute(tmp_path):
    rows = [[2026, 5, 20, hour, 12, 30] for hour in range(20)]
    table = read(save_file(tmp_path, [["Year", "Month", "Day", "Hour", "Min", "Max"], *rows]))[0]
    assert means(table) == {"Min": 12, "Max": 30}
