"""Turns the models' own doubt into a 90% interval, by the errors that were really made."""

from dataclasses import dataclass

import numpy as np

from agent.engine.ledger import Record
from agent.records import Array

MISSES = 0.1
ADAPTATION = 0.01
_NORMAL = np.array([0.13, 0.39, 0.67, 1.04, 1.64, 2.5])  # stands in for errors not yet seen


@dataclass(frozen=True)
class Interval:
    errors: Array  # past errors in spreads, unsigned and sorted
    width: float  # in spreads

    @classmethod
    def of(cls, record: Record) -> "Interval":
        """Adaptive conformal inference: each miss so far asks for a higher quantile, and each hit for a lower."""
        usable = record.spreads > 0
        errors = np.sort(
            np.append(abs(record.values - record.estimates)[usable][-200:] / record.spreads[usable][-200:], _NORMAL)
        )
        missed = ((record.values < record.lower) | (record.values > record.upper))[-200:]
        level = np.clip(1 - MISSES + ADAPTATION * (missed - MISSES).sum(), 0.8, 0.98)
        return cls(errors, float(errors[int(level * len(errors))]))

    def around(self, value: float, spread: float) -> tuple[float, float]:
        return value - self.width * spread, value + self.width * spread

    def chance_outside(self, value: float, spread: float, spec: tuple[float, float]) -> float:
        outcomes = value + spread * np.concatenate((self.errors, -self.errors))
        return float(((outcomes < spec[0]) | (outcomes > spec[1])).mean())
