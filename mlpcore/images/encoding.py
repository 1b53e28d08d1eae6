"""How a model turns images into inputs: their size, scale, threshold and polarity, or as handwriting."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from mlpcore.base.encoded import Encoded
from mlpcore.base.threads import most_threads
from mlpcore.images.handwriting import normalising as handwriting
from mlpcore.images.reading.loading import THRESHOLD, check_size, has_dark_ink
from mlpcore.images.reading.sources import ImageSet, open_images

MAX_INPUTS = 512 * 512
FAINT = (8, 224)  # an image whose grey levels span this much has something on it, but at low contrast
_MID_GREY = 127.5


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

    @classmethod
    def learn(
        cls, found: ImageSet, classes: np.ndarray, *, size: Any = None, binary: bool = False
    ) -> tuple[ImageEncoding, np.ndarray]:
        """Give the encoding that suits some training images, and their rows."""
        width, height = next(iter(found)).shape[1::-1] if size is None else check_size(size)
        if width * height > MAX_INPUTS:
            raise ValueError(
                f"{width}x{height} images are above the limit of {MAX_INPUTS:,} pixels: "
                "give a smaller size, or train with the handwriting option"
            )
        images = found.stack(None if size is None else (width, height))
        dark_ink = has_dark_ink(images, found.ink)
        rows = (~images if dark_ink else images).reshape(len(images), -1)
        peak = max(int(rows.max()), 1)
        scale, threshold = (1.0, min(THRESHOLD, (peak + 1) // 2)) if binary else (1 / peak, None)
        polarity = _learn_polarity(rows, classes)
        full_contrast = polarity is not None and bool(np.mean(np.ptp(rows, axis=1) >= FAINT[1]) >= 0.99)
        encoding = cls((width, height), scale, threshold, False, dark_ink, polarity, full_contrast)
        return encoding, encoding._finish(rows)

    @classmethod
    def for_handwriting(cls) -> ImageEncoding:
        """Give the encoding that normalises each image by itself, and so has nothing to learn."""
        return cls((handwriting.SIDE, handwriting.SIDE), handwriting=True)

    @property
    def n_inputs(self) -> int:
        return self.size[0] * self.size[1]

    def encode(
        self,
        source: Any,
        *,
        labelled: bool = False,
        keep: Sequence[str] = (),
        threads: int | None = None,
    ) -> Encoded:
        """Encode files, folders, IDX, arrays or Pillow images. If `labelled`, also read their labels."""
        if unknown := set(keep) - {"file"}:
            raise ValueError(f"images have no column {min(unknown)!r} to keep")
        found = open_images(source, labelled=labelled, shape=self.size[::-1])
        if self.handwriting:
            rows = handwriting.normalise(found, most_threads(threads, math.inf)).reshape(len(found), -1)
        else:
            images = found.stack(self.size)
            rows = self._finish((~images if self.dark_ink else images).reshape(len(found), -1))
        return self.wrap(rows, found.labels, found.names)

    def wrap(
        self, rows: np.ndarray, labels: np.ndarray | None, names: Sequence[str] | None = None
    ) -> Encoded:
        """Describe rows that are already encoded."""
        blank = rows.max(axis=1) == 0 if self.handwriting else None
        return Encoded(rows, self.scale, labels, {"file": names} if names else {}, blank, self.size[::-1])

    def _finish(self, rows: np.ndarray) -> np.ndarray:
        if self.full_contrast:
            rows = _raise_contrast(rows)
        if self.polarity is not None and (inverted := _is_inverted(rows, self.polarity)).any():
            rows = rows ^ (inverted[:, None] * np.uint8(255))
        return rows if self.threshold is None else (rows >= self.threshold).view(np.uint8)

    def describe(self) -> list[str]:
        size = f"{self.size[0]}x{self.size[1]}"
        if self.handwriting:
            return [f"handwriting of any size and colour, normalised to {size}"]
        pixels = "grey levels" if self.threshold is None else "on/off pixels"
        matched = "polarity and contrast" if self.full_contrast else "polarity"
        changes = "" if self.polarity is None else f", matched in {matched} to the training images"
        return [f"images as {size} {pixels}{changes}"]

    def to_state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        description = {
            "size": list(self.size),
            "scale": self.scale,
            "threshold": self.threshold,
            "handwriting": handwriting.VERSION if self.handwriting else None,
            "dark_ink": self.dark_ink,
            "full_contrast": self.full_contrast,
        }
        return description, {} if self.polarity is None else {"polarity": self.polarity}

    @classmethod
    def from_state(cls, description: dict[str, Any], arrays: dict[str, np.ndarray]) -> ImageEncoding:
        size, scale, threshold = (
            check_size(description["size"]),
            description["scale"],
            description["threshold"],
        )
        version, dark_ink, polarity = (
            description["handwriting"],
            description["dark_ink"],
            arrays.get("polarity"),
        )
        if version not in (None, handwriting.VERSION):
            raise ValueError(f"handwriting normalisation {version!r} needs a newer mlpcore")
        if version and size != (handwriting.SIDE, handwriting.SIDE):
            raise ValueError(f"handwriting cannot be normalised to {size}")
        if not (isinstance(scale, float | int) and 0 < scale < math.inf and isinstance(dark_ink, bool)):
            raise ValueError(f"images cannot have scale {scale!r} and dark_ink {dark_ink!r}")
        if threshold is not None and threshold not in range(1, 256):
            raise ValueError(f"images cannot have threshold {threshold!r}")
        if polarity is not None and (polarity.shape, polarity.dtype) != ((size[0] * size[1],), np.int8):
            raise ValueError("the polarity weights do not fit the size of the images")
        full_contrast = description["full_contrast"]
        if not isinstance(full_contrast, bool):
            raise ValueError(f"images cannot have full_contrast {full_contrast!r}")
        return cls(size, scale, threshold, version is not None, dark_ink, polarity, full_contrast)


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
    """Sums of integers are exact, so an image and its negative always come out alike."""
    exact = np.int32 if len(weights) < 2**16 else np.int64
    return np.einsum("ij,j->i", rows, weights.astype(exact)) < _MID_GREY * int(weights.sum(dtype=np.int64))
