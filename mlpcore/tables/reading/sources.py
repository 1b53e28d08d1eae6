"""Open any source of a table: delimited text, a workbook, Parquet, an archive of one, or data in memory."""

from __future__ import annotations

import gzip
import io
import math
import os
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, cast

from mlpcore.base.files import FilePath
from mlpcore.base.parquet_parts import PARQUET_ENDINGS
from mlpcore.tables.reading.archives import ending, open_only_table
from mlpcore.tables.reading.delimited import read_delimited
from mlpcore.tables.reading.in_memory import read_in_memory
from mlpcore.tables.reading.layout import Expected
from mlpcore.tables.reading.parquet import read_parquet, read_parquet_parts
from mlpcore.tables.reading.workbooks import read_workbook
from mlpcore.tables.table import Table, TableError

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_TABLES = (".csv", ".tsv", ".data", ".dat", ".gz", *_WORKBOOKS, *PARQUET_ENDINGS)
_NOT_READ = (".numbers", ".json", ".jsonl", ".feather", ".zip", ".tar", ".tgz", ".bz2", ".xz", ".7z", ".rar")


def open_table(
    source: object,
    expected: Expected,
    *,
    one_column: bool = False,
    encoding: str | None = None,
    skip_ragged: bool = False,
) -> Table:
    """Read a path, or a DataFrame or what can become one: an array, a dict, or a list of rows.

    A flat list or Series is one row, unless `one_column` is expected. `encoding` is that of a text file.
    With `skip_ragged`, a few rows with too many or too few cells get a note instead of an error.
    """
    if not isinstance(source, str | os.PathLike):
        return read_in_memory(source, expected, one_column)
    (table,) = open_pieces(source, expected, encoding, skip_ragged, math.inf)
    return table


def open_pieces(
    source: FilePath, expected: Expected, encoding: str | None, skip_ragged: bool, n_rows: float
) -> Iterator[Table]:
    """Delimited text or a Parquet file in pieces of about `n_rows`, and any other table in one."""
    path = Path(source).expanduser()
    if path.is_dir():
        yield read_parquet_parts(path, expected)
        return

    def read(stream: IO[bytes], name: str) -> Iterable[Table]:
        suffix = ending(name)
        if suffix == ".gz":
            return read(cast(IO[bytes], gzip.GzipFile(fileobj=stream)), name[: -len(suffix)])
        if suffix in _NOT_READ:
            raise TableError(f"{path.name}: {suffix} files are not read; use CSV, a workbook or Parquet")
        if suffix in _WORKBOOKS:
            return [read_workbook(stream.read(), path.name, suffix, expected)]
        if suffix in PARQUET_ENDINGS:
            return read_parquet(stream, path.name, expected, n_rows)
        return read_delimited(stream, path.name, expected, encoding, skip_ragged, n_rows)

    try:
        with path.open("rb") as stream:
            if ending(path.name) != ".zip":
                yield from read(stream, path.name)
                return
            with zipfile.ZipFile(stream if stream.seekable() else io.BytesIO(stream.read())) as archive:
                yield from read(*open_only_table(archive, path.name, _TABLES))
    except (gzip.BadGzipFile, zipfile.BadZipFile, EOFError, zlib.error) as error:
        kind = "zip" if ending(path.name) == ".zip" else "gzip"
        raise TableError(f"{path.name} is not a whole {kind} file: {error}") from None
