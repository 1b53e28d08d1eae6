"""Write a .keras archive, a JSON architecture with HDF5 weights, without Keras."""

from __future__ import annotations

import io
import json
import zipfile
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mlpcore.base.checks import check_choice
from mlpcore.base.files import FilePath, atomic_write
from mlpcore.exchange.interface import (
    encoded_inputs,
    listed_labels,
    listed_targets,
    meanings,
    stated_threshold,
)
from mlpcore.exchange.keras_files import Layer, ranked
from mlpcore.exchange.steps.networks import member_activations
from mlpcore.extras import require
from mlpcore.model.ensemble import Ensemble
from mlpcore.model.model import Model
from mlpcore.model.target import Target
from mlpcore.network.activations import ACTIVATIONS
from mlpcore.network.mlp import MLP

h5py = require("h5py", extra="keras")

KERAS_VERSION = "3.0.0"  # the oldest Keras with this layout


class _Network(NamedTuple):
    """A Keras model."""

    architecture: Layer
    weights: dict[str, np.ndarray]  # by their paths in the HDF5 file


class _Functional:
    """Builds a functional model, in which each layer names those that it reads. The first is "input"."""

    def __init__(self, n_inputs: int, dtype: str) -> None:
        self._dtype, self._layers = dtype, list[Layer]()
        self.call(_layer("InputLayer", "input", dtype, batch_shape=[None, n_inputs]))

    def call(self, layer: Layer, *sources: str) -> str:
        tensor: dict[str, object] = {"shape": [None, None], "dtype": self._dtype}
        tensors = [
            {"class_name": "__keras_tensor__", "config": tensor | {"keras_history": [name, 0, 0]}}
            for name in sources
        ]
        nodes: list[object] = (
            [{"args": [tensors] if len(tensors) > 1 else tensors, "kwargs": {}}] if sources else []
        )
        self._layers.append(layer | {"name": layer["config"]["name"], "inbound_nodes": nodes})
        return layer["config"]["name"]

    def joined(self, name: str, sources: list[str]) -> str:
        return self.call(_layer("Concatenate", name, self._dtype), *sources) if sources[1:] else sources[0]

    def architecture(self, last: str) -> Layer:
        ends = {"input_layers": [["input", 0, 0]], "output_layers": [[last, 0, 0]]}
        config = {"name": "ensemble", "layers": self._layers, **ends}
        return {"module": "keras.src.models.functional", "class_name": "Functional", "config": config}


def write_keras(model: Model | MLP, path: FilePath) -> str:
    """Write a Sequential model, or a functional one for an ensemble, and say what it takes and gives."""
    metadata: dict[str, object] = {"keras_version": KERAS_VERSION}
    if isinstance(model, MLP):
        architecture, weights = _sequential("mlp", model, _dense_layers(model))
        interface = f"Input: (rows, {model.sizes[0]}).\nOutput: (rows, {model.sizes[-1]})."
    else:
        architecture, weights = _functional(model, model.ensemble) if model.ensemble else _lone(model)
        interface = f"Input: (rows, {model.encoding.n_inputs}), {encoded_inputs(model.encoding)}"
        interface += f"\nOutput: {_outputs(model)}"
        metadata["mlpcore"] = {"interface": interface, "labels": None, **meanings(model)}
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr("metadata.json", json.dumps(metadata))
        archive.writestr("config.json", json.dumps(architecture))
        archive.writestr("model.weights.h5", _hdf5(weights))
    return interface


def _lone(model: Model) -> _Network:
    target, dtype = model.target, model.network.dtype
    layers = [*_pixel_scale(model), *_dense_layers(model.network)]
    if target.labels is None:
        layers.append(_layer("Rescaling", "target_units", dtype, scale=target.scale, offset=target.mean))
    if target.never_negative:
        layers.append(_layer("Activation", "never_negative", dtype, activation="relu"))
    return _sequential("mlp", model.network, layers)


def _pixel_scale(model: Model) -> list[Layer]:
    scale = getattr(model.encoding, "scale", 1)
    return (
        []
        if scale == 1
        else [_layer("Rescaling", "pixel_scale", model.network.dtype, scale=scale, offset=0.0)]
    )


def _sequential(name: str, network: MLP, layers: list[Layer]) -> _Network:
    shape = [None, network.sizes[0]]
    config = {
        "name": name,
        "layers": [_layer("InputLayer", "input", network.dtype, batch_shape=shape), *layers],
    }
    architecture = {"module": "keras", "class_name": "Sequential", "config": config}
    dense = [(layer.weights, layer.bias) for layer in network.layers]
    return _Network(architecture | {"build_config": {"input_shape": shape}}, _dense_weights(dense))


def _functional(model: Model, ensemble: Ensemble) -> _Network:
    """The members side by side, and then a dense layer for each target, which weighs their outputs."""
    dtype, n_sums = model.network.dtype, len(ensemble.bias)
    graph = _Functional(model.network.sizes[0], dtype)
    members, weights = [], dict[str, np.ndarray]()
    for i, network in enumerate(ensemble.networks):
        dense = _dense_layers(network, member_activations(network))
        member = _sequential(f"member_{i}", network, [*_pixel_scale(model), *dense])
        members.append(graph.call(member.architecture, "input"))
        weights |= {f"layers/{ranked('sequential', i)}/{path}": own for path, own in member.weights.items()}
    everyone = graph.joined("members", members)
    heads, last = [], []
    for i, target in enumerate(model.targets):
        pick, activation, shift = _head(target, i, n_sums, alone=len(model.targets) == 1)
        mixing = np.vstack([own[:, None] * pick for own in ensemble.weights])
        last.append((mixing.astype(dtype), (ensemble.bias @ pick + shift).astype(dtype)))
        head = _layer("Dense", f"target_{i}", dtype, units=pick.shape[1], activation=activation)
        heads.append(graph.call(head, everyone))
    return _Network(graph.architecture(graph.joined("targets", heads)), weights | _dense_weights(last))


def _head(target: Target, index: int, n_sums: int, *, alone: bool) -> tuple[np.ndarray, str, float]:
    """A target's answer from an ensemble's sums, as a matrix, an activation and a shift before it."""
    own = np.eye(n_sums)[:, [index]]
    if target.labels is None:
        return own * target.scale, "relu" if target.never_negative else "linear", target.mean
    if not alone:
        return own, "sigmoid", 0.0
    return np.array([[0.0, 1.0]]) if n_sums == 1 else np.eye(n_sums), "softmax", 0.0


def _dense_layers(network: MLP, activations: Sequence[str] = ()) -> list[Layer]:
    layers, dtype = [], network.dtype
    for i, name in enumerate(activations or (*network.activations, network.output)):
        activation = ACTIVATIONS[check_choice("activation", name, ACTIVATIONS)]
        if activation.keras is None:
            raise ValueError(f"the activation {name} cannot be exported to Keras")
        function = "linear" if activation.keras_arguments else activation.keras
        dense = {"units": network.sizes[i + 1], "activation": function, "use_bias": network.bias}
        layers.append(_layer("Dense", ranked("dense", i), dtype, **dense))
        if activation.keras_arguments:
            layers.append(_layer(activation.keras, ranked(name, i), dtype, **activation.keras_arguments))
    return layers


def _layer(kind: str, name: str, dtype: str, **config: object) -> Layer:
    return {"module": "keras.layers", "class_name": kind, "config": {"name": name, "dtype": dtype, **config}}


def _dense_weights(layers: Sequence[tuple[np.ndarray, np.ndarray | None]]) -> dict[str, np.ndarray]:
    return {
        f"layers/{ranked('dense', i)}/vars/{j}": array
        for i, layer in enumerate(layers)
        for j, array in enumerate(layer)
        if array is not None
    }


def _hdf5(weights: dict[str, np.ndarray]) -> bytes:
    content = io.BytesIO()
    with h5py.File(content, "w") as file:
        file.create_group("vars")
        file.update(weights)
    return content.getvalue()


def _outputs(model: Model) -> str:
    if len(model.targets) > 1:
        return f"(rows, {len(model.targets)}), {listed_targets(model)}"
    if model.labels is None:
        return f"(rows, 1), {model.target.name} in its own units."
    if model.network.sizes[-1] == 1 and not model.ensemble:
        meaning = f"the probability of {model.labels[1]} as against {model.labels[0]}"
        return f"(rows, 1), {meaning}.{stated_threshold(model.target)}"
    what = "probability" if model.ensemble or model.network.output == "softmax" else "score"
    meaning = f"the {what} of each of {listed_labels(model)}"
    return f"(rows, {len(model.labels)}), {meaning}.{stated_threshold(model.target)}"
