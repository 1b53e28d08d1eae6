"""A network for prediction only, whose weights are packed once and may be narrower than floats."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mlpcore import engine
from mlpcore.base.checks import check_choice, check_int, check_number
from mlpcore.network import inference
from mlpcore.network.frozen_layer import PRECISIONS, FrozenLayer
from mlpcore.network.optimizers import SGD
from mlpcore.network.settings import Settings
from mlpcore.network.state import State


class Frozen:
    """What `MLP.freeze` gives. Nothing in it changes, so it is safe from many threads."""

    __slots__ = ("_error", "_layers", "_network", "_precision", "_state")

    def __init__(self, precision: str, layers: Sequence[FrozenLayer], error: float | None = None) -> None:
        self._precision, self._layers, self._error = precision, tuple(layers), error
        settings = Settings(
            [len(layers[0].weights), *(len(layer.bias) for layer in layers)],
            activation=[layer.activation for layer in layers[:-1]],
            output=layers[-1].activation,
            optimizer=SGD(momentum=0),
            dtype="float64" if all(layer.bias.dtype.name == "float64" for layer in layers) else "float32",
        )
        self._state = state = State(settings)
        for layer, flat in zip(layers, state.layers, strict=True):
            flat.weights, flat.bias = layer.weights, layer.bias
            for array in layer[2:]:
                array.setflags(write=False)
        self._network = state.network
        self._network.freeze(
            [
                (engine.arithmetic_for(one.precision), (one.weights, one.lows, one.gains, one.scales))
                for one in layers
            ]
        )
        # Sparse rows take the first layer in floats, from the flat weights.
        state.layers[0].weights, state.layers[0].bias = layers[0].in_floats()

    @property
    def precision(self) -> str:
        """As asked for: "full", "bfloat16" or "int8"."""
        return self._precision

    @property
    def layers(self) -> tuple[FrozenLayer, ...]:
        """Each has a precision of its own, since small and sensitive ones stay in floats."""
        return self._layers

    @property
    def error(self) -> float | None:
        """How far its outputs were from the network's on the calibration rows, or None if not measured.

        It is the root mean square difference, as a share of the outputs' standard deviation.
        """
        return self._error

    @property
    def sizes(self) -> tuple[int, ...]:
        return tuple(self._state.settings.sizes)

    def predict(self, X: Any, *, threads: int | None = None) -> np.ndarray:
        """As `MLP.predict`."""
        if threads is not None:
            check_int("threads", threads, 1)
        outputs = self._network.predict(X)
        return inference.predict(self._state, X, threads) if outputs is None else outputs

    def save(self, path: str | os.PathLike[str]) -> None:
        """An old file survives a failed save."""
        from mlpcore.network import modelfile

        modelfile.write(path, "frozen", *self._to_state())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Frozen:
        from mlpcore.network import modelfile

        content = modelfile.read(path, "frozen")
        with modelfile.validating(path):
            return cls._from_state(*content)

    def _to_state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        layers = [{"precision": layer.precision, "activation": layer.activation} for layer in self.layers]
        arrays = {
            f"{index}.{name}": array
            for index, layer in enumerate(self.layers)
            for name, array in layer.to_arrays().items()
        }
        return {"precision": self.precision, "error": self.error, "layers": layers}, arrays

    @classmethod
    def _from_state(cls, description: Mapping[str, Any], arrays: dict[str, np.ndarray]) -> Frozen:
        from mlpcore.network.modelfile import by_prefix

        parts, error = by_prefix(arrays), description["error"]
        layers = [
            FrozenLayer.from_arrays(layer["precision"], layer["activation"], parts[str(index)])
            for index, layer in enumerate(description["layers"])
        ]
        precision = check_choice("precision", description["precision"], PRECISIONS)
        return cls(precision, layers, None if error is None else check_number("error", error))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self)._from_state, self._to_state()

    def __repr__(self) -> str:
        layers = ", ".join(layer.precision for layer in self.layers)
        error = "" if self.error is None else f", error={self.error:.2g}"
        return f"Frozen({list(self.sizes)}, layers=[{layers}]{error})"
