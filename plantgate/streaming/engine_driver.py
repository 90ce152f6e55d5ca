"""This module drives the engine for one target, from readings and lab results that come one at a time."""

import heapq
import math
from dataclasses import replace

import numpy as np

from agent.backtest.offline_searches import OfflineSearches
from agent.clock import iso
from agent.config import Config
from agent.engine.engine import Engine
from agent.errors import InputError
from agent.records import Array, Estimate, LabResult, Pairing, PairingUse, Readings
from agent.signals.bin_history import BinHistory

BINS_KEPT = 20_000  # from which a late result's window can still be cut
ESTIMATES_KEPT = 2000  # against which a late result can still be scored
_MOST_ROWS_WAITING = 20_000  # of readings that are not yet in bins, while no estimate is asked for


class EngineDriver:
    """This keeps in memory what the daemon keeps in its store: the bins and estimates that late results need.

    Before each estimate it adds the results that have been reported and runs the searches, as a backtest does.
    """

    def __init__(self, config: Config, tags: tuple[str, ...]) -> None:
        (self._target,) = config.targets
        self._tags = tags  # of each row of readings
        self._width = float(config.plant.bin)
        self.engine = Engine(config)
        self.now = -math.inf  # the latest time that it has been given
        self.uses: dict[float, PairingUse] = {}  # what became of each lab result, by its time sampled
        self._searches = OfflineSearches(self.engine, self._target)
        self._bins = BinHistory(self.engine.tags, self._width, BINS_KEPT)
        self._estimated: dict[float, Pairing] = {}  # the window and estimate of each time, oldest first
        self._unreported: list[tuple[float, float, int, LabResult]] = []  # a heap, by the time reported
        self._results_given = 0
        self._rows_waiting = 0

    def add_readings(self, time: float, values: Array) -> None:
        """Take one row of readings, (tags,), which is not older than `now`."""
        if self._rows_waiting >= _MOST_ROWS_WAITING:
            self._close_bins(self._width * (self._bin_number(time) - 1))
        self.engine.add_readings(Readings(np.array([time]), self._tags, values[np.newaxis]))
        self._rows_waiting += 1

    def estimate(self) -> Estimate:
        """Estimate a sample that is taken now."""
        self._add_reported()
        self._searches.run_due(len(self.uses))
        time = self.now
        previous = next(reversed(self._estimated), None)
        # An estimate closes its bin early. Doing so for every fast reading would fill the window with short bins.
        if previous is not None and self._rows_waiting and self._bin_number(previous) == self._bin_number(time):
            time = previous
        else:
            self._rows_waiting = 0
        pairing = self.engine.pair_sample(LabResult(self._target, math.nan, time, time))
        self._drain()
        self._estimated[time] = pairing
        if len(self._estimated) > ESTIMATES_KEPT:
            del self._estimated[next(iter(self._estimated))]
        assert pairing.estimate is not None
        return pairing.estimate

    def has_estimated(self, time: float) -> bool:
        return time in self._estimated

    def add_result(self, result: LabResult) -> None:
        """Take a result of the target, sampled by `now`. It is learned once `now` reaches its time reported."""
        times = self._bins.bins.times
        if len(times) >= BINS_KEPT and result.sampled_at < times[-BINS_KEPT]:
            raise InputError(
                f"The sample of {iso(result.sampled_at)} is older than the {BINS_KEPT:,} bins that a sensor keeps. "
                "Give each result sooner, in its turn among the readings."
            )
        self._results_given += 1
        heapq.heappush(self._unreported, (result.reported_at, result.sampled_at, self._results_given, result))
        self._add_reported()

    def _add_reported(self) -> None:
        while self._unreported and self._unreported[0][0] <= self.now:
            *_, result = heapq.heappop(self._unreported)
            self.engine.add_results([self._pair(result)])
            self._drain()

    def _pair(self, result: LabResult) -> Pairing:
        """Pair a result with the window of its own estimate, or else from the bins, as the daemon does."""
        if result.sampled_at in self._estimated and result.sampled_from is None:
            return replace(self._estimated[result.sampled_at], result=result)
        self._close_bins(result.sampled_at)
        bins = self._bins.bins
        start, end = self.engine.span_for([result])
        rows = (bins.times >= start) & (bins.times <= end)
        estimates = [pairing.estimate for pairing in self._estimated.values() if pairing.estimate]
        (pairing,) = self.engine.pair([result], Readings(bins.times[rows], bins.tags, bins.values[rows]), estimates)
        if pairing.estimate is None:
            # Left unscored, it would be taken for imported history, which calls for another tuning.
            return self.engine.estimators[self._target].with_replayed_estimate(pairing)
        return pairing

    def _close_bins(self, time: float) -> None:
        self.engine.close_bins(time)
        self._rows_waiting = min(self._rows_waiting, 1)  # Some may be later than that.
        self._drain()

    def _drain(self) -> None:
        changes = self.engine.drain()
        for bins in changes.bins:
            self._bins.extend(bins)
        for pairing in changes.pairings:
            self.uses[pairing.result.sampled_at] = pairing.use

    def _bin_number(self, time: float) -> int:
        return math.ceil(time / self._width)
