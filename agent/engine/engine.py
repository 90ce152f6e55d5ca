"""This module is the engine's front door, which the daemon and the backtest both drive."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from agent.config import Config
from agent.config.related_targets import estimation_order, upstream_targets
from agent.engine import fault_verdicts
from agent.engine.ensemble.bundle_promotion import InstalledBundles
from agent.engine.estimator import Estimator
from agent.engine.inputs.validator import SavedFaults
from agent.engine.inputs.window_builder import Observation
from agent.engine.jobs import Candidate, Job, JobKind, Recipes
from agent.engine.lab.ledger import RESULTS_IN_LEDGER
from agent.engine.stored_pairing import pair_with_stored
from agent.engine.summary import summarise
from agent.engine.target_view import TargetView
from agent.engine.upstream_doubts import with_upstream_doubts
from agent.models.bundle import Bundle
from agent.models.bundle.bundle_model import BundleModel
from agent.packing import pack, unpack
from agent.records import Estimate, Event, LabResult, Pairing, Readings
from agent.signals.bin_history import STATS_BINS, BinHistory
from agent.signals.binner import Binner

Amendment = Callable[[Estimate], Estimate]  # adds to an estimate what only the engine's driver knows


@dataclass
class Changes:
    """What the engine has produced since it was last drained, for its driver to store and to publish."""

    bins: list[Readings] = field(default_factory=list)
    estimates: list[Estimate] = field(default_factory=list)
    pairings: list[Pairing] = field(default_factory=list)  # in order: a later one replaces an earlier
    recipes: dict[str, bytes] = field(default_factory=dict)  # packed, by target
    faults: dict[str, bytes] = field(default_factory=dict)  # each target's packed record of suspect sensors
    promotions: list[tuple[str, str]] = field(default_factory=list)  # a target, and the bundle that now serves it


class Engine:
    """Turns readings and lab results into estimates for every target of a config.

    It has no clock and does no I/O. A driver gives it readings, results and the time, and drains what it produces.
    """

    BINS_IN_MEMORY = STATS_BINS
    RESULTS_IN_MEMORY = RESULTS_IN_LEDGER

    def __init__(self, config: Config) -> None:
        self._width = float(config.plant.bin)
        self.estimators = {name: Estimator(name, config) for name in config.targets}
        estimators = self.estimators.values()
        self.tags = tuple(dict.fromkeys(tag for estimator in estimators for tag in estimator.window_builder.tags))
        self.binner = Binner(config.bin_columns(), self._width)
        look_backs = (each.window_builder.steps + int(each.target.lead / self._width) for each in estimators)
        self._bins_needed = STATS_BINS + max(look_backs, default=0)
        self._history = BinHistory(self.tags, self._width, self._bins_needed)
        self._estimation_order = estimation_order(config.targets, config.tags)
        self._upstream = {name: upstream_targets(target, config.tags) for name, target in config.targets.items()}
        self._changes = Changes()
        self._drained_recipes = {each.name: each.learner.recipes for each in estimators}
        self._drained_verdicts = {each.name: each.validator.verdicts() for each in estimators}

    def restore(
        self,
        bins: Readings,
        pairings: Iterable[Pairing],
        recipes: Mapping[str, bytes],
        events: Iterable[Event] = (),
        lab_tag_results: Iterable[LabResult] = (),
        faults: Mapping[str, bytes] | None = None,
    ) -> None:
        """Start from what was stored, before anything else. Recipes for windows of another shape are dropped."""
        self._history.extend(bins)
        self.binner.set_past(bins)
        self.binner.closed_until = bins.times.max(initial=-np.inf)
        self.add_lab_inputs(lab_tag_results)
        pairings = list(pairings)
        events = list(events)
        for name, estimator in self.estimators.items():
            learner = estimator.learner
            learner.events = [event for event in events if event.target in (None, name)]
            learner.restore([self._conform(pairing) for pairing in pairings if pairing.result.target == name])
            saved = unpack(recipes[name], Recipes) if name in recipes else None
            if saved and saved.shape == learner.recipes.shape:
                learner.recipes = saved
                self._drained_recipes[name] = saved
            if faults and name in faults:
                estimator.validator.restore(unpack(faults[name], SavedFaults), self.binner.closed_until)

    @property
    def recent_bins(self) -> Readings:
        """These are the bins in memory, of the tags that the targets need."""
        return self._history.bins

    def add_readings(self, readings: Readings) -> None:
        self.binner.add(readings)

    def add_lab_inputs(self, results: Iterable[LabResult]) -> None:
        """Take results of lab tags, which are inputs and not targets."""
        for result in results:
            self.binner.add_lab_input(result)

    def close_bins(self, time: float) -> None:
        """Average the readings up to then into bins, without estimating."""
        bins = self.binner.close(time)
        if len(bins.times):
            self._history.extend(bins)
            self._changes.bins.append(bins)

    def advance(self, time: float, amend: Amendment | None = None) -> None:
        """Close the bins and estimate each target, whether or not anything was read."""
        self.binner.forget_expired_inputs()
        self.close_bins(time)
        self._changes.estimates += self.estimate(time, amend)

    def estimate(self, time: float, amend: Amendment | None = None) -> list[Estimate]:
        """Estimate each target from the closed bins. Only `advance` counts the estimates among the changes.

        An upstream target goes first, so that its status, as amended, reaches the targets that use it at once.
        """
        estimates = {}
        for name in self._estimation_order:
            estimate, _ = self._estimate_now(name, time)
            estimates[name] = amend(estimate) if amend else estimate
            self.binner.add_estimate(estimates[name])
        return [estimates[name] for name in self.estimators]

    def pair_sample(self, result: LabResult, estimated: bool = True) -> Pairing:
        """Pair a sample at the moment that it is taken, for a driver that adds the pairing when the lab reports."""
        time = result.sampled_at
        estimator = self.estimators[result.target]
        self.close_bins(time)
        if estimated and result.sampled_from is None:
            estimate, observation = self._estimate_now(result.target, time)
            return Pairing(result, observation.window, estimate)
        estimator.validate(self._history, time)
        observation = estimator.observe_sample(self._history, result, with_suspicions=estimated)
        if not estimated:
            return Pairing(result, observation.window, None)
        return Pairing(result, observation.window, self._with_upstream(estimator.estimate(observation, time, time)))

    def span_for(self, results: Sequence[LabResult]) -> tuple[float, float]:
        """Return the span of stored bins that `pair` needs for these results."""
        first = min(result.sampled_from or result.sampled_at for result in results)
        return first - self._bins_needed * self._width, max(result.sampled_at for result in results)

    def pair(self, results: Sequence[LabResult], bins: Readings, estimates: Sequence[Estimate] = ()) -> list[Pairing]:
        """Pair past samples with their windows from stored bins, and with the estimates published at the time."""
        stored = BinHistory(self.tags, self._width, len(bins.times))
        stored.extend(bins)
        by_target = {}
        for name in dict.fromkeys(result.target for result in results):
            own = [result for result in results if result.target == name]
            by_target[name] = iter(pair_with_stored(self.estimators[name], own, stored, self._history, estimates))
        return [next(by_target[result.target]) for result in results]

    def window_fits(self, pairing: Pairing) -> bool:
        """Tell whether a stored window has the shape that the config now asks for."""
        return self.estimators[pairing.result.target].window_builder.fits(pairing.window)

    def add_results(self, pairings: Iterable[Pairing]) -> None:
        """Take new or revised results. Each judges the suspect readings in its window, and only then is learned."""
        pairings = sorted(pairings, key=lambda pairing: pairing.result.sampled_at)
        for pairing in map(self._conform, pairings):
            estimator = self.estimators[pairing.result.target]
            # A verdict may have changed since the last result, and this one may change it back.
            self._changes.pairings += fault_verdicts.revise_windows(estimator, self._history)
            fault_verdicts.weigh_faults(estimator, self._history, pairing)
            self._changes.pairings += fault_verdicts.revise_windows(estimator, self._history)
            pairing = fault_verdicts.cut_again(estimator, self._history, pairing)
            self._changes.pairings += estimator.learner.add_result(pairing)
        for target in dict.fromkeys(pairing.result.target for pairing in pairings):
            self._promote_bundle(target)

    def add_event(self, event: Event) -> None:
        """Take a recorded change of sensor or method, or a span to exclude from learning."""
        for name, estimator in self.estimators.items():
            if event.target not in (None, name):
                continue
            learner = estimator.learner
            learner.events.append(event)
            learner.rescore()
            if event.kind == "exclude":
                self.add_results([pairing for pairing in learner.ledger.pairings if event.covers(pairing.result)])

    def set_bundles(self, target: str, serving: Bundle | None, shadow: Bundle | None = None) -> None:
        """Replace a target's bundles. The shadow one is promoted at once if the stored results already favour it."""
        estimator = self.estimators[target]
        tags = estimator.target.inputs
        models = [BundleModel(bundle, tags, self._width) if bundle else None for bundle in (serving, shadow)]
        estimator.learner.bundles = InstalledBundles(*models)
        estimator.learner.rescore()
        self._promote_bundle(target)

    def jobs_due(self) -> list[tuple[JobKind, str]]:
        """List the kind of job that each target needs next, with the target's name."""
        return [(kind, name) for name, estimator in self.estimators.items() if (kind := estimator.jobs.due())]

    def job(self, kind: JobKind, target: str, seed: int = 0) -> Job | None:
        """Build a job, or return None while there are too few results for it."""
        return self.estimators[target].jobs.job(kind, seed)

    def apply_candidate(self, candidate: Candidate) -> bool:
        """Take what a job found. Return False, and drop it, if its data was revised while it ran."""
        estimator = self.estimators.get(candidate.target)
        if estimator is None or candidate.revision != estimator.learner.revision:
            return False
        self._changes.pairings += estimator.apply_candidate(candidate)
        return True

    def view(self, target: str) -> TargetView:
        """Summarise a target for the status and the alarms."""
        return summarise(self.estimators[target])

    def observe(self, target: str, time: float) -> Observation:
        """Cut the window that ends then, whatever the target's lead."""
        return self.estimators[target].observe(self._history, time)

    def drain(self) -> Changes:
        """Return all that has been produced since the last call."""
        changes = self._changes
        self._changes = Changes()
        for name, estimator in self.estimators.items():
            recipes = estimator.learner.recipes
            if recipes is not self._drained_recipes[name]:
                changes.recipes[name] = pack(recipes)
                self._drained_recipes[name] = recipes
            verdicts = estimator.validator.verdicts()
            if verdicts != self._drained_verdicts[name]:
                changes.faults[name] = pack(estimator.validator.save())
                self._drained_verdicts[name] = verdicts
        return changes

    def _estimate_now(self, target: str, time: float) -> tuple[Estimate, Observation]:
        estimator = self.estimators[target]
        estimate, observation = estimator.estimate_now(self._history, time, self.binner.spiked)
        estimator.latest = self._with_upstream(estimate), observation
        return estimator.latest

    def _with_upstream(self, estimate: Estimate) -> Estimate:
        return with_upstream_doubts(estimate, self._upstream[estimate.target], self.binner.estimate_inputs)

    def _promote_bundle(self, target: str) -> None:
        if bundle := self.estimators[target].learner.promote_bundle():
            self._changes.promotions.append((target, bundle))

    def _conform(self, pairing: Pairing) -> Pairing:
        window = self.estimators[pairing.result.target].window_builder.conform(pairing.window)
        return pairing if window is pairing.window else replace(pairing, window=window)
