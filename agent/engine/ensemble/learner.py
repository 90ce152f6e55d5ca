"""This module keeps one target's models, weights and interval in step with its lab results."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from msgspec import structs

from agent.engine.ensemble.bundle_promotion import InstalledBundles
from agent.engine.ensemble.calibration import Calibration
from agent.engine.ensemble.fitted_models import FittedModels
from agent.engine.inputs.norms import LearnedNorms
from agent.engine.jobs import Recipes
from agent.engine.lab import review
from agent.engine.lab.bounds import UNBOUNDED
from agent.engine.lab.censoring import value_to_learn
from agent.engine.lab.ledger import Ledger, ScoredResults
from agent.engine.lab.regimes import Regimes
from agent.engine.target_view import LAST_LAB
from agent.models.bundle import bundle_model
from agent.models.catalog import unfitted_models
from agent.models.contract import Examples, Inputs, Model, Prediction
from agent.models.last_lab import LastLabResult
from agent.records import Array, Event, Pairing

_WORTH_A_REFIT = 0.03  # of a window's relevance. A smaller change waits for the next refit.


class Learner:
    """Owns a target's ledger and recipes, and derives everything else from them when it is first needed.

    So a command that only enters or shows results fits no model.
    """

    def __init__(self, recipes: Recipes, target_range: tuple[float, float] | None = None) -> None:
        self.recipes = recipes
        self.ledger = Ledger(len(recipes.inputs))
        self.bundles = InstalledBundles()
        self.events: list[Event] = []
        self.revision = 0  # counts the times that something learned turned out wrong
        self._range = target_range
        self.known_by = np.inf  # Results that were reported later are ignored.
        self._calibration: Calibration | None = None
        self._fitted_bundles: FittedModels | None = None
        self._members: FittedModels | None = None
        self._members_calibration: Calibration | None = None  # in force when the members last learned
        self._outdated_members: set[str] = set()  # whose recipes have changed since they were fitted
        self._members_regimes = Regimes()
        self._members_times = np.empty(0)  # when the results that the members know were sampled
        self._norms: LearnedNorms | None = None
        self._results_since_norms = 0

    def restore(self, pairings: Sequence[Pairing]) -> None:
        """Fill the ledger with stored pairings, whose uses have been decided already."""
        if pairings:
            self.ledger.put(sorted(pairings, key=lambda pairing: pairing.result.sampled_at))
            self.ledger.trim()
        self._norms = None
        self.refit()

    def add_result(self, pairing: Pairing) -> list[Pairing]:
        """Decide the use of a new or revised result. Return it, and any others whose use it has changed."""
        pairing = review.decide_use(pairing, self.ledger, self.events, self._range or UNBOUNDED)
        if self.ledger.is_too_old(pairing.result.sampled_at):
            return [pairing]
        before = self.ledger.find(pairing.result.sampled_at)
        self.ledger.put([pairing])
        slips = review.early_slips(pairing, self.ledger)
        if slips or (before and before.use == "learned" and not _teach_the_same(before, pairing)):
            self.revision += 1
            self.recipes = structs.replace(self.recipes, needs_tuning=True)
            self._norms = None
            self.refit()
        others = [*review.confirmed_by(pairing, self.ledger), *slips]
        for other in others:
            self.ledger.put([other])
        self.ledger.trim()
        self._results_since_norms += 1
        self.rescore()
        return [pairing, *others]

    def replace_windows(self, pairings: Sequence[Pairing]) -> None:
        """Take these results' windows as they have been cut again. The recipes stay valid, so nothing is retuned."""
        tuning = self.recipes.tuning
        matters = tuning is None
        for pairing in pairings:
            before = self.ledger.find(pairing.result.sampled_at)
            if tuning and before:
                changed = np.nan_to_num(before.window.values) != np.nan_to_num(pairing.window.values)
                matters |= bool(tuning.relevance[changed].sum() > _WORTH_A_REFIT)
            self.ledger.put([pairing])
        self._norms = None
        if matters:
            self.refit()

    def promote_bundle(self) -> str | None:
        """Promote the shadow bundle if it has now done better than the serving one, and return its id."""
        if not self.bundles.shadow:
            return None
        self.calibration()  # which scores the bundles
        promoted = self.bundles.promote_if_better()
        if promoted:
            self.rescore()
        return promoted

    def refit(self) -> None:
        """Have the models fitted afresh before the next estimate."""
        self._members = None
        self._calibration = None

    def refit_only(self, names: Iterable[str]) -> None:
        """Have these models, whose recipes are new, fitted afresh before the next estimate."""
        self._outdated_members.update(names)
        self._calibration = None

    def rescore(self, known_by: float = np.inf) -> None:
        """Have the weights and the interval worked out again, as if only the results reported by then were known."""
        self._calibration = None
        self.known_by = known_by

    def examples(self, rows: Array | None = None) -> Examples:
        """Return these rows of the ledger, by default the learned ones, as models take them."""
        rows = self.ledger.learned() if rows is None else rows
        numbers = self.ledger.rows[rows]
        windows = np.empty((len(rows), self.recipes.window, len(self.recipes.inputs)), np.float32)
        for index, row in enumerate(rows):
            windows[index] = self.ledger.pairings[row].window.values
        regimes = Regimes.of(self.ledger, self.events).ids(numbers["time"], numbers["grade"])
        inputs = Inputs(windows, numbers["time"].copy(), regimes)
        return Examples(inputs, numbers["value"].copy(), numbers["reported"].copy())

    def predict(self, inputs: Inputs) -> dict[str, Prediction]:
        """Return the prediction of each model that gives one. None does before the first result."""
        predictions = self.members().predict(inputs)
        if predictions and self._fitted_bundles:
            predictions |= self._fitted_bundles.predict(inputs)
        return predictions

    def members(self) -> FittedModels:
        """Return the models that learn from lab results, brought up to date."""
        calibration = self.calibration()
        if self._members is None or self._members_calibration is not calibration:
            self._members = self._update_members(calibration.regimes)
            self._members_calibration = calibration
        return self._members

    def calibration(self) -> Calibration:
        """Return the weights, the interval and the doubts that the scored results give."""
        if self._calibration is None:
            self._fitted_bundles = None
            if self.bundles:
                newest = self.ledger.learned(self.known_by)[-bundle_model.MEMORY :]
                self._fitted_bundles = self.bundles.fit(self.examples(newest))
            scored = self.ledger.scored(self.known_by)
            scored = replace(scored, models=scored.models | self.bundles.past_estimates(scored.times))
            regimes = Regimes.of(self.ledger, self.events)
            self._calibration = Calibration.of(self.ledger, scored, self.lineup(), regimes, self._range)
        return self._calibration

    def lineup(self) -> dict[str, Model]:
        """Return every model of the blend, for its name and its traits. Asking fits none."""
        return self._unfitted_members() | self.bundles.models()

    def past_estimates(self, scored: ScoredResults) -> dict[str, Array]:
        """Return each model's estimates of these results. A bundle's own record comes before what was published."""
        unknown = np.full(len(scored), np.nan)
        columns = {name: scored.models.get(name, unknown) for name in self.lineup()}
        for name, own in self.bundles.past_estimates(scored.times).items():
            columns[name] = np.where(np.isnan(own), columns[name], own)
        return columns

    @property
    def failed_models(self) -> dict[str, str]:
        """The error of each model that is out of the blend. Asking fits none."""
        groups = (group for group in (self._members, self._fitted_bundles) if group)
        return {name: error for group in groups for name, error in group.failed.items()}

    def norms(self) -> LearnedNorms:
        """Return what is usual for the inputs. It is measured again whenever the results have grown by a hundredth."""
        if self._norms is None or self._results_since_norms > len(self.ledger.pairings) // 100:
            tuning = self.recipes.tuning
            self._norms = LearnedNorms.of(self.ledger, tuning.relevance if tuning else None)
            self._results_since_norms = 0
        return self._norms

    def _unfitted_members(self) -> dict[str, Model]:
        models = unfitted_models(self.recipes, len(self.ledger.learned(self.known_by)))
        return models | {LAST_LAB: LastLabResult()}

    def _update_members(self, regimes: Regimes) -> FittedModels:
        """Teach the members the results that are new to them, or fit them afresh where that is needed or cheaper."""
        rows = self.ledger.learned(self.known_by)
        times = self.ledger.rows["time"][rows]
        new_rows = rows[~np.isin(times, self._members_times, assume_unique=True)]
        if not self._can_learn_on(regimes) or len(new_rows) > len(rows) / 4:
            self._members = None  # or memory would contain the old factors beside the new
            self._members = self._fit(self._unfitted_members(), rows)
        elif self._members:
            if len(new_rows):
                self._members.learn(self.examples(new_rows))
            if outdated := self._outdated_members:
                models = {name: model for name, model in self._unfitted_members().items() if name in outdated}
                self._members.adopt(self._fit(models, rows))
        self._outdated_members = set()
        self._members_times = times
        self._members_regimes = regimes
        assert self._members is not None
        return self._members

    def _fit(self, models: dict[str, Model], rows: Array) -> FittedModels:
        # Models forget from the front, so the results that are reserved for each grade go last.
        rows = rows[np.argsort(self.ledger.reserved()[rows], kind="stable")]
        return FittedModels(models, self.examples(rows))

    def _can_learn_on(self, regimes: Regimes) -> bool:
        members = self._members
        if members is None or members.failed:
            return False
        has_more_than_last_lab = len(members.models) > 1
        return has_more_than_last_lab and regimes == self._members_regimes


def _teach_the_same(before: Pairing, after: Pairing) -> bool:
    same_window = np.array_equal(before.window.values, after.window.values, equal_nan=True)
    return after.use == "learned" and value_to_learn(before) == value_to_learn(after) and same_window
