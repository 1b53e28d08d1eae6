"""Reads IDX, the format of MNIST and its relatives, gzipped or not."""

from __future__ import annotations

import gzip
import io
import math
import re
import struct
import zlib
from pathlib import Path

import numpy as np

MAX_BYTES = 2**30  # the largest of the family, EMNIST ByClass, has 547 MB
_PIECE = 2**20
_GZIP_MAGIC = b"\x1f\x8b"
_INTEGER_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4"}


def read_idx_images(path: Path) -> np.ndarray:
    """Give the (n, height, width) uint8 array of an images file."""
    images = _read(path, "images", n_dimensions=3)
    if images.dtype != np.uint8:
        raise ValueError(f"{path}: IDX images must be unsigned bytes, not {images.dtype.name}")
    return images


def read_idx_labels(images_path: Path, n_images: int) -> np.ndarray:
    """Give the labels that go with an images file, from the file beside it."""
    path = _find_labels(images_path)
    labels = _read(path, "labels", n_dimensions=1)
    if len(labels) != n_images:
        raise ValueError(f"{path} has {len(labels):,} labels, but {images_path} has {n_images:,} images")
    return labels.astype(np.int64)


def is_emnist(path: Path) -> bool:
    """EMNIST stores each image column by column. Only the file's name tells it from MNIST."""
    return bool(re.search(r"(?<![a-z])emnist", path.name.lower()))


def is_idx(path: Path) -> bool:
    """Tell by its start whether a file is IDX or gzipped."""
    with path.open("rb") as file:
        start = file.read(4)
    return start[:2] == _GZIP_MAGIC or (len(start) == 4 and start[:2] == b"\0\0" and 0x08 <= start[2] <= 0x0E)


def _find_labels(images_path: Path) -> Path:
    def simplify(name: str) -> str:
        return name.lower().removesuffix(".gz").replace(".", "-")

    wanted = images_path.name.lower().replace("image", "label").replace("idx3", "idx1")
    for path in sorted(images_path.parent.iterdir()):
        if simplify(path.name) == simplify(wanted) != simplify(images_path.name) and path.is_file():
            return path
    example = wanted if wanted != images_path.name.lower() else "x-labels-idx1-ubyte for x-images-idx3-ubyte"
    raise ValueError(f"{images_path} has no labels file beside it, such as {example}")


def _read(path: Path, what: str, n_dimensions: int) -> np.ndarray:
    with path.open("rb") as file:
        try:
            stream = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == _GZIP_MAGIC else file
            dtype, shape = _read_header(stream, what, n_dimensions)
            return _read_body(stream, dtype, shape)
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise ValueError(f"{path}: the compressed data is damaged or cut short ({error})") from None
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None


def _read_header(stream: io.BufferedIOBase, what: str, n_dimensions: int) -> tuple[np.dtype, tuple[int, ...]]:
    magic = stream.read(4)
    if len(magic) < 4 or magic[:2] != b"\0\0" or magic[2] not in _INTEGER_TYPES:
        raise ValueError("not an IDX file of integers")
    if magic[3] != n_dimensions:
        hint = "; these look like labels, so name the images file" if magic[3] == 1 else ""
        raise ValueError(f"IDX {what} are {n_dimensions}-dimensional, not {magic[3]}-dimensional{hint}")
    sizes = stream.read(4 * n_dimensions)
    if len(sizes) < 4 * n_dimensions:
        raise ValueError("the IDX header is cut short")
    return np.dtype(_INTEGER_TYPES[magic[2]]), struct.unpack(f">{n_dimensions}I", sizes)


def _read_body(stream: io.BufferedIOBase, dtype: np.dtype, shape: tuple[int, ...]) -> np.ndarray:
    n_bytes = math.prod(shape) * dtype.itemsize
    claim = f"the header claims {' x '.join(map(str, shape))} values ({n_bytes:,} bytes)"
    if n_bytes == 0:
        raise ValueError(f"{claim}, so the file is empty")
    if n_bytes > MAX_BYTES:
        raise ValueError(f"{claim}, and the limit is {MAX_BYTES:,} bytes")
    try:
        body = np.empty(n_bytes, np.uint8)  # takes up memory only as far as the file really fills it
    except MemoryError:
        raise ValueError(f"{claim}, which do not fit in memory") from None
    for start in range(0, n_bytes, _PIECE):
        piece = body[start : start + _PIECE]
        if (n_read := stream.readinto(piece.data)) < len(piece):
            raise ValueError(f"{claim}, but the file ends after {start + n_read:,}")
    if stream.read(1):  # reaching the end also makes gzip check its checksum
        raise ValueError(f"{claim}, but the file holds more")
    return body.view(dtype).reshape(shape)
