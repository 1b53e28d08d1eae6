"""Points, commas and dashes, which are known by their size and place in a row, not by a network."""

from __future__ import annotations

import numpy as np

from mlpcore.images.pages.kernels import dilate
from mlpcore.images.pages.marks import Mark, find_marks, joined
from mlpcore.images.pages.rows import Row

# Chosen on generated photos of MNIST's training digits.
_CORE = 200  # of 255: ink is paler than this where only blur joins two strokes
_UNDER = 0.15  # of its width: a point may lie so far beneath a character's side


def find_signs(row: Row) -> dict[Mark, str]:
    """The marks of a row that are signs. Of several points in one gap, the largest stands for all."""
    signs = {mark: sign for mark in row.marks if (sign := _sign(mark, row))}
    points = sorted((mark for mark in signs if signs[mark] != "-"), key=lambda mark: mark.area)
    gaps = {mark: sum(body.x < mark.x for body in row.bodies) for mark in points}
    largest = {gap: mark for mark, gap in gaps.items()}
    return {mark: sign for mark, sign in signs.items() if mark not in gaps or largest[gaps[mark]] is mark}


def is_underline(mark: Mark, row: Row) -> bool:
    """Whether a mark is a dash or dot of the line that a row is written on, which would make a 9 a 2."""
    return mark.height < min(0.2 * row.height, 2 * row.pen + 2) and row.depth(mark.top, mark.x) > 1.06


def with_points_parted(row: Row) -> Row:
    """Part from its neighbours each point or comma that only blur joins to them."""
    marks = [part for mark in row.marks for part in _parted(mark, row)]
    return row if len(marks) == len(row.marks) else Row.of(marks, row.height, row.pen)


def _parted(mark: Mark, row: Row) -> list[Mark]:
    """Where two strokes only come close, the ink between them is paler than in either."""
    if row.is_scarred or mark.height < 0.5 * row.height:
        return [mark]
    cores = find_marks(mark.ink * (mark.ink >= _CORE), 0.25 * row.pen**2)
    if not 2 <= len(cores) <= 4:  # a pen that skips leaves more
        return [mark]
    for core in cores:
        if core.height > 0.5 * row.height or core.width > 0.25 * row.height + 0.5 * row.pen:
            continue
        point, rest = _without_core(mark, core, row.pen)
        if rest and all(part.height > 0.55 * row.height for part in rest):
            others = [body for body in row.bodies if body is not mark]
            parted = row._replace(bodies=sorted(others + rest, key=lambda body: body.x))
            if _lies_between(point, parted) and _sign(point, parted) in (".", ","):
                return [point, *rest]
    return [mark]


def _without_core(mark: Mark, core: Mark, pen: float) -> tuple[Mark, list[Mark]]:
    """The ink around one of a mark's dark cores, which is placed within the mark, and what that leaves."""
    own = np.zeros_like(mark.ink)
    own[core.top : core.bottom, core.left : core.right] = core.ink
    near = dilate(own, max(round(pen / 4), 1)) > 0
    rest = find_marks(mark.ink * ~near, pen**2)
    moved = [Mark.cropped(part.ink, mark.top + part.top, mark.left + part.left) for part in rest]
    return Mark.cropped(mark.ink * near, mark.top, mark.left), moved


def _lies_between(mark: Mark, row: Row) -> bool:
    """Whether a mark at the row's foot has characters on both sides, and is under the middle of none."""
    if row.depth(mark.y, mark.x) < 0.75 or not row.bodies[0].x < mark.x < row.bodies[-1].x:
        return False
    x = row.upright(mark.x, mark.y, mark)
    for body in row.bodies:
        if body.left - row.height < mark.x < body.right + row.height:
            ys, xs = np.nonzero(body.ink)
            upright = row.upright(xs + body.left, ys + body.top, body)
            margin = _UNDER * np.ptp(upright)
            if upright.min() + margin < x < upright.max() - margin:
                return False
    return True


def _sign(mark: Mark, row: Row) -> str | None:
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
    if not row.is_scarred and mark.width < 2 * row.pen + 0.1 * row.height and _lies_between(mark, row):
        return False
    for body in row.bodies:
        if body is not mark and body.left - 1 <= mark.x <= body.right + 1:
            both = joined([body, Mark(mark.ink * 0, mark.top, mark.left, mark.bottom, mark.right)])
            near = dilate(np.ascontiguousarray(both.ink), max(round(0.12 * row.height), 2))
            y, x = mark.top - both.top, mark.left - both.left
            if (near[y : y + mark.height, x : x + mark.width] & mark.ink).any():
                return True
    return False
