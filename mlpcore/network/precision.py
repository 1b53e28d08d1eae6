"""Which layers multiply in fewer bits, and bfloat16's rounding."""

from __future__ import annotations

import math
from itertools import pairwise

import numpy as np

from mlpcore import engine
from mlpcore.network.optimizers import Stepper
from mlpcore.network.settings import Settings

# Packing a vector of operands costs about as much as it saves in a product with 8 rows or columns.
_LEAST_SIDE = 32
_LANES = 16


def repays_packing(*sides: int) -> bool:
    """Whether a product with these sides is quicker in narrow numbers."""
    return min(sides) >= _LEAST_SIDE


def narrow_layers(settings: Settings) -> list[int]:
    """The layers that repay freezing in fewer bits. Their weights are packed once, so few outputs will do.

    They take the whole network out of the engine's rows-in-lanes form, which pads nothing. A small network
    can lose more by that than they save. Costs are in multiply-adds, as measured with vectors of 16.
    """
    shapes = list(pairwise(settings.sizes))
    chosen = [i for i, (n_in, n_out) in enumerate(shapes) if n_in >= _LEAST_SIDE and n_out > _LANES]
    in_floats = 6 * (settings.sizes[0] + settings.sizes[-1]) + sum(n_in * n_out for n_in, n_out in shapes)
    curved = [
        i for i, name in enumerate(settings.activations) if name not in ("linear", "relu", "leaky_relu")
    ]
    narrowed = 64 * len(shapes) + 500 * (settings.output == "softmax")
    for index, (n_in, n_out) in enumerate(shapes):
        padded = math.ceil(n_out / _LANES) * _LANES
        narrowed += n_in * (padded // 2 + 8) if index in chosen else min(n_in * padded, (n_in + 64) * n_out)
        narrowed += (padded - n_out) * 30 * (index in curved)
    return chosen if narrowed < in_floats else []


def rounded_layers(settings: Settings, batch_rows: int, *, sparse: bool = False) -> list[int]:
    """The layers that train in bfloat16 here, if a whole batch has so many rows. Minimizers need floats."""
    if engine.arithmetic_for(settings.precision) == "floats" or not isinstance(settings.optimizer, Stepper):
        return []
    layers = list(enumerate(pairwise(settings.sizes)))[sparse:]
    return [index for index, sides in layers if repays_packing(*sides, batch_rows)]


def to_bfloat16(values: np.ndarray) -> np.ndarray:
    """The bits of the nearest bfloat16 numbers, with ties to even."""
    bits = np.asarray(values, np.float32).view(np.uint32)
    return ((bits + 0x7FFF + (bits >> 16 & 1)) >> 16).astype(np.uint16)


def from_bfloat16(bits: np.ndarray) -> np.ndarray:
    return (bits.astype(np.uint32) << 16).view(np.float32)
