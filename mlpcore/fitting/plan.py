"""`Plan`: what a recipe decides for one call of `fit`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mlpcore.base.encoded import Encoded
from mlpcore.model.encoding import Encoding
from mlpcore.model.target import Target
from mlpcore.network.mlp import MLP
from mlpcore.network.rows import Rows


@dataclass(frozen=True)
class Plan:
    """All that `fit` needs to run `network.train(rows, targets, **train)` and to judge the result."""

    encoding: Encoding
    target: Target
    network: MLP
    rows: np.ndarray | Rows
    targets: np.ndarray
    train: dict[str, Any]  # epochs, validation, patience, ...; fit adds threads, progress and callback
    held_out: Encoded | None = None  # rows that are not trained on, with their answers
    split: str = ""  # how those rows were chosen, in a sentence
    all_rows: Encoded | None = None  # if none is held out, the user's rows with their answers
    notes: Sequence[str] = ()  # what the user must hear: printed if verbose, and otherwise warned of
    remarks: Sequence[str] = ()  # what the recipe did, which needs no warning: printed if verbose
    finish: Callable[[], MLP] | None = None  # after training, gives a better network to use instead
