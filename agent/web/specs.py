"""This module gives the limits by which the page judges a result that no specification was published for."""

from agent.config.targets import Target
from agent.records import Spec
from agent.reports.formatting import limits


def specs_by_grade(target: Target) -> dict[int | None, Spec]:
    """Give today's limits of each grade, and under None those of any other."""
    return {int(grade): limits(spec) for grade, spec in target.grade_specs.items()} | {None: limits(target.spec)}
