"""Open any source of a table: delimited text, a workbook, Parquet, or data in memory."""

from __future__ import annotations

import datetime
import gzip
import os
import re
import warnings
import zlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlpcore.extras import require
from mlpcore.tables.reading.delimited import read_delimited
from mlpcore.tables.reading.layout import HEAD_ROWS, Expected, find_layout, tidied
from mlpcore.tables.reading.non_data_rows import make_table
from mlpcore.tables.table import Column, Table, TableError, shown, tidy

if TYPE_CHECKING:
    import pandas as pd

_THREE_DECIMALS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")


def open_table(
    source: Any,
    expected: Expected,
    *,
    one_column: bool = False,
    encoding: str | None = None,
    skip_ragged: bool = False,
) -> Table:
    """Read a path, or a DataFrame or what can become one: an array, a dict, or a list of rows.

    A flat list or Series is one row, unless `one_column` is expected. `encoding` is that of a text file.
    """
    if not isinstance(source, str | os.PathLike):
        return _from_frame(_as_frame(source, expected, one_column), "the table")
    path = Path(source).expanduser()
    suffix = path.suffix.lower()
    if suffix in (".xls", ".ods", ".numbers", ".zip", ".json", ".jsonl"):
        raise TableError(f"{path.name}: {suffix} files are not read; use CSV, TSV, .xlsx or .parquet")
    if suffix in (".xlsx", ".xlsm"):
        require("openpyxl", extra="tables")
        sheets = _through_pandas(
            "read_excel", path, sheet_name=None, header=None, dtype=object, na_filter=False
        )
        return _from_workbook(sheets, path.name, expected)
    if suffix in (".parquet", ".pq"):
        return _from_frame(_through_pandas("read_parquet", path), path.name)
    try:
        with gzip.open(path) if suffix == ".gz" else path.open("rb") as stream:
            return read_delimited(stream, path.name, expected, encoding, skip_ragged)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise TableError(f"{path.name} is not a whole gzip file: {error}") from None


def column_of(values: Any, name: str) -> Column:
    """A list, array or Series as a column."""
    if np.ndim(values) != 1:
        raise TableError(
            f"expected a column's name or one answer for each row, but got shape {np.shape(values)}"
        )
    series = require("pandas", extra="tables").Series(values)
    return Column(
        name,
        _cells(series),
        "the answers",
        np.arange(len(series)) + 1,
        series.dtype == "category",
        typed=True,
    )


def _through_pandas(reader: str, path: Path, **options: Any) -> Any:
    read = getattr(require("pandas", extra="tables"), reader)
    with path.open("rb") as stream, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions
        try:
            return read(stream, **options)
        except MemoryError:
            raise
        except Exception as error:  # zip, XML and Thrift parsers each have errors of their own
            what = "empty" if path.stat().st_size == 0 else f"damaged or not a {path.suffix} file ({error})"
            raise TableError(f"{path.name} is {what}") from error


def _from_workbook(sheets: dict[str, pd.DataFrame], source: str, expected: Expected) -> Table:
    """The sheet with the expected columns: the first of several, or the largest if none has them."""
    grids = {name: [list(map(_cell_text, row)) for row in sheet.to_numpy()] for name, sheet in sheets.items()}
    heads = {name: tidied(grid[:HEAD_ROWS]) for name, grid in grids.items()}
    named = {name: max(map(expected.count_in, head)) for name, head in heads.items() if any(map(any, head))}
    if not named:
        raise TableError(f"{source} is empty")
    name = max(named, key=lambda name: (named[name], 0 if named[name] else sheets[name].size))
    layout = find_layout(heads[name], expected)
    body = grids[name][layout.start :]
    cells = [pa.chunked_array([[row[i] for row in body]], pa.string()) for i in range(sheets[name].shape[1])]
    table = make_table(source, layout, cells, np.arange(len(body)) + layout.start + 1)
    if list(named.values()).count(named[name]) > 1:
        return replace(table, notes=(f"{source}: read only the sheet {shown(name)}", *table.notes))
    return table


def _cell_text(value: object) -> str:
    """A typed cell as text that can be read in only one way."""
    if isinstance(value, str):
        return value
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    text = "" if value is None else str(value)
    return f"{text}0" if _THREE_DECIMALS.fullmatch(text) else text  # 1.234 could be taken for 1234


def _as_frame(source: Any, expected: Expected, one_column: bool) -> pd.DataFrame:
    pandas = require("pandas", extra="tables")
    if isinstance(source, pandas.DataFrame):
        return source
    if isinstance(source, pandas.Series):
        is_row = not one_column or source.index.isin(expected.names).any()
        source = source.to_dict() if is_row else source.reset_index(drop=True).to_frame()
    if isinstance(source, Mapping) and all(np.ndim(value) == 0 for value in source.values()):
        source = [source]
    if hasattr(source, "to_pandas"):  # Arrow and Polars
        return source.to_pandas()
    try:
        if isinstance(source, list | tuple | np.ndarray) and len(source) and _is_cell(source[0]):
            source = list(source) if one_column else [list(source)]
        return pandas.DataFrame(source)
    except (TypeError, ValueError) as error:
        raise TableError(
            f"expected a path or a DataFrame, but got {type(source).__name__}: {error}"
        ) from error


def _is_cell(item: object) -> bool:
    return item is None or (np.isscalar(item) and not isinstance(item, np.void))


def _from_frame(frame: pd.DataFrame, source: str) -> Table:
    has_header = list(frame.columns) != list(range(frame.shape[1]))
    if has_header and all(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()
    names = tuple(tidy(str(name)) or f"column {index + 1}" for index, name in enumerate(frame.columns))
    cells = tuple(_cells(series) for _, series in frame.items())
    categorical = frozenset(index for index, dtype in enumerate(frame.dtypes) if dtype == "category")
    return Table(
        source, names, cells, np.arange(len(frame)) + 1, has_header, categorical=categorical, typed=True
    )


def _cells(series: pd.Series) -> pa.ChunkedArray:
    """Numbers, booleans and timestamps stay as they are, and all else becomes text."""
    try:
        cells = pa.chunked_array(pa.array(series, from_pandas=True))
        if pa.types.is_dictionary(cells.type):
            cells = cells.cast(cells.type.value_type)
    except (pa.ArrowException, TypeError, OverflowError, ValueError):  # mixed or unusual objects
        cells = None
    if cells is not None:
        kind = cells.type
        if pa.types.is_string(kind) or pa.types.is_large_string(kind):
            return pc.fill_null(cells, "")
        if pa.types.is_duration(kind):
            return _cells(series.infer_objects().dt.total_seconds())
        if pa.types.is_float16(kind):
            return _cells(series.astype(np.float32))
        kept = (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_timestamp)
        if any(test(kind) for test in kept):
            return cells
    texts = ["" if absent else _cell_text(value) for value, absent in zip(series, series.isna(), strict=True)]
    return pa.chunked_array([texts], pa.string())
