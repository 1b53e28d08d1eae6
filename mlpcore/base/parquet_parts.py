"""Recognise a folder of Parquet parts, without the packages that reading one needs."""

from __future__ import annotations

import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from mlpcore.base.files import FilePath

PARQUET_ENDINGS = (".parquet", ".pq", ".parq")

_PARQUET_MAGIC = b"PAR1"
_FILES_LOOKED_AT = 20


def holds_table(folder: FilePath) -> bool:
    """Whether a folder holds a table in Parquet parts, as at least half of its first few files show."""
    parts = [is_part(file) for file in islice(data_files(folder), _FILES_LOOKED_AT)]
    return any(parts) and 2 * sum(parts) >= len(parts)


def data_files(folder: FilePath) -> Iterator[Path]:
    """The files in and below a folder, less those that writers add, such as _SUCCESS and .crc files."""
    for parent, folders, files in os.walk(folder):
        folders[:] = sorted(name for name in folders if _is_data(name) or "=" in name)
        yield from (Path(parent, name) for name in sorted(files) if _is_data(name))


def is_part(path: Path) -> bool:
    """Whether a file is named as Parquet, or has no ending, as Hive's parts do, and starts as Parquet."""
    if path.suffix or not path.is_file():
        return path.suffix.lower() in PARQUET_ENDINGS
    with path.open("rb") as file:
        return file.read(len(_PARQUET_MAGIC)) == _PARQUET_MAGIC


def _is_data(name: str) -> bool:
    return not name.startswith(("_", "."))
