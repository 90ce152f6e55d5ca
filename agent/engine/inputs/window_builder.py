"""This module cuts a target's window from the bins, cleans it, and says what is wrong with it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from agent.config import Config
from agent.config.formula import formulas_of
from agent.config.targets import Target
from agent.engine.inputs.formula_repair import repair_formulas
from agent.engine.inputs.norms import LearnedNorms
from agent.engine.inputs.stops import StopDetector
from agent.engine.inputs.suspicion import Repair, Suspicion, mean_suspicions, mean_window, repair_likely_faults
from agent.engine.inputs.validator import InputValidator
from agent.engine.reasons import reason
from agent.records import Array, LabResult, Reason, Window
from agent.signals.bin_history import BinHistory
from agent.signals.columns import select_columns
from agent.signals.tag_stats import SHORT_GAP, TagStats
from agent.signals.timeline import Timeline
from agent.signals.validation.sensor_fault import SensorFault
from agent.text import join_names

_LOOK_BACK = 180  # bins, at least, since a short window could not show that a tag is frozen
_COMPOSITE_PARTS = 16  # windows that are averaged along a composite sample's span


@dataclass(frozen=True)
class Observation:
    """A window, with all that is wrong with it."""

    window: Window
    reasons: tuple[Reason, ...]
    tag_faults: dict[str, Reason]
    suspicions: tuple[Suspicion, ...] = ()
    unread: tuple[str, ...] = ()  # the tags that are missing, frozen or had a spike in the newest bin

    @property
    def lost(self) -> Array:
        """(inputs,) which are frozen, or have been missing for longer than a forward fill lasts."""
        lost: Array = np.isnan(self.window.values[-1])
        return lost


class WindowBuilder:
    """Builds one target's windows. Training, backtests and the daemon all use it, so their windows never differ."""

    def __init__(self, target: Target, config: Config) -> None:
        width = float(config.plant.bin)
        needed = config.bin_columns([target])
        self.tags = tuple(dict.fromkeys((*target.columns, *needed)))  # beginning with the inputs
        self.stops = StopDetector(target, self.tags, width)
        self._reach = target.window + math.ceil(config.look_back(target) / width)  # bins that a window rests on
        self.steps = max(self._reach, _LOOK_BACK, self.stops.settle_bins + 1)  # bins that it looks at
        self._target = target
        self._width = width
        behind_inputs = config.with_formula_inputs(target.inputs)
        self._formulas = formulas_of({name: tag for name, tag in needed.items() if name in behind_inputs})
        # The target cannot do without these. A rule with a column needs its tags only when that has a gap.
        self._essential = target.tags
        if target.running_column:
            self._essential = tuple(dict.fromkeys(filter(None, (*target.inputs, target.grade))))
        self._sensors_behind = [name for name, tag in needed.items() if not tag.formula and name not in self._essential]

    def fits(self, window: Window) -> bool:
        """Tell whether a window has the shape that the config now asks for."""
        wanted = self._target.inputs, self._target.window, self._width, self._target.lead
        return (window.tags, len(window.values), window.bin, window.lead) == wanted

    def conform(self, window: Window) -> Window:
        """Give a window from before a change of config today's shape. What it lacks becomes a gap."""
        if self.fits(window):
            return window
        target = self._target
        values = np.full((target.window, len(target.inputs)), np.nan, np.float32)
        if window.bin == self._width:
            shift = round((target.lead - window.lead) / self._width)
            rows = np.arange(target.window) + len(window.values) - target.window - shift
            inside = (rows >= 0) & (rows < len(window.values))
            values[inside] = select_columns(window.values, window.tags, target.inputs)[rows[inside]]
        obstacle = window.obstacle or (reason("no_readings") if np.isnan(values).all() else None)
        return Window(target.inputs, values, self._width, float(target.lead), window.grade, obstacle)

    def span_of(self, result: LabResult) -> tuple[float, float]:
        """Return the first and last time whose readings are in the result's window."""
        first = (result.sampled_from or result.sampled_at) - self._reach * self._width
        return first - self._target.lead, result.sampled_at - self._target.lead

    def validate(
        self, history: BinHistory, until: float, norms: LearnedNorms, validator: InputValidator, sampled: Array
    ) -> Iterator[float]:
        """Have the validator check the new bins up to then, and yield the times at which it pauses."""
        usable = partial(self._readings_to_validate, history, until, norms, validator.sensors)
        return validator.check(history, until, usable, sampled)

    def observe_sample(
        self,
        history: BinHistory,
        result: LabResult,
        norms: LearnedNorms,
        validator: InputValidator,
        with_suspicions: bool = True,
    ) -> Observation:
        """Cut the window of a result's sample. A composite's is the mean of windows along its whole span."""
        end = result.sampled_at - self._target.lead
        observe = partial(self.observe, history, norms=norms, validator=validator, with_suspicions=with_suspicions)
        if result.sampled_from is None:
            return observe(end)
        span = result.sampled_at - result.sampled_from
        count = min(_COMPOSITE_PARTS, max(1, math.ceil(span / self._width)))
        parts = [observe(end - span * (part + 0.5) / count) for part in range(count)]
        usable = [part for part in parts if not part.window.obstacle]
        if 2 * len(usable) < count:
            return next(part for part in parts if part.window.obstacle)
        windows = [part.window.values for part in usable]
        window = replace(usable[0].window, values=mean_window(windows))
        suspicions = mean_suspicions(windows, [part.suspicions for part in usable])
        return replace(usable[0], window=window, suspicions=suspicions)

    def observe(
        self,
        history: BinHistory,
        end: float,
        norms: LearnedNorms,
        validator: InputValidator,
        spiked: frozenset[str] = frozenset(),
        with_suspicions: bool = True,
    ) -> Observation:
        """Cut the window that ends then, and name what is wrong with it. `spiked` tags had a spike in its last bin.

        Suspicions cost several more repairs of the window, so a caller that needs only its values can do without them.
        """
        target = self._target
        usual = norms.operating_range
        columns = history.columns(self.tags)
        stats = history.tag_stats(end)[columns]
        read = history.window(end, self.steps, columns)
        filled = stats.fill_short_gaps(stats.without_spikes(read))
        inputs = filled[:, : len(target.inputs)]
        stopped = self.stops.without_upsets(self.stops.stopped(filled, usual))
        frozen = norms.frozen(inputs, stats, stopped)
        # After a restart, the bins of the stop say nothing of the product.
        blank = frozen | (stopped & ~stopped[-1])[:, None]
        values = self._blank_and_trim(filled, blank)

        suspicions: tuple[Suspicion, ...] = ()
        if faults := validator.monitor.between(end - self._reach * self._width, end):
            repair = partial(self._repair, read, history.step_ends(end, self.steps), stats, blank, validator)
            weighed = faults if with_suspicions else []
            influential = [fault for fault in weighed if self._is_influential(fault, end, norms, validator)]
            values, suspicions = repair_likely_faults(values, repair, faults, influential, validator.sensors)

        overdue = [self.tags[column] for column in np.flatnonzero(stats.overdue(read))]
        flagged = self._unread_tags(overdue, frozen[-1], spiked)
        unread = tuple(tag for tags in flagged.values() for tag in tags)
        lost = [tag for tag in target.inputs if tag in flagged["tag_missing"] or tag in flagged["tag_frozen"]]
        flagged["outside_learned"] = self._outside_learned(values[-1], suspicions, norms)
        flagged = {code: tags for code, tags in flagged.items() if tags and not stopped[-1]}

        obstacle = self.stops.stop_reason(inputs[-1], usual) if stopped[-1] else self._obstacle(stopped, len(lost))
        reasons = [obstacle] if obstacle else []
        if not stopped[-1] and len(lost) < len(target.inputs):
            reasons += [reason(code, join_names(tags)) for code, tags in flagged.items()]
            reasons += self.stops.idling_reasons(values[-1], usual)
            if 2 * len(lost) > len(target.inputs):
                reasons.append(reason("too_few_inputs", join_names(lost)))
        window = Window(target.inputs, values.copy(), self._width, float(target.lead), self._grade(read), obstacle)
        tag_faults = {tag: reason(code, tag) for code, tags in flagged.items() for tag in tags}
        if not stopped[-1]:
            tag_faults = self._faults_behind_formulas(overdue, filled, stats) | tag_faults
        return Observation(window, tuple(reasons), tag_faults, suspicions, unread)

    def stops_and_freezes(self, history: BinHistory, norms: LearnedNorms) -> tuple[Array, Array]:
        """Return which bins of a whole history lie in a stop, and how many of the others each input was frozen for."""
        columns = history.columns(self.tags)
        stats = history.tag_stats(np.inf)[columns]
        values = history.bins.values.take(columns, axis=1)
        stopped = self.stops.stopped(stats.fill_short_gaps(values), norms.operating_range)
        running = stats.fill_short_gaps(values[~stopped])[:, : len(self._target.inputs)]
        return stopped, norms.frozen(running, stats, np.zeros(len(running), bool)).sum(axis=0)

    def _unread_tags(self, overdue: Sequence[str], frozen: Array, spiked: frozenset[str]) -> dict[str, list[str]]:
        """List by reason code the tags that the target needs, and that have no sound reading in the newest bin."""
        needed = self._target.tags if self._target.running in overdue else self._essential
        return {
            "tag_missing": [tag for tag in needed if tag in overdue and tag not in spiked],
            "tag_frozen": [self.tags[column] for column in np.flatnonzero(frozen)],
            "tag_spike": [tag for tag in needed if tag in spiked],
        }

    def _faults_behind_formulas(self, overdue: Sequence[str], filled: Array, stats: TagStats) -> dict[str, Reason]:
        """Name the missing and frozen sensors that only formulas use. They need mending even if the formula copes."""
        sensors = self._sensors_behind
        if not sensors:
            return {}
        columns = np.array([self.tags.index(tag) for tag in sensors])
        frozen = stats[columns].frozen(filled[:, columns])[-1]
        faults = {sensors[column]: reason("tag_frozen", sensors[column]) for column in np.flatnonzero(frozen)}
        return faults | {tag: reason("tag_missing", tag) for tag in sensors if tag in overdue}

    def _is_influential(self, fault: SensorFault, end: float, norms: LearnedNorms, validator: InputValidator) -> bool:
        """Tell whether a fault is still in the part of the window that the models lean on."""
        if fault.is_open or norms.reach is None or self._formulas:
            return True
        inputs = [self.tags.index(validator.sensors[column]) for column in fault.columns]
        return bool(end - fault.end < (norms.reach[inputs].max() + 1) * self._width)

    def _outside_learned(self, newest: Array, suspicions: Sequence[Suspicion], norms: LearnedNorms) -> list[str]:
        if norms.operating_range is None:
            return []
        # The models cannot say what a jump out of their experience would cost, should it be true.
        open_jumps = (one for one in suspicions if one.fault.kind == "jump" and not one.fault.is_confirmed)
        possible = np.stack([newest, *(one.opposite[-1] for one in open_jumps)])
        return [self.tags[column] for column in np.flatnonzero(norms.operating_range.outside(possible).any(axis=0))]

    def _obstacle(self, stopped: Array, lost_inputs: int) -> Reason | None:
        """Say why nothing can be learned from the window of a running plant, if that is so."""
        if lost_inputs == len(self._target.inputs):
            return reason("no_readings")
        return reason("settling") if self.stops.unsettled(stopped)[-1] else None

    def _readings_to_validate(
        self, history: BinHistory, until: float, norms: LearnedNorms, sensors: Sequence[str], rows: slice
    ) -> Array:
        """Return the sensors' readings in these rows of the history, without stops, freezes or bins after a gap."""
        columns = history.columns(self.tags)
        stats = history.tag_stats(until)[columns]
        filled = stats.fill_short_gaps(history.bins.values[rows].take(columns, axis=1))
        unusable = self.stops.unsettled(self.stops.stopped(filled, norms.operating_range))
        unusable[1:] |= np.diff(history.bins.times[rows]) > (SHORT_GAP + 1) * self._width
        blank = stats.frozen(filled, always_on=True) | unusable[:, None]
        return select_columns(np.where(blank, np.nan, filled), self.tags, sensors)

    def _repair(
        self,
        read: Array,
        times: Array,
        stats: TagStats,
        blank: Array,
        validator: InputValidator,
        faults: list[SensorFault],
    ) -> Repair:
        """Reconstruct the readings that these faults cover. They are then cleaned as the true ones were."""

        def clean(repaired: Array) -> Array:
            values = np.where(np.isnan(read), read, repaired)
            if self._formulas:
                values = repair_formulas(self._formulas, self.tags, Timeline(times, self._width), read, values)
            return self._blank_and_trim(stats.fill_short_gaps(stats.without_spikes(values)), blank)

        return Repair(*validator.repair(stats.fill_short_gaps(read), self.tags, times, faults), clean)

    def _blank_and_trim(self, values: Array, blank: Array) -> Array:
        """Keep the inputs' columns and the window's rows, with gaps where `blank` says."""
        return np.where(blank, np.float32(np.nan), values[:, : blank.shape[1]])[-self._target.window :]

    def _grade(self, read: Array) -> int:
        """Return the grade tag's last whole value, since the bin of a changeover contains a mean of two grades."""
        if not self._target.grade:
            return 0
        grades = read[:, self.tags.index(self._target.grade)]
        grades = grades[grades == np.rint(grades)]
        return int(grades[-1].clip(-(2**31), 2**31)) if len(grades) else 0
