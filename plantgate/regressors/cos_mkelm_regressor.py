"""This module is COS-MKELM, the gateway's online kernel model, as a scikit-learn regressor."""

from numbers import Integral
from typing import Literal, Self, overload

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_scalar

from agent.blas_threads import one_blas_thread
from agent.models.contract import Budget, Preset
from agent.models.kelm import tuning
from agent.models.kelm.cos_mkelm import CosMkelm, KelmRecipe
from agent.models.kelm.paper import PaperCosMkelm
from agent.records import Array
from plantgate.regressors.tabular import TabularRegressor, as_examples, rows_for_tuning

MAX_MEMORY = 10_000  # rows, whose kernel matrix takes 800 MB


class CosMkelmRegressor(TabularRegressor):
    """This regressor is COS-MKELM: a multiple-kernel extreme learning machine that can learn a row at a time.

    It scales its inputs itself, and takes NaN in X as a missing value. X may have up to 200 columns.

    Parameters
    ----------
    preset : "tuned" or "paper"
        "tuned" is a Gaussian process with a scale for each input, chosen by the log marginal likelihood.
        "paper" has the fixed kernel of the published method, and gives no standard deviation.
    memory : int, from 2 to 10,000
        The most rows that the model holds. `fit` refuses more, and `partial_fit` forgets the oldest.

    Attributes
    ----------
    n_samples_seen_ : int
        The rows that have been learned, forgotten ones included.
    """

    n_samples_seen_: int
    _table: Array  # (rows, columns) the rows in memory, kept for the next tuning
    _values: Array  # (rows,)
    _recipe: KelmRecipe | None
    _seen_at_last_tuning: int

    def __init__(self, *, preset: Preset = "tuned", memory: int = 2000) -> None:
        self.preset = preset
        self.memory = memory

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Forget all that was learned, tune the kernel, and learn these rows."""
        table, values = self._check_rows(X, y, reset=True)
        self._start(table, values)
        return self

    def partial_fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn these rows as well, by extending the factorised kernel matrix.

        The kernel is tuned again on the gateway's schedule, so the first call may have as little as one row.
        """
        if not hasattr(self, "model_"):
            return self.fit(X, y)
        table, values = self._check_rows(X, y, reset=False)
        self.n_samples_seen_ += len(values)
        self._table = np.concatenate([self._table, table])[-self.memory :]
        self._values = np.concatenate([self._values, values])[-self.memory :]
        if tuning.is_due(self.n_samples_seen_, self._seen_at_last_tuning):
            self._tune_and_fit()
        else:
            self.model_.learn(as_examples(table, values))
        return self

    @overload
    def predict(self, X: ArrayLike, return_std: Literal[False] = False) -> Array: ...

    @overload
    def predict(self, X: ArrayLike, return_std: Literal[True]) -> tuple[Array, Array]: ...

    def predict(self, X: ArrayLike, return_std: bool = False) -> Array | tuple[Array, Array]:
        """Predict each row. With `return_std`, also give the standard deviation of a new y, noise included."""
        predictions = self._predict_in_batches(X)
        means = np.concatenate([prediction.mean for prediction in predictions])
        if not return_std:
            return means
        deviations = [prediction.deviation for prediction in predictions if prediction.deviation is not None]
        if not deviations:
            raise ValueError('The published method gives no standard deviation. For return_std, use preset="tuned".')
        return means, np.concatenate(deviations)

    def _check_rows(self, X: ArrayLike, y: ArrayLike, *, reset: bool) -> tuple[Array, Array]:
        check_scalar(self.memory, "memory", Integral, min_val=2, max_val=MAX_MEMORY)
        table, values = self._check_table(X, y, reset=reset)
        if len(table) > self.memory:
            raise ValueError(
                f"X has {len(table):,} rows, and memory is {self.memory:,}. "
                f"Give fewer rows, or raise memory, which may be up to {MAX_MEMORY:,}."
            )
        return table, values

    def _start(self, table: Array, values: Array) -> None:
        self.n_samples_seen_ = len(values)
        self._table = table
        self._values = values
        self._recipe = None
        self._tune_and_fit()

    def _tune_and_fit(self) -> None:
        """Choose the scaling and the kernel from the rows in memory, and fit a new model to those rows."""
        examples = as_examples(self._table, self._values)
        if self.preset == "paper":
            self.model_ = PaperCosMkelm(self.memory)
        else:
            with one_blas_thread():
                self._recipe = tuning.tune_on_all_tags(rows_for_tuning(examples), self._recipe, Budget())
            self.model_ = CosMkelm(self._recipe, self.memory)
        self.model_.fit(examples)
        self._seen_at_last_tuning = self.n_samples_seen_
