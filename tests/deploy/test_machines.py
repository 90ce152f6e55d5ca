"""These tests use the commands on a processor without AVX2, and under the unit's sandbox.

`make test-lowest` runs those of the sandbox again, with the lowest version of each dependency.
"""

import json
import os
import platform
import subprocess
import sys
import urllib.request
from pathlib import Path

import openpyxl
import pytest

from agent.doctor.library_trial import check_libraries
from agent.models.kelm import tuning
from agent.simulator.kiln import TARGET
from tests.backtest.sample_files import plant_files, read
from tests.daemon.rig import KILN_BUNDLE, install, kiln_gateway
from tests.environment import find_program, free_port
from tests.peers.message_servers import Authority, MailServer, Webhook
from tests.peers.postgres import PASSWORD, running_postgres

CONFIG = """
plant = { data_dir = "data", timezone = "UTC" }
simulation = { speed = 1, start = 1800100000, anchor = 0 }
tags = { feed = {}, heat = {}, fuel = {} }
targets.lime.inputs = ["feed", "heat", "fuel"]
"""
FILES = ("--process", "process.csv", "--lab", "lab.csv")
FORCED_BLAS_ROUTINES = os.environ.get("OPENBLAS_CORETYPE")


def sandboxed_python():
    find_program("systemd-analyze")
    return [sys.executable, Path(__file__).with_name("sandboxed.py"), sys.executable]


def emulated_python(folder, processor):
    """Write a script that runs Python on an emulated processor, and return its path."""
    if platform.machine() != "x86_64":
        pytest.skip("needs an x86-64 build of Python")
    script = folder / "python"
    emulator = find_program("qemu-x86_64")
    script.write_text(f'#!/bin/sh\nulimit -c 0\nexec "{emulator}" -cpu {processor} "{sys.executable}" "$@"\n')
    script.chmod(0o755)
    return script


def use_the_file_commands(program, folder, results):
    """Inspect, backtest, import and dump a small plant's files, and check each answer."""

    def run(*arguments):
        done = subprocess.run([*program, *arguments], cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    process, lab = plant_files(folder, results=results)
    (folder / "plantgate.toml").write_text(CONFIG.replace("anchor = 0", f"anchor = {process.stat().st_mtime}"))
    book = openpyxl.Workbook()
    for row in [("sampled_at", "blaine"), ("2027-01-15T08:00Z", 3800), ("2027-01-15T09:00Z", 3900)]:
        book.active.append(row)
    book.save(folder / "lab.xlsx")
    assert "3850" in run("inspect", "lab.xlsx")

    run("backtest", *FILES, "--out", "backtest")
    assert len(read(folder / "backtest/estimates.csv")) >= results - 1

    run("import", *FILES, "--config", "plantgate.toml")
    run("dump", "--everything", "--out", "dump", "--config", "plantgate.toml")
    dumped = [float(row["feed"]) for row in read(folder / "dump/process.csv")]
    assert dumped == pytest.approx([float(row["feed"]) for row in read(process)])
    assert len(read(folder / "dump/lab.csv")) == len(read(lab))


def test_the_file_commands_work_without_avx2(tmp_path):
    if not FORCED_BLAS_ROUTINES:
        processor, results = "Snowridge", 30  # an Atom, with no AVX at all
    elif FORCED_BLAS_ROUTINES == "Haswell":
        # Importing numpy then needs AVX, and tuning a model needs AVX2. So take a processor that has the first alone,
        # and too few results for a tuning.
        processor, results = "Opteron_G5", tuning.MIN_RESULTS - 1
    else:
        pytest.skip(f"OPENBLAS_CORETYPE forces the routines of {FORCED_BLAS_ROUTINES} on any processor")
    python = emulated_python(tmp_path, processor)
    # The emulator does not follow a process into its children, so they are started through the script too.
    start = f"import sys; sys.executable = {str(python)!r}; from agent.cli import main; main()"
    use_the_file_commands([python, "-c", start], tmp_path, results)


def test_the_doctor_says_so_when_a_library_needs_avx2(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "executable", str(emulated_python(tmp_path, "Snowridge")))
    monkeypatch.setenv("POLARS_FORCE_PKG", "32")  # the usual build
    (found,) = check_libraries()
    assert (found.level, "uses instructions that this processor lacks" in found.text) == ("fault", True)
    assert FORCED_BLAS_ROUTINES or found.text.startswith("polars")


def test_the_sandbox_forbids_writable_code():
    done = subprocess.run([*sandboxed_python(), "-c", "import mmap; mmap.mmap(-1, 1, prot=7)"], capture_output=True)
    assert b"PermissionError" in done.stderr


def test_the_file_commands_work_in_the_sandbox(tmp_path):
    program = [*sandboxed_python(), "-m", "agent"]
    assert b"whatif" in subprocess.check_output([*program, "--help"])
    use_the_file_commands(program, tmp_path, results=30)
    command = [*program, "doctor", "--json", "--config", tmp_path / "plantgate.toml"]
    doctor = subprocess.run(command, capture_output=True)
    assert [found["level"] for found in json.loads(doctor.stdout)["processor"]] == ["ok"]


def test_the_daemon_reads_learns_and_serves_in_the_sandbox(tmp_path):
    port = free_port()
    tables = {"web": {"port": port}, "outputs": {"modbus": {"port": free_port()}, "opcua": {"port": free_port()}}}
    program = [*sandboxed_python(), "-m", "agent"]
    with kiln_gateway(tmp_path, speed=120, hours=14, protocols="both", program=program, **tables) as gateway:
        gateway.start()
        install(gateway.config, KILN_BUNDLE)
        (gateway.data_dir / "lab").mkdir(exist_ok=True)
        (gateway.data_dir / "lab/results.csv").write_text(f"sampled_at,{TARGET}\n2027-01-15T07:41:00Z,1.234\n")
        gateway.estimate(lambda estimate: estimate.value is not None)
        assert gateway.until(lambda: gateway.runs("tune"))[0].outcome in ("done", "dropped")
        gateway.until(lambda: "1.234" in gateway.command("lab", "list").stdout)
        for page in ("", "metrics"):
            with urllib.request.urlopen(f"http://127.0.0.1:{port}/{page}") as reply:
                assert b"plantgate" in reply.read()
        assert {name: source.status for name, source in gateway.status.sources.items()} == {"plc": "up", "dcs": "up"}
        assert not gateway.status.problems
        gateway.stop()


def test_a_result_comes_from_the_lims_and_people_are_told_in_the_sandbox(tmp_path):
    program = [*sandboxed_python(), "-m", "agent"]
    authority = Authority(tmp_path)
    (tmp_path / "password").write_text(PASSWORD)
    with running_postgres() as database, MailServer(authority) as mail, Webhook(authority) as webhook:
        query = f"select '2027-01-15T07:59Z'::timestamptz as sampled_at, '{TARGET}' as analysis, 2.75 as result"
        # A host's name takes the driver through the C library's resolver, which an address does not.
        lims = {"url": database.url.replace("127.0.0.1", "localhost"), "password_file": "password", "query": query}
        routes = {
            name: {"url": server.url, "authority": str(authority.path), "alarms": ["lab_out_of_spec"]}
            for name, server in (("mail", mail), ("hook", webhook))
        }
        with kiln_gateway(tmp_path, program=program, lab={"sources": {"lims": lims}}, notify=routes) as gateway:
            gateway.start().until(lambda: mail.texts and webhook.texts)
            assert all("2.75, is out of specification" in server.texts[0] for server in (mail, webhook))
            assert not gateway.status.problems
            gateway.stop()
