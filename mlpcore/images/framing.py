"""Crops and centres a new picture as a model's training characters were, if they were."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from PIL import Image

from mlpcore.images.pages.ink import stroke_width
from mlpcore.images.pages.kernels import dilate
from mlpcore.images.pages.marks import Mark

_INKED = 64  # of 255
_SMALLEST_SIDE = 16  # a smaller bitmap is drawn pixel by pixel, and resampling would spoil it
_DRAWN_EXTENT = 100  # pixels: strokes are thickened at this size
_SAMPLE = 2000


class Framing(NamedTuple):
    """How the training characters lie in their images, in pixels."""

    extent: float  # the longer side of a character's box
    x: float  # its centre
    y: float
    by_mass: bool  # that is the centre of its ink, and not of its box
    pen: float  # the width of a stroke
    slack: float  # the training images' extents and centres stay this close

    @classmethod
    def learn(cls, images: np.ndarray) -> Framing | None:
        """From images with ink high. None unless they are strokes of one size, in one place."""
        images = images[:: 1 + len(images) // _SAMPLE]
        images = images[images.max(axis=(1, 2)) > _INKED]
        if min(images.shape[1:]) < _SMALLEST_SIDE or len(images) < 10 or np.median(images) > _INKED / 4:
            return None
        extents, centres = _extents_and_centres(images)
        extent, strays = float(np.median(extents)), abs(centres - np.median(centres, axis=1, keepdims=True))
        by_mass = bool(strays[1].mean() < strays[0].mean())
        strays = np.maximum(strays[int(by_mass)].max(axis=1), abs(extents - extent) / 2)
        pen = float(
            np.median([stroke_width(np.pad(image > 127, 1)) for image in images[:: 1 + len(images) // 200]])
        )
        if np.quantile(strays, 0.9) > 0.08 * extent or not 0 < pen < 0.22 * extent:
            return None
        y, x = np.median(centres[int(by_mass)], axis=0).tolist()
        return cls(extent, x, y, by_mass, pen, max(float(strays.max()), 0.1 * extent))

    def check(self, size: tuple[int, int]) -> Framing:
        lengths = self.extent, self.x, self.y, self.pen, self.slack
        if not (all(0 < length <= max(size) for length in lengths) and isinstance(self.by_mass, bool)):
            raise ValueError(f"characters cannot lie in their images as {tuple(self)!r}")
        return self

    def misplaced(self, images: np.ndarray) -> np.ndarray:
        """Mark the images of the model's size whose character lies as none did in training."""
        extents, centres = _extents_and_centres(images)
        strays = abs(centres[int(self.by_mass)] - (self.y, self.x)).max(axis=1)
        inked = (images > _INKED).mean(axis=(1, 2))
        return (
            (np.maximum(strays, abs(extents - self.extent) / 2) > self.slack) & (inked > 0) & (inked < 0.35)
        )

    def suits(self, image: np.ndarray) -> bool:
        """Whether an image of the model's size has clean paper, and a character like the training ones."""
        is_clean = np.median(image) <= _INKED / 4 and np.mean(image > _INKED) < 0.35
        pen = stroke_width(np.pad(image > 127, 1))
        return bool(is_clean and pen > 0.45 * self.pen and not self.misplaced(image[None])[0])

    def place(self, ink: np.ndarray, size: tuple[int, int]) -> np.ndarray:
        """Draw a character in an image of (width, height), with the training images' pen."""
        ink = Mark.cropped(ink, 0, 0).ink
        pen = self.pen / self.extent * _DRAWN_EXTENT
        scale = (_DRAWN_EXTENT - pen / 2) / max(ink.shape)
        shape = max(round(ink.shape[1] * scale), 1), max(round(ink.shape[0] * scale), 1)
        drawn = np.asarray(Image.fromarray(ink).resize(shape, Image.Resampling.BILINEAR))
        mask = np.pad(drawn > 0.3 * drawn.max(), math.ceil(pen))
        growth = max(round((pen - stroke_width(mask)) / 2.4), 0)  # a square pen is wider on the slant
        drawn = dilate(mask * np.uint8(255), growth)
        extents, centres = _extents_and_centres(drawn[None])
        step = max(extents[0], 1) / self.extent
        top, left = centres[int(self.by_mass), 0] - step * np.array([self.y, self.x])
        box = round(left), round(top), round(left + step * size[0]), round(top + step * size[1])
        return np.asarray(Image.fromarray(drawn).crop(box).resize(size, Image.Resampling.HAMMING))


def _extents_and_centres(images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The longer side of each character's box, (n,), and its (y, x) by box and by mass, (2, n, 2)."""
    sides, centres = [], np.empty((2, len(images), 2))
    for axis in (0, 1):
        inked, mass = images.max(axis=2 - axis) > _INKED, images.sum(axis=2 - axis, dtype=np.float32)
        first, end = inked.argmax(axis=1), inked.shape[1] - inked[:, ::-1].argmax(axis=1)
        sides.append(end - first)
        centres[0, :, axis] = (first + end) / 2
        centres[1, :, axis] = (mass * (np.arange(inked.shape[1]) + 0.5)).sum(axis=1) / mass.sum(axis=1).clip(
            1
        )
    return np.maximum(*sides), centres
