"""This module follows each fault of a tag or a source from its true start to its end, across restarts."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from agent.config import Config
from agent.engine.target_view import TargetView
from agent.records import Readings
from agent.service.monitoring.fault_state import FAULT_STATE
from agent.store.rows import Period, SourceHealth
from agent.store.store import Store

SOURCE_DOWN = "source_down"
MISSING = "tag_missing"
FROZEN = "tag_frozen"
SUSPECT = "tag_suspect"

FaultKey = tuple[str, str]  # a code, and a tag or a source


@dataclass(frozen=True)
class PlantState:
    """This is all that shows which tags and sources are faulty at `time`, and since when."""

    time: float
    config: Config
    views: Mapping[str, TargetView]
    sources: Mapping[str, SourceHealth]
    unread_since: Mapping[str, float]  # the first failed scan of each tag that a source names as bad
    bins: Readings  # the recent ones

    def is_unread(self, tag: str) -> bool:
        """Tell whether a tag comes from a source that is down, directly or through a formula."""
        down = {name for name, health in self.sources.items() if health.down}
        return bool(down) and any(
            self.config.tags[name].source in down for name in self.config.with_formula_inputs([tag])
        )


class FaultLog:
    """This class keeps the active faults, and queues in the store each that begins or ends.

    A fault is stored as soon as it is seen. It ends only once it has been gone for the alarms' delay, so that one which
    comes and goes is one line of the history.
    """

    def __init__(self, store: Store) -> None:
        saved = store.load_state(FAULT_STATE, list[Period]) or []
        self._active = {(fault.code, fault.subject): fault for fault in saved}
        self._gone_since: dict[FaultKey, float] = {}

    def update(self, plant: PlantState, store: Store) -> None:
        """Compare the active faults with what is wrong now."""
        seen: set[FaultKey] = set()
        changes = []
        for code, subject, text, start in _present_faults(plant):
            key = code, subject
            seen.add(key)
            if key not in self._active:
                true_start = _start_in_bins(plant, code, subject) if start is None else start
                self._active[key] = Period("fault", code, subject, min(true_start, plant.time), None, text)
                changes.append(self._active[key])
        gone = [key for key in self._active if key not in seen and not _is_hidden(plant, *key)]
        self._gone_since = {key: min(self._gone_since.get(key, plant.time), _end_of(plant, *key)) for key in gone}
        for key, end in self._gone_since.items():
            if plant.time - end >= plant.config.alarms.delay:
                changes.append(replace(self._active.pop(key), end=end))
        if changes:
            store.queue_faults(changes)
            store.queue_state(FAULT_STATE, list(self._active.values()))

    def alarm_starts(self, plant: PlantState) -> dict[tuple[str, str], float]:
        """Give the true start of each alarm that these faults can raise, by its code and subject."""
        starts = {key: fault.start for key, fault in self._active.items() if fault.code == SOURCE_DOWN}
        for name, view in plant.views.items():
            keys = [(fault.code, tag) for tag, fault in view.tag_faults.items()]
            if times := [self._active[key].start for key in keys if key in self._active]:
                starts["tag_fault", name] = min(times)
        return starts


def _present_faults(plant: PlantState) -> Iterator[tuple[str, str, str, float | None]]:
    """Yield each fault's code, subject, sentence and start. The start is None if only the bins can show it."""
    for name, health in plant.sources.items():
        if health.down:
            yield SOURCE_DOWN, name, f"{name} is down. {health.down.text}", health.since
        else:
            for tag, why in health.faults.items():
                yield MISSING, tag, f"There is no reading of {tag}: {why.text}", plant.unread_since.get(tag)
    for view in plant.views.values():
        for tag, why in view.tag_faults.items():
            if why.code in (MISSING, FROZEN, SUSPECT) and not plant.is_unread(tag):
                yield why.code, tag, why.text, view.suspect_since.get(tag) if why.code == SUSPECT else None


def _start_in_bins(plant: PlantState, code: str, tag: str) -> float:
    """Give the time of a missing tag's last reading, or of the last change in a frozen one."""
    if tag not in plant.bins.tags:
        return plant.time
    values = plant.bins.values[:, plant.bins.tags.index(tag)]
    is_read = ~np.isnan(values)
    times = plant.bins.times[is_read]
    values = values[is_read]
    if not len(times):
        return float(plant.bins.times[0]) if len(plant.bins.times) else plant.time
    if code != FROZEN:
        return float(times[-1])
    different = np.flatnonzero(values != values[-1])
    return float(times[different[-1] + 1] if len(different) else times[0])


def _end_of(plant: PlantState, code: str, subject: str) -> float:
    """Give the time by which a fault that is no longer seen had ended."""
    health = plant.sources.get(subject) if code == SOURCE_DOWN else None
    return min(health.since, plant.time) if health else plant.time


def _is_hidden(plant: PlantState, code: str, subject: str) -> bool:
    """Tell whether a fault could not be seen now even if it lasted, as a frozen tag cannot be in a stop."""
    config = plant.config
    if code == SOURCE_DOWN:
        return subject in config.sources and subject not in plant.sources and _has_tags(config, subject)
    if subject not in config.tags:
        return False
    stopped = [
        config.targets[name]
        for name, view in plant.views.items()
        if view.estimate and any(reason.code == "stopped" for reason in view.estimate.reasons)
    ]
    return plant.is_unread(subject) or (code != MISSING and subject in config.bin_columns(stopped))


def _has_tags(config: Config, source: str) -> bool:
    return any(tag.source == source for tag in config.tags.values())
