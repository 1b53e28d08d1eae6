"""Read the target column: choose the task in training, and read true answers the same way afterwards."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
import pyarrow.compute as pc

from mlpcore.base.labels import Label, is_yes_or_no
from mlpcore.base.text import counted
from mlpcore.base.wording import option
from mlpcore.tables.cells.durations import in_trained_unit
from mlpcore.tables.cells.numbers import Notation, scan_numbers
from mlpcore.tables.cells.recognise import ParsedColumn, has_leading_zeros, is_whole, recognise
from mlpcore.tables.classes import learn_classes, read_classes
from mlpcore.tables.features.columns import KINDS
from mlpcore.tables.table import Column, TableError, shown

TASKS = ("classification", "regression")
MAX_CLASSES = 2000
_MAX_GUESSED_CLASSES = 20  # more whole numbers than this are taken for a quantity
_CLASS_NAME = re.compile(r"class|label|category", re.I)


@dataclass(frozen=True)
class Answers:
    """A target column."""

    values: np.ndarray  # quantities, or places among the labels; NaN in the rows to leave out
    labels: tuple[Label, ...] | None = None
    unit: str = ""
    notes: tuple[str, ...] = ()


def learn_answers(column: Column, notation: Notation, task: str | None) -> Answers:
    """Labels or quantities, as `task` says or else as the cells suggest."""
    if task == "classification" or (task is None and column.categorical):
        return _as_classes(column, notation)
    parsed = recognise(column, notation, "number" if task else None)
    if parsed.kind in ("category", "boolean"):
        return _as_words_suggest(column, notation, parsed)
    if parsed.kind != "number":
        advice = f"give numbers, or use {option('task', 'classification')}"
        raise TableError(f"{_where(column)} is a {KINDS[parsed.kind]}: {advice}")
    return _as_quantities(column, parsed) if task else _as_numbers_suggest(column, notation, parsed)


def learn_one_of_several(column: Column, notation: Notation, task: str | None) -> Answers:
    """A target beside others has one output, so it is a quantity or has two classes."""
    if task is None and not column.categorical:
        parsed = recognise(column, notation)
        if parsed.kind == "number" and len(np.unique(parsed.values[~np.isnan(parsed.values)])) > 2:
            return _as_quantities(column, parsed)
    answers = learn_answers(column, notation, task)
    if answers.labels and len(answers.labels) > 2:
        raise TableError(
            f"{_where(column)} has {len(answers.labels):,} classes, but each of several targets must be a"
            " number or have two classes: train a separate model for it"
        )
    return answers


def read_answers(
    column: Column, notation: Notation, labels: Sequence[Label] | None, unit: str
) -> tuple[np.ndarray, list[str]]:
    """A new target column, as quantities in `unit` or as answers to match with `labels`; and notes."""
    if labels is None:
        numbers = scan_numbers(column, notation, unit)
        numbers.odd.check()
        values, odd = in_trained_unit(column, numbers.values, notation, unit, None)[0], numbers.odd
    else:
        values, odd = read_classes(column, notation, labels)
    return values, _absent_rows(column, odd.mask)


def labelled(places: np.ndarray, labels: Sequence[Label | None]) -> np.ndarray:
    """The label at each place, or None for NaN."""
    return np.array([*labels, None], object)[np.nan_to_num(places, nan=len(labels)).astype(np.intp)]


def _as_words_suggest(column: Column, notation: Notation, parsed: ParsedColumn) -> Answers:
    """Words are classes, unless they are the unreadable cells of a quantity."""
    answers = _as_classes(column, notation, guessed=True)
    if not parsed.notes:  # it has a note only if most cells are numbers
        return answers
    if len(answers.labels or ()) > _MAX_GUESSED_CLASSES and not _CLASS_NAME.search(column.name):
        raise TableError(
            f"{_where(column)} has many numbers, but too many other cells to leave out: correct them, name"
            f" the words with {option('missing')}, or use {option('task', 'classification')}"
            f" ({parsed.notes[0]})"
        )
    return replace(answers, notes=(*parsed.notes, *answers.notes))


def _as_numbers_suggest(column: Column, notation: Notation, parsed: ParsedColumn) -> Answers:
    """Codes, and a few whole numbers that repeat, are classes. Other numbers are quantities."""
    filled = parsed.values[~np.isnan(parsed.values)]
    is_amount = parsed.unit and not parsed.unit.isalpha()  # $5 or 5%, unlike 5G or 720p
    if is_amount or not len(filled) or not is_whole(filled):
        return _as_quantities(column, parsed)
    is_code = has_leading_zeros(column) or np.abs(filled).max() >= 2**53
    n_distinct = pc.count_distinct(column.cells).as_py() if is_code else len(np.unique(filled))
    is_named = _CLASS_NAME.search(column.name) is not None
    is_few = n_distinct <= (MAX_CLASSES if is_code or is_named else _MAX_GUESSED_CLASSES)
    has_few = f"{_where(column)} has only {n_distinct:,} whole values"
    if is_few and n_distinct <= max(len(filled) // (2 if is_code else 4), 2):
        answers = _as_classes(column, notation, numbers_only=True)
        is_declared = is_code or (column.typed and column.is_text)
        if is_declared or n_distinct <= (_MAX_GUESSED_CLASSES if is_named else 2):
            return answers
        note = f"{has_few}: if it is a quantity, use {option('task', 'regression')}"
    else:
        answers = _as_quantities(column, parsed)
        if not is_few or 2 * n_distinct > len(filled):
            return answers
        note = f"{has_few}: if they are classes, use {option('task', 'classification')}"
    return replace(answers, notes=(note, *answers.notes))


def _as_quantities(column: Column, parsed: ParsedColumn) -> Answers:
    filled = parsed.values[~np.isnan(parsed.values)]
    _check_varies(column, len(np.unique(filled)))
    remarks = [f"{_where(column)}: {parsed.remark}"] if parsed.remark else []
    return Answers(
        parsed.values, None, parsed.unit, (*remarks, *_absent_rows(column, np.isnan(parsed.values)))
    )


def _as_classes(
    column: Column, notation: Notation, *, guessed: bool = False, numbers_only: bool = False
) -> Answers:
    indices, labels, notes = learn_classes(column, notation, numbers_only=numbers_only)
    _check_varies(column, len(labels))
    counts = np.bincount(indices[~np.isnan(indices)].astype(np.intp))
    # A label that one row has would put that row's cell into the model. Yes and no give nothing away.
    kept = (counts > 1) | is_yes_or_no(labels)
    if kept.sum() > MAX_CLASSES or (
        guessed and len(labels) > max(int(counts.sum()) // 2, _MAX_GUESSED_CLASSES)
    ):
        raise TableError(
            f"{_where(column)} has {len(labels):,} different values in {counts.sum():,} rows, too many for"
            f" classes ({column.cite(int(np.isnan(indices).argmin()))})"
        )
    if kept.sum() < 2:
        raise TableError(f"{_where(column)} needs at least two classes that each have two rows or more")
    notes += _absent_rows(column, np.isnan(indices))
    if not kept.all():
        lone = np.isin(indices, np.flatnonzero(~kept))
        notes.append(
            f"left out {counted(int(lone.sum()), 'row')} whose class of {shown(column.name)} no other row has"
            f" (the first is row {column.rows[lone.argmax()]})"
        )
        indices = labelled(indices, np.where(kept, kept.cumsum() - 1, np.nan).tolist()).astype(np.float64)
    return Answers(indices, tuple(compress(labels, kept)), notes=tuple(notes))


def _check_varies(column: Column, n_distinct: int) -> None:
    if n_distinct < 2:
        state = "never changes" if n_distinct else "is empty"
        raise TableError(f"{_where(column)} {state}, so there is nothing to learn")


def _absent_rows(column: Column, absent: np.ndarray) -> list[str]:
    if not absent.any():
        return []
    rows, example = counted(int(absent.sum()), "row"), column.cite(int(absent.argmax()))
    return [f"left out {rows} with no readable {shown(column.name)} ({example})"]


def _where(column: Column) -> str:
    return f"{column.source}: the target {shown(column.name)}"
