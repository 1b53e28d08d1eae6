"""Read a plain dense network from an ONNX file."""

from __future__ import annotations

import math
import os
from typing import Any

import numpy as np

from mlpcore.base.files import FilePath
from mlpcore.exchange.chain import Chain, UnsupportedModelError, importing
from mlpcore.extras import require
from mlpcore.network.mlp import MLP

onnx = require("onnx", extra="onnx")
Node = Any  # onnx.NodeProto

MAX_INPUT_VALUES = 1 << 26
PROBE_ROWS = 3

_ACTIVATIONS = {"Relu": "relu", "Sigmoid": "sigmoid", "Tanh": "tanh", "Softmax": "softmax", "Exp": "exp"}
_ARITHMETIC = {"Add", "Sub", "Mul", "Div"}
_ORDER_KEEPING = {"Identity", "Dropout", "Cast", "Flatten", "Reshape", "Squeeze", "Unsqueeze"}
_ON_ROWS = {"Gemm", "MatMul", "BatchNormalization", *_ACTIVATIONS, *_ARITHMETIC, *_ORDER_KEEPING}
# Exporters also compute with weights and with shapes, as for x.view(x.size(0), -1).
_ON_CONSTANTS = {"Constant", "Shape", "Gather", "Concat", "Slice", "Transpose", "Sqrt", "Neg", "Reciprocal"}
_FLOATS = (onnx.TensorProto.FLOAT, onnx.TensorProto.DOUBLE)
_HINTS = {"LogSoftmax": ": export the network with Softmax in its place"}


def read_onnx(path: FilePath) -> MLP:
    """The network that computes the graph's floating-point output."""
    with importing(path, "an ONNX model"):
        model = onnx.load(os.fspath(path), format="protobuf")
        source, result = _ends(model.graph)
        _keep_only_ancestors(model.graph, result)
        steps = _steps(model.graph, source.name)
        probe = _probe(source)
        # One run on zeros gives every constant's value and every step's shape.
        evaluator = require("onnx.reference", extra="onnx").ReferenceEvaluator(model)
        values = evaluator.run(None, {source.name: probe}, intermediate=True)
        n_rows = len(probe) if probe.ndim > 1 else 1
        chain = Chain(probe.size // n_rows)
        for node, position in steps:
            operands = [values[name] if name else None for name in node.input]
            _add_step(chain, node, operands, position)
            if values[node.output[0]].size != n_rows * chain.width:
                raise UnsupportedModelError(f"{_named(node)} mixes or repeats rows")
        return chain.network()


def _ends(graph: Any) -> tuple[Any, Any]:
    """The graph's input, and the output that is not a label."""
    if not graph.node:
        raise ValueError("it has no nodes")
    constants = {tensor.name for tensor in graph.initializer}
    inputs = [value for value in graph.input if value.name not in constants]
    outputs = [value for value in graph.output if value.type.tensor_type.elem_type in _FLOATS]
    if len(inputs) != 1 or len(outputs) != 1:
        raise UnsupportedModelError(
            f"expected one input and one float32 or float64 output, found {len(inputs)} and {len(outputs)}"
        )
    return inputs[0], outputs[0]


def _keep_only_ancestors(graph: Any, result: Any) -> None:
    needed = {result.name}
    for i in reversed(range(len(graph.node))):
        if needed.isdisjoint(graph.node[i].output):
            del graph.node[i]
        else:
            needed.update(name for name in graph.node[i].input if name)
    for i in reversed(range(len(graph.output))):
        if graph.output[i].name != result.name:
            del graph.output[i]


def _steps(graph: Any, source: str) -> list[tuple[Node, int]]:
    """The nodes that the rows pass through, each with the position of the rows among its inputs."""
    for node in graph.node:
        if node.op_type not in _ON_ROWS | _ON_CONSTANTS or node.domain not in ("", "ai.onnx"):
            raise UnsupportedModelError(f"{_named(node)} is not supported{_HINTS.get(node.op_type, '')}")
    steps, carriers, current = [], {source}, source
    for node in graph.node:
        carried = [name for name in node.input if name in carriers]
        if not carried or node.op_type == "Shape":
            continue
        if node.op_type not in _ON_ROWS:
            raise UnsupportedModelError(f"{_named(node)} is not supported")
        if carried != [current]:
            raise UnsupportedModelError(f"{_named(node)} joins or starts a branch; only a chain is supported")
        steps.append((node, list(node.input).index(current)))
        carriers.update(name for name in node.output if name)
        current = node.output[0]
    return steps


def _probe(source: Any) -> np.ndarray:
    tensor = source.type.tensor_type
    shape = [dimension.dim_value for dimension in tensor.shape.dim]
    if len(shape) > 1 and shape[0] < 1:
        shape[0] = PROBE_ROWS
    if not shape or min(shape) < 1 or math.prod(shape) > MAX_INPUT_VALUES:
        raise UnsupportedModelError(
            f"the input needs rows of a fixed size, under {MAX_INPUT_VALUES:,} values"
        )
    return np.zeros(shape, onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type))


def _add_step(chain: Chain, node: Node, operands: list[Any], position: int) -> None:
    kind, rows = node.op_type, operands[position]
    options = {attribute.name: onnx.helper.get_attribute_value(attribute) for attribute in node.attribute}
    if (position != 0 and kind not in ("Add", "Sub", "Mul")) or options.get("transA"):
        raise UnsupportedModelError(f"{_named(node)} must take the rows first, and as they are")
    if options.get("training_mode") or (kind == "Dropout" and any(operands[2:])):
        raise UnsupportedModelError(f"{_named(node)} is in training mode: call eval() before exporting")
    if kind == "Cast" and options["to"] not in _FLOATS:
        raise UnsupportedModelError(f"{_named(node)} rounds its values")
    span = rows.shape[options.get("axis", -1) :]
    if kind in ("Gemm", "MatMul", "Softmax") and not span[0] == math.prod(span) == chain.width:
        raise UnsupportedModelError(f"{_named(node)} must act on each whole row, flattened")

    if kind in ("Gemm", "MatMul"):
        chain.dense(_named(node), operands[1].T if options.get("transB") else operands[1])
        bias = operands[2] if len(operands) > 2 and operands[2] is not None else 0
        shift = _per_row(node, bias, (*rows.shape[:-1], chain.width), chain.width)
        chain.rescale(options.get("alpha", 1), options.get("beta", 1) * shift)
    elif kind == "BatchNormalization":
        per_channel = (np.reshape(part, (-1,) + (1,) * (rows.ndim - 2)) for part in operands[1:5])
        gamma, beta, mean, variance = (_per_row(node, part, rows.shape, chain.width) for part in per_channel)
        chain.normalise(mean, np.sqrt(variance + options.get("epsilon", 1e-5)))
        chain.rescale(gamma, beta)
    elif kind in _ARITHMETIC:
        _add_arithmetic(
            chain, node, _per_row(node, operands[1 - position], rows.shape, chain.width), position
        )
    elif kind in _ACTIVATIONS:
        chain.activate(_ACTIVATIONS[kind])


def _add_arithmetic(chain: Chain, node: Node, constant: np.ndarray, position: int) -> None:
    if node.op_type in ("Mul", "Div"):
        chain.rescale(scale=constant if node.op_type == "Mul" else 1 / constant)
    elif node.op_type == "Sub" and position == 0:
        chain.rescale(shift=-constant)
    else:
        chain.rescale(-1 if node.op_type == "Sub" else 1, constant)


def _per_row(node: Node, constant: Any, shape: tuple[int, ...], width: int) -> np.ndarray:
    """A constant as it meets each row of a tensor of this shape."""
    rows = np.broadcast_to(constant, np.broadcast_shapes(np.shape(constant), shape)).reshape(-1, width)
    if (rows != rows[0]).any():
        raise UnsupportedModelError(f"{_named(node)} treats the rows of a batch differently")
    return rows[0].astype(np.float64)


def _named(node: Node) -> str:
    return f"the {node.op_type} node {node.name!r}" if node.name else f"a {node.op_type} node"
