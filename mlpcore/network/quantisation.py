"""A layer in int8: a range for each input column, a scale for each output, and the rounded weights."""

from __future__ import annotations

import math

import numpy as np

from mlpcore.network.frozen_layer import FrozenLayer

_LEVELS = 255
_HEADROOM = 1.1  # beyond 1,000 normal samples, this leaves 1 new value in 2,000 to the slower float path
_MOST_FILL = 4  # levels to multiply for each float, which is as many as one instruction takes
_BLOCK = 256  # inputs whose weights make up for one another's rounding


def quantise(layer: FrozenLayer, inputs: np.ndarray) -> FrozenLayer:
    """Whichever ranges lose less on these rows. One for all columns is exact for pixels and bits.

    The layer stays as it is if the rows show no range, or if floats are quicker on them.
    """
    if (inputs == inputs[0]).all():
        return layer
    weights, inputs = layer.weights.astype(np.float64), inputs.astype(np.float64)
    sums = inputs @ weights + layer.bias
    ranges = [_column_ranges(inputs, weights), _shared_range(inputs, weights)]
    with np.errstate(all="ignore"):  # a range that float32 cannot hold loses infinitely
        candidates = [_fitted(layer, inputs, sums, lows, steps) for lows, steps in ranges]
    return min([(np.inf, layer), *candidates], key=lambda candidate: candidate[0])[1]


def _column_ranges(inputs: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's lowest level and the step between levels. Zero, if it is in the range, is a level."""
    least, low, high, most = np.quantile(inputs, [0, 0.005, 0.995, 1], axis=0)
    # A few wild values must not coarsen a column.
    low, high = np.maximum(least, low - (high - low) / 2), np.minimum(most, high + (high - low) / 2)
    anchor = np.where((low <= 0) & (high >= 0), 0, (low + high) / 2)
    share_below = np.divide(anchor - low, high - low, out=(anchor != 0) / 2, where=high > low)
    # Fewer rows show less of the range. This power keeps a normal column's near 3.5 deviations each way.
    steps = (high - low) * _HEADROOM * max(1, math.log(1000, len(inputs))) ** 0.75 / _LEVELS
    steps = _widened(steps, weights)
    return anchor - np.rint(_LEVELS * share_below) * steps, steps


def _shared_range(inputs: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    ones = np.ones(len(weights))
    return ones * inputs.min(), _widened(ones * np.ptp(inputs) / _LEVELS, weights)


def _widened(steps: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Wider steps for the columns that have little effect, which adds little to the others' noise.

    Steps are folded into the weights. Such a column would lose its own to rounding, and then be ignored
    when it brings a large value.
    """
    reach = _root_mean_square(weights / np.maximum(_root_mean_square(weights, 0), 1e-300), 1)
    least_effect = _root_mean_square(steps * reach, 0) / 2 or 1 / _LEVELS
    return np.maximum(steps, least_effect / np.maximum(reach, 1e-12))


def _root_mean_square(values: np.ndarray, axis: int) -> np.ndarray:
    return np.sqrt(np.mean(values * values, axis))


def _fitted(
    layer: FrozenLayer, inputs: np.ndarray, sums: np.ndarray, lows: np.ndarray, steps: np.ndarray
) -> tuple[float, FrozenLayer]:
    """The mean squared error of the sums, and the layer. Its biases cancel the mean error."""
    lows, gains = lows.astype(np.float32), (1 / steps).astype(np.float32)
    exact = (inputs - lows) * gains
    levels = np.rint(exact)
    levels = np.where((levels < 0) | (levels > _LEVELS), exact, levels)
    folded = layer.weights / gains[:, None].astype(np.float64)
    scales = np.maximum(np.abs(folded).max(axis=0) / 127, 1e-30).astype(np.float32)
    if not (np.isfinite(levels).all() and np.isfinite(scales).all()):
        return np.inf, layer
    # Both forms skip zeros, but a zero's level is not zero in a column that has negative values.
    if np.count_nonzero(levels) > _MOST_FILL * np.count_nonzero(inputs):
        return np.inf, layer
    weights = _rounded(folded / scales, levels.clip(0, _LEVELS))
    errors = sums - levels @ weights * scales
    bias = errors.mean(axis=0).astype(np.float32)
    fitted = FrozenLayer("int8", layer.activation, weights.astype(np.int8), bias, lows, gains, scales)
    return float(np.mean((errors - bias) ** 2)), fitted


def _rounded(weights: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Round input by input, passing each one's error on to the inputs that move with it, as GPTQ does."""
    rounded, errors = np.empty_like(weights), np.empty_like(weights)
    centred = levels - levels.mean(axis=0)
    for first in range(0, len(weights), _BLOCK):
        block = centred[:, first : first + _BLOCK]
        covariance, n = block.T @ block, block.shape[1]
        # The fewer the rows, the more of their correlation is chance.
        covariance += np.eye(n) * ((0.02 + 2 * n / len(levels)) * covariance.trace() / n + 1)
        upper = np.linalg.cholesky(covariance[::-1, ::-1])[::-1, ::-1]
        feedback = np.ascontiguousarray((upper / upper.diagonal()).T)
        for k in range(first, first + n):
            wanted = weights[k] + feedback[k - first, : k - first] @ errors[first:k]
            rounded[k] = np.rint(wanted).clip(-127, 127)
            errors[k] = weights[k] - rounded[k]
    return rounded
