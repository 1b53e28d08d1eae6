"""Combine the partitions' results in a fixed order, so that no sum depends on which task ended first."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pyspark import RDD


_MOST_RESULTS = 64  # merged by the driver or by one task
_MOST_BYTES = 256 << 20


def gather[T](results: RDD[T], merge: Callable[[T, T], T], result_bytes: int) -> T | None:
    """Merge all `results`, if there are any. A tree of tasks does it where they are many or large.

    A ValueError in a task is raised here as it stands: Spark would retry it, and bury it in a Java trace.
    """

    def merged(values: Iterable[T | ValueError]) -> list[T | ValueError]:
        try:
            checked: Iterator[T] = (_raised(value) for value in values)
            first = next(checked, None)
            return [] if first is None else [reduce(merge, checked, first)]
        except ValueError as error:
            return [error]

    fan_in = max(2, min(_MOST_RESULTS, _MOST_BYTES // result_bytes))
    partial = results.mapPartitions(merged)
    while partial.getNumPartitions() > fan_in:
        partial = (
            partial.mapPartitionsWithIndex(lambda index, values: [(index, value) for value in values])
            .partitionBy(math.ceil(partial.getNumPartitions() / fan_in), lambda index: index // fan_in)
            .mapPartitions(lambda pairs: merged(_in_order(pairs)))
        )
    final = merged(partial.collect())
    return _raised(final[0]) if final else None


def _raised[T](value: T | ValueError) -> T:
    if isinstance(value, ValueError):
        raise value
    return value


def _in_order[T](pairs: Iterable[tuple[int, T]]) -> Iterator[T]:
    return (value for _, value in sorted(pairs, key=lambda pair: pair[0]))
