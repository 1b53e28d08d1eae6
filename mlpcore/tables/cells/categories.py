"""Read categories and booleans, taking "Paris", "PARIS " and "paris." for one value."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from mlpcore.tables.cells.missing import is_blank
from mlpcore.tables.cells.numbers import Notation
from mlpcore.tables.table import Column

OTHER = -1.0  # the code of a rare or unseen category
TRUTH = dict.fromkeys(("true", "yes", "t", "y", "1"), 1.0) | dict.fromkeys(
    ("false", "no", "f", "n", "0"), 0.0
)

_WHOLE = re.compile(r"0*(\d+?)(?:[.,]0{1,2}|[.,]0{4,})?")


class Categories(NamedTuple):
    """A column of categories."""

    codes: np.ndarray  # float64 places in `keys`; NaN where missing
    keys: list[str]  # in the order of their spellings
    spellings: list[str]  # the commonest way in which each key is written
    cased: bool


def category_key(text: str, cased: bool) -> str:
    """What all spellings of a tidied category share. 7, 007 and 7.0 differ only by who saved the file."""
    if len(text) < 40 and (whole := _WHOLE.fullmatch(text)):
        return whole[1]
    text = text.removesuffix(".") or text
    return text if cased else text.casefold()


def case_matters(texts: Iterable[str]) -> bool:
    """Whether a and A are two values, as among letters or genotypes. One stray capital does not show that."""
    short = {text for text in texts if len(text) <= 2 and text.casefold() not in ("m", *TRUTH)}
    return len(short) - len({text.casefold() for text in short}) > 1


def read_categories(column: Column, notation: Notation, cased: bool | None = None) -> Categories:
    texts, places = column.distinct()
    if cased is None:
        cased = case_matters(texts)
    missing = {category_key(word, False) for word in notation.missing}
    own_keys: list[str | None] = [category_key(text, cased) for text in texts]
    spellings: dict[str, str] = {}
    for index in np.argsort(-np.bincount(places, minlength=len(texts)), kind="stable").tolist():
        key = own_keys[index]
        if key is None or is_blank(texts[index]) or key.casefold() in missing:
            own_keys[index] = None
        else:
            spellings.setdefault(key, texts[index])
    keys = sorted(spellings, key=lambda key: (spellings[key].casefold(), key))
    code_of: dict[str | None, int] = {key: code for code, key in enumerate(keys)}
    codes = np.array([code_of.get(key, np.nan) for key in own_keys], float)
    return Categories(codes[places], keys, [spellings[key] for key in keys], cased)


def recode(codes: np.ndarray, table: Sequence[float]) -> np.ndarray:
    """Look each code up in `table`. NaN stays NaN."""
    return np.array([*table, np.nan])[np.where(np.isnan(codes), len(table), codes).astype(np.intp)]


def codes_among(found: Categories, known: Sequence[str]) -> np.ndarray:
    """Each row's place among the `known` keys, or OTHER."""
    places = {key: float(place) for place, key in enumerate(known)}
    return recode(found.codes, [places.get(key, OTHER) for key in found.keys])


def truth_values(found: Categories) -> np.ndarray:
    """1 for true or yes, 0 for false or no, and OTHER for any other word."""
    return recode(found.codes, [TRUTH.get(key.casefold(), OTHER) for key in found.keys])
