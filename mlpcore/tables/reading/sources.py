"""Open any source of a table: delimited text, a workbook, Parquet, an archive of one, or data in memory."""

from __future__ import annotations

import gzip
import io
import os
import re
import zipfile
import zlib
from pathlib import Path, PurePosixPath
from typing import IO, cast

from mlpcore.base.parquet_parts import PARQUET_ENDINGS
from mlpcore.tables.reading.delimited import read_delimited
from mlpcore.tables.reading.in_memory import read_in_memory
from mlpcore.tables.reading.layout import Expected
from mlpcore.tables.reading.parquet import read_parquet, read_parquet_parts
from mlpcore.tables.reading.workbooks import read_workbook
from mlpcore.tables.table import Table, TableError, listed

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_TABLES = (".csv", ".tsv", ".data", ".dat", ".gz", *_WORKBOOKS, *PARQUET_ENDINGS)
_NOT_READ = (".numbers", ".json", ".jsonl", ".feather", ".zip", ".tar", ".tgz", ".bz2", ".xz", ".7z", ".rar")
_NOT_A_DOCUMENT = re.compile(r"/$|(^|/)(__MACOSX/|\.[^/]*$)")  # folders, and hidden files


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
    path = Path(source).expanduser()
    if path.is_dir():
        return read_parquet_parts(path, expected)

    def read(stream: IO[bytes], name: str) -> Table:
        suffix = _suffix(name)
        if suffix == ".gz":
            return read(cast(IO[bytes], gzip.GzipFile(fileobj=stream)), name[: -len(suffix)])
        if suffix in _NOT_READ:
            raise TableError(f"{path.name}: {suffix} files are not read; use CSV, a workbook or Parquet")
        if suffix in _WORKBOOKS:
            return read_workbook(stream.read(), path.name, expected)
        if suffix in PARQUET_ENDINGS:
            return read_parquet(stream.read(), path.name, expected)
        return read_delimited(stream, path.name, expected, encoding, skip_ragged)

    try:
        with path.open("rb") as stream:
            if _suffix(path.name) != ".zip":
                return read(stream, path.name)
            with zipfile.ZipFile(stream if stream.seekable() else io.BytesIO(stream.read())) as archive:
                name = _only_table(archive, path.name)
                return read(_open_member(archive, name, path.name), name)
    except (gzip.BadGzipFile, zipfile.BadZipFile, EOFError, zlib.error) as error:
        kind = "zip" if _suffix(path.name) == ".zip" else "gzip"
        raise TableError(f"{path.name} is not a whole {kind} file: {error}") from None


def _suffix(name: str) -> str:
    return PurePosixPath(name).suffix.lower()


def _only_table(archive: zipfile.ZipFile, source: str) -> str:
    """The name of an archive's one table. A read-me may lie beside it, and so may what macOS adds."""
    files = [name for name in archive.namelist() if not _NOT_A_DOCUMENT.search(name)]
    tables = [name for name in files if _suffix(name) in _TABLES] or files
    if len(tables) > 1:
        raise TableError(f"{source} holds {listed(tables)}: unpack it, and give the one table to read")
    if not tables:
        raise TableError(f"{source} is empty")
    return tables[0]


def _open_member(archive: zipfile.ZipFile, name: str, source: str) -> IO[bytes]:
    try:
        return archive.open(name)
    except RuntimeError as error:  # a password, or a compression that Python lacks
        raise TableError(f"{source} must be unpacked first: {error}") from None
