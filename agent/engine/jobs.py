"""This module defines the slow jobs. A job is one run of a search, and what it finds is only a candidate."""

from collections.abc import Iterator

from msgspec import Struct, field

from agent.models.catalog import SEARCHES, SearchResults
from agent.models.contract import Budget, Examples, Preset
from agent.models.search import SearchTask
from agent.packing import pack

JobKind = str  # a key of `SEARCHES`


class Recipes(SearchResults, frozen=True):
    """All that the searches have found for a target. It is valid only for windows of this shape."""

    inputs: tuple[str, ...]
    bin: float
    window: int
    lead: float
    preset: Preset
    tuned_on: int = 0  # how many results had been learned by the last tuning
    tuned_through: float = 0.0  # when the newest of them was sampled
    needs_tuning: bool = field(default=False, name="stale")  # whatever the count, since the data has changed
    searched_on: dict[str, int] = {}  # as `tuned_on`, for each other kind of job

    @property
    def shape(self) -> tuple[object, ...]:
        return self.inputs, self.bin, self.window, self.lead, self.preset


class Job(Struct, frozen=True):
    """Everything that one run of a search needs, so that it can be sent to a child process."""

    kind: JobKind
    target: str
    revision: int  # of the target's data
    examples: Examples
    recipes: Recipes
    seed: int


class Candidate(SearchResults, frozen=True):
    """What a job found, in the field of its search. The engine takes it unless the data was revised meanwhile."""

    kind: JobKind
    target: str
    revision: int
    through: float  # when the newest result that the job saw was sampled


def run_job(job: Job, budget: Budget) -> Iterator[Candidate]:
    """Run the job's search. Each candidate is the best so far, so the caller may stop at any one."""
    search = SEARCHES[job.kind]
    recipes = job.recipes
    task = SearchTask(job.examples, getattr(recipes, search.field), recipes.tuning, recipes.preset, budget, job.seed)
    through = float(job.examples.inputs.times[-1])
    for found in search.run(task):
        yield Candidate(job.kind, job.target, job.revision, through, **{search.field: found})


def run_job_offline(job: Job) -> bytes:
    """Run the job for its fixed number of steps, so that it repeats exactly, and return its last candidate packed."""
    *_, best = run_job(job, Budget(steps=SEARCHES[job.kind].offline_steps))
    return pack(best)
