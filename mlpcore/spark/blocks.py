"""Rows as compact arrays, spread round-robin so that each training partition is a fair sample."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from mlpcore.network.rows import is_sparse
from mlpcore.spark.scaling import Matrix, fits_float32


class Block(NamedTuple):
    X: Matrix  # (n_rows, n_inputs), unscaled
    y: np.ndarray  # (n_rows,) float64
    weights: np.ndarray | None  # (n_rows,) above zero

    def take(self, rows: slice | np.ndarray) -> Block:
        return Block(self.X[rows], self.y[rows], None if self.weights is None else self.weights[rows])

    @property
    def total_weight(self) -> float:
        return float(len(self.y) if self.weights is None else self.weights.sum())

    def __reduce__(self) -> tuple[Callable[..., Block], tuple[object, ...]]:
        """Compress dense rows: LZ4 costs far less than moving the bytes between Python and the JVM."""
        if is_sparse(self.X):
            return Block, tuple(self)
        packed = pa.compress(np.ascontiguousarray(self.X), "lz4", asbytes=True)
        return _expand, (packed, self.X.shape, self.X.dtype, self.y, self.weights)


def _expand(
    packed: bytes, shape: tuple[int, int], dtype: np.dtype, y: np.ndarray, weights: np.ndarray | None
) -> Block:
    values = pa.decompress(packed, shape[0] * shape[1] * dtype.itemsize, "lz4")
    return Block(np.frombuffer(values, dtype).reshape(shape), y, weights)


# (training partition, ((source partition, number of the block there), rows))
Chunk = tuple[int, tuple[tuple[int, int], Block]]


def unpack(row: Sequence[bytes]) -> Block:
    """Give a cached block, or raise the error that was cached in its place."""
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


def compact(X: Matrix) -> Matrix:
    """Dense rows in the smallest type that keeps their detail: each round reads them from Spark's cache."""
    if is_sparse(X):
        return X
    low, high = X.min(axis=0).astype(np.float64), X.max(axis=0).astype(np.float64)
    if low.min() >= 0 and high.max() <= 255 and np.array_equal(small := X.astype(np.uint8), X):
        return small
    return X.astype(np.float32, copy=False) if fits_float32(np.maximum(-low, high), high - low) else X


def round_robin(source: int, blocks: Iterable[Block], n_partitions: int) -> Iterator[Chunk]:
    """Send the rows of source partition number `source` to each training partition in turn."""
    offset = source
    for index, block in enumerate(blocks):
        for first in range(min(n_partitions, len(block.y))):
            rows = block.take(slice(first, None, n_partitions))
            yield (offset + first) % n_partitions, ((source, index), rows)
        offset += len(block.y)


def join_chunks(chunks: Iterable[Chunk]) -> Iterator[Block]:
    """Join a training partition's chunks into one block, in an order that does not depend on arrival."""
    blocks = [block for _, (_, block) in sorted(chunks, key=lambda chunk: chunk[1][0])]
    if not blocks:
        return
    inputs, targets, weights = zip(*blocks, strict=True)
    yield Block(
        _stack(inputs), np.concatenate(targets), None if weights[0] is None else np.concatenate(weights)
    )


def _stack(parts: tuple[Matrix, ...]) -> Matrix:
    if not any(map(is_sparse, parts)):
        return np.concatenate(parts)

    from scipy.sparse import csr_array, vstack

    return vstack([csr_array(part) for part in parts], format="csr")
