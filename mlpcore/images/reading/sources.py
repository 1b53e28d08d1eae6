"""Gives every source of images one form: files, folders, IDX, bytes, arrays, Pillow images and lists."""

from __future__ import annotations

import io
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from mlpcore.images.formats import GOALS_NAME
from mlpcore.images.reading.folders import find_labelled, find_pictures
from mlpcore.images.reading.idx import is_idx, read_idx_images, read_idx_labels
from mlpcore.images.reading.pictures import flatten, from_pillow, read_picture, resize, to_bytes

_PICTURE_FILES = (bytes, io.BufferedIOBase)  # such as an upload


@dataclass(frozen=True)
class ImageSet:
    """Images in order. Files are read only when their turn comes, so large photos never pile up."""

    items: np.ndarray | Sequence[str | np.ndarray]  # one (n, height, width) stack, or paths and pictures
    names: Sequence[str] | None = None  # where each came from, if from a file
    labels: np.ndarray | None = None
    ink: str = "auto"  # "light" where the format says so

    def __len__(self) -> int:
        return len(self.items)

    def __iter__(self) -> Iterator[np.ndarray]:
        return (read_picture(item) if isinstance(item, str) else item for item in self.items)

    def stack(self, size: tuple[int, int] | None = None, paper: int | None = None) -> np.ndarray:
        """Give (n, height, width) grey: stretched to `size`, or else all of one size already."""
        if isinstance(self.items, np.ndarray) and size in (None, self.items.shape[:0:-1]):
            return self.items
        stack = np.empty((0, 0, 0), np.uint8)
        for index, picture in enumerate(self):
            grey = resize(flatten(picture, paper), size) if size else flatten(picture, paper)
            if index == 0:
                stack = np.empty((len(self), *grey.shape), np.uint8)
            elif grey.shape != stack.shape[1:]:
                raise ValueError(
                    f"{self.name(index)} is {grey.shape[1]}x{grey.shape[0]}, but {self.name(0)} is "
                    f"{stack.shape[2]}x{stack.shape[1]}: give a size, or train with the handwriting option"
                )
            stack[index] = grey
        return stack

    def name(self, index: int) -> str:
        """What to call an image in a message."""
        return self.names[index] if self.names else f"image {index}"


def open_images(source: Any, *, labelled: bool, shape: tuple[int, int] | None = None) -> ImageSet:
    """Find the images in a source, with their labels if `labelled`.

    `shape` is the (height, width) that a model expects. It tells flat rows and stacks from single pictures.
    """
    if isinstance(source, str | os.PathLike):
        return _open_path(Path(source), labelled)
    if isinstance(source, Iterator) and not isinstance(source, _PICTURE_FILES):
        source = list(source)
    elif getattr(source, "ndim", 0) == 1 and np.asarray(source).dtype.kind in "OU":
        source = list(source)  # a column of paths or pictures
    if isinstance(source, list | tuple) and len(source) == 0:
        raise ValueError("there are no images in an empty list")
    if isinstance(source, list | tuple) and _is_whole_image(source[0]):
        return _open_members(source, labelled)
    if labelled:
        raise ValueError("images in memory carry no labels: pass the labels too")
    if isinstance(source, _PICTURE_FILES):
        return ImageSet([read_picture(io.BytesIO(source if isinstance(source, bytes) else source.read()))])
    if isinstance(source, Image.Image):
        return ImageSet([from_pillow(source)])
    return _open_array(np.asarray(source), shape)


def _is_whole_image(item: Any) -> bool:
    return isinstance(item, (str, os.PathLike, Image.Image, *_PICTURE_FILES)) or np.ndim(item) >= 2


def _has_channels(item: Any, axis: int) -> bool:
    shape = getattr(item, "shape", ())
    return len(shape) == 3 and shape[axis] <= 4


def _open_members(members: Sequence[Any], labelled: bool) -> ImageSet:
    """A member with three axes is a stack, unless it has colour channels last or all have them first."""
    channels_first = all(_has_channels(member, 0) for member in members)
    members = [np.asarray(one)[None] if channels_first or _has_channels(one, 2) else one for one in members]
    return _join([open_images(member, labelled=labelled) for member in members])


def _open_path(path: Path, labelled: bool) -> ImageSet:
    if path.name.lower() == GOALS_NAME and path.is_file():
        path = path.parent
    if path.is_dir():
        paths, labels = find_labelled(path) if labelled else (find_pictures(path), None)
        return ImageSet(paths, paths, labels)
    if not path.is_fifo() and is_idx(path):  # a pipe can be read only once
        images = read_idx_images(path)
        labels = read_idx_labels(path, len(images)) if labelled else None
        return ImageSet(images, [f"{path}:{index}" for index in range(len(images))], labels, "light")
    if labelled:
        raise ValueError(f"{path} is not a labelled set of images: name a folder or an IDX images file")
    return ImageSet([str(path)], [str(path)])


def _open_array(array: np.ndarray, shape: tuple[int, int] | None) -> ImageSet:
    if shape and array.ndim in (1, 2) and array.shape != shape and array.shape[-1] == shape[0] * shape[1]:
        array = array.reshape(-1, *shape)
    is_colour = shape and array.ndim == 3 and array.shape[-1] <= 4 and array.shape[1:] != shape
    if array.ndim == 2 or is_colour:
        array = array[None]
    if array.ndim == 4 and array.shape[1] <= 4 < array.shape[3]:
        array = np.moveaxis(array, 1, 3)  # channels came first
    if array.ndim == 4 and array.shape[3] == 1:
        array = array[..., 0]
    if array.ndim == 3:
        return ImageSet(to_bytes(array))
    if array.ndim == 4 and array.shape[3] <= 4:
        return ImageSet([from_pillow(Image.fromarray(colours)) for colours in to_bytes(array)])
    raise ValueError(
        f"images must have the shape (n, height, width), with or without channels, not {array.shape}"
    )


def _join(sets: list[ImageSet]) -> ImageSet:
    if len(sets) == 1:
        return sets[0]
    named = all(part.names for part in sets)
    labels = [part.labels for part in sets if part.labels is not None]
    if any(part.dtype == object for part in labels):
        labels = [part.astype(str).astype(object) for part in labels]
    return ImageSet(
        [item for part in sets for item in part.items],
        [name for part in sets for name in part.names or ()] if named else None,
        np.concatenate(labels) if labels else None,
        "light" if all(part.ink == "light" for part in sets) else "auto",
    )
