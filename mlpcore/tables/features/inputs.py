"""Lay the columns' features side by side, as the inputs of a network."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from mlpcore.network.rows import Rows
from mlpcore.tables.features import feature_kernels
from mlpcore.tables.features.definitions import (
    SOFT_LIMIT,
    Cycle,
    Feature,
    OneHot,
    Quantile,
    Ramps,
    Standardised,
)

_MOST_EXPANDED = 1 << 26  # 256 MB of float32


class Inputs:
    """Turns rows of float64 values, one for each column, into rows of `width` inputs."""

    def __init__(self, columns: Sequence[Sequence[Feature]]) -> None:
        steps = []
        constants: list[float] = []
        self.width, self._n_columns = 0, len(columns)
        for column, features in enumerate(columns):
            for feature in features:
                kind, own = _kind_and_constants(feature)
                steps.append((kind, column, self.width, feature.width, len(constants)))
                constants += own
                self.width += feature.width
        self._steps = np.array([step for step in steps if step[3]], np.int64).reshape(-1, 5)
        self._constants = np.array(constants, np.float64)

    def expand(self, values: np.ndarray) -> np.ndarray:
        """The inputs, (n, width), for values of shape (n, columns)."""
        if values.shape[1:] != (self._n_columns,):
            raise ValueError(f"expected rows of {self._n_columns} values, not shape {values.shape}")
        inputs = np.empty((len(values), self.width), np.float32)
        feature_kernels.fill_rows(values, self._steps, self._constants, inputs)
        return inputs

    def rows(self, values: np.ndarray) -> Any:
        """The inputs as an array or, if that would be large, as `Rows` that expand a chunk at a time."""
        if len(values) * self.width <= _MOST_EXPANDED:
            return self.expand(values)
        return Rows(values, expand=self.expand, width=self.width)


def _kind_and_constants(feature: Feature) -> tuple[int, Sequence[float]]:
    """A feature as feature_kernels.pyx reads it."""
    match feature:
        case Standardised(center, spread):
            return feature_kernels.STANDARDISED, (center, spread, SOFT_LIMIT)
        case Quantile(knots, levels):
            slopes = np.diff(levels) / np.maximum(np.diff(knots), 1e-300)
            return feature_kernels.QUANTILE, (len(knots), *knots, *levels, *slopes.tolist(), 0)
        case Ramps(edges, height):
            return feature_kernels.RAMPS, (height, *edges)
        case Cycle(period):
            return feature_kernels.CYCLE, (period,)
        case OneHot(levels, height, step, period):
            return feature_kernels.ONE_HOT, (height, step, period, *levels)
    return feature_kernels.MISSING, ()
