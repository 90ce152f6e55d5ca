"""This benchmark trains networks on the first half of each real record, and scores them on the second.

It is too long for `make bench`.

python -m tests.benchmarks.networks_on_records six      # the six networks and the paper preset, three seeds each
python -m tests.benchmarks.networks_on_records blend    # the long records' backtests, with and without a default bundle
"""

import csv
import sys
import tempfile
from pathlib import Path

import numpy as np

import exporter
from agent.backtest.record_loading import load_record
from agent.clock import iso
from agent.engine.history_replay import pair_history
from agent.models.lab_bias import adaptive_lab_bias
from agent.tables.read_options import ReadOptions
from exporter.recipe import NETWORKS, Recipe
from tests.environment import plantgate, shared_records

SEEDS = (0, 1, 2)
LONG_RECORD = 600  # lab results. Only records with more count in the blend's figure.
BLEND_TARGET = 0.98


class Halves:
    def __init__(self, folder):
        self.name, self.files = folder.name, (folder / "process.csv", folder / "lab.csv")
        record = load_record(self.files[:1], self.files[1:], ReadOptions())
        self.results = len(record.results)
        self.second = pair_history(record.config, record.blocks(), record.results)[self.results // 2 :]
        self.first = exporter.load(*self.files, until=iso(self.second[0].result.sampled_at))

    def errors(self, bundle):
        """RMSE on every result of the second half, suspect or not: alone, and with the gateway's lab bias."""
        results, like = [one.result for one in self.second], self.second[0].window
        values, sampled, reported = np.array([(one.value, one.sampled_at, one.reported_at) for one in results]).T
        residuals = values - bundle.predict(np.stack([one.window.values for one in self.second]), like.tags, like.bin)
        bias = adaptive_lab_bias(residuals, sampled, reported, np.zeros(len(residuals), int)).when_sampled
        return [np.sqrt(np.mean(each**2)) for each in (residuals, residuals - bias)]

    def backtest(self, out, *options):
        """Return the rows of `estimates.csv` that are in the second half and have an estimate."""
        plantgate("backtest", "--process", self.files[0], "--lab", self.files[1], "--out", out, *options, check=True)
        with (out / "estimates.csv").open() as file:
            return [row for row in list(csv.DictReader(file))[-len(self.second) :] if row["estimate"]]


def rmse(rows, column):
    return np.sqrt(np.mean([(float(row[column]) - float(row["lab"])) ** 2 for row in rows if row[column]]))


def geometric_mean(values):
    return np.exp(np.log(values).mean(axis=0))


def six(records, scratch):
    def errors(record, recipe):
        return record.errors(exporter.train(record.first, recipe).save_bundle(scratch / "bundle"))

    print("RMSE alone ± its deviation over the seeds / with the lab bias")
    print(" | ".join(["network", *(record.name for record in records), "geometric mean"]))
    means = {}
    for kind in [*((network, "tuned") for network in NETWORKS), ("tcn-attention", "paper")]:
        runs = np.array([[errors(record, Recipe(*kind, seed=seed)) for seed in SEEDS] for record in records])
        cells = [f"{run[:, 0].mean():.4g} ± {run[:, 0].std(ddof=1):.2g} / {run[:, 1].mean():.4g}" for run in runs]
        means[kind] = geometric_mean(runs.mean(axis=1))
        print(" | ".join([Recipe(*kind).name, *cells, "{:.4f} / {:.4f}".format(*means[kind])]), flush=True)
    ratios = means["tcn-attention", "tuned"] / means["tcn-attention", "paper"]
    print("The default's error over the paper preset's: {:.3f} / {:.3f} (target under 1)".format(*ratios))
    return not (ratios < 1).all()


def blend(records, scratch):
    bundle = scratch / "network.bundle"
    print("record | results scored | the blend's RMSE without the bundle | with it ÷ without | the bundle's ÷ without")
    ratios = []
    for record in records:
        if record.results <= LONG_RECORD:
            continue
        exporter.train(record.first).save_bundle(bundle)
        without = rmse(record.backtest(scratch), "estimate")
        rows = record.backtest(scratch, "--bundle", bundle)
        blended = rmse(rows, "estimate") / without
        alone = rmse(rows, bundle.stem) / without
        ratios.append((blended, alone))
        print(f"{record.name} | {len(rows)} | {without:.4g} | {blended:.4f} | {alone:.3f}", flush=True)
    blended, alone = geometric_mean(ratios)
    print(
        f"Geometric mean: {blended:.4f} with the bundle (target {BLEND_TARGET} at most), and {alone:.3f} for it alone"
    )
    return blended > BLEND_TARGET


if __name__ == "__main__":
    part = {"six": six, "blend": blend}.get(sys.argv[-1])
    folders = shared_records()
    if not (part and folders):
        sys.exit(__doc__ if folders else "This needs the records in ../shared/plants.")
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(int(part([Halves(folder) for folder in folders], Path(scratch))))
