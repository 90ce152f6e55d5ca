"""This module reads one input over any span, as the lowest and highest bin of each of a few hundred steps."""

from dataclasses import dataclass

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from agent.config import Config
from agent.config.targets import Target
from agent.records import Array
from agent.service.stored_bins import BinPlan
from agent.store.queries import StoreQueries
from agent.store.trends.input_ranges import RANGE_STEP, RANGE_TYPE, RANGES_A_DAY
from agent.store.trends.trend_rollups import DAY, MAX_POINTS, start_of, step_for

SUMMARY_STATE = "input_ranges"  # the name under which a SummaryState is saved
_MAX_READ_FROM_BINS = 2 * DAY  # seconds at the end of a long span, where there are no stored ranges yet
_LEAST_SHARE_OF_STEP = 0.25  # newer bins than the ranges are read only if they cover so much of a step


class SummaryState(Struct, frozen=True):
    """This says what the stored ranges were worked out for, and how far they reach."""

    definitions: str = ""  # a hash of all in the config that gives an input its values
    until: float = 0.0  # the ranges have no bin from this time on, so its day's row is not whole
    is_complete: bool = True  # false while there are older days to work out


@dataclass(frozen=True)
class InputSeries:
    """This holds an input's steps that have a value, oldest first. Each array is (steps,)."""

    step: float  # seconds; 0 where each step is one bin
    times: Array
    low: Array
    high: Array


def read_input(store: StoreQueries, config: Config, tag: str, start: float, end: float) -> InputSeries:
    """Read a short span from the bins, and a long one from the stored ranges."""
    step = step_for(end - start, is_pruned=False)
    if step < RANGE_STEP:
        times, values = _read_bins(store, config, tag, start, end)
        if len(times) <= MAX_POINTS:
            known = ~np.isnan(values)
            return InputSeries(0, times[known], values[known], values[known])
        return ranges_by_step(times, values, values, step)
    start = start_of(start, step)
    times, low, high = _read_ranges(store, tag, start, end, step)
    summarised_until = max(summary_state(store).until, start)
    newest = min(end, config.clock.now())
    if newest - summarised_until > _LEAST_SHARE_OF_STEP * step:
        bin_times, values = _read_bins(store, config, tag, max(summarised_until, newest - _MAX_READ_FROM_BINS), end)
        earlier = slice(times.searchsorted(summarised_until))
        times = np.concatenate([times[earlier], bin_times])
        low = np.concatenate([low[earlier], values])
        high = np.concatenate([high[earlier], values])
    return ranges_by_step(times, low, high, step)


def series_is_complete(store: StoreQueries, config: Config, start: float, end: float) -> bool:
    """Tell whether a span can be drawn whole. A long one cannot just after an import, or if the disk has been low."""
    if step_for(end - start, is_pruned=False) < RANGE_STEP:
        return True
    state = summary_state(store)
    return state.is_complete and min(end, config.clock.now()) - state.until <= _MAX_READ_FROM_BINS


def summary_state(store: StoreQueries) -> SummaryState:
    return store.load_state(SUMMARY_STATE, SummaryState) or SummaryState()


def ranges_by_step(times: Array, low: Array, high: Array, step: int) -> InputSeries:
    """Gather rows that are in order of time into steps. A step in which every row is NaN is left out."""
    if not len(times):
        return InputSeries(step, times, low, high)
    edges = np.arange(start_of(times[0], step), times[-1] + 1, step)
    firsts = times.searchsorted(edges)
    has_rows = np.diff(firsts, append=len(times)) > 0
    lowest = np.fmin.reduceat(low, firsts[has_rows])
    highest = np.fmax.reduceat(high, firsts[has_rows])
    known = ~np.isnan(lowest)
    return InputSeries(step, edges[has_rows][known], lowest[known], highest[known])


def _read_bins(store: StoreQueries, config: Config, tag: str, start: float, end: float) -> tuple[Array, Array]:
    # The plan of a target that has only this input reads no more than the input needs.
    plan = BinPlan(replace(config, targets={tag: Target(inputs=(tag,))}))
    # A lab tag or a related tag has no stored bins of its own, and so takes the times of the measured inputs' bins.
    measured = plan.inputs or BinPlan(config).inputs
    bins = plan.read(store, store.series(measured, binned=True), start, end)
    return bins.times, bins.values[:, bins.tags.index(tag)]


def _read_ranges(store: StoreQueries, tag: str, start: float, end: float, step: int) -> tuple[Array, Array, Array]:
    """Give the start, the lowest bin and the highest bin of each stored half-hour, or of each step of whole days."""
    if step >= DAY:
        steps = store.input_ranges.read_whole_days(tag, int(start // DAY), int(end // DAY), step // DAY)
        times, low, high = np.array(steps, float).reshape(-1, 3).T
        return times, low, high
    rows = store.input_ranges.read(tag, int(start // DAY), int(end // DAY))
    days = np.array([day for day, _ in rows], float)
    times = np.add.outer(days * DAY, np.arange(RANGES_A_DAY) * float(RANGE_STEP)).ravel()
    ranges = np.frombuffer(b"".join([content for _, content in rows]), RANGE_TYPE).reshape(-1, 2)
    in_span = slice(times.searchsorted(start), times.searchsorted(end, "right"))
    return times[in_span], ranges[in_span, 0], ranges[in_span, 1]
