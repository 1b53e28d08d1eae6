"""Read a table that has types: a DataFrame, an Arrow table, an array, a dict or a list of rows."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike

from mlpcore.extras import require
from mlpcore.tables.reading.layout import Expected
from mlpcore.tables.reading.plain import IN_MEMORY, as_record, cell_text
from mlpcore.tables.table import Column, Table, TableError, tidy

if TYPE_CHECKING:
    import pandas as pd

_KEPT_TYPES = (
    pa.types.is_integer,
    pa.types.is_floating,
    pa.types.is_boolean,
    pa.types.is_timestamp,
    pa.types.is_duration,
)


def read_in_memory(source: object, expected: Expected, one_column: bool) -> Table:
    """A flat list or Series is one row, unless `one_column` is expected."""
    if hasattr(source, "to_arrow"):  # Polars, whose own way to pandas turns integers beside a gap into floats
        source = source.to_arrow()
    if isinstance(source, pa.Table | pa.RecordBatch):
        return from_arrow(source, IN_MEMORY, expected)
    return _from_frame(_as_frame(source, expected, one_column), IN_MEMORY, expected)


def column_of(values: ArrayLike, name: str) -> Column:
    """A list, array or Series as a column."""
    if np.ndim(values) != 1:
        raise TableError(
            f"expected a column's name or one answer for each row, but got shape {np.shape(values)}"
        )
    series = require("pandas", extra="tables").Series(_exact(values))
    rows = np.arange(len(series)) + 1
    categorical, cells = _is_categorical(series.dtype), _cells(series)
    return Column(name, cells, "the answers", rows, categorical, typed=True, originals=_originals(series))


def from_arrow(data: pa.Table | pa.RecordBatch, source: str, expected: Expected) -> Table:
    """Arrow's columns. They pass through pandas, which knows the index and names that it saved with them."""
    table = _from_frame(_to_pandas(data), source, expected)
    # Parquet stores a Categorical of numbers as plain numbers, with a remark for pandas.
    remarks = (data.schema.pandas_metadata or {}).get("columns", ())
    declared = {tidy(str(column["name"])) for column in remarks if column["pandas_type"] == "categorical"}
    places = {index for index, name in enumerate(table.names) if name in declared}
    return replace(table, categorical=table.categorical | places)


def _to_pandas(data: pa.Table | pa.RecordBatch | pa.Array | pa.ChunkedArray) -> pd.DataFrame | pd.Series:
    """NumPy's integers have no gaps, so by default pandas would make floats of them."""
    pandas = require("pandas", extra="tables")
    return data.to_pandas(
        types_mapper=lambda kind: pandas.ArrowDtype(kind) if pa.types.is_integer(kind) else None
    )


def _exact(values: Any) -> Any:
    """A column in a form from which pandas will not make floats of integers."""
    if hasattr(values, "to_arrow"):
        values = values.to_arrow()
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return _to_pandas(values)
    return np.fromiter(values, object, len(values)) if isinstance(values, list | tuple) else values


def _as_frame(source: Any, expected: Expected, one_column: bool) -> pd.DataFrame:
    pandas = require("pandas", extra="tables")
    if isinstance(source, pandas.DataFrame):
        return source
    if isinstance(source, pandas.Series):
        is_row = not one_column or source.index.isin(expected.names).any()
        source = source.to_dict() if is_row else source.reset_index(drop=True).to_frame()
    if hasattr(source, "to_pandas"):
        return source.to_pandas()
    try:
        source = list(source) if isinstance(source, Iterator) else as_record(source)
        if isinstance(source, Mapping):
            columns = {name: _exact(values) for name, values in source.items()}
            is_row = all(
                np.ndim(values) == 0 and not isinstance(values, Mapping) for values in columns.values()
            )
            source = [columns] if is_row else columns
        if isinstance(source, list | tuple | np.ndarray) and len(source) and _is_cell(source[0]):
            source = list(source) if one_column else [list(source)]
        has_no_types = isinstance(source, list | tuple) and not all(hasattr(row, "dtype") for row in source)
        return pandas.DataFrame(source, dtype=object if has_no_types else None)
    except (TypeError, ValueError) as error:
        raise TableError(
            f"expected a path or a DataFrame, but got {type(source).__name__}: {error}"
        ) from error


def _is_cell(item: object) -> bool:
    return item is None or (np.isscalar(item) and not isinstance(item, np.void))


def _from_frame(frame: pd.DataFrame, source: str, expected: Expected) -> Table:
    if frame.columns.nlevels > 1:  # such as yfinance's: the price above the ticker
        levels = map(frame.columns.get_level_values, range(frame.columns.nlevels))
        named = (level for level in levels if level.is_unique and expected.count_in(list(map(str, level))))
        frame = frame.set_axis(next(named, frame.columns), axis="columns")
    has_header = list(frame.columns) != list(range(frame.shape[1]))
    if has_header and all(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()
    names = tuple(tidy(str(name)) or f"column {index + 1}" for index, name in enumerate(frame.columns))
    cells = tuple(_cells(series) for _, series in frame.items())
    categorical = frozenset(index for index, dtype in enumerate(frame.dtypes) if _is_categorical(dtype))
    rows = np.arange(len(frame)) + 1
    originals = {index: _originals(series) for index, (_, series) in enumerate(frame.items())}
    return Table(
        source, names, cells, rows, has_header, categorical=categorical, typed=True, originals=originals
    )


def _is_categorical(dtype: object) -> bool:
    return dtype == "category" or isinstance(getattr(dtype, "pyarrow_dtype", None), pa.DictionaryType)


def _originals(series: pd.Series) -> np.ndarray | None:
    """A column's Python objects, without a copy. Mixed types and huge integers reach Arrow only as text."""
    values = series.cat.categories if series.dtype == "category" else series
    return values.to_numpy() if values.dtype == object else None


def _is_mixed(series: pd.Series) -> bool:
    """Among timestamps, Arrow would take a number for microseconds, and give all the first one's zone."""
    values = series.dropna() if series.dtype == object else ()
    return len({(type(value), str(getattr(value, "tzinfo", None))) for value in values}) > 1


def _cells(series: pd.Series) -> pa.ChunkedArray:
    """Numbers, booleans, timestamps and durations stay as they are, and all else becomes text."""
    try:
        cells = pa.chunked_array(pa.array(series, from_pandas=True))
        if pa.types.is_dictionary(cells.type):
            cells = cells.cast(cells.type.value_type)
    except pa.ArrowException, TypeError, OverflowError, ValueError:  # mixed or unusual objects
        cells = None
    if cells is not None and not (pa.types.is_temporal(cells.type) and _is_mixed(series)):
        if pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type):
            return pc.fill_null(cells, "")
        if pa.types.is_float16(cells.type):
            return _cells(series.astype(np.float32))
        if any(test(cells.type) for test in _KEPT_TYPES):
            return cells
    texts = ["" if absent else cell_text(value) for value, absent in zip(series, series.isna(), strict=True)]
    return pa.chunked_array([texts], pa.string())
