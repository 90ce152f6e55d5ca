"""This benchmark checks that `plantgate.backtest` from frames gives the command's estimates, and takes no longer.

Each side is timed in a new process, by its CPU time and that of the child which runs its searches.
The API's time starts when the caller has its frames, and includes importing plantgate and saving the files.
Name records as arguments to run only those.
It also checks that `import plantgate` takes no longer than `import numpy`.
"""

import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.benchmarks.bench_backtests import ONE_THREAD, seconds
from tests.environment import PLANTGATE, SHARED, shared_records

FROM_FRAMES = """
import os, sys
import pandas as pd
plant, out = sys.argv[1:]
process = pd.read_csv(f"{plant}/process.csv", index_col="time", parse_dates=True)
lab = pd.read_csv(f"{plant}/lab.csv", parse_dates=["sampled_at", "reported_at"])
start = sum(os.times()[:4])
import plantgate
assert len(plantgate.backtest(process, lab, out=out).estimates) == len(lab)
print(sum(os.times()[:4]) - start)
"""
NOISE = 0.03  # the share by which two timings of the same work differ
IMPORT = "import time; start = time.process_time(); import {}; print(time.process_time() - start)"
IMPORT_RUNS = 7


def import_seconds(module):
    """Return the median CPU time of importing a module in a new process."""
    command = [sys.executable, "-c", IMPORT.format(module)]
    runs = (subprocess.check_output(command, env=os.environ | ONE_THREAD) for _ in range(IMPORT_RUNS))
    return statistics.median(map(float, runs))


def is_import_slow():
    ours = import_seconds("plantgate")
    numpy = import_seconds("numpy")
    print(f"import plantgate takes {1000 * ours:.1f} ms (target: at most NumPy's {1000 * numpy:.1f} ms)")
    return ours > numpy


def measure(plant):
    """Return the seconds of the command and of the API, and whether their estimates are the same."""
    with tempfile.TemporaryDirectory() as command_out, tempfile.TemporaryDirectory() as api_out:
        files = "--process", plant / "process.csv", "--lab", plant / "lab.csv"
        command = seconds(*PLANTGATE, "backtest", *files, "--out", command_out)
        api = subprocess.check_output([sys.executable, "-c", FROM_FRAMES, plant, api_out], env=os.environ | ONE_THREAD)
        is_same = Path(command_out, "estimates.csv").read_bytes() == Path(api_out, "estimates.csv").read_bytes()
    return command, float(api), is_same


def main(names):
    is_slow = is_import_slow()
    if not shared_records():
        print("backtests skipped: they need ../shared/plants")
        return int(is_slow)
    rows = []
    print(f"{'record':18} {'command s':>10} {'API s':>8}  estimates")
    for name in names or [plant.name for plant in shared_records()]:
        rows.append(measure(SHARED / "plants" / name))
        command, api, is_same = rows[-1]
        print(f"{name:18} {command:10.1f} {api:8.1f}  {'the same' if is_same else 'DIFFERENT'}", flush=True)
    commands, apis, are_same = zip(*rows, strict=True)
    ratio = sum(apis) / sum(commands)
    print(f"the API takes {ratio:.2f} times as long (target: at most 1, within {NOISE:.0%} of noise)")
    return int(is_slow or ratio > 1 + NOISE or not all(are_same))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
