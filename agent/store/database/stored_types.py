"""This module defines the form in which records are stored, as MessagePack in the database and as JSON in the journal.

The names, order and defaults of these fields are the disk format. They are apart from those of `agent.records`, so
that a field can be renamed there without changing what is stored. A type here may only gain a field with a default.
"""

from typing import Literal

from msgspec import Struct

StoredOrigin = Literal["person", "file", "import", "tag", "undo"]


class StoredReason(Struct):
    code: str
    text: str


class StoredResult(Struct):
    target: str
    value: float
    sampled_at: float
    reported_at: float
    sampled_from: float | None = None
    qualifier: Literal["", "<", ">"] = ""
    state: Literal["entered", "accepted", "withdrawn"] = "entered"
    comment: str = ""


class StoredRevision(StoredResult):
    """A revision is stored as its result, with one more field."""

    origin: StoredOrigin | None = None  # release 0.1.0 stored none


class StoredSuspect(Struct):
    tag: str
    number: int  # the tag's position among the target's inputs, from 1
    since: float


class StoredEstimate(Struct):
    target: str
    time: float
    value: float | None
    lower: float | None
    upper: float | None
    status: Literal["good", "uncertain", "bad"]
    reasons: tuple[StoredReason, ...] = ()
    out_of_spec: float | None = None
    models: dict[str, float] = {}  # each model's own estimate
    spread: float | None = None
    forecast: float | None = None
    spec: tuple[float | None, float | None] = (None, None)
    suspects: tuple[StoredSuspect, ...] = ()


class StoredWindow(Struct, array_like=True):
    result: StoredResult  # the revision that was paired with this window
    layout: int  # an id in the table `layouts`
    lead: float
    grade: int
    obstacle: StoredReason | None
    values: bytes  # little-endian float32, not compressed because a restart reads thousands


class StoredEvent(Struct):
    kind: Literal["change", "exclude"]
    start: float
    end: float
    target: str | None = None
    comment: str = ""


class StoredAlarm(Struct, omit_defaults=True):
    code: str
    subject: str
    active: bool
    time: float
    text: str
    since: float | None = None


class StoredRun(Struct):
    """This records how one job went."""

    kind: str
    target: str
    started: float
    ended: float
    outcome: str
    detail: str = ""
    front: tuple[tuple[int, float], ...] = ()  # of a design: each network's neurons and error
