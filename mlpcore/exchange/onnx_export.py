"""Write a model's steps as an ONNX graph, in which each value is a matrix of (rows, width)."""

from __future__ import annotations

import json

import numpy as np

from mlpcore.base.files import FilePath, atomic_write
from mlpcore.exchange.interface import meanings, stated_threshold
from mlpcore.exchange.onnx_activations import add_activation
from mlpcore.exchange.onnx_graph import Graph
from mlpcore.exchange.steps import Steps, describe, values, winner
from mlpcore.exchange.steps.values import INDEX, Value
from mlpcore.model.model import Model
from mlpcore.model.target import Target
from mlpcore.network.frozen import Frozen
from mlpcore.network.mlp import MLP

_MOST_WRITTEN_OUT = 64  # places for each non-zero. With more, rows of weights are looked up instead.
_SECOND_AXIS = np.array([1], np.int64)


def write_onnx(model: Model | MLP | Frozen, path: FilePath) -> str:
    """Write the graph, and say what it takes and gives. The file carries the same words."""
    steps, tensors = describe(model), _Tensors()
    takes = f"input: {steps.input.dtype} (rows, {steps.input.width}), {steps.takes}"
    interface = f"{takes}\n{_add_outputs(tensors, steps, model)}"
    metadata = meanings(model) if isinstance(model, Model) else {}
    if steps.table:
        from mlpcore.exchange.steps.columns import meaning

        metadata["columns"] = [
            {"name": column.name, "kind": column.kind, "value": meaning(column)}
            | ({"categories": column.spellings} if column.kind == "category" else {})
            for column in steps.table.columns
        ]
    content = tensors.graph.serialise(interface, {key: json.dumps(own) for key, own in metadata.items()})
    with atomic_write(path) as file:
        file.write(content)
    return interface


def _add_outputs(tensors: _Tensors, steps: Steps, model: Model | MLP | Frozen) -> str:
    """Add the steps and the graph's outputs, and describe those."""
    graph, output = tensors.graph, steps.output
    if not isinstance(model, Model):
        name = "output"
    elif steps.classes:
        name, labels = "probabilities", _label_array(steps.classes)
        places = graph("Squeeze", tensors.of(winner(output, steps.classes)), _SECOND_AXIS)
        graph.output("label", graph("Gather", labels, places), labels.dtype)
        output = output.astype(model.network.dtype)
    elif len(model.targets) > 1:
        name = "predictions"
    else:
        graph.output("prediction", graph("Squeeze", tensors.of(output), _SECOND_AXIS), output.dtype)
        return f"prediction: {output.dtype} (rows,), {steps.gives}"
    graph.output(name, tensors.of(output), output.dtype, output.width)
    gives = f"{name}: {output.dtype} (rows, {output.width}), {steps.gives}"
    if steps.classes:
        kind = "string" if labels.dtype == object else labels.dtype
        return f"label: {kind} (rows,){stated_threshold(steps.classes)}\n{gives}"
    return gives


def _label_array(target: Target) -> np.ndarray:
    """The labels in their own type, or as text where one tensor could not hold them exactly."""
    labels = target.label_array()
    if labels.dtype.kind in "biuf":
        return labels
    return np.array([str(label).encode(errors="backslashreplace") for label in target.labels or ()], object)


class _Tensors:
    """Adds each value to a graph once."""

    def __init__(self) -> None:
        self.graph = Graph()
        self._names: dict[Value, str] = {}
        self._unsigned: dict[int, str] = {}  # by the identity of int8 weights, which two layers share

    def of(self, result: Value) -> str:
        """The name of its tensor."""
        if result not in self._names:
            for value in values.in_order(result):
                if value not in self._names:
                    self._names[value] = self._add(value, *(self._names[own] for own in value.operands))
        return self._names[result]

    def _add(self, value: Value, *operands: str) -> str:
        graph = self.graph
        match value:
            case values.Input():
                return graph.input(value.dtype, value.width)
            case values.Constant():
                return graph.constant(value.array)
            case values.Elementwise(operator="Cast"):
                return graph.cast(operands[0], value.dtype)
            case values.Elementwise(operator="Fma"):  # the product of two float32 is exact in float64
                a, b, c = (graph.cast(own, np.float64) for own in operands)
                return graph.cast(graph("Add", graph("Mul", a, b), c), value.dtype)
            case values.Elementwise():
                return graph(value.operator, *operands)
            case values.Reduction(operator="ArgMax"):
                return graph.cast(graph("ArgMax", *operands, axis=1), INDEX)
            case values.Reduction(operator="ReduceSum"):
                return graph("ReduceSum", *operands, _SECOND_AXIS)
            case values.Reduction():
                return graph(value.operator, *operands, axes=[1])
            case values.Gather():
                return graph(
                    "Gather", *operands, axis=int(not isinstance(value.operands[0], values.Constant))
                )
            case values.Concat():
                return graph("Concat", *operands, axis=1)
            case values.Search():
                return self._search(value, *operands)
            case values.Sparse():
                return "" if _is_looked_up(value) else self._written_out(value, *operands)
            case values.Layer() if value.weights[0].dtype == np.int8:
                return self._int8_layer(value, *operands)
            case values.Layer():
                return self._layer(value)
            case values.Activation():
                return add_activation(graph, operands[0], value.name, value.dtype)
        raise TypeError(f"ONNX has no form for a {type(value).__name__}")

    def _search(self, search: values.Search, x: str) -> str:
        """A binary search, unrolled."""
        graph, table, lengths = self.graph, self.of(search.table), search.lengths.array
        below = graph("Expand", search.starts.array, graph("Shape", x))
        while lengths.max() > 1:
            further = graph("Add", below, lengths // 2)
            below = graph("Where", graph("LessOrEqual", graph("Gather", table, further), x), further, below)
            lengths = lengths - lengths // 2
        return below

    def _written_out(self, sparse: Value, nonzeros: str, places: str) -> str:
        graph = self.graph
        shape = graph("Concat", graph("Shape", places, end=1), np.array([sparse.width], np.int64), axis=0)
        zeros = graph("Expand", np.zeros((), sparse.dtype), shape)
        return graph("ScatterElements", zeros, places, nonzeros, axis=1)

    def _layer(self, layer: values.Layer) -> str:
        total = None if layer.bias is None else self.graph.constant(layer.bias)
        for inputs, weights in zip(layer.operands, layer.weights, strict=True):
            if _is_looked_up(inputs):
                product = self._looked_up(inputs, weights)
                total = self.graph("Add", product, total) if total else product
            else:
                total = self.graph("Gemm", self.of(inputs), weights, *filter(None, [total]))
        assert total is not None
        return total

    def _int8_layer(self, layer: values.Layer, inputs: str) -> str:
        """The weights are made unsigned, since ONNX Runtime's products with signed ones saturate on AVX2."""
        graph, (weights,) = self.graph, layer.weights
        if id(weights) not in self._unsigned:
            self._unsigned[id(weights)] = graph.constant((weights.astype(np.int16) + 128).astype(np.uint8))
        unsigned = self._unsigned[id(weights)]
        if layer.dtype == np.int32:
            return graph("MatMulInteger", graph.cast(inputs, np.uint8), unsigned, np.uint8(0), np.uint8(128))
        return graph("MatMul", inputs, graph("Sub", graph.cast(unsigned, np.float32), np.float32(128)))

    def _looked_up(self, sparse: Value, weights: np.ndarray) -> str:
        graph, (nonzeros, places) = self.graph, map(self.of, sparse.operands)
        sums = graph("MatMul", graph("Unsqueeze", nonzeros, _SECOND_AXIS), graph("Gather", weights, places))
        return graph("Squeeze", sums, _SECOND_AXIS)


def _is_looked_up(inputs: Value) -> bool:
    return isinstance(inputs, values.Sparse) and inputs.width > _MOST_WRITTEN_OUT * inputs.operands[0].width
