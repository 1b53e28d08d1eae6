"""Fold a fixed rescaling, `x * scale + shift`, into the dense layer beside it."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

Dense = tuple[np.ndarray, np.ndarray]  # weights (n_in, n_out) and bias (n_out,)


def fold_inputs(layer: Dense, scale: ArrayLike = 1.0, shift: ArrayLike = 0.0) -> Dense:
    """A float64 layer that answers `x` as `layer` answers `x * scale + shift`."""
    weights, bias = layer
    scale, shift = _per_value(scale, len(weights)), _per_value(shift, len(weights))
    return scale[:, None] * weights, bias + shift @ weights


def fold_outputs(layer: Dense, scale: ArrayLike = 1.0, shift: ArrayLike = 0.0) -> Dense:
    """A float64 layer whose sums are those of `layer`, times `scale`, plus `shift`."""
    weights, bias = layer
    scale, shift = _per_value(scale, len(bias)), _per_value(shift, len(bias))
    return weights * scale, bias * scale + shift


def _per_value(numbers: ArrayLike, width: int) -> np.ndarray:
    return np.broadcast_to(np.asarray(numbers, np.float64), width)
