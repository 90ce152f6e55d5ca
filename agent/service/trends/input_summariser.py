"""This module works out the stored ranges of the inputs, so that years of one are as quick to draw as a day."""

import hashlib
import math
from collections.abc import Iterator

import numpy as np

from agent.config import Config
from agent.service.stored_bins import BinPlan
from agent.service.trends.input_series import SUMMARY_STATE, SummaryState, ranges_by_step, summary_state
from agent.service.writer import Writer
from agent.store.trends.input_ranges import RANGE_STEP, RANGE_TYPE, RANGES_A_DAY, DayRanges
from agent.store.trends.trend_rollups import DAY, start_of

_VALUES_PER_STEP = 130_000  # about how many values of bins are read in one step, but at least a day's
_MAX_DAYS_PER_STEP = 30


class InputSummariser:
    """This gives each day that has bins its ranges, newest first, in short steps of housekeeping.

    Today's are worked out again as each half-hour ends.
    """

    def __init__(self) -> None:
        self._planned_for: tuple[object, ...] = ()
        self._definitions = ""
        self._missing_days: list[int] = []  # oldest first

    def step(self, writer: Writer) -> bool:
        """Summarise a few days if any are missing, and return True if there are more."""
        if writer.time is None or not writer.config.targets or not writer.config.web.enabled:
            return False
        until = start_of(writer.time, RANGE_STEP)
        if self._planned_for != (writer.config, writer.store, writer.store.input_ranges.deletions, until):
            self._plan(writer, until)
            self._planned_for = writer.config, writer.store, writer.store.input_ranges.deletions, until
        if not self._missing_days or writer.store.space.low():
            return False
        self._summarise_newest(writer, until)
        return bool(self._missing_days)

    def _plan(self, writer: Writer, until: int) -> None:
        """Find the days whose ranges are not whole. Delete those of other definitions, or whose bins are gone."""
        store = writer.store
        config = writer.config
        self._definitions = _hash_definitions(config, renamings=len(store.renaming_entries()))
        state = summary_state(store)
        spans = store.series(BinPlan(config).inputs, binned=True).spans(-math.inf, until, apart=0)
        days = {day for first, last in spans for day in range(int(first // DAY), int(min(last, until - 1) // DAY) + 1)}
        summarised = store.input_ranges.days(_summarised_tags(config)[0])
        is_redefined = state.definitions not in ("", self._definitions)

        last_day = int(state.until // DAY)
        # The row that the last pass left unfinished is replaced if it is the newest, and otherwise deleted.
        is_unfinished = state.until != until
        outdated = summarised - days
        if is_unfinished and last_day != max(days, default=None):
            outdated |= summarised & {last_day}

        def delete_outdated() -> None:
            if is_redefined:
                store.input_ranges.delete_span()
                store.save_state(SUMMARY_STATE, SummaryState(self._definitions, is_complete=not days))
            for day in outdated:
                store.input_ranges.delete_span(day * DAY, day * DAY)

        if is_redefined or outdated:
            store.transaction(delete_outdated)
        whole = set() if is_redefined else summarised - ({last_day} if is_unfinished else set())
        self._missing_days = sorted(days - whole)

    def _summarise_newest(self, writer: Writer, until: int) -> None:
        store = writer.store
        tags = _summarised_tags(writer.config)
        values_a_day = len(tags) * DAY / writer.config.plant.bin
        count = min(max(1, int(_VALUES_PER_STEP / values_a_day)), _MAX_DAYS_PER_STEP)
        last_day = self._missing_days[-1]
        days = [day for day in self._missing_days[-count:] if day > last_day - count]
        remaining = self._missing_days[: -len(days)]

        def summarise() -> None:
            # The bins are read inside the transaction, which has first stored those that were queued.
            store.input_ranges.write(_ranges_of_days(writer, tags, days, until))
            store.save_state(SUMMARY_STATE, SummaryState(self._definitions, until, is_complete=not remaining))

        store.transaction(summarise)
        self._missing_days = remaining


def _ranges_of_days(writer: Writer, tags: list[str], days: list[int], until: int) -> Iterator[DayRanges]:
    """Yield the row of each of these tags and days, from the bins before `until`."""
    start = days[0] * DAY
    bins = writer.read_bins(start, math.nextafter(min((days[-1] + 1) * DAY, until), -math.inf))
    columns = dict(zip(bins.tags, bins.values.T, strict=True))
    for tag in tags:
        series = ranges_by_step(bins.times, columns[tag], columns[tag], RANGE_STEP)
        ranges = np.full((days[-1] + 1 - days[0], RANGES_A_DAY, 2), np.nan, RANGE_TYPE)
        rows = ((series.times - start) // RANGE_STEP).astype(int)
        ranges.reshape(-1, 2)[rows] = np.column_stack([series.low, series.high])
        for day in days:
            own = ranges[day - days[0]]
            yield DayRanges(tag, day, float(np.fmin.reduce(own[:, 0])), float(np.fmax.reduce(own[:, 1])), own.tobytes())


def _summarised_tags(config: Config) -> list[str]:
    return sorted(config.with_formula_inputs(tag for target in config.targets.values() for tag in target.tags))


def _hash_definitions(config: Config, renamings: int) -> str:
    """Hash the inputs' definitions. The count of renamings is in it, as two tags may exchange their names."""
    tags = {name: config.tags[name] for name in _summarised_tags(config)}
    definitions = [(name, tag.derivation, tag.range, tag.max_age) for name, tag in tags.items()]
    return hashlib.sha256(repr((definitions, config.plant.bin, renamings)).encode()).hexdigest()
