"""Rows as compact arrays, and the deal that makes each training partition a fair sample of them."""

from __future__ import annotations

import pickle
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from mlpcore.network.rows import is_sparse
from mlpcore.spark.scaling import fits_float32


class Block(NamedTuple):
    X: Any  # (n_rows, n_inputs), unscaled: an array or a CSR matrix
    y: np.ndarray  # (n_rows,) float64
    weights: np.ndarray | None  # (n_rows,) above zero

    def take(self, rows: slice | np.ndarray) -> Block:
        return Block(self.X[rows], self.y[rows], None if self.weights is None else self.weights[rows])

    @property
    def total_weight(self) -> float:
        return float(len(self.y) if self.weights is None else self.weights.sum())

    def __reduce__(self) -> tuple[Any, ...]:
        """Dense rows travel compressed: LZ4 is far faster than the way between Python and the JVM."""
        if is_sparse(self.X):
            return Block, tuple(self)
        packed = pa.compress(np.ascontiguousarray(self.X), "lz4", asbytes=True)
        return _expand, (packed, self.X.shape, self.X.dtype, self.y, self.weights)


def _expand(packed: bytes, shape: tuple[int, int], dtype: np.dtype, *others: Any) -> Block:
    values = pa.decompress(packed, shape[0] * shape[1] * dtype.itemsize, "lz4")
    return Block(np.frombuffer(values, dtype).reshape(shape), *others)


Place = tuple[int, int]  # of a block: its partition, and its turn there


def unpack(row: Sequence[bytes]) -> Block:
    """A block from the cache, or the error that took its place."""
    block = pickle.loads(row[0])
    if isinstance(block, ValueError):
        raise block
    return block


def common_width(widths: np.ndarray, name: str) -> int:
    least, most = int(widths.min()), int(widths.max())
    if least != most:
        raise ValueError(f"column {name!r} is ragged: some rows have {least} values and others {most}")
    if not most:
        raise ValueError(f"column {name!r} has rows with no values")
    return most


def compact(X: Any) -> Any:
    """Dense rows in the smallest type that keeps their detail: each round reads them from Spark's cache."""
    if is_sparse(X):
        return X
    low, high = X.min(axis=0).astype(np.float64), X.max(axis=0).astype(np.float64)
    if low.min() >= 0 and high.max() <= 255 and np.array_equal(small := X.astype(np.uint8), X):
        return small
    return X.astype(np.float32, copy=False) if fits_float32(np.maximum(-low, high), high - low) else X


def deal(partition: int, blocks: Iterable[Block], n_hands: int) -> Iterator[tuple[int, tuple[Place, Block]]]:
    """Deal a partition's rows out in turn, like cards."""
    dealt = partition
    for turn, block in enumerate(blocks):
        for first in range(min(n_hands, len(block.y))):
            yield (dealt + first) % n_hands, ((partition, turn), block.take(slice(first, None, n_hands)))
        dealt += len(block.y)


def collect_hand(cards: Iterable[tuple[int, tuple[Place, Block]]]) -> Iterator[Block]:
    """All that was dealt to one hand as one block, whatever the order in which it arrived."""
    blocks = [block for _, (_, block) in sorted(cards, key=lambda card: card[1][0])]
    if not blocks:
        return
    inputs, targets, weights = zip(*blocks, strict=True)
    yield Block(
        _stack(inputs), np.concatenate(targets), None if weights[0] is None else np.concatenate(weights)
    )


def _stack(parts: tuple[Any, ...]) -> Any:
    if not any(map(is_sparse, parts)):
        return np.concatenate(parts)

    from scipy.sparse import csr_array, vstack

    return vstack([csr_array(part) for part in parts], format="csr")
