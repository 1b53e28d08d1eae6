"""Read a plain dense network from a .keras archive or an older .h5 file, without Keras."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import ArrayLike

from mlpcore.base.files import FilePath
from mlpcore.exchange.chain import Chain, UnsupportedModelError, importing
from mlpcore.exchange.keras_activations import ACTIVATION_LAYERS, activation_of
from mlpcore.exchange.keras_files import MODELS, Layer, SavedModel, is_built_in, named, read_model
from mlpcore.network.mlp import MLP

Shape = tuple[int, ...]  # of one row

KERAS_EPSILON = 1e-7  # the least deviation by which Normalization divides

_IDLE = {"InputLayer", "Identity", "Dropout", "AlphaDropout", "GaussianDropout", "GaussianNoise"}
_IDLE |= {"ActivityRegularization"}
_NORMALISING = {"Normalization", "BatchNormalization"}
_SUPPORTED = {"Dense", "Flatten", "Reshape", "Rescaling", *ACTIVATION_LAYERS, *_NORMALISING, *_IDLE}


def read_keras(path: FilePath) -> MLP:
    """The network that a Sequential model, or a functional one without branches, computes."""
    with importing(path, "a Keras model"):
        saved = read_model(path)
        with _interpreting("its architecture"):
            steps = list(_steps(saved, saved.architecture, ""))
            shape = _input_shape(saved.architecture, steps[0][0])
        chain = Chain(math.prod(shape))
        for layer, arrays in steps:
            with _interpreting(named(layer)):
                shape = _add_layer(chain, layer, arrays, shape)
        return chain.network()


@contextmanager
def _interpreting(part: str) -> Iterator[None]:
    """The file has been read, so what goes wrong now is no sign of damage."""
    try:
        yield
    except UnsupportedModelError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError, StopIteration) as error:
        raise UnsupportedModelError(f"{part} is not stored as Keras 2 or 3 stores it ({error!r})") from error


def _steps(saved: SavedModel, model: Layer, folder: str) -> Iterator[tuple[Layer, list[np.ndarray]]]:
    """Each layer with its weights, and with the layers of an inner model in its place."""
    layers = _layers(model)
    for layer, own in zip(layers, saved.folders(layers, folder), strict=True):
        if layer["class_name"] not in MODELS:
            yield layer, saved.weights.get(own, [])
        elif saved.by_name:
            raise UnsupportedModelError(f"{named(layer)} is a model inside a model: save it as .keras")
        else:
            yield from _steps(saved, layer, own)


def _input_shape(model: Layer, first: Layer) -> Shape:
    config = first["config"]
    batch = (
        config.get("batch_shape")
        or config.get("batch_input_shape")
        or model["config"].get("build_input_shape")
    )
    if not batch or None in batch[1:]:
        raise UnsupportedModelError("it has no input of a fixed size: build the model before saving it")
    return tuple(batch[1:])


def _layers(model: Layer) -> list[Layer]:
    """The layers, once they are known to be supported and to form one chain."""
    if model["class_name"] not in MODELS or "layers" not in model["config"] or not is_built_in(model):
        raise UnsupportedModelError(f"the model class {model['class_name']} is not Sequential or functional")
    layers = model["config"]["layers"]
    for layer in layers:
        if not is_built_in(layer):
            raise UnsupportedModelError(f"{named(layer)} is a custom layer, which is not supported")
        if layer["class_name"] not in _SUPPORTED | MODELS:
            raise UnsupportedModelError(f"{named(layer)} is not supported")
        _check_precision(layer)
    if model["class_name"] != "Sequential":
        names = [layer["config"]["name"] for layer in layers]
        feeds = [layer["inbound_nodes"] for layer in layers[1:]] + [model["config"]["output_layers"]]
        for layer, feed in zip(layers, feeds, strict=True):
            if _sources(feed, names) != [layer["config"]["name"]]:
                raise UnsupportedModelError(f"it branches or repeats near {named(layer)}")
    return layers


def _check_precision(layer: Layer) -> None:
    config = layer["config"]
    policy = config.get("dtype") or "float32"
    if isinstance(policy, dict):
        policy = policy["config"].get("mode") or policy["config"].get("name") or policy["class_name"]
        quantised = "mode" in config["dtype"]["config"]
    else:
        quantised = "_from_" in policy  # such as int8_from_float32
    if quantised:
        raise UnsupportedModelError(
            f"{named(layer)} is quantised ({policy}): save the model before quantize()"
        )
    if config.get("lora_rank"):
        raise UnsupportedModelError(f"{named(layer)} has LoRA weights, which are not supported")
    # Whole numbers may come in and be rearranged, since the first layer that computes casts them.
    computes = layer["class_name"] not in {"Flatten", "Reshape", *_IDLE}
    if policy not in ("float32", "float64") and (computes or "float" in policy):
        raise UnsupportedModelError(
            f"{named(layer)} has reduced precision ({policy}), which is not supported"
        )


def _sources(feed: object, names: list[str]) -> list[str]:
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


def _add_layer(chain: Chain, layer: Layer, arrays: list[np.ndarray], shape: Shape) -> Shape:
    """Extend the chain, and give the shape of a row after the layer."""
    kind, config = layer["class_name"], layer["config"]
    if kind == "Dense":
        kernel, bias = arrays if config["use_bias"] else (*arrays, np.zeros(1))
        chain.dense(named(layer), kernel)
        chain.rescale(shift=bias)
        shape = (*shape[:-1], chain.width)
    if kind == "Dense" or kind in ACTIVATION_LAYERS:
        chain.activate(activation_of(layer, shape))
    elif kind == "Flatten":
        if config.get("data_format") == "channels_first" and len(shape) > 1:
            raise UnsupportedModelError(f"{named(layer)} reorders channels")
        shape = (chain.width,)
    elif kind == "Reshape":
        shape = np.broadcast_to(0, chain.width).reshape(config["target_shape"]).shape
    elif kind == "Rescaling":
        chain.rescale(*(np.broadcast_to(_numbers(config[key]), shape).ravel() for key in ("scale", "offset")))
    elif kind in _NORMALISING:
        _add_normalisation(chain, layer, arrays, shape)
    return shape


def _add_normalisation(chain: Chain, layer: Layer, arrays: list[np.ndarray], shape: Shape) -> None:
    config = layer["config"]
    axes = np.ravel([] if config["axis"] is None else config["axis"]) % (len(shape) + 1)
    kept = [side if axis in axes else 1 for axis, side in enumerate(shape, start=1)]

    def per_row(values: ArrayLike) -> np.ndarray:
        numbers = np.asarray(values, np.float64)
        return np.broadcast_to(numbers.reshape(kept) if numbers.size > 1 else numbers.ravel(), shape).ravel()

    if layer["class_name"] == "BatchNormalization":
        parts = iter(arrays)
        gamma, beta = (next(parts) if config["scale"] else 1), (next(parts) if config["center"] else 0)
        mean, variance = per_row(next(parts)), per_row(next(parts))  # What follows is only for training.
        chain.normalise(mean, np.sqrt(variance + config["epsilon"]))
        chain.rescale(per_row(gamma), per_row(beta))
        return
    given = (np.asarray(_numbers(config[key]), np.float32) for key in ("mean", "variance"))
    mean, variance = map(per_row, arrays[:2] or given)
    deviation = np.maximum(np.sqrt(variance), KERAS_EPSILON)
    if config.get("invert"):
        chain.rescale(deviation, mean)
    else:
        chain.normalise(mean, deviation)


def _numbers(value: ArrayLike | Layer) -> ArrayLike:
    """A number, list or array as Keras writes it in JSON."""
    return value["config"]["value"] if isinstance(value, dict) else value
