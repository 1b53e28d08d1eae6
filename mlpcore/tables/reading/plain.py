"""Read dicts, lists and arrays into a table without pandas or Arrow. Its cells obey the usual rules."""

from __future__ import annotations

import datetime
from collections.abc import Mapping, Sequence
from decimal import Decimal
from importlib.util import find_spec
from typing import Any

import numpy as np

from mlpcore.base.patterns import lazy_pattern
from mlpcore.tables.table import Column, Table, tidy

IN_MEMORY = "the table"  # how messages name it

_MOST_ROWS = 300  # beyond this Arrow is quicker, where it is installed
_THREE_DECIMALS = lazy_pattern(r"-?[1-9]\d{0,2}\.\d{3}")
_NUMBERS = (int, float, np.integer, np.floating)
_BOOLEANS = (bool, np.bool_)
_PLAIN = (str, type(None), *_NUMBERS, *_BOOLEANS, Decimal, datetime.date, datetime.time, datetime.timedelta)


class PlainColumn(Column):
    """Its `cells` are a list: all text, or else all numbers or all booleans, with None for missing."""

    in_arrow = False

    @property
    def is_text(self) -> bool:
        return bool(self.cells) and isinstance(self.cells[0], str)

    @property
    def is_duration(self) -> bool:
        return False

    @property
    def zone(self) -> str | None:
        return None

    def cell(self, index: int) -> object:
        cell = self.cells[index]
        return cell.item() if isinstance(cell, np.generic) else cell

    def opening(self, size: int) -> list[Any]:
        return list(self.cells[:size])

    def distinct(self) -> tuple[list[str], np.ndarray]:
        places: dict[str, int] = {}
        texts = self.cells if self.is_text else map(typed_text, self.cells)
        own = [places.setdefault(text, len(places)) for text in texts]
        return list(map(tidy, places)), np.array(own, np.intp)


class PlainTable(Table):
    def column(self, index: int) -> Column:
        return PlainColumn(self.names[index], self.cells[index], self.source, self.rows, typed=True)


def read_plain(source: object, one_column: bool) -> Table | None:
    """The table, or None for a source that is left to pandas. A flat list is one row, unless `one_column`."""
    columns = _columns(source, one_column)
    if not columns or len({len(cells) for cells in columns.values()}) > 1:
        return None
    typed = [_typed(cells) for cells in columns.values()]
    if None in typed or not all(isinstance(name, str | int) for name in columns):
        return None
    names = tuple(tidy(str(name)) or f"column {index + 1}" for index, name in enumerate(columns))
    has_header = list(columns) != list(range(len(columns)))
    return PlainTable(
        IN_MEMORY, names, tuple(typed), np.arange(len(typed[0] or ())) + 1, has_header, typed=True
    )


def as_record(source: Any) -> Any:
    """A named tuple, or a row of a structured array, as a dict. Anything else stays as it is."""
    if isinstance(source, tuple) and hasattr(source, "_fields"):
        return dict(zip(source._fields, source, strict=True))
    if isinstance(source, np.void) and source.dtype.names:
        return {name: source[name] for name in source.dtype.names}
    return source


def is_plain(cell: object) -> bool:
    return isinstance(cell, _PLAIN) and not isinstance(cell, np.timedelta64)


def is_absent(cell: object) -> bool:
    """None, NaN or NaT. Only these last differ from themselves."""
    return cell is None or cell != cell


def cell_text(value: object) -> str:
    """A typed cell as text that can be read in only one way."""
    if isinstance(value, str):
        return value
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, datetime.timedelta):  # with its days, or 2:00:00 would be a time of day
        return f"{value.days} days {(datetime.datetime.min + value % datetime.timedelta(days=1)).time()}"
    text = "" if value is None else str(value)
    return f"{text}0" if _THREE_DECIMALS.fullmatch(text) else text  # 1.234 could be taken for 1234


def typed_text(cell: object) -> str:
    """A cell among numbers or booleans, as Arrow writes it."""
    return "" if cell is None else str(cell).lower().removesuffix(".0")


def _columns(source: Any, one_column: bool) -> Mapping[Any, Sequence[object]] | None:
    source = as_record(source)
    if isinstance(source, Mapping):
        if all(map(is_plain, source.values())):
            return {name: [cell] for name, cell in source.items()}
        return source if all(_is_sequence(cells, 1) for cells in source.values()) else None
    if not _is_sequence(source, 2) or not len(source):
        return None
    if all(isinstance(row, dict) for row in source):
        names = dict.fromkeys(name for row in source for name in row)
        return {name: [row.get(name) for row in source] for name in names}
    if is_plain(source[0]):
        return {0: source} if one_column else {index: [cell] for index, cell in enumerate(source)}
    if all(type(row) in (list, tuple, np.ndarray) and _is_sequence(row, 1, True) for row in source):
        return dict(enumerate(zip(*source, strict=True))) if len(set(map(len, source))) == 1 else None
    return None


def _is_sequence(cells: object, most_axes: int, any_length: bool = False) -> bool:
    if type(cells) is np.ndarray:
        if not 0 < cells.ndim <= most_axes or cells.dtype.kind not in "biufUO":
            return False
    elif not isinstance(cells, list | tuple):
        return False
    return any_length or len(cells) <= _MOST_ROWS or not all(map(find_spec, ("pyarrow", "pandas")))


def _typed(cells: Sequence[object]) -> list[Any] | None:
    """Numbers and booleans stay as they are unless they are mixed with others, and all else becomes text."""
    if not all(map(is_plain, cells)):
        return None
    own: list[Any] = [None if is_absent(cell) else cell for cell in cells]
    filled = [cell for cell in own if cell is not None]
    n_booleans = sum(isinstance(cell, _BOOLEANS) for cell in filled)
    if filled and n_booleans == len(filled):
        return own
    if filled and not n_booleans and all(isinstance(cell, _NUMBERS) for cell in filled):
        largest = max((abs(cell) for cell in filled if isinstance(cell, int)), default=0)
        if all(isinstance(cell, int | np.integer) for cell in filled):
            if largest < 2**63:
                return own
        elif largest <= 2**53:
            return [float(cell) if isinstance(cell, int) else cell for cell in own]
    return list(map(cell_text, own))
