"""Turn a series into examples for forecasting, with nothing from the future in any of them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from mlpcore.base.splitting import held_latest


@dataclass(frozen=True)
class Windows:
    """Stretches of a series, oldest first, each with the row to forecast from it."""

    past: np.ndarray  # (n, length, ...)
    future: np.ndarray  # (n, ...): the row `horizon` steps after each window's last
    horizon: int = 1

    def __len__(self) -> int:
        return len(self.past)

    def split(self, test: float = 0.2) -> tuple[Windows, Windows]:
        """The earlier windows, and the latest `test` share.

        Training windows whose answer is not yet known when the first test forecast is made are dropped.
        """
        if not 0 < test < 1:
            raise ValueError(f"test must be between 0 and 1, not {test}")
        first = int(held_latest(np.arange(len(self)), test).argmax()) if len(self) > 1 else 0
        end = first - self.horizon + 1
        if end < 1:
            raise ValueError(f"{len(self)} windows are too few to split")
        earlier = Windows(self.past[:end], self.future[:end], self.horizon)
        return earlier, Windows(self.past[first:], self.future[first:], self.horizon)


def windows(series: ArrayLike, length: int, *, horizon: int = 1) -> Windows:
    """Every run of `length` rows of `series`, which is oldest first. They are read-only views of it."""
    rows = np.asarray(series)
    if length < 1 or horizon < 1:
        raise ValueError(f"length and horizon must be at least 1, not {length} and {horizon}")
    if rows.ndim == 0 or len(rows) < length + horizon:
        raise ValueError(
            f"windows of {length} need at least {length + horizon} rows, but got shape {rows.shape}"
        )
    past = np.lib.stride_tricks.sliding_window_view(rows[:-horizon], length, axis=0)
    return Windows(np.moveaxis(past, -1, 1), rows[length + horizon - 1 :], horizon)
