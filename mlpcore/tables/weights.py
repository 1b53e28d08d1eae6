"""Read how much each row counts."""

from __future__ import annotations

import numpy as np

from mlpcore.tables.cells.numbers import Notation, scan_numbers
from mlpcore.tables.table import Column, TableError, shown


def read_weights(column: Column, notation: Notation) -> np.ndarray:
    """A number for each row, none negative and not all zero."""
    weights = scan_numbers(column, notation).values
    if (wrong := ~(weights >= 0)).any():
        raise column.error(wrong, "but a weight must be a number, 0 or more")
    if len(weights) and not weights.any():
        raise TableError(f"{column.source}: the weights {shown(column.name)} are all 0")
    return weights
