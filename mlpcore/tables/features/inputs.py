"""Lay the columns' features side by side, as the inputs of a network."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from mlpcore.base.sparse import SparseRows, stacked
from mlpcore.network.rows import Rows
from mlpcore.tables.features import feature_kernels
from mlpcore.tables.features.definitions import (
    Cycle,
    Feature,
    Knots,
    OneHot,
    Quantile,
    Ramps,
    Standardised,
    Words,
)

_MOST_EXPANDED = 1 << 27  # bytes
_DENSE_SHARE = 1 / 3  # with more non-zeros than this, the engine runs dense rows faster


class PlacedFeature(NamedTuple):
    """A feature, the column of values that it reads, and the first of its inputs."""

    feature: Feature
    column: int
    first: int


class Inputs:
    """Turns rows of float64 values, one for each column, into rows of `width` inputs.

    A text is not one number, so the value of a text column is the number of a row in its `bags` of words.
    """

    def __init__(
        self, columns: Sequence[Sequence[Feature]], bags: Mapping[int, SparseRows] | None = None
    ) -> None:
        self._columns, self._bags = columns, bags or {}
        self.features: list[PlacedFeature] = []
        self.width = 0
        for column, features in enumerate(columns):
            for feature in features:
                self.features.append(PlacedFeature(feature, column, self.width))
                self.width += feature.width
        self.ramps = [(first, own.width) for own, _, first in self.features if isinstance(own, Knots)]
        self._texts = [column for own, column, _ in self.features if isinstance(own, Words)]
        used = [self._bags[column] for column in self._texts if column in self._bags]
        self._all_bags = stacked(used)
        self._steps, self._constants = self._compiled()
        self._room = sum(_most_nonzeros(own.feature) for own in self.features)
        #: about how many of a row's inputs are not zero
        self.nonzeros = self._room + sum(len(own.data) / max(own.shape[0], 1) for own in used)
        #: the share of those that are words
        self.word_share = 1 - self._room / self.nonzeros if self.nonzeros else 0.0

    def with_bags(self, bags: Mapping[int, SparseRows]) -> Inputs:
        """The same inputs, for values whose text columns refer to these bags of words."""
        return Inputs(self._columns, bags) if bags else self

    def select(self, keep: Callable[[Feature], bool]) -> tuple[Inputs, np.ndarray]:
        """Inputs with only some features, for the same values; and the place here of each of its inputs."""
        columns: list[list[Feature]] = [[] for _ in self._columns]
        kept = np.zeros(self.width, bool)
        for feature, column, first in self.features:
            if keep(feature):
                columns[column].append(feature)
                kept[first : first + feature.width] = True
        return Inputs(columns, self._bags), np.flatnonzero(kept)

    def expand(self, values: np.ndarray) -> np.ndarray:
        """The inputs, (n, width), for values of shape (n, columns)."""
        self._check(values)
        inputs = np.empty((len(values), self.width), np.float32)
        feature_kernels.fill_dense(values, self._steps, self._constants, self._all_bags, inputs)
        return inputs

    def sparse(self, values: np.ndarray) -> SparseRows:
        """The same inputs without their zeros, in the order of their places."""
        self._check(values)
        room = np.full(len(values), self._room, np.int64)
        for column in self._texts:
            filled = ~np.isnan(values[:, column])
            bag, starts = values[filled, column].astype(np.intp), self._bags[column].indptr
            room[filled] += starts[bag + 1] - starts[bag]
        data, indices = np.empty(room.sum(), np.float32), np.empty(room.sum(), np.int32)
        indptr = np.empty(len(values) + 1, np.int64)
        feature_kernels.fill_sparse(
            values, self._steps, self._constants, self._all_bags, room, data, indices, indptr
        )
        return SparseRows(data[: indptr[-1]], indices[: indptr[-1]], indptr, (len(values), self.width))

    @property
    def is_sparse(self) -> bool:
        """Whether the engine is given sparse rows."""
        return bool(self.ramps) or self.nonzeros < _DENSE_SHARE * self.width

    def writer(self) -> feature_kernels.RowWriter:
        """A quicker `rows` for a few of them, which trusts their shape."""
        room = self._room if self.is_sparse else self.width
        return feature_kernels.RowWriter(self._steps, self._constants, room, self.is_sparse)

    def rows(
        self,
        values: np.ndarray,
        picked: np.ndarray | None = None,
        *,
        heights: np.ndarray | None = None,
        lazy: bool = False,
    ) -> np.ndarray | Rows:
        """The inputs of the `picked` rows, times `heights`, in the form that the engine runs fastest.

        Large or `lazy` ones are made a chunk at a time. Rows with knots are always sparse, because only then
        does training smooth across the knots.
        """
        is_sparse = self.is_sparse
        source = values if picked is None else picked

        def made(part: np.ndarray) -> np.ndarray | SparseRows:
            inputs = (self.sparse if is_sparse else self.expand)(part if picked is None else values[part])
            if heights is None:
                return inputs
            if isinstance(inputs, np.ndarray):
                inputs *= heights
            else:
                inputs.data[:] *= heights[inputs.indices]
            return inputs

        if lazy or len(source) * (8 * self.nonzeros if is_sparse else 4 * self.width) > _MOST_EXPANDED:
            return Rows(source, expand=made, width=self.width, ramps=self.ramps)
        inputs = made(source)
        return inputs if isinstance(inputs, np.ndarray) else Rows(inputs, ramps=self.ramps)

    def _compiled(self) -> tuple[np.ndarray, np.ndarray]:
        """The features as the steps and constants of feature_kernels.pyx."""
        steps = []
        constants: list[float] = []
        n_bags = 0
        for feature, column, first in self.features:
            kind, own = _kind_and_constants(feature, n_bags)
            if feature.width:
                steps.append((kind, column, first, feature.width, len(constants)))
            constants += own
            if isinstance(feature, Words) and column in self._bags:
                n_bags += self._bags[column].shape[0]
        return np.array(steps, np.int64).reshape(-1, 5), np.array(constants, np.float64)

    def _check(self, values: np.ndarray) -> None:
        """The kernels trust their arguments."""
        if values.shape[1:] != (len(self._columns),):
            raise ValueError(f"expected rows of {len(self._columns)} values, not shape {values.shape}")
        for column in self._texts:
            bags, own = self._bags.get(column), values[:, column]
            if bags is None or ((own < 0) | (own >= bags.shape[0])).any():
                raise ValueError(f"column {column} holds text, but its values have no bags of words")


def _most_nonzeros(feature: Feature) -> int:
    """In one row, not counting words."""
    match feature:
        case Words():
            return 0
        case OneHot():
            return 1
        case Knots():
            return 2
    return feature.width


def _kind_and_constants(feature: Feature, first_bag: int) -> tuple[int, Sequence[float]]:
    match feature:
        case Standardised(center, spread, limit, low, high):
            return feature_kernels.STANDARDISED, (center, spread, limit, low, high)
        case Quantile(knots, levels):
            slopes = np.diff(levels) / np.maximum(np.diff(knots), 1e-300)
            return feature_kernels.QUANTILE, (len(knots), *knots, *levels, *slopes.tolist(), 0)
        case Ramps(edges, height):
            return feature_kernels.RAMPS, (height, *edges)
        case Knots(knots):
            return feature_kernels.KNOTS, knots
        case Cycle(period):
            return feature_kernels.CYCLE, (period,)
        case OneHot(levels, height, 0, 0) if levels == range(len(levels)):
            return feature_kernels.CODES, (height,)
        case OneHot(levels, height, step, period):
            return feature_kernels.ONE_HOT, (height, step, period, *levels)
        case Words():
            return feature_kernels.WORDS, (first_bag,)
    return feature_kernels.MISSING, ()
