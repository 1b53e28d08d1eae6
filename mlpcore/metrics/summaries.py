"""Summaries of rows that arrive in pieces. None grows with the rows."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from mlpcore.metrics.intervals import Estimate, Sample

_FIRST_DROPPED_BITS = 24  # of a float64's 52: more than a float32 has are left
_MANTISSA_BITS = 52


class Moments:
    """Weighted means of some quantities, and what the standard error of any mix of them needs.

    The sums are about the first piece's means, so that they do not cancel. A group lies within one piece.
    """

    def __init__(self, n_quantities: int) -> None:
        self.total = 0.0  # of the weights
        self._origin, self._sums = np.zeros(n_quantities), np.zeros(n_quantities)
        # Products of the weighted terms (1, *quantities), summed over rows and over groups.
        self._by_rows, self._by_groups = np.zeros((2, n_quantities + 1, n_quantities + 1))

    def add(self, quantities: Sequence[np.ndarray], sample: Sample) -> None:
        if not len(sample.weights):
            return
        if not self.total:
            self._origin = np.array([sample.average(own) for own in quantities])
        centred = (own - origin for own, origin in zip(quantities, self._origin, strict=True))
        terms = np.array([sample.weights, *(sample.weights * own for own in centred)])
        self.total += sample.total
        self._sums += terms[1:].sum(axis=1)
        self._by_rows += (products := _products(terms))
        is_grouped = sample.groups is not None
        self._by_groups += _products(np.array(list(map(sample.by_group, terms)))) if is_grouped else products

    def mean(self, *mix: float) -> Estimate:
        """The mean of the quantities, each times its factor in `mix`, added up."""
        moved = float(np.dot(mix, self._sums)) / self.total
        factors = np.array([-moved, *mix])
        variance = max(factors @ self._by_rows @ factors, factors @ self._by_groups @ factors, 0)
        draws = self.total**2 / float(self._by_groups[0, 0])
        return Estimate(float(np.dot(mix, self._origin)) + moved, math.sqrt(variance) / self.total, draws)


def _products(terms: np.ndarray) -> np.ndarray:
    return np.einsum("in,jn->ij", terms, terms)


class Histogram:
    """Values with their weights. Past `most` different values, neighbours share a bin.

    A bin holds the values that agree in their leading bits, so bins are finest near zero, as the
    probabilities of a rare class need. For `probabilities` they are as fine near one.
    """

    def __init__(self, most: int, *, probabilities: bool = False) -> None:
        self._most, self._probabilities, self._dropped_bits = most, probabilities, 0
        self._pieces: list[tuple[np.ndarray, np.ndarray | None]] = []

    def add(self, values: np.ndarray, weights: np.ndarray | None) -> None:
        """A lone piece is kept exactly, however long it is."""
        self._pieces.append((values, weights))
        if len(self._pieces) > 1 and sum(len(own) for own, _ in self._pieces) > 2 * self._most:
            self._merge()

    def match(self, other: Histogram) -> None:
        """Give both the coarser one's bins."""
        self._dropped_bits = other._dropped_bits = max(self._dropped_bits, other._dropped_bits)

    def contents(self) -> tuple[np.ndarray, np.ndarray | None]:
        """The values, in any order and perhaps repeated, and their weights, or None if all are 1."""
        values = self.binned(np.concatenate([own for own, _ in self._pieces]))
        if all(weights is None for _, weights in self._pieces):
            return values, None
        return values, np.concatenate(
            [np.ones(len(own)) if weights is None else weights for own, weights in self._pieces]
        )

    def binned(self, values: np.ndarray) -> np.ndarray:
        """The middle of each value's bin."""
        if not self._dropped_bits:
            return values
        values, width = values.astype(np.float64), 1 << self._dropped_bits
        mirrored = (values > 0.5) & self._probabilities
        bits = np.where(mirrored, 1 - values, values).view(np.int64)
        middles = (bits & -width | width // 2).view(np.float64)
        return np.where(mirrored, 1 - middles, middles)

    def _merge(self) -> None:
        values, weights = self.contents()
        values, places = np.unique(values, return_inverse=True)
        while (
            self._dropped_bits < _MANTISSA_BITS
            and np.count_nonzero(np.diff(self.binned(values))) >= self._most
        ):
            self._dropped_bits = max(self._dropped_bits + 2, _FIRST_DROPPED_BITS)
        values, bins = np.unique(self.binned(values), return_inverse=True)
        self._pieces = [(values, np.bincount(bins[places], weights).astype(np.float64))]


class RowSample:
    """A random sample of about `most` rows, with as many from each stratum as it has to give."""

    def __init__(self, most: int, n_strata: int) -> None:
        self._most, self._counts = most, np.zeros(n_strata, np.int64)
        self._random = np.random.default_rng(0)
        self._kept: list[np.ndarray] = []  # each row's stratum, its random draw, and the columns

    def add(self, strata: np.ndarray, columns: Sequence[np.ndarray]) -> None:
        """A stratum's chance only falls, so an earlier row that was passed over is never needed."""
        self._counts += np.bincount(strata, minlength=len(self._counts))
        chances = self._chances()
        pieces = [*([self._kept] if self._kept else []), [strata, self._random.random(len(strata)), *columns]]
        picks = [np.flatnonzero(draws < chances[own]) for own, draws, *_ in pieces]
        picked = ([column[rows] for column in piece] for piece, rows in zip(pieces, picks, strict=True))
        self._kept = [np.concatenate(parts) for parts in zip(*picked, strict=True)]

    def contents(self) -> tuple[np.ndarray, list[np.ndarray]]:
        """The chance that each kept row had, and the kept part of each column."""
        return self._chances()[self._kept[0]], self._kept[2:]

    def _chances(self) -> np.ndarray:
        if self._counts.sum() <= self._most:
            return np.ones(len(self._counts))
        return np.minimum(self._most / np.count_nonzero(self._counts) / np.maximum(self._counts, 1), 1)
