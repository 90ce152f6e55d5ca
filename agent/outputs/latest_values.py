"""This module holds what an output shows: each target's latest estimate, and the active alarms.

An estimate's status is worked out when it is asked for, so one that grows old turns bad by itself.
"""

import asyncio
import logging
import math
from collections import deque
from collections.abc import Collection
from dataclasses import dataclass
from time import monotonic
from typing import get_args

from agent.clock import Clock
from agent.config.alarms import AlarmCode
from agent.config.staleness import stale_reason
from agent.errors import printable
from agent.records import Alarm, Estimate, Reason, Status, Suspect

log = logging.getLogger(__name__)

# Zero is bad, so that a register which was never written, or was cleared, is not believed.
STATUS_NUMBERS: dict[Status, int] = {"bad": 0, "uncertain": 1, "good": 2}
ALARM_BITS: tuple[str, ...] = get_args(AlarmCode)
MAX_INT16 = 32767  # what any controller's integer holds

_GATEWAY_ALARMS = ("source_down", "disk_low", "lab_rejected", "output_down", "data_lost", "gateway_fault")
MAX_EVENTS = 1000  # alarm events that may wait to be sent
_NO_ESTIMATE = Reason("no_estimate", "There is no estimate yet.")
_STOPPED = Reason("daemon_stopped", "The daemon has stopped.")


@dataclass(frozen=True)
class CurrentEstimate:
    """This is a target's estimate as it stands now, with its age and alarms. A bad one has no numbers."""

    status: Status
    reasons: tuple[Reason, ...]
    alarms: tuple[Alarm, ...]
    time: float | None = None
    age: float | None = None
    value: float | None = None
    lower: float | None = None
    upper: float | None = None
    out_of_spec: float | None = None
    suspects: tuple[Suspect, ...] = ()

    @property
    def age_seconds(self) -> int:
        """Return the age as an integer that fits a register. With no estimate, it is the largest."""
        return MAX_INT16 if self.age is None else min(int(self.age), MAX_INT16)

    @property
    def alarm_bits(self) -> int:
        """Return the active alarms as one integer, in the order of ALARM_BITS."""
        codes = {alarm.code for alarm in self.alarms}
        return sum(1 << bit for bit, code in enumerate(ALARM_BITS) if code in codes)


class LatestValues:
    """Each running output has one of these. The publisher fills it, and the output reads it and reports to it."""

    def __init__(self, targets: Collection[str], clock: Clock, stale_after: float) -> None:
        self.targets = targets
        self.clock = clock
        self.stale_after = stale_after  # plant seconds
        self.alarms: dict[tuple[str, str], Alarm] = {}  # the active ones, by code and subject
        self.alarm_events: deque[Alarm] = deque(maxlen=MAX_EVENTS)
        self.problems: dict[str, str] = {}  # why the output is down, by its name
        self.event_overflow: Reason | None = None  # the loss to report, set by an output that sends `alarm_events`
        self.closed = False  # whether the output is being stopped
        self._losses: dict[str, Reason] = {}
        self._estimates: dict[str, tuple[Estimate, float]] = {}  # with its time by the monotonic clock
        self._changed = asyncio.Event()

    @property
    def heartbeat(self) -> int:
        """Return a count of real seconds that runs from 1 to MAX_INT16 and starts again."""
        return int(monotonic()) % MAX_INT16 + 1

    def add_estimate(self, estimate: Estimate) -> None:
        """Replace the target's latest estimate."""
        made_at = self.clock.monotonic() - abs(self.clock.now() - estimate.time)
        self._estimates[estimate.target] = estimate, made_at
        self._notify()

    def add_alarm(self, alarm: Alarm) -> None:
        """Record that an alarm was raised or cleared, and queue that as an event."""
        if self.alarms.get((alarm.code, alarm.subject)) == alarm:  # published again, for the sake of another output
            return
        self.alarms[alarm.code, alarm.subject] = alarm
        if not alarm.active:
            del self.alarms[alarm.code, alarm.subject]
        if self.event_overflow and len(self.alarm_events) == MAX_EVENTS:
            self.report_loss(self.event_overflow)
        self.alarm_events.append(alarm)
        self._notify()

    def current(self, target: str) -> CurrentEstimate:
        """Return the target's estimate as it stands now. It is bad if it is stale or the daemon is stopping."""
        alarms = tuple(
            alarm for alarm in self.alarms.values() if alarm.subject == target or alarm.code in _GATEWAY_ALARMS
        )
        if self.closed or target not in self._estimates:
            return CurrentEstimate("bad", (_STOPPED if self.closed else _NO_ESTIMATE,), alarms)
        estimate, made_at = self._estimates[target]
        age = self.clock.monotonic() - made_at
        if stale := stale_reason(age, self.stale_after):
            return CurrentEstimate("bad", (stale,), alarms, estimate.time, age)
        if estimate.status == "bad" or estimate.value is None or not math.isfinite(estimate.value):
            return CurrentEstimate(
                "bad", estimate.reasons or (_NO_ESTIMATE,), alarms, estimate.time, age, suspects=estimate.suspects
            )
        numbers = estimate.value, estimate.lower, estimate.upper, estimate.out_of_spec
        return CurrentEstimate(
            estimate.status, estimate.reasons, alarms, estimate.time, age, *numbers, estimate.suspects
        )

    def next_change(self) -> asyncio.Event:
        """Return an event that the next estimate or alarm sets. Take it before reading, so as to miss nothing."""
        return self._changed

    def report_state(self, output: str, problem: str | None) -> None:
        """Record that the output is down, or with None that it is up. Each change is logged once."""
        if problem is None:
            if self.problems.pop(output, None):
                log.info("output %s is up again", printable(output))
            return
        if output not in self.problems:
            log.warning("output %s is down: %s", printable(output), printable(problem))
        self.problems[output] = problem

    def report_loss(self, loss: Reason) -> None:
        """Note that the output has dropped something, in place of the last loss with this code."""
        self._losses[loss.code] = loss

    def take_losses(self) -> list[Reason]:
        """Hand over, once, the losses that were noted."""
        losses, self._losses = self._losses, {}
        return list(losses.values())

    def _notify(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()


def as_bit(field: str, number: float) -> bool:
    """Reduce a field to one bit: a status is set when good, a heartbeat alternates, and alarms are set by any."""
    if field == "status":
        return number == STATUS_NUMBERS["good"]
    if field == "heartbeat":
        return number % 2 == 1
    return number != 0
