"""Find the header and the first row of data among a file's opening rows."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from mlpcore.tables.cells.missing import is_gap
from mlpcore.tables.table import name_key, tidy

HEAD_ROWS = 120  # how many rows are looked at

# A number, date, time or address: digits, and no letters but those that such values carry.
_VALUE = re.compile(r"\W*\d(?:[\d\W]|[eET](?=[-+\d]))*(?:Z|[AP]M)?")

Grid = Sequence[Sequence[str]]


@dataclass(frozen=True)
class Expected:
    """What the caller knows about the header."""

    names: Sequence[str] = ()  # some of its names
    headerless: bool = False  # a table like this one had no header
    needed: Sequence[str] | None = None  # the names whose cells will be used, if not all of them

    def count_in(self, row: Sequence[str]) -> int:
        """How many of the names a row holds. A small whole number is a column's place, not its name."""
        keys = set(map(name_key, self.names))
        if len(keys) == 1:
            keys = {key for key in keys if not (key.isdecimal() and int(key) <= max(len(row), 999))}
        return len(keys.intersection(map(name_key, row))) if keys else 0

    def needs(self, name: str) -> bool:
        return name_key(name) in map(name_key, self.names if self.needed is None else self.needed)


@dataclass(frozen=True)
class Layout:
    """Where a table starts."""

    header: Sequence[str] | None
    start: int  # the index of the first row of data
    skipped: tuple[str, ...]  # the rows that are neither header nor data, in words


def is_value(cell: str) -> bool:
    return _VALUE.fullmatch(cell) is not None


def find_layout(head: Grid, expected: Expected) -> Layout:
    """Step over titles, export details and rows of units. `head` has tidied cells, not all empty."""
    if stacked := _stacked_header(head):
        return stacked
    filled = [sum(map(bool, row)) for row in head]
    usual = sorted(count for count in filled if count)[sum(map(bool, filled)) * 3 // 4]
    full = [index for index, count in enumerate(filled) if 2 * count > usual]
    at = _named_header(head, full, expected)
    if at is None:
        at = _unnamed_header(head, full, expected)
    if at is None:
        start = next(
            i for i, row in enumerate(head) if i == full[0] or filled[i] > 1 or any(map(is_value, row))
        )
        return Layout(None, start, _above(filled, start))
    start = at + 1
    while start < min(at + 3, len(head)) and _is_units(head[start], head[start + 1 :]):
        start += 1  # a survey's export has two such rows
    remarks = (f"row {index + 1}, which describes the columns" for index in range(at + 1, start))
    return Layout(head[at], start, (*_above(filled, at), *remarks))


def tidied(rows: Grid) -> list[list[str]]:
    return [[tidy(cell) for cell in row] for row in rows]


def _above(filled: list[int], start: int) -> tuple[str, ...]:
    rows = "row 1" if start == 1 else f"rows 1 to {start}"
    return (f"{rows}, above the table",) if any(filled[:start]) else ()


def _stacked_header(head: Grid) -> Layout | None:
    """Two levels of names and then the first column's own, as pandas writes yfinance's quotes."""
    if len(head) < 4 or len({len(row) for row in head[:4]}) > 1 or len(head[0]) < 3:
        return None
    levels, (index_name, *blanks), first = [row[1:] for row in head[:2]], head[2], head[3]
    unique = [level for level in levels if all(level) and len(set(level)) == len(level)]
    if any(blanks) or not all(map(any if unique else all, levels)) or len(unique) == 2 or not index_name:
        return None
    if any(is_value(row[0]) for row in head[:3]) or not is_value(first[0]):
        return None
    names = unique[0] if unique else map(" ".join, zip(*levels, strict=True))
    return Layout([index_name, *names], 3, ())


def _named_header(head: Grid, full: list[int], expected: Expected) -> int | None:
    counts = [expected.count_in(row) for row in head]
    best = [index for index, count in enumerate(counts) if count == max(counts) > 0]
    return next((index for index in best if index in full), best[0] if best else None)


def _unnamed_header(head: Grid, full: list[int], expected: Expected) -> int | None:
    first, *rest = full
    row, body = head[first], [head[index] for index in rest]
    names = [cell for cell in row if cell]
    if len(names) > 2 and names == [str(number) for number in range(len(names))] and not expected.headerless:
        return first  # how pandas writes columns that have no names
    if _value_columns(body):
        if not _heads_values(row, body):
            return None
        under_groups = sum(map(bool, body[0])) > len(names) and _heads_values(body[0], body[1:])
        return rest[0] if under_groups else first
    if expected.headerless or any(map(is_value, row)):
        return None
    recurs = any(cell and cell == other for below in body for cell, other in zip(row, below, strict=False))
    return None if recurs else first


def _value_columns(body: Grid) -> list[int]:
    """The columns that hold numbers or the like."""
    columns = []
    for index in range(max(map(len, body), default=0)):
        cells = [row[index] for row in body[:30] if index < len(row) and not is_gap(row[index])]
        if cells and 2 * sum(map(is_value, cells)) >= len(cells):
            columns.append(index)
    return columns


def _heads_values(row: Sequence[str], body: Grid) -> bool:
    """Whether the row has words where the rows below have numbers."""
    cells = [row[index] for index in _value_columns(body) if index < len(row) and not is_gap(row[index])]
    return 2 * sum(map(is_value, cells)) < len(cells)


def _is_units(row: Sequence[str], body: Grid) -> bool:
    if re.fullmatch(r"[-:=]{3,}", "".join(row)) and all(len(cell) > 2 for cell in row if cell):
        return True  # a rule under the header
    words = {index for index, cell in enumerate(row) if not is_gap(cell)}
    if not words:
        return set(row) == {"", "-"}  # columns that have no unit
    if any(re.search(r"^\W*\d", cell) for cell in row):
        return False
    over_values = words.intersection(_value_columns(body))
    return over_values == words or len(over_values) > 1
