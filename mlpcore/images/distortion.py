"""Augmentation for handwriting: every epoch sees each character a little differently."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass

import numpy as np

from mlpcore.images.warp import warp_rows

_FEWEST_ROWS_PER_THREAD = 384  # distorting these takes about twice as long as starting a thread


@dataclass(frozen=True)
class Distortion:
    """The `augment` of `Rows`, for uint8 rows of 28x28 pixels.

    Each field is the most that a distortion can be, either way. Small ones are the most common.
    """

    shift: float = 1.5  # pixels
    rotation: float = 0.3  # radians
    scale: float = 0.15  # a share of the width, and separately of the height
    shear: float = 0.2
    stroke: float = 0.6  # pixels on each side of a stroke
    elastic: float = 5.0  # pixels at the knots of a smooth field; the pixels between move about half as far

    def __post_init__(self) -> None:
        for name, limit in asdict(self).items():
            if not 0 <= limit <= 14:
                raise ValueError(f"{name} must be between 0 and 14, not {limit!r}")

    def scaled(self, share: float) -> Distortion:
        """The same distortions, this many times as strong."""
        return Distortion(**{name: share * limit for name, limit in asdict(self).items()})

    def __call__(self, rows: np.ndarray, indices: np.ndarray, seed: int, threads: int = 1) -> np.ndarray:
        """Give a distorted copy of `rows[indices]`. The number of threads does not change it."""
        if rows.dtype != np.uint8:
            raise ValueError(f"distortion needs uint8 pixels, not {rows.dtype}")
        rows = np.ascontiguousarray(rows).reshape(len(rows), -1)
        indices = np.ascontiguousarray(indices, np.int64)
        out = np.empty((len(indices), rows.shape[1]), np.uint8)
        limits = asdict(self)
        n_parts = min(threads, len(out) // _FEWEST_ROWS_PER_THREAD)

        def warp(indices: np.ndarray, out: np.ndarray) -> None:
            warp_rows(rows, indices, int(seed) % 2**64, limits, out)

        if n_parts < 2:
            warp(indices, out)
            return out
        with ThreadPoolExecutor(n_parts) as pool:  # no thread outlives the call, so forking stays safe
            list(pool.map(warp, np.array_split(indices, n_parts), np.array_split(out, n_parts)))
        return out
