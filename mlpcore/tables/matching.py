"""Find a model's columns in a new table: by name or, where either table had none, by place."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from mlpcore.base.text import counted
from mlpcore.tables.reading.layout import Expected
from mlpcore.tables.table import Table, TableError, listed, shown

if TYPE_CHECKING:
    from mlpcore.tables.encoding import TableEncoding


def expected_header(learned: TableEncoding, labelled: bool) -> Expected:
    """What a reader is told about the header."""
    needed = [column.name for column in learned.columns] + list(learned.target_names) * labelled
    return Expected(learned.names, not learned.has_header, needed)


def named(learned: TableEncoding, table: Table, source: object) -> Table:
    """The table that `source` gave, with names by which its columns can be found."""
    # Columns called 0, 1, 2 pass for unnamed ones, but only those of an array or a list really are.
    numbers_are_names = not isinstance(source, np.ndarray | list | tuple) and "0" in table.names
    if numbers_are_names and set(learned.input_names) <= set(table.names):
        table = replace(table, has_header=True)
    return _named_by_place(learned, table)


def located(table: Table, names: Sequence[str], role: str) -> list[int]:
    """The place of each name. `role` says, for the error, why the columns are wanted."""
    places = table.locate(names)
    absent = [name for name, place in zip(names, places, strict=True) if place is None]
    if absent:
        lacks = f"column {shown(absent[0])}" if len(absent) == 1 else f"columns {listed(absent)}"
        raise TableError(f"{table.source} lacks the {lacks}, which {role}; it has {listed(table.names)}")
    return [place for place in places if place is not None]


def _named_by_place(learned: TableEncoding, table: Table) -> Table:
    """Give a table the training table's names, where either had none and only places can tell."""
    if table.has_header and (
        learned.has_header or None not in table.locate([c.name for c in learned.columns])
    ):
        numbered = table.numbered()
        repeated_in_training = (set(numbered.names) - set(table.names)).intersection(learned.names)
        return numbered if repeated_in_training else table
    optional = ((), learned.target_names, (*learned.target_names, learned.weight_name))
    layouts = {tuple(name for name in learned.names if name not in absent) for absent in optional}
    width = n_filled = len(table.names)
    while n_filled and table.separator and table.column(n_filled - 1).is_empty():
        n_filled -= 1  # a separator at the end of each row looks like one more column
    fitting = sorted((names for names in layouts if n_filled <= len(names) <= width), key=len)
    lacking = "has no header" if not table.has_header else "has a header, but the training table had none"
    if not fitting:
        raise TableError(
            f"{table.source} {lacking}, so it needs the {len(learned.names)} columns of training in"
            f" their order, with or without the target, but it has {counted(width, 'column')}"
        )
    if fitting[-1][: len(fitting[0])] != fitting[0]:
        raise TableError(
            f"{table.source} {lacking} and its last column is empty, so it is unclear whether it"
            f" includes the target: add a header with the names {listed(learned.names)}"
        )
    names, notes = fitting[-1], table.notes
    if table.has_header or learned.has_header:
        notes += (f"{table.source} {lacking}: its columns are taken to be {listed(names)}",)
    return replace(table, names=names, cells=table.cells[: len(names)], notes=notes)
