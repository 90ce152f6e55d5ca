"""These tests run the Python code of the README and of the manual, as it is printed."""

import inspect
import re
import shutil
import subprocess

import pytest

import plantgate
from agent.simulator.kiln import Kiln
from plantgate.backtest_keywords import BacktestKeywords
from tests.backtest.sample_files import write_kiln_files
from tests.daemon.rig import START, kiln_gateway
from tests.environment import PLANTGATE, ROOT, free_port
from tests.test_docs import PAGES, code_blocks
from tests.web.certificates import make_certificate
from tests.web.gateway import PASSWORD

REFERENCE = PAGES[ROOT / "docs/python-reference.md"]


def run_python(blocks, names):
    """Run blocks as a notebook runs its cells, and return the names that they define."""
    for block in blocks:
        exec(block, names)
    return names


def test_the_readmes_lines_backtest_two_frames(frames, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    process, lab = frames
    names = run_python(code_blocks(PAGES[ROOT / "README.md"], "python"), {"process": process, "lab": lab[:8]})
    assert len(names["result"].estimates) == 8
    assert (tmp_path / "backtest/report.html").exists()


def test_the_references_sensor_gives_an_estimate():
    assert run_python(code_blocks(REFERENCE, "python"), {})["estimate"].value == pytest.approx(1.2)


def test_the_reference_names_every_keyword_and_member():
    classes = plantgate.BacktestResult, plantgate.SoftSensor, plantgate.Gateway
    members = {name for each in classes for name in vars(each) if not name.startswith("_")}
    keywords = {*BacktestKeywords.__annotations__, *inspect.signature(plantgate.backtest).parameters} - {"options"}
    assert (members | keywords) - set(re.findall(r"`(\w+)", REFERENCE)) == set()


def test_the_guide_leads_from_two_frames_to_a_bundle_on_a_running_gateway(tmp_path, monkeypatch):
    pytest.importorskip("skl2onnx")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GATEWAY_PASSWORD", PASSWORD)
    monkeypatch.setenv("PLANTGATE_CONFIG", "plantgate.toml")
    readings, results = Kiln(start=START - 3 * 86400, period=60, stops=False).advance(START - 4 * 3600)
    write_kiln_files(tmp_path, readings, results, tags=("feed", "kiln_current"))
    web = {"port": free_port(), **make_certificate(tmp_path)}
    shutil.copy(web["certificate"], "page.crt")
    page = PAGES[ROOT / "docs/python.md"].replace("kiln-1:8750", f"127.0.0.1:{web['port']}")
    *in_notebook, watch = code_blocks(page, "python")
    _install, deploy = code_blocks(page, "sh")

    names = run_python(in_notebook, {})
    later = sum(each.sampled_at > names["dataset"].reported.max() for each in results)
    assert names["trial"].estimates["forest"].count() == later > 20
    assert names["trial"].bundles["bundle"].tolist() == ["forest"]

    with kiln_gateway(tmp_path, hours=3, web=web) as daemon:
        daemon.start()
        for line in deploy.splitlines():
            _, *arguments = line.partition("#")[0].split()
            subprocess.run([*PLANTGATE, *arguments], input=PASSWORD, text=True, check=True)
        daemon.estimate()
        run_python([watch], names)
        (bundle,) = names["gateway"].status_document()["targets"]["free_lime"]["bundles"]
        daemon.stop()
    assert bundle["serving"]
    assert len(names["estimates"]) > 0
    assert names["answer"]["value"] == names["lab"]["result"].iloc[-1] == 1.2
    assert len(names["process"]) >= 3 * 60
