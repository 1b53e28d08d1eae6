"""Read a plain dense network from an ONNX file."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from mlpcore.base.files import FilePath
from mlpcore.exchange import onnx_activations, onnx_paths
from mlpcore.exchange.chain import Chain, UnsupportedModelError, importing
from mlpcore.exchange.onnx_activations import SAME, SIMILAR
from mlpcore.exchange.onnx_graph import Value, evaluate, onnx
from mlpcore.network.mlp import MLP

if TYPE_CHECKING:
    from onnx import ModelProto, NodeProto, ValueInfoProto

Values = Mapping[Value, np.ndarray]  # of every tensor, in one run of the graph

MAX_INPUT_VALUES = 1 << 26
PROBE_ROWS = 3

_ARITHMETIC = {"Add", "Sub", "Mul", "Div"}
_ORDER_KEEPING = {"Identity", "Dropout", "Cast", "Flatten", "Reshape", "Squeeze", "Unsqueeze"}
_STEPS = {"Gemm", "MatMul", "BatchNormalization", "Scaler", "Softmax", *_ARITHMETIC, *_ORDER_KEEPING}
_ELEMENTWISE = {"Cast", "Pow", "Neg", "Max", *_ARITHMETIC, *onnx_activations.operators()} - {"Softmax"}
# Exporters also compute with weights and with shapes, as for x.view(x.size(0), -1).
_ON_CONSTANTS = {"Constant", "Shape", "Gather", "Concat", "Slice", "Transpose", "Sqrt", "Reciprocal"}
_HINTS = {"LogSoftmax": ": export the network with Softmax in its place"}


def read_onnx(path: FilePath) -> MLP:
    """The network that computes the graph's floating-point output."""
    with importing(path, "an ONNX model"):
        model = onnx.load(os.fspath(path), format="protobuf")
        source, result = onnx_paths.ends(model.graph)
        onnx_paths.keep_only_ancestors(model.graph, result)
        segments = onnx_paths.segments(model.graph, source.name)
        _check_operators(model, segments)
        probe = _probe(source)
        values = evaluate(model, {source.name: probe})  # Zeros give each constant's value and each shape.
        n_rows = len(probe) if probe.ndim > 1 else 1
        chain, rows, remaining = Chain(probe.size // n_rows), source.name, iter(segments)
        for nodes in remaining:
            _check_precision(nodes, values)
            if len(nodes) == 1 and nodes[0].op_type in _STEPS and list(nodes[0].input).count(rows) == 1:
                _add_step(chain, nodes[0], rows, values)
            else:
                activation, nodes = _activation(model, nodes, remaining, rows, values)
                chain.activate(activation)
            rows = nodes[-1].output[0]
            if values[rows].size != n_rows * chain.width:
                raise UnsupportedModelError(f"{_named(nodes[-1])} mixes or repeats rows")
        if rows != result:
            raise UnsupportedModelError("its output is not the values at the end of its layers")
        return chain.network()


def _check_operators(model: ModelProto, segments: list[list[NodeProto]]) -> None:
    """Refuse unknown operators before any of them runs."""
    on_rows = {node.output[0] for nodes in segments for node in nodes}
    for node in model.graph.node:
        known = _STEPS | _ELEMENTWISE | (set() if node.output[0] in on_rows else _ON_CONSTANTS)
        domains = ("ai.onnx.ml",) if node.op_type == "Scaler" else ("", "ai.onnx")
        if node.op_type not in known or node.domain not in domains:
            raise UnsupportedModelError(f"{_named(node)} is not supported{_HINTS.get(node.op_type, '')}")
        if not onnx.defs.has(node.op_type, node.domain.removesuffix("ai.onnx")):
            raise UnsupportedModelError(f"{_named(node)} needs a later onnx than {onnx.__version__}")


def _check_precision(nodes: list[NodeProto], values: Values) -> None:
    """Integers wrap and their quotients are truncated, so a network of reals would give other answers."""
    for node in nodes:
        dtype = values[node.input[0]].dtype
        if node.op_type == "Cast" and _attributes(node)["to"] not in onnx_paths.FLOATS:
            raise UnsupportedModelError(f"{_named(node)} rounds its values")
        # A Scaler computes with floats, whatever it is given.
        if dtype not in (np.float32, np.float64) and node.op_type not in {"Scaler", *_ORDER_KEEPING}:
            kind = "integer" if dtype.kind in "iu" else "reduced-precision"
            raise UnsupportedModelError(
                f"{_named(node)} does {kind} arithmetic, in {dtype}: cast to float first"
            )


def _activation(
    model: ModelProto,
    first: list[NodeProto],
    remaining: Iterator[list[NodeProto]],
    rows: Value,
    values: Values,
) -> tuple[str, list[NodeProto]]:
    """The activation that starts with these nodes, and all its nodes.

    It may take in the next segment, as where GELU's factor of one half comes last.
    """
    opset = next(entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx"))

    def find(nodes: list[NodeProto], tolerance: float) -> str | None:
        if not all(node.op_type in _ELEMENTWISE for node in nodes):
            return None
        return onnx_activations.matching(onnx_activations.curve(nodes, rows, values, opset), tolerance)

    if name := find(first, SAME):
        return name, first
    longer = [*first, *next(remaining, [])]
    if name := find(longer, SAME):
        return name, longer
    raise _refusal(first, similar=find(first, SIMILAR) or find(longer, SIMILAR))


def _refusal(nodes: list[NodeProto], similar: str | None) -> UnsupportedModelError:
    last = nodes[-1]
    if similar:
        cause = f" gives an approximate {similar}: export the exact one"
    elif len(nodes) > 1 or last.op_type in _STEPS:
        cause = " joins a branch that is no known activation; only a chain is supported"
    else:
        settings = [
            f"{key}={value:g}" for key, value in _attributes(last).items() if isinstance(value, float)
        ]
        cause = " is not supported" + (f" with {', '.join(settings)}" if settings else "")
    return UnsupportedModelError(_named(last) + cause)


def _probe(source: ValueInfoProto) -> np.ndarray:
    tensor = source.type.tensor_type
    shape = [dimension.dim_value for dimension in tensor.shape.dim]
    if len(shape) > 1 and shape[0] < 1:
        shape[0] = PROBE_ROWS
    if not shape or min(shape) < 1 or math.prod(shape) > MAX_INPUT_VALUES:
        raise UnsupportedModelError(
            f"the input needs rows of a fixed size, under {MAX_INPUT_VALUES:,} values"
        )
    return np.zeros(shape, onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type))


def _add_step(chain: Chain, node: NodeProto, source: Value, values: Values) -> None:
    kind, options, rows = node.op_type, _attributes(node), values[source]
    operands = [values[name] if name else np.zeros(()) for name in node.input]  # "" omits an operand
    position = list(node.input).index(source)
    if (position != 0 and kind not in ("Add", "Sub", "Mul")) or options.get("transA"):
        raise UnsupportedModelError(f"{_named(node)} must take the rows first, and as they are")
    if options.get("training_mode") or (kind == "Dropout" and any(operands[2:])):
        raise UnsupportedModelError(f"{_named(node)} is in training mode: call eval() before exporting")
    span = rows.shape[options.get("axis", -1) :]
    if kind in ("Gemm", "MatMul", "Softmax") and not span[0] == math.prod(span) == chain.width:
        raise UnsupportedModelError(f"{_named(node)} must act on each whole row, flattened")

    if kind in ("Gemm", "MatMul"):
        chain.dense(_named(node), operands[1].T if options.get("transB") else operands[1])
        bias = operands[2] if len(operands) > 2 else 0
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
    elif kind == "Scaler":
        chain.rescale(shift=-_per_row(node, options.get("offset", 0), rows.shape, chain.width))
        chain.rescale(scale=_per_row(node, options.get("scale", 1), rows.shape, chain.width))
    elif kind == "Softmax":
        chain.activate("softmax")


def _add_arithmetic(chain: Chain, node: NodeProto, constant: np.ndarray, position: int) -> None:
    if node.op_type in ("Mul", "Div"):
        chain.rescale(scale=constant if node.op_type == "Mul" else 1 / constant)
    elif node.op_type == "Sub" and position == 0:
        chain.rescale(shift=-constant)
    else:
        chain.rescale(-1 if node.op_type == "Sub" else 1, constant)


def _per_row(node: NodeProto, constant: ArrayLike, shape: tuple[int, ...], width: int) -> np.ndarray:
    """A constant as it meets each row of a tensor of this shape."""
    rows = np.broadcast_to(constant, np.broadcast_shapes(np.shape(constant), shape)).reshape(-1, width)
    if (rows != rows[0]).any():
        raise UnsupportedModelError(f"{_named(node)} treats the rows of a batch differently")
    return rows[0].astype(np.float64)


def _attributes(node: NodeProto) -> dict[str, Any]:
    return {attribute.name: onnx.helper.get_attribute_value(attribute) for attribute in node.attribute}


def _named(node: NodeProto) -> str:
    return f"the {node.op_type} node {node.name!r}" if node.name else f"a {node.op_type} node"
