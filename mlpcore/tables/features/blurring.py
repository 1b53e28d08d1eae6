"""Blur the statistics that a model saves, so that none is, or gives away, a cell that only one row has."""

from __future__ import annotations

import numpy as np

# The grid is shifted by an irrational share of its step, so that no grid point is a number people write.
_PHASE = 2**0.5 - 1
_CROWD = 3  # a blurred quantile could be any of about this many rows, or more


def blurred(values: np.ndarray | float, width: np.ndarray | float) -> np.ndarray:
    """Each value moved to a point of a grid whose step is the power of two nearest to `width`."""
    step = 2.0 ** np.round(np.log2(width))
    return np.asarray((np.round(values / step - _PHASE) + _PHASE) * step)


def blurred_scale(values: np.ndarray, weights: np.ndarray | None = None) -> tuple[float, float]:
    """The mean and the standard deviation (about 1 if that is 0), each to a few percent of the latter."""
    mean = float(np.average(values, weights=weights))
    spread = float(np.sqrt(np.average((values - mean) ** 2, weights=weights))) or 1.0
    return float(blurred(mean, spread / 16)), float(blurred(spread, spread / 32))


def blurred_ends(ordered: np.ndarray, margin: float) -> tuple[float, float]:
    """Bounds about `margin` outside sorted values. In a thin tail they are farther out, and vaguer."""
    ends, crowd = ordered[[0, -1]], min(_CROWD, len(ordered) - 1)
    gaps = np.abs(ends - ordered[[crowd, -1 - crowd]])
    low, high = blurred(ends + (margin + gaps) * [-1, 1], margin / 4 + gaps).tolist()
    return low, high


def blurred_quantiles(ordered: np.ndarray, n_intervals: int) -> np.ndarray:
    """Rising edges that cut sorted values into equal shares. Only a value that repeats is kept exactly."""
    last = len(ordered) - 1
    ranks = np.linspace(0, last, n_intervals + 1).round().astype(np.intp)
    edges = ordered[ranks]
    lone = np.searchsorted(ordered, edges, "right") - np.searchsorted(ordered, edges) == 1
    ranks, cells = ranks[lone], edges[lone]
    reach = max(_CROWD, len(ordered) // (4 * n_intervals))
    below = cells - ordered[np.maximum(ranks - reach, 0)]
    above = ordered[np.minimum(ranks + reach, last)] - cells
    at_an_end = (ranks < reach) | (ranks > last - reach)
    edges[lone] = blurred(cells, np.where(at_an_end, np.maximum(below, above), np.minimum(below, above)))
    return np.unique(edges)
