"""Recognise an activation in the forms that Keras saves: a name, a function or a layer."""

from __future__ import annotations

import math

import numpy as np

from mlpcore.exchange.chain import UnsupportedModelError
from mlpcore.exchange.keras_files import Layer, is_built_in, named
from mlpcore.network.activations import ACTIVATIONS

_FUNCTIONS = {row.keras: name for name, row in ACTIVATIONS.items() if row.keras and not row.keras_arguments}
_LAYERS = {
    row.keras: (name, row.keras_arguments)
    for name, row in ACTIVATIONS.items()
    if row.keras and row.keras_arguments
}
ACTIVATION_LAYERS = {"Activation", "ReLU", "Softmax", *_LAYERS}

_FRAMEWORKS = {"keras", "tf_keras", "tensorflow", "jax", "torch"}
_OLD_NAMES = {"swish": "silu"}
# These default to approximate=True, unlike keras.activations, TensorFlow and PyTorch.
_APPROXIMATE = {"gelu": ("jax.", "keras.ops", "keras.src.ops", "keras.src.backend")}


def activation_of(layer: Layer, shape: tuple[int, ...]) -> str:
    """The activation that a Dense layer ends with, or that an activation layer applies to rows of `shape`."""
    kind, config = layer["class_name"], layer["config"]
    given = config.get("activation")
    if isinstance(given, dict) and given.get("class_name") in ACTIVATION_LAYERS and is_built_in(given):
        return activation_of(given, shape)
    given = "softmax" if kind == "Softmax" else given
    name = _layer(layer) if given is None else _function(given, layer)
    axes = np.ravel(config.get("axis", -1))
    if name == "softmax" and math.prod((0, *shape)[axis] for axis in axes) != math.prod(shape):
        raise UnsupportedModelError(f"the softmax of {named(layer)} must act on each whole row")
    return name


def _function(given: str | Layer, layer: Layer) -> str:
    """Keras saves its own functions by name, and others with their module."""
    if isinstance(given, str):
        name, module = given, "keras.activations"
    elif given.get("class_name") == "function":
        name, module = given["config"], given.get("module") or ""
    else:  # Keras 2 saves a lambda without a class name.
        name, module = given.get("class_name", "lambda").strip("_"), given.get("module") or ""
    if module.partition(".")[0] not in _FRAMEWORKS:
        raise UnsupportedModelError(f"the activation {name} of {named(layer)} is a custom function")
    if module.startswith(_APPROXIMATE.get(name, ())):
        raise UnsupportedModelError(
            f"{named(layer)} has the approximate {name} of {module}: use Keras's exact one"
        )
    if known := _FUNCTIONS.get(_OLD_NAMES.get(name, name).removesuffix("_v2")):  # as in tf.nn.softmax_v2
        return known
    hints = [f": it differs from {_call(kind)}" for kind, (ours, _) in _LAYERS.items() if ours == name]
    raise UnsupportedModelError(f"the activation {name} of {named(layer)} is not supported{''.join(hints)}")


def _layer(layer: Layer) -> str:
    kind, config = layer["class_name"], layer["config"]
    if kind in ("ReLU", "LeakyReLU"):  # Either takes a slope, which Keras 2's LeakyReLU calls alpha.
        if config.get("max_value") is not None or config.get("threshold"):
            raise UnsupportedModelError(f"{named(layer)} is capped or shifted, which is not supported")
        kind, config = "LeakyReLU", {"negative_slope": config.get("negative_slope", config.get("alpha"))}
        if not config["negative_slope"]:
            return "relu"
    name, arguments = _LAYERS[kind]
    for key, value in arguments.items():
        if not math.isclose(config[key], value, rel_tol=1e-6):  # Keras 2 rounds it to float32.
            raise UnsupportedModelError(
                f"{named(layer)} has {key}={config[key]:g}, but {name} is only {_call(kind)}"
            )
    return name


def _call(kind: str) -> str:
    return f"{kind}({', '.join(f'{key}={value:g}' for key, value in _LAYERS[kind][1].items())})"
