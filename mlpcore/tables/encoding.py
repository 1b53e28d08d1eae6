"""`TableEncoding`: turn new rows into a network's inputs, as in training.

What needs Arrow is imported where it is used, so that records can be encoded without it.
"""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mlpcore.base.encoded import Encoded
from mlpcore.base.labels import Label
from mlpcore.base.sparse import SparseRows, stacked
from mlpcore.base.text import counted, printable
from mlpcore.extras import require
from mlpcore.network.modelfile import by_prefix
from mlpcore.tables.cells.dates import check_order
from mlpcore.tables.cells.numbers import Notation, check_mark, customary_mark, shown_mark
from mlpcore.tables.features.columns import ColumnEncoding
from mlpcore.tables.features.inputs import Inputs
from mlpcore.tables.reading.layout import Expected
from mlpcore.tables.reading.plain import read_plain
from mlpcore.tables.table import Column, Table, TableError, listed, shown
from mlpcore.tables.weights import read_weights

#: for each target, its classes, or None if it is a quantity
TargetLabels = Sequence[Sequence[Label] | None]


class Part(NamedTuple):
    """What one file, piece of a file or DataFrame holds."""

    values: np.ndarray
    bags: dict[int, SparseRows]  # for each column of text
    answers: np.ndarray | None
    weights: np.ndarray | None
    kept: list[tuple[str, list[str]]]
    notes: list[str]
    orders: dict[str, str]  # of day and month, for each column whose dates needed one


_MOST_DESCRIBED = 60  # in a wider table, columns that are read alike share a line


@dataclass(frozen=True)
class TableEncoding:
    """The columns that a model uses, and what is needed to find and read them in another table."""

    kind: ClassVar[str] = "table"

    columns: tuple[ColumnEncoding, ...]
    names: tuple[str, ...]  # all of the training table's columns, in order
    left_out: tuple[tuple[str, str], ...] = ()  # (name, why)
    target_names: tuple[str, ...] = ()  # none if the answers came separately
    target_units: tuple[str, ...] = ("",)
    weight_name: str | None = None
    has_header: bool = True
    separator: str = ""
    decimal: str | None = None
    missing: tuple[str, ...] = ()
    version: int = 2  # of the file format that first held it, whose rules for cells it keeps

    def __post_init__(self) -> None:
        texts = (*self.names, *self.missing, *self.target_units, self.separator, *sum(self.left_out, ()))
        used = {column.name for column in self.columns}
        if not (
            all(isinstance(text, str) for text in texts)
            and len(used) == len(self.columns) > 0
            and used <= set(self.names)
            and {*self.target_names, self.weight_name} <= {None, *self.names}
            and len(self.target_names) in (0, len(self.target_units))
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
        labels: TargetLabels = (None,),
        keep: Sequence[str] = (),
        date_order: str | None = None,
        decimal: str | None = None,
        encoding: str | None = None,
    ) -> Encoded:
        """Encode a path, a list of paths or a DataFrame. `date_order` and `decimal` settle doubts.

        `encoding` is a text file's character encoding.
        If `labelled`, also read the answers: as classes where a target has `labels`, else as quantities.
        """
        several = (
            isinstance(source, list) and source and all(isinstance(s, str | os.PathLike) for s in source)
        )
        notation = self.notation_with(decimal, date_order)
        tables = (self._opened(one, labelled, keep, encoding) for one in (source if several else [source]))
        return self.encoded(
            [self.read(table, labelled, labels, keep, self.settled(notation, table)) for table in tables]
        )

    def notation_with(self, decimal: str | None, date_order: str | None) -> Notation:
        """Training's words for "no value", and the user's options for a new table."""
        return replace(self.notation, decimal=check_mark(decimal), date_order=check_order(date_order))

    def settled(self, notation: Notation, table: Table) -> Notation:
        """The notation with this table's decimal mark, if the user gave none."""
        return replace(notation, decimal=notation.decimal or shown_mark(table) or self._usual_mark(table))

    def encoded(self, parts: list[Part]) -> Encoded:
        """The inputs of the parts' rows, one part after another."""
        values, bags = _joined(parts)
        inputs = self.inputs.with_bags(bags)
        answers = [part.answers for part in parts if part.answers is not None]
        return Encoded(
            inputs.rows(values),
            answers=np.concatenate(answers) if answers else None,
            columns={
                name: [cell for part in parts for cell in part.kept[i][1]]
                for i, (name, _) in enumerate(parts[0].kept)
            },
            notes=[note for part in parts for note in part.notes],
            weights=self._all_weights(parts),
            expand=partial(inputs.expand, values),
        )

    def with_answers(self, data: Encoded, answers: ArrayLike, labels: TargetLabels) -> Encoded:
        """Add answers that were given apart from the table, read as target columns are."""
        from mlpcore.tables.targets import answer_columns

        columns = answer_columns(answers, self.target_names)
        if len(columns) != len(labels):
            raise TableError(
                f"the model has {counted(len(labels), 'target')}, but the answers have"
                f" {counted(len(columns), 'column')}"
            )
        values, unreadable = self._answers(columns, self.notation, labels)
        return replace(data, answers=values, notes=[*data.notes, *unreadable])

    def describe(self) -> list[str]:
        readings = {name: f"left out: {why}" for name, why in self.left_out}
        readings |= {column.name: column.describe() for column in self.columns}
        pairs = [(printable(name), readings[name]) for name in self.names if name in readings]
        pairs = pairs if len(pairs) <= _MOST_DESCRIBED else _grouped(pairs)
        width = min(max(len(name) for name, _ in pairs), 30)
        return [f"{name:{width}}  {printable(reading)}" for name, reading in pairs]

    def to_state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        state = {field.name: getattr(self, field.name) for field in fields(self)}
        columns = [column.to_state() for column in self.columns]
        arrays = {f"{i}.{name}": array for i, (_, own) in enumerate(columns) for name, array in own.items()}
        return state | {"columns": [own for own, _ in columns]}, arrays

    @classmethod
    def from_state(cls, description: dict[str, Any], arrays: dict[str, np.ndarray]) -> TableEncoding:
        parts = by_prefix(arrays)
        columns = [
            ColumnEncoding.from_state(own, parts[str(i)]) for i, own in enumerate(description["columns"])
        ]
        rebuilt: dict[str, Any] = {
            "columns": tuple(columns),
            "names": tuple(description["names"]),
            "left_out": tuple((name, why) for name, why in description["left_out"]),
            "missing": tuple(description["missing"]),
        }
        if "version" not in description:
            description = dict(description)
            target, unit = description.pop("target_name"), description.pop("target_unit")
            description |= {"target_names": [] if target is None else [target], "target_units": [unit]}
            # Its reasons end with advice that names a flag.
            reasons = ((name, re.split(r" \(--|; say", why)[0]) for name, why in rebuilt["left_out"])
            rebuilt |= {"version": 1, "left_out": tuple(reasons)}
        rebuilt |= {name: tuple(description[name]) for name in ("target_names", "target_units")}
        return cls(**description | rebuilt)

    def expected(self, labelled: bool) -> Expected:
        """What a reader is told about the header."""
        needed = [column.name for column in self.columns] + list(self.target_names) * labelled
        return Expected(self.names, not self.has_header, needed)

    def _opened(self, source: Any, labelled: bool, keep: Sequence[str], encoding: str | None) -> Table:
        one_column = len(self._input_names) == 1
        table = None if labelled or keep else read_plain(source, one_column)
        if table is None:
            require("pyarrow", extra="tables")
            from mlpcore.tables.reading.sources import open_table

            # Predictions are matched to rows by their order, so only a score may do without a ragged row.
            table = open_table(
                source,
                self.expected(labelled),
                one_column=one_column,
                encoding=encoding,
                skip_ragged=labelled,
            )
        return self.named(table, source)

    @property
    def _input_names(self) -> set[str]:
        return set(self.names) - {*self.target_names, self.weight_name}

    def named(self, table: Table, source: object) -> Table:
        """The table that `source` gave, with names by which its columns can be found."""
        inputs = self._input_names
        # Columns called 0, 1, 2 pass for unnamed ones, but only those of an array or a list really are.
        numbers_are_names = not isinstance(source, np.ndarray | list | tuple) and "0" in table.names
        return self._named_by_place(
            replace(table, has_header=True) if numbers_are_names and inputs <= set(table.names) else table
        )

    def read(
        self,
        table: Table,
        labelled: bool,
        labels: TargetLabels,
        keep: Sequence[str],
        notation: Notation,
    ) -> Part:
        """The values of a `named` table, in a `settled` notation."""
        wanted = [column.name for column in self.columns]
        columns = [table.column(index) for index in _located(table, wanted, "the model needs")]
        read = [own.read(column, notation) for own, column in zip(self.columns, columns, strict=True)]
        notes = [*table.notes, *(note for own in read for note in own.notes)]
        answers = weights = None
        if labelled:
            if not self.target_names:
                raise TableError(
                    "this model was trained with its answers given separately: give them here too"
                )
            places = _located(table, self.target_names, "holds the true answers")
            answers, unreadable = self._answers(list(map(table.column, places)), notation, labels)
            notes += unreadable
            if self.weight_name and (place := table.locate([self.weight_name])[0]) is not None:
                weights = read_weights(table.column(place), notation)
        kept = [(table.names[i], table.column(i).text().to_pylist()) for i in table.find_all(keep)]
        bags = {i: own.bags for i, own in enumerate(read) if own.bags}
        orders = {name: own.order for name, own in zip(wanted, read, strict=True) if own.order}
        values = np.array([own.values for own in read], np.float64).T
        return Part(values, bags, answers, weights, kept, notes, orders)

    def _answers(
        self, columns: list[Column], notation: Notation, labels: TargetLabels
    ) -> tuple[np.ndarray, list[str]]:
        from mlpcore.tables.answers import read_answers

        targets = zip(columns, labels, self.target_units, strict=True)
        read = [read_answers(column, notation, classes, unit) for column, classes, unit in targets]
        values, notes = zip(*read, strict=True)
        answers = values[0] if len(values) == 1 else np.column_stack([own.astype(object) for own in values])
        return answers, [note for own in notes for note in own]

    def _all_weights(self, parts: list[Part]) -> np.ndarray | None:
        weights = [part.weights for part in parts if part.weights is not None]
        if 0 < len(weights) < len(parts):
            raise TableError(f"only some of the files have the weights {shown(self.weight_name)}")
        return np.concatenate(weights) if weights else None

    def _usual_mark(self, table: Table) -> str | None:
        """Training's decimal mark, unless another separator hints that the file is from elsewhere."""
        if table.separator == self.separator and self.decimal:
            return self.decimal
        customary = customary_mark(table)
        return customary if self.decimal in (None, customary) else None

    def _named_by_place(self, table: Table) -> Table:
        """Give a table the training table's names, where either had none and only places can tell."""
        if table.has_header and (self.has_header or None not in table.locate([c.name for c in self.columns])):
            numbered = table.numbered()
            repeated_in_training = (set(numbered.names) - set(table.names)).intersection(self.names)
            return numbered if repeated_in_training else table
        optional = ((), self.target_names, (*self.target_names, self.weight_name))
        layouts = {tuple(name for name in self.names if name not in absent) for absent in optional}
        width = n_filled = len(table.names)
        while n_filled and table.separator and table.column(n_filled - 1).is_empty():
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


def _joined(parts: list[Part]) -> tuple[np.ndarray, dict[int, SparseRows]]:
    """The values and bags of words of several tables, as if they were one."""
    if len(parts) == 1:
        return parts[0].values, parts[0].bags
    values, bags = np.concatenate([part.values for part in parts]), {}
    for column in parts[0].bags:
        own = [part.bags[column] for part in parts]
        firsts = np.cumsum([0, *(part.shape[0] for part in own[:-1])])
        values[:, column] += np.repeat(firsts, [len(part.values) for part in parts])
        bags[column] = stacked(own)
    return values, bags


def _located(table: Table, names: Sequence[str], role: str) -> list[int]:
    places = table.locate(names)
    absent = [name for name, place in zip(names, places, strict=True) if place is None]
    if absent:
        lacks = f"column {shown(absent[0])}" if len(absent) == 1 else f"columns {listed(absent)}"
        raise TableError(f"{table.source} lacks the {lacks}, which {role}; it has {listed(table.names)}")
    return [place for place in places if place is not None]


def _grouped(readings: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """One (names, reading) for each way that columns are read."""
    groups: dict[str, list[str]] = {}
    for name, reading in readings:
        groups.setdefault(reading, []).append(name)
    return [
        (names[0] + (f" and {len(names) - 1:,} more" if names[1:] else ""), reading)
        for reading, names in groups.items()
    ]
