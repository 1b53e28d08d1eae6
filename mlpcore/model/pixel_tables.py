"""Tables with a row of pixels for each image, as Kaggle gives MNIST."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from mlpcore.images.reading.image_set import ImageSet
from mlpcore.tables.cells.numbers import notation_of, read_numbers
from mlpcore.tables.reading.layout import Expected
from mlpcore.tables.reading.sources import open_table

_FEWEST_PIXELS = 16


def open_pixel_table(
    source: object, label: str | int, size: tuple[int, int] | None, *, labelled: bool
) -> ImageSet:
    """Read a table as images, which are of this (width, height) if that fits, and otherwise square.

    The `label` column, if there is one, holds no pixels. Nor does a first column that is one too many.
    """
    table = open_table(source, Expected([str(label)]))
    has_label = labelled or table.locate([str(label)]) != [None]
    if labelled and not table.has_header and not str(label).isdecimal():
        label = 1
    index = table.find(label) if has_label else None
    columns, notes = [i for i in range(len(table.names)) if i != index], list(table.notes)
    if not _shape(len(columns), size) and _shape(len(columns) - 1, size):
        notes.append(f"Left out the first column, {table.names[columns.pop(0)]}, as the rest make an image")
    if (shape := _shape(len(columns), size)) is None:
        raise ValueError(
            f"{table.source} is not a table for images: {len(columns):,} columns of pixels make "
            + ("no square" if size is None else f"neither a square nor {size[0]}x{size[1]}")
        )
    notation, pixels = notation_of(table), np.empty((len(columns), len(table)), np.float32)
    for row, column in zip(pixels, map(table.column, columns), strict=True):
        row[:] = read_numbers(column, notation).values
        if (empty := np.isnan(row)).any():
            raise column.error(empty, "is not a pixel's value")
    names = [f"{table.source}:{row}" for row in table.rows.tolist()]
    found = ImageSet(np.ascontiguousarray(_as_bytes(pixels).T).reshape(-1, *shape), names, notes=notes)
    if index is None or not labelled:
        return found
    spellings, codes = table.column(index).distinct()
    labels = np.array([spelling.strip() for spelling in spellings], object)[codes]
    if (empty := labels == "").any():
        raise table.column(index).error(empty, "is not a label")
    return replace(found, labels=labels)


def _shape(n_pixels: int, size: tuple[int, int] | None) -> tuple[int, int] | None:
    if size is not None and math.prod(size) == n_pixels:
        return size[1], size[0]
    side = math.isqrt(max(n_pixels, 0))
    return (side, side) if side * side == n_pixels >= _FEWEST_PIXELS else None


def _as_bytes(pixels: np.ndarray) -> np.ndarray:
    """Whole numbers up to 255 are 8-bit pixels, unless all are 0 or 1. Others are read as deep images."""
    if pixels.size and pixels.min() >= 0 and 1 < pixels.max() <= 255:
        narrow = pixels.astype(np.uint8)
        return narrow if np.array_equal(narrow, pixels) else pixels
    return pixels
