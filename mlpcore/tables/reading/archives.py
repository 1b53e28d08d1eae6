"""Zip archives: those that hold one table, and those that are workbooks."""

from __future__ import annotations

import io
import re
import zipfile
from collections.abc import Collection
from pathlib import PurePosixPath
from typing import IO

from mlpcore.tables.table import TableError, listed

_FOLDER_OR_HIDDEN = re.compile(r"/$|(^|/)(__MACOSX/|\.[^/]*$)")


def ending(name: str) -> str:
    return PurePosixPath(name).suffix.lower()


def open_only_table(archive: zipfile.ZipFile, source: str, endings: Collection[str]) -> tuple[IO[bytes], str]:
    """An archive's one table, and its name. A read-me may lie beside it, and so may what macOS adds."""
    files = [name for name in archive.namelist() if not _FOLDER_OR_HIDDEN.search(name)]
    tables = [name for name in files if ending(name) in endings] or files
    if len(tables) > 1:
        raise TableError(f"{source} holds {listed(tables)}: unpack it, and give the one table to read")
    if not tables:
        raise TableError(f"{source} is empty")
    try:
        return archive.open(tables[0]), tables[0]
    except RuntimeError as error:  # a password, or a compression that Python lacks
        raise TableError(f"{source} must be unpacked first: {error}") from None


def archive_with(data: bytes, member: str) -> zipfile.ZipFile | None:
    """The data as an archive, if it is one and has that member."""
    archive = zipfile.ZipFile(io.BytesIO(data)) if data.startswith(b"PK") else None
    return archive if archive and member in archive.namelist() else None


def replaced(archive: zipfile.ZipFile, member: str, content: bytes) -> bytes:
    """A copy of an archive with one member's content replaced."""
    copy = io.BytesIO()
    with zipfile.ZipFile(copy, "w") as written:
        for name in archive.namelist():
            written.writestr(name, content if name == member else archive.read(name))
    return copy.getvalue()
