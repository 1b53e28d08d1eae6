"""How one column of a trained model is read, and which inputs it becomes."""

from __future__ import annotations

import math
from dataclasses import asdict, dataclass, field, fields
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from mlpcore.base.sparse import SparseRows
from mlpcore.base.text import counted
from mlpcore.tables.addresses import read_addresses
from mlpcore.tables.cells.categories import codes_among, is_padded, read_categories, truth_values
from mlpcore.tables.cells.dates import ORDERS, read_dates
from mlpcore.tables.cells.durations import in_trained_unit
from mlpcore.tables.cells.numbers import Notation, scan_numbers
from mlpcore.tables.cells.odd import OddCells
from mlpcore.tables.cells.times import read_times
from mlpcore.tables.features.definitions import FEATURES, Feature, OneHot, Standardised, Words
from mlpcore.tables.features.surprises import Expectations
from mlpcore.tables.features.words import count_words, weigh_words
from mlpcore.tables.table import Column, shown

KINDS = {
    "number": "number",
    "boolean": "true or false",
    "category": "category",
    "date": "date",
    "time": "time of day",
    "address": "IP address",
    "text": "text",
}
FEWEST_TO_BE_EMPTY = 10  # rows: with fewer, a column that has no values is no surprise
_LISTS, _MOST_LISTED = ("categories", "spellings"), 100
_FEATURE_NAMES = {kind: name for name, kind in FEATURES.items()}


class ReadColumn(NamedTuple):
    values: np.ndarray
    notes: list[str]  # on values that surprise
    bags: SparseRows | None = None  # of text: each text's inputs, whose place is the value
    order: str | None = None  # of dates: that of day and month, if a cell needed one


@dataclass(frozen=True)
class ColumnEncoding:
    """Cells become one float64 value each, and each feature turns that into inputs."""

    name: str
    kind: str  # one of KINDS
    features: tuple[Feature, ...]
    unit: str = ""
    date_order: str | None = None
    zone: str | None = None  # of dates or times, as in cells.zones; None if the model did not record it
    categories: tuple[str, ...] = ()  # their keys. A category's value is its place here, or OTHER.
    spellings: tuple[str, ...] = ()  # the same, as the user wrote them
    cased: bool = False
    remark: str = ""
    expected: Expectations = field(default_factory=Expectations)

    def __post_init__(self) -> None:
        texts = (self.name, self.unit, self.remark, self.zone or "", *self.categories, *self.spellings)
        if not (
            self.kind in KINDS
            and self.features
            and sum(isinstance(feature, Words) for feature in self.features) == (self.kind == "text")
            and len(self.spellings) == len(self.categories)
            and self.date_order in (None, *ORDERS)
            and all(isinstance(text, str) for text in texts)
        ):
            raise ValueError(f"the encoding of the column {shown(self.name)} is not sound")

    @property
    def width(self) -> int:
        return sum(feature.width for feature in self.features)

    @property
    def words(self) -> Words | None:
        return next((feature for feature in self.features if isinstance(feature, Words)), None)

    @cached_property
    def codes(self) -> dict[str, int]:
        """Each category's value, by its key."""
        return dict(zip(self.categories, range(len(self.categories)), strict=True))

    @cached_property
    def padded(self) -> bool:
        """Whether training told codes apart by their zeros, as in 01 and 1."""
        return any(map(is_padded, self.categories))

    def read(self, column: Column, notation: Notation) -> ReadColumn:
        """Read a new column. Too many odd cells are an error."""
        if self.words:
            values, hashes = count_words(column, notation.missing)
            return ReadColumn(values, [], weigh_words(hashes, self.words))
        odd: OddCells | None
        order = None
        if self.kind == "date":
            values, _, _, odd, order = read_dates(column, notation, self.date_order, self.zone)
        else:
            values, odd = self._parse(column, notation)
        if odd and not self.expected.allows(odd):
            raise odd.error()
        remark = ""
        if self.kind == "number":
            scale = _scale(self.features)
            usual = math.hypot(scale.center, scale.spread) if scale else None
            values, remark = in_trained_unit(column, values, notation, self.unit, usual)
        if self.kind in ("category", "boolean"):
            surprise = self.expected.unseen(column, values)
        else:
            surprise = self.expected.wild(column, values) or remark or self._fractions(column, values)
        if len(values) >= FEWEST_TO_BE_EMPTY and np.isnan(values).all():
            surprise = "it has no values"
        notes = [f"{column.source}, column {shown(column.name)}: {surprise}"] if surprise else []
        return ReadColumn(values, [odd.note(), *notes] if odd else notes, order=order)

    def _parse(self, column: Column, notation: Notation) -> tuple[np.ndarray, OddCells | None]:
        if self.kind == "number":
            numbers = scan_numbers(column, notation, self.unit)
            return numbers.values, numbers.odd
        if self.kind == "time":
            times = read_times(column, notation.missing, self.zone)
            return times.values, times.odd
        if self.kind == "address":
            return read_addresses(column, notation.missing)
        if self.kind == "boolean":
            return truth_values(read_categories(column, notation, self.cased)), None
        return codes_among(column, notation, self.cased, self.padded, self.codes), None

    def _fractions(self, column: Column, values: np.ndarray) -> str:
        """A spreadsheet shows 15% but holds 0.15."""
        scale = _scale(self.features) if self.unit == "%" and not column.is_text else None
        if scale and scale.center > 1 > np.nanmax(values, initial=0) > 0:
            return f"{column.cite(0)}, which counts as percent: if these are fractions, multiply by 100"
        return ""

    def describe(self) -> str:
        parts = [KINDS[self.kind] + (f" in {self.unit}" if self.unit else "")]
        levels = sum(feature.width for feature in self.features if isinstance(feature, OneHot))
        if self.kind == "category":
            parts.append(
                counted(levels, "value") + (" and the rare ones pooled" if self.expected.other_share else "")
            )
        elif self.words:
            parts.append(f"{self.words.width:,} words and pairs of words")
        elif self.kind == "number" and levels:
            parts.append(f"also a category of {counted(levels, 'value')}")
        return ", ".join([*parts, self.remark] if self.remark else parts)

    def to_state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """Words and long lists of categories go into arrays, as a model's JSON has a limit."""
        state = {own.name: getattr(self, own.name) for own in fields(self)}
        state |= {"features": list(map(_feature_state, self.features)), "expected": asdict(self.expected)}
        arrays = dict(vars(self.words)) if self.words else {}
        if len(self.categories) > _MOST_LISTED:
            for name in _LISTS:  # tidied cells have no line breaks
                arrays[name] = np.frombuffer("\n".join(state.pop(name)).encode(), np.uint8)
        return state, arrays

    @classmethod
    def from_state(cls, state: dict[str, Any], arrays: dict[str, np.ndarray]) -> ColumnEncoding:
        rest = _fields(state, "features")
        rest |= {
            name: tuple(arrays[name].tobytes().decode().split("\n")) for name in _LISTS if name in arrays
        }
        implied: dict[str, dict[str, Any]] = {
            "one_hot": {"levels": range(len(rest["categories"]))},
            "words": arrays,
        }
        features = tuple(
            FEATURES[own["type"]](**implied.get(own["type"], {}) | _fields(own, "type"))
            for own in state["features"]
        )
        if "expected" not in rest:
            return cls(features=features, **_from_version_1(rest, _scale(features)))
        return cls(features=features, expected=Expectations(**rest.pop("expected")), **rest)


def _feature_state(feature: Feature) -> dict[str, Any]:
    """The codes of categories follow from their number, and arrays are saved apart."""
    stated = {name: own for name, own in vars(feature).items() if not isinstance(own, range | np.ndarray)}
    return {"type": _FEATURE_NAMES[type(feature)], **stated}


def _from_version_1(state: dict[str, Any], scale: Standardised | None) -> dict[str, Any]:
    """That format has no spellings and no range, and says only whether any categories were pooled."""
    expected = Expectations(other_share=0.25 if state.pop("pooled") else 0.0)
    if scale and state["kind"] == "number":
        expected = Expectations(scale.center - 100 * scale.spread, scale.center + 100 * scale.spread)
    return state | {"spellings": state["categories"], "expected": expected}


def _scale(features: tuple[Feature, ...]) -> Standardised | None:
    return next((feature for feature in features if isinstance(feature, Standardised)), None)


def _fields(state: dict[str, Any], but: str) -> dict[str, Any]:
    return {
        key: tuple(value) if isinstance(value, list) else value for key, value in state.items() if key != but
    }
