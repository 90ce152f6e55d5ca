"""This module makes a bundle of a user's own model: a scikit-learn regressor, or an ONNX file."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import onnx
import onnx.inliner
from google.protobuf.message import DecodeError

from agent.errors import InputError
from agent.models.bundle import Bundle
from agent.models.bundle.archive import InvalidBundle
from agent.models.bundle.graph_checks import inspect_graph
from agent.models.bundle.loaded_bundle import load_and_run
from agent.records import Array
from exporter.bundling import FilePath, pack_bundle, save_bundle, tolerance
from exporter.dataset import Dataset

_COMPARED_WINDOWS = 500
_MAX_DIFFERENCE = 20  # test vector's tolerances, as an RMS; so about 2% of the target's standard deviation


class Regressor(Protocol):
    """This is a fitted scikit-learn regressor, or a pipeline that ends in one."""

    def predict(self, features: Any, /) -> Any: ...


def wrap(
    dataset: Dataset, model: Regressor | FilePath, out: FilePath, predict: Callable[[Array], Array] | None = None
) -> Bundle:
    """Write a bundle of `model` to `out`. The model is a fitted scikit-learn regressor, or the path of an ONNX file.

    The dataset is what the model was trained on: it gives the tags, their order, the bin and the training span.
    A regressor takes `dataset.features(steps)`, or a frame with any of the columns in `dataset.feature_names(steps)`.
    An ONNX model takes `dataset.filled(steps)`, or that flattened. `predict` is the original that it was converted
    from, on `dataset.filled(steps)`; given that, a faulty conversion is refused, as a regressor's always is.
    """
    if isinstance(model, str | os.PathLike):
        with _refusals_of(str(model)):
            content = _pack(dataset, _read(Path(model)), "own model", predict)
    else:
        from exporter.sklearn_conversion import SklearnRegressor

        regressor = SklearnRegressor(model, dataset)
        with _refusals_of(regressor.description):
            content = _pack(dataset, regressor.to_onnx(), regressor.description, predict or regressor.predict)
    return save_bundle(content, out)


@contextmanager
def _refusals_of(name: str) -> Iterator[None]:
    """Turn the reason why a model cannot be a bundle into an InputError that names the model."""
    try:
        yield
    except InvalidBundle as refusal:
        raise InputError(f"{name}: {refusal}.") from None


def _pack(
    dataset: Dataset, model: onnx.ModelProto, description: str, predict: Callable[[Array], Array] | None
) -> bytes:
    """Check the model's graph, compare it with the original if there is one, and return a bundle's bytes."""
    graph, steps = _with_window_input(model, len(dataset.signature.tags))
    dataset.check_fit(steps)
    inspect_graph(graph)
    windows = dataset.filled(steps)[-_COMPARED_WINDOWS:]
    originals = np.ravel(predict(windows)) if predict else None
    runner, newest_estimate = load_and_run(graph, windows[-1])
    if originals is None:
        return pack_bundle(dataset, graph, description, windows[-1], newest_estimate)
    row = _newest_agreement(dataset, originals, runner.estimates(windows))
    return pack_bundle(dataset, graph, description, windows[row], float(originals[row]))


def _newest_agreement(dataset: Dataset, originals: Array, converted: Array) -> int:
    """Return the newest row on which the graph gives the original's estimate, or refuse it if it differs overall.

    A few rows may differ, because rounding to float32 can carry a reading across a split of a decision tree.
    """
    differences = np.abs(converted - originals)
    difference = float(np.sqrt(np.mean(differences**2)))
    tolerances = tolerance(dataset, originals)
    agreeing = np.flatnonzero(differences <= tolerances)
    if not (len(agreeing) >= len(originals) / 2 and difference <= _MAX_DIFFERENCE * tolerances.mean()):
        raise InvalidBundle(
            f"its graph disagrees with the original model, by an RMS of {difference:.3g} over the newest "
            f"{len(originals):,} windows. A graph works in float32, so standardise the inputs inside the model, "
            "and check how it was converted"
        )
    return int(agreeing[-1])


def _read(path: Path) -> onnx.ModelProto:
    """Load the model, with any external weights brought inside and its functions inlined."""
    try:
        return onnx.inliner.inline_local_functions(onnx.load(path, format="protobuf"))
    except (DecodeError, RuntimeError, ValueError, onnx.checker.ValidationError) as error:
        raise InvalidBundle(f"it cannot be read as an ONNX model ({error}). Export it again") from None


def _with_window_input(model: onnx.ModelProto, tags: int) -> tuple[bytes, int]:
    """Return the serialised model, made to take (batch, steps, tags) if its input was flat, and its steps."""
    weights = {tensor.name for tensor in model.graph.initializer}
    inputs = [given for given in model.graph.input if given.name not in weights]
    shape = [size.dim_value for size in inputs[0].type.tensor_type.shape.dim[1:]] if len(inputs) == 1 else []
    if len(shape) == 1 and shape[0] % tags == 0:
        shape = [shape[0] // tags, tags]
        window = f"{inputs[0].name}.window"
        nodes = [onnx.helper.make_node("Flatten", [window], [inputs[0].name]), *model.graph.node]
        del model.graph.node[:]
        model.graph.node.extend(nodes)
        inputs[0].CopyFrom(onnx.helper.make_tensor_value_info(window, onnx.TensorProto.FLOAT, ["batch", *shape]))
    if len(shape) != 2 or not shape[0] or shape[1] != tags:
        raise InvalidBundle(
            f"it must have one input, of shape (batch, steps, {tags}) or (batch, steps × {tags}), with a fixed number "
            "of steps. Name its tags, in its order, with --input"
        )
    return model.SerializeToString(), shape[0]
