"""Read records one cell at a time, for the cells that mean the same whatever else is in their table.

The parsers are those of `cells`. Any other cell, and any that is worth a note, makes the compiled reader
give up, and the records are then read as a table.
"""

from __future__ import annotations

import datetime
import math
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal

import numpy as np

from mlpcore.base.sparse import SparseRows
from mlpcore.tables.addresses import address_number
from mlpcore.tables.cells.categories import OTHER, TRUTH, category_keys, depends_on_mark
from mlpcore.tables.cells.dates import lone_date, missing_dates
from mlpcore.tables.cells.missing import is_blank, is_gap
from mlpcore.tables.cells.numbers import LARGEST, SECONDS, Notation, fits_unit, lone_number, missing_codes
from mlpcore.tables.cells.times import counts_days, duration, time_of_day
from mlpcore.tables.cells.zones import lone_instant
from mlpcore.tables.encoding import TableEncoding
from mlpcore.tables.features.columns import FEWEST_TO_BE_EMPTY, ColumnEncoding
from mlpcore.tables.features.definitions import Words
from mlpcore.tables.features.words import count_in, weigh_words
from mlpcore.tables.reading.plain import cell_text, is_absent, is_plain
from mlpcore.tables.record_kernels import RecordReader
from mlpcore.tables.table import tidy

Record = dict[str, object]


class CellRule:
    """What record_kernels.pyx needs to know about one column."""

    def __init__(self, column: ColumnEncoding, notation: Notation) -> None:
        self.name, self._column, self._notation = column.name, column, notation
        self._is_category = column.kind in ("category", "boolean")
        self.takes_numbers = column.kind == "number" and column.unit != SECONDS and fits_unit("", column.unit)
        self.is_text = column.words is not None
        self.other = OTHER if self._is_category else math.nan
        low, high = column.expected.low, column.expected.high
        self.low = -LARGEST if low is None else max(low, -LARGEST)
        self.high = LARGEST if high is None else min(high, LARGEST)
        codes = {"number": missing_codes, "date": missing_dates}.get(column.kind)
        self.missing_codes = frozenset(codes(notation) if codes else ())

    def value(self, cell: object) -> float | None:
        """The cell's value, NaN if it is missing, or None if that cannot be told from this cell alone."""
        if not is_plain(cell):
            return None
        if is_absent(cell):
            return math.nan
        if self.is_text:  # the reader puts the number of its row in place of the 0
            return (
                None
                if not isinstance(cell, str)
                else math.nan
                if is_blank(tidy(cell), self._notation.missing)
                else 0.0
            )
        if isinstance(cell, str):
            text = tidy(cell)
        elif self._column.kind == "number" and not isinstance(cell, datetime.timedelta | Decimal):
            return self._typed_number(cell)
        elif self._notation.version == 1:  # its keys tell 1.5 from 1.50
            return None
        else:
            text = cell_text(cell)
        if self._is_category:
            return self._code(text)
        if is_gap(text, self._notation.missing):
            return math.nan
        return self._parsed(text)

    def is_ordinary(self, n_rows: int, n_missing: int, n_other: int) -> bool:
        """Whether a column with these counts needs no note."""
        is_empty = not self.is_text and n_missing == n_rows >= FEWEST_TO_BE_EMPTY
        return not is_empty and self._column.expected.accounts_for(n_other, n_rows)

    def _typed_number(self, cell: object) -> float | None:
        if not (self.takes_numbers and isinstance(cell, np.integer | np.floating)):
            return None
        return math.nan if float(cell) in self.missing_codes else float(cell)

    def _code(self, text: str) -> float | None:
        if depends_on_mark(text):
            return None
        (key,) = category_keys([text], ".", self._notation, self._column.cased, self._column.padded)
        if key is None:
            return math.nan
        is_boolean = self._column.kind == "boolean"
        return TRUTH.get(key.casefold(), OTHER) if is_boolean else self._column.codes.get(key, OTHER)

    def _parsed(self, text: str) -> float | None:
        column, offset = self._column, math.nan
        if column.kind == "number" and counts_days(text):
            value = duration(text) if column.unit == SECONDS else math.nan
        elif column.kind == "number":
            value = lone_number(text, column.unit)
        elif column.kind == "address":
            value = address_number(text)
        else:
            value, offset = lone_date(text, column.date_order) if column.kind == "date" else time_of_day(text)
        if value in self.missing_codes:
            return math.nan
        if column.kind in ("date", "time"):
            value = lone_instant(value, offset, column.zone)
        return None if math.isnan(value) else value


def bags_of_words(
    source: Record | list[Record], texts: Sequence[tuple[int, str, Words]]
) -> dict[int, SparseRows]:
    """The inputs of each column of `texts` (its place, name and words), a row for each record."""
    records = [source] if isinstance(source, dict) else source
    return {
        place: weigh_words(
            count_in([tidy(cell) if isinstance(cell := row[name], str) else "" for row in records]), words
        )
        for place, name, words in texts
    }


def record_reader(encoding: TableEncoding) -> RecordReader | None:
    """None if there is a word for "no value" that depends on the decimal mark."""
    notation = replace(encoding.notation, decimal=".")
    if any(map(depends_on_mark, notation.missing)):
        return None
    inputs = [name for name in encoding.names if name not in encoding.target_names]
    places = {name: place for place, name in enumerate(inputs)}
    # An array's columns are named by their places, which is worth a note if training's had names.
    by_place = not encoding.has_header and encoding.weight_name is None and len(inputs) > 1
    return RecordReader(
        [CellRule(column, notation) for column in encoding.columns],
        [places[column.name] for column in encoding.columns],
        len(inputs) if by_place else -1,
    )
