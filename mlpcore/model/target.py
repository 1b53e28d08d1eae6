"""`Target`: what a network's outputs mean."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from mlpcore.base.encoded import Label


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
