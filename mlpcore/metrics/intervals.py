"""How uncertain a figure is: standard errors from each row's influence, and the intervals that they give.

A row's influence is how far the figure moves with the logarithm of that row's weight. The influences sum
to zero, and the sum of their squares estimates the figure's variance (the infinitesimal jackknife).
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

LEVEL = 0.95
Z = 1.96  # the normal quantile for LEVEL

# What `fit` prints is a forecast of the score on fresh rows, which differs from a measurement in two ways.
#: The fresh rows have noise of their own. If there are half as many, the variance triples.
FRESH_WIDENING = math.sqrt(3)
#: An out-of-fold answer comes from members that saw fewer rows, and is not averaged over the folds, so the
#: saved ensemble's error may be lower by this share. Only the good end of an interval moves.
ENSEMBLE_GAIN = 0.04

_WIDEST_LOG_RATIO = 50.0  # keeps an interval from two or three rows finite


class Margin(NamedTuple):
    """What an interval allows for, beyond the noise in the rows that were scored."""

    widening: float = 1.0
    gain: float = 0.0


MEASURED = Margin()
HELD_OUT = Margin(FRESH_WIDENING)
OUT_OF_FOLD = Margin(FRESH_WIDENING, ENSEMBLE_GAIN)


@dataclass(frozen=True)
class Sample:
    """The rows that are scored. Those of one group are one draw."""

    weights: np.ndarray  # (n,), above zero
    groups: np.ndarray | None = None  # (n,), small whole numbers

    def __getitem__(self, rows: np.ndarray) -> Sample:
        return Sample(self.weights[rows], None if self.groups is None else self.groups[rows])

    @cached_property
    def total(self) -> float:
        return float(self.weights.sum())

    @property
    def squares(self) -> float:
        """The sum of the squares of the draws' weights."""
        return _sum_of_squares(self.by_group(self.weights))

    def average(self, values: np.ndarray) -> float:
        return float((self.weights * values).sum()) / self.total

    def spread(self, influences: np.ndarray, chances: np.ndarray | None = None) -> float:
        """A figure's standard deviation. Rows that were picked from a larger sample had these `chances`."""
        scaled = influences if chances is None else influences / chances
        apart = float((scaled * influences).sum())
        if self.groups is None:
            return math.sqrt(apart)
        between_rows = _sum_of_squares(self.by_group(scaled)) - _sum_of_squares(scaled)
        return math.sqrt(apart + max(between_rows, 0))

    def by_group(self, values: np.ndarray) -> np.ndarray:
        return values if self.groups is None else np.bincount(self.groups, values)


@dataclass(frozen=True)
class Estimate:
    """A figure, with what its interval is made from."""

    value: float
    spread: float
    draws: float  # how many independent rows of equal weight would tell as much (Kish's effective size)
    #: what a mistake costs a share. In ROC AUC, a row ranked at random loses half its pairs.
    stake: float = 1.0

    @property
    def standard_error(self) -> float:
        return self.spread * math.sqrt(self.draws / max(self.draws - 1, 1))

    def unseen(self, margin: Margin) -> float:
        """How common a kind of row may be, although none was among the draws."""
        reach = (Z * margin.widening) ** 2
        return reach / (self.draws + reach)

    def as_share(self, margin: Margin) -> list[float]:
        """Wilson's interval, for a figure from 0 to 1 that is better when higher."""
        share, binomial = self.value, max(self.value * (1 - self.value), 0)
        reach = self._quantile(margin) ** 2
        k = reach * (self.standard_error**2 / binomial if self.spread and binomial else 1 / self.draws)
        centre, half = share + k / 2, math.sqrt(k * binomial + k**2 / 4)
        low, high = (centre - half) / (1 + k), (centre + half) / (1 + k)
        unseen = self.stake * self.unseen(margin)
        low = 1 - unseen if share >= 1 else min(low, 1 - unseen)
        high = 1 - (1 - max(high, unseen)) * (1 - margin.gain)
        return [max(min(low, share), 0.0), min(max(high, share), 1.0)]

    def as_error(self, margin: Margin, power: int = 1) -> list[float] | None:
        """An interval on the log scale, for an error or a `power` of one. A single draw gives none."""
        if self.draws <= 1 + 1e-9:
            return None
        # A few rows can have equal errors by chance, so the spread is never taken for nothing.
        relative = math.hypot(self.standard_error / self.value if self.value else 0, 1 / self.draws)
        ratio = math.exp(min(self._quantile(margin) * relative, _WIDEST_LOG_RATIO))
        return [self.value / ratio * (1 - margin.gain) ** power, self.value * ratio]

    def root(self) -> Estimate:
        root = math.sqrt(self.value)
        return replace(self, value=root, spread=self.spread / (2 * root) if root else 0.0)

    def times(self, factor: float) -> Estimate:
        return replace(self, value=self.value * factor, spread=self.spread * factor)

    def _quantile(self, margin: Margin) -> float:
        """Student's t by Fisher's expansion, widened."""
        freedom = max(self.draws - 1, 1)
        t = Z + (Z**3 + Z) / (4 * freedom) + (5 * Z**5 + 16 * Z**3 + 3 * Z) / (96 * freedom**2)
        return t * margin.widening


def _sum_of_squares(values: np.ndarray) -> float:
    return float(np.square(values).sum())
