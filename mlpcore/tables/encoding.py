"""`TableEncoding`: turn new rows into a network's inputs, as in training."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from mlpcore.base.encoded import Encoded
from mlpcore.base.labels import Label
from mlpcore.base.text import counted, printable
from mlpcore.tables.answers import read_answers
from mlpcore.tables.cells.dates import check_order
from mlpcore.tables.cells.numbers import Notation, check_mark, customary_mark, shown_mark
from mlpcore.tables.features.columns import ColumnEncoding
from mlpcore.tables.features.inputs import Inputs
from mlpcore.tables.reading.in_memory import column_of
from mlpcore.tables.reading.layout import Expected
from mlpcore.tables.reading.non_data_rows import is_empty
from mlpcore.tables.reading.sources import open_table
from mlpcore.tables.table import Table, TableError, listed, shown


@dataclass(frozen=True)
class TableEncoding:
    """The columns that a model uses, and what is needed to find and read them in another table."""

    kind: ClassVar[str] = "table"

    columns: tuple[ColumnEncoding, ...]
    names: tuple[str, ...]  # all of the training table's columns, in order
    left_out: tuple[tuple[str, str], ...] = ()  # (name, why)
    target_name: str | None = None  # None if the answers came separately
    target_unit: str = ""
    has_header: bool = True
    separator: str = ""
    decimal: str | None = None
    missing: tuple[str, ...] = ()
    version: int = 2  # of the file format that first held it, whose rules for cells it keeps

    def __post_init__(self) -> None:
        texts = (*self.names, *self.missing, self.target_unit, self.separator, *sum(self.left_out, ()))
        used = {column.name for column in self.columns}
        if not (
            all(isinstance(text, str) for text in texts)
            and len(used) == len(self.columns) > 0
            and used <= set(self.names)
            and self.target_name in (None, *self.names)
            and self.decimal in (None, ".", ",")
            and self.version in (1, 2)
        ):
            raise ValueError("the description of the table's columns is not sound")

    @cached_property
    def inputs(self) -> Inputs:
        return Inputs([column.features for column in self.columns])

    @property
    def n_inputs(self) -> int:
        return self.inputs.width

    @property
    def notation(self) -> Notation:
        """How the training table's cells were read."""
        return Notation(self.decimal, None, frozenset(self.missing), self.version)

    def encode(
        self,
        source: Any,
        *,
        labelled: bool = False,
        labels: Sequence[Label] | None = None,
        keep: Sequence[str] = (),
        date_order: str | None = None,
        decimal: str | None = None,
        encoding: str | None = None,
    ) -> Encoded:
        """Encode a path, a list of paths or a DataFrame. `date_order` and `decimal` settle doubts.

        `encoding` is a text file's character encoding.
        If `labelled`, also read the answers: as classes if the model has `labels`, and else as quantities.
        """
        several = (
            isinstance(source, list) and source and all(isinstance(s, str | os.PathLike) for s in source)
        )
        notation = replace(self.notation, decimal=check_mark(decimal), date_order=check_order(date_order))
        parts = [
            self._encode_one(self._opened(one, labelled, encoding), labelled, labels, keep, notation)
            for one in (source if several else [source])
        ]
        values, answers, kept, notes = zip(*parts, strict=True)
        return Encoded(
            self.inputs.rows(np.concatenate(values) if len(parts) > 1 else values[0]),
            answers=np.concatenate(answers) if labelled else None,
            columns={
                name: [cell for own in kept for cell in own[i][1]] for i, (name, _) in enumerate(kept[0])
            },
            notes=[note for own in notes for note in own],
        )

    def with_answers(self, data: Encoded, answers: ArrayLike, labels: Sequence[Label] | None) -> Encoded:
        """Add answers that were given apart from the table, read as a target column is."""
        column = column_of(answers, self.target_name or "target")
        values, unreadable = read_answers(column, self.notation, labels, self.target_unit)
        return replace(data, answers=values, notes=[*data.notes, *unreadable])

    def describe(self) -> list[str]:
        readings = {name: f"left out: {why}" for name, why in self.left_out}
        readings |= {column.name: column.describe() for column in self.columns}
        pairs = [(printable(name), readings[name]) for name in self.names if name in readings]
        width = min(max(len(name) for name, _ in pairs), 30)
        return [f"{name:{width}}  {printable(reading)}" for name, reading in pairs]

    def to_state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        state = {name: value for name, value in vars(self).items() if name != "inputs"}
        return state | {"columns": [column.to_state() for column in self.columns]}, {}

    @classmethod
    def from_state(cls, description: dict[str, Any], arrays: dict[str, np.ndarray]) -> TableEncoding:
        rebuilt: dict[str, Any] = {
            "columns": tuple(map(ColumnEncoding.from_state, description["columns"])),
            "names": tuple(description["names"]),
            "left_out": tuple((name, why) for name, why in description["left_out"]),
            "missing": tuple(description["missing"]),
        }
        if "version" not in description:  # its reasons end with advice that names a flag
            reasons = ((name, re.split(r" \(--|; say", why)[0]) for name, why in rebuilt["left_out"])
            rebuilt |= {"version": 1, "left_out": tuple(reasons)}
        return cls(**description | rebuilt)

    def _opened(self, source: Any, labelled: bool, encoding: str | None) -> Table:
        inputs = {name for name in self.names if name != self.target_name}
        needed = [column.name for column in self.columns] + [self.target_name or ""] * labelled
        expected = Expected(self.names, not self.has_header, needed)
        # Predictions are matched to rows by their order, so only a score may do without a ragged row.
        table = open_table(
            source, expected, one_column=len(inputs) == 1, encoding=encoding, skip_ragged=labelled
        )
        # Columns called 0, 1, 2 pass for unnamed ones, but only those of an array or a list really are.
        numbers_are_names = not isinstance(source, np.ndarray | list | tuple) and "0" in table.names
        return self._named(
            replace(table, has_header=True) if numbers_are_names and inputs <= set(table.names) else table
        )

    def _encode_one(
        self,
        table: Table,
        labelled: bool,
        labels: Sequence[Label] | None,
        keep: Sequence[str],
        notation: Notation,
    ) -> tuple[np.ndarray, np.ndarray | None, list[tuple[str, list[str]]], list[str]]:
        notation = replace(notation, decimal=notation.decimal or shown_mark(table) or self._usual_mark(table))
        wanted = [column.name for column in self.columns]
        columns = [table.column(index) for index in _located(table, wanted, "the model needs")]
        read = [own.read(column, notation) for own, column in zip(self.columns, columns, strict=True)]
        notes = [*table.notes, *(note for _, own in read for note in own)]
        answers = None
        if labelled:
            if self.target_name is None:
                raise TableError(
                    "this model was trained with its answers given separately: give them here too"
                )
            (index,) = _located(table, [self.target_name], "holds the true answers")
            answers, unreadable = read_answers(table.column(index), notation, labels, self.target_unit)
            notes += unreadable
        kept = [(table.names[i], table.column(i).text().to_pylist()) for i in table.find_all(keep)]
        return np.array([values for values, _ in read], np.float64).T, answers, kept, notes

    def _usual_mark(self, table: Table) -> str | None:
        """Training's decimal mark, unless another separator hints that the file is from elsewhere."""
        if table.separator == self.separator and self.decimal:
            return self.decimal
        customary = customary_mark(table)
        return customary if self.decimal in (None, customary) else None

    def _named(self, table: Table) -> Table:
        """Give a table the training table's names, where either had none and only places can tell."""
        if table.has_header and (self.has_header or None not in table.locate([c.name for c in self.columns])):
            numbered = table.numbered()
            repeated_in_training = (set(numbered.names) - set(table.names)).intersection(self.names)
            return numbered if repeated_in_training else table
        layouts = {self.names, tuple(name for name in self.names if name != self.target_name)}
        width = n_filled = len(table.names)
        while n_filled and table.separator and is_empty(table.column(n_filled - 1)):
            n_filled -= 1  # a separator at the end of each row looks like one more column
        fitting = sorted((names for names in layouts if n_filled <= len(names) <= width), key=len)
        lacking = "has no header" if not table.has_header else "has a header, but the training table had none"
        if not fitting:
            raise TableError(
                f"{table.source} {lacking}, so it needs the {len(self.names)} columns of training in"
                f" their order, with or without the target, but it has {counted(width, 'column')}"
            )
        if fitting[-1][: len(fitting[0])] != fitting[0]:
            raise TableError(
                f"{table.source} {lacking} and its last column is empty, so it is unclear whether it"
                f" includes the target: add a header with the names {listed(self.names)}"
            )
        names, notes = fitting[-1], table.notes
        if table.has_header or self.has_header:
            notes += (f"{table.source} {lacking}: its columns are taken to be {listed(names)}",)
        return replace(table, names=names, cells=table.cells[: len(names)], notes=notes)


def _located(table: Table, names: Sequence[str], role: str) -> list[int]:
    places = table.locate(names)
    absent = [name for name, place in zip(names, places, strict=True) if place is None]
    if absent:
        lacks = f"column {shown(absent[0])}" if len(absent) == 1 else f"columns {listed(absent)}"
        raise TableError(f"{table.source} lacks the {lacks}, which {role}; it has {listed(table.names)}")
    return [place for place in places if place is not None]
