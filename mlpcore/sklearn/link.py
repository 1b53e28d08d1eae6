"""Keep an estimator's `coefs_` and `intercepts_`, which are plain lists, and its network in agreement.

After training, the lists hold views of the network's weights. Arrays that a user puts there instead remain
the user's own: they are copied in at each use, and never written to.
"""

from __future__ import annotations

import copy
import math
from operator import is_
from typing import TYPE_CHECKING, Any

import numpy as np

from mlpcore.base.checks import check_choice
from mlpcore.network.activations import ACTIVATIONS
from mlpcore.network.mlp import MLP
from mlpcore.network.rows import as_numbers

if TYPE_CHECKING:
    from mlpcore.sklearn.base import BaseMLP

_FROM_SKLEARN = {row.sklearn: name for name, row in ACTIVATIONS.items() if row.sklearn}


class Link:
    """A network, and views of its weights in scikit-learn's order: all matrices, then all biases.

    Pickles store this class's module, name and arguments.
    """

    def __init__(self, network: MLP, names: tuple[str, str], has_optimizer: bool = False) -> None:
        self.network = network
        self.names = names  # of the hidden and the output activation
        self.has_optimizer = (
            has_optimizer  # False until the estimator's solver replaces the network's default
        )
        self.views: list[np.ndarray] = [layer.weights for layer in network.layers]
        self.views += [layer.bias for layer in network.layers if layer.bias is not None]
        self.exposed = False

    def __reduce__(self) -> tuple[type[Link], tuple[MLP, tuple[str, str], bool]]:
        return Link, (self.network, self.names, self.has_optimizer)

    def expose(self, estimator: BaseMLP) -> None:
        """Make the estimator's `coefs_` and `intercepts_` views of the network's weights."""
        n_layers = len(self.views) // 2
        estimator.coefs_, estimator.intercepts_ = self.views[:n_layers], self.views[n_layers:]
        self.exposed = True

    def is_current(self, estimator: BaseMLP) -> bool:
        arrays = [*estimator.coefs_, *estimator.intercepts_]
        return (
            len(arrays) == len(self.views)
            and all(map(is_, arrays, self.views, strict=True))
            and (estimator.activation, estimator.out_activation_) == self.names
        )


def _options(names: tuple[str, str], dtype: str) -> dict[str, Any]:
    return {
        "activation": _FROM_SKLEARN[check_choice("activation", names[0], _FROM_SKLEARN)],
        "output": _FROM_SKLEARN[check_choice("out_activation_", names[1], _FROM_SKLEARN)],
        "averaging": "batch",
        "dtype": dtype,
        "seed": 0,
    }


def initialise(estimator: BaseMLP, sizes: list[int], dtype: str, random: np.random.RandomState) -> Link:
    """A new network, with the starting weights that scikit-learn would draw from this generator."""
    names = estimator.activation, estimator.out_activation_
    network = MLP(sizes, **_options(names, dtype))
    for layer in network.layers:
        n_in, n_out = layer.weights.shape
        limit = math.sqrt((2 if estimator.activation == "logistic" else 6) / (n_in + n_out))
        values = random.uniform(-limit, limit, (n_in + 1, n_out))
        layer.weights, layer.bias = values[:-1], values[-1]
    return Link(network, names)


def synchronise(estimator: BaseMLP, link: Link | None) -> Link:
    """A link whose network has the estimator's present arrays. It keeps the optimizer of `link` if it can."""
    coefs = [as_numbers("each array in coefs_", array) for array in estimator.coefs_]
    intercepts = [as_numbers("each array in intercepts_", array) for array in estimator.intercepts_]
    if len(coefs) != len(intercepts):
        raise ValueError(f"coefs_ has {len(coefs)} layers, but intercepts_ has {len(intercepts)}")
    arrays, names = coefs + intercepts, (estimator.activation, estimator.out_activation_)
    dtype = "float32" if all(array.dtype == np.float32 for array in arrays) else "float64"
    if (
        link is None
        or (names, dtype) != (link.names, link.network.dtype)
        or [array.shape for array in arrays] != [view.shape for view in link.views]
    ):
        return Link(
            MLP.from_layers(list(zip(coefs, intercepts, strict=True)), **_options(names, dtype)), names
        )
    if link.exposed:  # The user may have kept the old views to restore later, so leave them unchanged.
        link = Link(copy.copy(link.network), names, link.has_optimizer)
    for view, array in zip(link.views, arrays, strict=True):
        view[...] = array
    if not np.isfinite(link.network.weights).all():
        raise ValueError("coefs_ and intercepts_ must be finite")
    return link
