"""The inputs that a network gets from one column's values, which are float64 with NaN for missing.

These are the definitions, as saved in a model. feature_kernels.pyx computes them.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np


def _check(sound: bool, what: str) -> None:
    if not sound:
        raise ValueError(f"a column's encoding has unusable {what}")


def _rises(values: Sequence[float]) -> bool:
    if isinstance(values, range):
        return len(values) > 0 and values.step > 0
    return len(values) > 0 and all(map(math.isfinite, values)) and bool((np.diff(values) > 0).all())


@dataclass(frozen=True)
class Standardised:
    """One input: z / sqrt(1 + (z / limit)**2). Missing gives 0.

    z is (value - center) / spread, clipped to lie between `low` and `high`.
    """

    center: float
    spread: float
    # The defaults are for older files, which leave these unsaid.
    limit: float = 3.0
    low: float = -1e6
    high: float = 1e6
    width: ClassVar[int] = 1

    def __post_init__(self) -> None:
        _check(math.isfinite(self.center) and math.isfinite(self.spread) and self.spread > 0, "scaling")
        _check(0 < self.limit < 1e6 and -1e6 <= self.low < self.high <= 1e6, "limits")


@dataclass(frozen=True)
class Quantile:
    """One input: the value interpolated from `knots` to `levels`, and flat beyond them. Missing gives 0."""

    knots: tuple[float, ...]
    levels: tuple[float, ...]
    width: ClassVar[int] = 1

    def __post_init__(self) -> None:
        _check(
            _rises(self.knots) and _rises(self.levels) and len(self.knots) == len(self.levels), "quantiles"
        )


@dataclass(frozen=True)
class Ramps:
    """An input between each two `edges`, rising from -height to height. Missing gives 0.

    Only version 1 files have these: `Knots` do the same with two non-zeros.
    """

    edges: tuple[float, ...]
    height: float

    def __post_init__(self) -> None:
        _check(_rises(self.edges) and math.isfinite(self.height), "ramps")

    @property
    def width(self) -> int:
        return len(self.edges) - 1


@dataclass(frozen=True)
class Knots:
    """An input for each of `knots`. The two around the value share 1, the nearer getting more.

    Beyond an end, its knot has all of it. Missing gives 0.
    """

    knots: tuple[float, ...]

    def __post_init__(self) -> None:
        _check(len(self.knots) > 1 and _rises(self.knots), "knots")

    @property
    def width(self) -> int:
        return len(self.knots)


@dataclass(frozen=True)
class Cycle:
    """Two inputs: the sine and cosine of the value's place in `period`. Missing gives 0."""

    period: float
    width: ClassVar[int] = 2

    def __post_init__(self) -> None:
        _check(math.isfinite(self.period) and self.period > 0, "periods")


@dataclass(frozen=True)
class Missing:
    """One input: 1 where the value is missing."""

    width: ClassVar[int] = 1


@dataclass(frozen=True)
class OneHot:
    """An input for each of `levels`, `height` where the value equals it. All other values share all zeros.

    With a `step` the value is first floor-divided by it, and with a `period` then taken modulo that.
    """

    levels: tuple[float, ...] | range  # a range for the codes of categories, which may be many
    height: float = 1.0
    step: float = 0.0
    period: float = 0.0

    def __post_init__(self) -> None:
        numbers = (self.height, self.step, self.period)
        _check(_rises(self.levels) and all(0 <= number < math.inf for number in numbers), "categories")

    @property
    def width(self) -> int:
        return len(self.levels)


@dataclass(frozen=True, eq=False)
class Words:
    """An input for each word or pair of words whose hash is among `hashes`.

    It is (1 + log(count)) * idf, and then a text's inputs are scaled to a length of 1.
    """

    hashes: np.ndarray  # uint32, rising
    idf: np.ndarray  # float32: the rarer the word, the greater

    def __post_init__(self) -> None:
        hashes, idf = self.hashes, self.idf
        _check(hashes.dtype == np.uint32 and idf.dtype == np.float32, "words")
        _check(hashes.shape == idf.shape == (hashes.size,) and hashes.size > 0, "words")
        _check(bool((hashes[1:] > hashes[:-1]).all() and ((idf >= 1) & (idf < 100)).all()), "words")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Words) and all(
            map(np.array_equal, vars(self).values(), vars(other).values(), strict=False)
        )

    @property
    def width(self) -> int:
        return len(self.hashes)


def coarsened(values: np.ndarray, step: float, period: float) -> np.ndarray:
    """The values that a `OneHot` with this step and period compares with its levels."""
    values = np.floor(values / step) if step else values
    return values % period if period else values


Feature = Standardised | Quantile | Ramps | Knots | Cycle | Missing | OneHot | Words
FEATURES: dict[str, type[Feature]] = {
    "standardised": Standardised,
    "quantile": Quantile,
    "ramps": Ramps,
    "knots": Knots,
    "cycle": Cycle,
    "missing": Missing,
    "one_hot": OneHot,
    "words": Words,
}
