"""This benchmark runs this checkout beside release 0.1.0, which it takes from the git history.

It compares the wall time of the shared records' backtests, a restart with twenty full targets, and the daemon's memory.
Name `backtests`, `restart` or `memory` as arguments to run only those.
"""

import os
import re
import statistics
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from agent.simulator.kiln import TAGS, Kiln
from agent.simulator.playback import kiln_plant
from tests.backtest.sample_files import write_kiln_files
from tests.daemon.rig import START, plugged, simulated
from tests.environment import ROOT, shared_records

RELEASE = "fdc36d2"
PROGRAM = [sys.executable, "-P", "-m", "agent"]  # without -P, the working folder's package would be run
RESTART_PAIRS = 3
MEMORY_PAIRS = 5
HISTORY = 2 * 86400  # seconds
PERIOD = 20  # seconds between scans
SPEED = 60  # an estimate each real second
ESTIMATES = 5  # that a run makes before it is measured
MAX_RATIOS = {"backtests": 1 / 2, "restart": 1 / 3, "memory": 1.1}

# Each checkout's own `scale` benchmark knows how to drive its service. Its second figure is the restart's.
RESTART = """
import logging, pathlib, sys
from tests.benchmarks import bench_scale
logging.disable()
figures = bench_scale.measured(bench_scale.PLANTS[1], pathlib.Path(sys.argv[1]))
next(figures)
print(next(figures)[1].removesuffix(" s"))
"""


def environment_of(checkout):
    return os.environ | {"PYTHONPATH": str(checkout)}


def backtest_seconds(checkout, plant):
    with TemporaryDirectory() as out:
        command = [*PROGRAM, "backtest", "--process", plant / "process.csv", "--lab", plant / "lab.csv", "--out", out]
        began = time.perf_counter()
        subprocess.run(command, env=environment_of(checkout), check=True, capture_output=True)
        return time.perf_counter() - began


def restart_seconds(checkout):
    with TemporaryDirectory() as folder:
        command = [sys.executable, "-P", "-c", RESTART, folder]
        environment = environment_of(checkout) | {"OPENBLAS_NUM_THREADS": "1"}  # as the daemon sets it
        return float(subprocess.run(command, env=environment, check=True, capture_output=True).stdout)


def anonymous_megabytes(checkout):
    """Have a checkout import a kiln's past and make a few estimates, and return its daemon's RssAnon.

    The daemon reads the kiln over Modbus and OPC UA, and serves its page.
    Anonymous memory leaves out mapped code, which varies with the page cache.
    """
    environment = environment_of(checkout)
    kiln = Kiln(start=START - HISTORY, period=PERIOD, stops=False)
    with TemporaryDirectory() as name:
        folder = Path(name)
        write_kiln_files(folder, *kiln.advance(START), tags=TAGS)
        with (
            simulated(kiln_plant(kiln, PERIOD), SPEED) as simulation,
            plugged(folder, simulation, folder / "data", PROGRAM, web={"port": 0}) as gateway,
        ):
            command = [*PROGRAM, "import", "--process", "process.csv", "--lab", "lab.csv", "--config", gateway.path]
            subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)
            gateway.start(**environment)
            for _ in range(ESTIMATES):
                gateway.estimate(lambda estimate: estimate.value is not None)
            status = Path(f"/proc/{gateway.process.pid}/status").read_text()
            gateway.stop()
    return int(re.search(r"RssAnon:\s+(\d+) kB", status)[1]) * 1024 / 1e6


def paired(what, unit, measure, release):
    """Measure the release and then this checkout, and return both figures."""
    theirs = measure(release)
    ours = measure(ROOT)
    print(f"{what:18} {ours:6.1f} {unit}, the release {theirs:6.1f} {unit}: {ours / theirs:.3f}", flush=True)
    return ours, theirs


def median_ratio(pairs):
    return statistics.median(ours / theirs for ours, theirs in pairs)


def backtests(release):
    plants = shared_records()
    pairs = [paired(plant.name, "s", partial(backtest_seconds, plant=plant), release) for plant in plants]
    ours, theirs = map(sum, zip(*pairs, strict=True))
    return ours / theirs


def restart(release):
    return median_ratio(paired("restart", "s", restart_seconds, release) for _ in range(RESTART_PAIRS))


def memory(release):
    return median_ratio(paired("RssAnon", "MB", anonymous_megabytes, release) for _ in range(MEMORY_PAIRS))


def main():
    archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True)
    if archive.returncode or not shared_records():
        return print("skipped: needs the git history and ../shared/plants")
    missed = False
    with TemporaryDirectory() as release:
        subprocess.run(["tar", "-x", "-C", release], input=archive.stdout, check=True)
        subprocess.run([sys.executable, "-m", "compileall", "-q", release], check=True)
        for compare in (backtests, restart, memory):
            name = compare.__name__
            if name in (sys.argv[1:] or MAX_RATIOS):
                ratio = compare(Path(release))
                print(f"{name}: {ratio:.3f} of the release's (target: at most {MAX_RATIOS[name]:.2f})")
                missed |= ratio > MAX_RATIOS[name]
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
