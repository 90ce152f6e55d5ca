"""These tests check `plantgate.backtest` against the command, and in the places where programs call it."""

import html
import pickle
import re
import subprocess
import sys
from datetime import timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import plantgate
from agent.blas_threads import one_blas_thread
from agent.cli.commands.backtest import backtest as command
from agent.cli.keyword_options import options_by_keyword
from plantgate.backtest_keywords import BacktestKeywords
from tests import environment
from tests.backtest.sample_files import plant_files


@pytest.fixture
def few(frames):
    """Give the frames with too few lab results for any search, so that a backtest is quick."""
    return frames[0], frames[1][:6]


def test_frames_give_the_commands_estimates_and_files(files, result, tmp_path):
    arguments = ["--process", files[0], "--lab", files[1], "--spec", "1", "1.4", "--out", tmp_path / "command"]
    printed = environment.plantgate("backtest", *arguments).stdout
    written = pd.read_csv(tmp_path / "command/estimates.csv", parse_dates=["sampled_at"])
    written["reasons"] = written["reasons"].fillna("")
    assert written["rbf"].notna().any()
    pd.testing.assert_frame_equal(result.estimates, written, check_exact=True)
    assert printed.startswith(result.verdict.headline)

    result.save(tmp_path / "api")
    for name in ("estimates.csv", "plantgate.toml"):
        assert (tmp_path / "api" / name).read_text() == (tmp_path / "command" / name).read_text()
    assert result.verdict.headline in (tmp_path / "api/report.html").read_text()


def test_the_scores_are_those_of_the_scored_rows(result):
    rows = result.estimates.query("scored == 1")
    scores = result.scores.set_index("model")
    for model in ("estimate", "cos_mkelm", "last_lab"):
        assert scores.loc[model, "count"] == len(rows)
        assert scores.loc[model, "rmse"] == pytest.approx(np.sqrt(np.mean((rows[model] - rows["lab"]) ** 2)))
    assert result.verdict.works


def test_the_frames_that_come_back_are_of_the_callers_kind(files, tmp_path):
    short = plant_files(tmp_path, results=6)
    from_paths = plantgate.backtest(*map(str, short)).estimates
    from_polars = plantgate.backtest(*(pl.read_csv(path, try_parse_dates=True) for path in short)).estimates
    assert from_polars.equals(from_paths)
    assert from_polars.schema["sampled_at"] == pl.Datetime("us", "UTC")
    assert from_polars.schema["rbf"] == pl.Float64
    assert isinstance(plantgate.backtest(short[0], pd.read_csv(short[1])).estimates, pd.DataFrame)
    assert isinstance(plantgate.backtest(*short, frames="pandas").scores, pd.DataFrame)


def test_a_limit_is_a_number_with_a_qualifier(few):
    lab = few[1].astype({"lime": object})
    lab.loc[2, "lime"] = "<0.9"
    estimates = plantgate.backtest(few[0], lab).estimates
    assert estimates.loc[2, ["lab", "qualifier"]].tolist() == [0.9, "<"]
    assert estimates.columns[-1] == "qualifier"


def test_every_option_of_the_command_is_a_typed_keyword():
    assert {*BacktestKeywords.__annotations__, "process", "lab", "out"} == set(options_by_keyword(command))


def test_keywords_take_pythons_own_values(few, tmp_path):
    process = few[0].tz_localize(None)
    lab = pd.DataFrame({"taken": few[1]["sampled_at"].dt.tz_localize(None), "lime": few[1]["lime"]})
    fractions = []
    result = plantgate.backtest(
        process,
        lab,
        input=process.columns[:2],
        target="lime",
        timezone=ZoneInfo("Asia/Tokyo"),
        column={"sampled": "taken"},
        lead=timedelta(minutes=5),
        lab_delay=pd.Timedelta("10min"),
        grade=None,
        out=tmp_path,
        progress=fractions.append,
    )
    assert result.estimates["sampled_at"][0] == few[1]["sampled_at"][0] - timedelta(hours=9)
    assert re.search(r'inputs = \["feed", "heat"\]\nlead = "5min"', (tmp_path / "plantgate.toml").read_text())
    assert any("10 min after sampling (see `lab_delay`)" in note for note in result.notes)
    assert fractions[-1] == 1


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"timezone": "Mars"}, '`timezone`: "Mars" is not a time zone'),
        ({"lead": 600.0}, '`lead`: "600.0" is not a duration'),
        ({"spec": 3}, "`spec`: .*2 values"),
        ({"preset": "best"}, "`preset`: 'best' is not one of"),
        ({"target": "C3S"}, 'Pass `target` with one of "lime"'),
        ({"lab_input": "KH"}, "`lab_input`: the lab results have no KH"),
        ({"column": {"colour": "x"}}, "`column`: write ROLE=NAME"),
        ({"config": "nowhere.toml"}, "`config`: File 'nowhere.toml' does not exist"),
        ({"store": True}, "Give process=FILE and lab=FILE, or else `store`"),
        ({"progress": True}, "`progress` must be a function"),
        ({"frames": "arrow"}, "`frames`: 'arrow' is not a kind of frame"),
    ],
)
def test_an_error_names_the_argument_and_no_option(few, keywords, message):
    with pytest.raises(plantgate.InputError, match=message) as raised:
        plantgate.backtest(*few, **keywords)
    assert "--" not in str(raised.value)


def test_a_table_that_is_not_given_is_named(few):
    with pytest.raises(plantgate.InputError, match="Give both `process` and `lab`, each as a frame"):
        plantgate.backtest(few[0])


def test_an_unknown_keyword_is_a_type_error_with_a_hint(few):
    with pytest.raises(TypeError, match="Did you mean `input`"):
        plantgate.backtest(*few, inputs=["feed"])


def test_a_users_own_file_is_refused_before_the_work(few, tmp_path):
    (tmp_path / "estimates.csv").write_text("mine")
    with pytest.raises(plantgate.InputError, match="Move it"):
        plantgate.backtest(*few, out=tmp_path, progress=pytest.fail)


def test_a_notebook_shows_the_report_with_a_users_text_as_text(few):
    lab = few[1].drop(columns="reported_at").rename(columns={"lime": '<b>"lime"'})
    shown = plantgate.backtest(few[0], lab)._repr_html_()
    report = html.unescape(re.fullmatch(r'<iframe sandbox srcdoc="([^"<]*)"[^<]*></iframe>', shown)[1])
    assert "Too few lab results to say." in report
    assert "&lt;b&gt;" in report
    assert "see `lab_delay`" in report
    assert "var(--ink)" in report


def test_a_result_survives_pickling(result):
    copy = pickle.loads(pickle.dumps(result))
    assert copy.estimates.equals(result.estimates)
    assert repr(copy) == f"lime: {result.verdict.headline}"


def test_several_targets_run_from_a_script_with_no_main_guard_and_no_pandas(tmp_path):
    plant_files(tmp_path, results=6)
    (tmp_path / "script.py").write_text(
        "import sys, polars as pl, plantgate\n"
        "sys.modules.update(pandas=None, sklearn=None)\n"
        "lab = pl.read_csv('lab.csv').with_columns(so3=pl.col('lime') * 2)\n"
        "result = plantgate.backtest('process.csv', lab, jobs=2, out='out')\n"
        "print(*result.estimates['target'].unique(maintain_order=True), result['so3'].estimates.columns[0])\n"
        "print(result.verdict.headline)\n"
    )
    done = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True)
    too_few = "Too few lab results to say."
    assert done.stdout == f"lime so3 sampled_at\nlime: {too_few}\nso3: {too_few}\n", done.stderr
    assert sorted(path.parent.name for path in tmp_path.glob("out/*/estimates.csv")) == ["lime", "so3"]


def test_backtests_of_several_plants_map_over_a_dask_cluster(frames, result):
    distributed = pytest.importorskip("distributed")
    process, lab = frames
    labs = [lab, lab[:8].assign(lime=lab["lime"] + 5), lab[:8].assign(so3=lab["lime"] * 2)]
    options = {"n_workers": 1, "threads_per_worker": 3, "dashboard_address": None, "host": "127.0.0.1"}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        first, second, third = client.gather(client.map(plantgate.backtest, [process] * 3, labs, jobs=2))
    assert first.estimates["estimate"].equals(result.estimates["estimate"])
    assert second.estimates["estimate"].min() > 5
    assert list(third) == third.targets == ["lime", "so3"]
    assert len(third) == 2


def test_the_limit_on_threads_lasts_until_its_last_user_ends():
    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    with threadpool_limits(2):
        first = one_blas_thread()
        first.__enter__()
        with one_blas_thread():
            first.__exit__(None, None, None)
            assert threads() == {1}
        assert threads() == {2}


@pytest.mark.parametrize("keywords", [{}, {"target": "so3", "lab_input": "lime"}])
def test_lab_results_that_were_joined_to_the_readings_are_no_input(frames, keywords):
    process, lab = frames[0][:250], frames[1][:12]
    lab = lab.assign(so3=lab["lime"] * 2)
    joined = process.join(lab.set_index("sampled_at")[["lime", "so3"]].rename(columns={"so3": "SO3"}))
    result = plantgate.backtest(joined[["lime", "feed", "heat", "SO3", "fuel"]], lab, jobs=1, **keywords)
    pd.testing.assert_frame_equal(result.estimates, plantgate.backtest(process, lab, jobs=1, **keywords).estimates)
    assert any("results of that name: lime, SO3" in note for note in result.notes)


def test_a_sensor_with_the_targets_name_is_an_input_on_request(few, tmp_path):
    process = few[0].rename(columns={"heat": "lime"})
    plantgate.backtest(process, few[1], input=["feed", "lime"], out=tmp_path)
    assert 'inputs = ["feed", "lime"]' in (tmp_path / "plantgate.toml").read_text()
    with pytest.raises(plantgate.InputError, match="Every tag of the readings is in the lab results too"):
        plantgate.backtest(process[["lime"]], few[1])


def test_with_no_bundle_the_frame_of_bundles_still_has_its_columns(result):
    assert result.bundles[["bundle", "improves", "count", "rmse_with", "rmse_without", "rmse_alone", "answer"]].empty


def test_a_note_counts_a_frames_rows_as_iloc_does(few):
    process = few[0].reset_index()
    process.loc[5, "time"] = pd.NaT
    assert any("without a time, first at row 5:" in note for note in plantgate.backtest(process, few[1]).notes)


def test_a_copy_of_the_results_under_another_name_voids_the_verdict(few):
    joined = few[0].assign(y=few[1].set_index("sampled_at")["lime"])
    result = plantgate.backtest(joined, few[1])
    assert result.notes[0].startswith("The input y equals the result of lime")
    assert not result.verdict.works
    assert result.verdict.headline.startswith("The lab results were given away")
    without = plantgate.backtest(joined, few[1], input="feed")
    assert "equals the result" not in " ".join(without.notes)
    assert "away" not in without.verdict.headline
