"""This module finds whether a trial's network improves the gateway's blend, by a backtest with it as the bundle."""

from dataclasses import replace

from agent.backtest.bundles.named_bundles import NamedBundle, fit_record_to_bundles
from agent.backtest.replay import replay
from agent.blas_threads import one_blas_thread
from agent.engine.lab.ledger import RESULTS_IN_LEDGER
from agent.errors import InputError
from agent.models.bundle.archive import read_archive
from agent.models.bundle.loaded_bundle import load_and_run
from agent.reports.backtest.bundle_verdicts import BundleVerdict, bundle_verdicts
from agent.reports.backtest.scoring import select_scored
from exporter.bundling import pack_bundle
from exporter.dataset import Dataset
from exporter.trial import Progress, Trial


@one_blas_thread()
def backtest_trial(dataset: Dataset, trial: Trial, progress: Progress) -> BundleVerdict:
    """Replay the dataset's record, with the network installed from the first test result on."""
    if dataset.record is None:
        raise InputError("A verdict replays the readings, which this dataset lacks. Make it with `exporter.load`.")
    bundle = _trial_bundle(dataset.first(trial.split.test_from), trial)
    # A gateway remembers only so many results, so replaying older ones would cost time and change little.
    start = dataset.sampled[max(0, trial.split.test_from - RESULTS_IN_LEDGER)]
    record = replace(dataset.record, results=[each for each in dataset.record.results if each.sampled_at >= start])
    findings = replay(fit_record_to_bundles(record, [bundle]), [bundle], progress)
    return bundle_verdicts(findings, select_scored(findings))[0]


def _trial_bundle(learned: Dataset, trial: Trial) -> NamedBundle:
    """Pack the trial's graph as a bundle whose training span is that of `learned`."""
    window = learned.filled(learned.steps_for(trial.recipe))[-1]
    _, estimate = load_and_run(trial.graph, window)
    content = pack_bundle(learned, trial.graph, trial.recipe.name, window, estimate)
    manifest, _ = read_archive(content)
    return NamedBundle(trial.recipe.name, content, manifest)
