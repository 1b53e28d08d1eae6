"""Read how much each row counts."""

from __future__ import annotations

import numpy as np

from mlpcore.tables.cells.numbers import LARGEST, Notation, scan_numbers
from mlpcore.tables.table import Column, TableError, shown


def read_weights(column: Column, notation: Notation) -> np.ndarray:
    """A number for each row, none negative and not all zero."""
    weights = scan_weights(column, notation)
    if len(weights) and not weights.any():
        raise TableError(f"{column.source}: the weights {shown(column.name)} are all 0")
    return weights


def scan_weights(column: Column, notation: Notation) -> np.ndarray:
    """As `read_weights`, for what may be one piece of a file, whose weights may all be zero."""
    weights = scan_numbers(column, notation).values
    if (wrong := ~(weights >= 0)).any():
        raise column.error(wrong, f"but a weight must be a number from 0 to {LARGEST:g}")
    return weights
