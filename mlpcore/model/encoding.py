"""What a `Model` needs around its network: an encoding of the inputs, and the meaning of the outputs."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol

import numpy as np

Label = str | int | float | bool


@dataclass(frozen=True)
class Encoded:
    """Raw data made ready for a network, with one row for each input, in order."""

    inputs: Any  # (n, n_inputs), uint8 or float32; or Rows that expand to that, if it would be huge
    scale: float = 1.0  # the network sees inputs * scale
    answers: np.ndarray | None = None  # (n,): true labels or values; None or NaN where unknown
    columns: dict[str, Sequence[str]] = field(default_factory=dict)  # "file", or the kept columns
    blank: np.ndarray | None = None  # (n,) bool: rows that hold nothing to recognise
    picture_shape: tuple[int, int] | None = None  # (height, width) if a row is an image, ink high
    notes: Sequence[str] = ()  # what the user should be told about this data, a line each

    def picture(self, row: int) -> np.ndarray:
        """One row of images as the network sees it: (height, width), from 0 for paper to 1 for ink."""
        return self.inputs[row].reshape(self.picture_shape or (1, -1)) * self.scale


class Encoding(Protocol):
    """Turns the user's images or table into a network's inputs, the same way every time."""

    kind: ClassVar[str]  # "images" or "table"

    @property
    def n_inputs(self) -> int:
        """How many numbers a row becomes."""

    def encode(self, source: Any, *, target: Target | None = None, keep: Sequence[str] = ()) -> Encoded:
        """Encode a path, a list of paths, or data in memory.

        Given a `target`, also read the true answers, or raise `ValueError` if the source has none.
        A table's encoding also takes `date_order` and `decimal`, for a source that leaves them in doubt.
        That of images takes `threads`.
        """

    def describe(self) -> list[str]:
        """Say how the inputs are read, a line for each column or step."""

    def to_state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """Give plain JSON values and numeric arrays."""

    @classmethod
    def from_state(cls, description: dict[str, Any], arrays: dict[str, np.ndarray]) -> Encoding:
        """Rebuild the encoding, raising `ValueError` unless the state is sound."""


@dataclass(frozen=True)
class Target:
    """What a network's outputs mean.

    With `labels` there is an output for each label, or one sigmoid output for the second of two.
    Without, there is one output, and the value in the user's units is `output * scale + mean`.
    """

    name: str = "label"
    labels: tuple[Label, ...] | None = None
    mean: float = 0.0
    scale: float = 1.0

    def __post_init__(self) -> None:
        if not isinstance(self.name, str):
            raise ValueError(f"the target's name must be text, not {self.name!r}")
        if not (math.isfinite(self.mean) and math.isfinite(self.scale) and self.scale > 0):
            raise ValueError(f"the target cannot have mean {self.mean} and scale {self.scale}")
        if self.labels is None:
            return
        labels = tuple(label.item() if isinstance(label, np.generic) else label for label in self.labels)
        if isinstance(self.labels, str | dict) or not all(isinstance(label, Label) for label in labels):
            raise ValueError("labels must be text, numbers or booleans")
        if any(isinstance(label, float) and not math.isfinite(label) for label in labels):
            raise ValueError("a label cannot be NaN or infinite")
        if len(labels) < 2:
            raise ValueError(f"telling classes apart needs at least two labels, but there is only {labels}")
        if len(set(labels)) < len(labels) or len(set(map(str, labels))) < len(labels):
            raise ValueError("two labels are the same")
        object.__setattr__(self, "labels", labels)

    def describe(self) -> str:
        """The task in a few words."""
        if self.labels is None:
            return f"regression of {self.name}"
        shown = ", ".join(map(str, self.labels[:10])) + (", ..." if len(self.labels) > 10 else "")
        return f"classification of {self.name} into {len(self.labels):,} classes ({shown})"
