"""This module words the parts of the status document that the terminal and the page both show."""

from datetime import datetime
from zoneinfo import ZoneInfo

from agent.clock import format_duration, format_local
from agent.engine.target_view import TAKEN_OVER_AT, Influence
from agent.reports.formatting import number, percent
from agent.reports.status.overview import DesignRun, Overview, SourceState, TargetState
from agent.text import pluralise

DAEMON_WARNINGS = {
    "stopped": "THE DAEMON IS NOT RUNNING: there are no estimates.",
    "stalled": "THE DAEMON IS NOT KEEPING UP: nothing here is current.",
}
URGENT_ALARMS = ("likely_out_of_spec", "lab_out_of_spec", "estimate_bad", "source_down")
SIGNS = {"good": "", "uncertain": "▲ ", "bad": "■ "}


def format_time(overview: Overview, moment: datetime) -> str:
    """Format a time in the plant's zone, with the date only if that is not today's."""
    then, now = (format_local(time.timestamp(), ZoneInfo(overview.timezone)) for time in (moment, overview.time))
    return then[11:] if then[:10] == now[:10] else then


def format_value(target: TargetState, value: float | None) -> str:
    """Format a value of the target with no more digits than its interval supports."""
    if target.lower is None or target.upper is None:
        return number(value)
    return number(value, (target.upper - target.lower) / 2)


def spec_breach(target: TargetState) -> str:
    """Say whether the estimate is above or below specification. Its status tells only whether to trust it."""
    low, high = target.spec
    value = target.estimate
    if value is not None and high is not None and value > high:
        return "above spec"
    return "below spec" if value is not None and low is not None and value < low else ""


def reason_mark(target: TargetState) -> str:
    """Return what goes before each of a target's reasons. Those of a good estimate are notes, and not warnings."""
    return "Note: " if target.status == "good" else SIGNS[target.status]


def tag_fault(overview: Overview, tag: str) -> str:
    """Say what is wrong with one of the bad tags, and since when."""
    text = overview.bad_tags[tag].text
    starts = [target.suspect_since[tag] for target in overview.targets.values() if tag in target.suspect_since]
    if tag in overview.bad_since:
        starts.append(overview.bad_since[tag])
    return f"{text.rstrip('.')}. Since {format_time(overview, min(starts))}." if starts else text


def ranked_influences(target: TargetState) -> list[Influence]:
    """List the tags' influences on the estimate, largest first."""
    return sorted(target.influences, key=lambda influence: -abs(influence.effect))


def accuracy(target: TargetState) -> str:
    """Compare the recent error of the estimates with that of the last lab result."""
    if target.rmse is None or target.last_lab_rmse is None:
        return "No lab result is scored yet."
    count = pluralise(target.scored, "result")
    last_lab_rmse = number(target.last_lab_rmse)
    if target.beats_last_lab is False:
        return f"No better than the last lab result: error {number(target.rmse)} against {last_lab_rmse}."
    return f"Error {number(target.rmse)} over {count}; the last lab result's {last_lab_rmse}."


def sister(target: TargetState) -> str:
    """Say which sister plant the target started from, and how much it leans on that. It is empty if there is none."""
    if target.sister is None:
        return ""
    if target.learned >= TAKEN_OVER_AT:
        return f"Sister {target.sister.origin} is no longer used: this plant's results have taken over."
    tried = pluralise(target.sister.scored, "result")
    return f"Sister {target.sister.origin} has {percent(target.sister.share)} of the weight, after {tried} here."


def source_health(overview: Overview, source: SourceState) -> str:
    """Say whether a source is up, and what is wrong with it."""
    if source.reason and source.since:
        return f"DOWN since {format_time(overview, source.since)}. {source.reason.text}"
    if source.status == "unknown":
        return "not being read"
    bad = f", {source.bad:,} bad" if source.bad else ""
    missed = f", {pluralise(source.missed, 'scan')} missed" if source.missed else ""
    return f"up, {pluralise(source.tags, 'tag')}{bad}{missed}"


def last_design(overview: Overview, run: DesignRun | None) -> str:
    """Say how and when a design ended."""
    if run is None:
        return "none yet"
    return f"{run.outcome} {format_time(overview, run.started)}" + (
        f" ({run.detail.rstrip('.')})" if run.detail else ""
    )


def next_design(overview: Overview) -> str:
    """Say when the next design is due, and which slow job is under way."""
    state = overview.designer
    following = f"Next redesign {format_time(overview, state.next)}." if state.next else "No redesign is scheduled."
    return following + (f" Under way: {state.job}." if state.job else "")


def disk_usage(overview: Overview) -> str:
    """Say how full the store is, and when it was last backed up."""
    state = overview.disk
    if state is None:
        return "Nothing is stored yet."
    age = state.last_backup and format_duration((overview.time - state.last_backup).total_seconds())
    used, cap, free = map(_format_bytes, (state.used, state.cap, state.free))
    warning = "LOW: " if state.low else ""
    space = f"{warning}{used} used of {cap}, {free} free."
    backup = f"Backed up {age} ago." if age else "No scheduled backup yet."
    return f"{space} {backup}"


def _format_bytes(count: int) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:.0f} MB"
