"""This module finds what a gateway would have published with each of a backtest's bundles, and with none.

The first bundle serves. Just before each sample, the engine is also asked for its estimate with each other choice
installed in that one's place. So every choice meets the gateway's own blend, and the models are trained only once.
"""

from collections.abc import Sequence
from dataclasses import replace

from msgspec import structs

from agent.backtest.bundles.named_bundles import NamedBundle
from agent.backtest.output_files import FIXED_COLUMNS
from agent.engine.engine import Engine
from agent.engine.ensemble.bundle_promotion import TCN, InstalledBundles
from agent.records import Estimate, LabResult
from agent.reports.backtest.findings import BacktestFindings, BundleFindings, Outcome


class BundleComparison:
    """This installs the first bundle in an engine, and collects the estimates that the other choices would give."""

    def __init__(self, engine: Engine, target: str, bundles: Sequence[NamedBundle]) -> None:
        self._engine = engine
        self._learner = engine.estimators[target].learner
        self._bundles = bundles
        self._first_training_end = min((bundle.manifest.trained_until for bundle in bundles), default=float("inf"))
        self._installed: list[InstalledBundles] = []
        for bundle in bundles:
            engine.set_bundles(target, bundle.load())
            self._installed.append(self._learner.bundles)
        if bundles:
            self._install(self._installed[0])
        # These estimates are by the time sampled.
        self._without_bundle: dict[float, Estimate] = {}
        self._with_other_bundles: list[dict[float, Estimate]] = [{} for _ in bundles[1:]]

    def estimate_sample(self, result: LabResult) -> None:
        """Estimate the next sample with each choice but the serving bundle, which the replay itself estimates with."""
        if result.sampled_at <= self._first_training_end:
            return
        self._without_bundle[result.sampled_at] = self._estimate_with(InstalledBundles(), result)
        for installed, estimates in zip(self._installed[1:], self._with_other_bundles, strict=True):
            estimates[result.sampled_at] = self._estimate_with(installed, result)
        self._install(self._installed[0])

    def add_to(self, findings: BacktestFindings) -> BacktestFindings:
        """Return the findings with each bundle among the models by its own name, and with the blend of each choice."""
        if not self._bundles:
            return findings
        published = {outcome.result.sampled_at: outcome.estimate for outcome in findings.outcomes if outcome.estimate}
        models = {name for estimate in published.values() for name in estimate.models} - {TCN}
        names = _distinct_names([bundle.name for bundle in self._bundles], {*models, *FIXED_COLUMNS})
        by_name = dict(zip(names, [published, *self._with_other_bundles], strict=True))
        bundles = [
            BundleFindings(name, bundle.manifest.network, _values(by_name[name]))
            for name, bundle in zip(names, self._bundles, strict=True)
        ]
        outcomes = [_with_bundle_estimates(outcome, by_name) for outcome in findings.outcomes]
        return replace(findings, outcomes=outcomes, bundles=bundles, blend_without_bundle=_values(self._without_bundle))

    def _estimate_with(self, installed: InstalledBundles, result: LabResult) -> Estimate:
        self._install(installed)
        estimate = self._engine.pair_sample(result).estimate
        assert estimate is not None, "it was asked for"
        return estimate

    def _install(self, installed: InstalledBundles) -> None:
        self._learner.bundles = installed
        self._learner.rescore()


def _distinct_names(names: Sequence[str], taken: set[str]) -> list[str]:
    """Mark as a bundle's any name that a model or a column has already, as `linear` and `estimate` do."""
    distinct: list[str] = []
    for name in names:
        while name in taken or name in distinct:
            name = f"{name}.bundle"
        distinct.append(name)
    return distinct


def _values(estimates: dict[float, Estimate]) -> dict[float, float]:
    return {time: estimate.value for time, estimate in estimates.items() if estimate.value is not None}


def _with_bundle_estimates(outcome: Outcome, by_name: dict[str, dict[float, Estimate]]) -> Outcome:
    """Replace the engine's one name for the serving bundle by each bundle's own name and estimate."""
    if outcome.estimate is None:
        return outcome
    models = {name: value for name, value in outcome.estimate.models.items() if name != TCN}
    for name, estimates in by_name.items():
        estimate = estimates.get(outcome.result.sampled_at)
        if estimate and TCN in estimate.models:
            models[name] = estimate.models[TCN]
    return replace(outcome, estimate=structs.replace(outcome.estimate, models=models))
