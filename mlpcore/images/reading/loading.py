"""The public readers: files in, uint8 arrays with ink high out."""

from __future__ import annotations

import os
from contextlib import closing
from dataclasses import replace
from numbers import Integral
from pathlib import Path

import numpy as np

from mlpcore.base.notes import warn
from mlpcore.images.reading.folders import type_labels
from mlpcore.images.reading.image_set import ImageSet, Stack
from mlpcore.images.reading.pictures import read_pages
from mlpcore.images.reading.sources import open_images

THRESHOLD = 128  # ink at least this strong is "on" in a bitmap
MAX_SIDE = 16_384
_PAPERS = {"dark": 255, "light": 0, "auto": None}  # what lies behind transparent pixels, by ink


def load_bitmap(
    path: str | os.PathLike[str], *, size: int | tuple[int, int] | None = None, ink: str = "dark"
) -> np.ndarray:
    """Read a picture as a 2-D uint8 array with 1 for ink, top row first.

    `size` stretches it to (width, height), or to a square. `ink` is "dark", "light" or "auto".
    """
    path = os.fspath(path)
    with closing(read_pages(path)) as pages:
        first, has_more = next(pages), next(pages, None) is not None
    notes = [f"Read only the first page of {path}"] if has_more else []
    found = ImageSet([first], [path], notes=notes).on_levels(None)
    return (_read_ink(found, size, ink).pixels[0] >= THRESHOLD).astype(np.uint8)


def load_images(
    source: str | os.PathLike[str],
    *,
    size: int | tuple[int, int] | None = None,
    binary: bool = False,
    ink: str = "auto",
) -> tuple[np.ndarray, np.ndarray]:
    """Read `(images, labels)` from a goals.txt folder, a folder for each class, or an IDX images file.

    The images are (n, height, width) uint8 with ink high: 0 to 255, or 0 and 1 if `binary`. The labels
    are integers if all are written as such, and otherwise text. `ink="auto"` decides once for the set.
    """
    stack = _read_ink(open_images(source, labelled=True), size, ink)
    assert stack.labels is not None
    return (stack.pixels >= THRESHOLD).view(np.uint8) if binary else stack.pixels, type_labels(stack.labels)


def load_digits() -> tuple[np.ndarray, np.ndarray]:
    """Give the 5,000 bundled MNIST digits, 500 of each: (5000, 28, 28) uint8 with ink high, and labels."""
    with np.load(Path(__file__).parent.parent / "data" / "digits.npz") as archive:
        return archive["images"], archive["labels"].astype(np.int64)


def _read_ink(found: ImageSet, size: int | tuple[int, int] | None, ink: str) -> Stack:
    """Give a set as one stack with ink high, and warn of its notes."""
    if ink not in _PAPERS:
        raise ValueError(f'ink must be "dark", "light" or "auto", not {ink!r}')
    stack = found.stack(None if size is None else check_size(size), _PAPERS[ink])
    warn(stack.notes)
    is_dark = has_dark_ink(stack.pixels, found.ink if ink == "auto" else ink)
    return replace(stack, pixels=~stack.pixels) if is_dark else stack


def has_dark_ink(images: np.ndarray, ink: str = "auto") -> bool:
    """Decide for a whole stack. Paper is what lies along the edges; ink is what differs from it."""
    if ink != "auto":
        return ink == "dark"
    mean = images[:: 1 + len(images) // 2000].mean(axis=0)
    edge = np.concatenate([mean[0], mean[-1], mean[:, 0], mean[:, -1]]).mean()
    if abs(edge - 127.5) > 48 or abs(edge - mean.mean()) < 1:
        return bool(edge > 127.5)
    if np.isin(images[:16], (0, 255)).all():  # bitmaps drawn right up to their edges: ink is the rarer
        return bool(mean.mean() > 127.5)
    return bool(edge > mean.mean())


def check_size(size: object) -> tuple[int, int]:
    """Give a size as (width, height)."""
    sides = tuple(size) if isinstance(size, list | tuple) else (size, size)
    if len(sides) != 2 or not all(
        isinstance(side, Integral) and 1 <= int(side) <= MAX_SIDE for side in sides
    ):
        raise ValueError(
            f"size must be a number of pixels from 1 to {MAX_SIDE}, or (width, height): {size!r}"
        )
    return int(sides[0]), int(sides[1])
