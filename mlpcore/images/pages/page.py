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
from mlpcore.images.pages.forms import erase_form, is_ruled_upright, without_dotted_lines
from mlpcore.images.pages.ink import Contrast, darkness, measure_contrast, stroke_width, strokes
from mlpcore.images.pages.marks import Mark, clustered_height, find_marks, joined
from mlpcore.images.pages.punctuation import punctuation
from mlpcore.images.pages.rows import Row, find_rows

_WORKING_PIXELS = 1_500_000  # a larger picture is reduced, unless that leaves its writing too small
_SMALL_WRITING = 18  # pixels
_SMALLEST_WRITING = 9
_FAINT, _FAINT_PRINT = 100, 70  # of 255
_SMALL_SIDE = 72  # a narrower picture is enlarged, so that thin strokes survive the threshold
_CUTTING_HEIGHT = 48  # much taller writing is reduced to this before it is cut
_THRESHOLDS = (0.4, 0.28, 0.55)  # shares of the pen's darkness, tried in turn until a reading is sure
_SURE = 0.15  # nats a character
_MOST_RETRIED = 40  # characters
_WHOLE = 0.4  # no generated pair of digits had a higher chance of being one character
_UNCUT = 0.95  # a mark with this score is not cut


class Judge(NamedTuple):
    """What a model makes of normalised rows of pixels."""

    score: Callable[[np.ndarray], np.ndarray]  # gives a probability for each label, (rows, labels)
    verifies: bool  # a row's scores sum to the chance that it is a character at all, and not to 1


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
    if factor > 1 and 0 < height < _SMALL_WRITING:
        page = _read_reduced(grey, math.ceil(factor / 3), judge)[0]
    return _as_one(page, judge) if judge and judge.verifies and 1 < len(page.characters) <= 4 else page


def _as_one(page: Page, judge: Judge) -> Page:
    """Take all the writing for one character if it looks like one. Then no row gave away its height."""
    whole = joined([glyph.mark for glyph in page.characters])
    pixels = redraw(whole.ink).ravel()
    scores = judge.score(pixels[None])[0]
    longest = sum(max(glyph.mark.height, glyph.mark.width) for glyph in page.characters)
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
        contrast = measure_contrast(dark, form)
    if not contrast.has_writing:
        return Page([], has_form=form is not None), 0
    unread = Page([], grey.shape[1] / dark.shape[1], form is not None)
    page, height = _read_ink(dark, contrast, _THRESHOLDS[0], unread, judge)
    for share in _THRESHOLDS[1:]:
        if judge and judge.verifies and page.cost > _SURE and 0 < len(page.characters) <= _MOST_RETRIED:
            other = _read_ink(dark, contrast, share, unread, judge)[0]
            # Losing a faint character or a point lowers the average cost too, so it must fall clearly.
            lost = max(sum(map(len, page.rows)) - sum(map(len, other.rows)), 0)
            is_alike = abs(len(other.characters) - len(page.characters)) <= 2
            page = other if is_alike and other.cost + 0.05 + 0.25 * lost < page.cost else page
    return page, height


def _working_copy(grey: np.ndarray, factor: int) -> np.ndarray:
    image = Image.fromarray(grey)
    if factor > 1:
        return np.asarray(image.reduce(factor))
    if min(grey.shape) < _SMALL_SIDE and 4 * grey.size < _WORKING_PIXELS:
        image = image.resize((2 * image.width, 2 * image.height), Image.Resampling.BICUBIC)
    return np.asarray(image.filter(ImageFilter.GaussianBlur(0.5)))


def _read_ink(
    dark: np.ndarray, contrast: Contrast, share: float, page: Page, judge: Judge | None
) -> tuple[Page, float]:
    """Fill in the rows of a page, and give the writing's height in `dark`."""
    ink = strokes(dark, contrast, share)
    pen = stroke_width(ink > 0)
    height = full_height = clustered_height(ink, math.ceil(pen / 2))
    if height > 16 * pen:  # hairlines break more widely
        height = full_height = clustered_height(ink, round(height / 16))
    if height < max(_SMALLEST_WRITING, 2.5 * pen):
        return page._replace(has_form=page.has_form or _is_dotted(ink, pen)), full_height
    if (factor := int(height // _CUTTING_HEIGHT)) > 1:
        ink = np.asarray(Image.fromarray(ink).reduce(factor))
        ink = ink * (ink > min(64, 100 * pen / factor))
        page, height, pen = page._replace(scale=page.scale * factor), height / factor, stroke_width(ink > 0)
    marks = find_marks(ink, max(0.2 * pen**2, 2))
    kept = without_dotted_lines(marks, min(pen, height / 5))
    if page.has_form and (2 * height < len(ink) or len(kept) == 1):  # the border cuts some lines short
        kept = [mark for mark in kept if not (mark.touches_border(ink.shape) and is_ruled_upright(mark))]
    page = page._replace(has_form=page.has_form or len(kept) < len(marks))
    rows = find_rows(kept, height, pen)
    bodies = [mark for row in rows for mark in row.bodies]
    if bodies and contrast.pen < _FAINT_PRINT and all(map(is_ruled_upright, bodies)):
        return page._replace(has_form=True), full_height
    # Dirt is likelier beside a form or other rows than as the only thing in a picture.
    least = 0.5 if contrast.pen < _FAINT else 0.1 if page.has_form or len(rows) > 1 else 0.05
    if contrast.pen < _FAINT and (full_height < _SMALL_WRITING or height < 5.5 * pen):
        # What is faint, and broad or tiny, is mostly a tint, a shadow or noise. Their edges look like a 1.
        least, rows = 0.9, [row for row in rows if any(2 * one.width > one.height for one in row.bodies)]
    if contrast.is_murky:
        least, rows = (
            0.8,
            [row for row in rows if len(row.bodies) >= 2 and height < 16 * pen and _is_shaped(row)],
        )
    read = [one for row in rows if _chance_of_writing((one := _read_row(row, judge))[0]) >= least]
    page = page._replace(rows=[glyphs for glyphs, _ in read])
    if read:
        page = page._replace(cost=sum(cost for _, cost in read) / len(page.characters))
    return page, full_height


def _is_shaped(row: Row) -> bool:
    """Whether a row's ink is mostly in marks of a character's shape, as a pattern's is not."""
    shaped = (mark.area for mark in row.bodies if 0.3 * mark.height < mark.width < 2 * mark.height)
    return sum(shaped) > 0.6 * sum(mark.area for mark in row.marks)


def _is_dotted(ink: np.ndarray, pen: float) -> bool:
    marks = find_marks(ink, 2)
    return len(without_dotted_lines(marks, pen)) < len(marks)


def _read_row(row: Row, judge: Judge | None) -> tuple[list[Glyph], float]:
    """A row's glyphs from left to right, and their cost."""
    signs = {mark: sign for mark in row.marks if (sign := punctuation(mark, row))}
    unsigned = [mark for mark in row.marks if mark not in signs]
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
    glyphs += [Glyph(mark, sign=sign, score=min(mark.area / row.pen**2, 1)) for mark, sign in signs.items()]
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
    return 0.5 if judge is None else 0 if judge.verifies else 0.2


def _chance_of_writing(glyphs: list[Glyph]) -> float:
    """The mean chance that a row's characters are such, and not blots or what is left of a pattern."""
    chances = [1 if one.scores is None else float(one.scores.sum()) for one in glyphs if one.sign is None]
    return sum(chances) / max(len(chances), 1)
