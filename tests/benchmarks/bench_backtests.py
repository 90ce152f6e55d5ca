"""This benchmark compares `plantgate backtest` with the peers on the shared records.

It gives the CPU time of each, on one thread, and the error of the RBF network alone.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from tests.environment import PLANTGATE, SHARED, shared_records

MAX_TIME_RATIO = 3
MAX_RBF_RATIO = 1.0
ONE_THREAD = dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "POLARS_MAX_THREADS"), "1")


def seconds(*command):
    before = os.times()
    subprocess.run(command, check=True, capture_output=True, env=os.environ | ONE_THREAD)
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system


def rbf_ratio(plant, out):
    """Return the RBF network's RMSE over the best peer's, on the second half of the results."""
    rows = pl.read_csv(out / "estimates.csv", infer_schema_length=None)
    errors = (rows["rbf"] - rows["lab"]).to_numpy()[len(rows) // 2 :]
    peers = json.loads((SHARED / "yardstick" / "peers.json").read_text())[plant.name]
    return np.sqrt(np.mean(errors**2)) / min(peers.values())


def main():
    if not shared_records():
        return print("skipped: needs ../shared/plants")
    ours = []
    peers = []
    rbf_ratios = []
    print(f"{'record':18} {'ours s':>8} {'peers s':>8} {'rbf ÷ best peer':>16}")
    for plant in shared_records():
        files = "--process", plant / "process.csv", "--lab", plant / "lab.csv"
        with tempfile.TemporaryDirectory() as out:
            ours.append(seconds(*PLANTGATE, "backtest", *files, "--out", out))
            rbf_ratios.append(rbf_ratio(plant, Path(out)))
        peers.append(seconds(sys.executable, SHARED / "yardstick" / "peers.py", plant))
        print(f"{plant.name:18} {ours[-1]:8.1f} {peers[-1]:8.1f} {rbf_ratios[-1]:16.3f}", flush=True)
    time_ratio = sum(ours) / sum(peers)
    rbf_mean = statistics.geometric_mean(rbf_ratios)
    print(f"ours {sum(ours):.0f} s, peers {sum(peers):.0f} s: {time_ratio:.2f} times (at most {MAX_TIME_RATIO})")
    print(f"the RBF network alone has {rbf_mean:.3f} of the best peer's error (at most {MAX_RBF_RATIO})")
    return int(not (time_ratio <= MAX_TIME_RATIO and rbf_mean <= MAX_RBF_RATIO))


if __name__ == "__main__":
    sys.exit(main())
