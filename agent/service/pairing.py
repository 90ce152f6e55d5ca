"""Gives stored results the windows and verdicts that they are owed, in short batches."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from agent.engine.engine import Engine
from agent.records import Pairing
from agent.service.gateway import Gateway
from agent.store.audit import Owed
from agent.store.pairings import Stored

BATCH = 60
MOST_BINS = 12_000  # from the first sample of a batch to the last


def pair_some(gateway: Gateway) -> bool:
    """False when nothing is waiting. The store must be committed, and be committed again before the next batch."""
    for newest_only in (True, False):
        for target in gateway.config.targets:
            if batch := _waiting(gateway, target, newest_only, BATCH):
                _settle(gateway, batch)
                return True
    return False


def pair_now(gateway: Gateway, target: str, sampled_at: float) -> None:
    if sampled_at <= _horizon(gateway) and (batch := gateway.store.pairings.owed(target, sampled_at, sampled_at, 1)):
        _settle(gateway, batch)


def is_behind(gateway: Gateway, target: str) -> bool:
    """Whether results that its models would learn from are still waiting."""
    return bool(_waiting(gateway, target, True, 1))


def count_waiting(gateway: Gateway) -> int:
    return sum(gateway.store.pairings.count_owed(target, _horizon(gateway)) for target in gateway.config.targets)


def _waiting(gateway: Gateway, target: str, newest_only: bool, limit: int) -> list[Stored]:
    """The results that the models keep come first, so that a long history does not delay them."""
    pairings, horizon = gateway.store.pairings, _horizon(gateway)
    if not pairings.owed(target, -math.inf, horizon, 1):
        return []
    return pairings.owed(target, pairings.cutoff(target, Engine.KEPT) if newest_only else -math.inf, horizon, limit)


def _horizon(gateway: Gateway) -> float:
    """A later sample's window has a bin that is still open."""
    return gateway.now() if gateway.time is None else gateway.time + 0.999 * gateway.config.plant.bin


def _settle(gateway: Gateway, batch: Sequence[Stored]) -> None:
    last = batch[0].result.sampled_at + MOST_BINS * gateway.config.plant.bin
    batch = [one for one in batch if one.result.sampled_at <= last]
    judged = [replace(one.pairing, result=one.result) for one in batch if one.pairing and one.owed == Owed.VERDICT]
    uncut = [one for one in batch if not (one.pairing and one.owed == Owed.VERDICT)]
    gateway.engine.report([*judged, *_cut(gateway, uncut)])
    gateway.collect()
    gateway.unreviewed = True
    gateway.store.pending.settled += [one.result for one in batch]


def _cut(gateway: Gateway, batch: Sequence[Stored]) -> list[Pairing]:
    if not batch:
        return []
    results, lookback = [one.result for one in batch], 2 * gateway.config.plant.bin
    estimates = [
        estimate
        for one in results
        for estimate in gateway.store.estimates(
            one.target, (one.sampled_from or one.sampled_at) - lookback, one.sampled_at
        )
    ]
    paired = gateway.engine.pair(results, gateway.bins(*gateway.engine.span_for(results)), estimates)
    return [_best_of(new, stored) for new, stored in zip(paired, batch, strict=True)]


def _best_of(new: Pairing, stored: Stored) -> Pairing:
    """What was known of it outlives the bins and the estimates that it came from."""
    window, old = new.window, stored.pairing
    if old and (np.isnan(window.values).all() or np.array_equal(window.values, old.window.values, equal_nan=True)):
        return replace(old, result=new.result, window=old.window if np.isnan(window.values).all() else window)
    # An estimate that was worked out afterwards rested on the old window. The next tuning works it out again.
    published = stored.estimate and all(reason.code != "replayed" for reason in stored.estimate.reasons)
    return replace(new, estimate=stored.estimate if published else new.estimate)
