"""Write a network, or a model with its scaling and labels, as ONNX."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, cast

import numpy as np

from mlpcore.base.files import FilePath, atomic_write
from mlpcore.base.text import printable
from mlpcore.exchange.interface import encoded_inputs, listed_labels
from mlpcore.exchange.onnx_activations import add_activation
from mlpcore.exchange.onnx_graph import Graph, Value
from mlpcore.images.encoding import FAINT, ImageEncoding
from mlpcore.images.reading.levels import UNIT_RANGE, Levels
from mlpcore.model.model import Model
from mlpcore.network.mlp import MLP

if TYPE_CHECKING:
    from mlpcore.tables.encoding import TableEncoding


def write_onnx(model: Model | MLP, path: FilePath) -> str:
    """Write the graph, and say what it takes and gives. The file carries the same words."""
    graph, metadata = Graph(), dict[str, str]()
    if isinstance(model, MLP):
        dtype, n_inputs, n_outputs = model.dtype, model.sizes[0], model.sizes[-1]
        graph.output("output", _layers(graph, graph.input(dtype, n_inputs), model), dtype, n_outputs)
        interface = f"input: {dtype} (rows, {n_inputs})\noutput: {dtype} (rows, {n_outputs})"
    else:
        if model.encoding.kind == "table":
            from mlpcore.exchange.onnx_tables import table_inputs

            inputs, takes, columns = table_inputs(graph, cast("TableEncoding", model.encoding))
            metadata["columns"] = json.dumps(columns)
        else:
            inputs, takes = _image_inputs(graph, model)
        outputs = _layers(graph, graph.cast(inputs, model.network.dtype), model.network)
        if model.labels is None:
            interface = f"input: {takes}\n{_values(graph, outputs, model)}"
        else:
            interface = f"input: {takes}\n{_classes(graph, outputs, model)}"
            metadata["labels"] = json.dumps(model.labels)
    content = graph.serialise(interface, metadata)
    with atomic_write(path) as file:
        file.write(content)
    return interface


def _layers(graph: Graph, rows: Value, network: MLP) -> Value:
    for layer, activation in zip(network.layers, (*network.activations, network.output), strict=True):
        rows = graph("Gemm", rows, layer.weights, *([] if layer.bias is None else [layer.bias]))
        rows = add_activation(graph, rows, activation, network.dtype)
    return rows


def _image_inputs(graph: Graph, model: Model) -> tuple[Value, str]:
    """The steps of `ImageEncoding`, for images that already have the model's size."""
    encoding, real = cast(ImageEncoding, model.encoding), np.float32
    pixels = graph.input(real, encoding.n_inputs)
    if encoding.handwriting:
        takes = f"float32 {encoded_inputs(model, 'a graph')}\n  A row of zeros is a blank image."
        return graph("Mul", pixels, real(encoding.scale)), takes
    pixels, values = _grey_levels(graph, pixels, encoding.levels)
    if encoding.dark_ink:
        pixels = graph("Sub", real(255), pixels)
    if encoding.full_contrast:
        pixels = _raise_contrast(graph, pixels)
    if encoding.polarity is not None:
        weights = encoding.polarity.astype(np.float64)[:, None]  # float64 keeps the sums exact
        inverted = graph(
            "Less", graph("MatMul", graph.cast(pixels, np.float64), weights), 127.5 * weights.sum()
        )
        pixels = graph("Where", inverted, graph("Sub", real(255), pixels), pixels)
    if encoding.threshold is not None:
        pixels = graph.cast(graph("GreaterOrEqual", pixels, real(encoding.threshold)), real)
    takes = (
        f"float32 (rows, {encoding.n_inputs}), grey levels from {values}, top row first. "
        f"The graph cannot decode or resize images: they must be {encoding.size[0]}x{encoding.size[1]}."
    )
    return graph("Mul", pixels, real(encoding.scale)), takes


def _grey_levels(graph: Graph, pixels: Value, levels: Levels | None) -> tuple[Value, str]:
    """Whole grey levels from 0 to 255, and the range of values that they are made from."""
    real = np.float32
    if levels is None or (levels.is_usual and (levels.white == 1 or levels.unit_is_foreign)):
        up_to_one = graph("LessOrEqual", graph("ReduceMax", pixels, axes=[1]), real(UNIT_RANGE[1]))
        grey = graph("Round", graph("Mul", pixels, graph("Where", up_to_one, real(255), real(1))))
        values = "0 to 255 or 0 to 1"
    else:
        lifted = graph("Sub", graph.cast(pixels, np.float64), float(levels.black))
        grey = graph("Round" if levels.is_usual else "Floor", graph("Mul", lifted, levels.factor))
        grey, values = graph.cast(grey, real), str(levels)
    return graph("Clip", grey, real(0), real(255)), values


def _raise_contrast(graph: Graph, pixels: Value) -> Value:
    lifted = graph("Sub", pixels, graph("ReduceMin", pixels, axes=[1]))
    spans = graph("ReduceMax", lifted, axes=[1])
    least, limit = np.array(FAINT, np.float32)
    faint = graph("And", graph("GreaterOrEqual", spans, least), graph("Less", spans, limit))
    spread = graph("Floor", graph("Div", graph("Mul", lifted, np.float32(255)), spans))
    return graph("Where", faint, spread, pixels)


def _values(graph: Graph, outputs: Value, model: Model) -> str:
    scaled = graph("Mul", graph.cast(outputs, np.float64), float(model.target.scale))
    values = graph("Squeeze", graph("Add", scaled, float(model.target.mean)), np.array([1], np.int64))
    if model.target.never_negative:
        values = graph("Max", values, 0.0)
    graph.output("prediction", values, np.float64)
    return f"prediction: float64 (rows,), {printable(model.target.name)} in its own units"


def _classes(graph: Graph, scores: Value, model: Model) -> str:
    dtype, labels = np.dtype(model.network.dtype), _label_array(model)
    if model.network.sizes[-1] == 1:
        scores = graph("Concat", graph("Sub", dtype.type(1), scores), scores, axis=1)
    elif model.network.output == "sigmoid":
        scores = graph("Max", scores, np.finfo(dtype).tiny)
        scores = graph("Div", scores, graph("ReduceSum", scores, np.array([1], np.int64)))
    graph.output("label", graph("Gather", labels, graph("ArgMax", scores, axis=1, keepdims=0)), labels.dtype)
    graph.output("probabilities", scores, dtype, len(labels))
    return (
        f"label: {'string' if labels.dtype == object else labels.dtype} (rows,)\n"
        f"probabilities: {dtype} (rows, {len(labels)}), for {listed_labels(model)}"
    )


def _label_array(model: Model) -> np.ndarray:
    """The labels in their own type, or as text where one tensor could not hold them exactly."""
    labels = model.target.label_array()
    if labels.dtype.kind in "biuf":
        return labels
    return np.array([str(label).encode(errors="backslashreplace") for label in model.labels or ()], object)
