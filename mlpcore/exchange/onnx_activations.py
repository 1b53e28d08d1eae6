"""Write an activation as ONNX nodes, and recognise one in another tool's nodes.

Exporters spell one activation in many ways: GELU is one node, or five in any of several orders. So nodes are
recognised by what they compute, on a grid of values, and not by their pattern.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import DTypeLike

from mlpcore.base.checks import check_choice
from mlpcore.exchange.onnx_graph import Graph, Value, evaluate, onnx
from mlpcore.network.activations import ACTIVATIONS

if TYPE_CHECKING:
    from onnx import NodeProto

# Dense where the curves bend, and far out so that a cap shows.
_FAR = np.logspace(1, 30, 30)
_GRID = np.concatenate([np.linspace(-8, 8, 161), _FAR, -_FAR])[None]
SAME = 1e-6  # The constants in a float32 graph are rounded by 1e-7.
SIMILAR = 0.03  # GELU's tanh and sigmoid approximations are off by 0.0005 and 0.02.


def add_activation(graph: Graph, rows: Value, name: str, dtype: DTypeLike) -> Value:
    activation = ACTIVATIONS[check_choice("activation", name, ACTIVATIONS)]
    if activation.onnx is None:
        raise ValueError(f"the activation {name} cannot be exported to ONNX")
    if activation.onnx_formula is None:
        return rows if name == "linear" else graph(activation.onnx, rows)
    if np.dtype(dtype) != np.float32:  # ONNX Runtime has Erf, and its fused SiLU, only in float32.
        return graph.cast(add_activation(graph, graph.cast(rows, np.float32), name, np.float32), dtype)

    def node(operator: str, *operands: Value | float) -> Value:
        return graph(operator, *(x if isinstance(x, Value) else np.float32(x) for x in operands))

    return activation.onnx_formula(node, rows)


def operators() -> set[str]:
    """The operators that the table of activations names, alone or in a formula."""
    found = {activation.onnx for activation in ACTIVATIONS.values() if activation.onnx}

    def note(operator: str, *operands: Value | float) -> Value:
        found.add(operator)
        return ""

    for activation in ACTIVATIONS.values():
        if activation.onnx_formula:
            activation.onnx_formula(note, "")
    return found


def curve(
    nodes: Sequence[NodeProto], source: Value, values: Mapping[Value, np.ndarray], opset: int
) -> np.ndarray | None:
    """What the nodes make of the grid, or None if their constants treat a row's values differently."""
    computed = {source, *(name for node in nodes for name in node.output)}
    feeds = {source: _GRID}
    for name in {name for node in nodes for name in node.input if name} - computed:
        distinct = np.unique(values[name])
        if len(distinct) != 1:
            return None
        feeds[name] = np.array(distinct[0])
    feeds = {name: feed.astype(values[source].dtype) for name, feed in feeds.items()}
    inputs = [onnx.helper.make_empty_tensor_value_info(name) for name in feeds]
    output = onnx.helper.make_empty_tensor_value_info(nodes[-1].output[0])
    graph = onnx.helper.make_graph(nodes, "activation", inputs, [output])
    model = onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", opset)])
    return evaluate(model, feeds)[output.name]


def matching(outputs: np.ndarray | None, tolerance: float) -> str | None:
    """The activation that gives these outputs on the grid."""
    if outputs is None:
        return None
    with np.errstate(over="ignore"):
        outputs = outputs.astype(np.float32)
    return next(
        (name for name, known in _curves().items() if np.allclose(outputs, known, SAME, tolerance)), None
    )


@cache
def _curves() -> dict[str, np.ndarray]:
    """What each activation, as it is exported, makes of the grid."""
    curves = {}
    for name in (name for name, activation in ACTIVATIONS.items() if activation.onnx):
        graph = Graph()
        rows = graph.input(np.float32, _GRID.size)
        graph.output("output", add_activation(graph, rows, name, np.float32), np.float32, _GRID.size)
        curves[name] = evaluate(graph.serialise("", {}), {rows: _GRID.astype(np.float32)})["output"]
    return curves
