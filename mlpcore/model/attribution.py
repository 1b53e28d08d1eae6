"""Share out a change in the networks' sums among a table's columns, by DeepLIFT's rescale rule.

Each neuron is replaced by the straight line from its state for a reference row to its state for the row at
hand. The network is then linear between the two rows, so the columns' effects add up exactly. Only the first
layer's weights for a row's non-zero inputs are read.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mlpcore.base.sparse import SparseRows
from mlpcore.model.ensemble import LOGIT_OUTPUTS, Ensemble, member_sums
from mlpcore.network.mlp import MLP
from mlpcore.network.rows import Rows

_BLOCK_ENTRIES = 1 << 15  # times a layer's width, the weights gathered at once: a few megabytes
_LEAST_CHANGE = 1e-5  # below this, a slope would be float32's rounding


class Block(NamedTuple):
    """Some rows' inputs, padded with zeros to one length."""

    rows: slice
    values: np.ndarray  # (rows, length)
    places: np.ndarray  # which input each value is

    def sparse(self, width: int) -> Rows:
        n_rows, length = self.values.shape
        starts = np.arange(n_rows + 1) * length
        return Rows(SparseRows(self.values.ravel(), self.places.ravel(), starts, (n_rows, width)))


def blocks(inputs: np.ndarray | Rows) -> Iterator[Block]:
    rows = inputs if isinstance(inputs, Rows) else Rows(inputs)
    step = max(1, int(_BLOCK_ENTRIES / (rows.nonzeros or rows.width)))
    for first in range(0, len(rows), step):
        yield from _padded(rows, first, min(first + step, len(rows)))


def _padded(rows: Rows, first: int, end: int) -> Iterator[Block]:
    piece = rows.piece(None, first, end)
    if piece.starts is None or piece.columns is None:
        values = piece.values[first - piece.origin : end - piece.origin]
        yield Block(slice(first, end), values, np.broadcast_to(np.arange(rows.width), values.shape))
        return
    starts = piece.starts[first - piece.origin : end - piece.origin + 1]
    filled = np.arange(max(np.diff(starts).max(), 1)) < np.diff(starts)[:, None]
    if filled.size > 2 * _BLOCK_ENTRIES and end - first > 1:  # one long text would pad all the others
        yield from _padded(rows, first, (first + end) // 2)
        yield from _padded(rows, (first + end) // 2, end)
        return
    values, places = np.zeros(filled.shape, np.float32), np.zeros(filled.shape, np.int32)
    entries = slice(starts[0], starts[-1])
    values[filled], places[filled] = piece.values[entries], piece.columns[entries]
    yield Block(slice(first, end), values, places)


def slope(rise: np.ndarray, run: np.ndarray, flat: np.ndarray | float = 0.0) -> np.ndarray:
    """`rise / run`, or `flat` where the run is too short to tell."""
    is_short = np.abs(run) < _LEAST_CHANGE
    return np.where(is_short, flat, rise / np.where(is_short, 1, run))


class Attribution:
    """For an ensemble, a `reference` row of inputs, and the number of inputs that each column has."""

    def __init__(self, ensemble: Ensemble, reference: np.ndarray, widths: list[int]) -> None:
        self._ensemble, self._width, self._n_columns = ensemble, len(reference), len(widths)
        self._owners = np.repeat(np.arange(len(widths)), widths)
        self._members = [_Member(network, reference, widths) for network in ensemble.networks]
        own = np.array([member.states[-1][0] for member in self._members])
        #: the reference row's sums, (outputs,)
        self.start = ensemble.bias + (ensemble.weights * own).sum(axis=0)

    def sums(self, block: Block) -> np.ndarray:
        return self._ensemble.sums(block.sparse(self._width), 1)

    def effects(self, block: Block, mixes: np.ndarray) -> np.ndarray:
        """Each column's part in `mixes @ (sums - start)`. `mixes` is (rows, n, outputs).

        The result is (rows, n, columns).
        """
        rows, shape = block.sparse(self._width), (*mixes.shape[:2], self._n_columns)
        by_entry, of_reference = np.zeros((*shape[:2], block.values.shape[1])), np.zeros(shape)
        for member, weights in zip(self._members, self._ensemble.weights, strict=True):
            gathered = member.weights[0][block.places]
            first_sums = block.values[:, None] @ gathered
            slopes = member.first_slopes(rows, first_sums, (mixes * weights).astype(np.float32))
            by_entry += slopes @ gathered.transpose(0, 2, 1)
            of_reference += slopes @ member.column_sums.T
        firsts = np.arange(shape[0] * shape[1]).reshape(*shape[:2], 1) * self._n_columns
        cells = firsts + self._owners[block.places][:, None]
        totals = np.bincount(cells.ravel(), (by_entry * block.values[:, None]).ravel(), of_reference.size)
        return totals.reshape(shape) - of_reference


class _Member:
    """One network, and its state for the reference row."""

    def __init__(self, network: MLP, reference: np.ndarray, widths: list[int]) -> None:
        self._network, self.weights = network, [layer.weights for layer in network.layers]
        self.states = self._states(reference[None])
        ends, first = np.cumsum(widths).tolist(), self.weights[0]
        spans = [slice(end - width, end) for end, width in zip(ends, widths, strict=True)]
        #: what each column of the reference adds to the first layer's sums, (columns, units)
        self.column_sums = np.array([reference[span] @ first[span] for span in spans])

    def _states(self, rows: np.ndarray | Rows) -> list[np.ndarray]:
        hidden = [self._network.hidden(rows, i, threads=1) for i in range(len(self.weights) - 1)]
        return [*hidden, member_sums(self._network, rows, 1)]

    def first_slopes(self, rows: Rows, first_sums: np.ndarray, mixes: np.ndarray) -> np.ndarray:
        """The slopes of the mixed outputs by the first layer's sums, (rows, n, units)."""
        rises = [(now - then)[:, None] for now, then in zip(self._states(rows), self.states, strict=True)]
        runs = [first_sums - self.column_sums.sum(axis=0)]
        runs += [rise @ weights for rise, weights in zip(rises[:-1], self.weights[1:], strict=True)]
        is_linear = self._network.output in ("linear", *LOGIT_OUTPUTS)
        slopes = mixes if is_linear else mixes * slope(rises[-1], runs[-1])
        for layer in reversed(range(len(self.weights) - 1)):
            slopes = (slopes @ self.weights[layer + 1].T) * slope(rises[layer], runs[layer])
        return slopes
