"""This module computes the usual error metrics of a regression: RMSE, MAE, MAPE, maximum error and R²."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

_BATCHES = 10
_T_CRITICAL = 1.833  # Student's t, one-sided at 95%, with 9 degrees of freedom


@dataclass(frozen=True)
class ErrorMetrics:
    """These are the error metrics of some estimates. One is None where it is undefined, as R² is for a constant lab."""

    count: int
    rmse: float | None = None
    mae: float | None = None
    mape: float | None = None  # in per cent, over the results that are not zero
    worst: float | None = None
    r2: float | None = None


def error_metrics(lab: ArrayLike, estimates: ArrayLike) -> ErrorMetrics:
    """Compare the estimates with the lab's values, both (n,), leaving out the results whose estimate is NaN."""
    truth = np.asarray(lab, float)
    absolute_errors = np.abs(np.asarray(estimates, float) - truth)
    known = np.isfinite(absolute_errors)
    truth = truth[known]
    absolute_errors = absolute_errors[known]
    if not len(absolute_errors):
        return ErrorMetrics(0)
    mse = float(np.mean(absolute_errors**2))
    return ErrorMetrics(
        count=len(absolute_errors),
        rmse=mse**0.5,
        mae=float(absolute_errors.mean()),
        mape=100 * float(np.mean(absolute_errors[truth != 0] / np.abs(truth[truth != 0]))) if truth.any() else None,
        worst=float(absolute_errors.max()),
        r2=1 - mse / float(truth.var()) if np.ptp(truth) else None,
    )


def is_consistent_gain(gains: ArrayLike) -> bool:
    """Tell whether the mean of these reductions in squared error, (n,) in time order, is above zero beyond chance.

    The errors are autocorrelated, so the t-test is made on batch means rather than on single results.
    """
    means = np.array([batch.mean() for batch in np.array_split(np.asarray(gains, float), _BATCHES)])
    return bool(means.mean() >= _T_CRITICAL * means.std(ddof=1) / _BATCHES**0.5)
