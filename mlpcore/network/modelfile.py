"""The model file: a NumPy .npz archive of plain arrays, a JSON description and a checksum."""

from __future__ import annotations

import json
import math
import os
import stat
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, BinaryIO

import numpy as np
from numpy.lib import format as npy

from mlpcore.base.files import FilePath, atomic_write

FORMAT_VERSION = 3
MAX_DESCRIPTION_BYTES = 32 << 20  # parsed JSON can take 25 times its size

Description = dict[str, Any]
Arrays = dict[str, np.ndarray]

_LOADERS = {"network": "MLP.load", "model": "Model.load", "frozen": "Frozen.load"}
_DESCRIPTION, _CHECKSUM = "description", "checksum"
_NUMERIC_KINDS = "biuf"


class ModelFileError(ValueError):
    """A file is not a model file, is damaged, or is too new."""


def write(path: FilePath, kind: str, description: Description, arrays: Mapping[str, np.ndarray]) -> None:
    """Save a "network", "model" or "frozen". The arrays must be numeric; text belongs in the description."""
    header = {"format": "mlpcore", "version": FORMAT_VERSION, "kind": kind, "content": description}
    text = json.dumps(header).encode()
    if len(text) > MAX_DESCRIPTION_BYTES:
        raise ValueError(f"the labels and categories need more than {MAX_DESCRIPTION_BYTES >> 20} MB")
    for name, array in arrays.items():
        if array.dtype.kind not in _NUMERIC_KINDS or name in (_DESCRIPTION, _CHECKSUM):
            raise ValueError(f"a model file cannot hold the {array.dtype} array {name!r}")
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        _write_array(archive, _DESCRIPTION, np.frombuffer(text, np.uint8))
        for name, array in arrays.items():
            _write_array(archive, name, array)
        _write_array(archive, _CHECKSUM, np.array([_checksum(archive)], "<u4"))


def read(path: FilePath, kind: str) -> tuple[Description, Arrays]:
    """Load what `write` saved. The arrays never take more memory than the file has bytes."""
    with _opened(path) as (archive, header):
        if (found := header["kind"]) != kind:
            held, wanted = (name.replace("frozen", "frozen network") for name in (found, kind))
            raise ModelFileError(f"{os.fspath(path)} holds a {held}, not a {wanted}: use {_LOADERS[found]}")
        names = {name.removesuffix(".npy") for name in archive.namelist()} - {_DESCRIPTION, _CHECKSUM}
        return header["content"], {name: _read_array(archive, name) for name in sorted(names)}


def by_prefix(arrays: Arrays) -> defaultdict[str, Arrays]:
    """The arrays of each part of a state, whose name is what comes before the first dot in theirs."""
    parts: defaultdict[str, Arrays] = defaultdict(dict)
    for name, array in arrays.items():
        part, _, rest = name.partition(".")
        parts[part][rest] = array
    return parts


def read_kind(path: FilePath) -> str:
    """The kind that `write` was given."""
    with _opened(path) as (_, header):
        return header["kind"]


@contextmanager
def validating(path: FilePath) -> Iterator[None]:
    """Report whatever goes wrong while interpreting a file's content as damage to that file."""
    try:
        yield
    except ModelFileError, ImportError, MemoryError:
        raise
    except Exception as error:  # zipfile, json and NumPy raise a dozen types between them
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error) or "it ends too soon"
        raise ModelFileError(f"{os.fspath(path)} is damaged or is not an mlpcore model: {cause}") from error


def _write_array(archive: zipfile.ZipFile, name: str, array: np.ndarray) -> None:
    # A bare ZipInfo has a fixed date, so the same network always gives the same bytes.
    with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
        npy.write_array(member, array, version=(1, 0), allow_pickle=False)


def _checksum(archive: zipfile.ZipFile) -> int:
    """Bind the members together: zip's own CRCs cannot tell that one was replaced or removed."""
    members = sorted((m.filename, m.CRC) for m in archive.infolist() if m.filename != f"{_CHECKSUM}.npy")
    return zlib.crc32("".join(f"{name} {crc}\n" for name, crc in members).encode())


@contextmanager
def _opened(path: FilePath) -> Iterator[tuple[zipfile.ZipFile, Description]]:
    """The archive and its header, once the version and the checksum have passed."""
    with open(path, "rb") as file, validating(path), _open_archive(file) as archive:
        header = _read_header(archive)
        if header["version"] > FORMAT_VERSION:
            raise ModelFileError(
                f"{os.fspath(path)} has format version {header['version']}, and this release reads up to "
                f"version {FORMAT_VERSION}: upgrade mlpcore"
            )
        if _read_array(archive, _CHECKSUM).tolist() != [_checksum(archive)]:
            raise ValueError("it was changed after it was saved")
        if header["kind"] not in _LOADERS or not isinstance(header["content"], dict):
            raise ValueError("it holds neither a network nor a model")
        yield archive, header


def _open_archive(file: BinaryIO) -> zipfile.ZipFile:
    status = os.fstat(file.fileno())
    if not stat.S_ISREG(status.st_mode):
        raise ValueError("it is a pipe or a device, not a file")
    archive = zipfile.ZipFile(file)
    if any(member.compress_type != zipfile.ZIP_STORED for member in archive.infolist()):
        raise ValueError("it is compressed, which model files never are")
    claimed = sum(max(member.file_size, member.compress_size) for member in archive.infolist())
    if claimed > status.st_size:
        raise ValueError(f"it claims {claimed:,} bytes, more than it has")
    return archive


def _read_header(archive: zipfile.ZipFile) -> Description:
    text = _read_array(archive, _DESCRIPTION)
    if text.nbytes > MAX_DESCRIPTION_BYTES:
        raise ValueError(f"its description is over {MAX_DESCRIPTION_BYTES >> 20} MB")
    header = json.loads(text.tobytes())
    if header["format"] != "mlpcore" or type(header["version"]) is not int or header["version"] < 1:
        raise ValueError("its format is unknown")
    return header


def _read_array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    if f"{name}.npy" not in archive.NameToInfo:
        raise KeyError(name)
    info = archive.getinfo(f"{name}.npy")
    with archive.open(info) as member:
        if npy.read_magic(member) != (1, 0):
            raise ValueError(f"the array {name!r} has an unknown layout")
        shape, _, dtype = npy.read_array_header_1_0(member)
        # An exact size also means that the member is read to its end, where zipfile checks the CRC.
        size = member.tell() + math.prod(shape) * dtype.itemsize
        if dtype.kind not in _NUMERIC_KINDS or size != info.file_size:
            raise ValueError(f"the array {name!r} does not hold the {shape} numbers that it claims")
        member.seek(0)
        return npy.read_array(member, allow_pickle=False)
