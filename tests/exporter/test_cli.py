"""These tests check the `plantgate-export` command."""

import csv
import subprocess
import sys

import pytest
from click.testing import CliRunner

import exporter
from agent.config import load_config
from agent.errors import InputError
from agent.models.bundle import Bundle
from exporter.cli import export
from tests.environment import ROOT
from tests.exporter.plant import write_config, write_plant
from tests.models.bundle.made import linear_graph


def invoke(command, files, *arguments):
    given = [command, "--process", files[0], "--lab", files[1], *arguments]
    return CliRunner().invoke(export, list(map(str, given)), catch_exceptions=False)


def test_without_the_extra_it_says_what_to_install():
    script = "import sys; sys.modules.update(torch=None, onnx=None, joblib=None); from exporter.cli import main; main()"
    done = subprocess.run([sys.executable, "-c", script, "train"], capture_output=True, text=True)
    assert done.returncode == 2
    assert 'pip install ".[export]"' in done.stderr and "Traceback" not in done.stderr


def test_two_plain_files_give_a_bundle_that_fits_a_gateway_with_the_same_tag_names(files, tmp_path):
    pytest.importorskip("torch")
    done = invoke("train", files, "--out", tmp_path / "lime.bundle", "--epochs", 2, "--gpu")
    config = write_config(tmp_path)
    config.write_text(config.read_text().replace('"feed"]', '"feed", "idle"]'))
    bundle = Bundle.open((tmp_path / "lime.bundle").read_bytes(), "lime.bundle")
    assert bundle.mismatches("lime", load_config(config)) == []
    assert bundle.id in done.stdout and "deploying" in done.stdout
    assert "Attention over the window" in (tmp_path / "lime.bundle.html").read_text()


def test_a_mismatch_is_told_before_training(files, tmp_path):
    config = write_config(tmp_path, "window = 20")
    with pytest.raises(InputError, match=r"takes 50 of the gateway's bins, and targets\.lime\.window is 20"):
        invoke("train", files, "--out", tmp_path / "bundle", "--config", config, "--preset", "paper")


@pytest.mark.parametrize(("option", "value"), [("--rate", "nan"), ("--window", 0), ("--structure", 7), ("--seed", -1)])
def test_an_unusable_setting_is_named(files, tmp_path, option, value):
    with pytest.raises(InputError, match=f"^{option[2:]}: {value} cannot be used"):
        invoke("train", files, "--out", tmp_path / "bundle", option, value)


def test_it_will_not_write_over_its_input_or_under_a_file(files):
    for out, said in ((files[1], "already uses that file"), (files[1] / "bundle", "not a folder")):
        with pytest.raises(InputError, match=said):
            invoke("train", files, "--out", out)


def test_a_sweep_on_two_cores_scores_what_one_core_does(files, dataset, tmp_path):
    pytest.importorskip("torch")
    plan = ["--window", 6, "--epochs", 1, "--try-rate", 0.02, "--jobs", 2, "--out", tmp_path]
    command = [sys.executable, "-m", "exporter", "sweep", "--process", files[0], "--lab", files[1], *plan]
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    with (tmp_path / "scores.csv").open() as file:
        scored = {row["model"]: float(row["rmse"]) for row in csv.DictReader(file)}
    here = exporter.sweep(dataset, exporter.Recipe(window=6, epochs=1), rates=[0.02], workers=exporter.Workers(jobs=1))
    assert scored == pytest.approx({score.name: score.served.rmse for score in here.scores})
    assert {path.name for path in tmp_path.iterdir()} == {"best.bundle", "report.html", "scores.csv", "trials"}


def test_wrap_warns_of_a_model_that_does_not_fit_its_own_files(files, tmp_path):
    (tmp_path / "own.onnx").write_bytes(linear_graph([[1.0, 0]]).SerializeToString())
    done = invoke("wrap", files, tmp_path / "own.onnx", "--out", tmp_path / "b", "--input", "idle", "--input", "feed")
    assert "It takes idle, feed, in that order" in done.stdout and "no better than the lab's average" in done.stdout


def test_the_report_has_every_part_loads_nothing_and_keeps_names_as_text(tmp_path):
    pytest.importorskip("torch")
    process, lab = write_plant(tmp_path, 60)
    process.write_text(process.read_text().replace("feed", "<script>a"))
    lab.write_text(lab.read_text().replace("value", "<script>t"))
    study = exporter.train(exporter.load(process, lab), exporter.Recipe(window=6, epochs=2))
    exporter.save_report(study, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    parts = (
        "Learning curves",
        "Trend",
        "Residuals",
        "Attention",
        "MAE",
        "RMSE",
        "R²",
        "last lab result",
        "linear model",
    )
    assert [part for part in parts if part not in page] == []
    assert "&lt;script&gt;a" in page and "<script" not in page and "src=" not in page


def test_the_manual_names_every_command_and_its_own_options():
    manual = "".join((ROOT / "docs" / page).read_text() for page in ("exporter.md", "files.md"))
    for name, command in export.commands.items():
        assert f"plantgate-export {name}" in manual
        assert [word for option in command.params for word in option.opts if word not in manual] == []


@pytest.mark.parametrize(
    ("command", "name"),
    [("train", "model"), ("train", "model.html"), ("compare", "model/scores.csv"), ("sweep", "model/report.html")],
)
def test_no_file_of_the_users_is_written_over(files, tmp_path, command, name):
    precious = tmp_path / name
    precious.parent.mkdir(exist_ok=True)
    precious.write_text("months of work")
    with pytest.raises(InputError, match="earlier output"):
        invoke(command, files, "--out", tmp_path / "model", "--epochs", 1)
    assert precious.read_text() == "months of work"
