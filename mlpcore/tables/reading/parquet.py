"""Read a Parquet file, or a folder of parts as Spark, Dask and pandas write them."""

from __future__ import annotations

import io
import math
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO
from urllib.parse import unquote

import pyarrow as pa

from mlpcore.base.parquet_parts import data_files, is_part
from mlpcore.tables.reading.in_memory import from_arrow
from mlpcore.tables.reading.layout import Expected
from mlpcore.tables.table import Table, TableError, listed, shown, tidy

_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_BUFFER_BYTES = 1 << 16  # for each column: without a buffer, Arrow reads a whole row group
_DAMAGE = (pa.ArrowInvalid, pa.ArrowNotImplementedError, OSError)


def read_parquet(stream: IO[bytes], source: str, expected: Expected, n_rows: float) -> Iterator[Table]:
    """The table in even pieces of at most `n_rows`."""
    import pyarrow.parquet  # slow to import, and most tables are text

    is_plain_file = isinstance(stream, io.BufferedReader) and stream.seekable()
    if n_rows == math.inf or not is_plain_file or not stream.seek(0, io.SEEK_END):
        yield from_arrow(_read_part(stream.read(), source), source, expected)
        return
    try:
        file = pyarrow.parquet.ParquetFile(stream, buffer_size=_BUFFER_BYTES, pre_buffer=False)
        total, done = file.metadata.num_rows, 0
        # pandas saves a range index as its ends alone, so only the whole table has it.
        indexes = (file.schema_arrow.pandas_metadata or {}).get("index_columns", ())
        if total <= n_rows or any(isinstance(own, dict) and own["name"] is not None for own in indexes):
            batches = [file.read()]
        else:
            batches = file.iter_batches(math.ceil(total / math.ceil(total / n_rows)))
        for batch in batches:
            table = from_arrow(batch, source, expected)
            yield replace(table, rows=table.rows + done)
            done += len(table)
    except _DAMAGE as error:
        raise _damaged(source, error) from error


def read_parquet_parts(folder: Path, expected: Expected) -> Table:
    """The parts in the order of their names. A subfolder such as city=Oslo adds a column."""
    source = folder.resolve().name
    if (folder / "_delta_log").exists():
        raise TableError(f"{source} is a Delta table, whose parts may hold deleted rows: save it as Parquet")
    files = {file.relative_to(folder): is_part(file) for file in data_files(folder)}
    paths = sorted(filter(files.get, files), key=_natural_order)
    if not paths:
        raise TableError(f"{source} is a folder with no Parquet files in it")
    parts = [_read_part((folder / path).read_bytes(), f"{source}/{path}") for path in paths]
    partitions = [_partition(path, part) for path, part in zip(paths, parts, strict=True)]
    for path, part, partition in zip(paths, parts, partitions, strict=True):
        if differing := {*part.column_names, *partition} ^ {*parts[0].column_names, *partitions[0]}:
            raise TableError(
                f"{source} holds more than one table: {shown(paths[0])} and {shown(path)} differ in the"
                f" columns {listed(sorted(differing))}"
            )
    try:
        whole = pa.concat_tables(parts, promote_options="permissive")
    except pa.ArrowException as error:
        raise TableError(f"{source} holds parts that do not fit together: {error}") from None
    table = from_arrow(whole, source, expected)
    for name in partitions[0]:
        runs = [pa.repeat(own[name], len(part)) for own, part in zip(partitions, parts, strict=True)]
        table = replace(table, names=(*table.names, name), cells=(*table.cells, pa.chunked_array(runs)))
    others = [str(path) for path, used in files.items() if not used]
    return replace(table, notes=(f"{source}: skipped {listed(others)}, as not Parquet",)) if others else table


def _read_part(data: bytes, source: str) -> pa.Table:
    import pyarrow.parquet  # slow to import, and most tables are text

    try:
        return pyarrow.parquet.ParquetFile(pa.BufferReader(data)).read()
    except _DAMAGE as error:
        raise _damaged(source, error) if data else TableError(f"{source} is empty") from error


def _damaged(source: str, error: Exception) -> TableError:
    return TableError(f"{source} is damaged or not a .parquet file ({error})")


def _natural_order(path: Path) -> list[str | int]:
    """Puts part.2 before part.10."""
    return [int(piece) if piece.isdecimal() else piece for piece in re.split(r"(\d+)", str(path))]


def _partition(path: Path, part: pa.Table) -> dict[str, str]:
    """The columns that only a part's folders hold. They stay text, so that 01 keeps its zero."""
    pairs = (map(unquote, name.split("=", 1)) for name in path.parent.parts if "=" in name)
    return {
        tidy(name): "" if value == _NO_PARTITION else value
        for name, value in pairs
        if name not in part.column_names
    }
