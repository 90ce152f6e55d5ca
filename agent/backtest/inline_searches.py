"""This module runs a target's slow searches in the caller's own thread, for the backtest and the streaming sensor.

Each runs for a fixed number of steps and not for a time, and only when lab results have come, so a run repeats exactly.
"""

from agent.engine.engine import Engine
from agent.engine.jobs import JobKind, run_job
from agent.models.catalog import DESIGN, SEARCHES
from agent.models.contract import Budget

REDESIGN_GROWTH = 2.5  # the results grow by this factor between designs
REDESIGN_AT_LEAST_EVERY = 1500  # lab results


class InlineSearches:
    """This decides when one target's searches are due, runs them, and gives the engine what they find."""

    def __init__(self, engine: Engine, target: str) -> None:
        self._engine = engine
        self._target = target
        self._results_seen = 0
        self._results_at_design = 0

    def run_due(self, results: int) -> None:
        """Run each search that is due, now that the engine has been given so many lab results in all."""
        if results == self._results_seen:
            return
        self._results_seen = results
        finished: set[JobKind] = set()
        while (kind := self._next_kind()) and kind not in finished:
            self._run(kind)
            finished.add(kind)

    def _next_kind(self) -> JobKind | None:
        for kind, target in self._engine.jobs_due():
            if target == self._target:
                return kind
        last = self._results_at_design
        next_design = min(last * REDESIGN_GROWTH, last + REDESIGN_AT_LEAST_EVERY)
        return DESIGN if 0 < next_design <= self._results_seen else None

    def _run(self, kind: JobKind) -> None:
        if job := self._engine.job(kind, self._target, seed=self._results_seen):
            for candidate in list(run_job(job, Budget(steps=SEARCHES[kind].offline_steps)))[-1:]:
                self._engine.apply_candidate(candidate)
        if kind == DESIGN:
            self._results_at_design = self._results_seen
