"""This module writes a small plant whose quality is a known curved function of two tags, a few minutes back."""

import numpy as np

from agent.clock import iso
from agent.tables.files.csv_writer import write_csv

START = 1_700_000_040.0
TAGS = ("feed", "coal", "idle")
EVERY = 8  # minutes between samples


def write_plant(folder, results=400, seed=0, values=None):
    """Write both files, and return their paths. `values` replaces the lab's results."""
    random = np.random.default_rng(seed)
    minutes = results * EVERY + 20
    drives = np.stack([np.convolve(random.normal(size=minutes + 8), np.ones(9) / 3, "valid") for _ in TAGS], axis=1)
    readings, times = drives * (10, 0.5, 2) + (400, 12, 50), START + 60 * np.arange(minutes)
    at = 19 + EVERY * np.arange(results)
    if values is None:
        values = 5 + 0.5 * drives[at - 1, 0] + np.abs(drives[at, 1]) + random.normal(0, 0.05, results)
    process, lab = folder / "process.csv", folder / "lab.csv"
    write_csv(process, ("time", *TAGS), ([iso(time), *row] for time, row in zip(times, readings.tolist(), strict=True)))
    rows = ([iso(time), iso(time + 1200), value] for time, value in zip(times[at], values.tolist(), strict=True))
    write_csv(lab, ("sampled_at", "reported_at", "value"), rows)
    return process, lab


def write_config(folder, target=""):
    tags = "".join(f'[tags.{tag}]\nunits = "t/h"\n' for tag in TAGS)
    path = folder / "plantgate.toml"
    path.write_text(f'{tags}[targets.lime]\nunits = "%"\ninputs = ["coal", "feed"]\n{target}\n')
    return path
