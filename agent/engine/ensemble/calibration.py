"""This module derives the blend's weights, the interval and the lab's doubts from a target's recent results."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from agent.clock import format_duration
from agent.engine.ensemble.blend import Blend
from agent.engine.ensemble.conformal import ConformalInterval
from agent.engine.lab.bounds import inferred_bounds
from agent.engine.lab.lab_schedule import LabSchedule
from agent.engine.lab.ledger import Ledger, ScoredResults
from agent.engine.lab.regimes import Regimes
from agent.engine.reasons import reason
from agent.engine.target_view import LAST_LAB
from agent.models.contract import Model
from agent.records import Array, Reason

ENOUGH_SCORED = 20  # results, before an estimate can be good
RECENT = 60  # results, over which errors are measured
_CLEARLY_WORSE = 1.25  # times the error of the last lab result
_TOO_MANY_MISSES = 3  # By chance, so many of the last six lie outside their intervals once in 60.
_OF_THE_LAST = 6


def rmse(estimates: Array, values: Array) -> float | None:
    """Return the root mean squared error over the recent results that have an estimate."""
    errors = (estimates - values)[-RECENT:]
    errors = errors[~np.isnan(errors)]
    return float(np.sqrt(np.mean(errors**2))) if len(errors) else None


@dataclass(frozen=True)
class Calibration:
    """The blend's weights, the interval, and the doubts that the lab gives. It changes only when the results do."""

    blend: Blend
    interval: ConformalInterval
    regimes: Regimes
    schedule: LabSchedule
    bounds: tuple[float, float]  # the target's `range`, or else what its results respect
    _lasting_doubts: tuple[Reason, ...]
    _learned_times: Array
    _last_grade: int | None

    @classmethod
    def of(
        cls,
        ledger: Ledger,
        scored: ScoredResults,
        models: Mapping[str, Model],
        regimes: Regimes,
        target_range: tuple[float, float] | None,
    ) -> "Calibration":
        results = ledger.rows[ledger.rows["shows_lab_active"]]
        learned = results[results["learned"]]
        bounds = target_range or inferred_bounds(learned["value"][~learned["limit"]])
        # A model is not faulted for going past a bound, where the estimate would have stopped.
        bounded = replace(scored, models={name: column.clip(*bounds) for name, column in scored.models.items()})
        return cls(
            Blend.of(bounded, models),
            ConformalInterval.of(scored),
            regimes,
            LabSchedule.of(results["time"].copy(), results["reported"]),
            bounds,
            tuple(_doubts_from_results(results, scored)),
            learned["time"].copy(),
            int(learned["grade"][-1]) if len(learned) else None,
        )

    def doubts(self, time: float, grade: int) -> list[Reason]:
        """Return the lab's reasons why an estimate of this grade, made then, is uncertain."""
        doubts = list(self._lasting_doubts)
        if age := self.schedule.overdue_age(time):
            doubts.append(reason("lab_overdue", format_duration(age)))
        if self._last_grade not in (None, grade):
            doubts.append(reason("grade_change"))
        if code := self.regimes.unsettled(time, self._learned_times):
            doubts.append(reason(code))
        return doubts


def _doubts_from_results(results: Array, scored: ScoredResults) -> list[Reason]:
    doubts = []
    if len(results) and results["held"][-1]:
        doubts.append(reason("lab_held", f"{results['value'][-1]:g}"))
    if len(scored) < ENOUGH_SCORED:
        doubts.append(reason("few_results", f"{len(scored)} of the first {ENOUGH_SCORED}"))
    elif LAST_LAB in scored.models:
        own_error = rmse(scored.estimates, scored.values)
        last_lab_error = rmse(scored.models[LAST_LAB], scored.values)
        if own_error and last_lab_error and own_error > _CLEARLY_WORSE * last_lab_error:
            doubts.append(reason("worse_than_last_lab"))
    if missed := _unexplained_misses(results):
        doubts.append(reason("often_missed", f"{missed} of the last {_OF_THE_LAST}"))
    return doubts


def _unexplained_misses(results: Array) -> int:
    """Count the recent results that lay outside their intervals, if chance does not explain them, and else give 0.

    A limit is a result such as `<0.1`. It does not say how large its miss was, so one that is well off the estimate
    is enough by itself.
    """
    recent = results[~results["held"] & ~np.isnan(results["estimate"])][-_OF_THE_LAST:]
    errors = recent["value"] - recent["estimate"]
    reaches = abs(np.where(errors > 0, recent["upper"], recent["lower"]) - recent["estimate"])
    missed = recent["learned"] & (abs(errors) > np.where(recent["limit"], reaches / 2, reaches))
    return int(missed.sum()) if missed.sum() >= _TOO_MANY_MISSES or (missed & recent["limit"]).any() else 0
