"""This module has the records that the store's queries give. Importing it does not import NumPy."""

import zlib
from enum import IntEnum
from typing import Literal

from msgspec import Struct

from agent.engine.target_view import TargetView
from agent.records import Alarm, Estimate, Event, LabResult, Pairing, PairingUse, Reason

Role = Literal["serving", "shadow", "previous", "retired"]
Origin = Literal["person", "file", "import", "tag", "undo"]  # by which way a revision came
PeriodKind = Literal["alarm", "fault"]


class PairingNeed(IntEnum):
    """This says what a stored result needs before it is paired. The numbers are stored.

    A need is stored in the same transaction as the change that causes it, so a crash loses none.
    """

    NOTHING = 0
    VERDICT = 1  # whether it is learned has to be decided again
    WINDOW = 2  # its window has to be cut again, and then it needs a verdict


class ColumnLayout(Struct, frozen=True, cache_hash=True):
    """A layout says what the columns of a stored array are. Its fields are part of the disk format."""

    tags: tuple[str, ...]
    binned: bool = False
    step: float = 0.0  # the bin, or the source's period; 0 for the rows of a file
    types: tuple[str, ...] = ()  # the device's own. These three are empty for values in plant units
    scales: tuple[float, ...] = ()
    offsets: tuple[float, ...] = ()


class Block(Struct, frozen=True):
    """A block holds consecutive scans or bins of one layout, compressed."""

    columns: ColumnLayout
    first: float  # the time of its first row
    last: float  # the time of its last row
    rows: int
    content: bytes


class Revision(Struct, frozen=True):
    """A revision is one line of a result's audit trail."""

    result: LabResult
    who: str
    at: float
    origin: Origin


class LabRow(Struct, frozen=True):
    """This is a lab result as it now stands, with who entered it and what became of it."""

    id: int  # stays the same through its revisions
    result: LabResult
    who: str
    at: float
    use: PairingUse | None  # None until it is paired, and for the results of a lab tag
    reason: Reason | None
    estimate: Estimate | None  # what was published when it was sampled

    @property
    def effective_use(self) -> PairingUse | None:
        """Give the result's use, which is `withdrawn` also for a withdrawn result that was never paired."""
        return "withdrawn" if self.result.state == "withdrawn" else self.use

    @property
    def version(self) -> str:
        """Give a short text that changes with each revision, by which an editor can tell that its copy is old."""
        return f"{zlib.crc32(repr((self.result, self.who, self.at)).encode()):08x}"


class ResultToPair(Struct, frozen=True):
    """This is a lab result with what was stored of its last pairing, and what it needs now."""

    result: LabResult  # as it now stands
    pairing: Pairing | None  # None where it never had a window, or that was pruned
    estimate: Estimate | None
    need: PairingNeed


class EventRow(Struct, frozen=True):
    """This is an event, with who entered it and when."""

    id: int
    event: Event
    who: str
    at: float
    key: str  # of its entry in the journal


class TrendPoint(Struct, frozen=True, array_like=True):
    """A point sums up the estimates and lab results of one step from `time`. A figure is None without any."""

    time: float
    value: float | None  # the mean of the estimates that were not bad
    low: float | None  # the lowest of those
    high: float | None  # the highest of those
    lower: float | None  # the widest reach of their intervals
    upper: float | None
    count: int  # of all estimates, of which the next three are parts
    uncertain: int
    bad: int
    stopped: int
    lab_low: float | None  # the lowest lab result that is not held
    lab_high: float | None


class Trend(Struct, frozen=True):
    """A trend has a target's estimates and lab results over a span, in few enough points to draw."""

    step: float  # 0: each point is one estimate or one lab result
    points: list[TrendPoint]  # oldest first; steps with nothing in them are left out


class Period(Struct, frozen=True):
    """A period is the time for which one alarm or one fault lasted. A fault is that of a tag or of a source."""

    kind: PeriodKind
    code: str
    subject: str
    start: float
    end: float | None  # None while it lasts
    text: str


class JobRun(Struct, frozen=True):
    """This records one run of a slow job, such as a tuning or a design."""

    kind: str
    target: str
    started: float
    ended: float
    outcome: str  # one word, such as "done" or "failed"
    detail: str = ""
    front: tuple[tuple[int, float], ...] = ()  # of a design: neurons and NRMSE


class InstalledBundle(Struct, frozen=True):
    """This is a bundle with its present role, and with who gave it that role and when."""

    target: str
    id: str
    name: str  # of the file that it came from
    network: str
    role: Role
    who: str
    at: float


class ImportRow(Struct, frozen=True):
    """This says who made an import, when, and from which files."""

    id: int
    who: str
    at: float
    what: str


class SourceHealth(Struct, frozen=True):
    """This says how a source's latest scan went."""

    time: float  # of its last scan
    since: float  # when it last went down or came up
    down: Reason | None
    tags: int
    bad: int  # how many of its tags are bad
    faults: dict[str, Reason]  # of the first hundred bad tags


class DiskStatus(Struct, frozen=True):
    """This says how much room the store takes and has, and what is wrong with it."""

    used: int  # bytes of the database, its ballast and the scheduled backups
    cap: int
    free: int  # on the file system
    total: int
    low: bool  # whether the disk is running out of room
    last_backup: float | None
    problems: tuple[Reason, ...]  # such as: not being stored, started from a backup, the backup failed


class Snapshot(Struct, frozen=True):
    """A snapshot is the gateway's state at `time`. The newest is saved in the store, for `status` to show."""

    time: float
    targets: dict[str, TargetView]
    sources: dict[str, SourceHealth]
    disk: DiskStatus
    alarms: tuple[Alarm, ...] = ()  # the active ones
    values: dict[str, float] = {}  # the targets' tags, in the newest bin
