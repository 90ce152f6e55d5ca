"""This module validates the sensors behind one target's inputs, and repairs the inputs of those that are suspect."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence

from msgspec import Struct

from agent.config.tags import Tag
from agent.records import Array, Event
from agent.signals.bin_history import BinHistory
from agent.signals.validation.monitor import SensorMonitor
from agent.signals.validation.sensor_fault import ACCEPTED_ODDS, SensorFault, reconstruct

_NEAR_A_CHANGE = 3600  # seconds: a fault that begins this near to a recorded change is that change


class SavedFaults(Struct, frozen=True):
    """What a restart needs, since a fault can outlast the bins that are read back."""

    sensors: tuple[str, ...]
    faults: list[SensorFault]
    checked_until: float


class InputValidator:
    """Watches the measured tags that the inputs rest on."""

    def __init__(self, needed: Mapping[str, Tag], width: float) -> None:
        """`needed` has the tags behind the inputs, in the config's order."""
        self.sensors = tuple(name for name, tag in needed.items() if tag.is_measured)
        self.monitor = SensorMonitor()
        self.verdicts_changed_at = -math.inf  # A window that was cut after this needs no cutting again.
        self._width = width
        self._repairs: set[tuple[float, int]] = set()

    def check(
        self, history: BinHistory, until: float, usable: Callable[[slice], Array], sampled: Array
    ) -> Iterator[float]:
        """Check the new bins up to then. `usable` gives the sensors' readings in rows of the history.

        `sampled` has the ascending times of lab results that are already known, as an import's are.
        While a fault is open, this pauses at each of them and yields it, so that the result can count in its turn.
        """
        monitor = self.monitor
        times = history.bins.times[: history.bins.times.searchsorted(until, side="right")]
        while self.sensors and monitor.is_behind(times):
            ahead = sampled[sampled.searchsorted(monitor.checked_until, side="right") :]
            pauses = len(ahead) and monitor.open_faults()
            monitor.check_run(times[: times.searchsorted(ahead[0]) + 1] if pauses else times, usable)
            if monitor.open_faults():
                yield from ahead[ahead <= monitor.checked_until].tolist()

    def repair(
        self, read: Array, tags: Sequence[str], times: Array, faults: Sequence[SensorFault]
    ) -> tuple[Array, Array]:
        """Return a window of these tags with the faults repaired, and again with each repair off by its error."""
        columns = [tags.index(sensor) for sensor in self.sensors]
        repaired, errors = reconstruct(times, read[:, columns], faults, self._width)
        window = read.copy()
        window[:, columns] = repaired
        misrepaired = read.copy()
        misrepaired[:, columns] = repaired + errors
        return window, misrepaired

    def weigh(self, fault: SensorFault, evidence: float) -> None:
        """Count a lab result for or against a fault, and accept the readings once they have been borne out."""
        fault.weigh(evidence)
        if fault.log_odds < ACCEPTED_ODDS:
            self.monitor.accept(fault)

    def apply_changes(self, events: Sequence[Event]) -> None:
        """A recorded change of sensor ends the faults from before it, and explains those that begin with it."""
        changes = [event.start for event in events if event.kind == "change"]
        for fault in self.monitor.open_faults():
            for change in changes:
                if abs(fault.start - change) <= _NEAR_A_CHANGE:
                    self.monitor.accept(fault)
                elif fault.start < change <= self.monitor.checked_until:
                    fault.end = min(fault.end, change)

    def announced_faults(self) -> dict[str, SensorFault]:
        """Return the open faults that have been named to people, by tag."""
        faults = (fault for fault in self.monitor.faults if fault.is_open and fault.announced)
        return {self.sensors[column]: fault for fault in faults for column in fault.columns}

    def verdicts_changed_since(self) -> float:
        """Return the start of the earliest fault that has come to be repaired, or ceased to be, since the last call."""
        current = self._current_repairs()
        known = {(fault.start, fault.column) for fault in self.monitor.faults}
        changed = (self._repairs ^ current) & known
        self._repairs = current
        if changed:
            self.verdicts_changed_at = self.monitor.checked_until
        return min((start for start, _ in changed), default=math.inf)

    def verdicts(self) -> list[object]:
        """Return all that a restart could not work out again, in a form that shows when it has changed."""
        return [
            (fault.column, fault.end, fault.lab_odds, fault.accepted, fault.announced) for fault in self.monitor.faults
        ]

    def save(self) -> SavedFaults:
        return SavedFaults(self.sensors, self.monitor.faults, self.monitor.checked_until)

    def restore(self, saved: SavedFaults, newest_bin: float) -> None:
        """Go on from before a restart. Faults of other sensors are dropped, and the bins are checked afresh."""
        if saved.sensors == self.sensors:
            faults = [fault for fault in saved.faults if fault.start <= newest_bin]
            self.monitor = SensorMonitor(faults, min(saved.checked_until, newest_bin))
            self._repairs = self._current_repairs()

    def _current_repairs(self) -> set[tuple[float, int]]:
        return {(fault.start, fault.column) for fault in self.monitor.faults if fault.is_repaired}
