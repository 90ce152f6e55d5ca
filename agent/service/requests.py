"""This module defines the requests that the service answers, and their replies. It does not import NumPy."""

from typing import ClassVar, Generic, Literal, TypeVar

from msgspec import Struct

from agent.advice.answer_types import Advice
from agent.records import Event, LabResult
from agent.store.rows import Block, EventRow, ImportRow, InstalledBundle, LabRow
from agent.store.sisters import StoredSister

Reply = TypeVar("Reply")


class Request(Struct, Generic[Reply], frozen=True, tag=True):
    """This is the base of every request. Its type parameter is the type of the reply."""

    changes: ClassVar[bool] = True  # whether it can change what `status` shows


class ResultCounts(Struct, frozen=True):
    """This counts a batch of lab results by what became of them."""

    new: int = 0
    revised: int = 0
    known: int = 0  # stored already, and left as they were
    overruled: tuple[int, ...] = ()  # the numbers of the results whose correction outranks a value that is new


class AddResult(Request[LabRow], frozen=True):
    """This adds one result. Repeating it changes nothing, and another value for the same sample is refused."""

    result: LabResult
    who: str


class AddResults(Request[ResultCounts], frozen=True):
    """These results are stored all or none. Each revises what its sample has, unless a person has corrected that."""

    results: list[LabResult]
    who: str
    origin: Literal["file", "import", "tag"] = "file"


class CorrectResult(Request[LabRow], frozen=True):
    """This changes a result's value, its time sampled or its comment. What is None stays as it was."""

    id: int
    who: str
    value: float | None = None
    qualifier: Literal["", "<", ">"] = ""
    sampled_at: float | None = None  # the result at the wrong time is withdrawn
    comment: str | None = None
    version: str | None = None  # if given, the request is refused unless the result still has this version


class MarkResult(Request[LabRow], frozen=True):
    """This withdraws a result, or accepts one that is held for review."""

    id: int
    state: Literal["accepted", "withdrawn"]
    who: str
    comment: str | None = None  # None: as it was
    version: str | None = None  # as in CorrectResult


class AddEvent(Request[EventRow], frozen=True):
    """This records a change to the plant, or a span to exclude from learning."""

    event: Event
    who: str


class CancelEvent(Request[EventRow], frozen=True):
    """This takes back an event."""

    id: int
    who: str


class BeginImport(Request[int], frozen=True):
    """This starts an import, and the reply is its number. Nothing of it is seen before `FinishImport`."""

    who: str
    what: str


class ImportBlocks(Request[None], frozen=True):
    """This adds blocks of readings to an import that has begun."""

    changes = False
    number: int
    blocks: list[Block]


class FinishImport(Request[ResultCounts], frozen=True):
    """This adds an import's lab results, and makes the whole import visible."""

    number: int
    results: list[LabResult]
    who: str


class DropImport(Request[None], frozen=True):
    """This discards an import that will not be finished."""

    number: int


class LastImport(Request[ImportRow], frozen=True):
    """The reply is the import that an undo would take back."""

    changes = False


class UndoImport(Request[ImportRow], frozen=True):
    """This takes back the last import that is not undone. It is refused if that is not the one expected."""

    who: str
    expected: ImportRow | None = None


class FillGap(Request[None], frozen=True):
    """This adds readings that an outage has missed, and the lab results that they carry. It is not an import."""

    blocks: list[Block]
    results: list[LabResult]
    resumed_by: float  # the source was being scanned again by this time


class PairBatch(Request[int], frozen=True):
    """This pairs a short batch of the results that are waiting. The reply is how many still are."""

    changes = False


class InstallBundle(Request[InstalledBundle], frozen=True):
    """This installs a bundle, which the sender has already tried in a child process."""

    target: str
    name: str
    content: bytes
    who: str


class PromoteBundle(Request[InstalledBundle], frozen=True):
    """This makes a target's shadow bundle the serving one."""

    target: str
    who: str


class RollBackBundle(Request[InstalledBundle | None], frozen=True):
    """This takes the serving bundle out of use. The reply is the bundle that serves afterwards."""

    target: str
    who: str


class AddSister(Request[None], frozen=True):
    """This gives a target what the sender has taken from a sister plant, in place of any earlier sister."""

    target: str
    sister: StoredSister
    who: str


class DropSister(Request[str], frozen=True):
    """This deletes what a target took from its sister. The reply says where that came from."""

    target: str


class WhatIf(Request[Advice], frozen=True):
    """This asks what a target would be with some inputs at other values."""

    changes: ClassVar[bool] = False
    target: str
    settings: dict[str, float]


class Advise(Request[Advice], frozen=True):
    """This asks which settings would bring a target to its aim."""

    changes: ClassVar[bool] = False
    target: str


class Reload(Request[str], frozen=True):
    """This has a running daemon read its config again. The reply is a message for the user."""


class Redesign(Request[str], frozen=True):
    """This has a running daemon redesign one target or all. The reply is a message for the user."""

    target: str | None = None


class RunningConfig(Request[bytes | None], frozen=True):
    """This asks a running daemon for its packed config. The reply is None unless it was started with this file."""

    path: bytes
