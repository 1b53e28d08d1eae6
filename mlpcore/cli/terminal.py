"""Pictures made of characters."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from itertools import zip_longest

import numpy as np

from mlpcore.base.labels import Label
from mlpcore.base.text import printable

MAX_PICTURE_WIDTH = 48
MAX_BARS = 12
BAR_WIDTH = 24


def recall_card(title: str, picture: np.ndarray, labels: Sequence[Label], scores: np.ndarray) -> str:
    """An image and its winning label, beside a bar for each class. NaN scores mean a blank image."""
    if np.isnan(scores[0]):
        return printable(f"{title}: blank")
    drawing = _drawing(picture)
    lines = zip_longest(drawing, _bars(labels, scores), fillvalue="")
    body = [f"  {left:{len(drawing[0])}}  {right}".rstrip() for left, right in lines]
    return "\n".join([printable(f"{title}: {labels[int(scores.argmax())]}"), *body]).rstrip()


def _drawing(picture: np.ndarray) -> list[str]:
    """Characters are twice as tall as wide, so each holds two pixels, or half of one if there are few."""
    step = -(-max(picture.shape) // MAX_PICTURE_WIDTH)
    picture = np.pad(picture, [(0, -side % step) for side in picture.shape])
    picture = picture.reshape(picture.shape[0] // step, step, -1, step).mean(axis=(1, 3))
    ink = picture > picture.max() * 0.4
    if max(ink.shape) <= MAX_PICTURE_WIDTH // 3:
        ink = ink.repeat(2, axis=0).repeat(2, axis=1)
    ink = np.pad(ink, [(0, len(ink) % 2), (0, 0)])
    blocks = _glyphs(" ▀▄█", " ',#")
    return ["".join(blocks[cell] for cell in row) for row in ink[0::2] + 2 * ink[1::2]]


def _bars(labels: Sequence[Label], scores: np.ndarray) -> list[str]:
    shown = sorted(np.argsort(-scores, kind="stable")[:MAX_BARS])
    names = [printable(labels[i]) for i in shown]
    width = max(map(len, names))
    full, empty = list(_glyphs("█·", "#."))
    return [
        f"{name:>{width}} {full * round(float(score) * BAR_WIDTH):{empty}<{BAR_WIDTH}} {score:.3f}"
        for name, score in zip(names, scores[shown], strict=True)
    ]


def _glyphs(blocks: str, plain: str) -> str:
    return blocks if (sys.stdout.encoding or "").lower().startswith("utf") else plain
