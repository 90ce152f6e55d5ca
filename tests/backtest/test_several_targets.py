"""These tests check the backtest of several targets at once."""

import os
import signal
from dataclasses import replace

import psutil
import pytest
from click.testing import CliRunner

from agent.backtest.backtest_task import BacktestTask
from agent.backtest.output_folders import output_folders
from agent.backtest.parallel_runs import run_tasks
from agent.backtest.plant_record import TargetOverrides
from agent.backtest.record_loading import load_records
from agent.cli import plantgate
from agent.config import Config
from agent.config.tags import Tag
from agent.config.targets import Target
from agent.errors import InputError, PlantgateError
from agent.tables.read_options import ReadOptions
from tests.backtest.sample_files import plant_files, read, write


@pytest.fixture
def files(tmp_path):
    """Give a plant whose lab reports lime for every sample, and SO3 for every other."""
    process, lab = plant_files(tmp_path, results=30)
    rows = ([*row.values(), "" if count % 2 else 5 - float(row["lime"])] for count, row in enumerate(read(lab)))
    return process, write(lab, ["sampled_at", "reported_at", "lime", "SO3 / %"], list(rows))


@pytest.fixture
def tasks(files):
    return [BacktestTask(record) for record in load_records(*files, ReadOptions())]


class CallInChild:
    """This makes a call in whichever process unpickles it."""

    def __init__(self, function, *arguments):
        self.call = function, arguments

    def __reduce__(self):
        return self.call


def test_each_target_gets_a_folder_with_the_files_that_it_would_have_alone(files, tmp_path):
    def run(out, *options):
        arguments = ["--process", files[0], "--lab", files[1], "--out", tmp_path / out, *options]
        done = CliRunner().invoke(plantgate, ["backtest", *map(str, arguments)], catch_exceptions=False)
        assert done.exit_code == 0
        return done.stdout

    printed = run("both", "--jobs", "2")
    assert sorted(path.name for path in (tmp_path / "both").iterdir()) == ["SO3", "lime"]
    for target, folder, count in (("lime", "lime", 30), ("SO3 / %", "SO3", 15)):
        run(folder, "--target", target)
        assert f"\n{target}\n" in printed
        assert len(read(tmp_path / "both" / folder / "estimates.csv")) == count
        for name in ("estimates.csv", "plantgate.toml"):
            assert (tmp_path / "both" / folder / name).read_text() == (tmp_path / folder / name).read_text()
        assert (tmp_path / "both" / folder / "report.html").exists()


def test_a_config_chooses_its_own_targets_among_the_columns(files):
    config = Config(tags={"feed": Tag()}, targets={"lime": Target(("feed",)), "other": Target(("feed",))})
    assert [record.target for record in load_records(*files, ReadOptions(), config)] == ["lime"]


def test_one_specification_is_refused_for_several_targets(files):
    with pytest.raises(InputError, match="--spec is that of one target"):
        load_records(*files, ReadOptions(), overrides=TargetOverrides(spec=(0, 1)))


def test_folders_stay_inside_the_output_and_apart(tmp_path):
    folders = output_folders(["../up", "..", "Cao", "CaO", "NUL", "石灰"], tmp_path)
    assert folders == [tmp_path / name for name in ("up", "target", "Cao", "CaO_2", "NUL_2", "石灰")]


def test_a_child_that_dies_is_reported_and_the_others_are_ended(tasks):
    calls = CallInChild(signal.pause), CallInChild(os._exit, 1)
    doomed = [replace(task, record=replace(task.record, notes=call)) for task, call in zip(tasks, calls, strict=True)]
    children_before = psutil.Process().children()
    with pytest.raises(PlantgateError, match=r"replayed SO3 / % ended early.*--jobs 1"):
        run_tasks(doomed, 2, lambda _: None)
    assert psutil.Process().children() == children_before


def test_a_failure_in_a_child_brings_its_traceback(tasks):
    with pytest.raises(RuntimeError, match=r"(?s)Traceback.*AttributeError"):
        run_tasks([tasks[0], replace(tasks[1], bundles=["no bundle"])], 2, lambda _: None)
