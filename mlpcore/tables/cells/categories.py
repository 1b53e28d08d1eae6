"""Read categories and booleans, taking "Paris", "PARIS " and "paris." for one value."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from functools import partial
from typing import NamedTuple

import numpy as np

from mlpcore.base.patterns import lazy_pattern
from mlpcore.tables.cells.missing import is_blank
from mlpcore.tables.cells.numbers import BOOLEANS, Notation
from mlpcore.tables.table import Column

OTHER = -1.0  # the code of a rare or unseen category
TRUTH = dict.fromkeys(("true", "yes", "t", "y", "1"), 1.0) | dict.fromkeys(
    ("false", "no", "f", "n", "0"), 0.0
)

_NUMBER = lazy_pattern(r"(?:-?[0-9]+[.,]?[0-9]*|-?[.,][0-9]+)(?:[eE][-+][0-9]{1,3})?")  # but 12E3 is a code
_THOUSANDS = lazy_pattern(r"-?[1-9][0-9]{0,2}(?:([.,])[0-9]{3})(?:\1[0-9]{3})*")
_TIMESTAMP = lazy_pattern(r"(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d:\d\d)(?:\.0+)?")
_PADDED = lazy_pattern(r"0[0-9]+(?:\.[0-9]+)?|[0-9]+\.[0-9]*[1-9]0+")
_WHOLE_IN_VERSION_1 = lazy_pattern(r"0*(\d+?)(?:[.,]0{1,2}|[.,]0{4,})?")


class Categories(NamedTuple):
    """A column of categories."""

    codes: np.ndarray  # float64 places in `keys`; NaN where missing
    keys: list[str]  # in the order of their spellings
    spellings: list[str]  # the commonest way in which each key is written
    cased: bool


def category_key(text: str, cased: bool, decimal: str | None = ".") -> str:
    """What all spellings of a tidied category share.

    7, 007 and 7.0 differ only by the program that saved them. So do 2.5 and 2.50, and True and 1.
    """
    if text.isdecimal():
        return text.lstrip("0") or "0"
    if len(text) < 40 and (text[:1].isdecimal() or text[:1] in "-.,"):
        if (grouped := _THOUSANDS.fullmatch(text)) and grouped[1] != (decimal or "."):
            return text.replace(grouped[1], "")
        if _NUMBER.fullmatch(text):
            exact = f"{Decimal(text.replace(',', '.')):f}"  # a float would merge long integers
            exact = exact.rstrip("0").removesuffix(".") if "." in exact else exact
            return "0" if exact == "-0" else exact
        if stamp := _TIMESTAMP.fullmatch(text):
            return f"{stamp[1]} {stamp[2]}".removesuffix(" 00:00:00")
    key = _word_key(text, cased)
    return str(BOOLEANS.get(key.casefold(), key))


def _key_in_version_1(text: str, cased: bool) -> str:
    whole = _WHOLE_IN_VERSION_1.fullmatch(text) if len(text) < 40 else None
    return whole[1] if whole else _word_key(text, cased)


def _word_key(text: str, cased: bool) -> str:
    text = text.removesuffix(".") or text
    return text if cased else text.casefold()


def case_matters(texts: Iterable[str]) -> bool:
    """Whether a and A are two values, as among letters or genotypes. One stray capital does not show that."""
    short = {text for text in texts if len(text) <= 2 and text.casefold() not in ("m", *TRUTH)}
    return len(short) - len({text.casefold() for text in short}) > 1


def is_padded(text: str) -> bool:
    """Whether a cell has zeros that a number would drop, as 01 and 1.10 do. Programs add those of 1.0."""
    return _PADDED.fullmatch(text) is not None and not depends_on_mark(text)


def zeros_matter(texts: Sequence[str], counts: Sequence[int]) -> bool:
    """Whether 01 and 1, or 1.1 and 1.10, are two codes: some number is written both ways, and both repeat."""
    if not any(map(is_padded, texts)):
        return False
    rows: Counter[str] = Counter()
    for text, count in zip(texts, counts, strict=True):
        rows[text if is_padded(text) else category_key(text, cased=True)] += count
    repeated = [text for text, count in rows.items() if count > 1]
    numbers = {category_key(text, cased=True) if is_padded(text) else text for text in repeated}
    return len(numbers) < len(repeated)


def read_categories(column: Column, notation: Notation, cased: bool | None = None) -> Categories:
    """Each cell's category. Unless `cased` is given, the cells show whether letter case and zeros count."""
    texts, places = column.distinct()
    counts = np.bincount(places, minlength=len(texts))
    padded = cased is None and zeros_matter(texts, counts.tolist())
    if cased is None:
        cased = case_matters(texts)
    own_keys = _keys(texts, column, notation, cased, padded)
    spellings: dict[str, str] = {}
    for index in np.argsort(-counts, kind="stable").tolist():
        if (key := own_keys[index]) is not None:
            spellings.setdefault(key, texts[index])
    keys = sorted(spellings, key=lambda key: (spellings[key].casefold(), key))
    code_of: dict[str | None, int] = {key: code for code, key in enumerate(keys)}
    codes = np.array([code_of.get(key, np.nan) for key in own_keys], float)
    return Categories(codes[places], keys, [spellings[key] for key in keys], cased)


def depends_on_mark(text: str) -> bool:
    """Whether a cell such as 1,234 has another key under the other decimal mark."""
    return _THOUSANDS.fullmatch(text) is not None


def _keys(
    texts: list[str], column: Column, notation: Notation, cased: bool, padded: bool
) -> list[str | None]:
    return category_keys(texts, notation.decimal if column.is_text else ".", notation, cased, padded)


def category_keys(
    texts: list[str], mark: str | None, notation: Notation, cased: bool, padded: bool
) -> list[str | None]:
    """The key of each of a column's texts, or None if it means "no value". If `padded`, zeros count."""
    key_of = _key_in_version_1 if notation.version == 1 else partial(category_key, decimal=mark)
    keys = [None if is_blank(text) else key_of(text, cased) for text in texts]
    if missing := {word if word in BOOLEANS else key_of(word, False) for word in notation.missing}:
        for index, key in enumerate(keys):
            word = texts[index].casefold()  # the code 0 for "no value" does not take in "false"
            if key is not None and (word if word in BOOLEANS else key.casefold()) in missing:
                keys[index] = None
    if padded and notation.version > 1:
        return [text if key and is_padded(text) else key for text, key in zip(texts, keys, strict=True)]
    return keys


def recode(codes: np.ndarray, table: Sequence[float]) -> np.ndarray:
    """Look each code up in `table`. NaN stays NaN."""
    return np.array([*table, np.nan])[np.where(np.isnan(codes), len(table), codes).astype(np.intp)]


def codes_among(
    column: Column, notation: Notation, cased: bool, padded: bool, known: Mapping[str, int]
) -> np.ndarray:
    """The code of each row's key among the `known`, or OTHER."""
    texts, places = column.distinct()
    keys = _keys(texts, column, notation, cased, padded)
    return np.array([np.nan if key is None else known.get(key, OTHER) for key in keys], float)[places]


def is_boolean(found: Categories) -> bool:
    """Whether the categories are words for true and false. Beside N, an F is a third value."""
    keys = {spelling.casefold() for spelling in found.spellings}
    return (
        {TRUTH.get(key) for key in found.keys} == {0, 1}
        and not all(spelling[0].isdecimal() for spelling in found.spellings)
        and not (keys >= {"f", "n"} or keys >= {"t", "y"})
    )


def truth_values(found: Categories) -> np.ndarray:
    """1 for true or yes, 0 for false or no, and OTHER for any other word."""
    return recode(found.codes, [TRUTH.get(key.casefold(), OTHER) for key in found.keys])
