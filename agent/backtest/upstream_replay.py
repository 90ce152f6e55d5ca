"""This module works out the estimates that a record's target takes as inputs, by replaying the targets upstream of it.

They run together in an engine of their own, as they would in the daemon, and see each lab result only once reported.
"""

import math
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
from msgspec import structs

from agent.backtest.offline_searches import OfflineSearches
from agent.backtest.plant_record import PlantRecord
from agent.config.related_targets import upstream_targets, with_related_targets
from agent.engine.engine import Engine
from agent.engine.history_replay import HistoryFeed
from agent.records import LabResult
from agent.signals.estimate_input import BriefEstimate, EstimateInput


def estimate_upstream(record: PlantRecord, *, prefer_recorded: bool = False) -> dict[str, list[BriefEstimate]]:
    """Return the estimates for each tag through which the record's target takes those of another.

    With `prefer_recorded`, a tag that has a column in the readings, as it has in a dump, takes its values from there.
    """
    upstream = upstream_targets(record.config.targets[record.target], record.config.tags)
    if not upstream or not record.results:
        return {}
    by_tag = _recorded_estimates(record, upstream) if prefer_recorded else {}
    if lacking := {tag: target for tag, target in upstream.items() if tag not in by_tag}:
        by_target = _replayed_estimates(record, lacking.values())
        by_tag |= {tag: by_target[target] for tag, target in lacking.items()}
    return by_tag


def _recorded_estimates(record: PlantRecord, tags: Iterable[str]) -> dict[str, list[BriefEstimate]]:
    """Read back the estimate of each period, for those of the tags that have any value in the readings."""
    periods = {tag: EstimateInput(record.config.tags[tag].refresh, record.config.plant.bin).period for tag in tags}
    found: dict[str, list[BriefEstimate]] = {}
    for block in record.blocks():
        for tag in periods.keys() & set(block.tags):
            values = block.values[:, block.tags.index(tag)]
            has_value = ~np.isnan(values)
            made = (np.ceil(block.times[has_value] / periods[tag]) - 1) * periods[tag]
            times, first_rows = np.unique(made, return_index=True)
            for time, value in zip(times.tolist(), values[has_value][first_rows].tolist(), strict=True):
                found.setdefault(tag, []).append(BriefEstimate(time, value, "good"))
    return found


def _replayed_estimates(record: PlantRecord, names: Iterable[str]) -> dict[str, list[BriefEstimate]]:
    """Replay these targets, and those upstream of them, and return each one's estimates in order of time."""
    related = record.related_config
    targets = with_related_targets(names, related.targets, related.tags, estimates_only=True)
    engine = Engine(structs.replace(related, targets=targets))
    engine.add_lab_inputs(record.related_results)
    for event in record.events:
        engine.add_event(event)
    searches = {name: OfflineSearches(engine, name) for name in targets}
    feed = HistoryFeed(engine, record.blocks())
    results = [result for result in record.related_results if result.target in targets]
    reported: Counter[str] = Counter()
    estimates: dict[str, list[BriefEstimate]] = {name: [] for name in targets}
    for time, sample in _timetable(_times_to_estimate(record), results):
        feed.read_until(time)
        reported.update(result.target for result in feed.report_until(time))
        for name, search in searches.items():
            search.run_due(reported[name])
        if sample:
            feed.take_sample(sample, estimated=True)
        else:
            engine.advance(time)
        for estimate in engine.drain().estimates:
            estimates[estimate.target].append(BriefEstimate.of(estimate))
    return estimates


def _times_to_estimate(record: PlantRecord) -> set[float]:
    """Return the start of each period that the record's windows can reach, and its samples' own times.

    The first give the input's values. The second give the status that the daemon would have known of.
    """
    related = record.related_config
    engine = Engine(structs.replace(related, targets=related.targets | record.config.targets))
    inputs = engine.binner.estimate_inputs.values()
    width = record.config.plant.bin
    # A window holds estimates whose own windows reach further back, and so on up the chain.
    reach = sum(each.window_builder.steps * width + each.target.lead for each in engine.estimators.values())
    reach += sum(each.max_age for each in inputs)
    times = {result.sampled_at for result in record.results}
    for period in {each.period for each in inputs}:
        for result in record.results:
            first = math.floor(((result.sampled_from or result.sampled_at) - reach) / period)
            last = math.floor(result.sampled_at / period)
            times.update(number * period for number in range(first, last + 1))
    return times


def _timetable(times: set[float], results: Sequence[LabResult]) -> list[tuple[float, LabResult | None]]:
    """Merge the times to estimate, which have no result, with the samples that were taken by the last of them."""
    end = max(times)
    entries: list[tuple[float, LabResult | None]] = [(time, None) for time in times]
    entries += [(result.sampled_at, result) for result in results if result.sampled_at <= end]
    return sorted(entries, key=lambda entry: entry[0])
