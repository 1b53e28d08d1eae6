"""What the tallies of labels and of values share: the rows that are scored, and how figures are stated."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mlpcore.metrics.intervals import LEVEL, Estimate, Margin, Sample

Metrics = dict[str, Any]  # plain JSON values; None where a metric is undefined
Figures = dict[str, tuple[Estimate, list[float] | None]]  # each with its interval

_BAD_WEIGHTS = "the weights must be finite numbers, 0 or more, and not all 0"


class Tally:
    """Takes rows in any number of pieces, in bounded memory, and then gives their metrics."""

    def __init__(self) -> None:
        self.n_rows, self.is_weighted = 0, False
        self._weight_unit = 0.0  # the first piece's largest: it keeps the weights' squares in range

    def add(
        self,
        answers: ArrayLike,
        outputs: ArrayLike,
        weights: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> None:
        """Take in one piece. Only a lone piece may have `groups`."""
        raise NotImplementedError

    def metrics(self, margin: Margin) -> Metrics:
        raise NotImplementedError

    def _scored(
        self, answered: np.ndarray, weights: ArrayLike | None, groups: ArrayLike | None
    ) -> tuple[Sample, np.ndarray]:
        """Count the rows that have an answer and a weight, and give them with the mask that picks them."""
        self.is_weighted |= weights is not None
        weights = np.ones(len(answered)) if weights is None else np.asarray(weights, np.float64)
        for name, values in (("weight", weights), ("group", groups)):
            if values is not None and np.shape(values) != answered.shape:
                raise ValueError(
                    f"expected a {name} for each of {len(answered)} rows, got {np.shape(values)}"
                )
        if not (np.isfinite(weights) & (weights >= 0))[answered].all():
            raise ValueError(_BAD_WEIGHTS)
        scored = answered & (weights > 0)
        if groups is not None:
            groups = np.asarray(groups)
            if groups.dtype.kind != "i" or not 0 <= groups.min() <= groups.max() < 2 * len(groups):
                groups = np.unique(groups, return_inverse=True)[1]
        self.n_rows += int(np.count_nonzero(scored))
        self._weight_unit = self._weight_unit or float(weights[scored].max(initial=0))
        return Sample(weights / (self._weight_unit or 1), groups)[scored], scored

    def _check_some_weight(self) -> None:
        if not self.n_rows:
            raise ValueError(_BAD_WEIGHTS)


def stated(figures: Figures, names: Sequence[str]) -> Metrics:
    return {
        **{name: figures[name][0].value if name in figures else None for name in names},
        "intervals": {name: interval for name, (_, interval) in figures.items() if interval},
        "interval_level": LEVEL,
        "standard_errors": {
            name: one.standard_error for name, (one, interval) in figures.items() if interval
        },
    }
