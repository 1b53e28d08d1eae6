"""Drop what is inside a saved table but is not data: empty rows, repeated headers, totals and footnotes."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlpcore.tables.cells.numbers import Notation, read_numbers
from mlpcore.tables.cells.written import take_apart
from mlpcore.tables.reading.layout import Layout, is_value
from mlpcore.tables.table import Column, Table, TableError, tidy

_TOTAL = re.compile(r"\W*((grand |sub-?)?totals?|sum|summe|gesamt|totale|totaal|average|mean)\W*", re.I)
_SUBTOTAL = r"(?i)^\W*(grand |sub-?)?totals?\b|\b(sub-?)?totals?\W*$|^\W*(zwischen)?summe\b"
_LABEL_COLUMNS = 3  # subtotals are labelled on the left
_FOOTNOTE = re.compile(r"#|```|\*|\(?\d+ rows?\b|(source|notes?)\b.*:|(generated|exported|copyright)\b", re.I)


def make_table(
    source: str,
    layout: Layout,
    cells: Sequence[pa.ChunkedArray],
    rows: np.ndarray,
    separator: str = "",
    *,
    is_first: bool = True,
    is_last: bool = True,
) -> Table:
    """Name the columns of text below `layout`, and keep their rows of data.

    Only a file's last piece can end with totals or footnotes.
    """
    header = [*(layout.header or ()), *[""] * len(cells)][: len(cells)]
    names = tuple(name or f"column {index + 1}" for index, name in enumerate(header))
    notes = tuple(f"{source}: skipped {what}" for what in layout.skipped)
    table = Table(source, names, tuple(cells), rows, layout.header is not None, separator, notes)
    if len(cells) > 1 or not separator:  # alone on a line, "" is a row whose one cell is missing
        table = table.skipping(_rows_equal_to(table, [""] * len(cells)), "empty row")
    if table.has_header:
        if len(cells) > 1:
            table = table.skipping(_rows_equal_to(table, header), "repeat", "of the header")
        used = [index for index, name in enumerate(header) if name or not table.column(index).is_empty()]
        table = replace(table, names=tuple(names[i] for i in used), cells=tuple(table.cells[i] for i in used))
    table = _without_subtotals(table, is_cut=not is_first)
    while is_last and len(table.names) > 1 and len(table) > 1 and (what := _why_last_row_is_no_data(table)):
        table = table.without(table.rows == table.rows[-1], f"skipped row {table.rows[-1]}, {what}")
    return table


def is_footnote(row: Sequence[str]) -> bool:
    return not any(row[1:]) and _FOOTNOTE.match(row[0]) is not None


def _rows_equal_to(table: Table, texts: Sequence[str]) -> np.ndarray:
    equal = np.ones(len(table), bool)
    for cells, text in zip(table.cells, texts, strict=True):
        if not equal.any():
            break
        equal &= pc.equal(pc.utf8_trim_whitespace(cells), text).to_numpy()
    return equal


def _without_subtotals(table: Table, is_cut: bool) -> Table:
    """Drop rows such as "Subtotal" or "North Total", if in some column each adds up the rows before it.

    If the table `is_cut` from earlier rows, its first total may include some of those.
    """
    for labels in table.cells[:_LABEL_COLUMNS] if len(table) else ():
        if is_value(tidy(labels[0].as_py())):
            continue
        labelled = pc.match_substring_regex(labels, _SUBTOTAL).to_numpy()
        if not labelled[:-1].any():
            continue
        ends = np.flatnonzero(labelled)
        numeric = [i for i, cells in enumerate(table.cells) if is_value(tidy(cells[ends[0]].as_py()))]
        if any(_holds_sums(table.column(index), ends, is_cut) for index in numeric):
            return table.skipping(labelled, "row", "of totals")
    return table


def _why_last_row_is_no_data(table: Table) -> str | None:
    """What the last row is instead of data, or None if it is data."""
    last = [tidy(cells[-1].as_py()) for cells in table.cells]
    first = next(filter(None, last), "")
    if is_footnote(last) and not _occurs_above(table.column(0), first):
        return "a footnote"
    labelled = bool(_TOTAL.fullmatch(first)) and not _occurs_above(table.column(last.index(first)), first)
    above = table.without(table.rows == table.rows[-1])
    gaps = any(not cell and _is_full(above.column(index)) for index, cell in enumerate(last))
    if not (labelled or gaps or _exceeds_rows_above(table, last)):
        return None
    end = np.array([len(table) - 1])
    sums = [_holds_sums(table.column(index), end) for index, cell in enumerate(last) if is_value(cell)]
    if labelled:
        among_values = is_value(tidy(above.cells[last.index(first)][-1].as_py()))
        return "which holds totals" if any(sums) or among_values or (gaps and len(table) > 20) else None
    return "which holds totals" if len(table) > 5 and sums and all(sums) else None


def _exceeds_rows_above(table: Table, last: Sequence[str]) -> bool:
    """A quick sign of totals that have no label: several numbers, each larger than those just above it."""

    def size(cell: str) -> float:
        written = take_apart(tidy(cell))
        return abs(written.value(written.mark)) if written else 0.0

    numbers = [(cells, cell) for cells, cell in zip(table.cells, last, strict=True) if is_value(cell)]
    return len(numbers) > 1 and all(
        size(cell) > max(map(size, cells[-6:-1].to_pylist())) for cells, cell in numbers
    )


def _occurs_above(column: Column, text: str) -> bool:
    """Whether earlier cells start as the last one does, which makes "#12" or the company "Total" data."""
    start = text if text[0].isalpha() else text[0]
    return bool(pc.any(pc.starts_with(pc.utf8_ltrim_whitespace(column.cells[:-1]), start)).as_py())


def _is_full(column: Column) -> bool:
    return not pc.any(pc.equal(pc.utf8_trim_whitespace(column.cells), "")).as_py()


def _holds_sums(column: Column, ends: np.ndarray, is_cut: bool = False) -> bool:
    """Whether each of the rows `ends` is the sum of the rows, if any, since the one before."""
    starts = np.r_[0, ends[:-1] + 1]
    for mark in ".,":
        try:
            values = np.nan_to_num(read_numbers(column, Notation(decimal=mark)).values[: ends[-1] + 1])
        except TableError:
            continue
        totals = values[ends]
        terms = values.copy()
        terms[ends] = 0
        telling = (np.add.reduceat(terms != 0, starts) > 1) & (totals != 0)
        agreeing = np.isclose(np.add.reduceat(terms, starts), totals, rtol=1e-4) | (starts == ends)
        if (telling & agreeing).any() and agreeing[int(is_cut) :].all():
            return True
    return False
