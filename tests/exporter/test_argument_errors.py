"""These tests check that an error names an argument to a Python caller, and an option on the command line."""

import pickle
import subprocess
import sys

import pytest

import exporter
from agent.errors import InputError
from tests.backtest.sample_files import write


def test_a_python_caller_is_told_of_the_argument(files, tmp_path):
    lab = write(tmp_path / "lab.csv", ["sampled_at", "lime"], [["2027-01-15 09:00", 1], ["2027-01-15 10:00", 2]])
    with pytest.raises(InputError, match="Pass `lab_timezone` with their zone"):
        exporter.load(files[0], lab)


def test_a_command_names_its_option_even_through_a_public_function():
    script = (
        "import click, exporter\nfrom agent.cli.entry_point import run_command\n"
        "run_command(click.command()(lambda: exporter.load([], [])))"
    )
    assert (
        "Pass --process FILE" in subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    )


def test_a_public_function_can_be_sent_to_another_process():
    assert pickle.loads(pickle.dumps(exporter.load)) is exporter.load
