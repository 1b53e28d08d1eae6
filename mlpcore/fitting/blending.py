"""Blend two networks of one depth into a single, wider one."""

from __future__ import annotations

import numpy as np

from mlpcore.network.mlp import MLP
from mlpcore.network.rows import Rows

_SHARES = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7)  # the second network's; the first always counts


def blend(first: MLP, second: MLP, share: float) -> MLP:
    """A network whose last sums are `share` of the second's and the rest of the first's.

    The hidden units of the two stand side by side, with zero weights between them.
    """
    layers = []
    for index, (own, other) in enumerate(zip(first.layers, second.layers, strict=True)):
        a, b = own.weights, other.weights
        assert own.bias is not None and other.bias is not None
        if index == len(first.layers) - 1:
            layers.append(
                (np.vstack([(1 - share) * a, share * b]), (1 - share) * own.bias + share * other.bias)
            )
            continue
        if index:
            a, b = np.pad(a, ((0, len(b)), (0, 0))), np.pad(b, ((len(a), 0), (0, 0)))
        layers.append((np.hstack([a, b]), np.concatenate([own.bias, other.bias])))
    network = MLP.from_layers(layers, activation=first.activations, output=first.output, seed=0)
    network.history = first.history
    return network


def best_blend(first: MLP, second: MLP, X: np.ndarray | Rows, y: np.ndarray) -> MLP:
    """The blend with the least loss on these rows, which may be the first network alone."""
    best = min(_SHARES, key=lambda share: blend(first, second, share).measure_loss(X, y))
    return blend(first, second, best) if best else first
