"""Bring columns to around 1 for training, and fold that into the network, which then takes raw values."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np

from mlpcore.network.folding import Dense, fold_inputs, fold_outputs
from mlpcore.network.mlp import MLP
from mlpcore.network.rows import is_sparse

if TYPE_CHECKING:
    from scipy.sparse import csr_array

type Matrix = np.ndarray | csr_array

_CENTRED_FROM = 0.75  # the share of non-zeros. Other columns keep their zeros, which the engine skips.
_CHUNK_VALUES = 1 << 16  # their float64 copy stays in the processor's cache


def fits_float32(size: np.ndarray, spread: np.ndarray) -> bool:
    """Whether float32 keeps five digits of the spread of each column, with values of this size."""
    return bool(((size <= 100 * spread) & (size < 1e30) & ((spread > 1e-30) | (spread == 0))).all())


class Statistics(NamedTuple):
    """Per-column statistics of some rows, in a form that can be merged."""

    n_rows: int
    nonzeros: np.ndarray
    mean: np.ndarray
    squares: np.ndarray  # the sum of squared distances from the mean

    @classmethod
    def of(cls, X: Matrix) -> Statistics:
        count, width = X.shape
        if not isinstance(X, np.ndarray):
            rough = np.bincount(X.indices, X.data, width) / count
            distances, unstored = X.data - rough[X.indices], count - np.bincount(X.indices, minlength=width)
            sums = np.bincount(X.indices, distances, width) - unstored * rough
            squares = np.bincount(X.indices, distances**2, width) + unstored * rough**2
            nonzeros = np.bincount(X.indices[X.data != 0], minlength=width)
        else:
            rough, sums, squares = X.mean(axis=0, dtype=np.float64), np.zeros(width), np.zeros(width)
            step = max(1, _CHUNK_VALUES // width)
            for first in range(0, count, step):
                distances = X[first : first + step] - rough
                sums += distances.sum(axis=0)
                squares += np.einsum("ij,ij->j", distances, distances)
            nonzeros = np.count_nonzero(X, axis=0)
        # Correct for the first mean's rounding error, so that a constant column has no variance.
        return cls(count, nonzeros, rough + sums / count, np.maximum(squares - sums**2 / count, 0))

    def merge(self, other: Statistics) -> Statistics:
        count, gap = self.n_rows + other.n_rows, other.mean - self.mean
        return Statistics(
            count,
            self.nonzeros + other.nonzeros,
            self.mean + gap * (other.n_rows / count),
            self.squares + other.squares + gap**2 * (self.n_rows * other.n_rows / count),
        )


class Scaling(NamedTuple):
    """Each column as (value - centre) / spread. A constant column has no spread, and becomes 0."""

    centre: np.ndarray
    spread: np.ndarray

    @classmethod
    def none(cls, width: int) -> Scaling:
        return cls(np.zeros(width), np.ones(width))

    @classmethod
    def standard(cls, columns: Statistics) -> Scaling:
        deviation = np.sqrt(columns.squares / columns.n_rows)
        varies = deviation > 1e-15 * np.abs(columns.mean)  # by more than the rounding of the mean
        return cls(columns.mean, deviation * varies)

    @classmethod
    def for_inputs(cls, columns: Statistics) -> Scaling:
        """Standardise, but divide a column with many zeros by the typical size of its other values.

        Dividing by the small deviation of a rare category or a seldom inked pixel would give huge inputs.
        """
        standard, centred = cls.standard(columns), columns.nonzeros >= _CENTRED_FROM * columns.n_rows
        typical = np.sqrt((columns.squares + columns.n_rows * columns.mean**2) / columns.nonzeros.clip(1))
        return cls(standard.centre * centred, np.where(centred, standard.spread, typical))

    @property
    def factor(self) -> np.ndarray:
        return np.divide(1, self.spread, np.zeros(len(self.spread)), where=self.spread > 0)

    @property
    def fits_float32(self) -> bool:
        return fits_float32(np.abs(self.centre) * (self.spread > 0), self.spread) and self.spread.max() < 1e30

    def apply(self, X: Matrix, out: np.ndarray | None = None) -> Matrix:
        """The scaled rows, in float32. Dense rows go to `out`, if it is given."""
        if is_sparse(X):
            from scipy.sparse import csr_array, diags

            centres = csr_array(np.ones((X.shape[0], 1))) @ csr_array(self.centre[None])
            return ((X - centres) @ diags(self.factor)).astype(np.float32)
        exact = np.float32 if X.itemsize <= 4 and self.fits_float32 else np.float64
        centred = X - self.centre.astype(exact) if self.centre.any() else X
        return np.multiply(
            centred, self.factor.astype(exact), out=np.empty(X.shape, np.float32) if out is None else out
        )


def unscaled(network: MLP, inputs: Scaling, outputs: Scaling) -> list[Dense]:
    """Layers that take raw inputs and answer in raw units, from a network trained on scaled rows."""
    layers = [(layer.weights, cast(np.ndarray, layer.bias)) for layer in network.layers]
    layers[0] = fold_inputs(fold_inputs(layers[0], scale=inputs.factor), shift=-inputs.centre)
    layers[-1] = fold_outputs(layers[-1], outputs.spread, outputs.centre)
    return layers
