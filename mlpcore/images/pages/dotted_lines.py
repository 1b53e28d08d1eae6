"""Erases dotted and dashed lines, which are rows of small marks."""

from __future__ import annotations

import numpy as np

from mlpcore.images.pages.marks import Mark, find_marks

_FEWEST_DOTS = 5


def erase_dotted_lines(ink: np.ndarray, pen: float) -> bool:
    """Erase them in place, and say whether there were any."""
    if not (dots := _dots(ink, pen)):
        return False
    _erase(ink, dots)
    # Upright ones are sought only as the sides of a box, since a column of 1s looks much the same.
    _erase(ink.T, _dots(np.ascontiguousarray(ink.T), pen))
    return True


def _erase(ink: np.ndarray, marks: list[Mark]) -> None:
    for mark in marks:
        ink[mark.top : mark.bottom, mark.left : mark.right][mark.ink > 0] = 0


def _dots(ink: np.ndarray, pen: float) -> list[Mark]:
    """The low marks that follow one another closely at one level."""
    runs: list[list[Mark]] = []
    open_runs: list[list[Mark]] = []
    for mark in sorted(find_marks(ink, 3, tallest=2 * pen + 2), key=lambda mark: mark.left):
        open_runs = [
            run for run in open_runs if mark.left - run[-1].right <= 4 * min(run[-1].height, pen) + 5
        ]
        run = next((run for run in open_runs if _continues(run[-1], mark)), None)
        if run is None:
            runs.append(run := [])
            open_runs.append(run)
        run.append(mark)
    lines = [run for run in runs if len(run) >= _FEWEST_DOTS]
    dots = [mark for line in lines for mark in line]
    strays = [mark for run in runs if len(run) < _FEWEST_DOTS for mark in run]
    x, y, height = np.array([(mark.x, mark.y, mark.height) for mark in strays]).reshape(-1, 3).T
    in_line = np.zeros(len(strays), bool)
    for first, *_, last in lines:  # the odd dots that show between characters
        aside = abs(first.y + (last.y - first.y) / max(last.x - first.x, 1) * (x - first.x) - y)
        in_line |= (aside <= 2 + 0.02 * abs(x - first.x)) & (height <= max(first.height, last.height) + 1)
    return dots + [strays[index] for index in np.flatnonzero(in_line)]


def _continues(last: Mark, mark: Mark) -> bool:
    """Small writing on a page with bolder marks is low too, but taller than it is wide."""
    return abs(last.y - mark.y) <= 2 and max(last.height / last.width, mark.height / mark.width) <= 1.35
