"""A training table: its targets, what its columns hold, its folds, and their encoding."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from mlpcore.base.splitting import held_latest
from mlpcore.base.text import counted
from mlpcore.base.wording import option
from mlpcore.tables.answers import TASKS, Answers, learn_answers, learn_one_of_several
from mlpcore.tables.cells.dates import check_order
from mlpcore.tables.cells.numbers import notation_of
from mlpcore.tables.cells.recognise import ParsedColumn, recognise
from mlpcore.tables.encoding import TableEncoding
from mlpcore.tables.features.choosing import choose_features
from mlpcore.tables.features.columns import ColumnEncoding
from mlpcore.tables.features.inputs import Inputs
from mlpcore.tables.features.screening import suspect_code
from mlpcore.tables.features.words import weigh_words
from mlpcore.tables.folds import Folds, find_copies, folds_by, random_folds
from mlpcore.tables.giveaways import giveaway_notes
from mlpcore.tables.input_columns import InputColumns
from mlpcore.tables.options import TableOptions
from mlpcore.tables.reading.in_memory import column_of
from mlpcore.tables.reading.layout import Expected
from mlpcore.tables.reading.sources import open_table
from mlpcore.tables.table import Column, Table, TableError, shown
from mlpcore.tables.targets import possible_names, separate_answers, target_places
from mlpcore.tables.weights import read_weights


class TrainingTable:
    """A table's columns, parsed. The text of the cells is not kept.

    `answers` and `weights` cover all rows. Folds and values cover the `usable` ones, which have every answer.
    """

    def __init__(self, source: Any, target: Any, options: TableOptions) -> None:
        if options.task not in (None, *TASKS):
            raise ValueError(f"{option('task')} must be {' or '.join(TASKS)}, not {shown(options.task)}")
        date_order = check_order(options.date_order)
        table = _opened(source, target, options)
        self._source, self._notes = table.source, list(table.notes)
        self._names, self._has_header, self._separator = table.names, table.has_header, table.separator
        self._notation = notation_of(
            table, decimal=options.decimal, date_order=date_order, missing=options.missing
        )
        kinds = _forced_kinds(table, options)
        places = target_places(table, target)
        targets = list(map(table.column, places)) or separate_answers(table, target)
        self.target_names = tuple(column.name for column in targets)
        self._target_columns = self.target_names if places else ()
        self.weights: np.ndarray | None = None
        self._weight_name: str | None = None
        if options.weight is not None:
            table, targets = self._weigh(table, targets, options.weight)
        kinds |= {self._weight_name: "weights"} if self._weight_name else {}
        self.answers = tuple(self._learn(column, kinds, options.task) for column in targets)
        self.usable = self._answered_rows()
        self._order = None if options.split_by is None else self._split_column(table, options.split_by, kinds)
        columns = [own for own in table.columns() if own.name not in self._target_columns]
        del table, targets
        self._columns = InputColumns(columns, kinds, self._notation, self._has_header)
        self._giveaways = [
            note
            for name, answers in zip(self.target_names, self.answers, strict=True)
            for note in giveaway_notes(self._columns.parsed, self.usable, name, answers)
        ]
        self._dates = self._latest_dates()
        self._copies = find_copies(
            list(self._columns.parsed.values()), self.usable, self.answers[0].values[self.usable]
        )

    @property
    def notes(self) -> list[str]:
        """What the user should be told, a line each. Read it after `encoding`, which may drop columns."""
        return [*self._notes, *self._columns.notes, *self._giveaways]

    def folds(self, n_folds: int, seed: int) -> Folds:
        """Split the usable rows into `n_folds`, or into fewer if there are too few groups."""
        if self._order is None:
            return random_folds(self._copies, self._classes(), n_folds, seed)
        name, column = self._order
        return folds_by(name, column.kind, column.values[self.usable], self._classes(), n_folds, seed)

    def latest(self, share: float) -> tuple[str, np.ndarray] | None:
        """If a date is an input, its name and a mask of about the latest `share` of the usable rows."""
        if self._dates is None:
            return None
        name, dates = self._dates
        return name, held_latest(np.nan_to_num(dates, nan=np.nanmin(dates)), share)

    def encoding(self, training: np.ndarray) -> tuple[TableEncoding, Inputs, np.ndarray]:
        """An encoding fitted on the `training` rows; and the usable rows' values, with their `Inputs`.

        The values take the place of the parsed columns in memory, so this can be called only once.
        """
        columns, values = self._choose(training)
        encoding = TableEncoding(
            columns=columns,
            names=self._names,
            left_out=tuple(self._columns.left_out.items()),
            target_names=self._target_columns,
            target_units=tuple(answers.unit for answers in self.answers),
            weight_name=self._weight_name,
            has_header=self._has_header,
            separator=self._separator,
            decimal=self._notation.decimal,
            missing=tuple(sorted(self._notation.missing)),
        )
        bags = {
            index: weigh_words(hashes, column.words)
            for index, column in enumerate(columns)
            if column.words and (hashes := self._columns.parsed[column.name].words)
        }
        del self._columns.parsed
        pa.default_memory_pool().release_unused()
        return encoding, encoding.inputs.with_bags(bags), values

    def _choose(self, training: np.ndarray) -> tuple[tuple[ColumnEncoding, ...], np.ndarray]:
        names = list(self._columns.parsed)
        chosen = choose_features(names, list(self._columns.parsed.values()), training)
        for name, own in zip(names, chosen, strict=True):
            if own is None:
                self._columns.drop(name, training)
        if not any(chosen):
            reasons = self._columns.reasons() or "only the target"
            raise TableError(f"{self._source} has no column to learn from ({reasons})")
        columns, values = zip(*filter(None, chosen), strict=True)
        return columns, _side_by_side(values, self.usable)

    def _weigh(self, table: Table, targets: list[Column], weight: Any) -> tuple[Table, list[Column]]:
        """Read the weights, and drop the rows that count for nothing before anything is learned from them."""
        weight = self._own_name(table, weight) or weight
        if isinstance(weight, str | int | np.integer):
            column = table.column(table.find(str(weight)))
            if column.name in self._target_columns:
                raise TableError(f"{shown(column.name)} cannot be both a target and the weights")
            self._weight_name = column.name
        elif np.shape(weight) == (len(table),):
            column = replace(column_of(weight, "weight"), source="the weights")
        else:
            raise TableError(
                f"{option('weight')} must name a column or give a number for each of the"
                f" {len(table):,} rows, not have shape {np.shape(weight)}"
            )
        weights = read_weights(column, self._notation)
        counts = weights > 0
        self.weights = weights[counts]
        if counts.all():
            return table, targets
        self._notes.append(f"left out {counted(int((~counts).sum()), 'row')} with a weight of 0")
        kept = [replace(own, cells=own.cells.filter(counts), rows=own.rows[counts]) for own in targets]
        return table.without(~counts), kept

    def _own_name(self, table: Table, weights: Any) -> str | None:
        """The name of the input that these weights are. `1 / table.age` has a name too, but other cells."""
        name = str(getattr(weights, "name", None))
        if name not in table.names or name in self._target_columns:
            return None
        return name if column_of(weights, name).cells.equals(table.column(table.find(name)).cells) else None

    def _learn(self, column: Column, kinds: dict[str, str], task: str | None) -> Answers:
        implied = {"category": "classification", "number": "regression"}.get(kinds.get(column.name, ""))
        learn = learn_answers if len(self.target_names) == 1 else learn_one_of_several
        answers = learn(column, self._notation, task or implied)
        self._notes += answers.notes
        if answers.labels is None and (hint := suspect_code(column.name, answers.values)):
            self._notes.append(hint)
        return answers

    def _answered_rows(self) -> np.ndarray:
        rows = np.flatnonzero(~np.any([np.isnan(answers.values) for answers in self.answers], axis=0))
        for name, answers in zip(self.target_names, self.answers, strict=True):
            if not len(rows) or np.ptp(answers.values[rows]) == 0:
                raise TableError(
                    f"{self._source}: the target {shown(name)} does not vary in the"
                    f" {counted(len(rows), 'row')} with every target"
                )
        return rows

    def _classes(self) -> np.ndarray | None:
        """Each usable row's class, or its combination of classes. None if all targets are quantities."""
        classes = [own.values[self.usable].astype(np.intp) for own in self.answers if own.labels]
        if len(classes) > 1:
            return np.unique(classes, axis=1, return_inverse=True)[1].ravel()
        return classes[0] if classes else None

    def _latest_dates(self) -> tuple[str, np.ndarray] | None:
        """The input that best says when a row arose: a date of sale is later than a date of birth."""
        dates = [
            (name, own.values[self.usable])
            for name, own in self._columns.parsed.items()
            if own.kind == "date"
        ]
        varied = [(name, own) for name, own in dates if len(np.unique(own[~np.isnan(own)])) > 1]
        return max(
            varied, key=lambda pair: (np.isnan(pair[1]).mean() < 0.1, np.nanmedian(pair[1])), default=None
        )

    def _split_column(self, table: Table, name: str, kinds: dict[str, str]) -> tuple[str, ParsedColumn]:
        column = table.column(table.find(name))
        parsed = recognise(
            column, self._notation, "category" if kinds.get(column.name) == "category" else None
        )
        unplaced = np.zeros(len(column), bool)
        unplaced[self.usable] = np.isnan(parsed.values[self.usable])
        if unplaced.any():
            raise column.error(unplaced, f"but {option('split_by')} needs a value in every row")
        return column.name, parsed


def _opened(source: Any, target: Any, options: TableOptions) -> Table:
    """The table, with no name twice."""
    names = possible_names(target)
    is_named = bool(names)
    if len(names) > 1:  # these may be answers, and a row of the same numbers must not pass for the header
        names = [name for name in names if not name.lstrip("-").isdecimal()]
    table = open_table(
        source,
        Expected(names),
        one_column=len(names) != 1,
        encoding=options.encoding,
        skip_ragged=is_named,
    )
    if not len(table) or not table.names:
        raise TableError(f"{table.source} has no rows of data")
    if isinstance(source, np.ndarray | list | tuple) and not table.has_header:
        # pandas calls them 0, 1, 2, and a name would be found before the column with that number.
        table = replace(table, names=tuple(f"column {index + 1}" for index in range(len(table.names))))
    table.locate(names)  # refuses a second column of the target's name, which may give the answer away
    return table.numbered()


def _forced_kinds(table: Table, options: TableOptions) -> dict[str, str]:
    named = {
        "number": options.numeric,
        "category": options.categorical,
        "text": options.text,
        "ignored": options.ignore,
    }
    return {table.names[index]: kind for kind, names in named.items() for index in table.find_all(names)}


def _side_by_side(columns: Sequence[np.ndarray], rows: np.ndarray) -> np.ndarray:
    """These rows of the columns, as a matrix. It is filled in blocks that stay in the cache."""
    matrix = np.empty((len(rows), len(columns)))
    for first in range(0, len(rows), 4096):
        block = slice(first, first + 4096)
        for index, column in enumerate(columns):
            matrix[block, index] = column[rows[block]]
    return matrix
