"""This module finds which tags the published estimates named as faulty, and for how long."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping

from agent.reports.performance.report_contents import HOUR
from agent.reports.performance.report_figures import SensorHours
from agent.service.performance.published_estimates import EstimateState

FAULT_CODES = ("tag_missing", "tag_frozen", "tag_suspect")
# These two reasons are stored with their tags only in their sentences, as in "There is no reading of a, b and 2 more."
_LISTED_TAGS = re.compile(r"(?:: | reading of )(?P<names>.*?)(?P<more> and [\d,]+ more)?\.$")
_LISTING_CODES = ("tag_missing", "tag_frozen")


def faulty_tags(state: EstimateState, known_tags: Iterable[str]) -> dict[str, list[str]]:
    """List the tags that an estimate names under each of `FAULT_CODES`."""
    tags: dict[str, list[str]] = {code: [] for code in FAULT_CODES}
    tags["tag_suspect"] = [suspect.tag for suspect in state.suspects]
    for reason in state.reasons:
        if reason.code in _LISTING_CODES and (listed := _LISTED_TAGS.search(reason.text)):
            with_commas = "".join(f"{re.escape(tag)}|" for tag in known_tags if ", " in tag)
            tags[reason.code] = re.findall(f"({with_commas}.+?)(?:, |$)", listed["names"])
    return tags


def seconds_with_unnamed_tags(seconds: Mapping[EstimateState, float]) -> float:
    """Return for how long more tags were faulty than a reason's sentence names."""
    total = 0.0
    for state, time in seconds.items():
        lists = (_LISTED_TAGS.search(reason.text) for reason in state.reasons if reason.code in _LISTING_CODES)
        if any(listed and listed["more"] for listed in lists):
            total += time
    return total


def sensor_hours(seconds: Mapping[EstimateState, float], known_tags: Iterable[str]) -> list[SensorHours]:
    """Add up each tag's hours of faults. Those that cost most good time come first, and then the longest faulty."""
    totals: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for state, time in seconds.items():
        tags = faulty_tags(state, known_tags)
        columns = {**tags, "any": {tag for named in tags.values() for tag in named}}
        if state.status != "good":
            # With too few inputs left, each of those that are lost is to blame.
            lost = {*tags["tag_missing"], *tags["tag_frozen"]}
            columns["not_good"] = lost if state.gravest.code == "too_few_inputs" else tags.get(state.gravest.code, [])
        for column, named in columns.items():
            for tag in named:
                totals[tag][column] += time / HOUR
    sensors = [
        SensorHours(tag, own["any"], own["tag_missing"], own["tag_frozen"], own["tag_suspect"], own["not_good"])
        for tag, own in totals.items()
    ]
    return sorted(sensors, key=lambda sensor: (-sensor.not_good, -sensor.hours, sensor.tag))
