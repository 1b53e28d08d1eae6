"""Decide which values a C function stores, and in which of its arrays. An array is reused once it is free."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from mlpcore.exchange.c.kernels import padded
from mlpcore.exchange.c.text import TYPES
from mlpcore.exchange.steps import values
from mlpcore.exchange.steps.values import Value


@dataclass(eq=False)
class Array:
    """One on the stack."""

    name: str
    dtype: np.dtype
    size: int


class Memory:
    """`stored` has the values that are stored, in order. Any other is computed in each loop that uses it."""

    def __init__(self, result: Value) -> None:
        everything = values.in_order(result)
        needed = {own for value in everything for own in _stored_for(value)}
        self.stored = [value for value in everything if value in needed and not _is_given(value)]
        self.arrays: list[Array] = []
        self.homes: dict[Value, Array] = {}
        self._is_stored = set(self.stored)
        reads = {value: self._reads(value) for value in self.stored}
        last_reader = {source: value for value in self.stored for source in reads[value]}
        for source in [result] if result in self._is_stored else self._reads(result):
            last_reader.pop(source, None)
        free: list[Array] = []
        for value in self.stored:
            ending = [source for source in reads[value] if last_reader.get(source) is value]
            replaced = [source for source in ending if reads[value][source] and source.dtype == value.dtype]
            home = self.homes[replaced[0]] if replaced else self._find_room(value, free)
            home.size = max(home.size, room(value))
            self.homes[value] = home
            free += (self.homes[source] for source in ending if self.homes[source] is not home)

    @property
    def n_bytes(self) -> int:
        return sum(array.size * array.dtype.itemsize for array in self.arrays)

    def _reads(self, value: Value) -> dict[Value, bool]:
        """The stored values that it is computed from, and whether each is read only at the place written."""
        found: dict[Value, bool] = {}
        waiting = [(value, True)]
        while waiting:
            reader, in_step = waiting.pop()
            for position, operand in enumerate(reader.operands):
                aligned = in_step and _reads_in_step(reader, position) and operand.width == value.width
                if operand in self._is_stored:
                    found[operand] = aligned and found.get(operand, True)
                else:
                    waiting.append((operand, aligned))
        return found

    def _find_room(self, value: Value, free: list[Array]) -> Array:
        """The free array that has to grow least, and then the smallest; or else a new one."""
        suited = [array for array in free if array.dtype == value.dtype]
        if suited:
            free.remove(best := min(suited, key=lambda array: (max(room(value) - array.size, 0), array.size)))
            return best
        number = 1 + sum(array.dtype == value.dtype for array in self.arrays)
        self.arrays.append(Array(f"{TYPES[value.dtype].removesuffix('_t')}s_{number}", value.dtype, 0))
        return self.arrays[-1]


def room(value: Value) -> int:
    """How many numbers are written for it."""
    if isinstance(value, values.Activation):
        return room(value.operands[0])
    return padded(value.width) if isinstance(value, values.Layer) else value.width


def _is_given(value: Value) -> bool:
    return isinstance(value, values.Input | values.Constant | values.Sparse)


def _stored_for(value: Value) -> tuple[Value, ...]:
    """Which of a value and its operands must be stored."""
    match value:
        case values.Layer() | values.Sparse():
            return value, *value.operands
        case values.Elementwise() | values.Gather():
            source = value.operands[:1] if isinstance(value, values.Gather) else ()
            return (value, *source) if value.title else source
    return (value,)


def _reads_in_step(value: Value, position: int) -> bool:
    """Whether the value's number at each place needs only this operand's at the same place."""
    if isinstance(value, values.Gather):
        return position == 1
    return isinstance(value, values.Elementwise | values.Activation | values.Search)
