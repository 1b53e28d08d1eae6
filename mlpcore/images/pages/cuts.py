"""Cuts a row's marks into pieces, and lists the runs of pieces that could each be a character."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from mlpcore.images.pages.kernels import seams
from mlpcore.images.pages.marks import Mark, joined
from mlpcore.images.pages.rows import Row

# Costs are in nats, like the network's, and sizes are shares of the row's height.
# They were chosen on generated numbers of MNIST's training digits.
_CUT = 0.7  # for cutting at all
_CUT_STROKE = 0.5  # and for each stroke's width of ink that the cut crosses
_MOST_STROKES = 3.5  # that it may cross
_BEND = 0.8  # strokes that a seam would cross sooner than stray sideways by the row's height
_NARROWEST_CUT = 0.5  # a narrower mark is left whole
_LEAST_PIECE = 0.33  # the length of stroke between two cuts
_SHORTEST, _WIDEST, _WIDEST_GAP = 0.3, 1.7, 0.35  # of a character
_MOST_PIECES = 9
_GAP, _SHORT, _WIDE = 8.0, 5.0, 3.0  # for each height by which a character is parted, too short or too wide
_LEAVE = 3.0  # for each height of stroke that is left unread


class Piece(NamedTuple):
    mark: Mark
    whole: Mark  # what it was cut from
    cut: float  # the cost of parting it from the piece to its left in that mark
    left: float  # its extent once the row's slant is taken out
    right: float


class Candidate(NamedTuple):
    """The pieces from `start` up to `end`, as one character or, if `mark` is None, left out."""

    start: int
    end: int
    mark: Mark | None
    cost: float  # from its size and cuts alone


def list_candidates(marks: list[Mark], row: Row, to_cut: set[Mark]) -> list[Candidate]:
    """The candidates in order of their start. Some chain of them always covers the row."""
    pieces = [piece for mark in marks for piece in _cut(mark, row, mark in to_cut)]
    pieces.sort(key=lambda piece: piece.left + piece.right)
    candidates = []
    for start, first in enumerate(pieces):
        if first.mark.height < (0.45 if first.mark.width < 0.9 * row.height else _SHORTEST) * row.height:
            size = first.mark.area / (row.pen * row.height)
            attached = first.mark is not first.whole
            candidates.append(Candidate(start, start + 1, None, _LEAVE * size + attached * (_CUT + 1)))
        left, right, gap = first.left, first.right, 0.0
        for end in range(start + 1, min(start + _MOST_PIECES, len(pieces)) + 1):
            last = pieces[end - 1]
            gap = max(gap, last.left - right)
            left, right = min(left, last.left), max(right, last.right)
            if end > start + 1 and (right - left > _WIDEST * row.height or gap > _WIDEST_GAP * row.height):
                break
            run = pieces[start:end]
            mark = joined([piece.mark for piece in run])
            if mark.height >= _SHORTEST * row.height:
                cost = _cut_cost(run) + _shape_cost(mark.height, right - left, gap, row)
                candidates.append(Candidate(start, end, mark, cost))
    return candidates


def cheapest_chain(candidates: list[Candidate], costs: list[float]) -> list[int]:
    """The indices of the candidates that cover the row at the least cost."""
    best: dict[int, tuple[float, int]] = {0: (0.0, -1)}  # by the number of pieces covered
    for index, (candidate, cost) in enumerate(zip(candidates, costs, strict=True)):
        total = best[candidate.start][0] + cost
        if candidate.end not in best or total < best[candidate.end][0]:
            best[candidate.end] = total, index
    chain, end = [], max(best)
    while end:
        chain.append(best[end][1])
        end = candidates[chain[-1]].start
    return chain[::-1]


def _cut_cost(run: list[Piece]) -> float:
    """Each cut is paid for by the character to its right."""
    return sum({piece.whole: piece.cut for piece in reversed(run)}.values())


def _shape_cost(height: float, width: float, gap: float, row: Row) -> float:
    short = max(0.7 - height / row.height, 0)
    wide = max(width / max(row.height, height) - 1.0, 0)
    return _SHORT * short + _WIDE * wide + _GAP * gap / row.height


def _cut(mark: Mark, row: Row, cutting: bool) -> list[Piece]:
    ys, xs = np.nonzero(mark.ink)
    upright = row.upright(xs + mark.left, ys + mark.top, mark)
    whole = Piece(mark, mark, 0, float(upright.min()), float(upright.max()) + 1)
    is_narrow = whole.right - whole.left < _NARROWEST_CUT * min(row.height, mark.height)
    if not cutting or is_narrow or mark.height < 0.45 * row.height:
        return [whole]
    paths, crossed = _choose_seams(mark, row)
    if not len(paths):
        return [whole]
    sides = (xs >= paths[:, ys]).sum(axis=0)
    pieces = []
    for side, cut in enumerate([0, *(_CUT + _CUT_STROKE * crossed).tolist()]):
        if (own := sides == side).any():
            ink = np.zeros_like(mark.ink)
            ink[ys[own], xs[own]] = mark.ink[ys[own], xs[own]]
            part, extent = Mark.cropped(ink, mark.top, mark.left), upright[own]
            pieces.append(Piece(part, mark, cut, float(extent.min()), float(extent.max()) + 1))
    return pieces


def _choose_seams(mark: Mark, row: Row) -> tuple[np.ndarray, np.ndarray]:
    """The cheapest seams with enough ink between them, from the left, and the strokes that each crosses."""
    costs, paths = seams(np.ascontiguousarray(mark.ink), row.slant, _BEND * row.pen / row.height)
    before = np.zeros((mark.height, mark.width + 1), np.intc)
    np.cumsum(mark.ink > 0, axis=1, out=before[:, 1:])
    to_left = before[np.arange(mark.height), paths].sum(axis=1).tolist()
    taken, chosen = [0, mark.area], []
    for column in np.argsort(costs, kind="stable").tolist():
        if costs[column] > _MOST_STROKES * row.pen:
            break
        if all(abs(to_left[column] - other) >= _LEAST_PIECE * row.pen * row.height for other in taken):
            taken.append(to_left[column])
            chosen.append(column)
    chosen.sort(key=to_left.__getitem__)
    return paths[chosen], costs[chosen] / row.pen
