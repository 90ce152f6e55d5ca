"""This module words the messages. Each says which plant it is from, what happened, since when, and what to do."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal, NamedTuple

from msgspec import Struct

from agent.clock import format_duration
from agent.config.settings import PlantSettings
from agent.errors import printable
from agent.notifications.outbox import Notice
from agent.text import pluralise

_LONGEST_TEXT = 600  # characters of an alarm's text
_LONGEST_TITLE = 150  # characters


class Message(Struct, frozen=True):
    """A message is plain text. Its level is one of Apprise's, which some services show as a colour."""

    title: str
    body: str
    level: Literal["info", "warning", "success"]


class AlarmWords(NamedTuple):
    """These are an alarm's headline, in which `{}` stands for its subject, and what to do about it."""

    headline: str
    action: str


ALARM_WORDS = {
    "likely_out_of_spec": AlarmWords(
        "{} is likely out of specification", "Look at the process, and ask the lab for a sample."
    ),
    "lab_out_of_spec": AlarmWords(
        "the lab finds {} out of specification",
        "Follow the plant's procedure for such product. If the result is mistyped, correct it.",
    ),
    "lab_held": AlarmWords(
        "a lab result of {} needs review", "Accept, correct or withdraw it, on the page or with plantgate lab."
    ),
    "estimate_bad": AlarmWords(
        "the estimate of {} is bad", "Go by the lab, and not by the estimate. plantgate status gives every reason."
    ),
    "lab_overdue": AlarmWords(
        "a lab result of {} is overdue", "Ask the lab whether a sample was taken, and whether its result was sent."
    ),
    "no_better_than_baseline": AlarmWords(
        "the estimates of {} are no better than the lab's last result",
        "Go by the lab. Find out whether a sensor, the raw material or the lab's method has changed.",
    ),
    "source_down": AlarmWords(
        "the source {} is down", "Check the device and the network. plantgate probe tries it again."
    ),
    "disk_low": AlarmWords("the disk is nearly full", "Free some space on the gateway's disk."),
    "tag_fault": AlarmWords("an input of {} is faulty", "Have the instrument checked."),
    "lab_rejected": AlarmWords(
        "lab results were not taken in", "Mend the cause, and send them again. plantgate status gives the details."
    ),
    "output_down": AlarmWords(
        "the output {} is down", "Do not rely on what it last delivered. Check the receiver and the network."
    ),
    "data_lost": AlarmWords("data was lost", "Run plantgate doctor on the gateway."),
    "gateway_fault": AlarmWords("the gateway has a fault", "Run plantgate doctor on the gateway."),
}
_LABELS = {"raised": "Alarm", "reminder": "Still active", "cleared": "Cleared"}


def word_notices(notices: Sequence[Notice], plant: PlantSettings) -> Message:
    """Word one message that carries all these notices, oldest first.

    Apprise does not escape a title, so the title holds only our own words and the names in the config.
    """
    title = f"{plant.name}: {_heading(notices[-1])}"[:_LONGEST_TITLE]
    if len(notices) > 1:
        title += f" (and {pluralise(len(notices) - 1, 'earlier notice')})"
    paragraphs = [f"Plant: {printable(plant.name)}", *(_paragraph(notice, plant) for notice in notices)]
    is_all_clear = all(notice.kind == "cleared" for notice in notices)
    return Message(printable(title), "\n\n".join(paragraphs), "success" if is_all_clear else "warning")


def word_test(route_name: str, plant: PlantSettings, now: float) -> Message:
    """Word the message of `plantgate notify test`."""
    lines = [
        f"Plant: {plant.name}",
        f"This is a test of the route {route_name}, sent at {_local_time(now, plant)}.",
        "What to do: Nothing. Alarms will reach you in the same way.",
    ]
    return Message(printable(f"{plant.name}: Test message"), "\n".join(map(printable, lines)), "info")


def _heading(notice: Notice) -> str:
    return f"{_LABELS[notice.kind]}: {ALARM_WORDS[notice.alarm.code].headline.format(notice.alarm.subject)}"


def _paragraph(notice: Notice, plant: PlantSettings) -> str:
    alarm = notice.alarm
    text = alarm.text if len(alarm.text) <= _LONGEST_TEXT else f"{alarm.text[:_LONGEST_TEXT]}..."
    since = _local_time(alarm.true_time, plant)
    if notice.kind == "cleared":
        lasted = format_duration(max(notice.time - alarm.true_time, 0))
        details = [f"It was: {text}", f"From {since} until {_local_time(notice.time, plant)}, for {lasted}."]
    else:
        details = [text, f"Since {since}.", f"What to do: {ALARM_WORDS[alarm.code].action}"]
    return "\n".join(map(printable, [f"{_heading(notice)} ({alarm.code})", *details]))


def _local_time(moment: float, plant: PlantSettings) -> str:
    """Format a time with its zone, since the reader may be far from the plant."""
    return f"{datetime.fromtimestamp(moment, plant.zone):%Y-%m-%d %H:%M %Z}"
