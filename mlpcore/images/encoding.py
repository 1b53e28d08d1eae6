"""How a model turns images into inputs: their size, scale, threshold and polarity, or as handwriting."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np

from mlpcore.base.checks import check_bool
from mlpcore.base.encoded import Encoded
from mlpcore.base.text import counted
from mlpcore.base.threads import most_threads
from mlpcore.base.wording import command_or_method, option
from mlpcore.images.framing import Framing
from mlpcore.images.handwriting import normalising as handwriting
from mlpcore.images.pages.one_character import Found, are_digits_or_letters, find_one
from mlpcore.images.pages.page import Judge
from mlpcore.images.pages.sets import normalise_characters
from mlpcore.images.reading.image_set import ImageSet, Stack, listed
from mlpcore.images.reading.levels import Levels
from mlpcore.images.reading.loading import THRESHOLD, check_size, has_dark_ink
from mlpcore.images.reading.pictures import flatten, resize
from mlpcore.images.reading.sources import ImageSource, open_images

FAINT = (8, 224)  # an image whose grey levels span this much has something on it, but at low contrast
_MID_GREY = 127.5
_VERSION_1 = {"levels": None, "turns_emnist": False, "framing": None}  # the fields that its files lack


@dataclass(frozen=True, eq=False)
class ImageEncoding:
    """Images become rows of ink, from 0 to 255 before `scale`, or 0 and 1 given a `threshold`."""

    kind: ClassVar[str] = "images"

    size: tuple[int, int]  # (width, height)
    scale: float = 1 / 255
    threshold: int | None = None
    handwriting: bool = False
    dark_ink: bool = False  # the training images were inverted to bring their ink high
    # (n_inputs,): an image that scores below 0 with these weights has the other polarity, and is inverted
    polarity: np.ndarray | None = field(default=None, repr=False)
    full_contrast: bool = False  # the training images had it, so a faint image is brought up to it
    levels: Levels | None = None  # the scale of the training images, if they were deep
    turns_emnist: bool = True  # models of version 1 learned EMNIST's files as stored, transposed
    framing: Framing | None = None  # how the training images were cropped and centred, if they were

    @classmethod
    def learn(
        cls, stack: Stack, ink: str, classes: np.ndarray, *, binary: bool
    ) -> tuple[ImageEncoding, np.ndarray]:
        """Give the encoding that suits some training images, and their rows."""
        images = stack.pixels
        dark_ink = has_dark_ink(images, ink)
        rows = (~images if dark_ink else images).reshape(len(images), -1)
        peak = max(int(rows.max()), 1)
        scale, threshold = (1.0, min(THRESHOLD, (peak + 1) // 2)) if binary else (1 / peak, None)
        polarity = _learn_polarity(rows, classes)
        full_contrast = polarity is not None and bool(np.mean(np.ptp(rows, axis=1) >= FAINT[1]) >= 0.99)
        size = images.shape[2], images.shape[1]
        framing = Framing.learn(rows.reshape(images.shape)) if full_contrast else None
        encoding = cls(
            size, scale, threshold, False, dark_ink, polarity, full_contrast, stack.levels, True, framing
        )
        return encoding, encoding._finish(rows)

    @classmethod
    def for_handwriting(cls, levels: Levels | None = None) -> ImageEncoding:
        """Give the encoding that normalises each image by itself."""
        return cls((handwriting.SIDE, handwriting.SIDE), handwriting=True, levels=levels)

    @property
    def n_inputs(self) -> int:
        return self.size[0] * self.size[1]

    def open(self, source: ImageSource, *, labelled: bool = False) -> ImageSet:
        """Find a source's images, to be read on the model's scale."""
        found = open_images(source, labelled=labelled, shape=self.size[::-1], turn_emnist=self.turns_emnist)
        return found.on_levels(self.levels)

    def encode(
        self,
        source: ImageSource,
        *,
        labelled: bool = False,
        keep: Sequence[str] = (),
        threads: int | None = None,
        judge: Judge | None = None,
        labels: Sequence[object] = (),
    ) -> Encoded:
        """Encode files, folders, IDX, arrays or Pillow images. If `labelled`, also read their labels.

        The model's `judge` and `labels` help to tell one character from several, or from an empty form.
        """
        if unknown := set(keep) - {"file"}:
            raise ValueError(f"images have no column {min(unknown)!r} to keep")
        found, is_text = self.open(source, labelled=labelled), are_digits_or_letters(labels)
        blank = None
        if self.handwriting:
            stack, several = normalise_characters(found, judge, is_text, most_threads(threads, math.inf))
            rows = stack.pixels.reshape(-1, self.n_inputs)
        elif self.framing is not None:
            stack, rows, blank, several = self._framed(found, self.framing, is_text)
        else:
            stack = found.stack(self.size)
            return self.wrap(self._finish(self._ink(stack.pixels)), stack.labels, stack.names, stack.notes)
        data = self.wrap(rows, stack.labels, stack.names, [*stack.notes, *self._note_several(stack, several)])
        return replace(data, blank=data.blank if blank is None else blank, several=several)

    def wrap(
        self,
        rows: np.ndarray,
        labels: np.ndarray | None,
        names: Sequence[str] | None,
        notes: Sequence[str] = (),
    ) -> Encoded:
        """Describe rows that are already encoded."""
        blank = rows.max(axis=1) == 0 if self.handwriting else None
        columns = {"file": names} if names else {}
        return Encoded(rows, self.scale, labels, columns, blank, self.size[::-1], notes)

    def _framed(
        self, found: ImageSet, framing: Framing, is_text: bool
    ) -> tuple[Stack, np.ndarray, np.ndarray, np.ndarray]:
        """Give the stack and its rows, and mark those without one character, and those with several."""
        findings: list[Found | None] = []  # None for a picture that needs only to be scaled

        def prepare(picture: np.ndarray) -> np.ndarray:
            grey = flatten(picture)
            one = None if grey.shape == self.size[::-1] else find_one(grey, None, is_text)
            scaled = resize(grey, self.size)
            if one and one.ink is not None and grey.shape[1] * self.size[1] == len(grey) * self.size[0]:
                image = self._matched(self._ink(scaled)).reshape(scaled.shape)
                one = None if framing.suits(image) else one
            findings.append(one)
            return scaled

        def prepare_all(images: np.ndarray) -> np.ndarray:
            return images if images.shape[:0:-1] == self.size else np.stack(list(map(prepare, images)))

        stack = found.read(prepare, prepare_all)
        rows = self._matched(self._ink(stack.pixels))
        images = rows.reshape(stack.pixels.shape)
        anew = {index: one for index, one in enumerate(findings) if one is not None}
        for index in set(np.flatnonzero(framing.misplaced(images)).tolist()) - anew.keys():
            if (ink := handwriting.find_character(images[index])) is not None:
                anew[index] = Found(ink)
        blank, several = np.zeros((2, len(rows)), bool)
        rows = rows.copy() if anew else rows
        for index, one in anew.items():
            blank[index], several[index] = one.ink is None, one.several
            rows[index] = 0 if one.ink is None else framing.place(one.ink, self.size).ravel()
        return stack, self._thresholded(rows), blank, several

    def _note_several(self, stack: Stack, several: np.ndarray) -> list[str]:
        if not (names := [stack.name(index) for index in np.flatnonzero(several).tolist()]):
            return []
        needs = "" if self.handwriting else f", on a model trained with {option('handwriting', True)}"
        return [
            f"Gave no label to {counted(len(names), 'image')} with several characters: {listed(names)}. "
            f"Use {command_or_method('read')}{needs}"
        ]

    def _ink(self, images: np.ndarray) -> np.ndarray:
        return (~images if self.dark_ink else images).reshape(-1, self.n_inputs)

    def _finish(self, rows: np.ndarray) -> np.ndarray:
        return self._thresholded(self._matched(rows))

    def _matched(self, rows: np.ndarray) -> np.ndarray:
        if self.full_contrast:
            rows = _raise_contrast(rows)
        if self.polarity is not None and (inverted := _is_inverted(rows, self.polarity)).any():
            rows = rows ^ (inverted[:, None] * np.uint8(255))
        return rows

    def _thresholded(self, rows: np.ndarray) -> np.ndarray:
        return rows if self.threshold is None else (rows >= self.threshold).view(np.uint8)

    def describe(self) -> list[str]:
        size = f"{self.size[0]}x{self.size[1]}"
        deep = [f"pixel values from {self.levels}, or 8-bit pictures"] if self.levels else []
        if self.handwriting:
            return [f"handwriting of any size and colour, normalised to {size}", *deep]
        pixels = "grey levels" if self.threshold is None else "on/off pixels"
        matched = "polarity and contrast" if self.full_contrast else "polarity"
        changes = "" if self.polarity is None else f", matched in {matched} to the training images"
        framed = ["other pictures cropped and centred as those were"] if self.framing else []
        return [f"images as {size} {pixels}{changes}", *framed, *deep]

    def to_state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        description = {
            "size": list(self.size),
            "scale": self.scale,
            "threshold": self.threshold,
            "handwriting": handwriting.VERSION if self.handwriting else None,
            "dark_ink": self.dark_ink,
            "full_contrast": self.full_contrast,
            "levels": self.levels and list(self.levels),
            "turns_emnist": self.turns_emnist,
            "framing": self.framing and list(self.framing),
        }
        return description, {} if self.polarity is None else {"polarity": self.polarity}

    @classmethod
    def from_state(cls, description: dict[str, Any], arrays: dict[str, np.ndarray]) -> ImageEncoding:
        description = _VERSION_1 | description
        size, polarity = check_size(description["size"]), arrays.get("polarity")
        scale, threshold, version = description["scale"], description["threshold"], description["handwriting"]
        if version not in (None, handwriting.VERSION):
            raise ValueError(f"handwriting normalisation {version!r} needs a newer mlpcore")
        if version and size != (handwriting.SIDE, handwriting.SIDE):
            raise ValueError(f"handwriting cannot be normalised to {size}")
        if not (isinstance(scale, float | int) and 0 < scale < math.inf):
            raise ValueError(f"images cannot have scale {scale!r}")
        if threshold is not None and threshold not in range(1, 256):
            raise ValueError(f"images cannot have threshold {threshold!r}")
        if polarity is not None and (polarity.shape, polarity.dtype) != ((size[0] * size[1],), np.int8):
            raise ValueError("the polarity weights do not fit the size of the images")
        flags = {
            name: check_bool(name, description[name])
            for name in ("dark_ink", "full_contrast", "turns_emnist")
        }
        levels = None if description["levels"] is None else _checked_levels(*description["levels"])
        framing = None if description["framing"] is None else Framing(*description["framing"]).check(size)
        return cls(
            size,
            scale,
            threshold,
            version is not None,
            polarity=polarity,
            levels=levels,
            framing=framing,
            **flags,
        )


def _checked_levels(black: float, white: float, unit_is_foreign: bool) -> Levels:
    if not 0 < white - black < math.inf:
        raise ValueError(f"images cannot run from {black!r} to {white!r}")
    return Levels(black, white, check_bool("unit_is_foreign", unit_is_foreign))


def _raise_contrast(rows: np.ndarray) -> np.ndarray:
    """Spread each faint image's grey levels from 0 to 255, as for pencil or grey paper."""
    lowest = rows.min(axis=1)
    spans = rows.max(axis=1) - lowest
    faint = (spans >= FAINT[0]) & (spans < FAINT[1])
    if faint.any():
        rows = rows.copy()
        rows[faint] = (rows[faint] - lowest[faint, None]).astype(np.uint16) * 255 // spans[faint, None]
    return rows


def _learn_polarity(rows: np.ndarray, classes: np.ndarray) -> np.ndarray | None:
    """Weigh each pixel by how reliably it is paper or ink. Photographs have neither, and get no weights."""
    step = 1 + rows.size // 2**22
    sample, classes = rows[::step], classes[::step]
    weights = (sample.mean(axis=0) - _MID_GREY) / (sample.var(axis=0) + 16**2)
    weights = np.rint(weights * 127 / max(abs(weights).max(), 1e-9)).astype(np.int8)
    inverted = _is_inverted(sample, weights)
    by_class = np.bincount(classes, inverted) / np.maximum(np.bincount(classes), 1)
    return weights if inverted.mean() <= 0.01 and by_class.max() <= 0.1 else None


def _is_inverted(rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Mark the rows of the other polarity. Exact sums make an image and its negative come out alike."""
    exact = np.int32 if len(weights) < 2**16 else np.int64
    return np.einsum("ij,j->i", rows, weights.astype(exact)) < _MID_GREY * int(weights.sum(dtype=np.int64))
