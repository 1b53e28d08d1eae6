"""Read a target column as classes: which cells are labels or missing, and what type the labels have."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from numbers import Real
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from mlpcore.base.labels import Label, as_label, classes_of, in_order, is_yes_or_no
from mlpcore.base.text import counted
from mlpcore.base.wording import option
from mlpcore.tables.cells.missing import is_blank, is_gap
from mlpcore.tables.cells.numbers import Notation
from mlpcore.tables.cells.odd import OddCells
from mlpcore.tables.cells.written import take_apart
from mlpcore.tables.reading.plain import cell_text
from mlpcore.tables.table import Column, listed, shown

_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,38})")
_DECIMAL = re.compile(r"[-+]?(?!0[0-9])[0-9.,]{0,40}[0-9]([eE][-+][0-9]{1,2})?")
# pandas reads these as missing, so a DataFrame or Parquet file that still has them means them.
_WORDS_FOR_MISSING = frozenset({"NA", "N/A", "n/a", "NULL", "null"})


class Classes(NamedTuple):
    """A column of classes."""

    indices: np.ndarray  # float64 places among the labels; NaN where a row has none
    labels: tuple[Label, ...]
    notes: list[str]


def learn_classes(column: Column, notation: Notation, *, numbers_only: bool = False) -> Classes:
    """The classes of a training column. With `numbers_only`, a cell without a digit is no label."""
    cells, places = _distinct(column)
    counts: Counter[Label] = Counter()
    for cell, count in zip(cells, np.bincount(places, minlength=len(cells)).tolist(), strict=True):
        if cell is not None and not _is_users_missing(cell, notation):
            counts[cell] += count
    present = _present(counts, notation, column.typed)
    if numbers_only:
        present = [cell for cell in present if not _is_word(cell)]
    values = _values(present, column, notation)
    totals: Counter[Label] = Counter()
    for cell, value in values.items():
        totals[value] += counts[cell]
    classes = classes_of(totals)
    labels = in_order(classes.values())
    index_of = {label: index for index, label in enumerate(labels)}
    own = {cell: index_of[classes[value]] for cell, value in values.items()}
    indices = np.array([np.nan if cell is None else own.get(cell, np.nan) for cell in cells], float)
    return Classes(indices[places], labels, _spelling_notes(column.name, own, labels))


def read_classes(column: Column, notation: Notation, labels: Sequence[Label]) -> tuple[np.ndarray, OddCells]:
    """The answers in a new column, for `label_indices` to match, and the few words among numeric ones.

    Those words, and missing cells, become None.
    """
    cells, places = _distinct(column)
    holds_numbers = not any(isinstance(label, str | bool) for label in labels)
    has_no_words = not any(map(_is_word, labels))
    is_missing = is_gap if has_no_words else is_blank
    known = set(labels)

    def answer(cell: Label | None) -> Label | None:
        if cell is None or cell in known:
            return cell
        if _is_users_missing(cell, notation) or (isinstance(cell, str) and is_missing(cell)):
            return None
        number = _number(cell, notation) if holds_numbers else None
        return cell if number is None else number

    distinct = list(map(answer, cells))
    words = np.array([has_no_words and _is_word(cell) for cell in distinct], bool)
    odd = OddCells.of(column, words[places], "which is not a number")
    if not odd.are_few():  # another spelling of the labels, such as yes and no for 1 and 0
        odd = OddCells(np.zeros(len(column), bool))
    return np.array([*distinct, None], object)[np.where(odd.mask, -1, places)], odd


def _is_word(cell: Label | None) -> bool:
    return cell is not None and not re.search(r"\d", str(cell))


def _distinct(column: Column) -> tuple[list[Label | None], np.ndarray]:
    """The different cells in their own type, and each row's place among them."""
    kind = column.cells.type
    is_plain = pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind)
    cells = column.cells if is_plain else column.text().cast(pa.large_string())
    encoded = cells.combine_chunks().dictionary_encode(null_encoding="encode")
    originals = {} if is_plain or column.originals is None else _numbers_by_text(column.originals)
    distinct = [originals.get(cell, cell) for cell in encoded.dictionary.to_pylist()]
    return list(map(as_label, distinct)), encoded.indices.to_numpy()


def _numbers_by_text(objects: np.ndarray) -> dict[str, object]:
    """The numbers and booleans among some objects, by the text that each became."""
    kinds = tuple(kind for kind in set(map(type, objects)) if issubclass(kind, Real | np.bool_))
    numbers = {(type(one), one) for one in objects if isinstance(one, kinds)} if kinds else ()
    return {cell_text(one): one for _, one in numbers if one not in (math.inf, -math.inf)}


def _is_users_missing(cell: Label, notation: Notation) -> bool:
    if not notation.missing:
        return False
    number = _number(cell, notation)
    codes = (_number(word, notation) for word in notation.missing)
    return str(cell).casefold() in notation.missing or (number is not None and number in codes)


def _present(cells: Collection[Label], notation: Notation, typed: bool) -> list[Label]:
    """The cells that are labels. NA is missing beside 1 and 2 or Adelie and Gentoo, but not beside EU."""
    numbers = [cell for cell in cells if not (isinstance(cell, str) and is_gap(cell))]
    if len(numbers) > 1 and all(_number(cell, notation) is not None for cell in numbers):
        return numbers
    words = [cell for cell in cells if not is_blank(str(cell))]
    if typed:
        return words + [cell for cell in cells if cell in _WORDS_FOR_MISSING]
    return [*words, "NA"] if "NA" in cells and _are_abbreviations(list(map(str, words))) else words


def _are_abbreviations(words: Sequence[str]) -> bool:
    capitals = [word for word in words if re.fullmatch(r"[A-Z]{2,5}", word)]
    return not is_yes_or_no(words) and (len(capitals) == len(words) > 0 or 2 in map(len, capitals))


def _values(cells: Sequence[Label], column: Column, notation: Notation) -> dict[Label, Label]:
    """Each cell's label. A file without types holds numbers or booleans if that loses no distinction."""
    as_given = {cell: cell for cell in cells}
    if column.typed:
        return as_given
    if set(cells) == {"False", "True"}:
        return {cell: cell == "True" for cell in cells}
    numbers = {cell: number for cell in cells if (number := _number(cell, notation)) is not None}
    if len(numbers) < len(cells):
        return as_given
    if all(isinstance(number, int) or number.is_integer() for number in numbers.values()):
        return {cell: int(number) for cell, number in numbers.items()}
    if len(set(numbers.values())) < len(cells):  # sections 1.1 and 1.10
        return as_given
    return {cell: float(number) for cell, number in numbers.items()}


def _number(cell: Label, notation: Notation) -> int | float | None:
    """A bare number's value, exact for integers. A code such as 007 has none."""
    if not isinstance(cell, str):
        return cell
    if _INTEGER.fullmatch(cell):
        return int(cell)
    written = take_apart(cell) if _DECIMAL.fullmatch(cell) else None
    value = written.value(written.mark or notation.decimal) if written else math.nan
    return value if abs(value) < 2**53 else None


def _spelling_notes(name: str, indices: dict[Label, int], labels: Sequence[Label]) -> list[str]:
    notes = []
    if merged := _groups((index, str(cell)) for cell, index in indices.items()):
        notes.append(f"the target {shown(name)} has several spellings of one class: {_examples(merged)}")
    words = (label for label in labels if isinstance(label, str) and len(label) > 2)
    if apart := _groups((word.casefold(), word) for word in words):
        notes.append(f"the target {shown(name)} has classes that differ only in case: {_examples(apart)}")
    if doubtful := [label for label in labels if label in _WORDS_FOR_MISSING]:
        advice = f"if it means no value, use {option('missing', doubtful[0])}"
        notes.append(f"the target {shown(name)} has a class {shown(doubtful[0])}: {advice}")
    return notes


def _groups(pairs: Iterable[tuple[object, str]]) -> list[list[str]]:
    """The texts that share their key with another."""
    groups: dict[object, list[str]] = {}
    for key, text in pairs:
        groups.setdefault(key, []).append(text)
    return [group for group in groups.values() if len(group) > 1]


def _examples(groups: list[list[str]]) -> str:
    more = f"; and {counted(len(groups) - 2, 'more group')}" if len(groups) > 2 else ""
    return "; ".join(map(listed, groups[:2])) + more
