"""This module defines the status document, which `plantgate status`, the page, `/api/status` and `/metrics` show.

The field names are the JSON format. This module does not import NumPy, so that `status` starts quickly.
"""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from agent.engine.target_view import BundleScore, Influence, ModelScore, SisterView
from agent.records import Reason, Status


class Vitals(Struct, frozen=True):
    """These are the facts that only the running daemon knows. It saves them in the store under `daemon`."""

    next_redesign: float | None = None
    job: str = ""  # the slow job under way, in words
    missed: dict[str, int] = {}  # scans, by source


class PageState(Struct, frozen=True):
    """This says where the web page is served, or why it is not. It is saved in the store under `page`."""

    url: str | None = None
    problem: str | None = None


class LabResultSummary(Struct, frozen=True):
    """This is a lab result as the status shows it."""

    value: float
    qualifier: str
    sampled_at: datetime
    reported_at: datetime


class DesignRun(Struct, frozen=True):
    """This says how one run of the RBF designer ended."""

    target: str
    started: datetime
    seconds: float
    outcome: str
    detail: str

    @property
    def needs_attention(self) -> bool:
        """Say whether the run gave no network, so that someone should look at why."""
        return self.outcome in ("failed", "skipped")


class TargetState(Struct, frozen=True, kw_only=True):
    """This is one target's estimate, accuracy and models.

    An estimate that is not current is `bad`, and has no values.
    """

    units: str
    estimate: float | None = None
    lower: float | None = None
    upper: float | None = None
    forecast: float | None = None
    out_of_spec: float | None = None
    status: Status
    reasons: tuple[Reason, ...]  # a good estimate may have some too
    suspect_since: dict[str, datetime] = {}  # when each suspect input went wrong
    time: datetime | None = None
    age: float | None = None
    spec: tuple[float | None, float | None]
    lead: float
    recent: tuple[float | None, ...] = ()  # even steps over the last hours, oldest first
    last_result: LabResultSummary | None = None
    held: tuple[LabResultSummary, ...] = ()
    analyser_drift: float | None = None  # how far above the lab its analyser reads
    learned: int = 0
    scored: int = 0
    rmse: float | None = None
    last_lab_rmse: float | None = None
    coverage: float | None = None
    beats_last_lab: bool | None = None
    models: tuple[ModelScore, ...] = ()
    bundles: tuple[BundleScore, ...] = ()
    sister: SisterView | None = None
    influences: tuple[Influence, ...] = ()
    front: tuple[tuple[int, float], ...] = ()
    neurons: int | None = None
    design: DesignRun | None = None  # the target's last design


class SourceState(Struct, frozen=True):
    """This is the health of one source, with counts of its tags, bad tags and missed scans."""

    status: Literal["up", "down", "unknown"]
    reason: Reason | None = None
    since: datetime | None = None
    tags: int = 0
    bad: int = 0
    missed: int = 0


class DesignerState(Struct, frozen=True):
    """This gives the last and the next design, and the slow job that is under way."""

    last: DesignRun | None = None  # of any target
    next: datetime | None = None
    job: str = ""


class DiskState(Struct, frozen=True):
    """This gives the store's size, its limit and the disk's free space, in bytes."""

    used: int
    cap: int
    free: int
    low: bool
    last_backup: datetime | None


class ActiveAlarm(Struct, frozen=True):
    code: str
    subject: str
    since: datetime
    text: str


class Overview(Struct, frozen=True, kw_only=True):
    """An overview is the whole status of a gateway at one time."""

    plant: str
    timezone: str
    time: datetime
    daemon: Literal["running", "stalled", "stopped"]
    ok: bool  # the daemon is running, no target is bad, and no output is down
    simulated: bool
    page: str | None = None
    targets: dict[str, TargetState]
    alarms: tuple[ActiveAlarm, ...] = ()
    sources: dict[str, SourceState]
    bad_tags: dict[str, Reason] = {}
    bad_since: dict[str, datetime] = {}  # when each of those went wrong
    designer: DesignerState = DesignerState()
    disk: DiskState | None = None
    problems: tuple[str, ...] = ()  # what the gateway has lost, rejected or cannot deliver
    problem_counts: dict[str, int] = {}  # how many of them have each code

    @property
    def problems_without_alarm(self) -> list[str]:
        """List the problems that no active alarm states, so that a screen says each thing once."""
        return [problem for problem in self.problems if not any(problem in alarm.text for alarm in self.alarms)]
