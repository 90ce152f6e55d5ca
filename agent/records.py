"""This module defines the plain records that pass between the layers.

Their field names are stored and shown as JSON, so they are part of those formats.
Importing this module does not import NumPy, so that `plantgate status` starts fast.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from msgspec import Struct

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Array: TypeAlias = NDArray[Any]
else:
    Array = Any

Status = Literal["good", "uncertain", "bad"]
Spec = tuple[float | None, float | None]  # a specification's lower and upper limit; None is no limit

LONGEST_COMPOSITE = 7 * 86400  # seconds over which one composite sample may be collected


class Reason(Struct, frozen=True):
    """A reason explains a state twice: as a stable code for programs, and as a plain sentence for people."""

    code: str
    text: str


@dataclass(frozen=True)
class Readings:
    """This is a block of readings in plant units, oldest first, in which NaN is a gap.

    Bins have this shape too: a row is then one bin's means, stamped with the time of its newest reading.
    """

    times: Array  # (rows,) float64
    tags: tuple[str, ...]
    values: Array  # (rows, tags)


@dataclass(frozen=True)
class ScanLayout:
    """A scan layout describes the columns of one source's scans. A reading is `raw * scale + offset`."""

    tags: tuple[str, ...]
    types: tuple[str, ...]  # the data types on the device, as NumPy names them
    scales: Array  # (tags,)
    offsets: Array  # (tags,)


@dataclass(frozen=True)
class Scan:
    """A scan is one pass over a source's tags. A pass that failed is still a scan, with every tag a gap."""

    source: str
    time: float
    layout: ScanLayout
    raw: Array  # (tags,) float64, before scale and offset; NaN where the tag is bad
    faults: dict[str, Reason]  # why a tag is bad
    down: Reason | None = None  # why the whole source could not be read
    missed: int = 0  # periods that went by without a scan, since the one before
    took: float = 0.0  # how long the scan took, in real seconds

    @property
    def values(self) -> Array:
        """Return the readings in plant units."""
        values: Array = self.raw * self.layout.scales + self.layout.offsets
        return values


class LabResult(Struct, frozen=True):
    """This is one revision of a lab result.

    Its target and its time sampled identify the result. The target may also be a lab tag.
    """

    target: str
    value: float
    sampled_at: float
    reported_at: float
    sampled_from: float | None = None  # a composite's span runs from here to `sampled_at`
    qualifier: Literal["", "<", ">"] = ""  # set where the value is only a limit, as in <0.1
    state: Literal["entered", "accepted", "withdrawn"] = "entered"  # accepted: a person has vouched for it
    comment: str = ""

    @property
    def value_text(self) -> str:
        """Return the value as people read it, such as `1.25` or `<0.1`."""
        return f"{self.qualifier}{self.value:g}"

    def side_of(self, spec: Spec) -> int:
        """Return -1 if the result is known to be below the specification, 1 if above it, and otherwise 0."""
        return side_of_spec(self.value, self.qualifier, spec)


def side_of_spec(value: float, qualifier: str, spec: Spec) -> int:
    """Place a lab value as `LabResult.side_of` does. `<2` is not known to be above 1.5, but `<0.5` is below 0.5."""
    low, high = spec
    if low is not None and qualifier != ">" and (value <= low if qualifier else value < low):
        return -1
    if high is not None and qualifier != "<" and (value >= high if qualifier else value > high):
        return 1
    return 0


class Suspect(Struct, frozen=True):
    """A suspect is an input whose readings still change, but have not been trusted `since` a time."""

    tag: str
    number: int  # its position among the target's inputs, from 1, for outputs that carry no text
    since: float


class Estimate(Struct, frozen=True):
    """An estimate says what the lab would find in a sample taken at `time`.

    It has no value until the target's first lab result.
    """

    target: str
    time: float
    value: float | None
    lower: float | None  # `lower` and `upper` bound the 90% prediction interval
    upper: float | None
    status: Status
    reasons: tuple[Reason, ...] = ()  # the most serious first; a good estimate may have some too
    out_of_spec: float | None = None  # the probability that the result would be outside `spec`
    models: dict[str, float] = {}  # each model's and baseline's own estimate
    spread: float | None = None  # the models' own uncertainty, which past errors scale into the interval
    forecast: float | None = None  # for a sample taken the target's `lead` later
    spec: Spec = (None, None)  # the current grade's limits
    suspects: tuple[Suspect, ...] = ()  # the earliest first

    @property
    def is_replayed(self) -> bool:
        """This is true if the estimate was worked out afterwards, from imported history, and so never published."""
        return any(reason.code == "replayed" for reason in self.reasons)


@dataclass(frozen=True)
class Window:
    """A window holds the cleaned bins from which one estimate is made."""

    tags: tuple[str, ...]
    values: Array  # (steps, tags) float32, oldest first; NaN is a gap
    bin: float  # the length of one bin, in seconds
    lead: float  # the target's `lead`, in seconds
    grade: int = 0  # the product grade that was being made
    obstacle: Reason | None = None  # why nothing can be learned from it: a stop, or a gap


# This says what became of a lab result. "held" means that it is held for review.
PairingUse = Literal["learned", "held", "unlearned", "withdrawn"]


@dataclass(frozen=True)
class Pairing:
    """A pairing joins a lab result to the window and estimate of its time sampled, and says how it was used."""

    result: LabResult
    window: Window
    estimate: Estimate | None  # None for history, which had no estimate at the time
    use: PairingUse = "learned"
    reason: Reason | None = None  # why it is not learned

    @property
    def in_stop(self) -> bool:
        """Tell whether the result is not learned because the plant was stopped."""
        return self.reason is not None and self.reason.code == "stopped"


class Event(Struct, frozen=True):
    """An event records a `change` of sensor or lab method at `start`, or a span to `exclude` from learning."""

    kind: Literal["change", "exclude"]
    start: float
    end: float
    target: str | None = None  # None: every target
    comment: str = ""

    def covers(self, result: LabResult) -> bool:
        """Tell whether the result's sample, or any part of a composite sample, was taken during the event."""
        return self.start <= result.sampled_at and (result.sampled_from or result.sampled_at) <= self.end


class Alarm(Struct, frozen=True, omit_defaults=True):
    """This records that an alarm was raised or cleared.

    Its code and its subject identify the alarm. The subject is a target, a source or `disk`.
    """

    code: str
    subject: str
    active: bool
    time: float
    text: str
    since: float | None = None  # when its cause began, or ended if it is cleared, where that was before `time`

    @property
    def true_time(self) -> float:
        """This is when the alarm's cause began or ended, without the delay that it took to be sure."""
        return self.time if self.since is None else self.since
