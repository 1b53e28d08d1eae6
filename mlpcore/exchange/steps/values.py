"""The few operations that every export is made of. Each format says once how it writes each of them.

A `Value` is a vector that one row gives rise to. Arithmetic on values builds more of them, and reads as in
NumPy: numbers and arrays become constants of the other operand's type, and a width of 1 is broadcast.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

INDEX = np.dtype(np.int32)

_serials = itertools.count()


class Value:
    """`width` numbers of one type, computed from `operands`. Its class says how."""

    def __init__(self, dtype: DTypeLike, width: int, *operands: Value) -> None:
        self.dtype, self.width, self.operands = np.dtype(dtype), width, operands
        self.title = ""
        self.serial = next(_serials)  # higher than that of any operand

    def titled(self, title: str) -> Value:
        """Mark it as a step of its own. C computes such a step once, under a comment with this title."""
        self.title = title
        return self

    def apply(self, operator: str, *others: Value | ArrayLike, dtype: DTypeLike | None = None) -> Value:
        return Elementwise(operator, dtype or self.dtype, self, *(_value(x, self.dtype) for x in others))

    def astype(self, dtype: DTypeLike) -> Value:
        return self if self.dtype == dtype else self.apply("Cast", dtype=dtype)

    def clip(self, low: ArrayLike, high: ArrayLike) -> Value:
        return self.apply("Max", low).apply("Min", high)

    def equals(self, other: Value | ArrayLike) -> Value:
        return self.apply("Equal", other, dtype=bool)

    def __add__(self, other: Value | ArrayLike) -> Value:
        return self.apply("Add", other)

    def __sub__(self, other: Value | ArrayLike) -> Value:
        return self.apply("Sub", other)

    def __rsub__(self, other: float) -> Value:
        return _value(other, self.dtype) - self

    def __mul__(self, other: Value | ArrayLike) -> Value:
        return self.apply("Mul", other)

    def __truediv__(self, other: Value | ArrayLike) -> Value:
        return self.apply("Div", other)

    def __and__(self, other: Value) -> Value:
        return self.apply("And", other)

    def __or__(self, other: Value) -> Value:
        return self.apply("Or", other)

    def __lt__(self, other: Value | ArrayLike) -> Value:
        return self.apply("Less", other, dtype=bool)

    def __le__(self, other: Value | ArrayLike) -> Value:
        return self.apply("LessOrEqual", other, dtype=bool)

    def __gt__(self, other: Value | ArrayLike) -> Value:
        return self.apply("Greater", other, dtype=bool)

    def __ge__(self, other: Value | ArrayLike) -> Value:
        return self.apply("GreaterOrEqual", other, dtype=bool)


class Input(Value):
    """The row that the caller gives."""


class Constant(Value):
    """The same for every row."""

    def __init__(self, numbers: ArrayLike, dtype: DTypeLike) -> None:
        self.array = np.asarray(numbers, dtype)
        super().__init__(dtype, self.array.size)


class Elementwise(Value):
    """The ONNX operator of this name, or C's Fma, applied at each place."""

    def __init__(self, operator: str, dtype: DTypeLike, *operands: Value) -> None:
        super().__init__(dtype, max(operand.width for operand in operands), *operands)
        self.operator = operator


class Reduction(Value):
    """One number from all of a vector's: ReduceMin, ReduceMax, ReduceSum, or ArgMax for the first largest."""

    def __init__(self, operator: str, source: Value) -> None:
        super().__init__(INDEX if operator == "ArgMax" else source.dtype, 1, source)
        self.operator = operator


class Gather(Value):
    """`source[places]`, where one of the two is a constant."""

    def __init__(self, source: Value, places: Value) -> None:
        super().__init__(source.dtype, places.width, source, places)


class Concat(Value):
    def __init__(self, *parts: Value) -> None:
        super().__init__(parts[0].dtype, sum(part.width for part in parts), *parts)


class Search(Value):
    """For each `x[i]`, the place in `table` of the last entry at or below it, or else `starts[i]`.

    It is sought among the `lengths[i]` rising entries from `starts[i]`.
    """

    def __init__(self, x: Value, table: Constant, starts: ArrayLike, lengths: ArrayLike) -> None:
        self.table, self.starts, self.lengths = table, Constant(starts, INDEX), Constant(lengths, INDEX)
        super().__init__(INDEX, x.width, x)


class Sparse(Value):
    """A vector of zeros but for `values` at distinct `places`. Only a `Layer` takes one."""

    def __init__(self, values: Value, places: Value, width: int) -> None:
        super().__init__(values.dtype, width, values, places)

    def astype(self, dtype: DTypeLike) -> Value:
        values, places = self.operands
        return self if self.dtype == dtype else Sparse(values.astype(dtype), places, self.width)


class Layer(Value):
    """`bias + sum(x @ weights for x, weights in terms)`.

    The weights have the type of x, or are int8. Then x is either floats that are nearly all zero, or levels
    from 0 to 255, whose sums are exact in int32. Levels are int16: GCC takes twice as long over bytes.
    """

    def __init__(self, terms: Sequence[tuple[Value, np.ndarray]], bias: np.ndarray | None) -> None:
        inputs, self.weights = zip(*terms, strict=True)
        self.bias = bias
        super().__init__(
            np.int32 if inputs[0].dtype == np.int16 else inputs[0].dtype, self.weights[0].shape[1], *inputs
        )


class Activation(Value):
    """One of `mlpcore.network.activations`, by its name."""

    def __init__(self, name: str, sums: Value) -> None:
        super().__init__(sums.dtype, sums.width, sums)
        self.name = name


def where(condition: Value, chosen: Value | float, otherwise: Value | float) -> Value:
    """As in NumPy. Two plain numbers give an index."""
    dtype = next((x.dtype for x in (chosen, otherwise) if isinstance(x, Value)), INDEX)
    return Elementwise("Where", dtype, condition, _value(chosen, dtype), _value(otherwise, dtype))


def take(source: Value, places: Iterable[int]) -> Value:
    places = list(places)
    if isinstance(source, Gather) and isinstance(earlier := source.operands[1], Constant):
        return take(source.operands[0], earlier.array[places].tolist())
    return source if places == list(range(source.width)) else Gather(source, Constant(places, INDEX))


def joined(parts: Sequence[Value]) -> Value:
    return Concat(*parts) if len(parts) > 1 else parts[0]


def in_order(*results: Value) -> list[Value]:
    """All that these values are made from, and they themselves, in the order in which they were made."""
    found, waiting = set(results), list(results)
    while waiting:
        new = set(waiting.pop().operands) - found
        found |= new
        waiting += new
    return sorted(found, key=lambda value: value.serial)


def _value(operand: Value | ArrayLike, dtype: DTypeLike) -> Value:
    return operand if isinstance(operand, Value) else Constant(operand, dtype)
