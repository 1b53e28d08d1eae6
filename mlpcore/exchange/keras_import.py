"""Read a plain dense network from a .keras archive or an older .h5 file, without Keras."""

from __future__ import annotations

import io
import json
import math
import re
import zipfile
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from mlpcore.base.files import FilePath
from mlpcore.exchange.chain import Chain, UnsupportedModelError, importing
from mlpcore.extras import require
from mlpcore.network.mlp import MLP

h5py = require("h5py", extra="keras")
Layer = dict[str, Any]  # an entry of the architecture's "layers"
Step = tuple[Layer, list[np.ndarray]]  # a layer and its weights

MAX_BYTES = 1 << 31
KERAS_EPSILON = 1e-7  # the least deviation by which Normalization divides

_ACTIVATIONS = {name: name for name in ("linear", "relu", "sigmoid", "tanh", "softmax")} | {
    "exponential": "exp"
}
_FRAMEWORKS = ("keras.", "tensorflow.", "jax.", "torch.")
_IDLE = {"InputLayer", "Identity", "Dropout", "AlphaDropout", "GaussianDropout", "GaussianNoise"}
_IDLE |= {"ActivityRegularization"}
_MODELS = {"Sequential", "Functional", "Model"}
_SUPPORTED = {"Dense", "Activation", "ReLU", "Softmax", "Flatten", "Reshape", *_IDLE}
_SUPPORTED |= {"Rescaling", "Normalization", "BatchNormalization"}


def read_keras(path: FilePath) -> MLP:
    """The network that a Sequential model, or a functional one without branches, computes."""
    with importing(path, "a Keras model"):
        steps = _read_h5(path) if h5py.is_hdf5(path) else _read_archive(path)
        first = steps[0][0]["config"]
        shape = tuple((first.get("batch_shape") or first.get("batch_input_shape") or [None, None])[1:])
        if None in shape:
            raise UnsupportedModelError("it has no input of a fixed size: build the model before saving it")
        chain = Chain(math.prod(shape))
        for layer, arrays in steps:
            shape = _add_layer(chain, layer, arrays, shape)
        return chain.network()


def _read_archive(path: FilePath) -> list[Step]:
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
            raise UnsupportedModelError(f"it is over {MAX_BYTES >> 30} GB")
        model = json.loads(archive.read("config.json"))
        content = io.BytesIO(archive.read("model.weights.h5"))
    with h5py.File(content) as file:
        return list(_unnested(model, file))


def _unnested(model: Layer, group: Any) -> Iterator[Step]:
    """A layer's weights are filed under its class and rank, such as dense_1, whatever its name."""
    seen = Counter[str]()
    for layer in _layers(model, _SUPPORTED | _MODELS):
        kind = re.sub("(?<=[a-z])(?=[A-Z])", "_", layer["class_name"]).lower()
        own = group.get(f"layers/{kind}{f'_{seen[kind]}' if seen[kind] else ''}", {})
        seen[kind] += 1
        if layer["class_name"] in _MODELS:
            yield from _unnested(layer, own)
        else:
            arrays = own.get("vars", {})
            yield layer, [_array(arrays[str(i)]) for i in range(len(arrays))]


def _read_h5(path: FilePath) -> list[Step]:
    with h5py.File(path) as file:
        if "model_config" not in file.attrs:
            raise UnsupportedModelError("it holds no architecture: save it with model.save, not save_weights")
        layers = _layers(json.loads(file.attrs["model_config"]), _SUPPORTED)
        groups = [file["model_weights"].get(layer["config"]["name"]) for layer in layers]
        names = [() if group is None else group.attrs["weight_names"] for group in groups]
        weights = [[_array(group[name]) for name in own] for group, own in zip(groups, names, strict=True)]
        return list(zip(layers, weights, strict=True))


def _array(dataset: Any) -> np.ndarray:
    if dataset.external or dataset.is_virtual or dataset.nbytes > MAX_BYTES or dataset.dtype.kind not in "fi":
        raise UnsupportedModelError(f"the weights {dataset.name} are not ordinary numbers stored in the file")
    return np.asarray(dataset)


def _layers(model: Layer, supported: set[str]) -> list[Layer]:
    """The layers, once they are known to be supported and to form one chain."""
    if model["class_name"] not in _MODELS:
        raise UnsupportedModelError(f"the model class {model['class_name']} is not Sequential or functional")
    layers = model["config"]["layers"]
    for layer in layers:
        if layer["class_name"] not in supported or not _is_built_in(layer):
            raise UnsupportedModelError(f"{_named(layer)} is not supported")
        policy = layer["config"].get("dtype") or "float32"
        if re.search("float16|float8|int[48]_", json.dumps(policy)) or layer["config"].get("lora_rank"):
            raise UnsupportedModelError(f"{_named(layer)} has reduced precision or LoRA weights")
    if model["class_name"] != "Sequential":
        names = [layer["config"]["name"] for layer in layers]
        feeds = [layer["inbound_nodes"] for layer in layers[1:]] + [model["config"]["output_layers"]]
        for layer, feed in zip(layers, feeds, strict=True):
            if _sources(feed, names) != [layer["config"]["name"]]:
                raise UnsupportedModelError(f"it branches or repeats near {_named(layer)}")
    return layers


def _sources(feed: Any, names: list[str]) -> list[str]:
    """The layers that a connection mentions. Every Keras version writes them as [name, call, output]."""
    if isinstance(feed, dict):
        if feed.get("training"):
            raise UnsupportedModelError("a layer is fixed in training mode")
        feed = list(feed.values())
    elif not isinstance(feed, list):
        return []
    elif feed and feed[0] in names:
        return [feed[0], *_sources(feed[1:], names)]
    return [name for part in feed for name in _sources(part, names)]


def _add_layer(
    chain: Chain, layer: Layer, arrays: list[np.ndarray], shape: tuple[int, ...]
) -> tuple[int, ...]:
    """Extend the chain, and give the shape of a row after the layer."""
    kind, config = layer["class_name"], layer["config"]
    if kind == "Dense":
        kernel, bias = arrays if config["use_bias"] else (*arrays, np.zeros(1))
        chain.dense(_named(layer), kernel)
        chain.rescale(shift=bias)
        shape = (*shape[:-1], chain.width)
    if kind in ("Dense", "Activation", "ReLU", "Softmax"):
        chain.activate(_activation(layer, shape))
    elif kind == "Flatten":
        if config.get("data_format") == "channels_first" and len(shape) > 1:
            raise UnsupportedModelError(f"{_named(layer)} reorders channels")
        shape = (chain.width,)
    elif kind == "Reshape":
        shape = np.broadcast_to(0, chain.width).reshape(config["target_shape"]).shape
    elif kind == "Rescaling":
        chain.rescale(*(np.broadcast_to(_numbers(config[key]), shape).ravel() for key in ("scale", "offset")))
    elif kind not in _IDLE:
        _add_normalisation(chain, layer, arrays, shape)
    return shape


def _activation(layer: Layer, shape: tuple[int, ...]) -> str:
    config = layer["config"]
    name = config.get("activation", layer["class_name"].lower())
    if isinstance(name, dict) and name["class_name"] in ("ReLU", "Softmax") and _is_built_in(name):
        return _activation(name, shape)
    if isinstance(name, dict) and name["class_name"] == "function" and name["module"].startswith(_FRAMEWORKS):
        name = name["config"].removesuffix("_v2")  # such as tf.nn.relu
    if not isinstance(name, str) or name not in _ACTIVATIONS:
        shown = name if isinstance(name, str) else name.get("registered_name") or name.get("class_name")
        raise UnsupportedModelError(f"the activation {shown} of {_named(layer)} is not supported")
    if config.get("max_value") is not None or config.get("negative_slope") or config.get("threshold"):
        raise UnsupportedModelError(f"{_named(layer)} is leaky, capped or shifted, which is not supported")
    if name == "softmax" and math.prod((0, *shape)[i] for i in np.ravel(config.get("axis", -1))) != math.prod(
        shape
    ):
        raise UnsupportedModelError(f"the softmax of {_named(layer)} must act on each whole row")
    return _ACTIVATIONS[name]


def _add_normalisation(chain: Chain, layer: Layer, arrays: list[np.ndarray], shape: tuple[int, ...]) -> None:
    config = layer["config"]
    axes = np.ravel([] if config["axis"] is None else config["axis"]) % (len(shape) + 1)
    kept = [side if axis in axes else 1 for axis, side in enumerate(shape, start=1)]

    def per_row(values: Any) -> np.ndarray:
        numbers = np.asarray(values, np.float64)
        return np.broadcast_to(numbers.reshape(kept) if numbers.size > 1 else numbers.ravel(), shape).ravel()

    if layer["class_name"] == "BatchNormalization":
        parts = iter(arrays)
        gamma, beta = (next(parts) if config["scale"] else 1), (next(parts) if config["center"] else 0)
        mean, variance = map(per_row, parts)
        chain.normalise(mean, np.sqrt(variance + config["epsilon"]))
        chain.rescale(per_row(gamma), per_row(beta))
        return
    given = (np.float32(_numbers(config[key])) for key in ("mean", "variance"))
    mean, variance = map(per_row, arrays[:2] or given)
    deviation = np.maximum(np.sqrt(variance), KERAS_EPSILON)
    if config.get("invert"):
        chain.rescale(deviation, mean)
    else:
        chain.normalise(mean, deviation)


def _numbers(value: Any) -> Any:
    """A number, list or array as Keras writes it in JSON."""
    return value["config"]["value"] if isinstance(value, dict) else value


def _is_built_in(layer: Layer) -> bool:
    return (layer.get("module") or "keras").startswith("keras")


def _named(layer: Layer) -> str:
    return f"the {layer['class_name']} layer {layer['config'].get('name')!r}"
