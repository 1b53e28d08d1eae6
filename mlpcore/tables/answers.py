"""Read the target column: choose the task in training, and match its cells to the labels afterwards."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from mlpcore.base.encoded import Label
from mlpcore.tables.cells.categories import TRUTH, case_matters, category_key, read_categories
from mlpcore.tables.cells.numbers import Notation, read_numbers
from mlpcore.tables.cells.recognise import ParsedColumn, is_whole, recognise
from mlpcore.tables.features.columns import KINDS
from mlpcore.tables.table import Column, TableError, shown

TASKS = ("classification", "regression")
MAX_CLASSES = 2000
_MAX_GUESSED_CLASSES = 20  # more whole numbers than this are taken for a quantity
_CLASS_NAME = re.compile(r"class|label|category", re.I)


@dataclass(frozen=True)
class Answers:
    """A target column."""

    values: np.ndarray  # quantities, or places among the labels; NaN where missing
    labels: tuple[Label, ...] | None = None
    unit: str = ""
    note: str | None = None  # why the task was chosen, where the other one is plausible


def learn_answers(column: Column, notation: Notation, task: str | None) -> Answers:
    """Labels or quantities, as `task` says or else as the cells suggest."""
    found = recognise(column, notation, {"regression": "number", None: None}.get(task, "category"))
    where = f"{column.source}: the target {shown(column.name)}"
    if task == "classification":
        found = _as_numbers_if_all_are(column, notation) or found
    distinct = np.unique(found.values[~np.isnan(found.values)])
    if len(distinct) < 2:
        raise TableError(
            f"{where} {'never changes' if len(distinct) else 'is empty'}, so there is nothing to learn"
        )
    if found.kind not in ("number", "category", "boolean"):
        raise TableError(f"{where} is a {KINDS[found.kind]}: give numbers, or use --task classification")
    n_filled = int((~np.isnan(found.values)).sum())
    note = None
    if found.kind == "number" and task != "classification":
        whole = is_whole(distinct)
        few = len(distinct) <= (MAX_CLASSES if _CLASS_NAME.search(column.name) else _MAX_GUESSED_CLASSES)
        if task or not (whole and few and not found.unit and len(distinct) <= max(n_filled // 4, 2)):
            return Answers(found.values, unit=found.unit, note=found.remark and f"{where}: {found.remark}")
        if _as_numbers_if_all_are(column, notation) is None:
            return learn_answers(column, notation, "classification")
        if len(distinct) > 2:
            note = (
                f"{where} has only {len(distinct)} whole values: if it is a quantity, use --task regression"
            )
    if len(distinct) > MAX_CLASSES or (len(distinct) > max(n_filled // 2, 20) and task is None):
        raise TableError(
            f"{where} has {len(distinct):,} different values in {n_filled:,} rows, too many for classes"
            f" ({found.remark or column.cite(int(np.isnan(found.values).argmin()))})"
        )
    places = np.where(np.isnan(found.values), np.nan, np.searchsorted(distinct, found.values))
    note = note or (found.remark and f"{where}: {found.remark}")
    return Answers(places, tuple(_labels(column, found, distinct)), found.unit, note)


def read_answers(column: Column, notation: Notation, labels: Sequence[Label] | None, unit: str) -> np.ndarray:
    """A new target column: quantities, or the model's labels, or the cell's text if it matches none."""
    if labels is None:
        return read_numbers(column, notation, unit).values
    if not any(isinstance(label, str | bool) for label in labels):
        values = read_numbers(column, notation, unit).values
        distinct = np.unique(values[~np.isnan(values)])
        places = np.where(np.isnan(values), np.nan, np.searchsorted(distinct, values))
        return labelled(places, [int(value) if value.is_integer() else value for value in distinct.tolist()])
    texts = list(map(str, labels))
    found = read_categories(column, notation, case_matters(texts))
    known = {category_key(text, found.cased): label for text, label in zip(texts, labels, strict=True)}
    if len(known) == 2 and {TRUTH.get(key) for key in known} == {0, 1}:
        by_truth = {TRUTH[key]: label for key, label in known.items()}
        known = {word: by_truth[truth] for word, truth in TRUTH.items()}
    return labelled(found.codes, [known.get(*pair) for pair in zip(found.keys, found.spellings, strict=True)])


def labelled(places: np.ndarray, labels: Sequence[Label | None]) -> np.ndarray:
    """The label at each place, or None for NaN."""
    return np.array([*labels, None], object)[np.nan_to_num(places, nan=len(labels)).astype(np.intp)]


def _as_numbers_if_all_are(column: Column, notation: Notation) -> ParsedColumn | None:
    """Classes 2 and 10 should stay numbers, in that order. But 007 is a code, and keeps its zeros."""
    texts, _ = column.distinct()
    if pa.types.is_boolean(column.cells.type) or any(
        re.match(r"0\d|.*[^-+.,\deE]$", text) and text[0].isdecimal() for text in texts
    ):
        return None
    try:
        return recognise(column, notation, "number", tolerance=0)
    except TableError:
        return None


def _labels(column: Column, found: ParsedColumn, distinct: np.ndarray) -> list[Label]:
    if found.categories is None:
        return list(map(int, distinct)) if is_whole(distinct) else list(distinct.tolist())
    if pa.types.is_boolean(column.cells.type):
        return [False, True]
    if found.kind == "boolean":
        spellings = dict(zip(map(TRUTH.get, found.categories.keys), found.categories.spellings, strict=True))
        pair: list[Label] = [spellings[0], spellings[1]]
        return [False, True] if pair == ["False", "True"] else pair  # as pandas wrote them
    return list(found.categories.spellings)
