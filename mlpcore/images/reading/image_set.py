"""A set of images that are yet to be read, and the one pass that reads them into a stack."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mlpcore.base.text import counted
from mlpcore.base.wording import option
from mlpcore.images.reading.levels import Levels, learn_levels, to_bytes
from mlpcore.images.reading.pictures import (
    Picture,
    RawPicture,
    count_pages,
    flatten,
    from_channels,
    read_pages,
    resize,
)

Item = str | Picture  # a file's path, or one picture
Prepare = Callable[[np.ndarray], np.ndarray]

_MOST_NAMED = 20


def listed(names: Sequence[str]) -> str:
    """The names for a note, cut short if there are very many."""
    more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more


@dataclass(frozen=True)
class Stack:
    """Images that have been read. Each page of a file has its own row, name and label."""

    pixels: np.ndarray  # (n, height, width) uint8
    names: Sequence[str] | None  # where each came from, if from a file
    labels: np.ndarray | None
    levels: Levels | None  # the scale on which deep images were read
    notes: Sequence[str]

    def name(self, index: int) -> str:
        """What to call an image in a message."""
        return _name(self.names, index)


@dataclass(frozen=True)
class ImageSet:
    """Images in order. Files are read only when their turn comes, so large photos never pile up."""

    items: np.ndarray | Sequence[Item]  # paths and pictures, or one array (n, height, width[, channels])
    names: Sequence[str] | None = None  # one for each item, if all came from files
    labels: np.ndarray | None = None  # one for each item, or one for each page
    ink: str = "auto"  # "light" where the format says so
    notes: Sequence[str] = ()
    levels: Levels | None = None
    learns_levels: bool = True  # from the set itself; a trained model gives its own

    def on_levels(self, levels: Levels | None) -> ImageSet:
        """The set, to be read on a model's scale. With None, each deep image is judged alone."""
        return replace(self, levels=levels, learns_levels=False)

    def pages(self) -> list[int]:
        """How many images each item holds. It opens every file, so it is not for the common path."""
        return [count_pages(item) if isinstance(item, str) else 1 for item in self.items]

    def stack(
        self, size: tuple[int, int] | None = None, paper: int | None = None, most_pixels: float = math.inf
    ) -> Stack:
        """Read as grey: stretched to `size`, or else all of one size already."""

        def check(width: int, height: int) -> None:
            if width * height > most_pixels:
                raise ValueError(
                    f"{width}x{height} images are above the limit of {most_pixels:,} pixels: "
                    f"give a smaller {option('size')}, or train with {option('handwriting', True)}"
                )

        def prepare(picture: np.ndarray) -> np.ndarray:
            check(*size or picture.shape[1::-1])
            return resize(flatten(picture, paper), size) if size else flatten(picture, paper)

        def prepare_all(images: np.ndarray) -> np.ndarray:
            check(*size or images.shape[:0:-1])
            return images if size in (None, images.shape[:0:-1]) else np.stack(list(map(prepare, images)))

        return self.read(prepare, prepare_all)

    def map[T](self, function: Callable[[np.ndarray], T]) -> tuple[list[T], Stack]:
        """Pass each picture through `function` as grey. The stack has only their names and notes."""
        results = []

        def visit(picture: np.ndarray) -> np.ndarray:
            results.append(function(flatten(picture)))
            return np.zeros((1, 1), np.uint8)

        return results, self.read(visit, lambda images: np.stack(list(map(visit, images))))

    def read(self, prepare: Prepare, prepare_all: Prepare) -> Stack:
        """Pass each 8-bit picture through `prepare`, or an array of them through `prepare_all`."""
        reader = _Reader(self)
        if not isinstance(self.items, np.ndarray):
            pixels = reader.one_by_one(prepare)
        elif self.items.ndim == 3:
            pixels = prepare_all(reader.array(self.items))
        else:
            pixels = np.stack([prepare(from_channels(colours)) for colours in reader.array(self.items)])
        names, labels = reader.names(), self.labels
        if labels is not None and len(labels) != len(pixels):
            labels = np.repeat(labels, reader.pages)
        notes = [
            f"{remark.format(counted(len(rows), 'image'))}: {listed([_name(names, row) for row in rows])}"
            for remark, rows in reader.remarks.items()
        ]
        return Stack(pixels, names, labels, reader.levels, [*self.notes, *notes])


class _Reader:
    """The state of one pass over a set."""

    def __init__(self, found: ImageSet) -> None:
        self._found = found
        self._must_learn = found.learns_levels
        self.levels = found.levels
        self.pages: list[int] = []  # of each item so far
        self.remarks: dict[str, list[int]] = defaultdict(list)  # the rows that each is about

    def array(self, images: np.ndarray) -> np.ndarray:
        if self._must_learn:
            self.levels = learn_levels([images])
        return self._to_bytes(images, 0)

    def one_by_one(self, prepare: Prepare) -> np.ndarray:
        pixels, shape, row = bytearray(), (0, 0), 0
        for item in self._found.items:
            self.pages.append(0)
            for picture in _pictures(item):
                self.pages[-1] += 1
                grey = prepare(self._finish(picture, row) if isinstance(picture, RawPicture) else picture)
                if row and grey.shape != shape:
                    raise self._sizes_differ(row, grey.shape, shape)
                pixels += grey.tobytes()
                shape, row = grey.shape, row + 1
        return np.frombuffer(pixels, np.uint8).reshape(row, *shape)

    def names(self) -> Sequence[str] | None:
        """A name for each row so far. Pages are numbered from 0, as the images of an IDX file are."""
        names = self._found.names
        if not names or sum(self.pages) == len(self.pages):
            return names
        return [
            name if n_pages == 1 else f"{name}:{page}"
            for name, n_pages in zip(names, self.pages, strict=False)
            for page in range(n_pages)
        ]

    def _finish(self, picture: RawPicture, row: int) -> np.ndarray:
        if self._must_learn:  # a second pass over the files, which sets of 8-bit pictures never pay for
            self.levels, self._must_learn = self._learn(), False
        try:
            return picture.finish(self._to_bytes(picture.stack(self.levels), row)[0])
        except ValueError as error:
            raise ValueError(f"{_name(self.names(), row)}: {error}") from None

    def _learn(self) -> Levels | None:
        pictures = (picture for item in self._found.items for picture in _pictures(item))
        raw = (one.values[None] for one in pictures if isinstance(one, RawPicture))
        # A picture with NaN is refused, by name, when its turn comes.
        return learn_levels(values if values.dtype.kind != "f" else _finite(values) for values in raw)

    def _to_bytes(self, images: np.ndarray, first_row: int) -> np.ndarray:
        pixels, remarks = to_bytes(images, self.levels)
        for remark, rows in remarks.items():
            self.remarks[remark] += (first_row + rows).tolist()
        return pixels

    def _sizes_differ(self, row: int, shape: tuple[int, ...], first: tuple[int, ...]) -> ValueError:
        names = self.names()
        return ValueError(
            f"{_name(names, row)} is {shape[1]}x{shape[0]}, but {_name(names, 0)} is {first[1]}x{first[0]}: "
            f"give {option('size')}, or train with {option('handwriting', True)}"
        )


def _pictures(item: Item) -> Iterator[Picture]:
    return read_pages(item) if isinstance(item, str) else iter([item])


def _finite(values: np.ndarray) -> np.ndarray:
    return np.where(np.isfinite(values), values, 0)


def _name(names: Sequence[str] | None, index: int) -> str:
    return names[index] if names else f"image {index}"
