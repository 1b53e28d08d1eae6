"""Erases dotted and dashed lines, which are rows of small marks."""

from __future__ import annotations

from itertools import combinations, compress
from statistics import median_low

import numpy as np

from mlpcore.images.pages.marks import Mark, find_marks

_FEWEST_DOTS = 5
_MOST_LINES = 100  # that are paired as the edges of boxes


def erase_dotted_lines(ink: np.ndarray, pen: float) -> bool:
    """Erase them in place, and say whether there were any."""
    if not (lines := _erase_lines(ink, pen)):
        return False
    if len(lines) > 1:  # upright ones are sought only as sides of a box: a column of 1s looks much the same
        _erase_sides(ink, pen, lines)
    return True


def _erase_sides(ink: np.ndarray, pen: float, lines: list[list[Mark]]) -> None:
    """Erase the dashes and corners that lie between the like ends of two lines."""
    dash, area = np.median([(mark.width, mark.area) for line in lines for mark in line], axis=0)
    marks = [mark for mark in find_marks(ink, 1, 2 * dash + pen + 2) if mark.area <= 3 * area]
    x, y = np.array([(mark.x, mark.y) for mark in marks]).reshape(-1, 2).T
    is_side, reach = np.zeros(len(marks), bool), 3 * dash + 2 * pen + 4
    for end, outward in ((0, -1), (-1, 1)):
        ends = sorted((line[end] for line in lines), key=lambda mark: mark.y)
        for upper, lower in combinations(ends[:_MOST_LINES], 2):
            if abs(lower.x - upper.x) <= 0.15 * (lower.y - upper.y) + reach and lower.y > upper.y + pen:
                beyond = outward * (x - np.interp(y, (upper.y, lower.y), (upper.x, lower.x)))
                is_side |= (y > upper.y - reach) & (y < lower.y + reach) & (beyond > -pen) & (beyond < reach)
    _erase(ink, list(compress(marks, is_side)))


def _erase(ink: np.ndarray, marks: list[Mark]) -> None:
    for mark in marks:
        ink[mark.top : mark.bottom, mark.left : mark.right][mark.ink > 0] = 0


def _erase_lines(ink: np.ndarray, pen: float) -> list[list[Mark]]:
    """Erase the low marks that follow one another closely at one level, and give each such line."""
    runs: list[list[Mark]] = []
    open_runs: list[list[Mark]] = []
    for mark in sorted(find_marks(ink, 3, tallest=2 * pen + 2), key=lambda mark: mark.left):
        open_runs = [run for run in open_runs if mark.left - run[-1].right <= _widest_gap(run[-1], pen)]
        run = next((run for run in open_runs if _continues(run[-1], mark)), None)
        if run is None:
            runs.append(run := [])
            open_runs.append(run)
        run.append(mark)
    some = [run for run in runs if len(run) > 1][:_MOST_LINES]
    lines = [run for run in runs if len(run) >= _FEWEST_DOTS]
    lines += [run for run in some if len(run) < _FEWEST_DOTS and _has_twin(run, some)]
    lines = [_without_points(line) for line in lines]
    dots = {mark for line in lines for mark in line}
    strays = [mark for run in runs for mark in run if mark not in dots]
    x, y, height = np.array([(mark.x, mark.y, mark.height) for mark in strays]).reshape(-1, 3).T
    in_line = np.zeros(len(strays), bool)
    for line in lines:  # the odd dots that show between characters
        first, last = line[0], line[-1]
        aside = abs(first.y + (last.y - first.y) / max(last.x - first.x, 1) * (x - first.x) - y)
        in_line |= (aside <= 2 + 0.02 * abs(x - first.x)) & (height <= max(first.height, last.height) + 1)
    _erase(ink, [*dots, *compress(strays, in_line)])
    return lines


def _without_points(line: list[Mark]) -> list[Mark]:
    """A decimal point that was written on the line is solid, and bolder than the printed marks."""
    height, area = median_low(mark.height for mark in line), median_low(mark.area for mark in line)
    return [
        mark
        for mark in line
        if mark.height < 1.5 * height or mark.area < max(2 * area, 0.6 * mark.width * mark.height)
    ]


def _widest_gap(mark: Mark, pen: float) -> float:
    return max(4 * min(mark.height, pen) + 5, min(1.5 * mark.width, 10 * pen))


def _has_twin(run: list[Mark], runs: list[list[Mark]]) -> bool:
    """Whether a short run has a like one above or below it, as in a small box."""
    length = run[-1].right - run[0].left
    return any(
        len(run) + len(other) >= _FEWEST_DOTS
        and abs(other[0].x - run[0].x) < 0.5 * length < abs(other[0].y - run[0].y) < 4 * length
        and abs(other[-1].width - run[-1].width) <= 2
        for other in runs
    )


def _continues(last: Mark, mark: Mark) -> bool:
    """Small writing on a page with bolder marks is low too, but taller than it is wide."""
    return (
        abs(last.y - mark.y) <= 1.5 + 0.1 * (mark.x - last.x)
        and max(last.height / last.width, mark.height / mark.width) <= 1.35
    )
