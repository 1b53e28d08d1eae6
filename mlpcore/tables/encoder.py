"""`TableEncoder`: turn new tables into a network's inputs, as in training.

What needs Arrow is imported where it is used, so that records can be encoded without it.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mlpcore.base.encoded import Encoded
from mlpcore.base.labels import Label
from mlpcore.base.sparse import SparseRows, stacked
from mlpcore.base.text import counted
from mlpcore.extras import require
from mlpcore.tables.cells.dates import check_order
from mlpcore.tables.cells.numbers import Notation, check_mark, customary_mark, shown_mark
from mlpcore.tables.matching import expected_header, located, named
from mlpcore.tables.reading.plain import read_plain
from mlpcore.tables.table import Column, Table, TableError, shown
from mlpcore.tables.weights import scan_weights

if TYPE_CHECKING:
    from mlpcore.tables.encoding import TableEncoding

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


class TableEncoder:
    """One call's way of reading. The arguments are those of `TableEncoding.encode`."""

    def __init__(
        self,
        learned: TableEncoding,
        labels: TargetLabels,
        *,
        labelled: bool = False,
        keep: Sequence[str] = (),
        decimal: str | None = None,
        date_order: str | None = None,
    ) -> None:
        self.learned, self._labels, self._labelled, self._keep = learned, labels, labelled, keep
        self._notation = replace(
            learned.notation, decimal=check_mark(decimal), date_order=check_order(date_order)
        )

    def encode(self, source: object, encoding: str | None) -> Encoded:
        """Encode a path, a list of paths or a table in memory, whole."""
        sources = [source]
        if isinstance(source, list) and source and all(isinstance(own, str | os.PathLike) for own in source):
            sources = source
        tables = (self._opened(own, encoding) for own in sources)
        return self.encoded([self.read(table, self.notation_of(table)) for table in tables])

    def notation_of(self, table: Table) -> Notation:
        """The notation with this table's decimal mark, if the user gave none."""
        mark = self._notation.decimal or shown_mark(table) or self._usual_mark(table)
        return replace(self._notation, decimal=mark)

    def read(self, table: Table, notation: Notation) -> Part:
        """The values of a table whose columns are `named`."""
        known = self.learned.columns
        places = located(table, [own.name for own in known], "the model needs")
        read = [own.read(table.column(place), notation) for own, place in zip(known, places, strict=True)]
        notes = [*table.notes, *(note for own in read for note in own.notes)]
        answers = weights = None
        if self._labelled:
            answers, unreadable = self._answers(self._target_columns(table), notation)
            notes += unreadable
            weights = self._weights(table, notation)
        kept = [(table.names[i], table.column(i).text().to_pylist()) for i in table.find_all(self._keep)]
        bags = {i: own.bags for i, own in enumerate(read) if own.bags}
        orders = {column.name: own.order for column, own in zip(known, read, strict=True) if own.order}
        values = np.array([own.values for own in read], np.float64).T
        return Part(values, bags, answers, weights, kept, notes, orders)

    def encoded(self, parts: list[Part]) -> Encoded:
        """The inputs of the parts' rows, one part after another."""
        values, bags = _joined(parts)
        inputs = self.learned.inputs.with_bags(bags)
        answers = [part.answers for part in parts if part.answers is not None]
        weights = [part.weights for part in parts if part.weights is not None]
        if 0 < len(weights) < len(parts):
            raise TableError(f"only some of the files have the weights {shown(self.learned.weight_name)}")
        return Encoded(
            inputs.rows(values),
            answers=np.concatenate(answers) if answers else None,
            columns={
                name: [cell for part in parts for cell in part.kept[i][1]]
                for i, (name, _) in enumerate(parts[0].kept)
            },
            notes=[note for part in parts for note in part.notes],
            weights=np.concatenate(weights) if weights else None,
            expand=partial(inputs.expand, values),
        )

    def with_answers(self, data: Encoded, answers: ArrayLike) -> Encoded:
        """Add answers that were given apart from the table."""
        from mlpcore.tables.targets import answer_columns

        columns = answer_columns(answers, self.learned.target_names)
        if len(columns) != len(self._labels):
            raise TableError(
                f"the model has {counted(len(self._labels), 'target')}, but the answers have"
                f" {counted(len(columns), 'column')}"
            )
        values, unreadable = self._answers(columns, self.learned.notation)
        return replace(data, answers=values, notes=[*data.notes, *unreadable])

    def _opened(self, source: object, encoding: str | None) -> Table:
        one_column = len(self.learned.input_names) == 1
        if isinstance(source, list | tuple) and not source:  # no records, so no names to match
            source = {name: [] for name in self.learned.names}
        table = None if self._labelled or self._keep else read_plain(source, one_column)
        if table is None:
            require("pyarrow", extra="tables")
            from mlpcore.tables.reading.sources import open_table

            # Predictions are matched to rows by their order, so only a score may do without a ragged row.
            table = open_table(
                source,
                expected_header(self.learned, self._labelled),
                one_column=one_column,
                encoding=encoding,
                skip_ragged=self._labelled,
            )
        return named(self.learned, table, source)

    def _usual_mark(self, table: Table) -> str | None:
        """Training's decimal mark, unless another separator hints that the file is from elsewhere."""
        if table.separator == self.learned.separator and self.learned.decimal:
            return self.learned.decimal
        customary = customary_mark(table)
        return customary if self.learned.decimal in (None, customary) else None

    def _target_columns(self, table: Table) -> list[Column]:
        if not self.learned.target_names:
            raise TableError("this model was trained with its answers given separately: give them here too")
        return list(map(table.column, located(table, self.learned.target_names, "holds the true answers")))

    def _answers(self, columns: list[Column], notation: Notation) -> tuple[np.ndarray, list[str]]:
        from mlpcore.tables.answers import read_answers

        targets = zip(columns, self._labels, self.learned.target_units, strict=True)
        read = [read_answers(column, notation, classes, unit) for column, classes, unit in targets]
        values, notes = zip(*read, strict=True)
        answers = values[0] if len(values) == 1 else np.column_stack([own.astype(object) for own in values])
        return answers, [note for own in notes for note in own]

    def _weights(self, table: Table, notation: Notation) -> np.ndarray | None:
        name = self.learned.weight_name
        place = table.locate([name])[0] if name else None
        return None if place is None else scan_weights(table.column(place), notation)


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
