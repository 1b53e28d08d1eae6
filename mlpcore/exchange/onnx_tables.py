"""A table's encoding as ONNX operators: the features of `mlpcore.tables.features`, in float64."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from mlpcore.base.text import printable
from mlpcore.base.wording import option
from mlpcore.exchange.onnx_graph import Graph, Value
from mlpcore.tables.cells.categories import OTHER
from mlpcore.tables.cells.dates import missing_dates
from mlpcore.tables.cells.numbers import LARGEST, Notation, missing_codes
from mlpcore.tables.cells.zones import NO_ZONE
from mlpcore.tables.encoding import TableEncoding
from mlpcore.tables.features import definitions as features
from mlpcore.tables.features.columns import ColumnEncoding
from mlpcore.tables.table import listed

MAX_LISTED_CATEGORIES = 12
MAX_ONE_HOT = 64  # with more levels, a row of weights is looked up instead

_MEANINGS = {
    "number": "the number",
    "boolean": "1 for true or yes, 0 for false or no",
    "date": "seconds since 1970-01-01 00:00",
    "time": "seconds since midnight",
    "address": "an IPv4 address as its 32-bit number; IPv6 as 2**32 plus its first 48 bits",
}


class Lookup(NamedTuple):
    """One-hot inputs that are too many to write out."""

    level: Value  # int64 (rows,): which of them is set, or OTHER
    places: slice  # among all inputs
    height: float


class TableInputs(NamedTuple):
    """A network's inputs in a graph: a matrix of most of them, and lookups for the rest."""

    matrix: Value  # float64 (rows, len(places))
    places: list[int]
    lookups: list[Lookup]

    def product(self, graph: Graph, weights: np.ndarray) -> Value:
        """The inputs times a first layer's weights."""
        terms = []
        if self.places:
            terms.append(graph("MatMul", graph.cast(self.matrix, weights.dtype), weights[self.places]))
        for level, places, height in self.lookups:
            if weights[places].any() or not terms:  # a member of an ensemble may not use the column
                rows = np.vstack([height * weights[places], np.zeros_like(weights[:1])])  # OTHER is the last
                terms.append(graph("Gather", rows, level))
        return graph("Sum", *terms)


def table_inputs(graph: Graph, encoding: TableEncoding) -> tuple[TableInputs, str, list[dict[str, Any]]]:
    """The network's inputs from a matrix of column values, and that matrix described in words and data."""
    if texts := [column.name for column in encoding.columns if column.kind == "text"]:
        raise ValueError(
            f"an ONNX graph cannot read the text in {listed(texts)}: export to .keras, or train with"
            f" {option('ignore')} to leave it out"
        )
    table = graph.input(np.float64, len(encoding.columns))
    read = [_column(graph, table, i, column, encoding.notation) for i, column in enumerate(encoding.columns)]
    parts, places, lookups = [], list[int](), []
    for feature, index, first in encoding.inputs.features:
        values, missing = read[index]
        if isinstance(feature, features.OneHot) and feature.width > MAX_ONE_HOT:
            level = graph.cast(_places(graph, _coarsened(graph, values, feature), feature.levels), np.int64)
            level = graph("Squeeze", level, np.array([1], np.int64))
            lookups.append(Lookup(level, slice(first, first + feature.width), feature.height))
        else:
            parts.append(_feature(graph, feature, values, missing))
            places += range(first, first + feature.width)
    columns = list(map(_description, encoding.columns))
    lines = [f"float64 (rows, {len(columns)}), with NaN for a missing value."]
    if any(column.kind != "number" for column in encoding.columns):
        lines[0] += " The graph cannot read text: give each column as the number described."
    lines += (printable(f"  {i} {column['name']}: {column['value']}") for i, column in enumerate(columns))
    matrix = graph("Concat", *parts, axis=1) if parts else ""
    return TableInputs(matrix, places, lookups), "\n".join(lines), columns


def _column(
    graph: Graph, table: Value, index: int, column: ColumnEncoding, notation: Notation
) -> tuple[Value, Value]:
    """A column's values as its features take them, and where they are missing. Both are (rows, 1)."""
    values = graph("Gather", table, np.array([index], np.int64), axis=1)
    for code in _missing_codes(column, notation):
        values = graph("Where", graph("Equal", values, code), math.nan, values)
    if column.kind == "number":
        values = graph("Where", graph("Greater", graph("Abs", values), LARGEST), math.nan, values)
    missing = graph("IsNaN", values)
    if column.kind in ("category", "boolean"):
        n_levels = len(column.categories) if column.kind == "category" else 2
        values = _places(graph, values, _numbered_categories(column) or range(n_levels))
    return values, missing


def _missing_codes(column: ColumnEncoding, notation: Notation) -> list[float]:
    """The inputs that mean "no value" in this column. A category's place, 1 for true and 0 never do."""
    if column.kind == "date":
        return missing_dates(notation) if column.zone == NO_ZONE else []
    if column.kind == "boolean":
        return [code for code in missing_codes(notation) if code not in (0, 1)]
    return missing_codes(notation) if column.kind == "number" or _numbered_categories(column) else []


def _numbered_categories(column: ColumnEncoding) -> list[int]:
    """Categories such as postcodes go in as themselves, which is what a caller would expect."""
    if all(
        key.isascii() and key.removeprefix("-").isdecimal() and len(key) < 16 for key in column.categories
    ):
        numbers = list(map(int, column.categories))
        return numbers if len(set(numbers)) == len(numbers) else []
    return []


def _description(column: ColumnEncoding) -> dict[str, Any]:
    described: dict[str, Any] = {"name": column.name, "kind": column.kind}
    if column.kind == "category":
        described["categories"] = column.spellings
    if column.kind != "category" or _numbered_categories(column):
        meaning = _MEANINGS.get(column.kind, "the number")
        if column.kind in ("date", "time") and column.zone is not None:
            meaning += ", by the local clock" if column.zone == NO_ZONE else " UTC"
        elif column.kind == "date":
            meaning += " UTC"
        return described | {"value": f"{meaning}, in {column.unit}" if column.unit else meaning}
    places = [f"{i} for {name}" for i, name in enumerate(column.spellings[:MAX_LISTED_CATEGORIES])]
    if len(column.categories) > MAX_LISTED_CATEGORIES:
        places.append('and so on, as in the file\'s "columns" metadata')
    return described | {"value": ", ".join([*places, "-1 for any other"])}


def _feature(graph: Graph, feature: features.Feature, values: Value, missing: Value) -> Value:
    """From (rows, 1) values to (rows, feature.width) inputs."""
    match feature:
        case features.Missing():
            return graph.cast(missing, np.float64)
        case features.Standardised(center, spread, limit, low, high):
            z = graph("Clip", graph("Div", graph("Sub", values, float(center)), float(spread)), low, high)
            excess = graph("Div", graph("Mul", z, z), limit**2)
            inputs = graph("Div", z, graph("Sqrt", graph("Add", excess, 1.0)))
        case features.Quantile(knots, levels):
            rises = np.diff(np.array(levels, np.float64))[:, None]
            inputs = graph("Add", graph("MatMul", _shares(graph, values, knots), rises), float(levels[0]))
        case features.Ramps(edges, height):
            inputs = graph("Sub", graph("Mul", _shares(graph, values, edges), 2.0 * height), float(height))
        case features.Knots(knots):
            # A knot has the share of the interval before it, less the share of the interval after it.
            steps = np.diff(np.eye(len(knots)), axis=0)
            inputs = graph(
                "Add", graph("MatMul", _shares(graph, values, knots), steps), np.eye(1, len(knots))
            )
        case features.Cycle(period):
            angle = graph("Mul", _modulo(graph, values, period), 2 * math.pi / period)
            angle = graph.cast(angle, np.float32)
            inputs = graph.cast(graph("Concat", graph("Sin", angle), graph("Cos", angle), axis=1), np.float64)
        case features.OneHot(levels, height):
            is_level = graph("Equal", _coarsened(graph, values, feature), np.array(levels, np.float64))
            inputs = graph("Mul", graph.cast(is_level, np.float64), float(height))
        case _:
            raise ValueError(f"the {type(feature).__name__} encoding of a column cannot be exported to ONNX")
    return graph("Where", missing, 0.0, inputs)


def _shares(graph: Graph, values: Value, edges: Sequence[float]) -> Value:
    """How far each value is through each interval between `edges`, from 0 to 1."""
    bounds = np.array(edges, np.float64)
    return graph("Clip", graph("Div", graph("Sub", values, bounds[:-1]), np.diff(bounds)), 0.0, 1.0)


def _modulo(graph: Graph, values: Value, period: float) -> Value:
    """As in Python, never negative."""
    remainder = graph("Mod", values, float(period), fmod=1)
    return graph("Where", graph("Less", remainder, 0.0), graph("Add", remainder, float(period)), remainder)


def _coarsened(graph: Graph, values: Value, feature: features.OneHot) -> Value:
    values = graph("Floor", graph("Div", values, float(feature.step))) if feature.step else values
    return _modulo(graph, values, feature.period) if feature.period else values


def _places(graph: Graph, values: Value, levels: Sequence[float]) -> Value:
    """Each value's place among `levels`, or OTHER."""
    if levels == range(len(levels)):
        nearest = graph("Clip", graph("Floor", values), 0.0, len(levels) - 1.0)
        return graph("Where", graph("Equal", nearest, values), values, OTHER)
    order = np.argsort(levels)
    rising = graph("Identity", np.array(levels, np.float64)[order])
    below, length = graph("Expand", np.array(0, np.int64), graph("Shape", values)), len(levels)
    while length > 1:  # a binary search, unrolled
        further = graph("Add", below, np.array(length // 2, np.int64))
        below = graph("Where", graph("LessOrEqual", graph("Gather", rising, further), values), further, below)
        length -= length // 2
    is_level = graph("Equal", graph("Gather", rising, below), values)
    return graph("Where", is_level, graph("Gather", order.astype(np.float64), below), OTHER)
