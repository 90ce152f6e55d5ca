"""This module checks a plain table as scikit-learn does, and presents it to the gateway's models.

To them each row is a window of one bin. All rows bear the same time, so no model looks for drift.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from agent.config.targets import MAX_INPUTS
from agent.models.contract import Examples, Inputs, Model, Prediction, Preset
from agent.models.kelm.tuning import MAX_RESULTS
from agent.records import Array

_ROWS_AT_ONCE = 256  # in a prediction, which bounds the memory that it needs
_FLOAT64_ROUNDING = 1e-14  # relative
_X_CHECKS: dict[str, Any] = {"dtype": np.float64, "order": "C", "ensure_all_finite": "allow-nan"}


class TabularRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]  # scikit-learn has no annotations
    """This base class reads the tables of both regressors, in which NaN is a gap, and asks their fitted model."""

    preset: Preset
    model_: Model
    _origin: Array  # (columns,) the medians of the first table, or 0 for a column of gaps

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _check_table(self, X: ArrayLike, y: ArrayLike, *, reset: bool, min_rows: int = 1) -> tuple[Array, Array]:
        """Return X, less its origin, and y as float64 arrays. With `reset`, later tables must have X's columns."""
        if self.preset not in ("tuned", "paper"):
            raise ValueError(f'preset must be "tuned" or "paper", not {self.preset!r}.')
        table, values = validate_data(self, X, y, reset=reset, y_numeric=True, ensure_min_samples=min_rows, **_X_CHECKS)
        if table.shape[1] > MAX_INPUTS:
            raise ValueError(
                f"X has {table.shape[1]:,} columns, and the limit is {MAX_INPUTS}. "
                "Put a step that selects or combines them first, such as SelectKBest or PCA."
            )
        if reset:
            self._origin = np.nanmedian(np.where(np.isnan(table).all(axis=0), 0.0, table), axis=0)
        return self._centred(table), values.astype(np.float64)

    def _centred(self, table: Array) -> Array:
        """Subtract the origin, since the models ignore a column that varies only beyond a sensor's seven digits."""
        is_only_rounding = np.isclose(table, self._origin, rtol=_FLOAT64_ROUNDING, atol=0)
        return np.where(is_only_rounding, 0.0, table - self._origin)

    def _predict_in_batches(self, X: ArrayLike) -> list[Prediction]:
        check_is_fitted(self, "model_")
        inputs = as_inputs(self._centred(validate_data(self, X, reset=False, **_X_CHECKS)))
        predictions = []
        for start in range(0, len(inputs), _ROWS_AT_ONCE):
            prediction = self.model_.predict(inputs[start : start + _ROWS_AT_ONCE])
            assert prediction is not None  # neither kind of model ever abstains
            predictions.append(prediction)
        return predictions


def as_inputs(table: Array) -> Inputs:
    """Turn a table, (rows, columns), into windows of one bin."""
    return Inputs(table[:, None, :], np.zeros(len(table)), np.zeros(len(table), np.int64))


def as_examples(table: Array, values: Array) -> Examples:
    """Turn a table and its target, (rows,), into examples to learn."""
    return Examples(as_inputs(table), values)


def rows_for_tuning(examples: Examples) -> Examples:
    """Take as many rows as a tuning uses, evenly spaced, because a table may be sorted by anything."""
    count = min(len(examples), MAX_RESULTS)
    return examples[np.linspace(0, len(examples) - 1, count).round().astype(int)]
