"""Build an ONNX graph one operator at a time."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from mlpcore import __version__
from mlpcore.extras import require

if TYPE_CHECKING:
    from onnx import ModelProto, ValueInfoProto

onnx = require("onnx", extra="onnx")

OPSET, IR_VERSION = 17, 8  # ONNX Runtime has read these since 1.13

Value = str  # the name of a tensor in the graph


class Graph:
    """Calling it adds a node: `graph("Add", x, 1.0)`. Operands that are not names become constants."""

    def __init__(self) -> None:
        self._graph = onnx.GraphProto(name="mlpcore")

    def __call__(self, operator: str, *operands: Value | ArrayLike, **attributes: int | list[int]) -> Value:
        inputs = [operand if isinstance(operand, str) else self.constant(operand) for operand in operands]
        name = f"{operator.lower()}_{len(self._graph.node)}"
        self._graph.node.append(onnx.helper.make_node(operator, inputs, [name], name, **attributes))
        return name

    def cast(self, value: Value, dtype: DTypeLike) -> Value:
        return self("Cast", value, to=_element_type(dtype))

    def input(self, dtype: DTypeLike, width: int) -> Value:
        self._graph.input.append(_declaration("input", dtype, width))
        return "input"

    def output(self, name: str, value: Value, dtype: DTypeLike, *row_shape: int) -> None:
        self._graph.node.append(onnx.helper.make_node("Identity", [value], [name], name))
        self._graph.output.append(_declaration(name, dtype, *row_shape))

    def serialise(self, description: str, metadata: dict[str, str]) -> bytes:
        model = onnx.helper.make_model(
            self._graph,
            opset_imports=[onnx.helper.make_opsetid("", OPSET)],
            ir_version=IR_VERSION,
            producer_name="mlpcore",
            producer_version=__version__,
            doc_string=description,
        )
        onnx.helper.set_model_props(model, metadata)
        return model.SerializeToString()

    def constant(self, values: ArrayLike) -> Value:
        name = f"constant_{len(self._graph.initializer)}"
        self._graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(values), name))
        return name


def evaluate(model: ModelProto | bytes, feeds: dict[Value, np.ndarray]) -> dict[Value, np.ndarray]:
    """Run a model with onnx's own slow evaluator, and give every tensor."""
    evaluator = require("onnx.reference", extra="onnx").ReferenceEvaluator(model)
    with np.errstate(all="ignore"):
        return evaluator.run(None, feeds, intermediate=True)


def _element_type(dtype: DTypeLike) -> int:
    return onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def _declaration(name: str, dtype: DTypeLike, *row_shape: int) -> ValueInfoProto:
    return onnx.helper.make_tensor_value_info(name, _element_type(dtype), ["rows", *row_shape])
