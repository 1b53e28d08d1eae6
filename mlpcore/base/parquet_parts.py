"""Recognise a folder of Parquet parts, without the packages that reading one needs."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path

from mlpcore.base.files import FilePath

_PARQUET_MAGIC = b"PAR1"


def holds_table(folder: FilePath) -> bool:
    """Whether a folder holds a table in Parquet parts. Only its first file is opened."""
    first = next(data_files(folder), None)
    return first is not None and is_parquet(first)


def data_files(folder: FilePath) -> Iterator[Path]:
    """The files in and below a folder, less those that writers add, such as _SUCCESS and .crc files."""
    for parent, folders, files in os.walk(folder):
        folders[:] = sorted(name for name in folders if _is_data(name) or "=" in name)
        yield from (Path(parent, name) for name in sorted(files) if _is_data(name))


def is_parquet(path: Path) -> bool:
    """Whether a file starts as Parquet does. Hive's parts have no ending to tell by."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_PARQUET_MAGIC)) == _PARQUET_MAGIC


def _is_data(name: str) -> bool:
    return not name.startswith(("_", "."))
