"""A training table's input columns: read the useful ones, and say why the rest are left out."""

from __future__ import annotations

from collections import defaultdict

import numpy as np
import pyarrow as pa

from mlpcore.base.text import counted
from mlpcore.base.wording import option
from mlpcore.tables.cells.dates import AmbiguousDatesError
from mlpcore.tables.cells.numbers import Notation
from mlpcore.tables.cells.odd import FEW_ODD, OddCells
from mlpcore.tables.cells.recognise import MixedColumnError, ParsedColumn, recognise
from mlpcore.tables.features.screening import ROW_NUMBER, is_free_text, suspect_code, why_unusable
from mlpcore.tables.features.words import count_words
from mlpcore.tables.table import Column, listed, shown

_UNREAD = {"ignored": "as asked", "weights": "it holds the weights"}
_UNCLEAR_DATES = "dates that may be day first or month first"


class InputColumns:
    """`kinds` has what the user said of some columns: number, category, text, ignored or weights."""

    def __init__(
        self, columns: list[Column], kinds: dict[str, str], notation: Notation, has_header: bool
    ) -> None:
        self._notation, self._has_header = notation, has_header
        self.parsed: dict[str, ParsedColumn] = {}
        self.left_out: dict[str, str] = {}  # why. A model saves this, so it names no option and no cell.
        self._advice: dict[str, str] = {}  # how to keep a column that is left out
        self._notes: list[str] = []
        self._read_all(columns, kinds)

    @property
    def notes(self) -> list[str]:
        groups: defaultdict[str, list[str]] = defaultdict(list)
        for name, why in self.left_out.items():
            if why not in _UNREAD.values():
                groups[self._explained(name, why)].append(name)
        left_out = [f"left out {_columns(names)}: {why}" for why, names in groups.items()]
        return [*self._notes, *left_out]

    def reasons(self) -> str:
        """Why the first few columns are left out."""
        first = list(self.left_out.items())[:5]
        return "; ".join(f"{shown(name)}: {self._explained(name, why)}" for name, why in first)

    def drop(self, name: str, training: np.ndarray) -> None:
        """Leave out a column in which the `training` rows show nothing to learn."""
        self.left_out[name] = _why_nothing_to_learn(self.parsed.pop(name).values[training])

    def _explained(self, name: str, why: str) -> str:
        return f"{why} ({self._advice[name]})" if name in self._advice else why

    def _read_all(self, columns: list[Column], kinds: dict[str, str]) -> None:
        """Empty `columns` one at a time, so that a large file's text is freed as its numbers are made."""
        mixed: list[OddCells] = []
        row_numbers: dict[str, ParsedColumn] = {}
        while columns:
            name = columns[0].name
            try:
                parsed = self._read(columns.pop(0), kinds.get(name))
            except MixedColumnError as error:
                mixed += error.columns
                continue
            pa.default_memory_pool().release_unused()
            if parsed and name not in self.left_out:
                self.parsed[name] = parsed
            elif parsed and self.left_out[name] == ROW_NUMBER:
                row_numbers = {name: parsed}
        if mixed:
            raise MixedColumnError(*mixed)
        if not self.parsed and row_numbers:  # 1, 2, 3, ... is the input if nothing else is
            self.parsed = row_numbers
            del self.left_out[next(iter(row_numbers))]
        numbers = ((name, own.values) for name, own in self.parsed.items() if own.kind == "number")
        if hint := next(filter(None, (suspect_code(*pair) for pair in numbers)), None):
            self._notes.append(hint)

    def _read(self, column: Column, kind: str | None) -> ParsedColumn | None:
        """Parse an input column, and record it if it must be left out."""
        name = column.name
        if kind in _UNREAD:
            self.left_out[name] = _UNREAD[kind]
            return None
        if kind == "text":
            return self._read_text(column)
        try:
            parsed = recognise(column, self._notation, kind, tolerance=1.0 if kind else FEW_ODD)
        except AmbiguousDatesError:
            self.left_out[name], self._advice[name] = (
                _UNCLEAR_DATES,
                f"say which with {option('date_order')}",
            )
            return None
        if kind is None and is_free_text(parsed):
            return self._read_text(column)
        is_index = self._has_header and name == "column 1"  # pandas and R leave their index unnamed
        if kind is None and (why := why_unusable("index" if is_index else name, parsed)):
            keeps = option("numeric" if parsed.kind == "number" else "categorical")
            self.left_out[name], self._advice[name] = why, f"{keeps} keeps it"
        self._notes += parsed.notes
        return parsed

    def _read_text(self, column: Column) -> ParsedColumn:
        values, words = count_words(column, self._notation.missing)
        return ParsedColumn("text", values, OddCells(np.zeros(len(column), bool)), words=words)


def _columns(names: list[str]) -> str:
    return f"{'the column' if len(names) == 1 else counted(len(names), 'column') + ','} {listed(names, 30)}"


def _why_nothing_to_learn(values: np.ndarray) -> str:
    filled = values[~np.isnan(values)]
    if not len(filled):
        return "empty"
    return "always the same" if len(filled) > 1 and np.ptp(filled) == 0 else "no value repeats"
