"""Which layers multiply in fewer bits, and bfloat16's rounding."""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from mlpcore import engine
from mlpcore.network.optimizers import Stepper
from mlpcore.network.settings import Settings
from mlpcore.network.state import State

# Packing a vector of operands costs about as much as it saves in a product with 8 rows or columns.
_LEAST_SIDE = _LEAST_ROWS = 32


def narrow_layers(state: State, precision: str) -> list[int]:
    """The layers that repay freezing in fewer bits."""
    return state.network.layers_to_narrow(engine.arithmetic_for("int8") if precision == "int8" else precision)


def rounded_layers(settings: Settings, batch_rows: int, *, sparse: bool = False) -> list[int]:
    """The layers that train in bfloat16 here, if a whole batch has so many rows. Minimizers need floats."""
    if engine.arithmetic_for(settings.precision) == "floats" or not isinstance(settings.optimizer, Stepper):
        return []
    layers = list(enumerate(pairwise(settings.sizes)))[sparse:]
    return [index for index, sides in layers if min(sides) >= _LEAST_SIDE and batch_rows >= _LEAST_ROWS]


def to_bfloat16(values: np.ndarray) -> np.ndarray:
    """The bits of the nearest bfloat16 numbers, with ties to even."""
    bits = np.asarray(values, np.float32).view(np.uint32)
    return ((bits + 0x7FFF + (bits >> 16 & 1)) >> 16).astype(np.uint16)


def from_bfloat16(bits: np.ndarray) -> np.ndarray:
    return (bits.astype(np.uint32) << 16).view(np.float32)
