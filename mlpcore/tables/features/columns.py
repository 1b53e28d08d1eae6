"""How one column of a trained model is read, and which inputs it becomes."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from mlpcore.base.text import counted
from mlpcore.tables.addresses import read_addresses
from mlpcore.tables.cells.categories import OTHER, codes_among, read_categories, truth_values
from mlpcore.tables.cells.dates import ORDERS, clock_remark, read_dates, read_times
from mlpcore.tables.cells.numbers import Notation, read_numbers
from mlpcore.tables.features.definitions import FEATURES, Feature, OneHot, Standardised
from mlpcore.tables.table import Column, shown

KINDS = {
    "number": "number",
    "boolean": "true or false",
    "category": "category",
    "date": "date",
    "time": "time of day",
    "address": "IP address",
}
_FEATURE_NAMES = {kind: name for name, kind in FEATURES.items()}


@dataclass(frozen=True)
class ColumnEncoding:
    """Cells become one float64 value each, and each feature turns that into inputs."""

    name: str
    kind: str  # one of KINDS
    features: tuple[Feature, ...]
    unit: str = ""
    date_order: str | None = None
    categories: tuple[str, ...] = ()  # a category's value is its place here, or OTHER
    cased: bool = False
    pooled: bool = False  # training had rare categories, so an unknown one is no surprise
    remark: str = ""

    def __post_init__(self) -> None:
        texts = (self.name, self.unit, self.remark, *self.categories)
        if not (
            self.kind in KINDS
            and self.features
            and self.date_order in (None, *ORDERS)
            and all(isinstance(text, str) for text in texts)
        ):
            raise ValueError(f"the encoding of the column {shown(self.name)} is not sound")

    @property
    def width(self) -> int:
        return sum(feature.width for feature in self.features)

    def read(self, column: Column, notation: Notation) -> np.ndarray:
        """A new column's values. A cell of the wrong kind is an error."""
        if self.kind == "number":
            return read_numbers(column, notation, self.unit).values
        if self.kind == "date":
            return read_dates(column, notation, self.date_order).values
        if self.kind == "time":
            return read_times(column, notation)
        if self.kind == "address":
            return read_addresses(column, notation)
        found = read_categories(column, notation, self.cased)
        return truth_values(found) if self.kind == "boolean" else codes_among(found, self.categories)

    def surprise(self, column: Column, values: np.ndarray) -> str | None:
        """What the user should know about a new column's values, if anything."""
        where = f"{column.source}, column {shown(column.name)}"
        if len(values) >= 10 and np.isnan(values).all():
            return f"{where} has no values"
        if self.kind == "date" and (remark := clock_remark(column, values)):
            return f"{where}: {remark}"
        if self.kind == "number" and (remark := self._out_of_range(column, values)):
            return f"{where}: {remark}"
        if self.kind in ("category", "boolean"):
            unknown = values == OTHER
            if unknown.any() and (not self.pooled or (unknown.all() and len(values) >= 100)):
                first, count = column.cite(int(unknown.argmax())), counted(int(unknown.sum()), "such row")
                return f"{where}: {first}, which training did not see, so it counts as 'other' ({count})"
        return None

    def _out_of_range(self, column: Column, values: np.ndarray) -> str:
        scale = next((feature for feature in self.features if isinstance(feature, Standardised)), None)
        if scale and len(values) and (np.abs(values - scale.center) > 100 * scale.spread).all():
            return f"{column.cite(0)}, but training's values were around {scale.center:.4g}: check the unit"
        if (
            scale
            and self.unit == "%"
            and not column.is_text
            and scale.center > 1 > np.nanmax(values, initial=0) > 0
        ):
            return f"{column.cite(0)}, which counts as percent: if these are fractions, multiply by 100"
        return ""

    def describe(self) -> str:
        parts = [KINDS[self.kind] + (f" in {self.unit}" if self.unit else "")]
        levels = sum(feature.width for feature in self.features if isinstance(feature, OneHot))
        if self.kind == "category":
            parts.append(counted(levels, "value") + (" and the rare ones pooled" if self.pooled else ""))
        elif self.kind == "number" and levels:
            parts.append(f"also a category of {counted(levels, 'value')}")
        return ", ".join([*parts, self.remark] if self.remark else parts)

    def to_state(self) -> dict[str, Any]:
        features = [{"type": _FEATURE_NAMES[type(feature)], **asdict(feature)} for feature in self.features]
        return vars(self) | {"features": features}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> ColumnEncoding:
        features = tuple(FEATURES[own["type"]](**_fields(own, "type")) for own in state["features"])
        return cls(features=features, **_fields(state, "features"))


def _fields(state: dict[str, Any], but: str) -> dict[str, Any]:
    return {
        key: tuple(value) if isinstance(value, list) else value for key, value in state.items() if key != but
    }
