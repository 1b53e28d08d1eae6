"""The flat weight array: its layout, the layers' views of it, and its starting values.

Layer by layer, it holds the weights as (n_in, n_out) and then the n_out biases, if there are any.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mlpcore.network.settings import Settings

_CACHE_LINE = 64


class Place(NamedTuple):
    """A layer's shape and activation, and where its weights and biases start."""

    n_in: int
    n_out: int
    activation: str
    weights: int
    bias: int


def places(settings: Settings) -> Iterator[Place]:
    start = 0
    activations = (*settings.activations, settings.output)
    for n_in, n_out, activation in zip(settings.sizes, settings.sizes[1:], activations, strict=False):
        yield Place(n_in, n_out, activation, start, start + n_in * n_out)
        start += (n_in + settings.bias) * n_out


def count_weights(settings: Settings) -> int:
    return sum((place.n_in + settings.bias) * place.n_out for place in places(settings))


def allocate(n_weights: int, dtype: str) -> np.ndarray:
    """Zeros that start on a cache line, with slack at the end for the engine's last vector."""
    memory = np.zeros(n_weights + 2 * _CACHE_LINE, dtype)
    return memory[-memory.ctypes.data % _CACHE_LINE // memory.itemsize :]


def assign(name: str, view: np.ndarray, values: ArrayLike) -> None:
    """Overwrite a view of the weights with finite values of its shape."""
    with np.errstate(over="ignore"):
        converted = np.asarray(values, view.dtype)
    if converted.shape != view.shape:
        raise ValueError(f"{name} must have shape {view.shape}, not {converted.shape}")
    if not np.isfinite(converted).all():
        raise ValueError(f"{name} must be finite as {view.dtype}")
    view[...] = converted


class Layer:
    """One layer's views of the flat array. Writing to them, or assigning them, changes the network."""

    __slots__ = ("_flat", "_has_bias", "_place")

    def __init__(self, flat: np.ndarray, place: Place, has_bias: bool) -> None:
        self._flat, self._place, self._has_bias = flat, place, has_bias

    @property
    def activation(self) -> str:
        return self._place.activation

    @property
    def weights(self) -> np.ndarray:
        """(n_in, n_out)"""
        return self._flat[self._place.weights : self._place.bias].reshape(self._place[:2])

    @weights.setter
    def weights(self, values: ArrayLike) -> None:
        assign("the layer's weights", self.weights, values)

    @property
    def bias(self) -> np.ndarray | None:
        """(n_out,), or None in a network without biases."""
        return self._flat[self._place.bias : self._place.bias + self._place.n_out] if self._has_bias else None

    @bias.setter
    def bias(self, values: ArrayLike) -> None:
        if self.bias is None:
            raise ValueError("this network has no biases")
        assign("the layer's bias", self.bias, values)

    def __repr__(self) -> str:
        return f"Layer({self._place.n_in} -> {self._place.n_out}, {self.activation})"


def initialise(layers: tuple[Layer, ...], settings: Settings) -> None:
    """Draw uniform weights from the seed. Biases start at zero."""
    generator = np.random.default_rng(settings.seed)
    # On the race's ReLU networks, He's start left up to 1.9 times Xavier's loss, and once diverged.
    scheme = settings.init or "xavier"
    for layer in layers:
        weights = layer.weights
        n_in, n_out = weights.shape
        limit = {"uniform": 0.5, "xavier": math.sqrt(6 / (n_in + n_out)), "he": math.sqrt(6 / n_in)}[scheme]
        generator.random(dtype=weights.dtype, out=weights)
        weights -= 0.5
        weights *= 2 * limit
