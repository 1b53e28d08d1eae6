"""Marks, which are connected pieces of ink."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from mlpcore.images.pages.kernels import closing, components

MOST_MARKS = 20_000  # on a page; a dense sheet of digits has a tenth as many


@dataclass(frozen=True, eq=False)
class Mark:
    """Some ink and its place on the page. `bottom` and `right` are one past its end."""

    ink: np.ndarray
    top: int
    left: int
    bottom: int
    right: int

    @classmethod
    def cropped(cls, ink: np.ndarray, top: int, left: int) -> Mark:
        """The mark in an image that has some ink, and whose corner lies here."""
        rows, columns = np.flatnonzero(ink.any(axis=1)).tolist(), np.flatnonzero(ink.any(axis=0)).tolist()
        ink = ink[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        return cls(ink, top + rows[0], left + columns[0], top + rows[-1] + 1, left + columns[-1] + 1)

    @property
    def height(self) -> int:
        return self.bottom - self.top

    @property
    def width(self) -> int:
        return self.right - self.left

    @property
    def x(self) -> float:
        return (self.left + self.right) / 2

    @property
    def y(self) -> float:
        return (self.top + self.bottom) / 2

    @property
    def area(self) -> int:
        return int(np.count_nonzero(self.ink))

    def touches_border(self, shape: tuple[int, ...]) -> bool:
        return self.top == 0 or self.left == 0 or self.bottom == shape[0] or self.right == shape[1]


def joined(marks: Sequence[Mark]) -> Mark:
    if len(marks) == 1:
        return marks[0]
    top, left = min(mark.top for mark in marks), min(mark.left for mark in marks)
    bottom, right = max(mark.bottom for mark in marks), max(mark.right for mark in marks)
    ink = np.zeros((bottom - top, right - left), np.uint8)
    for mark in marks:
        ink[mark.top - top : mark.bottom - top, mark.left - left : mark.right - left] |= mark.ink
    return Mark(ink, top, left, bottom, right)


def are_side_by_side(marks: Sequence[Mark], overlap: float = 0.5) -> bool:
    """Whether two marks are each about as tall as all together, and overlap by less than this share."""
    height = max((mark.bottom for mark in marks), default=0) - min((mark.top for mark in marks), default=0)
    tall = sorted((mark for mark in marks if mark.height > 0.65 * height), key=lambda mark: mark.x)
    return any(a.right - b.left < overlap * min(a.width, b.width) for a, b in pairwise(tall))


def _median_height(boxes: np.ndarray, shape: tuple[int, ...]) -> float:
    """The height of the component that holds the median pixel. What touches the border counts for less."""
    if not len(boxes):
        return 0.0
    top, left, bottom, right, area = boxes.T
    borders = (top == 0) * 1 + (left == 0) + (bottom == shape[0]) + (right == shape[1])
    flat = right - left > 4 * (bottom - top)
    order = np.argsort(bottom - top)
    weights = np.cumsum((area * np.where(borders > 1, 0.2, 1) * np.where(flat, 0.2, 1))[order])
    return float((bottom - top)[order[np.searchsorted(weights, 0.6 * weights[-1])]])


def clustered_height(ink: np.ndarray, gap: int) -> float:
    """The writing's height, taking strokes that are broken by up to twice `gap` as whole."""
    return _median_height(components(closing(ink, gap))[1], ink.shape)


def find_marks(ink: np.ndarray, least_area: float, tallest: float = np.inf) -> list[Mark]:
    labels, boxes = components(ink)
    numbers = np.flatnonzero((boxes[:, 4] >= least_area) & (boxes[:, 2] - boxes[:, 0] <= tallest))
    if len(numbers) > MOST_MARKS:
        raise ValueError(f"the picture has more than the limit of {MOST_MARKS:,} separate marks")
    marks = []
    for number, (top, left, bottom, right, _) in zip(numbers.tolist(), boxes[numbers].tolist(), strict=True):
        window = slice(top, bottom), slice(left, right)
        marks.append(Mark(ink[window] * (labels[window] == number + 1), top, left, bottom, right))
    return marks
