"""`Encoded`: what the readers of images and tables hand to a model."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Encoded:
    """Raw data made ready for a network, with one row for each input, in order."""

    rows: Any  # (n, n_inputs), as the engine runs them fastest: a uint8 or float32 array, or Rows
    scale: float = 1.0  # the network sees inputs * scale
    # True answers, not yet matched to labels; None or NaN if unknown. (n,), or (n, targets) for several.
    answers: np.ndarray | None = None
    columns: dict[str, Sequence[str]] = field(default_factory=dict)  # "file", or the kept columns
    blank: np.ndarray | None = None  # (n,) bool: rows that hold nothing to recognise
    picture_shape: tuple[int, int] | None = None  # (height, width) if a row is an image, ink high
    notes: Sequence[str] = ()  # what the user should be told about this data, a line each
    weights: np.ndarray | None = None  # (n,): how much each answer counts
    several: np.ndarray | None = None  # (n,) bool: the blank rows whose picture holds several characters
    expand: Callable[[], np.ndarray] | None = None  # makes `inputs`, where `rows` may not be an array

    @cached_property
    def inputs(self) -> np.ndarray:
        """The rows as a dense array, (n, n_inputs), made when it is first asked for."""
        return self.rows if isinstance(self.rows, np.ndarray) or self.expand is None else self.expand()

    def picture(self, row: int) -> np.ndarray:
        """One row of images as the network sees it: (height, width), from 0 for paper to 1 for ink."""
        return self.inputs[row].reshape(self.picture_shape or (1, -1)) * self.scale
