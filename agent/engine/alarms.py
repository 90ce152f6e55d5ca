"""This module raises and clears alarms. A condition must last for the delay, either way, so that nothing chatters."""

import math
from collections.abc import Collection, Container, Iterable, Iterator, Mapping
from dataclasses import dataclass

from msgspec.structs import replace

from agent.config.alarms import AlarmCode, AlarmSettings
from agent.engine.lab.lab_schedule import OVERDUE
from agent.engine.target_view import TargetView
from agent.records import Alarm, Reason
from agent.text import join_names, pluralise

DISK = "disk"
_DISK_CLEARS_AT = 1.2
_BASELINE_CLEARS_AT = 0.95
# The problems with these codes raise `data_lost`. Any other that has no alarm of its own raises `gateway_fault`.
_LOSSES = (
    "not_stored",
    "recovered",
    "store_lost",
    "scans_dropped",
    "readings_lost",
    "gap_not_filled",
    "mqtt_estimates_lost",
    "mqtt_events_lost",
    "clock_stepped",
    "notices_lost",
)
_MOST_SENTENCES = 3  # in the text of one alarm
_TAG_FAULTS = {"tag_missing": "Missing", "tag_frozen": "Frozen", "tag_suspect": "Suspect"}


@dataclass(frozen=True)
class _Condition:
    """A cause for an alarm, which `raises` it, and then keeps it while it `persists`. Between them is a dead band."""

    code: AlarmCode
    subject: str
    text: str
    raises: bool = True
    persists: bool = True
    at_once: bool = False  # a lab result is one event, and cannot chatter


class Annunciator:
    """Keeps the set of active alarms, and compares it at each look with what is wrong now."""

    def __init__(self, settings: AlarmSettings, active: Iterable[Alarm] = ()) -> None:
        self._settings = settings
        self._active = {(alarm.code, alarm.subject): alarm for alarm in active if alarm.active}
        self._changing_since: dict[tuple[str, str], float] = {}
        self._last_stopped: dict[str, float] = {}  # by target

    @property
    def active(self) -> list[Alarm]:
        return list(self._active.values())

    def check(
        self,
        time: float,
        views: Collection[TargetView],
        sources_down: Mapping[str, Reason],
        disk_free: int | None,
        *,
        problems: Iterable[Reason] = (),
        outputs_down: Mapping[str, Reason] | None = None,
        unread_tags: Container[str] = (),
        starts: Mapping[tuple[str, str], float] | None = None,
    ) -> list[Alarm]:
        """Look at every target, source, output and problem and at the disk, and return the alarms that changed.

        `unread_tags` are those whose source is down, which has an alarm of its own.
        `starts` gives, by code and subject, the true start of each cause that took time to show.
        """
        found = [condition for view in views for condition in self._of_target(view, time)]
        found += [condition for view in views for condition in _of_inputs(view, unread_tags)]
        found += _of_problems(problems)
        found += [_Condition("output_down", name, problem.text) for name, problem in (outputs_down or {}).items()]
        found += [_Condition("source_down", name, f"{name} is down. {why.text}") for name, why in sources_down.items()]
        if disk_free is not None:
            limit = self._settings.disk_free
            text = f"The disk has only {disk_free / 1e6:,.0f} MB free."
            found.append(_Condition("disk_low", DISK, text, disk_free < limit, disk_free < limit * _DISK_CLEARS_AT))
        conditions: dict[tuple[str, str], _Condition] = {
            (each.code, each.subject): each for each in found if each.code not in self._settings.off
        }
        since = self._changing_since
        self._changing_since = {}
        changes = []
        for key in dict.fromkeys((*self._active, *conditions)):
            condition = conditions.get(key)
            active = self._active.get(key)
            wanted = condition is not None and (condition.persists if active else condition.raises)
            at_once = condition is not None and condition.at_once
            if wanted == bool(active):
                if active and condition and at_once and condition.text != active.text:
                    changes.append(self._raise(condition, time))
                elif active and condition:  # the same alarm, for the reason that holds now
                    self._active[key] = replace(active, text=condition.text)
                continue
            started = min(since.get(key, time), time)  # the clock may have stepped back
            if time - started < self._settings.delay and not at_once:
                self._changing_since[key] = started
            elif active:
                changes.append(Alarm(*key, False, time, self._active.pop(key).text, _if_earlier(started, time)))
            elif condition:
                true_start = min((starts or {}).get(key, started), started)
                changes.append(self._raise(condition, time, _if_earlier(true_start, time)))
        return changes

    def _raise(self, condition: _Condition, time: float, since: float | None = None) -> Alarm:
        alarm = Alarm(condition.code, condition.subject, True, time, condition.text, since)
        self._active[alarm.code, alarm.subject] = alarm
        return alarm

    def _of_target(self, view: TargetView, time: float) -> Iterator[_Condition]:
        """Yield the conditions of one target's estimate and lab results."""
        name = view.name
        estimate = view.estimate
        result = view.last_result
        held = f"A lab result of {name}, {view.held[-1].value:g}, is held for review." if view.held else ""
        yield _Condition("lab_held", name, held, bool(held), bool(held), at_once=True)
        if view.rmse is not None and view.last_lab_rmse is not None and view.beats_last_lab is not None:
            text = f"The estimates of {name} are no better than its last lab result."
            close = view.rmse >= _BASELINE_CLEARS_AT * view.last_lab_rmse
            yield _Condition("no_better_than_baseline", name, text, not view.beats_last_lab, close)
        if estimate is None:
            return
        # A planned stop is no fault, and nobody samples a stopped plant.
        codes = {reason.code for reason in estimate.reasons}
        if codes & {"stopped", "settling"}:
            self._last_stopped[name] = time
        if estimate.status == "bad" and "stopped" not in codes:
            why = estimate.reasons[0].text if estimate.reasons else ""
            yield _Condition("estimate_bad", name, f"The estimate of {name} is bad. {why}".strip())
        if estimate.status != "bad" and (chance := estimate.out_of_spec) is not None:
            level = self._settings.chance
            text = f"{name} is likely to be out of specification."
            lasting = chance >= level - self._settings.dead_band
            yield _Condition("likely_out_of_spec", name, text, chance >= level, lasting)
        if result is None:
            return
        outside = result.side_of(estimate.spec) != 0
        text = f"The last lab result of {name}, {result.value_text}, is out of specification."
        yield _Condition("lab_out_of_spec", name, text, outside, outside, at_once=True)
        for overdue in (reason for reason in estimate.reasons if reason.code == "lab_overdue"):
            text = f"A lab result of {name} is overdue. {overdue.text}"
            running_for = time - self._last_stopped.get(name, -math.inf)
            yield _Condition("lab_overdue", name, text, raises=running_for > OVERDUE * (view.lab_interval or 0))


def _if_earlier(moment: float, time: float) -> float | None:
    return moment if moment < time else None


def _of_inputs(view: TargetView, unread_tags: Container[str]) -> Iterator[_Condition]:
    """Yield one condition that names all of a target's faulty inputs, unless the plant is stopped."""
    if view.estimate and any(reason.code == "stopped" for reason in view.estimate.reasons):
        return
    sentences = []
    for code, word in _TAG_FAULTS.items():
        tags = [tag for tag, fault in view.tag_faults.items() if fault.code == code and tag not in unread_tags]
        if tags:
            sentences.append(f"{word}: {join_names(tags)}.")
    if sentences:
        yield _Condition("tag_fault", view.name, " ".join([f"An input of {view.name} is faulty.", *sentences]))


def _of_problems(problems: Iterable[Reason]) -> Iterator[_Condition]:
    """Yield one condition for each code among the problems, so that many of a kind are no flood."""
    by_code: dict[str, list[str]] = {}
    for problem in problems:
        by_code.setdefault(problem.code, []).append(problem.text)
    for code, sentences in by_code.items():
        text = " ".join(sentences[:_MOST_SENTENCES])
        if further := len(sentences[_MOST_SENTENCES:]):
            text += f" And {pluralise(further, 'more problem')} of this kind."
        if code == "lab_rejected":
            yield _Condition("lab_rejected", "lab", text, at_once=True)
        elif code in _LOSSES:
            yield _Condition("data_lost", code, text, at_once=True)
        elif code != "output_down":  # each output has an alarm under its own name
            yield _Condition("gateway_fault", code, text)
