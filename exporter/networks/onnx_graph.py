"""This module exports a network as an ONNX graph that takes plant units.

It is written layer by layer, not traced: weight normalisation is folded away, padding goes inside each
convolution, and it takes milliseconds. Each bundle is checked against PyTorch's own output before it is written.

The estimate is a weighted sum over the ensemble's members. A network may also have a *linear path*, which pools the
window into spans and fits them linearly. Its fit then joins the sum, and the members read its pooled features.
"""

from typing import Any

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor, nn

from agent.records import Array
from exporter.networks.ensemble import EnsembleNetwork
from exporter.networks.layers import Attention, CausalConvolution, Convolutions, Dense, NewestStep, Recurrent, Residual
from exporter.networks.scaling import CLIP

_OPSET = 17
_IR_VERSION = 8
_GATES = [0, 3, 1, 2]  # ONNX's input, output, forget and cell gates, among PyTorch's


class _GraphBuilder:
    """This collects the nodes and weights of an ONNX graph, and names their tensors."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[onnx.TensorProto] = []

    def add(self, operator: str, *inputs: str | Tensor | Array | float, **attributes: Any) -> str:
        """Append a node, and return the name of its output. Inputs that are not names become weights."""
        names = [given if isinstance(given, str) else self._weight(given) for given in inputs]
        output = f"n{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def _weight(self, value: Tensor | Array | float) -> str:
        array = value.detach().cpu().numpy() if isinstance(value, Tensor) else np.asarray(value)
        array = array.astype(np.int64 if array.dtype.kind == "i" else np.float32)
        self.weights.append(numpy_helper.from_array(array, f"w{len(self.weights)}"))
        return self.weights[-1].name


def to_onnx(network: EnsembleNetwork, steps: int) -> bytes:
    """Return a serialised ONNX model from windows (batch, steps, tags) to estimates (batch, 1)."""
    graph = _GraphBuilder()
    scaling = network.scaling
    inputs = graph.add("Mul", graph.add("Sub", "window", scaling.centre), scaling.gain)
    terms = []
    path = scaling.linear_path
    if path:
        features = graph.add("Clip", graph.add("MatMul", path.pooling, inputs), -CLIP, CLIP)
        linear = network.linear_share * path.weights.reshape(-1, 1)
        terms.append(graph.add("MatMul", graph.add("Flatten", features), linear))
        inputs = graph.add("Mul", features, path.relevance)
    for member, weight in enumerate(network.weights):
        if weight or not terms:
            terms.append(graph.add("Mul", _add_layer(graph, network.body, inputs, member), weight))
    graph.add("Add", graph.add("Sum", *terms), scaling.offset)
    graph.nodes[-1].output[0] = "estimate"
    float32 = onnx.TensorProto.FLOAT
    graph_input = helper.make_tensor_value_info("window", float32, ["batch", steps, len(scaling.centre)])
    graph_output = helper.make_tensor_value_info("estimate", float32, ["batch", 1])
    whole = helper.make_graph(graph.nodes, "network", [graph_input], [graph_output], graph.weights)
    model = helper.make_model(whole, opset_imports=[helper.make_opsetid("", _OPSET)], ir_version=_IR_VERSION)
    content: bytes = model.SerializeToString()
    return content


def _add_layer(graph: _GraphBuilder, layer: nn.Module, hidden: str, member: int) -> str:
    """Add one member's copy of a layer, on the tensor named `hidden`, (batch, steps, channels). Return its output."""
    match layer:
        case Convolutions():
            return _add_convolutions(graph, layer, hidden, member)
        case nn.Sequential():
            for part in layer:
                hidden = _add_layer(graph, part, hidden, member)
            return hidden
        case Residual():
            return graph.add("Add", *(_add_layer(graph, way, hidden, member) for way in (layer.path, layer.shortcut)))
        case Dense():
            product = graph.add("MatMul", hidden, layer.matrix()[member])
            return product if layer.bias is None else graph.add("Add", product, layer.bias[member, 0])
        case Attention():
            keys = graph.add("Transpose", graph.add("Tanh", _add_layer(graph, layer.w, hidden, member)), perm=[0, 2, 1])
            scores = graph.add("MatMul", layer.v.weight[member].T, keys)
            return graph.add("MatMul", graph.add("Softmax", scores), hidden)
        case Recurrent():
            return _add_lstm(graph, layer.members[member], hidden)
        case NewestStep():
            return graph.add("Gather", hidden, -1, axis=1)
        case nn.ReLU():
            return graph.add("Relu", hidden)
        case nn.Flatten():
            return graph.add("Flatten", hidden)
        case nn.Dropout() | nn.Identity():
            return hidden
    raise TypeError(f"{type(layer).__name__} has no ONNX form")


def _add_convolutions(graph: _GraphBuilder, layers: Convolutions, hidden: str, member: int) -> str:
    """Convolve as on an image one row high, for which onnxruntime has faster kernels than for a sequence."""
    row = np.array([2])
    hidden = graph.add("Unsqueeze", graph.add("Transpose", hidden, perm=[0, 2, 1]), row)
    for layer in layers:
        if isinstance(layer, CausalConvolution) and layer.bias is not None:
            weight = torch.unflatten(layer.matrix()[member], 0, (layer.taps, -1)).permute(2, 1, 0)[:, :, None]
            pads = [0, (layer.taps - 1) * layer.dilation, 0, 0]
            hidden = graph.add("Conv", hidden, weight, layer.bias[member, 0], dilations=[1, layer.dilation], pads=pads)
        else:
            hidden = _add_layer(graph, layer, hidden, member)
    return graph.add("Transpose", graph.add("Squeeze", hidden, row), perm=[0, 2, 1])


def _add_lstm(graph: _GraphBuilder, lstm: nn.Module, hidden: str) -> str:
    input_weights, recurrent, *biases = (
        torch.cat([weight.chunk(4)[gate] for gate in _GATES])[None].detach().cpu().numpy()
        for weight in lstm.parameters()
    )
    by_step = graph.add("Transpose", hidden, perm=[1, 0, 2])
    states = graph.add("LSTM", by_step, input_weights, recurrent, np.hstack(biases), hidden_size=recurrent.shape[2])
    return graph.add("Transpose", graph.add("Squeeze", states, np.array([1])), perm=[1, 0, 2])
