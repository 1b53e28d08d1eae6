"""Gather another tool's layers, one after another, into an `MLP`."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import ArrayLike

from mlpcore.base.files import FilePath
from mlpcore.network.activations import ACTIVATIONS
from mlpcore.network.folding import Dense, fold_inputs, fold_outputs
from mlpcore.network.mlp import MLP

MAX_IDENTITY_WIDTH = 4096
# A folded shift is cancelled inside the next layer's sums. In float32 this size costs about 2e-6.
MAX_FLOAT32_SHIFT = 16


class UnsupportedModelError(ValueError):
    """A file holds something other than a plain dense network."""


class Chain:
    """Dense layers and activations. Fixed rescalings between them are folded into the weights."""

    def __init__(self, width: int) -> None:
        self.width = width  # values in a row at the end of the chain so far
        self.needs_float64 = False
        self._layers: list[Dense] = []
        self._activations: list[str] = []
        self._pending: tuple[np.ndarray, np.ndarray] | None = None  # a scale and shift for the next layer

    def dense(self, name: str, weights: np.ndarray) -> None:
        """Multiply by `weights`, (n_in, n_out). A bias is a `rescale` after this."""
        if weights.ndim != 2 or len(weights) != self.width:
            raise UnsupportedModelError(
                f"{name} has weights of shape {weights.shape} for rows of {self.width} values: "
                "a dense layer must see each whole row, flattened"
            )
        if self._activations and not ACTIVATIONS[self._activations[-1]].hidden:
            raise UnsupportedModelError(f"{self._activations[-1]} is supported only as the last step")
        self.needs_float64 |= weights.dtype == np.float64
        layer = weights.astype(np.float64), np.zeros(weights.shape[1])
        if self._pending is not None:
            scale, shift = self._pending
            self.needs_float64 |= bool(np.abs(shift).max() > MAX_FLOAT32_SHIFT)
            layer = fold_inputs(layer, scale, shift)
        self._layers.append(layer)
        self._activations.append("linear")
        self._pending, self.width = None, weights.shape[1]

    def rescale(self, scale: ArrayLike = 1.0, shift: ArrayLike = 0.0) -> None:
        """Turn each row x into x * scale + shift."""
        scale, shift = (np.broadcast_to(np.asarray(part, np.float64), self.width) for part in (scale, shift))
        if self._ends_linear():
            self._layers[-1] = fold_outputs(self._layers[-1], scale, shift)
        elif self._pending is None:
            self._pending = scale, shift
        else:
            self._pending = self._pending[0] * scale, self._pending[1] * scale + shift

    def normalise(self, mean: ArrayLike, deviation: ArrayLike) -> None:
        """Turn each row x into (x - mean) / deviation."""
        self.rescale(shift=-np.asarray(mean, np.float64))
        self.rescale(scale=1 / np.asarray(deviation, np.float64))

    def activate(self, activation: str) -> None:
        if activation != "linear":
            self._end_linear()
            self._activations[-1] = activation

    def network(self) -> MLP:
        if not self._layers:
            raise UnsupportedModelError("it has no dense layer")
        if self._pending is not None:
            self._end_linear()
        has_bias = any(bias.any() for _, bias in self._layers)
        try:
            return MLP.from_layers(
                [(weights, bias if has_bias else None) for weights, bias in self._layers],
                activation=self._activations[:-1],
                output=self._activations[-1],
                dtype="float64" if self.needs_float64 else "float32",
            )
        except ValueError as error:  # The file is sound, but holds what no MLP may, such as NaN weights.
            raise UnsupportedModelError(str(error)) from None

    def _ends_linear(self) -> bool:
        return self._activations[-1:] == ["linear"]

    def _end_linear(self) -> None:
        """Add an identity layer if the next step has no dense layer of its own to join."""
        if not self._ends_linear():
            if self.width > MAX_IDENTITY_WIDTH:
                raise UnsupportedModelError(f"a step on {self.width:,} values has no dense layer before it")
            self.dense("the last step", np.eye(self.width, dtype=np.float32))


@contextmanager
def importing(path: FilePath, form: str) -> Iterator[None]:
    """Name the file in whatever goes wrong while another library interprets it."""
    with open(path, "rb"):  # a missing file stays an OSError
        pass
    try:
        with np.errstate(all="ignore"):  # from_layers refuses weights that are not finite
            yield
    except UnsupportedModelError as error:
        raise UnsupportedModelError(f"cannot import {os.fspath(path)}: {error}") from None
    except ImportError, MemoryError:
        raise
    except Exception as error:  # protobuf, onnx, h5py, zipfile and json each have their own types
        raise ValueError(f"{os.fspath(path)} is damaged or is not {form}: {error}") from error
