"""These tests run `plantgate design` on recorded history, with budgets and interruptions."""

import time
from xml.etree import ElementTree

import numpy as np
import pytest
from click.testing import CliRunner

from agent import cli
from agent.backtest.design import run_design
from agent.backtest.record_loading import load_record
from agent.cli.options import default_config
from agent.errors import InputError
from agent.models.contract import Budget
from agent.models.rbf import designer
from agent.reports.formatting import number
from agent.tables.read_options import ReadOptions
from tests.backtest.sample_files import plant_files, read
from tests.environment import plantgate
from tests.service.rig import Rig


def record(folder, **options):
    process, lab = plant_files(folder, **options)
    return load_record([process], [lab], ReadOptions())


def test_two_plain_files_give_a_front_and_its_picture(tmp_path):
    process, lab = plant_files(tmp_path)
    done = plantgate("design", "--process", process, "--lab", lab, "--budget=1h", "--generations=3", "--out", tmp_path)
    assert done.returncode == 0, done.stderr
    assert "3 generations on 60 lab results" in done.stdout
    assert "WARNING" not in done.stdout
    front = np.array([(int(row["neurons"]), float(row["nrmse"])) for row in read(tmp_path / "front.csv")])
    assert (np.diff(front, axis=0) * [1, -1] > 0).all()
    assert front[-1, 1] < 0.3
    assert "NRMSE" in "".join(ElementTree.parse(tmp_path / "front.svg").getroot().itertext())


def test_a_budget_that_reading_used_up_still_gives_a_network_from_the_newest_results(tmp_path):
    long = record(tmp_path, results=300)
    found = run_design(long, Budget(time.monotonic()), 0)
    assert (found.truncated, found.budget_spent, found.results) == (True, True, 100)
    assert found.design.seen_until == long.results[279].sampled_at
    assert found.design.candidate_error < 0.5


def design(folder, *arguments, **plant):
    process, lab = plant_files(folder, **plant)
    return command("design", "--process", process, "--lab", lab, "--out", folder / "new" / "out", *arguments)


def command(*arguments):
    return CliRunner().invoke(cli.plantgate, list(map(str, arguments)))


def ctrl_c(*_):
    raise KeyboardInterrupt  # not by the signal, which a job in the background ignores


def test_ctrl_c_in_the_search_writes_the_best_so_far(tmp_path, monkeypatch):
    search = designer.search
    monkeypatch.setattr(
        designer, "search", lambda *given: (ctrl_c() if one.number == 3 else one for one in search(*given))
    )
    done = design(tmp_path, "--budget=1d", "--preset=paper")
    assert done.exit_code == 0
    assert "2 generations on 60 lab results, until it was interrupted" in done.stdout
    assert len(read(tmp_path / "new/out/front.csv")) > 1


def test_ctrl_c_in_the_tuning_before_the_search_still_gives_a_network(tmp_path, monkeypatch):
    monkeypatch.setattr("agent.backtest.design.tune", ctrl_c)
    assert "0 generations on 60 lab results, until it was interrupted" in design(tmp_path, "--budget=1d").stdout
    assert read(tmp_path / "new/out/front.csv")


@pytest.mark.parametrize(("name", "work"), [("design", "design.pair_newest"), ("backtest", "backtest_task.replay")])
def test_a_command_that_ends_with_nothing_leaves_no_folder_of_its_own(tmp_path, monkeypatch, name, work):
    process, lab = plant_files(tmp_path)
    monkeypatch.setattr(f"agent.backtest.{work}", ctrl_c)
    (tmp_path / "mine").mkdir()
    assert command(name, "--process", process, "--lab", lab, "--out", tmp_path / "mine/new/out").exit_code == 1
    assert list((tmp_path / "mine").iterdir()) == []


def test_a_network_that_fails_on_unseen_results_is_called_no_better_than_the_mean(tmp_path):
    def turn_over(_, lab):
        lab[48:] = 2.4 - lab[48:]

    done = design(tmp_path, "--budget=1d", "--generations=1", "--preset=paper", change=turn_over)
    lab = np.array([float(row["lime"]) for row in read(tmp_path / "lab.csv")])
    of_mean = np.sqrt(np.mean((lab[48:] - lab[:48].mean()) ** 2)) / lab.std()
    rows = read(tmp_path / "new/out/front.csv")
    (unseen,) = (float(row["unseen_nrmse"]) for row in rows if row["unseen_nrmse"])
    assert list(rows[0]) == ["neurons", "nrmse", "unseen_nrmse"]
    assert unseen > of_mean
    assert "no better than the mean" in done.stdout
    picture = " ".join("".join(ElementTree.parse(tmp_path / "new/out/front.svg").getroot().itertext()).split())
    assert f"on unseen results: {number(unseen)} ╌ the mean: {number(of_mean)}" in picture


@pytest.mark.parametrize("name", ["design", "backtest"])
def test_the_store_is_that_of_the_usual_config(tmp_path, monkeypatch, name):
    rig = Rig(tmp_path).start()
    rig.learn(25)
    rig.stop()
    monkeypatch.setenv("PLANTGATE_CONFIG", str(rig.path))
    done = command(name, "--store", "--out", tmp_path / "out", *["--generations=1"] * (name == "design"))
    assert (done.exit_code, "Wrote" in done.stdout) == (0, True)
    monkeypatch.delenv("PLANTGATE_CONFIG")
    assert default_config().as_posix() == "/etc/plantgate/plantgate.toml"


def test_files_use_no_config_unless_one_is_given(tmp_path, monkeypatch):
    monkeypatch.setenv("PLANTGATE_CONFIG", str(tmp_path / "absent.toml"))
    assert design(tmp_path, "--generations=1", "--preset=paper").exit_code == 0


def test_too_few_results_are_refused_with_the_number_needed(tmp_path):
    with pytest.raises(InputError, match="12 can be learned from, and a design needs 20"):
        run_design(record(tmp_path, results=12), Budget(time.monotonic() + 600), 0)


def test_a_lab_that_never_varies_is_refused(tmp_path):
    with pytest.raises(InputError, match="nothing to design for"):
        run_design(record(tmp_path, results=25, change=lambda _, lab: lab.fill(1)), Budget(time.monotonic() + 600), 0)
