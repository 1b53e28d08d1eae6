"""A training table: its target, what its columns hold, which rows to hold out, and their encoding."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa

from mlpcore.base.splitting import held_at_random, held_groups, held_latest
from mlpcore.base.text import counted
from mlpcore.tables.answers import TASKS, Answers, learn_answers
from mlpcore.tables.cells.dates import AmbiguousDatesError, check_order
from mlpcore.tables.cells.numbers import notation_of
from mlpcore.tables.cells.recognise import ROW_NUMBER, ParsedColumn, recognise, suspect_code, why_unusable
from mlpcore.tables.encoding import TableEncoding
from mlpcore.tables.features.choosing import choose_features
from mlpcore.tables.options import TableOptions
from mlpcore.tables.reading.layout import Expected
from mlpcore.tables.reading.sources import column_of, open_table
from mlpcore.tables.table import Column, Table, TableError, listed, shown


class TrainingTable:
    """A table's columns, parsed. The text of the cells is not kept."""

    def __init__(self, source: Any, target: Any, options: TableOptions) -> None:
        if options.task not in (None, *TASKS):
            raise ValueError(f"--task must be {' or '.join(TASKS)}, not {shown(options.task)}")
        date_order = check_order(options.date_order)
        named = isinstance(target, str | int | np.integer)
        table = open_table(source, Expected([str(target)] if named else ()), one_column=not named)
        if not len(table) or not table.names:
            raise TableError(f"{table.source} has no rows of data")
        table.locate([str(target)] if named else ())  # a second column of the target's name may give it away
        table = table.numbered()
        self._source, self._notes = table.source, list(table.notes)
        self._notation = notation_of(
            table, decimal=options.decimal, date_order=date_order, missing=options.missing
        )
        self._index = "column 1" if table.has_header else None  # pandas and R leave their index unnamed
        self._shape: dict[str, Any] = {
            name: getattr(table, name) for name in ("names", "has_header", "separator")
        }
        kinds = _forced_kinds(table, options)
        column = table.column(table.find(target)) if named else _separate_answers(table, target)
        self.target_name, self._target_in_table = column.name, named
        implied = {"category": "classification", "number": "regression"}.get(kinds.get(column.name, ""))
        self.answers: Answers = learn_answers(column, self._notation, options.task or implied)
        self.usable = np.flatnonzero(~np.isnan(self.answers.values))  # the rows that have an answer
        self._note_answers(column)
        self._order = None if options.split_by is None else self._split_column(table, options.split_by, kinds)
        self._found: dict[str, ParsedColumn] = {}
        self._left_out: dict[str, str] = {}
        self._sequence: tuple[str, ParsedColumn] | None = None
        columns = [own for own in table.columns() if not (named and own.name == column.name)][::-1]
        del table, column
        while columns:  # one at a time, so that a large file's text is freed as its numbers are made
            self._read(columns.pop(), kinds)
            pa.default_memory_pool().release_unused()
        if not self._found and self._sequence:  # 1, 2, 3, ... is the input if nothing else is
            name, self._found[name] = self._sequence
            del self._left_out[name]

    @property
    def notes(self) -> list[str]:
        """What the user should be told, a line each."""
        return list(self._notes)

    def split(self, share: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """The training rows, and about `share` of the usable rows to hold out."""
        if not share:
            return self.usable, self.usable[:0]
        if self._order is None:
            classes = self.answers.values[self.usable].astype(np.int16) if self.answers.labels else None
            held = held_at_random(len(self.usable), share, seed, classes)
        elif self._order.kind in ("category", "boolean", "address"):
            held = held_groups(self._order.values[self.usable], share, seed)
        else:
            held = held_latest(self._order.values[self.usable], share)
        if np.count_nonzero(~held) < 2:
            raise TableError(
                f"holding out {share:g} of {len(held):,} rows leaves too few: lower --validation"
            )
        return self.usable[~held], self.usable[held]

    def encoding(self, training: np.ndarray) -> tuple[TableEncoding, list[np.ndarray]]:
        """An encoding fitted on the `training` rows, and the values of its columns in all rows."""
        designs = dict(
            zip(
                self._found,
                choose_features(list(self._found), list(self._found.values()), training),
                strict=True,
            )
        )
        left_out = self._left_out | {
            name: _why_nothing_to_learn(self._found[name].values[training])
            for name, own in designs.items()
            if own is None
        }
        kept = [own for own in designs.values() if own is not None]
        if not kept:
            reasons = "; ".join(f"{shown(name)}: {why}" for name, why in list(left_out.items())[:5])
            raise TableError(f"{self._source} has no column to learn from ({reasons or 'only the target'})")
        encoding = TableEncoding(
            columns=tuple(column for column, _ in kept),
            left_out=tuple(left_out.items()),
            target_name=self.target_name if self._target_in_table else None,
            target_unit=self.answers.unit,
            decimal=self._notation.decimal,
            missing=tuple(sorted(self._notation.missing)),
            **self._shape,
        )
        return encoding, [values for _, values in kept]

    def _note_answers(self, column: Column) -> None:
        if self.answers.note:
            self._notes.append(self.answers.note)
        if n_absent := len(column) - len(self.usable):
            first = column.cite(int(np.isnan(self.answers.values).argmax()))
            self._notes.append(f"left out {counted(n_absent, 'row')} with no {shown(column.name)} ({first})")
        if self.answers.labels is None and (
            hint := suspect_code(column.name, self.answers.values[self.usable])
        ):
            self._notes.append(hint)

    def _split_column(self, table: Table, name: str, kinds: dict[str, str]) -> ParsedColumn:
        column = table.column(table.find(name))
        found = recognise(
            column, self._notation, "category" if kinds.get(column.name) == "category" else None
        )
        unplaced = np.isnan(found.values) & ~np.isnan(self.answers.values)
        if unplaced.any():
            raise column.error(unplaced, "but --split-by needs a value in every row")
        return found

    def _read(self, column: Column, kinds: dict[str, str]) -> None:
        kind = kinds.get(column.name)
        if kind == "ignored":
            self._left_out[column.name] = "as asked"
            return
        try:
            found = recognise(column, self._notation, kind)
        except AmbiguousDatesError as error:
            self._left_out[column.name] = (
                "dates that may be day first or month first; say which with --date-order"
            )
            self._notes.append(f"left out a column of dates. {error}")
            return
        is_index = column.name == self._index
        if kind is None and (why := why_unusable("index" if is_index else column.name, found)):
            if why == ROW_NUMBER:
                self._sequence = column.name, found
            option = "--numeric" if found.kind == "number" else "--categorical"
            self._left_out[column.name] = f"{why} ({option} keeps it)"
            if found.remark and found.kind == "category":  # it quotes a cell, so it is not saved
                self._notes.append(f"{shown(column.name)} is {found.remark}")
            return
        self._found[column.name] = found
        filled = found.values[~np.isnan(found.values)]
        hinted = any("--missing" in note for note in self._notes)
        if (
            found.kind == "number"
            and len(filled)
            and not hinted
            and (hint := suspect_code(column.name, filled))
        ):
            self._notes.append(hint)


def _forced_kinds(table: Table, options: TableOptions) -> dict[str, str]:
    named = {"number": options.numeric, "category": options.categorical, "ignored": options.ignore}
    return {table.names[index]: kind for kind, names in named.items() for index in table.find_all(names)}


def _separate_answers(table: Table, answers: Any) -> Column:
    if answers is None:
        raise TableError(
            f"say which column to predict with --target: {table.source} has {listed(table.names)}"
        )
    if np.shape(answers) == (len(table), 1):
        answers = answers.iloc[:, 0] if hasattr(answers, "iloc") else [row[0] for row in answers]
    name = getattr(answers, "name", None)
    column = column_of(answers, name if isinstance(name, str) else "target")
    if len(column) != len(table):
        raise TableError(
            f"{table.source} has {counted(len(table), 'row')}, but there are {len(column):,} answers"
        )
    if isinstance(name, str) and name in table.names:
        raise TableError(f"the answers {shown(name)} are also in the table: give that name as the target")
    return column


def _why_nothing_to_learn(values: np.ndarray) -> str:
    filled = values[~np.isnan(values)]
    return "empty" if not len(filled) else "always the same" if np.ptp(filled) == 0 else "no value repeats"
