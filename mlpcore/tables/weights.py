"""Read how much each row counts."""

from __future__ import annotations

import numpy as np

from mlpcore.tables.cells.numbers import LARGEST, Notation, scan_numbers
from mlpcore.tables.table import Column, TableError, shown

_NEGLIGIBLE = 1e-7  # float32's precision


def read_weights(column: Column, notation: Notation) -> np.ndarray:
    """A number for each row, none negative and not all zero. One row may not have nearly all the weight."""
    weights = scan_weights(column, notation)
    if len(weights) and not weights.any():
        raise TableError(f"{column.source}: the weights {shown(column.name)} are all 0")
    heaviest = weights == weights.max(initial=0)
    if heaviest.sum() == 1 and 0 < weights[~heaviest].sum() < _NEGLIGIBLE * weights.max():
        raise column.error(heaviest, "beside which all the other weights together count for nothing")
    return weights


def scan_weights(column: Column, notation: Notation) -> np.ndarray:
    """As `read_weights`, for what may be one piece of a file, whose weights may all be zero."""
    weights = scan_numbers(column, notation).values
    if (wrong := ~(weights >= 0)).any():
        raise column.error(wrong, f"but a weight must be a number from 0 to {LARGEST:g}")
    return weights
