"""The steps of a table's encoding: the features of `mlpcore.tables.features`, computed in float64.

Features of one kind are computed together, as a vector, so more columns do not make more steps.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import zip_longest
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mlpcore.base.wording import option
from mlpcore.exchange.steps.columns import codes_for_missing, numbered_categories
from mlpcore.exchange.steps.networks import Part
from mlpcore.exchange.steps.values import (
    INDEX,
    Constant,
    Gather,
    Search,
    Sparse,
    Value,
    joined,
    take,
    where,
)
from mlpcore.tables.cells.categories import OTHER
from mlpcore.tables.cells.numbers import LARGEST
from mlpcore.tables.encoding import TableEncoding
from mlpcore.tables.features.definitions import Cycle, Knots, Missing, OneHot, Quantile, Ramps, Standardised
from mlpcore.tables.features.inputs import PlacedFeature
from mlpcore.tables.table import listed

Levels = Sequence[float]

_LISTED = ("category", "boolean")  # the kinds of column whose values come from a list


def table_inputs(columns: Value, encoding: TableEncoding) -> list[Part]:
    """The network's inputs in float32, a part for each kind of feature."""
    if texts := [column.name for column in encoding.columns if column.kind == "text"]:
        raise ValueError(
            f"an ONNX or C file cannot read the text in {listed(texts)}: export to .keras, or train with"
            f" {option('ignore')} to leave it out"
        )
    values = _with_category_codes(_with_nan(columns, encoding), encoding)
    groups: defaultdict[Hashable, list[PlacedFeature]] = defaultdict(list)
    for placed in encoding.inputs.features:
        if placed.feature.width:
            groups[_kind(placed)].append(placed)
    return [part for group in groups.values() for part in _parts(values, group)]


def _with_nan(columns: Value, encoding: TableEncoding) -> Value:
    """NaN in place of the user's codes for a missing value, and of numbers too large to use."""
    limits = [math.inf if column.kind in _LISTED else LARGEST for column in encoding.columns]
    missing = columns.apply("Abs") > limits
    codes = [codes_for_missing(column, encoding.notation) for column in encoding.columns]
    for one_each in zip_longest(*codes, fillvalue=math.nan):
        missing |= columns.equals(one_each)
    return where(missing, math.nan, columns).titled("The columns, with NaN for each missing value")


def _with_category_codes(values: Value, encoding: TableEncoding) -> Value:
    """A category's value is its place in the column's list, or OTHER."""
    plain, by_place, by_number = [], dict[int, Levels](), dict[int, Levels]()
    for i, column in enumerate(encoding.columns):
        if numbers := numbered_categories(column):
            by_number[i] = numbers
        elif column.kind in _LISTED:
            by_place[i] = range(len(column.categories) if column.kind == "category" else 2)
        else:
            plain.append(i)
    if not (by_place or by_number):
        return values
    parts = [take(values, plain)] if plain else []
    for group in filter(None, (by_place, by_number)):
        x = take(values, group)
        place, is_level = _find(x, list(group.values()))
        parts.append(where(_is_missing(x), x, where(is_level, place.astype(np.float64), OTHER)))
    coded = joined(parts).titled("The same, with each category as its place in a list, or -1")
    return take(coded, np.argsort([*plain, *by_place, *by_number]).tolist())


def _kind(placed: PlacedFeature) -> Hashable:
    """Features that take the same steps have the same kind."""
    own = placed.feature
    if isinstance(own, OneHot):
        return OneHot, bool(own.step), bool(own.period), _are_places(own.levels)
    return type(own).__name__


def _parts(values: Value, group: list[PlacedFeature]) -> Iterator[Part]:
    """The inputs of features of one kind."""
    features = [placed.feature for placed in group]
    kind, columns = type(features[0]), [placed.column for placed in group]
    places = np.concatenate([first + np.arange(own.width) for own, _, first in group])
    if kind in _SPARSE:
        yield Part(_SPARSE[kind](take(values, columns), features), places)
    elif kind in _DENSE:
        x = take(values, np.repeat(columns, [own.width for own in features]).tolist())
        yield Part(_DENSE[kind](x, features).astype(np.float32).titled(f"Inputs: {kind.__name__}"), places)
    else:
        raise ValueError(f"the {kind.__name__} encoding of a column cannot be exported")


def _missing(x: Value, features: Sequence[Missing]) -> Value:
    return _is_missing(x)


def _standardised(x: Value, features: Sequence[Standardised]) -> Value:
    z = (x - [own.center for own in features]) / [own.spread for own in features]
    z = z.clip([own.low for own in features], [own.high for own in features])
    return _or_zero(x, z / (z * z / [own.limit**2 for own in features] + 1).apply("Sqrt"))


def _quantile(x: Value, features: Sequence[Quantile]) -> Value:
    knots, starts, lengths = _table([own.knots for own in features])
    below = Search(x, knots, starts, lengths).titled("Find each number among its quantiles")
    levels = _table([own.levels for own in features])[0]
    above = (below + 1).apply("Min", starts + lengths - 1)
    low, high = Gather(knots, below), Gather(knots, above)
    share = where(high > low, _share(x, low, high), 0)
    level = Gather(levels, below)
    return _or_zero(x, level + share * (Gather(levels, above) - level))


def _ramps(x: Value, features: Sequence[Ramps]) -> Value:
    low = Constant([edge for own in features for edge in own.edges[:-1]], np.float64)
    high = Constant([edge for own in features for edge in own.edges[1:]], np.float64)
    heights = [own.height for own in features for _ in range(own.width)]
    return _or_zero(x, (_share(x, low, high) * 2 - 1) * heights)


def _cycle(x: Value, features: Sequence[Cycle]) -> Value:
    periods = np.repeat([own.period for own in features], 2)
    angle = (_modulo(x, periods) * (2 * math.pi / periods)).astype(np.float32)
    return _or_zero(x, (angle + [0, math.pi / 2] * len(features)).apply("Sin"))  # the sine, then the cosine


def _knots(x: Value, features: Sequence[Knots]) -> Value:
    knots, starts, lengths = _table([own.knots for own in features])
    below = Search(x, knots, starts, lengths - 1).titled("Find each number among its knots")
    upper = _or_zero(x, _share(x, Gather(knots, below), Gather(knots, below + 1))).astype(np.float32)
    upper.titled("The share of the knot above")
    shares = joined([_or_zero(x, 1 - upper), upper]).titled("Inputs: the shares of the knots on both sides")
    return Sparse(shares, joined([below, below + 1]).titled("Their places"), knots.width)


def _one_hot(x: Value, features: Sequence[OneHot]) -> Value:
    if features[0].step:
        x = (x / [own.step for own in features]).apply("Floor")
    if features[0].period:
        x = _modulo(x, [own.period for own in features])
    place, is_level = _find(x, [own.levels for own in features])
    heights = where(is_level, Constant([own.height for own in features], np.float32), 0)
    heights.titled("Inputs: one for each category, or 0 if it is unknown")
    *starts, width = np.cumsum([0, *(own.width for own in features)]).tolist()
    return Sparse(heights, (place + starts).titled("Their places"), width)


#: Each of these takes a column's value once for each of its feature's inputs.
_DENSE: dict[type, Callable[[Value, Any], Value]] = {
    Missing: _missing,
    Standardised: _standardised,
    Quantile: _quantile,
    Ramps: _ramps,
    Cycle: _cycle,
}
_SPARSE: dict[type, Callable[[Value, Any], Value]] = {Knots: _knots, OneHot: _one_hot}


def _find(x: Value, levels: Sequence[Levels]) -> tuple[Value, Value]:
    """Each value's place among its own levels, or any of their places; and whether it is that level."""
    if all(map(_are_places, levels)):
        nearest = _or_zero(x, x).clip(0, [len(own) - 1 for own in levels]).astype(INDEX)
        return nearest, nearest.astype(np.float64).equals(x)
    rising, starts, lengths = _table([np.sort(own) for own in levels])
    below = Search(x, rising, starts, lengths).titled("Find each value among its categories")
    orders = np.concatenate([np.argsort(own) for own in levels])
    is_sorted = all((np.diff(own) > 0).all() for own in levels)
    place = below - starts if is_sorted else Gather(Constant(orders, INDEX), below)
    return place, Gather(rising, below).equals(x)


def _are_places(levels: Levels) -> bool:
    return levels == range(len(levels))


def _table(lists: Sequence[Levels | np.ndarray]) -> tuple[Constant, np.ndarray, np.ndarray]:
    """The lists end to end, with where each starts and its length."""
    lengths = np.array([len(own) for own in lists])
    return Constant(np.concatenate(lists), np.float64), np.cumsum(lengths) - lengths, lengths


def _is_missing(x: Value) -> Value:
    return x.apply("IsNaN", dtype=bool)


def _or_zero(x: Value, inputs: Value) -> Value:
    """A missing value gives 0."""
    return where(_is_missing(x), 0, inputs)


def _share(x: Value, low: Value, high: Value) -> Value:
    """How far `x` is from `low` to `high`, from 0 to 1."""
    return ((x - low) / (high - low)).clip(0, 1)


def _modulo(x: Value, period: ArrayLike) -> Value:
    """As in Python, never negative."""
    return x - (x / period).apply("Floor") * period
