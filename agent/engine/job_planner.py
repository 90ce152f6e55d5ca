"""This module decides when a target needs a slow job, builds the job, and applies what it finds."""

from msgspec import structs

from agent.engine.ensemble.learner import Learner
from agent.engine.jobs import Candidate, Job, JobKind
from agent.models.catalog import SEARCHES, TUNE
from agent.records import Array, Estimate, Pairing

_RESULTS_TO_REPLAY = 60  # of imported history, which the first tuning leaves unseen so that they can be scored honestly


class JobPlanner:
    """Plans one target's jobs from its learner's results and recipes."""

    def __init__(self, target: str, learner: Learner) -> None:
        self._target = target
        self._learner = learner

    def due(self) -> JobKind | None:
        """Return the first kind of job that is due. One that runs on a schedule is due only for its first run."""
        return next((kind for kind in SEARCHES if self.is_ready_for(kind) and self._is_due(kind)), None)

    def is_ready_for(self, kind: JobKind) -> bool:
        """Tell whether there are enough results for such a job, and the tuning that the others build on."""
        has_tuning = kind == TUNE or self._learner.recipes.tuning is not None
        return has_tuning and len(self._learner.ledger.learned()) >= SEARCHES[kind].min_results

    def job(self, kind: JobKind, seed: int) -> Job | None:
        """Build the job, or return None while the target is not ready for it."""
        if not self.is_ready_for(kind):
            return None
        learner = self._learner
        rows = learner.ledger.learned()
        if kind == TUNE and (unscored := self._unscored()):
            rows = rows[rows < learner.ledger.count_before(unscored[0].result.sampled_at)]
        return Job(kind, self._target, learner.revision, learner.examples(rows), learner.recipes, seed)

    def apply(self, candidate: Candidate) -> list[Pairing]:
        """Put the candidate into the recipes. Return the unscored results that a new tuning has not seen."""
        learner = self._learner
        field = SEARCHES[candidate.kind].field
        times = self._learned_times()
        seen = self._count_ever_learned(times) - int((times > candidate.through).sum())
        recipes = structs.replace(learner.recipes, **{field: getattr(candidate, field)})
        unseen = []
        if candidate.kind == TUNE:
            unseen = [pairing for pairing in self._unscored() if pairing.result.sampled_at > candidate.through]
            recipes = structs.replace(
                recipes, tuned_on=seen, tuned_through=candidate.through, needs_tuning=bool(unseen)
            )
        else:
            recipes = structs.replace(recipes, searched_on=recipes.searched_on | {candidate.kind: seen})
        learner.recipes = recipes
        if candidate.kind == TUNE:
            learner.refit()
        else:
            learner.refit_only(SEARCHES[candidate.kind].models(getattr(candidate, field)))
        return unseen

    def _is_due(self, kind: JobKind) -> bool:
        recipes = self._learner.recipes
        search = SEARCHES[kind]
        if kind == TUNE and recipes.needs_tuning:
            return True
        if search.is_due is None:
            return getattr(recipes, search.field) is None
        at_last_run = recipes.tuned_on if kind == TUNE else recipes.searched_on.get(kind, 0)
        return search.is_due(self._count_ever_learned(self._learned_times()), at_last_run)

    def _unscored(self) -> list[Pairing]:
        """Return those of the newest learned results that have no estimate. Live results may lie among them."""
        ledger = self._learner.ledger
        rows = ledger.learned()
        first = max(len(rows) - _RESULTS_TO_REPLAY, (len(rows) + 1) // 2, SEARCHES[TUNE].min_results)
        return [ledger.pairings[row] for row in rows[first:] if not _is_scored(ledger.pairings[row].estimate)]

    def _learned_times(self) -> Array:
        ledger = self._learner.ledger
        return ledger.rows["time"][ledger.learned()]

    def _count_ever_learned(self, times: Array) -> int:
        """Count on from the last tuning, since the ledger forgets old results."""
        recipes = self._learner.recipes
        return max(len(times), recipes.tuned_on + int((times > recipes.tuned_through).sum()))


def _is_scored(estimate: Estimate | None) -> bool:
    """Tell whether a result has an estimate, or was replayed in vain because no earlier result was known."""
    if estimate is None:
        return False
    return estimate.value is not None or any(reason.code == "replayed" for reason in estimate.reasons)
