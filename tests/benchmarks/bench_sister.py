"""This benchmark measures the error on a new plant's first 30 lab results, with and without a sister plant.

Each record's second half is the new plant, with its tags and its target raised by half a standard deviation.
Its *like* sister is the record's first half. Its *unlike* sister is the first half of the next record, whose tags are
given this record's names. The *mature* error is that of the whole record's backtest on the same results.
With `--early`, the first two quarters stand in for the halves, so that ideas can be tried without seeing the second.
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import polars as pl

from agent.backtest.record_loading import load_record
from agent.backtest.replay import replay
from agent.backtest.sister_files import SisterChoice, with_sister
from agent.tables.read_options import ReadOptions
from tests.environment import shared_records

RESULTS = 30
MOST_OVER_MATURE = 1.2
MOST_OVER_COLD = 1.05


def read_tables(plant):
    return [pl.read_csv(plant / name, infer_schema_length=None) for name in ("process.csv", "lab.csv")]


def write_tables(folder, process, lab):
    folder.mkdir()
    process.write_csv(folder / "process.csv")
    lab.write_csv(folder / "lab.csv")
    return [folder / "process.csv"], [folder / "lab.csv"]


def first_part(process, lab, parts):
    lab = lab[: len(lab) // parts]
    return process.filter(pl.col("time") <= lab["sampled_at"][-1]), lab


def errors_of(record, first=0):
    """Return the errors on 30 results from `first` on. An error is NaN where there was no estimate."""
    outcomes = replay(replace(record, results=record.results[: first + RESULTS])).outcomes[first:]
    estimates = np.array([outcome.estimate.value for outcome in outcomes], float)
    return estimates - [outcome.result.value for outcome in outcomes]


def ratio(errors, others):
    """Divide one RMSE by the other, on the results that both estimated."""
    both = ~np.isnan(errors + others)
    return float(np.linalg.norm(errors[both]) / np.linalg.norm(others[both]))


def measure(plant, other_plant, parts, folder):
    """Return one row of the table. A cold start has no estimate before its first result, and a like sister has."""
    process, lab = read_tables(plant)
    tags = process.columns[1:]
    sister_process, sister_lab = first_part(process, lab, parts)
    raised_process = process.with_columns(pl.col(tags) + pl.col(tags).std() / 2)
    raised_lab = lab.with_columns(pl.col("value") + pl.col("value").std() / 2)
    new_files = write_tables(folder / "new", raised_process[len(sister_process) :], raised_lab[len(sister_lab) :])
    new_plant = load_record(*new_files, ReadOptions())

    def errors_with_sister(name, process, lab):
        choice = SisterChoice(None, *write_tables(folder / name, process, lab))
        return errors_of(with_sister([new_plant], choice)[0])

    other_process, other_lab = first_part(*read_tables(other_plant), parts)
    names = dict(zip(other_process.columns, process.columns, strict=False))
    unlike = errors_with_sister("unlike", other_process.select(list(names)).rename(names), other_lab)
    like = errors_with_sister("like", sister_process, sister_lab)
    assert not np.isnan(like).any(), "a like sister gives an estimate of every result"
    cold = errors_of(new_plant)
    mature = errors_of(load_record([plant / "process.csv"], [plant / "lab.csv"], ReadOptions()), len(sister_lab))
    like_once_reported = np.where(np.isnan(cold), np.nan, like)
    return ratio(cold, mature), ratio(like_once_reported, mature), ratio(like, mature), ratio(unlike, cold)


def main():
    if not shared_records():
        return print("skipped: needs ../shared/plants")
    parts = 4 if "--early" in sys.argv else 2
    plants = shared_records()
    rows = []
    print(f"{'record':18} {'cold/mature':>12} {'like/mature':>12} {'on all 30':>12} {'unlike/cold':>12}")
    for plant, other_plant in zip(plants, [*plants[1:], plants[0]], strict=True):
        with tempfile.TemporaryDirectory() as folder:
            rows.append(measure(plant, other_plant, parts, Path(folder)))
        print(f"{plant.name:18}", *(f"{each:12.3f}" for each in rows[-1]), flush=True)
    cold, like, like_on_all, unlike = (geometric_mean(column) for column in zip(*rows, strict=True))
    print(f"{'geometric mean':18} {cold:12.3f} {like:12.3f} {like_on_all:12.3f} {unlike:12.3f}")
    print(f"{'at most':18} {'':12} {MOST_OVER_MATURE:12.3f} {MOST_OVER_MATURE:12.3f} {MOST_OVER_COLD:12.3f}")
    return int(max(like, like_on_all) > MOST_OVER_MATURE or unlike > MOST_OVER_COLD)


if __name__ == "__main__":
    sys.exit(main())
