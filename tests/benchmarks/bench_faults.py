"""What failing sensors and lab typos cost: RMSE against the true lab values, spoiled beside clean."""

import argparse
import statistics
import sys
from dataclasses import replace

import numpy as np
from msgspec import structs

from agent.backtest.record_loading import load_record
from agent.backtest.replay import replay
from agent.records import Readings
from agent.tables.read_options import ReadOptions
from tests.environment import shared_records

TARGET = 1.15


def spoiled(record, relevant, scored, random, harsh=False):
    """1% of readings spiked by 5 to 20 deviations and 1% missing, a tag frozen for a tenth, 1% of results times ten."""
    blocks = list(record.blocks())
    times, tags = np.concatenate([block.times for block in blocks]), blocks[0].tags
    values = np.concatenate([block.values for block in blocks])
    fate = random.random(values.shape)
    leaps = random.uniform(5, 20, values.shape) * random.choice([-1, 1], values.shape) * np.nanstd(values, axis=0)
    values = np.where(fate < 0.01, values + leaps, np.where(fate < 0.02, np.nan, values))
    # The freeze straddles the start of the scored part, so a tenth of that is frozen, as a tenth of the record is.
    first, middle, last = times.searchsorted([record.results[at].sampled_at for at in (0, scored, -1)])
    length, column = (last - first) // 10, tags.index(relevant)
    start = random.integers(middle, last - length) if harsh else middle - length // 2
    values[start : start + length, column] = np.nanmedian(values[start - 5 : start, column])
    typos = set(random.choice(len(record.results), max(1, len(record.results) // 100), replace=False))
    results = [
        structs.replace(one, value=10 * one.value) if at in typos else one for at, one in enumerate(record.results)
    ]
    return replace(record, blocks=lambda: iter([Readings(times, tags, values)]), results=results)


def rmse(findings, truth, scored):
    estimates = np.array([one.estimate.value for one in findings.outcomes[scored:]])
    return float(np.sqrt(np.mean((estimates - truth[scored:]) ** 2)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--early", action="store_true", help="use the first half of each record only")
    parser.add_argument("--harsh", action="store_true", help="put the whole freeze in the scored part")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if not shared_records():
        return print("skipped: needs ../shared/plants")
    ratios = []
    print(f"{'record':18} {'clean':>8} {'spoiled':>8} {'ratio':>6} {'held when clean':>16}  frozen tag")
    for plant in shared_records():
        record = load_record([plant / "process.csv"], [plant / "lab.csv"], ReadOptions())
        record = replace(record, results=record.results[: len(record.results) // 2]) if options.early else record
        truth, scored = np.array([result.value for result in record.results]), len(record.results) // 2
        clean = replay(record)
        relevant = clean.tags[clean.relevance.sum(axis=0).argmax()]
        faulty = replay(spoiled(record, relevant, scored, np.random.default_rng(options.seed), options.harsh))
        before, after = rmse(clean, truth, scored), rmse(faulty, truth, scored)
        held = np.mean([outcome.use == "held" for outcome in clean.outcomes])
        ratios.append(after / before)
        print(f"{plant.name:18} {before:8.4g} {after:8.4g} {ratios[-1]:6.3f} {held:16.1%}  {relevant}", flush=True)
    mean = statistics.geometric_mean(ratios)
    print(f"geometric mean {mean:.3f} (target: at most {TARGET})")
    return int(mean > TARGET)


if __name__ == "__main__":
    sys.exit(main())
