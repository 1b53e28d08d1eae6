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
# A handwriting model leaves these to its verifier: they cost its network about 0.2% on MNIST's own writers.
_RARER_STYLES = (
    (0, "50 22 16 49 76 72 40 23"),  # the ends overlap
    (0, "31 15 39 77 82 50"),  # or do not meet
    (1, "19 35 50 | 50 65 79"),
    (2, "22 40 71 65 39 18 27 58 89"),  # a loop at the foot
    (2, "44 22 40 71 65 19 | 19 48 89"),  # a curl at the head
    (2, "45 22 40 72 55 09 | 09 48 89"),
    (3, "20 50 80 | 80 62 44 | 44 75 78 49 18"),  # a flat top
    (4, "60 33 16 | 16 46 76 | 74 66 59"),
    (4, "20 13 35 64 71 | 71 75 69"),
    (4, "50 32 15 | 15 45 85 | 50 55 59"),  # closed, with a long stem
    (4, "40 22 14 | 14 44 84 | 60 65 59"),  # all but closed
    (4, "50 32 24 | 24 44 65 | 65 67 59"),
    (5, "30 32 24 | 24 54 76 59 18 | 30 60 90"),  # the bar drawn last
    (5, "80 40 23 65 68 39 18"),  # like an S
    (6, "70 32 16 39 68 65 36 28"),
    (7, "21 41 60 | 60 65 59 | 36 55 94"),
    (8, "71 40 22 55 68 39 27 54 81"),  # open at the top
    (9, "71 40 12 24 54 71 | 71 75 79"),  # like a q
)
_CANVAS = 48
_UNIT = 3.6  # pixels to a grid step
_WAIST = 1.2  # grid steps
_WOBBLE = 0.4  # grid steps by which a point strays


def generate_digits(n_digits: int, seed: int, *, rarer: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """Give normalised drawings as rows of pixels, and the digit that each shows."""
    images, digits = draw_digits(n_digits, seed, rarer=rarer)
    return normalise_array(images).reshape(n_digits, -1), digits


def draw_digits(n_digits: int, seed: int, *, rarer: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """Give drawings with ink high, and the digit that each shows."""
    rng = np.random.default_rng(seed)
    texts = _STYLES + _RARER_STYLES if rarer else _STYLES
    styles = [(digit, [_parse(stroke) for stroke in text.split("|")]) for digit, text in texts]
    images, digits = np.empty((n_digits, _CANVAS, _CANVAS), np.uint8), np.empty(n_digits, np.int64)
    for index in range(n_digits):
        digits[index], strokes = styles[index % len(styles)]
        strays = rng.normal(0, _WOBBLE, (10, 10, 2))  # by grid point, so that strokes that meet still do
        stretch = _UNIT * np.array([rng.uniform(0.6, 1.1), 1])
        if rarer:  # also move the waist up or down
            strays[:, :, 1] += rng.uniform(-_WAIST, _WAIST) * np.sin(np.arange(10) * np.pi / 9)
        image = Image.new("L", (_CANVAS, _CANVAS))
        draw = ImageDraw.Draw(image)
        for points, curve in strokes:
            path = curve @ (points - 4.5 + strays[points[:, 0], points[:, 1]]) * stretch + _CANVAS / 2
            draw.line(path.ravel().tolist(), fill=255, width=3)
        images[index] = np.asarray(image)
    return images, digits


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
