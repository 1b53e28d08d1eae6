"""Generated examples of what a wrong cut gives: pairs, fragments, and a character with part of the next."""

from __future__ import annotations

import numpy as np
from PIL import Image, ImageDraw

from mlpcore.images.handwriting.normalising import SIDE
from mlpcore.images.handwriting.strokes import fit_to_box

_HEIGHT, _WIDTH = SIDE + 8, 3 * SIDE
_INKED = 100  # of 255
_KINDS = (
    ("pair",) * 10
    + ("pair with a part",) * 5
    + ("two parts",) * 2
    + ("part",) * 4
    + ("three", "printed", "printed")
)


def generate_non_characters(rows: np.ndarray, n_wanted: int, seed: int) -> np.ndarray:
    """Make about so many normalised rows out of these normalised characters."""
    rng = np.random.default_rng(seed)
    # A narrow character beside another is the likeliest to pass for one, so those are chosen more often.
    odds = 1 / np.count_nonzero(rows.reshape(-1, SIDE, SIDE).max(axis=1) > _INKED, axis=1).clip(6) ** 1.5
    chosen = rng.choice(len(rows), (n_wanted, 3), p=odds / odds.sum())
    characters = rows[chosen].reshape(n_wanted, 3, SIDE, SIDE)
    canvases = np.zeros((n_wanted, _HEIGHT, _WIDTH), np.uint8)
    chosen_parts, layouts = np.zeros_like(characters), np.zeros((n_wanted, 3, 4))
    for index, (canvas, (first, second, third)) in enumerate(zip(canvases, characters, strict=True)):
        kind = _KINDS[index % len(_KINDS)]
        if kind == "printed":
            canvas[:] = _printed(rng)
            continue
        parts = [first, second, third][: {"part": 1, "three": 3}.get(kind, 2)]
        if kind == "two parts":
            parts = [_part(first, rng, "right"), _part(second, rng, "left")]
        elif kind == "pair with a part":
            parts = [first, _part(second, rng, "left")] if index % 2 else [_part(first, rng, "right"), second]
        elif kind == "part":
            parts = [_part(first, rng, ("left", "right", "top", "bottom")[rng.integers(4)])]
        chosen_parts[index, : len(parts)], layouts[index] = parts, rng.random((3, 4))
    _set_side_by_side(chosen_parts, layouts, canvases)
    inked = canvases > _INKED
    down, across = inked.max(axis=2), inked.max(axis=1)
    ends = _HEIGHT - down[:, ::-1].argmax(axis=1), _WIDTH - across[:, ::-1].argmax(axis=1)
    boxes = np.stack([down.argmax(axis=1), across.argmax(axis=1), *ends], axis=1).astype(np.intc)
    # A narrow fragment is a fair 1, I or l. Only its place in the row can tell against it.
    wide = 2 * (boxes[:, 3] - boxes[:, 1]) > boxes[:, 2] - boxes[:, 0]
    return fit_to_box(canvases, boxes).reshape(n_wanted, -1)[down.any(axis=1) & wide]


def _part(character: np.ndarray, rng: np.random.Generator, side: str) -> np.ndarray:
    cut, part = int(rng.integers(11, 16)), character.copy()
    view = part if side in ("top", "bottom") else part.T
    (view if side in ("top", "left") else view[::-1])[cut:] = 0
    return part


def _set_side_by_side(parts: np.ndarray, layouts: np.ndarray, canvases: np.ndarray) -> None:
    """Narrow each part, since normalising widened it, and slide it up to the one before, or to a gap from it.

    `parts` is (canvases, 3, 28, 28), and `layouts` has four random shares for each part.
    """
    edges = np.full((len(canvases), _HEIGHT + SIDE), -_WIDTH)  # the last inked column of each row so far
    for place in range(parts.shape[1]):
        used = np.flatnonzero(parts[:, place].max(axis=(1, 2)))
        narrowing, lowering, drop, gap = layouts[used, place].T
        steps = 1 + 0.4 * lowering**3, 1 + 0.7 * narrowing
        rows, columns = ((step[:, None] * np.arange(SIDE)).astype(np.intp).clip(0, SIDE) for step in steps)
        padded, each = np.pad(parts[used, place], ((0, 0), (0, 1), (0, 1))), np.arange(len(used))[:, None]
        shrunk = padded[each, rows].swapaxes(1, 2)[each, columns].swapaxes(1, 2)
        tops = 1 + (drop * (_HEIGHT - 1 - np.ceil(SIDE / steps[0]))).astype(int)
        inked, at = shrunk > _INKED, (used[:, None], tops[:, None] + np.arange(SIDE))
        has_ink = inked.any(axis=2)
        touching = (edges[at] - inked.argmax(axis=2)).max(axis=1, where=has_ink, initial=0)
        lefts = (touching + (5 * gap + 9 * gap**8).astype(int) - 2).clip(0, _WIDTH - SIDE)
        edges[at] = np.where(has_ink, lefts[:, None] + SIDE - 1 - inked[:, :, ::-1].argmax(axis=2), edges[at])
        for index, part, top, left in zip(used.tolist(), shrunk, tops.tolist(), lefts.tolist(), strict=True):
            window = canvases[index, top : top + SIDE, left : left + SIDE]
            np.maximum(window, part[: len(window)], out=window)


def _printed(rng: np.random.Generator) -> np.ndarray:
    """A box, a blot, the corner of a shadow, scattered dots, or scraps of ruling or hatching."""
    image = Image.new("L", (_WIDTH, _HEIGHT))
    draw, kind, right = ImageDraw.Draw(image), rng.integers(8), int(rng.integers(24, 60))
    if kind == 0:
        draw.rectangle((2, 2, right, _HEIGHT - 3), outline=255, width=2)
    elif kind == 1:
        (draw.ellipse if rng.integers(2) else draw.rectangle)((2, 2, right, _HEIGHT - 3), fill=255)
    elif kind == 2:
        corners = [
            (2, 2),
            (right - 20 * rng.random(), 2),
            (right * rng.random() / 2, _HEIGHT - 3),
            (2, _HEIGHT - 3),
        ]
        draw.polygon(corners, fill=255)
        image = image.transpose(Image.Transpose(int(rng.choice([0, 1, 3])))) if rng.random() < 0.75 else image
    elif kind in (3, 4):
        for x, y in rng.uniform(0, (right - 20, _HEIGHT - 4), (rng.integers(3, 8), 2)).tolist():
            draw.ellipse((x, y, x + 2, y + 2), 255)
    elif kind == 5:
        for y in rng.permutation(np.arange(2, _HEIGHT, 10))[: rng.integers(2, 5)].tolist():
            draw.line((2, y, right, y), 255)
        for x in rng.uniform(2, right, rng.choice([0, 2, 3])).tolist():
            draw.line((x, 2, x, _HEIGHT - 3), 255)
    else:
        for line in rng.uniform(0, (right, _HEIGHT), (rng.integers(4, 8), 2, 2)):
            draw.line(line.ravel().tolist(), fill=255, width=2)
    return np.asarray(image)
