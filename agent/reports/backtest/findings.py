"""This module defines the data that a backtest hands to its report."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, tzinfo

from agent.records import Array, Estimate, LabResult, PairingUse, Reason, Spec
from agent.reports.formatting import limits


@dataclass(frozen=True)
class Outcome:
    """An outcome is one lab result with its estimate. It is a pairing without the window, which saves memory."""

    result: LabResult
    estimate: Estimate | None  # as the plant would have seen it when the sample was taken
    use: PairingUse = "learned"
    reason: Reason | None = None  # why it is not learned

    @property
    def usable_estimate(self) -> tuple[float | None, float | None, float | None]:
        """Return the estimate's value and the ends of its interval, each None if the estimate is bad."""
        if self.estimate is None or self.estimate.status == "bad":
            return None, None, None
        return self.estimate.value, self.estimate.lower, self.estimate.upper


@dataclass(frozen=True)
class BundleFindings:
    """This is what a gateway would have published with one bundle installed."""

    name: str  # under which the bundle's own estimates are among each outcome's models
    description: str  # from its manifest
    blend: Mapping[float, float]  # by the time sampled, for at least the samples after its training


@dataclass(frozen=True)
class BacktestFindings:
    """These are the outcomes of a backtest of one target, with all else that its report shows."""

    target: str
    outcomes: Sequence[Outcome]  # in the order sampled
    units: str = ""
    spec: tuple[float, float] | None = None
    zone: tzinfo = UTC
    tags: tuple[str, ...] = ()
    relevance: Array | None = None  # (steps, tags), oldest step first; None before the first tuning
    unsupported_tags: Collection[str] = ()  # those that the results do not show to matter
    bin: float = 60.0
    lead: float = 0.0
    notes: Sequence[str] = ()  # what was understood of the files, and left out of them
    leaks: Sequence[str] = ()  # the notes which say that something gives the lab's results away
    left_out: Mapping[str, Mapping[str, int]] = field(default_factory=dict)  # readings, by reason in words, then tag
    bins: int = 0  # how many were replayed, outside stops
    gaps: Sequence[tuple[float, float]] = ()  # spans without any reading
    stops: Sequence[tuple[float, float]] = ()
    stops_inferred: bool = False  # there was no `running` rule
    shift: str = ""  # a sentence, if moving the lab's times by whole hours fits better
    bundles: Sequence[BundleFindings] = ()  # the outcomes' estimates were made with the first
    blend_without_bundle: Mapping[float, float] = field(default_factory=dict)  # as `BundleFindings.blend`

    def spec_of(self, outcome: Outcome) -> Spec:
        """Return the specification of the grade that was being made when the outcome's sample was taken."""
        return outcome.estimate.spec if outcome.estimate else limits(self.spec)
