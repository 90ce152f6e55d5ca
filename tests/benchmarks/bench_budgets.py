"""How long a design takes in its own process, by the wall clock, against its budget plus 5% or 1 s.

python -m tests.benchmarks.bench_budgets [RESULTS ...]
"""

import sys
import time

import numpy as np

from agent.engine.jobs import Job, Recipes
from agent.models.contract import Budget
from agent.models.kelm.tuning import tune
from agent.worker.process import JobProcess
from tests.models.kelm.plants import plant

TAGS, STEPS = 12, 180


def curved(signals):
    """Hard enough that the search does not stall at once."""
    now = signals[:, -1]
    return np.sin(2 * now[:, 0]) * now[:, 1] + np.abs(now[:, 2]) - np.cos(2 * now[:, 3])


def job(results):
    examples = plant(results, TAGS, STEPS, truth=curved)
    tuning = tune(examples, None, Budget(steps=8))
    recipes = Recipes(tuple(map(str, range(TAGS))), 60, STEPS, 0, "tuned", tuning)
    return Job("design", "quality", 0, examples, recipes, seed=0)


def held(job, seconds):
    started, process = time.monotonic(), JobProcess(job, seconds)
    designs = [candidate.design for candidate in process.candidates()]
    taken, limit = time.monotonic() - started, seconds + max(1, 0.05 * seconds)
    found = f"{designs[-1].generations} generations, NRMSE {designs[-1].candidate_error:.3f}" if designs else "nothing"
    print(f"{len(job.examples):7} {seconds:7} {taken:7.2f} {limit:7.1f}  {process.ending}: {found}", flush=True)
    return taken <= limit and bool(designs)


def main(sizes):
    print("results  budget   taken   limit")
    return int(sum(not held(each, seconds) for each in map(job, sizes) for seconds in (600, 30, 2)) > 0)


if __name__ == "__main__":
    sys.exit(main(map(int, sys.argv[1:] or (200, 5000))))
