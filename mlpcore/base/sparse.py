"""Compressed sparse rows, without SciPy."""

from __future__ import annotations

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
