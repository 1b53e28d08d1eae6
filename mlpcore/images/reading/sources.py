"""Gives every source of images one form: files, folders, IDX, bytes, arrays, Pillow images and lists."""

from __future__ import annotations

import io
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO, TypeGuard

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from mlpcore.images.formats import GOALS_NAME, is_picture_name
from mlpcore.images.reading.folders import find_labelled, find_pictures
from mlpcore.images.reading.idx import is_emnist, is_idx, read_idx_images, read_idx_labels
from mlpcore.images.reading.image_set import ImageSet, Item
from mlpcore.images.reading.pictures import RawPicture, from_pillow, read_pages
from mlpcore.images.reading.skipped import note_skipped

_One = str | os.PathLike[str] | bytes | IO[bytes] | Image.Image | ArrayLike
ImageSource = ImageSet | _One | Iterable[_One]

_PICTURE_FILES = (bytes, io.BufferedIOBase)  # such as an upload


def open_images(
    source: ImageSource, *, labelled: bool, shape: tuple[int, int] | None = None, turn_emnist: bool = True
) -> ImageSet:
    """Find the images in a source, with their labels if `labelled`.

    `shape` is the (height, width) that a model expects. It tells flat rows and stacks from single pictures.
    """
    if isinstance(source, ImageSet):
        return source
    if isinstance(source, str | os.PathLike):
        return _open_path(Path(source), labelled, turn_emnist)
    if (members := _members(source)) is not None:
        if not members:
            raise ValueError("there are no images in an empty list")
        if _are_alike_grey_arrays(members):
            shape = None
        elif _is_whole_image(members[0]):
            sets = (open_images(one, labelled=labelled, turn_emnist=turn_emnist) for one in _lifted(members))
            return _join(list(sets))
    if labelled:
        raise ValueError("images in memory carry no labels: pass the labels too")
    if isinstance(source, _PICTURE_FILES):
        content = source if isinstance(source, bytes) else source.read()
        return ImageSet(list(read_pages(io.BytesIO(content))))
    if isinstance(source, Image.Image):
        return ImageSet([from_pillow(source)])
    return _open_array(np.asarray(source if members is None else members), shape)


def _members(source: ImageSource) -> Sequence[_One] | None:
    """The members of a list, an iterator, or a column of paths or pictures."""
    if isinstance(source, list | tuple):
        return source
    if isinstance(source, Iterator) and not isinstance(source, _PICTURE_FILES):
        # Pillow's ImageSequence yields the same object for every frame.
        return [one.copy() if _has_frames(one) else one for one in source]
    if getattr(source, "ndim", 0) == 1 and (column := np.asarray(source)).dtype.kind in "OU":
        return list(column)
    return None


def _has_frames(item: object) -> TypeGuard[Image.Image]:
    return getattr(item, "is_animated", False)


def _is_whole_image(item: _One) -> bool:
    return isinstance(item, (str, os.PathLike, Image.Image, *_PICTURE_FILES)) or np.asarray(item).ndim >= 2


def _are_alike_grey_arrays(members: Sequence[_One]) -> bool:
    """These are far quicker to read as one array."""
    forms = {
        (one.shape, one.dtype) if isinstance(one, np.ndarray) and one.ndim == 2 else None for one in members
    }
    return len(forms) == 1 and None not in forms


def _has_channels(item: _One, axis: int) -> bool:
    shape = getattr(item, "shape", ())
    return len(shape) == 3 and shape[axis] <= 4


def _lifted(members: Sequence[_One]) -> list[_One]:
    """A member with three axes is a stack, unless it has colour channels last or all have them first."""
    channels_first = all(_has_channels(member, 0) for member in members)
    return [np.asarray(one)[None] if channels_first or _has_channels(one, 2) else one for one in members]


def _open_path(path: Path, labelled: bool, turn_emnist: bool) -> ImageSet:
    if path.name.lower() == GOALS_NAME and path.is_file():
        path = path.parent
    if path.is_dir():
        paths, labels = find_labelled(path) if labelled else (find_pictures(path), None)
        return ImageSet(paths, paths, labels, notes=note_skipped(path, paths, labelled))
    is_pipe = path.is_fifo()  # it can be read only once
    if not is_pipe and is_idx(path) and not is_picture_name(path.name):  # a TGA file can begin like IDX
        return _open_idx(path, labelled, turn_emnist)
    if labelled:
        raise ValueError(f"{path} is not a labelled set of images: name a folder or an IDX images file")
    if not is_pipe:
        return ImageSet([str(path)], [str(path)])
    pages = open_images(path.read_bytes(), labelled=False)
    return replace(pages, names=[str(path)] if len(pages.items) == 1 else _numbered(path, len(pages.items)))


def _open_idx(path: Path, labelled: bool, turn_emnist: bool) -> ImageSet:
    images, notes = read_idx_images(path), []
    if is_emnist(path) and turn_emnist:
        images = images.transpose(0, 2, 1)
    elif is_emnist(path):
        notes.append(f"Read {path} transposed, as models of version 1 do: train again to read it upright")
    labels = read_idx_labels(path, len(images)) if labelled else None
    return ImageSet(images, _numbered(path, len(images)), labels, "light", notes)


def _numbered(path: Path, n_images: int) -> list[str]:
    return [f"{path}:{index}" for index in range(n_images)]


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
    if array.ndim == 3 or (array.ndim == 4 and array.shape[3] <= 4):
        return ImageSet(array)
    raise ValueError(
        f"images must have the shape (n, height, width), with or without channels, not {array.shape}"
    )


def _join(sets: list[ImageSet]) -> ImageSet:
    if len(sets) == 1:
        return sets[0]
    named = all(part.names for part in sets)
    labels = [part.labels for part in sets if part.labels is not None]
    if any(len(own) != len(part.items) for own, part in zip(labels, sets, strict=False)):
        labels = [_by_page(own, part) for own, part in zip(labels, sets, strict=True)]
    if any(part.dtype == object for part in labels):
        labels = [part.astype(str).astype(object) for part in labels]
    return ImageSet(
        [item for part in sets for item in _items(part)],
        [name for part in sets for name in part.names or ()] if named else None,
        np.concatenate(labels) if labels else None,
        "light" if all(part.ink == "light" for part in sets) else "auto",
        [note for part in sets for note in part.notes],
    )


def _items(part: ImageSet) -> Iterable[Item]:
    return map(RawPicture, part.items) if isinstance(part.items, np.ndarray) else part.items


def _by_page(labels: np.ndarray, part: ImageSet) -> np.ndarray:
    return np.repeat(labels, part.pages()) if len(labels) == len(part.items) else labels
