"""The one source of rows: any array, handed to the engine in place or converted a chunk at a time."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from mlpcore.base.checks import check_int, check_number
from mlpcore.base.sparse import SparseRows
from mlpcore.engine import READABLE, Piece

MOST_ROWS = 2**32 - 1
CHUNK_VALUES = 1 << 21  # 8 MB of float32
_WORTH_REORDERING = 64 << 20  # bytes

#: (all rows, indices, seed, threads) -> the rows at those indices, altered
Augment = Callable[[np.ndarray, np.ndarray, int, int], np.ndarray]


def as_numbers(name: str, values: Any) -> np.ndarray:
    """An array of real numbers, without a copy if `values` already is one."""
    if hasattr(values, "_mask") and np.ma.is_masked(values):
        raise ValueError(f"{name} has masked values: fill them in or drop their rows")
    try:
        array = np.asarray(values.toarray() if is_sparse(values) else _unframed(values))
        if array.dtype == object and not any(isinstance(value, (str, bytes)) for value in array.flat):
            array = array.astype(np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{name} must be numbers in rows of equal length: {error}") from None
    if array.dtype.kind not in "biuf":
        found = "text" if array.dtype.kind in "OUST" else array.dtype
        raise ValueError(
            f"{name} must be real numbers, not {found}; mlpcore.fit takes tables and label names"
        )
    return array


def _unframed(values: Any) -> Any:
    """NumPy would turn a DataFrame that mixes bools or nullable columns with floats into Python objects."""
    dtypes = set(values.dtypes) if hasattr(values, "iloc") and values.ndim == 2 else set()
    if not dtypes or any(dtype.kind not in "biuf" for dtype in dtypes):
        return values
    if all(isinstance(dtype, np.dtype) for dtype in dtypes):
        return values.to_numpy(np.result_type(*dtypes))
    return values.to_numpy(np.float64, na_value=np.nan)


def is_sparse(values: object) -> bool:
    return hasattr(type(values), "tocsr")


def _mean_nonzeros(matrix: Any) -> float:
    """At least 1, since 0 stands for dense rows."""
    return max(1.0, matrix.tocsr().indptr[-1] / max(matrix.shape[0], 1))


class Rows:
    """Rows of input, to pass wherever `X` is taken. Plain arrays need no wrapping.

    `scale` multiplies each value. `expand` turns some rows of `X` into the `width` values a row that the
    network takes. `augment(X, indices, seed, threads)` replaces the rows at `indices` during training only;
    its result must depend on nothing but those rows, the indices and the seed.

    `expand` may give sparse rows. For sparse rows, `ramps` lists runs of columns as (first, count), each of
    which interpolates between the knots of one number. A step on one knot then moves its neighbours too.
    """

    def __init__(
        self,
        X: Any,
        scale: float = 1.0,
        *,
        augment: Augment | None = None,
        expand: Callable[[np.ndarray], Any] | None = None,
        width: int | None = None,
        ramps: Sequence[tuple[int, int]] = (),
        name: str = "X",
    ) -> None:
        self.name, self.augment, self.expand = name, augment, expand
        self.scale = check_number("scale", scale, positive=True)
        self.sparse = is_sparse(X)
        self.values: Any = X.tocsr() if self.sparse else as_numbers(name, X)
        self.shape: tuple[int, ...] = self.values.shape
        if not self.shape:
            raise ValueError(f"{name} must be an array, not one number")
        if self.shape[0] > MOST_ROWS:
            raise ValueError(f"{name} has {self.shape[0]:,} rows; the limit is {MOST_ROWS:,}")
        if self.sparse and (augment or expand):
            raise ValueError("sparse rows cannot be augmented or expanded")
        self.width = check_int("width", width, 1) if expand else math.prod(self.shape[1:])
        self.nonzeros = 0.0  # in a sparse row, on average
        self._whole: Piece | None = None
        if self.sparse:
            if len(self.shape) == 1:
                self.values = X.reshape(1, -1).tocsr()
                self.shape, self.width = self.values.shape, self.values.shape[1]
            self._whole = self._sparse_piece(self.values)
            self.nonzeros = _mean_nonzeros(self.values)
        elif not expand:
            self._whole = self._in_place()
        elif len(self) and not augment and is_sparse(sample := expand(self.values[:: len(self) // 64 + 1])):
            self.sparse, self.nonzeros = True, _mean_nonzeros(sample)
        self.ramps = self._checked_ramps(ramps) if len(ramps) else []

    def __len__(self) -> int:
        return self.shape[0]

    def _in_place(self) -> Piece | None:
        """All rows as the engine can read them, or None if that would take a large copy."""
        values = self.values
        readable = values.dtype in READABLE and values.flags.aligned
        if values.size <= CHUNK_VALUES and not (readable and values.flags.c_contiguous):
            return Piece(self._readable(values, len(self)), self.scale)
        if readable and (values.ndim <= 2 or values[0].flags.c_contiguous):
            return Piece(values.reshape(len(self), self.width), self.scale)
        return None

    def _readable(self, values: np.ndarray, n_rows: int) -> np.ndarray:
        if values.size != n_rows * self.width:
            raise ValueError(f"expected {n_rows} rows of {self.width} values, not shape {values.shape}")
        dtype = values.dtype if values.dtype in READABLE else "float32" if values.itemsize <= 2 else "float64"
        with np.errstate(over="ignore"):
            return np.require(values, dtype, ["C", "A"]).reshape(n_rows, self.width)

    def _sparse_piece(self, matrix: SparseRows, origin: int = 0) -> Piece:
        """The engine trusts the indices, so they are checked here."""
        entries, columns = as_numbers(self.name, matrix.data), matrix.indices
        starts = np.array(matrix.indptr, np.int64)
        sound = (
            starts.shape == (matrix.shape[0] + 1,) and starts[0] == 0 and (starts[1:] >= starts[:-1]).all()
        )
        sound = sound and starts[-1] <= min(entries.size, columns.size)
        if not sound or (columns.size and not 0 <= columns.min() <= columns.max() < self.width):
            raise ValueError(f"{self.name} is a damaged sparse matrix: its indices do not fit its shape")
        entries = np.require(entries, entries.dtype if entries.dtype in READABLE else "float64", ["C", "A"])
        return Piece(entries, self.scale, None, origin, starts, np.require(columns, np.int32, ["C", "A"]))

    def _checked_ramps(self, ramps: Sequence[tuple[int, int]]) -> list[tuple[int, int]]:
        checked, end = [], 0
        for first, count in ramps:
            first = check_int("the first column of a ramp group", first, end, self.width - 1)
            end = first + check_int("the size of a ramp group", count, 1, self.width - first)
            checked.append((first, end - first))
        if checked and len(self) and not self.sparse:
            raise ValueError("ramps need sparse rows")
        return checked

    def for_shuffling(self) -> Rows:
        """Copy column-major data, such as a DataFrame's: each value of a shuffled row misses the cache."""
        if self.sparse or self.augment or self.expand or self.values.nbytes > _WORTH_REORDERING:
            return self
        return Rows(np.ascontiguousarray(self.values), self.scale, name=self.name)

    def detached(self) -> Rows:
        """Rows that no later call can rearrange. SciPy sorts, merges and prunes a sparse matrix in place."""
        return (
            Rows(self.values.copy(), self.scale, ramps=self.ramps, name=self.name)
            if is_sparse(self.values)
            else self
        )

    def chunk_rows(self, unit: int, *, training: bool = False) -> int:
        """How many rows to ask `piece` for at once: a multiple of `unit`, or else any number."""
        if self._whole and not (training and self.augment):
            return MOST_ROWS
        return max(1, self._rows_in_chunk() // unit) * unit

    def _rows_in_chunk(self) -> int:
        return max(1, int(CHUNK_VALUES // max(2 * self.nonzeros or self.width, 1)))

    def piece(
        self, order: np.ndarray | None, first: int, end: int, seed: int | None = None, threads: int = 1
    ) -> Piece:
        """At least positions `first` to `end` of a pass in this order. A `seed` asks for augmentation."""
        augment = None if seed is None else self.augment
        if self._whole and not augment:
            return self._whole if order is None else self._whole._replace(order=order)
        wanted: Any = slice(first, end) if order is None else order[first:end].astype(np.int64)
        values = augment(self.values, wanted, seed or 0, threads) if augment else self.values[wanted]
        if self.sparse and self.expand:
            return self._expanded_piece(self.expand(values), first, end)
        values = as_numbers(self.name, self.expand(values) if self.expand else values)
        piece = Piece(self._readable(values, end - first), self.scale, origin=first)
        if augment and values.dtype.kind == "f" and not np.isfinite(values).all():
            self.check_finite("float64")
            raise ValueError("augment returned NaN or infinity")
        return piece

    def _expanded_piece(self, matrix: SparseRows, first: int, end: int) -> Piece:
        if not is_sparse(matrix) or matrix.shape != (end - first, self.width):
            raise ValueError(f"expected {end - first} sparse rows of {self.width} values from expand")
        piece = self._sparse_piece(matrix.tocsr(), first)
        self._check_entries(piece, "float32")
        return piece

    def chunks(self) -> Iterator[tuple[int, np.ndarray]]:
        """(first row, values) for each chunk of dense rows, unscaled."""
        step = self._rows_in_chunk()
        for first in range(0, len(self), step):
            end = min(first + step, len(self))
            piece = self.piece(None, first, end)
            yield first, piece.values[first - piece.origin : end - piece.origin]

    def check_finite(self, dtype: str) -> None:
        """Name the first value that is not finite in this precision."""
        if self.sparse:  # expanded ones are checked as they are made
            if self._whole:
                self._check_entries(self._whole, dtype)
            return
        largest = self._largest(dtype)
        for first, values in self.chunks():
            if values.size and not -largest <= float(values.min()) <= float(values.max()) <= largest:
                row, column = divmod(int(np.argmin(np.abs(values, dtype=np.float64) <= largest)), self.width)
                raise self._not_finite(values[row, column], first + row, column, dtype)

    def _largest(self, dtype: str) -> float:
        return float(np.finfo(dtype).max) / max(self.scale, 1)

    def _check_entries(self, piece: Piece, dtype: str) -> None:
        assert piece.starts is not None and piece.columns is not None
        entries, largest = piece.values[: piece.starts[-1]], self._largest(dtype)
        if entries.size and not -largest <= float(entries.min()) <= float(entries.max()) <= largest:
            entry = np.argmin(np.abs(entries, dtype=np.float64) <= largest)
            row = piece.origin + int(np.searchsorted(piece.starts, entry, side="right")) - 1
            raise self._not_finite(entries[entry], row, piece.columns[entry], dtype)

    def _not_finite(self, value: float, row: int, column: int, dtype: str) -> ValueError:
        found = "NaN" if math.isnan(value) else "infinity" if math.isinf(value) else f"{value:g}"
        reason = f", which is too large for {dtype}" if math.isfinite(value) else ""
        return ValueError(f"{self.name} contains {found} at row {row}, column {column}{reason}")


def input_rows(X: Any, n_inputs: int, dtype: str, name: str = "X") -> Rows:
    """Rows that fit the network. Dense values are checked as the engine reads them."""
    rows = X if isinstance(X, Rows) else Rows(X, name=name)
    if rows.width != n_inputs:
        if len(rows.shape) == 1:
            raise ValueError(f"{name} must be rows of {n_inputs} values, not shape {rows.shape}")
        raise ValueError(
            f"the network takes {n_inputs} inputs, but {name} has {rows.width} a row (shape {rows.shape})"
        )
    if rows.sparse:
        rows.check_finite(dtype)
    return rows
