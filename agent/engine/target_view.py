"""This module holds the records in which the engine shows a target. Importing it does not import NumPy."""

from msgspec import Struct

from agent.records import Estimate, LabResult, Reason

LAST_LAB = "last_lab"
LINEAR = "linear"
BASELINES = (LAST_LAB, LINEAR)
SISTER = "sister"  # the model that was taken from a sister plant
OWN_BLEND = "own_blend"  # what the estimate would be without that model
TAKEN_OVER_AT = 300  # learned results, from which on a target no longer uses its sister


class ModelScore(Struct, frozen=True):
    """One model's recent error, and its weight in the blend."""

    name: str
    rmse: float | None  # over the recent scored results
    scored: int
    weight: float


class BundleScore(Struct, frozen=True):
    """A bundle's error on the results sampled after the training of both the serving and the shadow bundle."""

    id: str
    serving: bool
    rmse: float | None
    scored: int


class SisterView(Struct, frozen=True):
    """What a target took from a sister plant, and how much its estimate leans on that."""

    origin: str  # the file that it was read from
    kind: str  # "results" or "bundle"
    results: int  # how many of the sister's lab results it rests on
    tags: tuple[str, ...]  # the inputs that both plants have
    share: float = 0.0  # of the estimate
    scored: int = 0  # how many of this plant's results it has estimated


class Influence(Struct, frozen=True):
    """How much one input matters to the estimate, and when."""

    tag: str
    share: float  # of the relevance of all inputs
    delay: float  # seconds from the tag to the sample, where it matters most
    effect: float  # how far its departure from usual moves the present estimate


class TargetView(Struct, frozen=True):
    """All that the status, the page and the alarms need to know of one target."""

    name: str
    units: str
    estimate: Estimate | None  # the latest
    last_result: LabResult | None
    lab_interval: float | None  # the usual seconds between results
    learned: int
    held: tuple[LabResult, ...]  # waiting for review
    scored: int  # how many recent results the next four figures rest on
    rmse: float | None
    last_lab_rmse: float | None
    coverage: float | None
    beats_last_lab: bool | None  # None until enough results are scored
    models: tuple[ModelScore, ...]
    bundles: tuple[BundleScore, ...]
    influences: tuple[Influence, ...]  # most relevant first
    tag_faults: dict[str, Reason]
    front: tuple[tuple[int, float], ...]  # the designer's last: neurons and NRMSE
    neurons: int | None  # of the serving RBF network
    suspect_since: dict[str, float] = {}  # when each suspect input went wrong
    failed_models: dict[str, str] = {}  # the error that put each out of the blend
    sister: SisterView | None = None
