"""A training table: its target, what its columns hold, which rows to hold out, and their encoding."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

import numpy as np
import pyarrow as pa

from mlpcore.base.splitting import held_at_random, held_groups, held_latest
from mlpcore.base.text import counted
from mlpcore.base.wording import option
from mlpcore.tables.answers import TASKS, Answers, learn_answers
from mlpcore.tables.cells.dates import AmbiguousDatesError, check_order
from mlpcore.tables.cells.numbers import notation_of
from mlpcore.tables.cells.odd import FEW_ODD, OddCells
from mlpcore.tables.cells.recognise import MixedColumnError, ParsedColumn, recognise
from mlpcore.tables.encoding import TableEncoding
from mlpcore.tables.features.choosing import choose_features
from mlpcore.tables.features.screening import ROW_NUMBER, suspect_code, why_unusable
from mlpcore.tables.options import TableOptions
from mlpcore.tables.reading.in_memory import column_of
from mlpcore.tables.reading.layout import Expected
from mlpcore.tables.reading.sources import open_table
from mlpcore.tables.table import Column, Table, TableError, listed, shown

_AS_ASKED = "as asked"
_UNCLEAR_DATES = "dates that may be day first or month first"


class TrainingTable:
    """A table's columns, parsed. The text of the cells is not kept."""

    def __init__(self, source: Any, target: Any, options: TableOptions) -> None:
        if options.task not in (None, *TASKS):
            raise ValueError(f"{option('task')} must be {' or '.join(TASKS)}, not {shown(options.task)}")
        date_order = check_order(options.date_order)
        named = isinstance(target, str | int | np.integer)
        table = _opened(source, [str(target)] if named else [], options)
        self._source, self._notes = table.source, list(table.notes)
        self._names, self._has_header, self._separator = table.names, table.has_header, table.separator
        self._notation = notation_of(
            table, decimal=options.decimal, date_order=date_order, missing=options.missing
        )
        kinds = _forced_kinds(table, options)
        column = table.column(table.find(target)) if named else _separate_answers(table, target)
        self.target_name, self._target_in_table = column.name, named
        implied = {"category": "classification", "number": "regression"}.get(kinds.get(column.name, ""))
        self.answers: Answers = learn_answers(column, self._notation, options.task or implied)
        self.usable = np.flatnonzero(~np.isnan(self.answers.values))  # the rows that have an answer
        self._note_answers(column)
        self._order = None if options.split_by is None else self._split_column(table, options.split_by, kinds)
        self._parsed: dict[str, ParsedColumn] = {}
        self._left_out: dict[str, str] = {}  # why. A model saves this, so it names no option and no cell.
        self._advice: dict[str, str] = {}  # how to keep a column that is left out
        self._uninformative: dict[str, str] = {}  # why the latest encoding left out further columns
        columns = [own for own in table.columns() if not (named and own.name == column.name)]
        del table, column
        self._read_inputs(columns, kinds)

    @property
    def notes(self) -> list[str]:
        """What the user should be told, a line each. Read it after `encoding`, which may drop columns."""
        groups: defaultdict[str, list[str]] = defaultdict(list)
        for name, why in (self._left_out | self._uninformative).items():
            if why != _AS_ASKED:
                groups[self._explained(name, why)].append(name)
        left_out = [f"left out {_columns(names)}: {why}" for why, names in groups.items()]
        return [*self._notes, *left_out]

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
                f"holding out {share:g} of {len(held):,} rows leaves too few: lower {option('validation')}"
            )
        return self.usable[~held], self.usable[held]

    def encoding(self, training: np.ndarray) -> tuple[TableEncoding, list[np.ndarray]]:
        """An encoding fitted on the `training` rows, and the values of its columns in all rows."""
        chosen = choose_features(list(self._parsed), list(self._parsed.values()), training)
        self._uninformative = {
            name: _why_nothing_to_learn(parsed.values[training])
            for (name, parsed), own in zip(self._parsed.items(), chosen, strict=True)
            if own is None
        }
        left_out = tuple((self._left_out | self._uninformative).items())
        kept = [own for own in chosen if own is not None]
        if not kept:
            reasons = "; ".join(f"{shown(name)}: {self._explained(name, why)}" for name, why in left_out[:5])
            raise TableError(f"{self._source} has no column to learn from ({reasons or 'only the target'})")
        encoding = TableEncoding(
            columns=tuple(column for column, _ in kept),
            names=self._names,
            left_out=left_out,
            target_name=self.target_name if self._target_in_table else None,
            target_unit=self.answers.unit,
            has_header=self._has_header,
            separator=self._separator,
            decimal=self._notation.decimal,
            missing=tuple(sorted(self._notation.missing)),
        )
        return encoding, [values for _, values in kept]

    def _explained(self, name: str, why: str) -> str:
        return f"{why} ({self._advice[name]})" if name in self._advice else why

    def _note_answers(self, column: Column) -> None:
        self._notes += self.answers.notes
        if self.answers.labels is None and (
            hint := suspect_code(column.name, self.answers.values[self.usable])
        ):
            self._notes.append(hint)

    def _split_column(self, table: Table, name: str, kinds: dict[str, str]) -> ParsedColumn:
        column = table.column(table.find(name))
        parsed = recognise(
            column, self._notation, "category" if kinds.get(column.name) == "category" else None
        )
        unplaced = np.isnan(parsed.values) & ~np.isnan(self.answers.values)
        if unplaced.any():
            raise column.error(unplaced, f"but {option('split_by')} needs a value in every row")
        return parsed

    def _read_inputs(self, columns: list[Column], kinds: dict[str, str]) -> None:
        """Empty `columns` one at a time, so that a large file's text is freed as its numbers are made."""
        mixed: list[OddCells] = []
        row_numbers: dict[str, ParsedColumn] = {}
        while columns:
            name = columns[0].name
            try:
                parsed = self._read(columns.pop(0), kinds.get(name))
            except MixedColumnError as error:
                mixed += error.columns
                continue
            pa.default_memory_pool().release_unused()
            if parsed and name not in self._left_out:
                self._parsed[name] = parsed
            elif parsed and self._left_out[name] == ROW_NUMBER:
                row_numbers = {name: parsed}
        if mixed:
            raise MixedColumnError(*mixed)
        if not self._parsed and row_numbers:  # 1, 2, 3, ... is the input if nothing else is
            self._parsed = row_numbers
            del self._left_out[next(iter(row_numbers))]
        numbers = ((name, own.values) for name, own in self._parsed.items() if own.kind == "number")
        if hint := next(filter(None, (suspect_code(*pair) for pair in numbers)), None):
            self._notes.append(hint)

    def _read(self, column: Column, kind: str | None) -> ParsedColumn | None:
        """Parse an input column, and record it if it must be left out."""
        name = column.name
        if kind == "ignored":
            self._left_out[name] = _AS_ASKED
            return None
        try:
            parsed = recognise(column, self._notation, kind, tolerance=1.0 if kind else FEW_ODD)
        except AmbiguousDatesError:
            self._left_out[name], self._advice[name] = (
                _UNCLEAR_DATES,
                f"say which with {option('date_order')}",
            )
            return None
        is_index = self._has_header and name == "column 1"  # pandas and R leave their index unnamed
        if kind is None and (why := why_unusable("index" if is_index else name, parsed)):
            keeps = option("numeric" if parsed.kind == "number" else "categorical")
            self._left_out[name], self._advice[name] = why, f"{keeps} keeps it"
        self._notes += parsed.notes
        return parsed


def _opened(source: Any, target: list[str], options: TableOptions) -> Table:
    """The table, with no name twice. `target` holds the target's name, unless the answers come apart."""
    table = open_table(
        source, Expected(target), one_column=not target, encoding=options.encoding, skip_ragged=bool(target)
    )
    if not len(table) or not table.names:
        raise TableError(f"{table.source} has no rows of data")
    table.locate(target)  # refuses a second column of the target's name, which may give the answer away
    return table.numbered()


def _columns(names: list[str]) -> str:
    return f"{'the column' if len(names) == 1 else counted(len(names), 'column') + ','} {listed(names, 30)}"


def _forced_kinds(table: Table, options: TableOptions) -> dict[str, str]:
    named = {"number": options.numeric, "category": options.categorical, "ignored": options.ignore}
    return {table.names[index]: kind for kind, names in named.items() for index in table.find_all(names)}


def _separate_answers(table: Table, answers: Any) -> Column:
    if answers is None:
        raise TableError(
            f"say which column to predict with {option('target')}: {table.source} has {listed(table.names)}"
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
    if not len(filled):
        return "empty"
    return "always the same" if len(filled) > 1 and np.ptp(filled) == 0 else "no value repeats"
