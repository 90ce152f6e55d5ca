"""This module gives tests what they need from outside Python: programs, data sets, ports and the command line."""

import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
SHARED = ROOT.parent / "shared"
PLANTGATE = [sys.executable, "-m", "agent"]


def skip_missing_peer(what):
    """Skip the test for want of a peer program. `.ci/run` installs every peer, so there the test fails instead."""
    if os.environ.get("PLANTGATE_REQUIRE_PEERS"):
        pytest.fail(f"needs {what}")
    pytest.skip(f"needs {what}")


def find_program(name):
    """Give the path of an installed program, or skip the test."""
    return shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin") or skip_missing_peer(f"the program {name}")


def shared_data(path):
    """Give the path of third-party data, which lies beside the checkout and is not shipped, or skip the test."""
    if not (SHARED / path).exists():
        pytest.skip(f"needs ../shared/{path}")
    return SHARED / path


def shared_records():
    """Give the folder of each real plant's record, in the order of their names. The list is empty without the data."""
    return sorted(path.parent for path in SHARED.glob("plants/*/lab.csv"))


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def plantgate(*arguments, **options):
    """Run the command as a user would."""
    return subprocess.run([*PLANTGATE, *map(str, arguments)], capture_output=True, text=True, **options)
