"""Write a .keras archive, a JSON architecture with HDF5 weights, without Keras."""

from __future__ import annotations

import io
import json
import zipfile
from typing import Any

from mlpcore.base.files import FilePath, atomic_write
from mlpcore.exchange.interface import encoded_inputs, listed_labels
from mlpcore.extras import require
from mlpcore.model.model import Model
from mlpcore.network.mlp import MLP

h5py = require("h5py", extra="keras")

KERAS_VERSION = "3.0.0"  # the oldest Keras with this layout


def write_keras(model: Model | MLP, path: FilePath) -> str:
    """Write a Sequential model, and say what it takes and gives."""
    network = model.network if isinstance(model, Model) else model
    dtype, layers = network.dtype, _dense_layers(network)
    interface = f"Input: (rows, {network.sizes[0]}).\nOutput: (rows, {network.sizes[-1]})."
    metadata: dict[str, Any] = {"keras_version": KERAS_VERSION}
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


def _dense_layers(network: MLP) -> list[dict[str, Any]]:
    names = ("exponential" if name == "exp" else name for name in (*network.activations, network.output))
    return [
        _layer("Dense", _key(i), network.dtype, units=units, activation=name, use_bias=network.bias)
        for i, (units, name) in enumerate(zip(network.sizes[1:], names, strict=True))
    ]


def _layer(kind: str, name: str, dtype: str, **config: Any) -> dict[str, Any]:
    return {"module": "keras.layers", "class_name": kind, "config": {"name": name, "dtype": dtype, **config}}


def _weights(network: MLP) -> bytes:
    content = io.BytesIO()
    with h5py.File(content, "w") as file:
        file.create_group("vars")
        for i, layer in enumerate(network.layers):
            file[f"layers/{_key(i)}/vars/0"] = layer.weights
            if network.bias:
                file[f"layers/{_key(i)}/vars/1"] = layer.bias
    return content.getvalue()


def _key(rank: int) -> str:
    """Keras files a layer's weights under its class and its rank in that class."""
    return f"dense_{rank}" if rank else "dense"


def _outputs(model: Model) -> str:
    if model.labels is None:
        return f"(rows, 1), {model.target.name} in its own units."
    if model.network.sizes[-1] == 1:
        return f"(rows, 1), the probability of {model.labels[1]} as against {model.labels[0]}."
    what = "probability" if model.network.output == "softmax" else "score"
    return f"(rows, {len(model.labels)}), the {what} of each of {listed_labels(model)}."
