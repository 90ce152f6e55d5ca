"""This module checks each new bin of a set of sensors, and keeps the record of their faults."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from agent.records import Array
from agent.signals.validation import fault_endings
from agent.signals.validation.control_limits import FEWEST_ROWS, JUMP_MARGIN, ROUTINE_COUNT, ControlLimits
from agent.signals.validation.detection import CONTEXT, first_faults
from agent.signals.validation.sensor_fault import FaultKind, RecentBins, SensorFault
from agent.signals.validation.shared_limits import limits_for

MEMORY = 2880  # bins that the control limits are learned from
RELEARN_EVERY = 720
QUARANTINE = 360  # The newest bins are not learned from, or a slow drift would make itself usual.
_MANY_MISMATCHES = 3
JUMPS_KEPT = 8  # of each tag, from before the bins in memory

ReadRows = Callable[[slice], Array]  # gives (rows, tags), with NaN for stops, gaps and frozen readings


class SensorMonitor:
    """Relearns the control limits as bins come, and opens and closes faults.

    The verdict on a bin depends only on the bins before it, however many are checked at once.
    """

    def __init__(self, faults: Sequence[SensorFault] = (), checked_until: float = -math.inf) -> None:
        self.faults = list(faults)
        self.checked_until = checked_until
        self._limits: ControlLimits | None = None
        self._bins_to_relearning = 0
        self._trusted_until = max((fault.end for fault in faults if fault.accepted), default=-math.inf)

    def is_behind(self, times: Array) -> bool:
        """Tell whether any of these ascending times is that of a bin yet to be checked."""
        return bool(len(times) and times[-1] > self.checked_until)

    def check_run(self, times: Array, read: ReadRows) -> None:
        """Check the next new bins, and stop where a fault begins or ends or the limits must be relearned."""
        row = int(times.searchsorted(self.checked_until, side="right"))
        if self._bins_to_relearning <= 0:
            self._learn(times[:row], read)
        end = min(len(times), row + self._bins_to_relearning)
        if self._limits:
            first = max(0, row - CONTEXT)
            end = first + self._check_rows(self._limits, times[first:end], read(slice(first, end)), row - first)
        self._bins_to_relearning -= end - row
        self.checked_until = float(times[end - 1])

    def open_faults(self) -> list[SensorFault]:
        """Return the faults that go on beyond the bins checked so far."""
        return self.between(self.checked_until, math.inf)

    def between(self, start: float, end: float) -> list[SensorFault]:
        """Return the faults that cover any of that span, and have not been accepted."""
        return [fault for fault in self.faults if not fault.accepted and fault.start <= end and fault.end > start]

    def accept(self, fault: SensorFault) -> None:
        """Take the fault's readings as true, and learn what is usual from them too."""
        fault.accepted = True
        fault.end = min(fault.end, self.checked_until)
        fault.reconstruction = None
        self._trusted_until = max(self._trusted_until, fault.end)
        self._bins_to_relearning = 0

    def _learn(self, times: Array, read: ReadRows) -> None:
        trusted = int(times.searchsorted(self._trusted_until, side="right"))
        end = max(len(times) - min(QUARANTINE, len(times) // 8), trusted)
        rows = slice(max(0, end - MEMORY), end)
        self._bins_to_relearning = min(RELEARN_EVERY, max(len(times) // 2, FEWEST_ROWS // 3))
        if end < FEWEST_ROWS:
            return
        values = read(rows).astype(np.float64)
        for fault in self.between(times[rows.start], times[end - 1]):
            # A tag whose offset lasts must still be watched, and its movements are sound.
            is_lasting_offset = fault.kind == "jump" and fault.is_open and fault.is_confirmed
            values[fault.rows(times[rows]), fault.columns] -= fault.size if is_lasting_offset else np.nan
        self._limits = limits_for(values) or self._limits
        self._forget(before=times[0])

    def _forget(self, before: float) -> None:
        """Drop the faults that ended before then, but for the last few jumps that may be routine for a tag."""
        old = [fault for fault in self.faults if fault.end < before]
        columns = {fault.column for fault in old}
        routine = [fault for column in sorted(columns) for fault in _unconfirmed(old, "jump", column)[-JUMPS_KEPT:]]
        self.faults = routine + [fault for fault in self.faults if fault.end >= before]

    def _check_rows(self, limits: ControlLimits, times: Array, readings: Array, first: int) -> int:
        """Check from row `first` up to the next row at which a fault begins or ends. Return the row after that."""
        known = self.between(times[0], math.inf)
        likely = [fault for fault in known if fault.is_repaired or fault.kind != "jump"]
        rows = range(first, len(times))
        own_bins = [
            (fault, RecentBins.of(times, readings, [other for other in likely if other is not fault]))
            for fault in known
            if fault.is_open
        ]
        endings = [(fault_endings.first_sound_row(fault, limits, own, rows), fault) for fault, own in own_bins]
        last = min((row for row, _ in endings if row is not None), default=len(times))
        bins = RecentBins.of(times, readings, likely)
        found = first_faults(limits, bins, range(first, last), self._is_explained)
        last, new_faults = found or (last, [])

        for fault, own in own_bins:
            if last > first:
                fault_endings.update(fault, limits, own, range(first, last))
        for row, fault in endings:
            if row == last:
                fault.end = float(times[last])
        self.checked_until = float(times[min(last, len(times) - 1)])
        for fault in new_faults:
            self._open(fault)
        if new_faults and new_faults[0].kind != "jump":
            # With that tag out of the way, another that went wrong in the same bin stands alone.
            bins = RecentBins.of(times, readings, [*likely, *new_faults])
            for fault in (first_faults(limits, bins, range(last, last + 1), self._is_explained) or (0, []))[1]:
                self._open(fault)
        return min(last + 1, len(times))

    def _is_explained(self, fault: SensorFault) -> bool:
        """Tell whether a new fault only continues one that was just accepted, or comes of a doubt about another tag."""
        for earlier in self.faults:
            is_alike = (earlier.kind, earlier.column) == (fault.kind, fault.column)
            if is_alike and fault.kind != "jump" and earlier.accepted and fault.start <= earlier.end:
                return True
            # A repair is never exact, so the bin in which one ends looks like a jump.
            at_an_edge = fault.start <= earlier.start or (fault.start <= earlier.end and not earlier.is_open)
            if fault.kind == "jump" and fault.column in earlier.columns and at_an_edge:
                return True
            is_in_doubt = earlier.is_open and earlier.is_repaired and not earlier.is_confirmed
            could_mislead = earlier.kind in ("jump", "mismatch") and earlier.column != fault.column
            if fault.kind == "mismatch" and not fault.is_confirmed and is_in_doubt and could_mislead:
                return True
        return False

    def _open(self, fault: SensorFault) -> None:
        """Record a new fault, which takes over from those of its tag that it overlaps."""
        is_routine = fault.kind == "jump" and self._is_routine(fault)
        for earlier in self.between(fault.start, math.inf):
            if earlier.column != fault.column:
                continue
            fault.since = min(fault.since, earlier.since)
            if fault.kind == earlier.kind == "jump":
                fault.size += earlier.size
                fault.signal_odds = max(fault.signal_odds, earlier.log_odds)
            earlier.end = fault.start
        self.faults = [old for old in self.faults if old.column != fault.column or old.start < fault.start]
        self.faults.append(fault)
        if is_routine:
            fault.accepted = True
            fault.end = math.nextafter(fault.start, math.inf)
        elif (
            fault.kind != "jump" and len(repeats := _unconfirmed(self.faults, fault.kind, fault.column)) > ROUTINE_COUNT
        ):
            for repeat in repeats:
                self.accept(repeat)
        elif fault.kind == "mismatch":
            self._accept_change_of_process()

    def _accept_change_of_process(self) -> None:
        """Accept the open mismatches if there are so many that the plant, and not its sensors, must have changed."""
        mismatches = [fault for fault in self.faults if fault.kind == "mismatch" and fault.is_open]
        unproven = [fault for fault in mismatches if not fault.is_supported]
        if len(unproven) >= _MANY_MISMATCHES:
            for fault in unproven:
                self.accept(fault)

    def _is_routine(self, jump: SensorFault) -> bool:
        """Tell whether the tag has often jumped about as far, with nothing to show that it was wrong."""
        own = [fault for fault in self.faults if (fault.kind, fault.column) == ("jump", jump.column)]
        if any(fault.is_supported and not fault.accepted for fault in own):
            return False
        sizes = sorted(abs(earlier.size) for earlier in _unconfirmed(own, "jump", jump.column))
        return (
            not jump.is_confirmed
            and len(sizes) >= ROUTINE_COUNT
            and abs(jump.size) < JUMP_MARGIN * sizes[-ROUTINE_COUNT]
        )


def _unconfirmed(faults: Sequence[SensorFault], kind: FaultKind, column: int) -> list[SensorFault]:
    """Return a tag's faults of one kind that neither the other tags nor the lab have shown to be real."""
    alike = (fault for fault in faults if (fault.kind, fault.column) == (kind, column))
    return [fault for fault in alike if not fault.is_confirmed and not fault.is_supported]
