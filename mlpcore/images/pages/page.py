"""From a picture to its rows of characters. A `Judge` chooses among the ways to cut and join them.

The numbers were chosen on generated pages of MNIST's training digits.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from itertools import compress
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageFilter

from mlpcore.images.handwriting.normalising import redraw
from mlpcore.images.pages.cuts import cheapest_chain, list_candidates
from mlpcore.images.pages.forms import erase_form
from mlpcore.images.pages.ink import darkness, measure_contrast
from mlpcore.images.pages.marks import Mark, are_side_by_side, joined
from mlpcore.images.pages.punctuation import find_signs, is_underline, with_points_parted
from mlpcore.images.pages.rows import Row
from mlpcore.images.pages.writing import SMALL_WRITING, Writing, find_writing

_WORKING_PIXELS = 1_500_000  # a larger picture is reduced, unless that leaves its writing too small
_SMALL_SIDE = 72  # a narrower picture is enlarged, so that thin strokes survive the threshold
_THRESHOLDS = (0.4, 0.28, 0.55)  # shares of the pen's darkness, tried in turn until a reading is sure
_SURE = 0.15  # nats a character
_MOST_RETRIED = 40  # characters
_WHOLE = 0.4  # the least chance at which several marks are taken for one character
_UNCUT = 0.95  # a mark with this score is not cut


class Judge(NamedTuple):
    """What a model makes of normalised rows of pixels."""

    score: Callable[[np.ndarray], np.ndarray]  # gives a probability for each label, (rows, labels)
    verifies: bool  # a row's scores sum to the chance that it is a character at all, and not to 1
    bonus: float = 0  # nats for each character that is found, which favours cutting


class Glyph(NamedTuple):
    """A character, or a sign such as a decimal point."""

    mark: Mark
    pixels: np.ndarray | None = None  # a character, normalised
    scores: np.ndarray | None = None  # and what the judge made of it
    sign: str | None = None
    score: float = 1.0  # the best of `scores`; for a sign, its ink as a share of a full dot's, up to 1


class Page(NamedTuple):
    """The writing in a picture."""

    rows: list[list[Glyph]]
    scale: float = 1  # pixels of the picture to one of a mark's
    has_form: bool = False
    cost: float = math.inf  # of the average character, in nats

    @property
    def characters(self) -> list[Glyph]:
        return [glyph for row in self.rows for glyph in row if glyph.sign is None]


def read_page(grey: np.ndarray, judge: Judge | None) -> Page:
    """Find the writing in a grey picture. With no judge, characters are told apart only by their gaps."""
    factor = math.ceil(math.sqrt(grey.size / _WORKING_PIXELS))
    page, height = _read_reduced(grey, factor, judge)
    if factor > 1 and 0 < height < SMALL_WRITING:
        page = _read_reduced(grey, math.ceil(factor / 3), judge)[0]
    return _as_one(page, judge) if judge and judge.verifies and 1 < len(page.characters) <= 4 else page


def _as_one(page: Page, judge: Judge) -> Page:
    """Join the marks if together they look like one character, as a broken one does that stands alone."""
    marks = [glyph.mark for glyph in page.characters]
    whole = joined(marks)
    pixels = redraw(whole.ink).ravel()
    scores = judge.score(pixels[None])[0]
    longest = sum(max(mark.height, mark.width) for mark in marks)
    if are_side_by_side(marks) and scores.max() < min(glyph.score for glyph in page.characters):
        return page
    if scores.sum() < _WHOLE or whole.width > 2 * whole.height or whole.height > 1.2 * longest:
        return page
    signs = [glyph for row in page.rows for glyph in row if glyph.sign is not None]
    if any(whole.left < sign.mark.x < whole.right for sign in signs) and len(page.rows) == 1:
        return page
    signs = [sign for sign in signs if not whole.left < sign.mark.x < whole.right]
    glyphs = [Glyph(whole, pixels, scores, score=float(scores.max())), *signs]
    return page._replace(rows=[sorted(glyphs, key=lambda glyph: glyph.mark.x)])


def _read_reduced(grey: np.ndarray, factor: int, judge: Judge | None) -> tuple[Page, float]:
    """Also give the writing's height in the reduced picture, or 0 if there is none."""
    dark = darkness(_working_copy(grey, factor))
    contrast = measure_contrast(dark)
    if contrast.is_blank:
        return Page([]), 0
    dark, form = erase_form(dark, contrast.line_threshold)
    if form is not None:
        contrast = measure_contrast(dark, form > 0)
    if not contrast.has_writing:
        return Page([], has_form=form is not None), 0
    scale = grey.shape[1] / dark.shape[1]
    writing = find_writing(dark, contrast, _THRESHOLDS[0], form)
    page = _read_writing(writing, scale, judge)
    for share in _THRESHOLDS[1:]:
        if judge and judge.verifies and page.cost > _SURE and 0 < len(page.characters) <= _MOST_RETRIED:
            other = _read_writing(find_writing(dark, contrast, share, form), scale, judge)
            # Losing a faint character lowers the average cost too, so it must fall clearly.
            lost = max(len(page.characters) - len(other.characters), 0)
            is_alike = abs(len(other.characters) - len(page.characters)) <= 2 and (
                _inner_signs(other) or not _inner_signs(page)
            )
            page = other if is_alike and other.cost + 0.05 + 0.25 * lost < page.cost else page
    return page, writing.height


def _inner_signs(page: Page) -> bool:
    """Whether there is a sign that changes a number: any but at the end of a row."""
    return any(glyph.sign for row in page.rows for glyph in row[:-1])


def _working_copy(grey: np.ndarray, factor: int) -> np.ndarray:
    image = Image.fromarray(grey)
    if factor > 1:
        return np.asarray(image.reduce(factor))
    if min(grey.shape) < _SMALL_SIDE and 4 * grey.size < _WORKING_PIXELS:
        image = image.resize((2 * image.width, 2 * image.height), Image.Resampling.BICUBIC)
    return np.asarray(image.filter(ImageFilter.GaussianBlur(0.5)))


def _read_writing(writing: Writing, scale: float, judge: Judge | None) -> Page:
    read = [_read_row(row, judge) for row in writing.rows]
    read = [(glyphs, cost) for glyphs, cost in read if _chance_of_writing(glyphs) >= writing.least_chance]
    page = Page([glyphs for glyphs, _ in read], scale * writing.factor, writing.has_form)
    return page._replace(cost=sum(cost for _, cost in read) / len(page.characters)) if read else page


def _read_row(row: Row, judge: Judge | None) -> tuple[list[Glyph], float]:
    """A row's glyphs from left to right, and their cost."""
    row = with_points_parted(row)
    signs = find_signs(row)
    unsigned = [mark for mark in row.marks if mark not in signs and not is_underline(mark, row)]
    candidates = list_candidates(unsigned, row, _doubtful(row.bodies, judge))
    marks = {index: one.mark for index, one in enumerate(candidates) if one.mark is not None}
    if not marks:
        return [], 0
    pixels = np.array([redraw(mark.ink).ravel() for mark in marks.values()])
    scores = None if judge is None else judge.score(pixels)
    best = np.ones(len(marks)) if scores is None else scores.max(axis=1)
    costs = np.array([candidate.cost for candidate in candidates])
    costs[list(marks)] += _cost_of_each(judge) - np.log(best + 1e-6)
    chain = set(cheapest_chain(candidates, costs.tolist()))
    glyphs = [
        Glyph(mark, pixels[at], None if scores is None else scores[at], score=float(best[at]))
        for at, (index, mark) in enumerate(marks.items())
        if index in chain
    ]
    glyphs += [Glyph(mark, sign=sign, score=min(mark.area / row.pen**2, 1.0)) for mark, sign in signs.items()]
    glyphs.sort(key=lambda glyph: row.upright(glyph.mark.x, glyph.mark.y, glyph.mark))
    return glyphs, float(costs[list(chain)].sum())


def _doubtful(marks: list[Mark], judge: Judge | None) -> set[Mark]:
    """The marks that are worth cutting."""
    if judge is None or not judge.verifies:
        return set(marks if judge else ())
    scores = judge.score(np.array([redraw(mark.ink).ravel() for mark in marks]))
    return set(compress(marks, scores.max(axis=1) < _UNCUT))


def _cost_of_each(judge: Judge | None) -> float:
    """Without a verifier, nothing else tells against reading one character as two."""
    return 0.5 if judge is None else (0 if judge.verifies else 0.2) - judge.bonus


def _chance_of_writing(glyphs: list[Glyph]) -> float:
    """The mean chance that a row's characters are such, and not blots or what is left of a pattern."""
    chances = [1 if one.scores is None else float(one.scores.sum()) for one in glyphs if one.sign is None]
    return sum(chances) / max(len(chances), 1)
