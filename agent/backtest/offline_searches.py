"""This module schedules a target's slow searches by its count of lab results, where there is no clock to go by.

Each search runs for a fixed number of steps, and takes effect a fixed number of results after it began. The replay
can go on meanwhile, as the daemon does. So a run repeats exactly, whether or not another core does the searching.
"""

from typing import NamedTuple

from agent.engine.engine import Engine
from agent.engine.jobs import Candidate, Job, JobKind, run_job_offline
from agent.models.catalog import DESIGN, SEARCHES
from agent.packing import unpack
from agent.worker.search_process import SearchProcess

REDESIGN_GROWTH = 1.5  # the results grow by this factor between designs
REDESIGN_AT_LEAST_EVERY = 450  # lab results
LAG_FROM = 100  # lab results. With fewer, a search is quick and its result is needed at once.
_LAG_SHARE = 0.1  # of the results so far
_LONGEST_LAG = 70  # lab results


class _StartedJob(NamedTuple):
    job: Job
    takes_effect_at: int  # a count of lab results
    process: SearchProcess | None  # None: the job is run in this thread, once its result is needed


class OfflineSearches:
    """This decides when one target's searches are due, runs them in turn, and gives the engine what they find."""

    def __init__(self, engine: Engine, target: str, process: SearchProcess | None = None) -> None:
        self._engine = engine
        self._target = target
        self._process = process
        self._started: _StartedJob | None = None
        self._results_seen = 0
        self._results_at_design = 0

    def run_due(self, results: int) -> None:
        """Finish and start the searches that are due, now that the engine has been given so many lab results in all."""
        if results == self._results_seen:
            return
        self._results_seen = results
        begun: set[JobKind] = set()
        while self._finish_if_due() and (kind := self._next_kind()) and kind not in begun:
            self._start(kind)
            begun.add(kind)

    def _next_kind(self) -> JobKind | None:
        for kind, target in self._engine.jobs_due():
            if target == self._target:
                return kind
        last = self._results_at_design
        next_design = min(last * REDESIGN_GROWTH, last + REDESIGN_AT_LEAST_EVERY)
        return DESIGN if 0 < next_design <= self._results_seen else None

    def _start(self, kind: JobKind) -> None:
        if kind == DESIGN:
            self._results_at_design = self._results_seen
        job = self._engine.job(kind, self._target, seed=self._results_seen)
        if job is None:
            return
        lag = self._lag(job)
        process = self._process if lag else None
        if process:
            process.start(job)
        self._started = _StartedJob(job, self._results_seen + lag, process)

    def _lag(self, job: Job) -> int:
        """Return how many lab results are added before the job takes effect: none if no sound recipe serves."""
        has_recipe = getattr(job.recipes, SEARCHES[job.kind].field) is not None
        if self._results_seen < LAG_FROM or not has_recipe or job.recipes.needs_tuning:
            return 0
        return min(int(_LAG_SHARE * self._results_seen), _LONGEST_LAG)

    def _finish_if_due(self) -> bool:
        """Apply the started job's candidate if its time has come. Return whether another job may start."""
        if self._started is None:
            return True
        job, takes_effect_at, process = self._started
        if self._results_seen < takes_effect_at:
            return False
        self._started = None
        # A job that the child could not finish is run here, where its error can be seen.
        packed = (process and process.collect()) or run_job_offline(job)
        self._engine.apply_candidate(unpack(packed, Candidate))
        return True
