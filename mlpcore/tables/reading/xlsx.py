"""Look in an .xlsx sheet's XML for what calamine would lose, or run out of memory on.

calamine allocates the whole rectangle around a sheet's cells, gives a formula that was never computed as
empty or 0, and gives every number as a float.
"""

from __future__ import annotations

import math
import posixpath
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from xml.etree import ElementTree

from mlpcore.tables.reading.archives import archive_with, replaced

Place = tuple[int, int]  # a row and a column, from 0

_SMALL_AREA = 2_000_000  # cells, which take 64 MB in calamine; in a larger rectangle, far cells are sought
_MOST_EMPTY_CELLS = 20_000_000  # in what is left
_FAR_ROWS, _FAR_COLUMNS = 1000, 100  # a gap this large ends a table
_MOST_FAR_CELLS = 100

_WORKBOOK = "xl/workbook.xml"
_PLACE = re.compile(rb'r="([A-Z]{1,3})(\d{1,9})"')
_ROW = re.compile(rb'row [^>]*?\br="(\d{1,9})"')
_COLUMN = re.compile(rb' r="([A-Z]{1,3})\d')
_FILLED_CELL = re.compile(rb"<((?:\w+:)?c) ([^>]*)(?<!/)>(.*?)</\1>", re.DOTALL)
_FORMULA = re.compile(rb"f(?<=[<:]f)[ >/]")  # starts with a rare letter, which makes the search quick
_VALUE = re.compile(rb"<(?:\w+:)?v>([^<]+)")
_LONG_INTEGER = re.compile(rb"v>(-?\d{16,40})<")
_RECOMPUTED = re.compile(rb'fullCalcOnLoad="(?:1|true)"')


@dataclass
class Findings:
    """What one sheet's XML shows."""

    uncomputed: list[Place] = field(default_factory=list)  # formulas with no stored value
    long_integers: dict[Place, str] = field(default_factory=dict)  # too long for a float
    far_cells: list[Place] = field(default_factory=list)
    trimmed: bytes = b""  # the workbook without the far cells, if there are any
    too_sparse: bool = False  # even without them


def cell_name(place: Place) -> str:
    """Such as B7."""
    row, letters, rest = place[0] + 1, "", place[1] + 1
    while rest:
        rest, letter = divmod(rest - 1, 26)
        letters = chr(ord("A") + letter) + letters
    return f"{letters}{row}"


def survey_sheet(data: bytes, name: str) -> Findings:
    """Other kinds of workbook have no findings. Quick searches spare most sheets a pass over each cell."""
    if not (archive := archive_with(data, _WORKBOOK)):
        return Findings()
    part = _sheet_part(archive, name)
    xml = archive.read(part)
    findings = Findings()
    if _may_sprawl(xml):
        findings.far_cells, findings.too_sparse = _far_cells([place for place, _ in _filled_cells(xml)])
    if findings.far_cells:
        cuts = [cell.span() for place, cell in _filled_cells(xml) if place in findings.far_cells]
        xml = _without_spans(xml, cuts)
        findings.trimmed = replaced(archive, part, xml)
    if _FORMULA.search(xml):
        findings.uncomputed = _uncomputed(xml, _RECOMPUTED.search(archive.read(_WORKBOOK)) is not None)
    if _LONG_INTEGER.search(xml):
        digits = ((place, _LONG_INTEGER.search(cell[3])) for place, cell in _filled_cells(xml))
        findings.long_integers = {place: match[1].decode() for place, match in digits if match}
    return findings


def _sheet_part(archive: zipfile.ZipFile, name: str) -> str:
    """The name of a sheet's XML in the archive."""
    sheets = ElementTree.fromstring(archive.read(_WORKBOOK)).iterfind(".//{*}sheet")
    links = {
        sheet.get("name"): link for sheet in sheets for key, link in sheet.items() if key.endswith("}id")
    }
    relations = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = {relation.get("Id"): relation.get("Target", "") for relation in relations}[links[name]]
    path = posixpath.normpath(posixpath.join("/xl", target))[1:]
    return {part.replace("\\", "/").lower(): part for part in archive.namelist()}[path.lower()]


def _column_index(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(letters[::-1])) - 1


def _filled_cells(xml: bytes) -> Iterator[tuple[Place, re.Match[bytes]]]:
    """Each cell's place and element, whose groups 2 and 3 are its attributes and content."""
    for cell in _FILLED_CELL.finditer(xml):
        if place := _PLACE.search(cell[2]):
            yield (int(place[2]) - 1, _column_index(place[1])), cell


def _is_mostly_empty(area: int, n_filled: int) -> bool:
    return area > max(_SMALL_AREA, 2 * n_filled)


def _may_sprawl(xml: bytes) -> bool:
    """Whether the rectangle around all cells, even those with only a style, is large and mostly empty."""
    columns = _COLUMN.findall(xml)
    width = max(map(_column_index, set(columns)), default=0) + 1
    return _is_mostly_empty(max(map(int, _ROW.findall(xml)), default=0) * width, len(columns))


def _area(places: list[Place]) -> int:
    return math.prod(max((place[axis] for place in places), default=0) + 1 for axis in (0, 1))


def _far_cells(places: list[Place]) -> tuple[list[Place], bool]:
    """The few cells beyond a wide gap in the rows or columns, and whether the rest is still too sparse."""

    def end(indices: set[int], gap: int) -> float:
        return next((before for before, after in pairwise(sorted(indices)) if after - before > gap), math.inf)

    last_row = end({row for row, _ in places}, _FAR_ROWS)
    last_column = end({column for _, column in places}, _FAR_COLUMNS)
    far = [(row, column) for row, column in places if row > last_row or column > last_column]
    if len(far) > _MOST_FAR_CELLS or not _is_mostly_empty(_area(places), len(places)):
        far = []
    near = list(set(places).difference(far))
    return far, _area(near) - len(near) > _MOST_EMPTY_CELLS


def _without_spans(xml: bytes, spans: list[tuple[int, int]]) -> bytes:
    bounds = [0, *(bound for span in spans for bound in span), len(xml)]
    return b"".join(xml[start:end] for start, end in zip(bounds[::2], bounds[1::2], strict=True))


def _uncomputed(xml: bytes, computed_on_opening: bool) -> list[Place]:
    """Formulas with no value. XlsxWriter stores 0 for each, and asks the spreadsheet to compute them."""
    values = {}
    for place, cell in _filled_cells(xml):
        if _FORMULA.search(cell[3]) and b't="str"' not in cell[2]:  # a text formula may give ""
            values[place] = value[1] if (value := _VALUE.search(cell[3])) else None
    if computed_on_opening and set(values.values()) <= {None, b"0"}:
        return list(values)
    return [place for place, value in values.items() if value is None]
