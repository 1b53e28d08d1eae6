"""One layer of a frozen network, and its stored form."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from mlpcore.base.checks import check_choice
from mlpcore.network.precision import from_bfloat16, to_bfloat16

PRECISIONS = ("full", "bfloat16", "int8")
MOST_INT8_INPUTS = 2**16  # so that a sum of 255 * 127 for each fits in 32 bits

_NONE = np.zeros(0, np.float32)


class FrozenLayer(NamedTuple):
    """In int8, an input x becomes the level `rint((x - lows) * gains)`, and the layer's sums are
    `bias + scales * (levels @ weights)`. A level outside 0 to 255 is multiplied in floats, unrounded.
    """

    precision: str
    activation: str
    weights: np.ndarray  # (n_in, n_out): int8 from -127 to 127, or floats
    bias: np.ndarray  # (n_out,)
    lows: np.ndarray = _NONE  # (n_in,)
    gains: np.ndarray = _NONE  # (n_in,)
    scales: np.ndarray = _NONE  # (n_out,)

    def in_floats(self) -> tuple[np.ndarray, np.ndarray]:
        """The weights and biases that do the same to inputs that are not rounded."""
        if self.precision != "int8":
            return self.weights, self.bias
        weights = self.weights * self.gains[:, None].astype(np.float64) * self.scales
        return weights, self.bias - self.lows @ weights

    def to_arrays(self) -> dict[str, np.ndarray]:
        weights = to_bfloat16(self.weights) if self.precision == "bfloat16" else self.weights
        arrays = {"weights": weights, "bias": self.bias}
        if self.precision == "int8":
            arrays |= {"lows": self.lows, "gains": self.gains, "scales": self.scales}
        return arrays

    @classmethod
    def from_arrays(cls, precision: str, activation: str, arrays: Mapping[str, np.ndarray]) -> FrozenLayer:
        """The reverse of `to_arrays`, with every array checked."""
        check_choice("a layer's precision", precision, PRECISIONS)
        n_in, n_out = arrays["weights"].shape
        real = "float64" if precision == "full" and arrays["bias"].dtype.name == "float64" else "float32"
        stored = {"full": real, "bfloat16": "uint16", "int8": "int8"}[precision]
        forms = {"weights": ((n_in, n_out), stored), "bias": ((n_out,), real)}
        if precision == "int8":
            forms |= {"lows": ((n_in,), real), "gains": ((n_in,), real), "scales": ((n_out,), real)}
        for name, form in forms.items():
            if (arrays[name].shape, arrays[name].dtype.name) != form or not np.isfinite(arrays[name]).all():
                raise ValueError(f"a layer's {name} are not finite {form[1]} numbers of shape {form[0]}")
        layer = cls(precision, activation, **{name: arrays[name] for name in forms})
        if precision == "int8" and (n_in > MOST_INT8_INPUTS or (layer.weights < -127).any()):
            raise ValueError("an int8 layer's sums could overflow")
        return layer._replace(weights=from_bfloat16(layer.weights)) if precision == "bfloat16" else layer
