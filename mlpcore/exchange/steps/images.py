"""The steps of `ImageEncoding`, for images that already have the model's size."""

from __future__ import annotations

import math

import numpy as np

from mlpcore.exchange.interface import encoded_inputs
from mlpcore.exchange.steps.values import Constant, Reduction, Value, where
from mlpcore.images.encoding import FAINT, ImageEncoding
from mlpcore.images.reading.levels import UNIT_RANGE, Levels


def image_inputs(pixels: Value, encoding: ImageEncoding) -> tuple[Value, str]:
    """The network's inputs, and what `pixels` must be."""
    if encoding.handwriting:
        takes = f"{encoded_inputs(encoding)}\n  A row of zeros is a blank image."
        return (pixels * encoding.scale).titled("Scale the pixels"), takes
    grey, span = _grey_levels(pixels, encoding.levels)
    grey = (255 - grey if encoding.dark_ink else grey).titled("Whole grey levels, from 0 to 255")
    if encoding.full_contrast:
        grey = _raise_contrast(grey).titled("Raise a faint image's contrast")
    if encoding.polarity is not None:
        grey = where(_is_inverted(grey, encoding.polarity), 255 - grey, grey)
    if encoding.threshold is not None:
        grey = (grey >= encoding.threshold).astype(np.float32)
    centred = ", with the character centred and as large as in training" if encoding.framing else ""
    takes = (
        f"grey levels from {span}, top row first. "
        f"The image must already be {encoding.size[0]}x{encoding.size[1]}{centred}."
    )
    return (grey if encoding.scale == 1 else grey * encoding.scale).titled("The network's inputs"), takes


def _grey_levels(pixels: Value, levels: Levels | None) -> tuple[Value, str]:
    """Whole grey levels from 0 to 255, and the range of values that they are made from."""
    if levels is None or (levels.is_usual and (levels.white == 1 or levels.unit_is_foreign)):
        up_to_one = Reduction("ReduceMax", pixels).titled("The brightest pixel") <= UNIT_RANGE[1]
        return where(up_to_one, pixels * 255, pixels).apply("Round").clip(0, 255), "0 to 255 or 0 to 1"
    grey = (pixels.astype(np.float64) - levels.black) * levels.factor
    return grey.apply("Round" if levels.is_usual else "Floor").clip(0, 255).astype(np.float32), str(levels)


def _raise_contrast(grey: Value) -> Value:
    lifted = grey - Reduction("ReduceMin", grey).titled("The lowest grey level")
    span = Reduction("ReduceMax", lifted).titled("The span of the grey levels")
    return where((span >= FAINT[0]) & (span < FAINT[1]), (lifted * 255 / span).apply("Floor"), grey)


def _is_inverted(grey: Value, weights: np.ndarray) -> Value:
    """The sum is exact. Integers spare a microcontroller the routines for float64."""
    exact = np.int32 if len(weights) < 2**16 else np.float64
    score = Reduction("ReduceSum", grey.astype(exact) * Constant(weights, np.int8).astype(exact))
    return score.titled("A low score means the other polarity") < math.ceil(
        127.5 * weights.sum(dtype=np.int64)
    )
