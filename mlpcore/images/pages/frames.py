"""Finds boxes and combs by their whole shape, where their sides are too short or bold to tell as lines.

The numbers were chosen on generated forms, both empty and written on.
"""

from __future__ import annotations

import numpy as np

from mlpcore.images.pages.kernels import components, dilate
from mlpcore.images.pages.lines import Cover
from mlpcore.images.pages.marks import Mark, find_marks

_SMALLEST_CELL = 14  # pixels
_RECTANGULAR = 0.925  # of the rectangle around it: an oval fills 0.79, and a box with round corners 0.95
_TURNS = np.radians(np.arange(-12, 13))[:, None]


def find_frames(ink: np.ndarray) -> Cover | None:
    """The walls of the rectangular holes in the ink, and the combs."""
    cover, thicknesses = np.zeros_like(ink), []
    for mark in find_marks(ink, 3 * _SMALLEST_CELL):
        if mark.width < _SMALLEST_CELL:
            continue
        for printed, thickness in _walls(mark) or _comb(mark):
            window = cover[mark.top : mark.bottom, mark.left : mark.right]
            window[printed] = np.quantile(mark.ink[printed], 0.85)
            thicknesses.append(thickness)
    return Cover(cover, np.zeros_like(ink), round(np.median(thicknesses))) if thicknesses else None


def _walls(mark: Mark) -> list[tuple[np.ndarray, float]]:
    """The pixels around a mark's rectangular holes, and how thick that wall is."""
    if mark.height < _SMALLEST_CELL or mark.area > 0.6 * mark.ink.size:
        return []
    labels, boxes = components((mark.ink == 0).view(np.uint8))
    is_hole = (boxes[:, :2] > 0).all(axis=1) & (boxes[:, 2:4] < mark.ink.shape).all(axis=1)
    cells, walls = np.zeros_like(mark.ink), []
    for number in np.flatnonzero(is_hole & (boxes[:, 2:4] - boxes[:, :2] >= _SMALLEST_CELL).all(axis=1)):
        top, left, bottom, right, _ = boxes[number].tolist()
        hole = labels[top:bottom, left:right] == number + 1
        # Writing that touches a wall makes a bay in the hole, which the other direction bridges.
        hole = _spanned(hole) | _spanned(hole.T).T
        middle = slice(left + hole.shape[1] // 4, right - hole.shape[1] // 4)
        wall = min(_run(mark.ink[:top, middle][::-1], hole), _run(mark.ink[bottom:, middle], hole[::-1]))
        if 4 * wall <= min(hole.shape) and _fills_rectangle(hole):
            cells[top:bottom, left:right] |= hole
            walls.append(wall)
    if not walls:
        return []
    wall = float(np.median(walls))
    return [((dilate(cells, round(wall) + 2) > cells) & (mark.ink > 0), wall)]


def _spanned(mask: np.ndarray) -> np.ndarray:
    """Fill each row from its first pixel to its last."""
    return np.logical_or.accumulate(mask, 1) & np.logical_or.accumulate(mask[:, ::-1], 1)[:, ::-1]


def _run(beyond: np.ndarray, hole: np.ndarray) -> float:
    """How far the ink reaches from the top of a hole, given the rows beyond it, nearest first."""
    inside = hole.argmax(axis=0)[hole.shape[1] // 4 :][: beyond.shape[1]]
    return float(np.median(np.logical_and.accumulate(beyond > 0).sum(axis=0) + inside))


def _fills_rectangle(shape: np.ndarray) -> bool:
    ys = np.tile(np.arange(len(shape)), 2)
    xs = np.concatenate([shape.argmax(axis=1), shape.shape[1] - 1 - shape[:, ::-1].argmax(axis=1)])
    cos, sin = np.cos(_TURNS), np.sin(_TURNS)
    # Each pair of sides finds its own angle, since perspective skews a box.
    width, height = (
        np.ptp(along, axis=1).min() + 0.5 for along in (xs * cos + ys * sin, ys * cos - xs * sin)
    )
    return bool(shape.sum() >= _RECTANGULAR * width * height)


def _comb(mark: Mark) -> list[tuple[np.ndarray, float]]:
    """The pixels of a straight base that has a tooth at each end, with all its teeth, and its thickness."""
    if mark.width < 1.2 * mark.height:
        return []
    inked, columns = mark.ink > 0, np.arange(mark.width)
    lowest, inner = mark.height - 1 - inked[::-1].argmax(axis=0), slice(mark.width // 10, -mark.width // 10)
    slope, start = np.polyfit(columns[inner], lowest[inner], 1)
    if abs(slope) > 0.2 or np.quantile(abs(start + slope * columns - lowest)[inner], 0.9) > 1:
        return []
    thickness, (ys, xs) = float(np.quantile(inked.sum(axis=0), 0.3)), np.nonzero(inked)
    along, up = np.rint(xs + slope * ys).astype(int), start + slope * xs - ys
    along -= along.min()
    heights = np.zeros(along.max() + 1)
    np.maximum.at(heights, along, up)
    runs = np.flatnonzero(np.diff(heights > thickness + 1.5, prepend=False, append=False)).reshape(-1, 2)
    teeth = [(left, right) for left, right in runs.tolist() if right - left <= 1.5 * thickness + 3]
    if len(teeth) < 2 or teeth[0][0] > 2 or teeth[-1][1] < len(heights) - 2 or len(heights) < 5 * thickness:
        return []
    ends = sorted(heights[slice(*teeth[end])].max() for end in (0, -1))
    if ends[1] > 1.2 * ends[0] + 2:
        return []
    is_tooth = np.zeros(len(heights), bool)
    for left, right in teeth:  # what is taller than the ends is a 1
        is_tooth[max(left - 1, 0) : right + 1] = heights[left:right].max() <= ends[1] + 2
    inked[ys, xs] = (up <= thickness + 0.5) | is_tooth[along]
    return [(inked, thickness)]
