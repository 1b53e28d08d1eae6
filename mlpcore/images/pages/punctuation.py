"""Points, commas and dashes, which are known by their size and place in a row, not by a network."""

from __future__ import annotations

import numpy as np

from mlpcore.images.pages.kernels import dilate
from mlpcore.images.pages.marks import Mark, joined
from mlpcore.images.pages.rows import Row


def punctuation(mark: Mark, row: Row) -> str | None:
    """The sign that a mark is, or None if it is a character, a piece of one, or a speck."""
    if mark.height > 0.65 * row.height:
        return None
    top, middle, bottom = (row.depth(y, mark.x) for y in (mark.top, mark.y, mark.bottom))
    long = mark.width >= max(1.8 * mark.height, 0.22 * row.height)
    if long and mark.height <= 0.35 * row.height and 0.25 <= middle <= 1.1:
        return "-" if _stands_clear(mark, row, 0.4) and not _is_stray_stroke(mark, row) else None
    # To lose a decimal point is worse than to add one, so between characters a smaller dot will do.
    is_inside = row.bodies[0].x < mark.x < row.bodies[-1].x and _stands_clear(mark, row, 0.5)
    least = min(0.45 * row.pen**2, 0.004 * row.height**2) if is_inside else 0.45 * row.pen**2
    if mark.area < least or mark.width > 0.45 * row.height or top > (1.4 if is_inside else 1.2):
        return None
    tall = mark.height >= max(0.24 * row.height, 1.25 * mark.width, 1.8 * row.pen)
    if tall and top >= 0.55 and bottom >= 1.03:
        return None if _is_stray_stroke(mark, row) else ","
    if mark.height <= max(0.33 * row.height, 1.6 * row.pen) and middle >= 0.62:
        return None if _is_stray_stroke(mark, row) else "."
    if not tall and max(mark.height, mark.width) <= 0.3 * row.height and middle >= 0.4:  # a raised point
        return "." if _stands_clear(mark, row, 0) and mark.area >= 0.7 * row.pen**2 else None
    return None


def _stands_clear(mark: Mark, row: Row, share: float) -> bool:
    """Whether no character reaches over more than this share of its width."""
    return all(
        min(body.right, mark.right) - max(body.left, mark.left) <= share * min(mark.width, body.width)
        for body in row.bodies
    )


def _is_stray_stroke(mark: Mark, row: Row) -> bool:
    """Whether it all but touches a character that it lies within, as the end of a broken stroke does."""
    for body in row.bodies:
        if body is not mark and body.left - 1 <= mark.x <= body.right + 1:
            both = joined([body, Mark(mark.ink * 0, mark.top, mark.left, mark.bottom, mark.right)])
            near = dilate(np.ascontiguousarray(both.ink), max(round(0.12 * row.height), 2))
            y, x = mark.top - both.top, mark.left - both.left
            if (near[y : y + mark.height, x : x + mark.width] & mark.ink).any():
                return True
    return False
