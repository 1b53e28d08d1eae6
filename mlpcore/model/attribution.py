"""Share out a change in the networks' sums among a table's columns, by DeepLIFT's rescale rule.

Each neuron is replaced by the straight line from its state for a reference row to its state for the row at
hand. The network is then linear between the two rows, so the columns' effects add up exactly. Only the first
layer's weights for a row's non-zero inputs are read.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache

import numpy as np

from mlpcore.base.sparse import SparseRows
from mlpcore.model import attribution_kernels as kernels
from mlpcore.model.ensemble import LOGIT_OUTPUTS, Ensemble
from mlpcore.network.mlp import MLP
from mlpcore.network.rows import Rows

_BLOCK_ROWS, _BLOCK_ENTRIES = 512, 1 << 17  # a block's entries and one member's states stay in the cache


def blocks(inputs: np.ndarray | Rows) -> Iterator[tuple[slice, SparseRows]]:
    """Some rows at a time, with their places, in the types that the kernels take."""
    rows = inputs if isinstance(inputs, Rows) else Rows(inputs)
    step = int(np.clip(_BLOCK_ENTRIES / (rows.nonzeros or rows.width), 1, _BLOCK_ROWS))
    for first in range(0, len(rows), step):
        end = min(first + step, len(rows))
        piece = rows.piece(None, first, end)
        if piece.starts is None or piece.columns is None:
            values = piece.values[first - piece.origin : end - piece.origin].ravel()
            places, starts = (
                np.tile(np.arange(rows.width), end - first),
                np.arange(end - first + 1) * rows.width,
            )
        else:
            starts = piece.starts[first - piece.origin : end - piece.origin + 1]
            values, places = piece.values[starts[0] : starts[-1]], piece.columns[starts[0] : starts[-1]]
        yield slice(first, end), _sparse(values, places, starts - starts[0], rows.width)


def _sparse(values: np.ndarray, places: np.ndarray, starts: np.ndarray, width: int) -> SparseRows:
    arrays = np.asarray(values, np.float32), np.asarray(places, np.int32), np.asarray(starts, np.int64)
    return SparseRows(*arrays, (len(starts) - 1, width))


def slope(rise: np.ndarray, run: np.ndarray, flat: np.ndarray | float = 0.0) -> np.ndarray:
    """`rise / run`, or `flat` where the run is too short to tell."""
    is_short = np.abs(run) < kernels.LEAST_CHANGE
    return np.where(is_short, flat, rise / np.where(is_short, 1, run))


class Attribution:
    """For an ensemble, a `reference` row of inputs, and the number of inputs that each column has."""

    def __init__(self, ensemble: Ensemble, reference: np.ndarray, widths: list[int]) -> None:
        self._ensemble, self._owners = ensemble, np.repeat(np.arange(len(widths), dtype=np.int32), widths)
        used = np.flatnonzero(reference)
        starts = np.searchsorted(used, np.cumsum([0, *widths]))
        by_column = _sparse(reference[used], used, starts, len(reference))
        self._members = [_Member(network, by_column) for network in ensemble.networks]
        own = np.array([member.states[-1][1][0] for member in self._members])
        #: the reference row's sums, (outputs,)
        self.start = ensemble.bias + (ensemble.weights * own).sum(axis=0)

    def sums(self, block: SparseRows) -> np.ndarray:
        return self._ensemble.sums(Rows(block), 1)

    def effects(self, block: SparseRows, mixes: np.ndarray) -> np.ndarray:
        """Each column's part in `mixes @ (sums - start)`. `mixes` is (rows, n, outputs).

        The result is (rows, n, columns).
        """
        n_rows, n_mixes = mixes.shape[:2]
        shape = n_rows * n_mixes, len(self._members[0].column_sums)
        own, of_reference = np.zeros((*shape, kernels.PARTS), np.float32), np.zeros(shape, np.float32)
        for member, weights in zip(self._members, self._ensemble.weights, strict=True):
            slopes = member.first_slopes(block, (mixes * weights).astype(np.float32).reshape(len(own), -1))
            kernels.add_effects(*block[:3], member.weights[0], slopes, self._owners, own)
            of_reference += slopes @ member.column_sums.T
        return (own @ np.ones(kernels.PARTS) - of_reference).reshape(n_rows, n_mixes, -1)


class _Member:
    """One network, and its state for the reference row, which is given as a sparse row for each column."""

    def __init__(self, network: MLP, by_column: SparseRows) -> None:
        layers = network.layers
        self.weights = [np.asarray(layer.weights, np.float32) for layer in layers]
        self._biases = [0.0 if layer.bias is None else np.asarray(layer.bias, np.float32) for layer in layers]
        last = "linear" if network.output in LOGIT_OUTPUTS else network.output
        self._activations = *network.activations, last
        #: what each column of the reference adds to the first layer's sums, (columns, units)
        self.column_sums = kernels.product(*by_column[:3], self.weights[0])
        self.states = self._states(self.column_sums.sum(axis=0, keepdims=True))

    def _states(self, sums: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each layer's sums and outputs, from the first layer's sums without their bias."""
        states: list[tuple[np.ndarray, np.ndarray]] = []
        for weights, bias, activation in zip(self.weights, self._biases, self._activations, strict=True):
            sums = states[-1][1] @ weights if states else sums
            sums += bias
            states.append((sums, _activated(sums, activation)))
        return states

    def first_slopes(self, block: SparseRows, slopes: np.ndarray) -> np.ndarray:
        """Carry `slopes` by the outputs, (rows * n, outputs), back to the first layer's sums."""
        states = self._states(kernels.product(*block[:3], self.weights[0]))
        for layer in reversed(range(len(states))):
            if self._activations[layer] != "linear":
                kernels.rescale(slopes, *states[layer], *self.states[layer])
            if layer:
                slopes = np.dot(slopes, self.weights[layer].T)
        return slopes


def _activated(sums: np.ndarray, activation: str) -> np.ndarray:
    if activation == "linear":
        return sums
    if activation == "relu":  # it is most members', and much quicker here than in a call to the engine
        return np.maximum(sums, 0)
    return _lone_neuron(activation).predict(sums.reshape(-1, 1), threads=1).reshape(sums.shape)


@cache
def _lone_neuron(activation: str) -> MLP:
    """A network that only applies the activation."""
    network = MLP([1, 1], output=activation, bias=False)
    network.weights[:] = 1
    return network
