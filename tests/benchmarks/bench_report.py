"""This times `plantgate report` of one month, on a store of five years. The limit is 3 s of CPU.

The time is that of the whole command, from the start of Python to its exit, and the median of three runs.
"""

import json
import resource
import subprocess
import sys
from statistics import median

from tests.benchmarks.five_years import five_year_store
from tests.environment import PLANTGATE

LIMIT = 3.0  # seconds of CPU
RUNS = 3
SPANS = {
    "last month": [],
    "a month whose estimates are pruned": ["--month", "2023-07"],
}


def children_cpu():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def time_report(config_path, options):
    """Return the command's seconds of CPU, and its target's figures."""
    out = config_path.with_name("report")
    command = [*PLANTGATE, "report", "--config", config_path, "--out", out, *options]
    before = children_cpu()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    seconds = children_cpu() - before
    (figures,) = json.loads((out / "report.json").read_text())["targets"].values()
    return seconds, figures


def measure(config_path):
    """Print each span's figures, and return whether all kept to the limit and had a month's data to report on."""
    passed = True
    for name, options in SPANS.items():
        runs = [time_report(config_path, options) for _ in range(RUNS)]
        seconds = median(seconds for seconds, _ in runs)
        figures = runs[0][1]
        hours = figures["hours"]
        print(
            f"{name}: {seconds:.2f} s of CPU, limit {LIMIT:g} s; {figures['results']} results, "
            f"{figures['excursions']['count']} excursions, {hours['good']:.0f} h good, {hours['pruned']:.0f} h pruned"
        )
        passed &= seconds <= LIMIT and figures["results"] > 600 and hours["good"] + hours["pruned"] > 600
    return passed


if __name__ == "__main__":
    with five_year_store() as config_path:
        sys.exit(not measure(config_path))
