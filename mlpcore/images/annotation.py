"""Draws the characters that were read on their picture."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

_SURE = 0.7
_BLUE, _RED = "#1550d0", "#d02020"  # for a score at least that high, and for a lower one
_LEGIBLE = 64  # pixels: a picture with lower writing is enlarged, if it stays small enough
_MOST_PIXELS = 2_000_000

Box = tuple[int, int, int, int]


def annotate(grey: np.ndarray, characters: Sequence[tuple[Box, str, float]]) -> Image.Image:
    """The picture with each character's box, its text above, and its score in percent below."""
    height = (
        float(np.quantile([box[3] - box[1] for box, _, _ in characters], 0.75)) if characters else _LEGIBLE
    )
    zoom = max(min(math.ceil(_LEGIBLE / height), math.isqrt(_MOST_PIXELS // grey.size)), 1)
    size = max(round(0.3 * zoom * height), 10)
    image = Image.fromarray(grey).resize((zoom * grey.shape[1], zoom * len(grey))).convert("RGB")
    draw, fonts = ImageDraw.Draw(image), [ImageFont.load_default(size * share) for share in (1, 0.7)]
    for box, text, score in characters:
        left, top, right, bottom = (zoom * edge for edge in box)
        colour, middle = _BLUE if score >= _SURE else _RED, (left + right) / 2
        draw.rectangle((left, top, right - 1, bottom - 1), outline=colour, width=1 + size // 16)
        places = max(top - 0.6 * size, 0.5 * size), min(bottom + 0.5 * size, image.height - 0.4 * size)
        for y, words, font in zip(places, (text, f"{100 * score:.0f}"), fonts, strict=True):
            draw.text(
                (middle, y), words, colour, font, "mm", stroke_width=1 + size // 16, stroke_fill="white"
            )
    return image
