"""This module checks the lab results, events, names and comments that users give, whichever way they arrive."""

import difflib
from collections.abc import Iterable

from agent.clock import format_duration, format_local
from agent.config import Config
from agent.config.tags import LAB
from agent.errors import InputError, printable
from agent.records import LONGEST_COMPOSITE, Event, LabResult

EARLIEST = 0.0  # the year 1970
LATEST = 7.3e9  # the year 2200
LARGEST = 1e30  # the magnitude of a value
CLOCK_TOLERANCE = 60  # seconds by which a lab's clock may be ahead of ours
LONGEST_TEXT = 500  # characters


def lab_names(config: Config) -> list[str]:
    """List the names for which lab results can be entered: the targets and the lab tags."""
    return [*config.targets, *(name for name, tag in config.tags.items() if tag.source == LAB)]


def takes_results(config: Config, name: str) -> bool:
    """Tell whether a name is a target or a lab tag."""
    return name in config.targets or (name in config.tags and config.tags[name].source == LAB)


def check_name(name: str, known: Iterable[str]) -> None:
    """Raise InputError, with the nearest known name as a hint, unless the name is known."""
    known = list(known)
    if name not in known:
        near = difflib.get_close_matches(name[:100], known, 1)
        hint = f'Did you mean "{near[0]}"?' if near else f"The config has: {', '.join(known) or 'none'}."
        raise InputError(f'There is no target "{printable(name[:100])}". {hint}')


def resolve_target(config: Config, name: str | None) -> str:
    """Return the target that is named, or the config's only target if none is."""
    if name is None and len(config.targets) != 1:
        raise InputError(f"Say which target, with --target. The config has: {', '.join(config.targets) or 'none'}.")
    name = name or next(iter(config.targets), "")
    check_name(name, config.targets)
    return name


def unknown_result_error(number: int) -> InputError:
    return InputError(f"There is no result {number}. `plantgate lab list` shows their numbers.")


def zone_hint(config: Config) -> str:
    """Say what to check when a time lies in the future."""
    return f"Check the date, the clock, and plant.timezone, which is {config.plant.timezone or 'not set'}"


def check_result(result: LabResult, config: Config, now: float) -> None:
    """Raise InputError unless the result's name, value and times are possible."""
    if not takes_results(config, result.target):
        check_name(result.target, lab_names(config))
    check_text(result.comment)
    _check_times(result.sampled_at, result.reported_at)
    target = config.targets.get(result.target)
    lowest, highest = target.range if target and target.range else (-LARGEST, LARGEST)
    if not abs(result.value) <= LARGEST and result.state != "withdrawn":
        problem = f"is {result.value:g}, which is no measurement. Enter a number"
    elif result.state != "withdrawn" and not lowest <= result.value <= highest:
        problem = f"is {result.qualifier}{result.value:g}, outside its range of {lowest:g} to {highest:g}. Check both"
    elif result.sampled_at > now + CLOCK_TOLERANCE:
        problem = (
            f"is in the future: it is {format_local(now, config.plant.zone)} here. {zone_hint(config)}. "
            "A lab's file can have its own zone, by lab.timezone or `plantgate import --timezone`"
        )
    elif result.reported_at < result.sampled_at - CLOCK_TOLERANCE:
        problem = "was reported before that. Check both times"
    elif result.sampled_from is not None and not 0 < result.sampled_at - result.sampled_from <= LONGEST_COMPOSITE:
        problem = f"is a composite, so it must start before that, by at most {format_duration(LONGEST_COMPOSITE)}"
    else:
        return
    raise InputError(
        f"The result of {result.target} sampled at {format_local(result.sampled_at, config.plant.zone)} {problem}."
    )


def check_event(event: Event, config: Config, now: float) -> None:
    """Raise InputError unless the event's target and times are possible."""
    if event.target is not None:
        check_name(event.target, config.targets)
    check_text(event.comment)
    _check_times(event.start, event.end)
    if event.kind == "change" and event.start > now + CLOCK_TOLERANCE:
        when = format_local(event.start, config.plant.zone)
        raise InputError(f"{when} is in the future. Record a change once it is made. {zone_hint(config)}.")
    if event.end < event.start:
        start, end = (format_local(time, config.plant.zone) for time in (event.start, event.end))
        raise InputError(f"The span ends at {end}, before it starts at {start}. Give both times with their dates.")


def check_text(text: str) -> None:
    """Raise InputError if a comment or a name is too long."""
    if len(text) > LONGEST_TEXT:
        raise InputError(f"A comment or a name may have at most {LONGEST_TEXT} characters. Shorten it.")


def _check_times(*times: float) -> None:
    if not all(EARLIEST <= time <= LATEST for time in times):
        raise InputError("A time is not between the years 1970 and 2200. Check the date.")
