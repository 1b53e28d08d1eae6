"""Augmentation for handwriting: every epoch sees each character a little differently."""

from __future__ import annotations

from dataclasses import asdict, dataclass

import numpy as np

from mlpcore.images.parallel import share_out
from mlpcore.images.warp import warp_rows

_PIECE = 192  # rows: they stay in the cache, and a thread that starts late just takes fewer pieces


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

    def __call__(self, rows: np.ndarray, indices: np.ndarray, seed: int, threads: int = 1) -> np.ndarray:
        """Give a distorted copy of `rows[indices]`. The number of threads does not change it."""
        if rows.dtype != np.uint8:
            raise ValueError(f"distortion needs uint8 pixels, not {rows.dtype}")
        rows = np.ascontiguousarray(rows).reshape(len(rows), -1)
        indices = np.ascontiguousarray(indices, np.int64)
        out = np.empty((len(indices), rows.shape[1]), np.uint8)
        limits = asdict(self)

        def work(part: slice) -> None:
            warp_rows(rows, indices[part], int(seed) % 2**64, limits, out[part])

        share_out(work, len(out), _PIECE, threads)
        return out
