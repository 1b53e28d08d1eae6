"""Rows as compact arrays, spread round-robin so that each training partition is a fair sample."""

from __future__ import annotations

import pickle
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from mlpcore.network.rows import is_sparse
from mlpcore.spark.scaling import Matrix, Scaling, fits_float32

_LEAST_CHUNK_BYTES = 1 << 17  # smaller chunks are joined, since each costs every round some time


class Block(NamedTuple):
    X: Matrix  # (n_rows, n_inputs)
    y: np.ndarray  # (n_rows,) float64
    weights: np.ndarray | None  # (n_rows,) above zero

    def take(self, rows: slice | np.ndarray) -> Block:
        return Block(self.X[rows], self.y[rows], None if self.weights is None else self.weights[rows])

    def compress(self) -> Chunk:
        total_weight = float(len(self.y) if self.weights is None else self.weights.sum())
        pickled = pickle.dumps(tuple(self), pickle.HIGHEST_PROTOCOL)
        content = pa.compress(pickled, "lz4", asbytes=True)
        return Chunk(len(self.y), total_weight, is_sparse(self.X), len(pickled), content)


class Chunk(NamedTuple):
    """A block as Spark caches and shuffles it. LZ4 costs less than moving the bytes to and from the JVM."""

    n_rows: int
    total_weight: float
    is_sparse: bool
    n_bytes: int  # when expanded
    content: bytes

    def expand(self) -> Block:
        return Block(*pickle.loads(pa.decompress(self.content, self.n_bytes, "lz4")))


# (training partition, ((source partition, number of the block there), rows))
Addressed = tuple[int, tuple[tuple[int, int], Chunk]]


def unpack(row: Sequence[bytes]) -> Chunk:
    """Give a cached chunk, or raise the error that was cached in its place."""
    chunk = pickle.loads(row[0])
    if isinstance(chunk, ValueError):
        raise chunk
    return chunk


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


def round_robin(source: int, blocks: Iterable[Block], n_partitions: int) -> Iterator[Addressed]:
    """Send the rows of source partition number `source` to each training partition in turn."""
    offset = source
    for index, block in enumerate(blocks):
        for first in range(min(n_partitions, len(block.y))):
            rows = block.take(slice(first, None, n_partitions))
            yield (offset + first) % n_partitions, ((source, index), rows.compress())
        offset += len(block.y)


def arrange(arrivals: Iterable[Addressed]) -> Iterator[Chunk]:
    """A training partition's chunks, in an order that does not depend on arrival, and none of them tiny."""
    group: list[Chunk] = []
    n_bytes = 0
    for _, chunk in sorted((numbered for _, numbered in arrivals), key=lambda numbered: numbered[0]):
        group.append(chunk)
        n_bytes += chunk.n_bytes
        if n_bytes >= _LEAST_CHUNK_BYTES:
            yield _join_chunks(group)
            group, n_bytes = [], 0
    if group:
        yield _join_chunks(group)


def training_rows(chunks: Sequence[Chunk], wanted: np.ndarray, scaling: Scaling) -> Block:
    """The rows of a partition where `wanted` is true, scaled.

    Dense chunks are scaled one at a time, within the processor's cache, straight into their place.
    """
    masks = np.split(wanted, np.cumsum([chunk.n_rows for chunk in chunks[:-1]], dtype=int))
    blocks = (
        chunk.expand().take(slice(None) if mask.all() else np.flatnonzero(mask))
        for chunk, mask in zip(chunks, masks, strict=True)
    )
    if any(chunk.is_sparse for chunk in chunks):
        block = _join(blocks)
        return block._replace(X=scaling.apply(block.X))
    X, start = np.empty((np.count_nonzero(wanted), len(scaling.centre)), np.float32), 0
    targets, weights = [], []
    for block in blocks:
        scaling.apply(block.X, out=X[start : start + len(block.y)])
        start += len(block.y)
        targets.append(block.y)
        weights.append(block.weights)
    return Block(X, np.concatenate(targets), _join_weights(weights))


def _join_chunks(chunks: list[Chunk]) -> Chunk:
    return chunks[0] if len(chunks) == 1 else _join(chunk.expand() for chunk in chunks).compress()


def _join(blocks: Iterable[Block]) -> Block:
    inputs, targets, weights = zip(*blocks, strict=True)
    return Block(_stack(inputs), np.concatenate(targets), _join_weights(weights))


def _join_weights(parts: Sequence[np.ndarray | None]) -> np.ndarray | None:
    present = [part for part in parts if part is not None]
    return np.concatenate(present) if present else None


def _stack(parts: tuple[Matrix, ...]) -> Matrix:
    if not any(map(is_sparse, parts)):
        return np.concatenate(parts)

    from scipy.sparse import csr_array, vstack

    return vstack([csr_array(part) for part in parts], format="csr")
