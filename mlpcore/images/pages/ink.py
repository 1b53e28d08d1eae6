"""Tells writing from paper, shadows, tints and a printed pattern.

The numbers were chosen on generated pages of MNIST's training digits.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from PIL import Image

from mlpcore.images.pages.kernels import closing, components, dilate, opening

_FAINTEST = 26  # of 255: JPEG blocks and the grain of paper stay below
_TILE = 16  # samples along the side of a tile, whose median is taken for paper


class Contrast(NamedTuple):
    """How dark things are on a page, from 0 for the paper to 255 for black."""

    paper: float  # most of the page
    texture: float  # what noise or a pattern reaches nearly everywhere
    pen: float  # the middle of a stroke

    @property
    def is_blank(self) -> bool:
        return self.pen < self.paper + _FAINTEST

    @property
    def has_writing(self) -> bool:
        return not self.is_blank and self.pen >= 1.25 * self.texture + 8

    @property
    def is_murky(self) -> bool:
        """Whether the writing, if that is what it is, barely stands out from the texture."""
        return self.pen < 1.5 * self.texture + 20

    @property
    def line_threshold(self) -> int:
        """The level that printed lines pass. Close ones count as texture, so it may lie below that."""
        return int(max(min(self.threshold(0.3), self.paper + 0.35 * (self.pen - self.paper)), _FAINTEST / 2))

    def threshold(self, share: float) -> int:
        """The level that lies this share of the way from the paper to the pen, and above the texture."""
        level = self.paper + share * (self.pen - self.paper)
        return int(max(level, self.texture + (share - 0.25) * (self.pen - self.texture), _FAINTEST / 2))


def darkness(grey: np.ndarray) -> np.ndarray:
    """How much of the light each pixel takes from the paper around it. Light writing is inverted first."""
    shorter, longer = sorted(grey.shape)
    if _is_light_on_dark(grey):
        grey = ~grey
    radius = min(max(shorter // 6, min(longer, 4 * shorter) // 12, 2), 48)
    paper = _close_open_page(grey, radius)
    darkest = peak(paper - grey)
    strong = paper - grey > max(0.65 * darkest, _FAINTEST)
    is_bold = strong.any() and darkest > 0.42 * paper[strong].mean()  # only bold writing has broad strokes
    width = stroke_width(_without_blots(strong)) if is_bold else 0
    is_narrow = 2 * grey.shape[1] < len(grey) < 400 and np.ptp(grey) > 128
    if is_narrow or (width > len(grey) / 25 and strong.any(axis=1).mean() > 0.5):
        # It is cropped so that strokes lie along the border.
        paper = closing(grey, max(radius, min(len(grey) // 5, 96)))
    elif (closer := int(max(1.5 * width + 2, min(shorter // 20, 12)))) < radius:
        paper = _close_open_page(grey, closer)  # a window that just spans the strokes takes a tint for paper
    if _is_one_sided(paper - grey, paper):
        return np.zeros_like(grey)
    gain = np.float32(255) / np.maximum(paper, 96)
    return ((paper - grey) * gain).astype(np.uint8)


def measure_contrast(dark: np.ndarray, ignored: np.ndarray | None = None) -> Contrast:
    """Measure a page's darkness. `ignored` marks pixels that say nothing of the paper."""
    darkest = peak(dark)
    strong = dark > 0.6 * darkest
    if not strong.any():
        return Contrast(0, 0, 0)
    step = 1 + int(np.sqrt(dark.size)) // 256
    sampled = (slice(None, None, step),) * 2
    counted = np.ones_like(strong[sampled]) if ignored is None or ignored.all() else ~ignored[sampled]
    paper = _quantile(dark[sampled][counted], 0.4)
    pen = _quantile(dilate(dark, 1)[strong], 0.5)
    if stroke_width(strong) > min(dark.shape) / 14:  # bold writing, cropped so that little paper shows
        return Contrast(min(paper, pen / 4), min(paper, pen / 4), pen)
    nearby = dilate(dark, int(np.clip(min(dark.shape) // 10, 2, 14)))
    return Contrast(paper, _quantile(nearby[sampled][counted], 0.12), pen)


def strokes(dark: np.ndarray, contrast: Contrast, share: float) -> np.ndarray:
    """The writing, from 0 to 255: what passes the threshold, and is joined to something clearly darker."""
    low = contrast.threshold(share)
    labels, boxes = components((dark > low).view(np.uint8))
    sure = np.zeros(len(boxes) + 1, bool)
    sure[labels[dark > max(contrast.threshold(share + 0.2), low)]] = True
    ramp = np.clip(96 + 159 * (np.arange(256) - low) / max(0.5 * (contrast.pen - low), 1), 0, 255)
    ink, inked = np.zeros_like(dark), np.flatnonzero(dark > low)
    inked = inked[sure[labels.ravel()[inked]]]
    ink.ravel()[inked] = ramp[dark.ravel()[inked]]
    return ink


def stroke_width(mask: np.ndarray) -> float:
    """Twice the area over the length of the outline."""
    steps = np.count_nonzero(mask[1:] != mask[:-1]) + np.count_nonzero(mask[:, 1:] != mask[:, :-1])
    return float(2 * np.count_nonzero(mask) / max(0.8 * steps, 1))  # steps overstate a slanting outline


def _close_open_page(grey: np.ndarray, radius: int) -> np.ndarray:
    """Pad with copies of the edge first, which makes a shadow or a desk at the border too wide to erase."""
    return closing(np.pad(grey, radius, "edge"), radius)[radius:-radius, radius:-radius].copy()


def _is_one_sided(dark: np.ndarray, paper: np.ndarray) -> bool:
    """Whether all that is dark lies along a step in the paper, as where a shadow cuts a tinted box."""
    darkest = peak(dark)
    strong = dark > 0.6 * darkest
    if not 0 < darkest < 100:
        return False
    steps = (dilate(paper, min(int(stroke_width(strong)) + 3, 16)) - paper)[strong]
    return bool(np.mean(steps > 0.4 * darkest) > 0.7)


def _without_blots(mask: np.ndarray) -> np.ndarray:
    """Drop the solid shapes, such as tinted boxes."""
    labels, boxes = components(mask.view(np.uint8))
    height, width = boxes[:, 2] - boxes[:, 0], boxes[:, 3] - boxes[:, 1]
    solid = (boxes[:, 4] > 0.78 * height * width) & (width > 0.55 * height) & (height > 12)
    return np.append(False, ~solid)[labels] if solid.any() else mask


def _is_light_on_dark(grey: np.ndarray) -> bool:
    """Writing is what is both narrow and far from the median around it. Dark writing is the likelier."""
    step = min(max(min(grey.shape) // 64, 1), 3)
    sample = np.ascontiguousarray(grey[::step, ::step])
    tall, wide = (side // max(side // _TILE, 1) for side in sample.shape)

    def tiles(image: np.ndarray) -> np.ndarray:
        image = image[: len(image) // tall * tall, : image.shape[1] // wide * wide]
        return image.reshape(-1, tall, image.shape[1] // wide, wide).swapaxes(1, 2).reshape(-1, tall * wide)

    def evidence(image: np.ndarray, reach: int) -> float:
        levels = tiles(image).astype(np.float32)
        median = np.sort(levels, axis=1)[:, tall * wide // 2, None]
        # Light strokes are erased first, or the paper between them would pass for dark ones.
        paper = ~dilate(~_close_open_page(opening(image, 3), _TILE // 2), reach)
        depth = (np.minimum(tiles(paper), median) - levels - _FAINTEST).clip(0)
        return float((depth * depth).sum())

    # The gaps between tinted boxes are light and narrow too, but no lighter than the paper around them.
    if sample.mean() > 128:
        return evidence(~sample, min(max(sample.shape), 128)) > 8 * evidence(sample, 0) + 4000
    reach = 2 * _TILE if sample.mean() > 96 else _TILE // 2  # a board is darker than photographed paper
    return evidence(~sample, reach) > evidence(sample, 0) + 4000


def peak(dark: np.ndarray) -> float:
    """The darkest level that more than a speck reaches."""
    counts = np.cumsum(Image.fromarray(dark).histogram()[::-1])
    return 255 - int(np.searchsorted(counts, min(max(min(dark.shape) // 3, 4), 60, dark.size)))


def _quantile(levels: np.ndarray, share: float) -> float:
    return int(np.searchsorted(np.cumsum(np.bincount(levels, minlength=1)), share * len(levels)))
