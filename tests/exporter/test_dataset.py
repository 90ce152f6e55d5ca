"""These tests check how lab results and their windows are loaded and split."""

import csv
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import exporter
from agent.clock import iso
from agent.errors import InputError
from exporter.trial import Split
from tests.exporter.plant import START, TAGS, write_config


def test_a_window_is_the_rows_that_end_with_its_sample(files, dataset):
    with files[0].open() as file:
        rows = np.array([row[1:] for row in list(csv.reader(file))[1:]], np.float32)
    newest = round((dataset.sampled[100] - START) / 60)
    assert dataset.signature.tags == TAGS
    np.testing.assert_allclose(dataset.windows[100], rows[newest - 179 : newest + 1], rtol=1e-6)


def test_until_leaves_out_results_still_at_the_lab(files, dataset):
    early = exporter.load(*files, until=iso(dataset.sampled[60]))
    assert early.reported.max() <= dataset.sampled[60]
    assert early.sampled.tolist() == dataset.sampled[:58].tolist()


def test_too_few_results_are_refused_with_the_number_needed(files, dataset):
    with pytest.raises(InputError, match=r"Only 10 lab results .* needs 30"):
        exporter.load(*files, until=iso(dataset.reported[9]))


def test_a_config_gives_the_target_tags_units_window_and_stop_rule(files, dataset, tmp_path):
    config = write_config(tmp_path, 'window = 20\nrunning = "idle < 54"\nsettle = "0s"')
    configured = exporter.load(*files, config=config)
    signature = configured.signature
    assert (signature.target, signature.tags, signature.units) == ("lime", ("coal", "feed"), ("t/h", "t/h"))
    assert signature.steps == 20
    stopped = dataset.sampled[dataset.windows[:, -1, 2] > 54]
    assert len(stopped) and not set(stopped) & set(configured.sampled)
    assert any("Left out" in note for note in configured.notes)


def test_a_default_bundle_of_hourly_rows_fits_a_default_gateway(tmp_path):
    random = np.random.default_rng(0)
    for name, header in (("process", "time,feed"), ("lab", "sampled_at,value")):
        rows = (f"{iso(3600 * (480_000 + hour))},{random.uniform(5, 6)}" for hour in range(60))
        (tmp_path / f"{name}.csv").write_text("\n".join([header, *rows]))
    hourly = exporter.load(tmp_path / "process.csv", tmp_path / "lab.csv")
    assert (hourly.signature.bin, hourly.signature.steps, hourly.mismatches(3)) == (3600, 3, [])
    assert "takes 240 of the gateway's bins" in hourly.mismatches(4)[0]


@pytest.mark.parametrize("steps", [1, 30, 180])
def test_no_reading_is_in_both_a_fitted_window_and_a_later_one(dataset, steps):
    split = Split.chronological(dataset, steps)
    assert 200 < split.fitted < split.validation_from < split.test_from < len(dataset)
    assert dataset.sampled[split.fitted - 1] <= dataset.sampled[split.validation_from] - 60 * steps


def test_a_window_as_long_as_the_record_is_refused(dataset):
    with pytest.raises(InputError, match="shorter --window"):
        Split.chronological(replace(dataset, values=dataset.values[:40]), 180)


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_frames_and_a_target_give_the_dataset_that_the_files_do(files, dataset, library):
    frames = pytest.importorskip(library)
    process, lab = (frames.read_csv(path) for path in files)
    lab = frames.DataFrame({**{name: lab[name] for name in lab.columns}, "other": lab["value"] * 2})
    loaded = exporter.load(process, lab, target="other", input=["coal", "feed"])
    assert (loaded.signature.target, loaded.signature.tags) == ("other", ("coal", "feed"))
    np.testing.assert_array_equal(loaded.windows, dataset.windows[..., [1, 0]])
    np.testing.assert_allclose(loaded.values, 2 * dataset.values)
    np.testing.assert_array_equal(loaded.reported, dataset.reported)


def test_times_without_a_zone_are_read_in_the_zone_that_is_given(files, dataset):
    process, lab = (pl.read_csv(path).with_columns(pl.col(pl.String).str.strip_chars_end("Z")) for path in files)
    loaded = exporter.load(process, lab, timezone="Asia/Tokyo")
    np.testing.assert_array_equal(loaded.sampled, dataset.sampled - 9 * 3600)


def test_an_error_names_the_argument_to_give(files):
    lab = pl.read_csv(files[1]).with_columns(other=pl.col("value") + 1)
    with pytest.raises(InputError, match="Choose one with target=NAME"):
        exporter.load(files[0], lab)
