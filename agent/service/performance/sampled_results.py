"""This module reads lab results with what held when each was sampled: grade, specification and published estimate."""

from dataclasses import dataclass

from agent.config.targets import Target
from agent.records import Estimate, LabResult, Reason, Spec
from agent.reports.excursions.excursion_matching import describes_product
from agent.reports.formatting import limits
from agent.store.queries import StoreQueries
from agent.store.rows import LabRow


@dataclass(frozen=True)
class SampledResult:
    """This is a lab result as it now stands, with what held when it was sampled."""

    result: LabResult
    use: str  # learned, held, unlearned, withdrawn, or waiting to be paired
    reason: Reason | None  # why it is not learned
    grade: int | None  # None if the target has no grade tag, or that was not read
    spec: Spec
    estimate: Estimate | None  # as it was published; never one that was replayed afterwards

    @property
    def is_out_of_spec(self) -> bool:
        return self.result.side_of(self.spec) != 0

    @property
    def why_not_scored(self) -> str | None:
        """Return the code of why the result cannot be compared with a published estimate, or None if it can."""
        if self.use == "withdrawn":
            return "withdrawn"
        if self.reason and not describes_product(self.reason):
            return self.reason.code
        if self.estimate is None:
            return "no_estimate"
        if self.estimate.status == "bad":
            return "bad_estimate"
        return "limit" if self.result.qualifier else None


def read_results(store: StoreQueries, name: str, target: Target, start: float, end: float) -> list[SampledResult]:
    """List the results that were sampled in a span, withdrawn ones too, in the order sampled."""
    grades = store.result_grades(name, start, end) if target.grade else {}
    return [_sampled_result(row, grades.get(row.id), target) for row in store.results(name, start, end)]


def _sampled_result(row: LabRow, grade: int | None, target: Target) -> SampledResult:
    estimate = row.estimate
    if estimate and any(reason.code == "replayed" for reason in estimate.reasons):
        estimate = None
    # A window without any reading of the grade is stored with grade 0.
    if grade == 0 and row.use != "learned" and (estimate is None or estimate.status == "bad"):
        grade = None
    # Pruning a result's window takes its grade, but a usable estimate still has that grade's limits.
    if target.grade_specs and grade is None and (estimate is None or estimate.status == "bad"):
        spec = _widest_spec(target)
    elif estimate:
        spec = estimate.spec
    else:
        spec = limits(target.spec_for(grade or 0))
    return SampledResult(row.result, row.effective_use or "waiting", row.reason, grade, spec, estimate)


def _widest_spec(target: Target) -> Spec:
    """Return the limits beyond which a result is out of specification whatever the grade."""
    lows, highs = zip(*filter(None, (target.spec, *target.grade_specs.values())), strict=True)
    return limits((min(lows), max(highs)))
