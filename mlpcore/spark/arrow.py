"""On the executors: Arrow columns as checked NumPy rows, and back."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from mlpcore.spark.blocks import common_width
from mlpcore.spark.scaling import Matrix

SPARSE = 0  # the `type` of a sparse vector
_LEAST_DENSITY = 0.05  # sparse vectors that are fuller than this are quicker as dense rows


def read_numbers(column: pa.Array, name: str) -> np.ndarray:
    _refuse_nulls(column, name)
    return _finite(column.to_numpy(), name)


def read_features(column: pa.Array, name: str) -> Matrix:
    """One or more arrays or unwrapped vectors, as a 2-D array or, if they are mostly zeros, a CSR matrix."""
    _refuse_nulls(column, name)
    is_vector = pa.types.is_struct(column.type)
    if is_vector and not pa.types.is_list(column.type[3].type):
        values, lengths = _read_bytes(column.field(3), np.dtype(column.type[3].name), name)
    else:
        lists = column.field(3) if is_vector else column
        values, lengths = read_numbers(lists.flatten(), name), np.diff(lists.offsets.to_numpy())
    sparse = column.field("type").to_numpy() == SPARSE if is_vector else np.zeros(len(column), bool)
    if not sparse.any():
        return values.reshape(len(column), common_width(lengths, name))

    from scipy.sparse import csr_array

    width = common_width(np.where(sparse, column.field("size").fill_null(0).to_numpy(), lengths), name)
    starts = np.concatenate([[0], lengths.cumsum()])
    places = np.arange(len(values)) - np.repeat(starts[:-1], lengths)  # right for the dense vectors
    places[np.repeat(sparse, lengths)] = column.field("indices").flatten().to_numpy()
    matrix = csr_array((values, places, starts), shape=(len(column), width))
    matrix.check_format()
    return matrix if len(values) < _LEAST_DENSITY * len(column) * width else matrix.toarray()


def as_lists(rows: np.ndarray) -> pa.ListArray:
    return pa.ListArray.from_arrays(np.arange(len(rows) + 1, dtype=np.int32) * rows.shape[1], rows.ravel())


def _read_bytes(column: pa.Array, dtype: np.dtype, name: str) -> tuple[np.ndarray, np.ndarray]:
    """All the numbers that `transport.as_bytes` wrote, and how many each row has."""
    _, offsets, content = column.buffers()
    offsets = np.frombuffer(offsets, np.int64 if pa.types.is_large_binary(column.type) else np.int32)
    offsets = offsets[column.offset :][: len(column) + 1]
    values = np.frombuffer(content[offsets[0] : offsets[-1]], dtype.newbyteorder(">")).astype(dtype)
    return _finite(values, name), np.diff(offsets) // dtype.itemsize


def _finite(values: np.ndarray, name: str) -> np.ndarray:
    if not np.isfinite(values).all():
        found = "NaN" if np.isnan(values).any() else f"infinity, or a number too large for {values.dtype}"
        raise ValueError(f"column {name!r} contains {found}: drop those rows, or fill them in")
    return values


def _refuse_nulls(column: pa.Array, name: str) -> None:
    if column.null_count:
        raise ValueError(f"column {name!r} contains nulls: drop those rows, or fill them in")
