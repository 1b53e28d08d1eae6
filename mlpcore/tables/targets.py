"""Find the targets that the user means: columns of the table, or answers given apart from it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mlpcore.base.text import counted
from mlpcore.base.wording import option
from mlpcore.tables.reading.in_memory import column_of, read_in_memory
from mlpcore.tables.reading.layout import Expected
from mlpcore.tables.table import Column, Table, TableError, listed, shown

_NAME = str | int | np.integer


def possible_names(target: Any) -> list[str]:
    """The names or numbers of columns that `target` may hold. A list may yet turn out to hold answers."""
    names = _names(target)
    return names if len(set(names)) == len(names) else []


def _names(target: Any) -> list[str]:
    if not hasattr(target, "iloc") and getattr(target, "ndim", 0) == 1 and target.dtype.kind in "OU":
        target = list(target)  # such as table.columns[-2:]
    items = target if isinstance(target, list | tuple) else [target]
    return list(map(str, items)) if all(isinstance(item, _NAME) for item in items) else []


def target_places(table: Table, target: Any) -> list[int]:
    """The columns that `target` names, or none if it holds the answers themselves."""
    if target is None:
        raise TableError(
            f"say which column to predict with {option('target')}: {table.source} has {listed(table.names)}"
        )
    is_short = isinstance(target, list | tuple) and len(target) < min(len(table), len(table.names))
    names = _names(target) if is_short else possible_names(target)
    may_be_answers = len(names) > 1 and (len(names) == len(table) or len(names) > len(table.names))
    if may_be_answers and (not all(isinstance(item, str) for item in target) or None in table.locate(names)):
        return []
    places = list(map(table.find, names))
    if len(set(places)) < len(places):
        raise TableError(f"the targets {listed(names)} name one column twice")
    return places


def separate_answers(table: Table, answers: Any) -> list[Column]:
    """Answers for each row of a training table."""
    columns = answer_columns(answers)
    if len(columns[0]) != len(table):
        raise TableError(
            f"{table.source} has {counted(len(table), 'row')}, but there are {len(columns[0]):,} answers"
        )
    own_names = list(answers.columns) if hasattr(answers, "iloc") and answers.ndim == 2 else []
    for name in [*own_names, getattr(answers, "name", None)]:
        if isinstance(name, str) and name in table.names:
            raise TableError(f"the answers {shown(name)} are also in the table: give that name as the target")
    return columns


def answer_columns(answers: Any, names: Sequence[str] = ()) -> list[Column]:
    """A column for each target. If a DataFrame has all of `names`, they decide the order."""
    shape = np.shape(answers)
    if len(shape) == 2 and shape[1] > 1:
        table = read_in_memory(answers, Expected(()), False).numbered()
        if not table.has_header:
            table = replace(table, names=tuple(f"target {i + 1}" for i in range(shape[1])))
        places = [place for place in table.locate(names) if place is not None]
        return list(map(table.column, places)) if places and len(places) == len(names) else table.columns()
    if shape[1:] == (1,):
        answers = answers.iloc[:, 0] if hasattr(answers, "iloc") else [row[0] for row in answers]
    name = names[0] if names else getattr(answers, "name", None)
    return [column_of(answers, name if isinstance(name, str) else "target")]
