"""This module works through the backlog of stored lab results that have yet to be paired, in short batches.

A result needs either its window cut from the stored bins, or only a new verdict from the engine on its stored window.

`writer.time` is the time of the last estimates. It is None in a command, which makes none.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from agent.engine.engine import Engine
from agent.records import Pairing
from agent.service.writer import Writer
from agent.store.rows import PairingNeed, ResultToPair

BATCH_SIZE = 60  # results, so that no estimate has long to wait
COMMAND_BATCH_SIZE = 600  # Each batch learns the sensors' limits afresh, and a command has no estimates to make.
MAX_BATCH_BINS = 12_000  # from the first sample of a batch to the last


def pair_next_batch(writer: Writer) -> bool:
    """Pair one batch, or return False if nothing is waiting. The store must be committed before each call."""
    size = COMMAND_BATCH_SIZE if writer.time is None else BATCH_SIZE
    for newest_only in (True, False):
        for target in writer.config.targets:
            if batch := _waiting(writer, target, newest_only, size):
                _pair(writer, batch)
                return True
    return False


def pair_now(writer: Writer, target: str, sampled_at: float) -> None:
    """Pair one result ahead of the backlog, unless its window is not complete yet."""
    if sampled_at <= _latest_pairable(writer) and (
        batch := writer.store.results_to_pair(target, sampled_at, sampled_at, 1)
    ):
        _pair(writer, batch)


def is_behind(writer: Writer, target: str) -> bool:
    """Tell whether results that the target's models would learn from are still waiting."""
    return bool(_waiting(writer, target, True, 1))


def count_waiting(writer: Writer) -> int:
    """Count the results that can be paired now."""
    return sum(writer.store.count_results_to_pair(target, _latest_pairable(writer)) for target in writer.config.targets)


def _waiting(writer: Writer, target: str, newest_only: bool, limit: int) -> list[ResultToPair]:
    """Return a target's waiting results. `newest_only` limits them to those that the models keep in memory."""
    store = writer.store
    latest = _latest_pairable(writer)
    if not store.results_to_pair(target, -math.inf, latest, 1):
        return []
    return store.results_to_pair(
        target,
        store.start_of_newest_results(target, Engine.RESULTS_IN_MEMORY) if newest_only else -math.inf,
        latest,
        limit,
    )


def _latest_pairable(writer: Writer) -> float:
    """Return the latest time sampled whose window has no bin that is still open."""
    return writer.now() if writer.time is None else writer.time + 0.999 * writer.config.plant.bin


def _pair(writer: Writer, batch: Sequence[ResultToPair]) -> None:
    last = batch[0].result.sampled_at + MAX_BATCH_BINS * writer.config.plant.bin
    batch = [one for one in batch if one.result.sampled_at <= last]
    with_windows = [
        replace(one.pairing, result=one.result) for one in batch if one.pairing and one.need == PairingNeed.VERDICT
    ]
    uncut = [one for one in batch if not (one.pairing and one.need == PairingNeed.VERDICT)]
    writer.add_pairings([*with_windows, *_cut_windows(writer, uncut)], [one.result for one in batch])


def _cut_windows(writer: Writer, batch: Sequence[ResultToPair]) -> list[Pairing]:
    """Pair each result with its window and with the estimate that was made at the time."""
    if not batch:
        return []
    results = [one.result for one in batch]
    lookback = 2 * writer.config.plant.bin
    estimates = [
        estimate
        for one in results
        for estimate in writer.store.estimates(
            one.target, (one.sampled_from or one.sampled_at) - lookback, one.sampled_at
        )
    ]
    paired = writer.engine.pair(results, writer.read_bins(*writer.engine.span_for(results)), estimates)
    return [_merge_with_stored(new, stored) for new, stored in zip(paired, batch, strict=True)]


def _merge_with_stored(new: Pairing, stored: ResultToPair) -> Pairing:
    """Keep the stored window or estimate where the new pairing has no better, as after the bins were pruned."""
    window = new.window
    old = stored.pairing
    if old and (np.isnan(window.values).all() or np.array_equal(window.values, old.window.values, equal_nan=True)):
        return replace(old, result=new.result, window=old.window if np.isnan(window.values).all() else window)
    # An estimate that was worked out afterwards rested on the old window. The next tuning works it out again.
    published = stored.estimate and all(reason.code != "replayed" for reason in stored.estimate.reasons)
    return replace(new, estimate=stored.estimate if published else new.estimate)
