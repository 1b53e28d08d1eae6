"""What passes between `fit` and a recipe: the user's options in, a plan for training out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from mlpcore.encoding import Encoded, Encoding, Target

if TYPE_CHECKING:
    from mlpcore import MLP


@dataclass(frozen=True)
class Options:
    """The keywords of `fit`. None leaves the choice to the recipe."""

    hidden: Sequence[int] | None = None
    epochs: int | None = None
    learning_rate: float | None = None
    momentum: float | None = None  # asks for SGD in place of Adam
    batch_size: int | None = None
    target_loss: float | None = None
    validation: float | None = None  # the share of rows to hold out; 0 trains on all
    seed: int = 0
    threads: int | None = None
    # Images only
    classic: bool = False
    handwriting: bool = False
    size: tuple[int, int] | None = None  # as in load_images
    # Tables only
    task: str | None = None
    ignore: Sequence[str] = ()
    categorical: Sequence[str] = ()
    missing: Sequence[str] = ()
    date_order: str | None = None
    split_by: str | None = None


@dataclass(frozen=True)
class Plan:
    """All that `fit` needs to run `network.train(rows, targets, **train)` and to judge the result."""

    encoding: Encoding
    target: Target
    network: MLP
    rows: Any  # an array or Rows
    targets: np.ndarray
    train: dict[str, Any]  # epochs, validation, patience, ...; fit adds threads, progress and callback
    held_out: Encoded | None = None  # rows that are not trained on, with their answers
    notes: Sequence[str] = ()  # told before training, after encoding.describe()
