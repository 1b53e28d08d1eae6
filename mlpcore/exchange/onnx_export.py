"""Write a network, or a model with its scaling and labels, as ONNX."""

from __future__ import annotations

import json
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, cast

import numpy as np

from mlpcore.base.files import FilePath, atomic_write
from mlpcore.base.text import printable
from mlpcore.exchange.interface import encoded_inputs, listed_labels, listed_targets, stated_threshold
from mlpcore.exchange.onnx_activations import add_activation
from mlpcore.exchange.onnx_graph import Graph, Value
from mlpcore.images.encoding import FAINT, ImageEncoding
from mlpcore.images.reading.levels import UNIT_RANGE, Levels
from mlpcore.model.ensemble import LOGIT_OUTPUTS, Ensemble
from mlpcore.model.model import Model
from mlpcore.model.target import EVEN, Target
from mlpcore.network.mlp import MLP

if TYPE_CHECKING:
    from mlpcore.tables.encoding import TableEncoding

#: a first layer's weights -> the inputs times them
Product = Callable[[np.ndarray], Value]


def write_onnx(model: Model | MLP, path: FilePath) -> str:
    """Write the graph, and say what it takes and gives. The file carries the same words."""
    graph, metadata = Graph(), dict[str, str]()
    if isinstance(model, MLP):
        dtype, n_inputs, n_outputs = model.dtype, model.sizes[0], model.sizes[-1]
        product = partial(graph, "MatMul", graph.input(dtype, n_inputs))
        graph.output("output", _layers(graph, product, model), dtype, n_outputs)
        interface = f"input: {dtype} (rows, {n_inputs})\noutput: {dtype} (rows, {n_outputs})"
    else:
        if model.encoding.kind == "table":
            from mlpcore.exchange.onnx_tables import table_inputs

            inputs, takes, columns = table_inputs(graph, cast("TableEncoding", model.encoding))
            product, metadata["columns"] = partial(inputs.product, graph), json.dumps(columns)
        else:
            pixels, takes = _image_inputs(graph, model)
            product = partial(graph, "MatMul", graph.cast(pixels, model.network.dtype))
        interface = f"input: {takes}\n{_answers(graph, product, model)}"
        if len(model.targets) > 1:
            metadata["targets"] = json.dumps({target.name: target.labels for target in model.targets})
        elif model.labels:
            metadata["labels"] = json.dumps(model.labels)
        if model.threshold is not None:
            metadata["threshold"] = json.dumps(model.threshold)
    content = graph.serialise(interface, metadata)
    with atomic_write(path) as file:
        file.write(content)
    return interface


def _layers(graph: Graph, product: Product, network: MLP, output: str | None = None) -> Value:
    """The network's outputs, with another `output` activation if one is given."""
    first, *later = network.layers
    rows = product(first.weights)
    rows = rows if first.bias is None else graph("Add", rows, first.bias)
    for activation, layer in zip(network.activations, later, strict=True):
        rows = add_activation(graph, rows, activation, network.dtype)
        rows = graph("Gemm", rows, layer.weights, *([] if layer.bias is None else [layer.bias]))
    return add_activation(graph, rows, output or network.output, network.dtype)


def _sums(graph: Graph, product: Product, ensemble: Ensemble) -> Value:
    """As `Ensemble.sums`, in float64."""
    terms = []
    for network, weights in zip(ensemble.networks, ensemble.weights, strict=True):
        own = _layers(graph, product, network, "linear" if network.output in LOGIT_OUTPUTS else None)
        terms.append(graph("Mul", graph.cast(own, np.float64), weights))
    return graph("Sum", *terms, ensemble.bias)


def _answers(graph: Graph, product: Product, model: Model) -> str:
    """Add the model's outputs to the graph, and describe them."""
    network, ensemble = model.network, model.ensemble
    outputs = _sums(graph, product, ensemble) if ensemble else _layers(graph, product, network)
    if len(model.targets) > 1:
        return _several(graph, outputs, model)
    if model.labels is None:
        values = graph("Squeeze", _values(graph, outputs, model.target), np.array([1], np.int64))
        graph.output("prediction", values, np.float64)
        return f"prediction: float64 (rows,), {printable(model.target.name)} in its own units"
    dtype = np.dtype(network.dtype)
    if ensemble:
        logits = graph("MatMul", outputs, np.array([[0.0, 1.0]])) if network.sizes[-1] == 1 else outputs
        outputs = graph.cast(graph("Softmax", logits), dtype)
    elif network.sizes[-1] == 1:
        outputs = graph("Concat", graph("Sub", dtype.type(1), outputs), outputs, axis=1)
    elif network.output == "sigmoid":
        outputs = graph("Max", outputs, np.finfo(dtype).tiny)
        outputs = graph("Div", outputs, graph("ReduceSum", outputs, np.array([1], np.int64)))
    return _classes(graph, outputs, model)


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


def _values(graph: Graph, outputs: Value, target: Target) -> Value:
    scaled = graph("Mul", graph.cast(outputs, np.float64), float(target.scale))
    values = graph("Add", scaled, float(target.mean))
    return graph("Max", values, 0.0) if target.never_negative else values


def _several(graph: Graph, sums: Value, model: Model) -> str:
    columns = []
    for index, target in enumerate(model.targets):
        own = graph("Gather", sums, np.array([index], np.int64), axis=1)
        columns.append(graph("Sigmoid", own) if target.labels else _values(graph, own, target))
    graph.output("predictions", graph("Concat", *columns, axis=1), np.float64, len(columns))
    return f"predictions: float64 {listed_targets(model)}"


def _classes(graph: Graph, scores: Value, model: Model) -> str:
    dtype, labels = np.dtype(model.network.dtype), _label_array(model)
    graph.output("label", graph("Gather", labels, _winners(graph, scores, model.target)), labels.dtype)
    graph.output("probabilities", scores, dtype, len(labels))
    return (
        f"label: {'string' if labels.dtype == object else labels.dtype} (rows,){stated_threshold(model)}\n"
        f"probabilities: {dtype} (rows, {len(labels)}), for {listed_labels(model)}"
    )


def _winners(graph: Graph, scores: Value, target: Target) -> Value:
    """As `Target.winners`."""
    if target.positive is None or target.threshold == EVEN:
        return graph("ArgMax", scores, axis=1, keepdims=0)
    own = graph.cast(graph("Gather", scores, np.int64(target.positive), axis=1), np.float64)
    reached = graph("GreaterOrEqual", own, target.threshold)
    return graph("Where", reached, np.int64(target.positive), np.int64(1 - target.positive))


def _label_array(model: Model) -> np.ndarray:
    """The labels in their own type, or as text where one tensor could not hold them exactly."""
    labels = model.target.label_array()
    if labels.dtype.kind in "biuf":
        return labels
    return np.array([str(label).encode(errors="backslashreplace") for label in model.labels or ()], object)
