"""Tell whether a DataFrame's partitions are fair samples already, so that training needs no shuffle."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from mlpcore.spark.scaling import Statistics

_MOST_STANDARD_ERRORS = 6  # by chance, about one mean in 500 million is further out
_MOST_SIZE_RATIO = 1.1  # each round waits for the largest partition


class Extremes(NamedTuple):
    """The lowest and highest value that any partition has, for each of some figures."""

    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of(cls, figures: np.ndarray) -> Extremes:
        return cls(figures, figures)

    def merge(self, other: Extremes) -> Extremes:
        return Extremes(
            np.minimum(*aligned(self.low, other.low)), np.maximum(*aligned(self.high, other.high))
        )


class Mixing(NamedTuple):
    """How the partitions that hold rows differ from one another."""

    n_partitions: int
    sizes: Extremes
    means: Extremes  # of the inputs, the label, and each class's indicator

    @classmethod
    def of_partition(cls, inputs: Statistics, labels: Statistics, class_counts: np.ndarray) -> Mixing:
        means, _ = _moments(inputs, labels, class_counts)
        return cls(1, Extremes.of(np.array([inputs.n_rows])), Extremes.of(means))

    def merge(self, other: Mixing) -> Mixing:
        return Mixing(
            self.n_partitions + other.n_partitions,
            self.sizes.merge(other.sizes),
            self.means.merge(other.means),
        )

    def is_fair(self, inputs: Statistics, labels: Statistics, class_counts: np.ndarray) -> bool:
        """Whether they are as alike as if the rows, which have these statistics, had been dealt at random."""
        [fewest], [most] = self.sizes
        means, variances = _moments(inputs, labels, class_counts)
        gaps = np.maximum(self.means.high - means, means - self.means.low)
        allowed = _MOST_STANDARD_ERRORS * np.sqrt(variances / most)
        return bool(most <= _MOST_SIZE_RATIO * fewest and (gaps <= allowed).all())


def aligned(one: np.ndarray, other: np.ndarray) -> list[np.ndarray]:
    """Both at one length. What is missing at the end is a class that did not occur, so it is zero."""
    return [np.pad(part, (0, max(len(one), len(other)) - len(part))) for part in (one, other)]


def _moments(
    inputs: Statistics, labels: Statistics, class_counts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The means and variances of the inputs, the label, and each class's indicator."""
    shares = class_counts / inputs.n_rows
    return (
        np.concatenate([inputs.mean, labels.mean, shares]),
        np.concatenate(
            [inputs.squares / inputs.n_rows, labels.squares / inputs.n_rows, shares * (1 - shares)]
        ),
    )
