"""This module converts a fitted scikit-learn regressor, through skl2onnx, to an ONNX graph that takes windows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
import polars as pl
from onnx import helper, numpy_helper
from skl2onnx import convert_sklearn
from skl2onnx.common.data_types import FloatTensorType
from sklearn.base import BaseEstimator, is_regressor
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from agent.errors import InputError
from agent.models.bundle.archive import InvalidBundle
from agent.records import Array
from agent.text import join_names
from exporter.dataset import Dataset

# Later versions of the second set describe trees with an operator that a bundle may not use.
_OPSETS = {"": 18, "ai.onnx.ml": 3}
_WINDOW = "plantgate.window"  # the graph's input; no name that skl2onnx gives has a dot
_LONGEST_ERROR = 300  # characters


class SklearnRegressor:
    """This is a user's fitted regressor, with the place in a flattened window of each feature that it takes."""

    def __init__(self, model: Any, dataset: Dataset) -> None:
        """Raise an InputError unless the model is a fitted regressor of the dataset's features."""
        _check_fitted_regressor(model)
        self.description = " + ".join(type(step).__name__ for step in _steps(model))
        self._model = model
        self._tags = len(dataset.signature.tags)
        self._names = [str(name) for name in getattr(model, "feature_names_in_", ())]
        if self._names:
            from_end = _positions_from_end(self._names, dataset)
        else:
            from_end = _whole_steps_from_end(model.n_features_in_, dataset)
        self.steps = -(int(from_end.min()) // self._tags)
        self._columns = from_end + self.steps * self._tags

    def predict(self, windows: Array) -> Array:
        """Return scikit-learn's own estimates (n,) for windows (n, steps, tags) with no gaps."""
        features = windows.reshape(len(windows), -1)[:, self._columns]
        table = pl.DataFrame(features, schema=self._names, orient="row") if self._names else features
        estimates = np.asarray(self._model.predict(table), float).reshape(len(windows), -1)
        if estimates.shape[1] != 1:
            raise InputError(f"model: it estimates {estimates.shape[1]} targets. Fit it to `dataset.values` alone.")
        return estimates[:, 0]

    def to_onnx(self) -> onnx.ModelProto:
        """Return a model whose input is (batch, steps, tags), or raise InvalidBundle if skl2onnx cannot make one."""
        # skl2onnx finds the columns that a ColumnTransformer names among the graph's inputs, so each must be one.
        if self._names and isinstance(_steps(self._model)[0], ColumnTransformer):
            inputs = {name: self._columns[[position]] for position, name in enumerate(self._names)}
        else:
            inputs = {"features": self._columns}
        types = [(name, FloatTensorType([None, len(columns)])) for name, columns in inputs.items()]
        try:
            converted: onnx.ModelProto = convert_sklearn(self._model, "regressor", types, target_opset=_OPSETS)
        except Exception as error:  # skl2onnx's errors have no base class of their own
            cause = str(error).strip().partition("\n")[0][:_LONGEST_ERROR]
            raise InvalidBundle(
                f"skl2onnx cannot convert it ({cause}). Replace that step, or register a converter for it with skl2onnx"
            ) from None
        self._feed_from_window(converted.graph, list(inputs.values()))
        return converted

    def _feed_from_window(self, graph: onnx.GraphProto, columns_of_inputs: Sequence[Array]) -> None:
        """Replace the graph's inputs by one window, from which each of them is gathered."""
        flat = f"{_WINDOW}.flat"
        nodes = [helper.make_node("Flatten", [_WINDOW], [flat])]
        for given, columns in zip(graph.input, columns_of_inputs, strict=True):
            indices = numpy_helper.from_array(columns.astype(np.int64), f"{given.name}.columns")
            graph.initializer.append(indices)
            nodes.append(helper.make_node("Gather", [flat, indices.name], [given.name], axis=1))
        nodes += graph.node
        del graph.node[:]
        graph.node.extend(nodes)
        del graph.input[:]
        shape: list[str | int] = ["batch", self.steps, self._tags]
        graph.input.append(helper.make_tensor_value_info(_WINDOW, onnx.TensorProto.FLOAT, shape))


def _check_fitted_regressor(model: Any) -> None:
    kind = type(model).__name__
    if not isinstance(model, BaseEstimator):
        raise InputError(f"model: a {kind} cannot be used. Give a fitted scikit-learn model, or an ONNX file's path.")
    if not is_regressor(model):
        raise InputError(f"model: this {kind} is not a regressor. Give a model that estimates a number.")
    try:
        check_is_fitted(model)
    except NotFittedError:
        raise InputError(
            f"model: this {kind} has not been fitted. Call its `fit(dataset.features(steps), dataset.values)` first."
        ) from None


def _steps(model: Any) -> list[Any]:
    """Return the estimators that the features pass through, looking inside pipelines and parameter searches."""
    if hasattr(model, "best_estimator_"):
        return _steps(model.best_estimator_)
    if isinstance(model, Pipeline):
        return [inner for _, step in model.steps if isinstance(step, BaseEstimator) for inner in _steps(step)]
    return [model]


def _positions_from_end(names: Sequence[str], dataset: Dataset) -> Array:
    """Return the negative index of each named feature in a flattened window."""
    known = dataset.feature_names(dataset.windows.shape[1])
    positions = {name: index - len(known) for index, name in enumerate(known)}
    unknown = [name for name in names if name not in positions]
    if unknown:
        raise InputError(
            f"model: it was fitted on {join_names(unknown)}, which the dataset does not have. Name its columns as "
            f"`dataset.feature_names(steps)` does. The tags are {join_names(dataset.signature.tags)}."
        )
    return np.array([positions[name] for name in names])


def _whole_steps_from_end(features: int, dataset: Dataset) -> Array:
    """Return the negative indices of the newest so many features in a flattened window, which must be whole steps."""
    tags = len(dataset.signature.tags)
    if features % tags:
        raise InputError(
            f"model: it takes {features} features, which is no multiple of the dataset's {tags} tags. "
            "Fit it on `dataset.features(steps)`, or on a data frame whose columns are named after the tags."
        )
    return np.arange(-features, 0)
