"""The slow jobs: pure functions of arrays, a seed and a budget. What they find is only a candidate."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from agent.models.contract import Budget, Examples
from agent.models.kelm.tuning import Preset, Tuning, tune
from agent.models.rbf.designer import Design, design

Kind = Literal["tune", "design"]


class Recipes(Struct, frozen=True):
    """All that the slow jobs have found for a target. It holds only for windows of this shape."""

    inputs: tuple[str, ...]
    bin: float
    window: int
    lead: float
    preset: Preset
    tuning: Tuning | None = None
    design: Design | None = None
    tuned_on: int = 0  # how many results had been learned by the last tuning
    tuned_through: float = 0.0  # when the newest of them was sampled
    stale: bool = False  # a retune is owed, whatever the count


class Job(Struct, frozen=True):
    kind: Kind
    target: str
    revision: int  # of the target's data
    examples: Examples
    recipes: Recipes
    seed: int


class Candidate(Struct, frozen=True):
    kind: Kind
    target: str
    revision: int
    through: float  # when the newest result that the job saw was sampled
    tuning: Tuning | None = None
    design: Design | None = None


def run_job(job: Job, budget: Budget) -> Iterator[Candidate]:
    """Each candidate is the best so far, so the caller may stop at any one."""
    recipes = job.recipes
    about = job.kind, job.target, job.revision, float(job.examples.inputs.times[-1])
    if job.kind == "tune":
        yield Candidate(*about, tuning=tune(job.examples, recipes.tuning, budget, recipes.preset))
    elif recipes.tuning:
        for found in design(job.examples, recipes.tuning.relevance, recipes.design, budget, job.seed, recipes.preset):
            yield Candidate(*about, design=found)
