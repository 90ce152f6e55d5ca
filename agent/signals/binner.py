"""This module cleans readings and averages them into bins."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from agent.config.formula import formulas_of, look_backs
from agent.config.tags import Tag, lab_input_names
from agent.records import Array, Estimate, LabResult, Readings
from agent.signals.columns import run_means, run_starts, select_columns
from agent.signals.estimate_input import BriefEstimate, EstimateInput, EstimatesByTag
from agent.signals.lab_input import LabInput
from agent.signals.spikes import SpikeFilter
from agent.signals.timeline import Timeline

_LARGEST = 1e30  # This leaves float32 room to add. Devices use larger numbers only to say "no reading".


class Binner:
    """Drops out-of-range readings and spikes, averages the rest into bins, and adds the tags that are not measured.

    A bin includes its end, and is stamped with its newest reading. Time with no readings makes no bins.
    """

    def __init__(self, tags: Mapping[str, Tag], width: float) -> None:
        self.tags = tuple(tags)
        self.closed_until = -np.inf
        self.spiked: frozenset[str] = frozenset()  # the tags with a spike in the newest bin
        self.left_out = {cause: np.zeros(len(tags), np.int64) for cause in ("spike", "out_of_range")}  # counts by tag
        self._settings = tags
        self._width = width
        self._column_of = {name: column for column, name in enumerate(tags)}
        self._streams: dict[tuple[str, ...], _Stream] = {}
        self._formulas = formulas_of(tags)
        self._lab_input_names = lab_input_names(tags)
        self._lab_inputs = {name: LabInput(tags[name].max_age) for name in self._lab_input_names}
        self.estimate_inputs = {
            name: EstimateInput(tag.refresh, width) for name, tag in tags.items() if tag.estimates_of
        }
        self._step_inputs: dict[str, LabInput | EstimateInput] = {**self._lab_inputs, **self.estimate_inputs}
        self.look_back = max(look_backs(self._formulas, width).values(), default=0.0)  # seconds
        over_time = (formula for formula in self._formulas.values() if formula.spans)
        past_tags = tuple(dict.fromkeys(tag for formula in over_time for tag in formula.tags))
        self._past_columns = [self._column_of[tag] for tag in past_tags]
        self._past = Readings(np.empty(0), past_tags, np.empty((0, len(past_tags)), np.float32))
        self._newest: _WholeBin | None = None  # only if formulas look back

    def add(self, readings: Readings) -> None:
        """Queue readings until their bins close."""
        if readings.tags not in self._streams:
            self._streams[readings.tags] = _Stream(readings.tags, self._settings, self._column_of)
        self._streams[readings.tags].waiting.append(readings)

    def add_lab_input(self, result: LabResult) -> None:
        """Give a result to each tag that carries such results, if any does."""
        for tag, name in self._lab_input_names.items():
            if name == result.target:
                self._lab_inputs[tag].put(result)

    def add_estimate(self, estimate: Estimate) -> None:
        """Give an estimate to each tag that carries its target's estimates, if any does."""
        for tag, estimate_input in self.estimate_inputs.items():
            if self._settings[tag].estimates_of == estimate.target:
                estimate_input.put(BriefEstimate.of(estimate))

    def add_replayed_estimates(self, by_tag: EstimatesByTag) -> None:
        """Give these tags the estimates of targets that another engine has replayed."""
        for tag, estimates in by_tag.items():
            for estimate in estimates:
                self.estimate_inputs[tag].put(estimate)

    def forget_expired_inputs(self) -> None:
        """Drop the lab results and estimates that no later bin can have, so that a long run needs no more memory."""
        for step_input in self._step_inputs.values():
            step_input.forget_expired(self.closed_until)

    def set_past(self, bins: Readings) -> None:
        """Take these as the bins before the next one, for the formulas that look back."""
        tags = self._past.tags
        rows = bins.times >= bins.times.max(initial=-np.inf) - self.look_back
        self._past = Readings(bins.times[rows], tags, select_columns(bins.values[rows], bins.tags, tags))
        self._newest = None

    def close(self, until: float) -> Readings:
        """Return the bins of all readings up to this instant. Between two edges, the last bin is a short one."""
        parts = [part for stream in self._streams.values() if (part := self._average(stream, until))]
        self.closed_until = max(self.closed_until, until)
        numbers = np.unique(np.concatenate([part.numbers for part in parts])) if parts else np.empty(0)
        times = np.full(len(numbers), -np.inf)
        values = np.full((len(numbers), len(self.tags)), np.nan, np.float32)
        counts = np.zeros(values.shape, np.int32) if self.look_back else None  # of the readings in each value
        spiked = np.zeros(len(self.tags), bool)
        for part in parts:
            rows = np.searchsorted(numbers, part.numbers)
            times[rows] = np.maximum(times[rows], part.times)
            cells = np.ix_(rows, part.columns)
            values[cells] = np.where(np.isnan(part.means), values[cells], part.means)
            if counts is not None:
                counts[cells] = np.where(part.counts, part.counts, counts[cells])
            spiked[part.columns] |= part.spiked
        if parts:
            self.spiked = frozenset(self.tags[column] for column in np.flatnonzero(spiked))
            if counts is None:
                self.derive(times, values)
            else:
                self._derive_from_whole_bins(numbers, times, values, counts)
        return Readings(times, self.tags, values)

    def derive(self, times: Array, values: Array) -> None:
        """Fill in the columns of the tags that are not measured, in place. These bins must follow the last call's."""
        for name, step_input in self._step_inputs.items():
            if self._settings[name].related_target:
                values[:, self._column_of[name]] = np.nan  # A file's column of this name may hold back-dated values.
            self._fill_within_range(values, name, step_input.at(times))
        past = self._past
        all_times = np.concatenate((past.times, times))
        timeline = Timeline(all_times, self._width)
        earlier = dict(zip(past.tags, past.values.T, strict=True))
        for name, formula in self._formulas.items():
            operands = {tag: values[:, self._column_of[tag]] for tag in formula.tags}
            if formula.spans:
                operands = {tag: np.concatenate((earlier[tag], column)) for tag, column in operands.items()}
                derived = formula(operands, timeline)[len(past.times) :]
            else:
                derived = formula(operands)
            self._fill_within_range(values, name, derived)
        if self.look_back:
            self.set_past(Readings(all_times, past.tags, np.concatenate((past.values, values[:, self._past_columns]))))

    def _derive_from_whole_bins(self, numbers: Array, times: Array, values: Array, counts: Array) -> None:
        """Derive as if no bin had been closed in two parts, as a backtest closes the one in which a sample falls."""
        whole = values.copy()
        part = self._newest
        if part and part.number == numbers[0]:
            sums = np.nansum([part.means * part.counts, values[0] * counts[0]], axis=0)
            counts[0] += part.counts
            whole[0] = np.where(counts[0], sums / np.maximum(counts[0], 1), np.nan)
            self._past = Readings(self._past.times[:-1], self._past.tags, self._past.values[:-1])
        newest = _WholeBin(numbers[-1], whole[-1].copy(), counts[-1].copy())
        self.derive(times, whole)
        self._newest = newest
        derived = [self._column_of[name] for name in (*self._step_inputs, *self._formulas)]
        values[:, derived] = whole[:, derived]

    def _average(self, stream: "_Stream", until: float) -> "_StreamBins | None":
        due = stream.take(until)
        if due is None:
            return None
        times, values = due
        if times[0] <= self.closed_until:
            # A scan that was stamped just before its bin closed, and arrived just after, goes into the next bin.
            times = np.maximum(times, self.closed_until + 0.001)

        out_of_range = (values < stream.low) | (values > stream.high)
        values[out_of_range] = np.nan
        slow_rows = np.diff(times, prepend=stream.newest) >= 0.9 * self._width
        spikes = stream.spike_filter.find(values, slow_rows)
        values[spikes] = np.nan
        stream.newest = times[-1]
        for cause, dropped in (("spike", spikes), ("out_of_range", out_of_range)):
            if dropped.any():
                self.left_out[cause][stream.columns] += dropped.sum(axis=0)

        numbers = np.ceil(times / self._width)
        starts = run_starts(numbers)
        last_rows = np.append(starts[1:], len(times)) - 1
        spiked = np.asarray(spikes[starts[-1] :].any(axis=0))
        counts = np.add.reduceat(~np.isnan(values), starts, axis=0, dtype=np.int32) if self.look_back else np.empty(0)
        return _StreamBins(numbers[starts], times[last_rows], stream.columns, run_means(values, starts), counts, spiked)

    def _fill_within_range(self, values: Array, name: str, derived: Array) -> None:
        low, high = _limits(self._settings[name])
        np.copyto(values[:, self._column_of[name]], derived, where=(derived >= low) & (derived <= high))


class _StreamBins(NamedTuple):
    """One stream's share of the bins that are closing."""

    numbers: Array  # (bins,) each one's place on the grid of bins
    times: Array  # (bins,) of its newest reading
    columns: Array  # (tags,) among the binner's tags
    means: Array  # (bins, tags)
    counts: Array  # (bins, tags) of the readings in each mean; empty unless formulas look back
    spiked: Array  # (tags,) whether the last bin had a spike


class _WholeBin(NamedTuple):
    """This sums up all the readings that one bin has had so far."""

    number: float  # its place on the grid of bins
    means: Array  # (tags,)
    counts: Array  # (tags,)


class _Stream:
    """The readings of one source or file, which wait here until their bins close."""

    def __init__(self, tags: Sequence[str], settings: Mapping[str, Tag], column_of: Mapping[str, int]) -> None:
        configured = [tag for tag in tags if tag in settings]
        self._is_configured = np.array([tag in settings for tag in tags], bool)
        self.columns = np.array([column_of[tag] for tag in configured], np.intp)
        self.low, self.high = np.array([_limits(settings[tag]) for tag in configured]).reshape(-1, 2).T
        self.spike_filter = SpikeFilter(len(configured))
        self.waiting: list[Readings] = []
        self.newest = -np.inf  # the time of the last reading that was binned

    def take(self, until: float) -> tuple[Array, Array] | None:
        """Remove and return the times and values of the readings up to then, if there are any."""
        times = []
        values = []
        later = []
        for block in self.waiting:
            count = np.searchsorted(block.times, until, side="right")
            if count:
                times.append(block.times[:count])
                values.append(block.values[:count])
            if count < len(block.times):
                later.append(Readings(block.times[count:], block.tags, block.values[count:]))
        self.waiting = later
        if not times:
            return None
        joined = np.concatenate(values, dtype=np.float64)
        if not self._is_configured.all():
            joined = joined[:, self._is_configured]
        return np.maximum.accumulate(np.concatenate(times)), joined


def _limits(tag: Tag) -> tuple[float, float]:
    low, high = tag.range or (-_LARGEST, _LARGEST)
    return max(low, -_LARGEST), min(high, _LARGEST)
