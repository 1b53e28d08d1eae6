"""A table's encoding as ONNX operators: the features of `mlpcore.tables.features`, in float64."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from mlpcore.base.text import printable
from mlpcore.exchange.onnx_graph import Graph, Value
from mlpcore.tables.cells.categories import OTHER
from mlpcore.tables.cells.dates import missing_dates
from mlpcore.tables.cells.numbers import LARGEST, Notation, missing_codes
from mlpcore.tables.cells.zones import NO_ZONE
from mlpcore.tables.encoding import TableEncoding
from mlpcore.tables.features import definitions as features
from mlpcore.tables.features.columns import ColumnEncoding

MAX_LISTED_CATEGORIES = 12

_MEANINGS = {
    "number": "the number",
    "boolean": "1 for true or yes, 0 for false or no",
    "date": "seconds since 1970-01-01 00:00",
    "time": "seconds since midnight",
    "address": "an IPv4 address as its 32-bit number; IPv6 as 2**32 plus its first 48 bits",
}


def table_inputs(graph: Graph, encoding: TableEncoding) -> tuple[Value, str, list[dict[str, Any]]]:
    """The network's inputs from a matrix of column values, and that matrix described in words and data."""
    table = graph.input(np.float64, len(encoding.columns))
    parts, columns = [], []
    for index, column in enumerate(encoding.columns):
        values = graph("Gather", table, np.array([index], np.int64), axis=1)
        numbered = _numbered_categories(column)
        for code in _missing_codes(column, encoding.notation):
            values = graph("Where", graph("Equal", values, code), math.nan, values)
        if column.kind == "number":
            values = graph("Where", graph("Greater", graph("Abs", values), LARGEST), math.nan, values)
        missing = graph("IsNaN", values)
        if column.kind in ("category", "boolean"):
            n_levels = len(column.categories) if column.kind == "category" else 2
            values = _places(graph, values, numbered or range(n_levels))
        parts += [_feature(graph, feature, values, missing) for feature in column.features]
        columns.append(_description(column))
    lines = [f"float64 (rows, {len(columns)}), with NaN for a missing value."]
    if any(column.kind != "number" for column in encoding.columns):
        lines[0] += " The graph cannot read text: give each column as the number described."
    lines += (printable(f"  {i} {column['name']}: {column['value']}") for i, column in enumerate(columns))
    return graph("Concat", *parts, axis=1), "\n".join(lines), columns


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
        case features.Standardised(center, spread):
            z = graph("Clip", graph("Div", graph("Sub", values, float(center)), float(spread)), -1e6, 1e6)
            excess = graph("Div", graph("Mul", z, z), features.SOFT_LIMIT**2)
            inputs = graph("Div", z, graph("Sqrt", graph("Add", excess, 1.0)))
        case features.Quantile(knots, levels):
            rises = np.diff(np.array(levels, np.float64))[:, None]
            inputs = graph("Add", graph("MatMul", _shares(graph, values, knots), rises), float(levels[0]))
        case features.Ramps(edges, height):
            inputs = graph("Sub", graph("Mul", _shares(graph, values, edges), 2.0 * height), float(height))
        case features.Cycle(period):
            angle = graph("Mul", _modulo(graph, values, period), 2 * math.pi / period)
            angle = graph.cast(angle, np.float32)
            inputs = graph.cast(graph("Concat", graph("Sin", angle), graph("Cos", angle), axis=1), np.float64)
        case features.OneHot(levels, height, step, period):
            values = graph("Floor", graph("Div", values, float(step))) if step else values
            values = _modulo(graph, values, period) if period else values
            inputs = graph("Mul", _one_hot(graph, values, levels), float(height))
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


def _one_hot(graph: Graph, values: Value, levels: Sequence[float]) -> Value:
    return graph.cast(graph("Equal", values, np.array(levels, np.float64)), np.float64)


def _places(graph: Graph, values: Value, levels: Sequence[float]) -> Value:
    """Each value's place among `levels`, or OTHER."""
    places = np.arange(len(levels))[:, None] - OTHER
    return graph("Add", graph("MatMul", _one_hot(graph, values, levels), places), OTHER)
