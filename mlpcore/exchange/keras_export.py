"""Write a .keras archive, a JSON architecture with HDF5 weights, without Keras."""

from __future__ import annotations

import io
import json
import zipfile

from mlpcore.base.checks import check_choice
from mlpcore.base.files import FilePath, atomic_write
from mlpcore.exchange.interface import encoded_inputs, listed_labels
from mlpcore.exchange.keras_files import Layer, ranked
from mlpcore.extras import require
from mlpcore.model.model import Model
from mlpcore.network.activations import ACTIVATIONS
from mlpcore.network.mlp import MLP

h5py = require("h5py", extra="keras")

KERAS_VERSION = "3.0.0"  # the oldest Keras with this layout


def write_keras(model: Model | MLP, path: FilePath) -> str:
    """Write a Sequential model, and say what it takes and gives."""
    network = model.network if isinstance(model, Model) else model
    dtype, layers = network.dtype, _dense_layers(network)
    interface = f"Input: (rows, {network.sizes[0]}).\nOutput: (rows, {network.sizes[-1]})."
    metadata: dict[str, object] = {"keras_version": KERAS_VERSION}
    if isinstance(model, Model):
        scale, target = getattr(model.encoding, "scale", 1), model.target
        if scale != 1:
            layers.insert(0, _layer("Rescaling", "pixel_scale", dtype, scale=scale, offset=0.0))
        if model.labels is None:
            layers.append(_layer("Rescaling", "target_units", dtype, scale=target.scale, offset=target.mean))
        if target.never_negative:
            layers.append(_layer("Activation", "never_negative", dtype, activation="relu"))
        interface = f"Input: {encoded_inputs(model, 'a Keras model')}\nOutput: {_outputs(model)}"
        metadata["mlpcore"] = {"interface": interface, "labels": model.labels}
    shape = [None, network.sizes[0]]
    architecture = {
        "module": "keras",
        "class_name": "Sequential",
        "config": {
            "name": "mlp",
            "layers": [_layer("InputLayer", "input", dtype, batch_shape=shape), *layers],
        },
        "build_config": {"input_shape": shape},
    }
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr("metadata.json", json.dumps(metadata))
        archive.writestr("config.json", json.dumps(architecture))
        archive.writestr("model.weights.h5", _weights(network))
    return interface


def _dense_layers(network: MLP) -> list[Layer]:
    layers, dtype = [], network.dtype
    for i, name in enumerate((*network.activations, network.output)):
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


def _weights(network: MLP) -> bytes:
    content = io.BytesIO()
    with h5py.File(content, "w") as file:
        file.create_group("vars")
        for i, layer in enumerate(network.layers):
            file[f"layers/{ranked('dense', i)}/vars/0"] = layer.weights
            if network.bias:
                file[f"layers/{ranked('dense', i)}/vars/1"] = layer.bias
    return content.getvalue()


def _outputs(model: Model) -> str:
    if model.labels is None:
        return f"(rows, 1), {model.target.name} in its own units."
    if model.network.sizes[-1] == 1:
        return f"(rows, 1), the probability of {model.labels[1]} as against {model.labels[0]}."
    what = "probability" if model.network.output == "softmax" else "score"
    return f"(rows, {len(model.labels)}), the {what} of each of {listed_labels(model)}."
