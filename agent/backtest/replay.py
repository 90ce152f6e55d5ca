"""This module replays a plant's recorded history through the engine, and collects what the report needs.

Tuning and design run for a fixed number of steps and not for a time, so a backtest repeats exactly.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from agent.backtest.bundles.bundle_comparison import BundleComparison
from agent.backtest.bundles.named_bundles import NamedBundle
from agent.backtest.offline_searches import OfflineSearches
from agent.backtest.plant_record import PlantRecord
from agent.backtest.tag_evidence import MAX_TESTED_RESULTS, supported_tags
from agent.backtest.upstream_replay import estimate_upstream
from agent.engine.engine import Engine
from agent.engine.ensemble.learner import Learner
from agent.engine.history_replay import replay_history
from agent.models.kelm.cos_mkelm import CosMkelm
from agent.models.kelm.tuning import MAIN
from agent.records import Array, Readings
from agent.reports.backtest.findings import BacktestFindings, Outcome
from agent.service.sister.sister_loading import give_sister
from agent.signals.bin_history import BinHistory
from agent.signals.columns import select_columns
from agent.signals.tag_stats import SHORT_GAP
from agent.signals.time_shift import better_shift
from agent.signals.validation.sensor_fault import SensorFault
from agent.worker.search_process import SearchProcess


def replay(
    record: PlantRecord,
    bundles: Sequence[NamedBundle] = (),
    progress: Callable[[float], None] = lambda _: None,
    search_process: SearchProcess | None = None,
) -> BacktestFindings:
    """Feed the record to a new engine in time order, scoring each lab result before it is learned.

    The first of the bundles serves, and the others are compared with it.
    `progress` is called with the fraction of the lab results that is done.
    With a `search_process`, tuning and design run on another core. The findings are the same.
    """
    engine = Engine(record.config)
    name = record.target
    engine.add_lab_inputs(record.lab_tag_results)
    engine.binner.add_replayed_estimates(estimate_upstream(record))
    comparison = BundleComparison(engine, name, bundles)
    if record.sister:
        give_sister(engine, record.config, name, record.sister)
    for event in record.events:
        engine.add_event(event)
    outcomes: dict[float, Outcome] = {}
    bins = [Readings(np.empty(0), engine.tags, np.empty((0, len(engine.tags)), np.float32))]
    faults: dict[int, SensorFault] = {}  # Sensor faults are collected here, as the engine drops old ones.
    searches = OfflineSearches(engine, name, search_process)
    for added, _ in enumerate(replay_history(engine, record.blocks(), record.results, estimated=True)):
        changes = engine.drain()
        for pairing in changes.pairings:
            outcomes[pairing.result.sampled_at] = Outcome(pairing.result, pairing.estimate, pairing.use, pairing.reason)
        for block in changes.bins:
            bins.append(Readings(block.times, engine.tags, select_columns(block.values, block.tags, engine.tags)))
        faults |= {id(fault): fault for fault in engine.estimators[name].validator.monitor.faults}
        if added < len(record.results):
            searches.run_due(len(outcomes))
            comparison.estimate_sample(record.results[added])
        progress(added / len(record.results))
    times = np.concatenate([block.times for block in bins])
    values = np.concatenate([block.values for block in bins])
    all_bins = Readings(times, engine.tags, values)
    in_order = [outcomes[time] for time in sorted(outcomes)]
    return comparison.add_to(_collect_findings(record, engine, in_order, all_bins, faults.values()))


def _collect_findings(
    record: PlantRecord, engine: Engine, outcomes: list[Outcome], bins: Readings, faults: Iterable[SensorFault]
) -> BacktestFindings:
    """Add to the outcomes what the report says of stops, rejected readings and the tags' relevance."""
    estimator = engine.estimators[record.target]
    plant = record.config.plant
    target = estimator.target
    tuned = estimator.learner.recipes.tuning
    history = BinHistory(bins.tags, plant.bin, len(bins.times))
    history.extend(bins)
    stopped, frozen_bins = estimator.window_builder.stops_and_freezes(history, estimator.learner.norms())
    suspect_bins: Counter[str] = Counter()
    for fault in faults:
        if fault.is_repaired and fault.start < fault.end:
            for column in fault.columns:
                suspect_bins[estimator.validator.sensors[column]] += len(bins.times[fault.rows(bins.times)])
    missing_bins = np.isnan(bins.values)[~stopped].sum(axis=0)
    before_gaps = np.flatnonzero(np.diff(bins.times) > (SHORT_GAP + 1) * plant.bin)
    left_out = {
        "missing (whole bins)": _counts_by_tag(bins.tags, missing_bins),
        "spikes": _counts_by_tag(engine.binner.tags, engine.binner.left_out["spike"]),
        "outside the tag's range": _counts_by_tag(engine.binner.tags, engine.binner.left_out["out_of_range"]),
        "suspect, and reconstructed (whole bins)": dict(suspect_bins),
        "frozen (whole bins)": _counts_by_tag(target.inputs, frozen_bins),
    }
    # Each row holds the first bin of a stop, and the bin after its last.
    edges = np.flatnonzero(np.diff(stopped, prepend=False, append=False)).reshape(-1, 2)
    learned = [outcome.result for outcome in outcomes if outcome.use == "learned"]
    return BacktestFindings(
        record.target,
        outcomes,
        units=target.units,
        spec=target.spec,
        zone=plant.zone,
        tags=target.inputs,
        relevance=tuned.relevance if tuned else None,
        unsupported_tags=_unsupported_tags(estimator.learner),
        bin=plant.bin,
        lead=target.lead,
        notes=record.all_notes,
        leaks=record.leaks,
        left_out={cause: counts for cause, counts in left_out.items() if counts},
        bins=int((~stopped).sum()),
        gaps=[(float(bins.times[row]), float(bins.times[row + 1] - plant.bin)) for row in before_gaps],
        stops=[(float(bins.times[start] - plant.bin), float(bins.times[end - 1])) for start, end in edges],
        stops_inferred=not target.running,
        shift=better_shift(bins, learned, plant.bin, target.lead),
    )


def _unsupported_tags(learner: Learner) -> set[str]:
    """Return the inputs that the learned results do not show to matter."""
    inputs = learner.recipes.inputs
    tuning = learner.recipes.tuning
    if tuning is None:
        return set(inputs)
    examples = learner.examples(learner.ledger.learned()[-MAX_TESTED_RESULTS:])
    model = CosMkelm(tuning.recipes[MAIN], with_deviation=False) if tuning.recipes else tuning.models()[MAIN]
    supported = supported_tags(model, examples, tuning.relevance.sum(axis=0))
    return set(inputs) - {inputs[column] for column in supported}


def _counts_by_tag(tags: tuple[str, ...], counts: Array) -> dict[str, int]:
    return {tags[column]: int(counts[column]) for column in np.flatnonzero(counts)}
