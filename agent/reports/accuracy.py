"""The usual measures of error."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True)
class Errors:
    """A measure is None where it has no meaning, such as R² for a lab that never varies."""

    count: int
    rmse: float | None = None
    mae: float | None = None
    mape: float | None = None  # in per cent, over the results that are not zero
    worst: float | None = None
    r2: float | None = None


def errors(lab: ArrayLike, estimates: ArrayLike) -> Errors:
    """Over the results that have an estimate."""
    truth = np.asarray(lab, float)
    misses = np.abs(np.asarray(estimates, float) - truth)
    truth, misses = truth[np.isfinite(misses)], misses[np.isfinite(misses)]
    if not len(misses):
        return Errors(0)
    square = float(np.mean(misses**2))
    return Errors(
        count=len(misses),
        rmse=square**0.5,
        mae=float(misses.mean()),
        mape=100 * float(np.mean(misses[truth != 0] / np.abs(truth[truth != 0]))) if truth.any() else None,
        worst=float(misses.max()),
        r2=1 - square / float(truth.var()) if np.ptp(truth) else None,
    )
