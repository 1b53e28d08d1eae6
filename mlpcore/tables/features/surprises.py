"""What training leads a model to expect of a column, and which new cells are worth a warning."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from mlpcore.base.text import counted
from mlpcore.tables.cells.categories import OTHER
from mlpcore.tables.cells.odd import FEW_ODD, OddCells
from mlpcore.tables.cells.times import DAY
from mlpcore.tables.features.blurring import blurred
from mlpcore.tables.table import Column

_MAX_MARGIN = 20  # times the range of the training values
_DATE_MARGIN = 20 * 365 * DAY  # later dates are what a model is for
_FEW_STRAYS, _STRAY_SHARE = 5, 0.02  # so few rows with rare categories are slips in a closed list
_RARE_SIGHTINGS = 8  # a category due this often in training would hardly have been too rare to keep
_SAMPLE_ROWS = 10_000  # enough to judge the tails


@dataclass(frozen=True)
class Expectations:
    """The bounds of ordinary values, and the shares of rows that were unusual in training."""

    low: float | None = None
    high: float | None = None
    other_share: float = 0.0  # had a category too rare to be kept
    odd_share: float = 0.0  # had an odd cell
    n_rows: int = 0  # that `other_share` is of; 0 if unknown

    def __post_init__(self) -> None:
        unbounded = self.low is None and self.high is None
        bounded = self.low is not None and self.high is not None and self.low <= self.high
        if not ((bounded or unbounded) and 0 <= self.other_share <= 1 and 0 <= self.odd_share <= 1):
            raise ValueError("a column's encoding has unusable bounds")

    @classmethod
    def learn(cls, kind: str, values: np.ndarray, training: np.ndarray, odd: OddCells) -> Expectations:
        """The shares count held-out rows too, so that a model's own table never surprises it."""
        if kind == "category":
            return cls(other_share=float(np.mean(values == OTHER)), n_rows=len(values))
        low, high = _bounds(kind, values[training]) if kind in ("number", "date") else (None, None)
        return cls(low, high, odd_share=odd.count / len(values))

    def allows(self, odd: OddCells) -> bool:
        """Whether these cells may count as missing.

        A lone row with an odd cell is refused, unless training showed the model such rows.
        """
        if not self.odd_share:
            return odd.are_few()
        return odd.count <= 3 + (FEW_ODD + 1.5 * self.odd_share) * len(odd.mask)

    def wild(self, column: Column, values: np.ndarray) -> str:
        """Name the first value that is out of bounds, if there is one."""
        if self.low is None or self.high is None:
            return ""
        wild = (values < self.low) | (values > self.high)
        if not wild.any():
            return ""
        first, count = column.cite(int(wild.argmax())), counted(int(wild.sum()), "such row")
        return f"{first}, which is far outside the range of training: check the unit and the cell ({count})"

    def unseen(self, column: Column, values: np.ndarray) -> str:
        """Name an unknown category, unless training's rare ones account for it.

        Rare categories are not saved, so only how often they come can tell them from new ones.
        """
        unknown = np.flatnonzero(values == OTHER)
        if self.accounts_for(len(unknown), len(values)):
            return ""
        cells = column.distinct()[1][unknown]
        repeats = np.bincount(cells)
        if len(unknown) <= self._most_unknown(len(values)) and repeats.max() <= self._most_repeats(
            len(values)
        ):
            return ""
        commonest = column.cite(int(unknown[np.argmax(cells == repeats.argmax())]))
        unknown_to = "training saw rarely or never" if self.other_share else "training did not see"
        return (
            f"{commonest}, which {unknown_to}, so it counts as 'other' ({counted(len(unknown), 'such row')})"
        )

    def accounts_for(self, n_unknown: int, n_rows: int) -> bool:
        """Whether so many unknown categories need no remark, even if they are all the same one."""
        return n_unknown <= min(self._most_unknown(n_rows), self._most_repeats(n_rows))

    def _most_repeats(self, n_rows: int) -> float:
        return 3 + _by_chance(_RARE_SIGHTINGS * n_rows / self.n_rows) if self.n_rows else math.inf

    def _most_unknown(self, n_rows: int) -> float:
        """How many of so many rows may have an unknown category without remark."""
        n_rare = round(self.other_share * self.n_rows)
        if self.n_rows and n_rare <= min(_FEW_STRAYS, _STRAY_SHARE * self.n_rows):
            return n_rare if n_rows == self.n_rows else 0  # the former may be the training table
        return _by_chance(self.other_share * n_rows)


def _by_chance(mean: float) -> float:
    """Four standard deviations above a Poisson count's mean, plus half of that mean for the error in it."""
    return 1.5 * mean + 4 * math.sqrt(mean)


def _bounds(kind: str, values: np.ndarray) -> tuple[float, float] | tuple[None, None]:
    """The range, widened by about twice itself for even values and by more the longer their tails are."""
    filled = values[~np.isnan(values)]
    low, high = float(filled.min()), float(filled.max())
    span = high - low
    if not span:
        return None, None
    middle = float(np.ptp(np.quantile(filled[:: len(filled) // _SAMPLE_ROWS + 1], [0.05, 0.95])))
    margin = span * (min(2 * span / middle, _MAX_MARGIN) if middle else _MAX_MARGIN)
    margin = max(margin, _DATE_MARGIN) if kind == "date" else margin
    return float(blurred(low - margin, span)), float(blurred(high + margin, span))
