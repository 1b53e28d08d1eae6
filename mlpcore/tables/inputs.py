"""Lay the columns' features side by side, keeping one-hot inputs packed until they are needed."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from mlpcore.rows import Rows
from mlpcore.tables.features import Feature, Missing, OneHot

_MOST_EXPANDED = 1 << 26  # 256 MB of float32
_BLOCK_CELLS = 1 << 19  # a block of rows stays in the cache while each feature is written into it


def _runs(places: list[int]) -> list[tuple[slice, slice]]:
    """Each stretch of consecutive `places`: where it is in the list, and what it covers."""
    ends = [0, *(np.flatnonzero(np.diff(places) > 1) + 1).tolist(), len(places)] if places else []
    return [(slice(a, b), slice(places[a], places[a] + b - a)) for a, b in pairwise(ends)]


class Packing:
    """A packed row has every ordinary input, then one number for each one-hot feature: the input it sets."""

    def __init__(self, columns: Sequence[Sequence[Feature]]) -> None:
        self._dense = []  # (column, feature)
        self._one_hot: list[tuple[int, OneHot, int]] = []  # (column, feature, first input)
        dense_inputs: list[int] = []
        self.width = 0
        for column, features in enumerate(columns):
            for feature in features:
                if isinstance(feature, OneHot):
                    self._one_hot.append((column, feature, self.width))
                else:
                    self._dense.append((column, feature))
                    dense_inputs += range(self.width, self.width + feature.width)
                self.width += feature.width
        self._n_dense = len(dense_inputs)
        self._runs = _runs(dense_inputs)
        self._heights = np.array([feature.height for _, feature, _ in self._one_hot], np.float32)

    def pack(self, values: Sequence[np.ndarray], rows: np.ndarray | None = None) -> np.ndarray:
        """Packed float32 rows from each column's values: all of them, or the given `rows`."""
        rows = np.arange(len(values[0])) if rows is None else rows
        packed = np.empty((len(rows), self._n_dense + len(self._one_hot)), np.float32)
        step = max(_BLOCK_CELLS // packed.shape[1], 1024)
        for start in range(0, len(rows), step):
            own = [column[rows[start : start + step]] for column in values]
            block = np.empty((packed.shape[1], len(own[0])), np.float32)
            absent = [np.flatnonzero(np.isnan(column)) for column in own]
            at = 0
            for column, feature in self._dense:
                inputs = block[at : at + feature.width]
                inputs[:] = feature.inputs(own[column]).T
                if len(absent[column]) and not isinstance(feature, Missing):
                    inputs[:, absent[column]] = 0
                at += feature.width
            for slot, (column, one_hot, first) in enumerate(self._one_hot, at):
                places = one_hot.places(own[column])
                block[slot] = np.where(places < 0, -1, places + first)
            packed[start : start + step] = block.T
        return packed

    def expand(self, packed: np.ndarray) -> np.ndarray:
        """The network's inputs, (n, width)."""
        if not self._one_hot:
            return packed
        n_rows = len(packed)
        flat = np.zeros(
            n_rows * self.width + 1, np.float32
        )  # the spare cell takes the values that set nothing
        inputs = flat[:-1].reshape(n_rows, self.width)
        for source, place in self._runs:
            inputs[:, place] = packed[:, source]
        starts = np.arange(n_rows)[:, None] * self.width
        hot = packed[:, self._n_dense :].astype(np.intp)
        flat[np.where(hot < 0, -1, starts + hot)] = self._heights
        return inputs

    def rows(self, packed: np.ndarray) -> Any:
        """The inputs as an array or, if that would be large, as `Rows` that expand a chunk at a time."""
        if not self._one_hot or len(packed) * self.width <= _MOST_EXPANDED:
            return self.expand(packed)
        return Rows(packed, expand=self.expand, width=self.width)
