"""Sorts a page's marks into rows of writing."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from mlpcore.images.pages.marks import Mark, joined

_BODY = 0.45  # of the writing's height: a mark this tall can set the course of a row


class Row(NamedTuple):
    """A row of writing."""

    marks: list[Mark]
    bodies: list[Mark]  # the marks that are tall enough to be characters
    height: float
    pen: float  # the width of a stroke
    slant: float  # pixels to the right for each pixel down
    is_scarred: bool = False  # erased lines may have cut the ends off its strokes

    @classmethod
    def of(cls, marks: list[Mark], page_height: float, pen: float) -> Row:
        marks = _mended(marks, page_height)
        tallest = sorted(mark.height for mark in marks)[len(marks) * 9 // 10]
        bodies = [mark for mark in marks if mark.height >= 0.55 * min(tallest, page_height)]
        bodies.sort(key=lambda mark: mark.x)
        height = max(float(np.median([mark.height for mark in bodies])), 0.7 * page_height)
        return cls(marks, bodies, height, pen, _slant(bodies[:12]))

    def upright[Place: (float, np.ndarray)](self, x: Place, y: Place, mark: Mark) -> Place:
        """Where points of a mark would lie along the row, were the writing not slanted."""
        first, last = self.bodies[0], self.bodies[-1]
        middle = first.y + (last.y - first.y) * (mark.x - first.x) / max(last.x - first.x, 3 * self.height)
        return x - self.slant * (y - middle)

    def depth(self, y: float, x: float) -> float:
        """How far down a point is beside the nearest characters: 0 at their top, and 1 at their foot."""
        near = sorted(self.bodies, key=lambda body: max(body.left - x, x - body.right))[:2]
        top, bottom = (
            sum(body.top for body in near) / len(near),
            sum(body.bottom for body in near) / len(near),
        )
        return (y - top) / (bottom - top)


def find_rows(marks: list[Mark], height: float, pen: float) -> list[Row]:
    """Sort marks into rows, from the top. Small marks far from every row are dropped."""
    rows = _chain([mark for mark in marks if mark.height >= _BODY * height], height)
    rows = [row for row in rows if not _hangs_from_another(row, rows, height)]
    if not rows:
        return []
    placed = {mark for row in rows for mark in row}
    bodies = [(mark.top, mark.left, mark.bottom, mark.right, i) for i, row in enumerate(rows) for mark in row]
    top, left, bottom, right, owner = np.array(bodies).T
    for mark in (mark for mark in marks if mark not in placed):
        aside = np.maximum(np.maximum(left - mark.right, mark.left - right), 0)
        apart = np.maximum(np.maximum(top - mark.bottom, mark.top - bottom), 0)
        # A mark between two rows is likelier a comma of the upper one.
        distance = aside + apart * np.where(mark.y > bottom, 3, 4)
        if distance.min() <= 1.5 * height:
            rows[owner[distance.argmin()]].append(mark)
    return [Row.of(row, height, pen) for row in rows]


def _hangs_from_another(row: list[Mark], rows: list[list[Mark]], height: float) -> bool:
    """Whether a row is only long commas, which begin beside the characters of another."""
    if any(mark.height > 0.65 * height for mark in row):
        return False
    tall = [mark for other in rows for mark in other if mark.height > 0.65 * height]
    return all(
        any(one.top < mark.top < one.bottom and abs(one.x - mark.x) < height for one in tall) for mark in row
    )


def _chain(marks: list[Mark], height: float) -> list[list[Mark]]:
    """From left to right, put each mark in the row whose end is most level with it, so rows may slope."""
    rows: list[list[Mark]] = []
    ends = np.empty((len(marks), 2))  # the top and bottom of each row's last few marks
    for mark in sorted(marks, key=lambda mark: mark.left):
        top, bottom = ends[: len(rows)].T
        shared = np.minimum(bottom, mark.bottom) - np.maximum(top, mark.top)
        # Two halves of one character, one above the other, are together no taller than the writing.
        fits = np.maximum(bottom, mark.bottom) - np.minimum(top, mark.top) <= 1.25 * height
        level = shared / np.minimum(bottom - top, mark.height) + fits
        if len(rows) and level.max() > 0.3:
            index = int(level.argmax())
            rows[index].append(mark)
            ends[index] = (ends[index] + (mark.top, mark.bottom)) / 2
        else:
            ends[len(rows)] = mark.top, mark.bottom
            rows.append([mark])
    slopes = [
        (row[-1].y - row[0].y) / (row[-1].x - row[0].x) for row in rows if row[-1].x > row[0].x + height
    ]
    slope = float(np.median(slopes)) if slopes else 0
    return sorted(rows, key=lambda row: sum(mark.y - slope * mark.x for mark in row) / len(row))


def _mended(marks: list[Mark], height: float) -> list[Mark]:
    """Join the upper and lower parts of a broken character, either of which could pass for a sign."""
    mended: list[Mark] = []
    for mark in sorted(marks, key=lambda mark: mark.x):
        for index in range(max(len(mended) - 3, 0), len(mended)):
            other = mended[index]
            if _is_dash(mark) and _is_dash(other):  # as in the = that closes an amount
                continue
            shared = min(mark.right, other.right) - max(mark.left, other.left)
            span = max(mark.bottom, other.bottom) - min(mark.top, other.top)
            are_stacked = (
                shared > 0.5 * min(mark.width, other.width)
                and span - mark.height - other.height < 0.1 * height
            )
            if (
                are_stacked
                and max(mark.height, other.height) < min(0.6 * height, 0.85 * span)
                and 0.45 < span / height < 1.3
            ):
                mended[index] = joined([other, mark])
                break
        else:
            mended.append(mark)
    return mended


def _is_dash(mark: Mark) -> bool:
    """Whether a mark is one straight, level stroke."""
    if mark.width < 2.5 * mark.height:
        return False
    ys, xs = np.nonzero(mark.ink)
    thickness = len(xs) / mark.width
    return bool(np.std(ys - np.polyval(np.polyfit(xs, ys, 1), xs)) < 0.3 * thickness + 0.03 * mark.width)


def _slant(marks: list[Mark]) -> float:
    """The median lean of the marks that are narrow enough to be one character."""
    slants = [0.0]
    for mark in marks:
        if mark.width <= 1.2 * mark.height and mark.height > 1:
            ys, xs = np.nonzero(mark.ink)
            ys = ys - ys.sum() / len(ys)
            slants.append(float(ys @ xs / (ys @ ys)))
    return min(max(sorted(slants)[len(slants) // 2], -0.7), 0.4)
