"""Read the right sheet of an Excel or OpenDocument workbook, with calamine."""

from __future__ import annotations

import io
import zipfile
import zlib
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING
from xml.etree.ElementTree import ParseError

import numpy as np
import pyarrow as pa

from mlpcore.base.text import counted
from mlpcore.extras import require
from mlpcore.tables.reading.layout import HEAD_ROWS, Expected, Layout, find_layout, tidied
from mlpcore.tables.reading.non_data_rows import make_table
from mlpcore.tables.reading.ods import as_duration, without_long_gaps
from mlpcore.tables.reading.plain import cell_text
from mlpcore.tables.reading.xlsx import Findings, cell_name, survey_sheet
from mlpcore.tables.table import Table, TableError, shown

if TYPE_CHECKING:
    from python_calamine import CalamineSheet, CalamineWorkbook


class _TooLargeError(Exception):
    """The rectangle around a sheet's cells would not fit in memory."""


@dataclass(frozen=True)
class _Sheet:
    """A sheet that has cells."""

    cells: CalamineSheet
    findings: Findings
    n_named: int  # the most expected names in one of its opening rows

    @property
    def merit(self) -> tuple[int, int]:
        return self.n_named, 0 if self.n_named else self.cells.height * self.cells.width


def read_workbook(data: bytes, source: str, kind: str, expected: Expected) -> Table:
    """The sheet with the expected columns: the first of several, or the largest if none has them."""
    calamine = require("python_calamine", extra="tables")
    try:
        sheet, notes = _choose_sheet(data, source, expected)
    except (calamine.CalamineError, zipfile.BadZipFile, zlib.error, ParseError, KeyError) as error:
        what = (
            f"damaged, too large, locked by a password, or not a {kind} file ({error})" if data else "empty"
        )
        raise TableError(f"{source} is {what}") from error
    grid = _grid(sheet.cells, sheet.findings)
    top, left = sheet.cells.start or (0, 0)
    # Rows and unnamed columns are numbered from A1, wherever the cells start.
    layout = find_layout([[]] * top + tidied([[""] * left + row for row in grid[:HEAD_ROWS]]), expected)
    body = grid[layout.start - top :]
    empty = pa.chunked_array([pa.repeat("", len(body))])
    cells = [pa.chunked_array([[row[i] for row in body]], pa.string()) for i in range(sheet.cells.width)]
    notes += _tell_findings(sheet.findings, layout, source, expected)
    table = make_table(source, layout, [empty] * left + cells, np.arange(len(body)) + layout.start + 1)
    return replace(table, notes=(*notes, *table.notes))


def _choose_sheet(data: bytes, source: str, expected: Expected) -> tuple[_Sheet, list[str]]:
    """The best sheet, and notes on the others. Only two are in memory at a time."""
    book = _open(without_long_gaps(data))
    best, n_equal, unread = None, 0, []
    for name in book.sheet_names:
        try:
            sheet = _load(book, data, name, expected)
        except _TooLargeError:
            unread.append(f"the sheet {shown(name)} spans too many cells: delete those far from the table")
            continue
        if sheet is None or (best and sheet.n_named < best.n_named):
            continue
        n_equal = n_equal + 1 if best and sheet.n_named == best.n_named else 1
        best = sheet if best is None or sheet.merit > best.merit else best
    if best is None or (unread and not best.n_named and expected.names):
        raise TableError(f"{source}: {unread[0]}" if unread else f"{source} is empty")
    return best, [f"{source}: read only the sheet {shown(best.cells.name)}"] if n_equal > 1 or unread else []


def _open(data: bytes) -> CalamineWorkbook:
    return require("python_calamine", extra="tables").CalamineWorkbook.from_filelike(io.BytesIO(data))


def _load(book: CalamineWorkbook, data: bytes, name: str, expected: Expected) -> _Sheet | None:
    """A sheet, or None if it has no cells."""
    findings = survey_sheet(data, name)
    if findings.too_sparse:
        raise _TooLargeError
    try:
        book = _open(findings.trimmed) if findings.trimmed else book
        cells = book.get_sheet_by_name(name, load_merged_cells=False)
    except require("python_calamine", extra="tables").CalamineError as error:
        if "cell limit" in str(error).lower():  # this error has no class of its own
            raise _TooLargeError from None
        raise
    head = tidied(_grid(cells, findings, HEAD_ROWS))
    return _Sheet(cells, findings, max(map(expected.count_in, head))) if any(map(any, head)) else None


def _grid(cells: CalamineSheet, findings: Findings, n_rows: int | None = None) -> list[list[str]]:
    """The rows from the sheet's first filled cell on, as text."""
    grid = [list(map(_text, row)) for row in cells.to_python(nrows=n_rows)]
    top, left = cells.start or (0, 0)
    for (row, column), text in (dict.fromkeys(findings.uncomputed, "") | findings.long_integers).items():
        if 0 <= row - top < len(grid) and 0 <= column - left < cells.width:
            grid[row - top][column - left] = text
    return grid


def _text(value: object) -> str:
    if isinstance(value, float) and value.is_integer():  # a workbook holds 7 as 7.0
        return str(int(value))
    return cell_text(as_duration(value) if isinstance(value, str) else value)


def _tell_findings(findings: Findings, layout: Layout, source: str, expected: Expected) -> list[str]:
    """Notes on cells that were not read. A formula with no value is an error in a column that is needed."""
    notes = []
    if far := findings.far_cells:
        cells = counted(len(far), "cell")
        notes.append(f"{source}: skipped {cells} far from the table, starting with {cell_name(far[0])}")
    columns: dict[int, list[tuple[int, int]]] = {}
    for place in findings.uncomputed:
        if place[0] >= layout.start:
            columns.setdefault(place[1], []).append(place)
    for index, places in columns.items():
        name = dict(enumerate(layout.header or ())).get(index) or f"column {index + 1}"
        problem = (
            f"{source}, column {shown(name)} has {counted(len(places), 'formula')} with no stored value,"
            f" starting with {cell_name(places[0])}: open the file in a spreadsheet and save it"
        )
        if expected.needs(name):
            raise TableError(problem)
        notes.append(f"{problem}; until then they count as empty")
    return notes
