"""Compressed sparse rows, without SciPy."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class SparseRows(NamedTuple):
    """Row r holds `data[indptr[r]:indptr[r + 1]]`, in the columns at the same places of `indices`.

    The names are SciPy's, so that this stands wherever one of its CSR matrices is only read.
    """

    data: np.ndarray
    indices: np.ndarray
    indptr: np.ndarray
    shape: tuple[int, int]

    def tocsr(self) -> SparseRows:
        return self

    def copy(self) -> SparseRows:
        return SparseRows(self.data.copy(), self.indices.copy(), self.indptr.copy(), self.shape)

    def toarray(self) -> np.ndarray:
        """The dense rows. Entries in the same place add up."""
        dense = np.zeros(self.shape, self.data.dtype)
        np.add.at(dense, (np.repeat(np.arange(self.shape[0]), np.diff(self.indptr)), self.indices), self.data)
        return dense


def stacked(parts: Sequence[SparseRows]) -> SparseRows:
    """The rows of all parts, one part after another, with float32 entries."""
    if len(parts) == 1:
        return parts[0]
    lengths = np.concatenate([[0], *(np.diff(part.indptr) for part in parts)])
    return SparseRows(
        np.concatenate([np.empty(0, np.float32), *(part.data for part in parts)]),
        np.concatenate([np.empty(0, np.int32), *(part.indices for part in parts)]),
        np.cumsum(lengths, dtype=np.int64),
        (len(lengths) - 1, max((part.shape[1] for part in parts), default=0)),
    )
