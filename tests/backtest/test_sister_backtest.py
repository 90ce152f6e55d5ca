"""These tests run backtests that start from a sister plant."""

import click
import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

import plantgate
from agent import cli
from agent.errors import InputError
from agent.models.bundle.manifest import Gaps
from tests.backtest.sample_files import plant_files, read
from tests.models.bundle.made import linear_bundle


def raise_levels(readings, lab):
    readings += [8, 10, 0.3]
    lab += 0.1


@pytest.fixture
def files(tmp_path):
    """The options for a new plant of 16 results, and the two files of a sister of 50 that runs at other levels."""
    process, lab = plant_files(tmp_path / "new", results=16, every=25, change=raise_levels)
    return ["--process", process, "--lab", lab, "--out", tmp_path / "out"], *plant_files(tmp_path / "old", results=50)


def backtest(options, *more):
    arguments = ["backtest", *map(str, (*options, *more))]
    CliRunner().invoke(cli.plantgate, arguments, catch_exceptions=False, standalone_mode=False)
    return read(options[-1] / "estimates.csv")


def rmse(rows):
    return np.sqrt(np.mean([(float(row["estimate"]) - float(row["lab"])) ** 2 for row in rows[1:]]))


def replace_header(path, header):
    path.write_text("\n".join([header, *path.read_text().splitlines()[1:]]))


def test_a_sisters_two_files_lower_the_first_errors(files):
    options, process, lab = files
    cold = backtest(options)
    warm = backtest(options, "--sister-process", process, "--sister-lab", lab)
    assert rmse(warm) < 0.4 * rmse(cold)
    assert {row["status"] for row in warm} == {"uncertain"}
    assert [row["own_blend"] for row in warm[:5]] == [row["estimate"] for row in cold[:5]]
    assert "lime starts from 50 lab results" in (options[-1] / "report.html").read_text(encoding="utf-8")


def test_a_sister_is_a_keyword_and_may_lack_a_tag(files):
    options, process, lab = files
    replace_header(process, "time,feed,heat,coal")
    result = plantgate.backtest(options[1], options[3], sister_process=pl.read_csv(process), sister_lab=lab)
    assert result.estimates["sister"].null_count() == 0
    assert any("The sister has no fuel" in note for note in result.notes)
    assert not any("this very plant" in note for note in result.notes)


def test_a_frame_is_no_sisters_store(files):
    options, process, _ = files
    with pytest.raises(plantgate.InputError, match="`sister_process` and `sister_lab`"):
        plantgate.backtest(options[1], options[3], sister=pl.read_csv(process))


def test_a_sister_that_has_this_plants_own_results_is_pointed_out(files):
    _, process, lab = files
    result = plantgate.backtest(process, lab, sister_process=process, sister_lab=lab)
    assert any("has lab results of this very plant" in note for note in result.notes)
    assert result.verdict.headline.startswith("The lab results were given away")


def test_a_sisters_bundle_has_weight_from_the_first_estimate(files, tmp_path):
    bundle = tmp_path / "kiln-1.bundle"
    gaps = Gaps(1, (400.0, 1000.0))
    bundle.write_bytes(linear_bundle(("feed", "heat"), [[0.01, -0.005]], 2.2, gaps=gaps, trained_until=3e9))
    warm = backtest(files[0], "--sister", bundle)
    assert warm[0]["estimate"] == warm[0]["sister"] != ""
    assert rmse(warm) < 0.4 * rmse(backtest(files[0]))


@pytest.mark.parametrize(
    ("own_header", "sister_header", "message"),
    [
        ("time,feed,heat,fuel", "time,a,b,c", "no tag in common with lime. It has a, b, c"),
        ("time,feed,heat,fuel\n,t/h,degC,t/h", "time,feed,heat,fuel\n,kg/s,degC,t/h", 'has "feed" in "kg/s"'),
    ],
)
def test_a_sisters_files_that_do_not_fit_are_refused(files, own_header, sister_header, message):
    options, process, lab = files
    replace_header(options[1], own_header)
    replace_header(process, sister_header)
    with pytest.raises(InputError, match=message):
        backtest(options, "--sister-process", process, "--sister-lab", lab)
    assert not options[-1].exists()


def test_one_of_a_sisters_two_files_is_not_enough(files):
    with pytest.raises(click.UsageError, match="both --sister-process and --sister-lab"):
        backtest(files[0], "--sister-lab", files[2])
