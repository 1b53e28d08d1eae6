"""Generated digits in the styles taught in continental Europe, which MNIST's American writers rarely use."""

from __future__ import annotations

import numpy as np
from PIL import Image, ImageDraw

from mlpcore.images.handwriting.normalising import normalise_array
from mlpcore.images.reading.loading import load_digits

# A digit is one or more strokes, each a smooth curve through "xy" points on a grid from 0 to 9, y down.
_STYLES = (
    (1, "14 32 60 | 60 65 69"),  # a long upstroke
    (1, "07 33 60 | 60 65 69"),
    (1, "33 42 60 | 60 65 69"),
    (1, "23 32 50 | 50 55 59 | 29 59 89"),  # and a foot
    (4, "40 23 16 | 16 46 86 | 63 66 69"),  # open, with a short stem
    (4, "30 22 15 | 15 45 75 | 75 77 69"),  # in one stroke
    (4, "60 33 06 | 06 46 86 | 60 65 69"),  # closed
    (7, "10 40 80 | 80 65 39 | 25 55 85"),  # crossed
    (7, "12 11 10 | 10 40 70 | 70 65 49 | 35 55 85"),
    (7, "20 40 70 | 70 64 59 | 15 54 94"),
    (9, "71 50 21 23 44 63 71 | 71 75 68 49 18"),  # a curled tail
    (9, "70 40 21 23 44 72 | 70 74 77 59 29"),
)
_CANVAS = 48
_UNIT = 3.6  # pixels to a grid step
_WOBBLE = 0.4  # grid steps by which a point strays


def generate_digits(n_digits: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Give normalised drawings as rows of pixels, and the digit that each shows."""
    rng = np.random.default_rng(seed)
    styles = [(digit, [_parse(stroke) for stroke in text.split("|")]) for digit, text in _STYLES]
    images, digits = np.empty((n_digits, _CANVAS, _CANVAS), np.uint8), np.empty(n_digits, np.int64)
    for index in range(n_digits):
        digits[index], strokes = styles[index % len(styles)]
        strays = rng.normal(0, _WOBBLE, (10, 10, 2))  # by grid point, so that strokes that meet still do
        stretch = _UNIT * np.array([rng.uniform(0.6, 1.1), 1])
        image = Image.new("L", (_CANVAS, _CANVAS))
        for points, curve in strokes:
            path = curve @ (points - 4.5 + strays[points[:, 0], points[:, 1]]) * stretch + _CANVAS / 2
            ImageDraw.Draw(image).line(path.ravel().tolist(), fill=255, width=3)
        images[index] = np.asarray(image)
    return normalise_array(images).reshape(n_digits, -1), digits


def look_like_digits(rows: np.ndarray, classes: np.ndarray) -> bool:
    """Whether normalised classes 0 to 9 are our digits, and not another script's or ten kinds of shape."""
    if np.bincount(classes, minlength=10).min() == 0:
        return False
    images, digits = (array[::20] for array in load_digits())
    known = normalise_array(images).reshape(len(images), -1)
    ours = [known[digits == digit].mean(axis=0) for digit in range(10)]
    theirs = [rows[classes == digit][:100].mean(axis=0) for digit in range(10)]
    with np.errstate(invalid="ignore"):
        likeness = np.corrcoef(theirs, ours)[:10, 10:]
    return bool((likeness.argmax(axis=1) == range(10)).all())


def _parse(stroke: str) -> tuple[np.ndarray, np.ndarray]:
    """A stroke's points, and the matrix that rounds them into a curve by Chaikin's corner cutting."""
    points = np.array([[int(x), int(y)] for x, y in map(tuple, stroke.split())])
    curve = np.eye(len(points))
    for _ in range(2):
        cuts = np.stack([0.75 * curve[:-1] + 0.25 * curve[1:], 0.25 * curve[:-1] + 0.75 * curve[1:]], axis=1)
        curve = np.vstack([curve[0], *cuts, curve[-1]])
    return points, curve
