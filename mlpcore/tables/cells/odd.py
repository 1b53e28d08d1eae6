"""Odd cells: those that are neither missing nor of their column's kind, such as "ask" among prices."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from mlpcore.base.text import counted
from mlpcore.tables.table import CellError, Column, shown

FEW_ODD = 0.055  # "about 5%" of a column's rows. It rounds to one cell from 10 rows on.


@dataclass(frozen=True, eq=False)
class OddCells:
    """Which cells of a column are odd. It is false if none is, and then holds no text."""

    mask: np.ndarray
    where: str = ""  # the file and the column
    first: str = ""  # such as "row 7 has 'ask'"
    problem: str = ""  # what is wrong with that cell, such as "which is not a number"

    @classmethod
    def of(cls, column: Column, mask: np.ndarray, problem: str) -> OddCells:
        if not mask.any():
            return cls(mask)
        where = f"{column.source}, column {shown(column.name)}"
        return cls(mask, where, column.cite(int(mask.argmax())), problem)

    def __bool__(self) -> bool:
        return bool(self.first)

    def __or__(self, other: OddCells) -> OddCells:
        example = self or other
        return OddCells(self.mask | other.mask, example.where, example.first, example.problem)

    @property
    def count(self) -> int:
        return int(np.count_nonzero(self.mask))

    def are_few(self, share: float = FEW_ODD) -> bool:
        return self.count <= round(share * len(self.mask))

    def example(self) -> str:
        """Such as "row 7 has 'ask' (and 3 more), which is not a number"."""
        others = f" (and {self.count - 1:,} more)" if self.count > 1 else ""
        return f"{self.first}{others}, {self.problem}"

    def note(self) -> str:
        """What to tell the user if the cells count as missing."""
        return f"{self.where}: read {counted(self.count, 'cell')} as missing: {self.first}, {self.problem}"

    def error(self) -> CellError:
        return CellError(f"{self.where}: {self.example()}: correct it or leave it empty")

    def check(self, share: float = FEW_ODD) -> None:
        """Raise an error if more than `share` of the cells are odd."""
        if not self.are_few(share):
            raise self.error()

    def refuse(self) -> None:
        """Raise an error if any cell is odd."""
        self.check(0)
