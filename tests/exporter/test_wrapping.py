"""These tests check bundles of ONNX models that were trained elsewhere."""

import numpy as np
import pytest

import exporter
from agent.errors import InputError
from tests.exporter.plant import TAGS
from tests.models.bundle.made import graph_of, linear_graph

onnx = pytest.importorskip("onnx")
WEIGHTS = np.float32([[0.05, 0, 0], [0, 0.3, -0.01]])


def by_hand(windows):
    return np.tensordot(windows[:, -2:], WEIGHTS)


def test_a_model_with_its_weights_beside_it_becomes_one_bundle_that_serves_it(dataset, tmp_path):
    model = tmp_path / "own.onnx"
    onnx.save(linear_graph(WEIGHTS), model, save_as_external_data=True, location="own.data", size_threshold=0)
    bundle = exporter.wrap(dataset, model, tmp_path / "own.bundle", by_hand)
    np.testing.assert_allclose(bundle.predict(dataset.windows, TAGS, 60), by_hand(dataset.windows), rtol=1e-5)


def test_a_model_of_flat_rows_is_given_flattened_windows(dataset, tmp_path):
    regressor = {"domain": "ai.onnx.ml", "coefficients": WEIGHTS.ravel().tolist(), "intercepts": [0.0]}
    graph = graph_of([("LinearRegressor", ["window"], "estimate", regressor)], {}, 6, 1)
    del graph.graph.input[0].type.tensor_type.shape.dim[2]
    onnx.save(graph, tmp_path / "flat.onnx")
    bundle = exporter.wrap(dataset, tmp_path / "flat.onnx", tmp_path / "flat.bundle")
    np.testing.assert_allclose(bundle.predict(dataset.windows, TAGS, 60), by_hand(dataset.windows), rtol=1e-5)


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (linear_graph(2 * WEIGHTS).SerializeToString(), "disagrees with the original model"),
        (linear_graph(WEIGHTS[:, :2]).SerializeToString(), r"shape \(batch, steps, 3\)"),
        (graph_of([("NonZero", ["window"], "estimate")], {}, 2, 3).SerializeToString(), "NonZero"),
        (b"time,feed\n", "cannot be read as an ONNX model"),
    ],
    ids=["converted wrongly", "other tags", "operator", "not a model"],
)
def test_a_model_that_a_gateway_could_not_trust_writes_nothing(dataset, tmp_path, content, said):
    (tmp_path / "own.onnx").write_bytes(content)
    with pytest.raises(InputError, match=said):
        exporter.wrap(dataset, tmp_path / "own.onnx", tmp_path / "own.bundle", by_hand)
    assert not (tmp_path / "own.bundle").exists()
