"""Pictures that are meant to hold one character each, but may hold a form, several characters or none."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from mlpcore.images.handwriting.normalising import find_character, redraw
from mlpcore.images.handwriting.strokes import fit_to_box
from mlpcore.images.pages.marks import are_side_by_side, joined
from mlpcore.images.pages.page import Judge, Page, read_page

_LARGEST_THUMBNAIL = 32
_CHUNK = 4096  # thumbnails that are judged at once
_SMALLEST_CROWDED = 18  # pixels: a smaller square has no room for two legible characters
# Chosen on generated pairs and single digits of MNIST's training set.
_DOUBTFUL = 0.7  # a chance of being one character
_BONUS = 2.0  # nats


class Found(NamedTuple):
    """What a picture holds."""

    ink: np.ndarray | None  # the character, cropped, if there is just one
    several: bool = False


def is_thumbnail(shape: tuple[int, ...]) -> bool:
    """Whether a picture is a small square, as in MNIST, and so is taken to be the character alone."""
    return shape[0] == shape[1] <= _LARGEST_THUMBNAIL


def find_crowded(thumbnails: np.ndarray, judge: Judge | None) -> np.ndarray:
    """Mark the thumbnails with several characters. Only the wide and doubtful ones are searched."""
    crowded, side = np.zeros(len(thumbnails), bool), thumbnails.shape[1]
    if judge is None or not judge.verifies or side < _SMALLEST_CROWDED:
        return crowded
    spans = np.ptp(thumbnails, axis=1)
    inked = spans > spans.max(axis=1, keepdims=True) // 2
    widths = side - inked[:, ::-1].argmax(axis=1) - inked.argmax(axis=1)
    wide = np.flatnonzero(widths > (20 if side == 28 else side / 2))  # no digit of MNIST is wider
    for start in range(0, len(wide), _CHUNK):
        chunk = wide[start : start + _CHUNK]
        for index in chunk[judge.score(_redrawn_whole(thumbnails[chunk])).sum(axis=1) < _DOUBTFUL].tolist():
            glyphs = read_page(thumbnails[index], judge).characters
            crowded[index] = are_side_by_side([glyph.mark for glyph in glyphs])
    return crowded


def _redrawn_whole(thumbnails: np.ndarray) -> np.ndarray:
    """Rows of all their ink, where the normaliser would keep one character of two."""
    paper = np.median(thumbnails[:, [0, -1]], axis=(1, 2), keepdims=True).astype(np.uint8)
    ink = np.maximum(thumbnails, paper) - np.minimum(thumbnails, paper)
    boxes = np.tile(np.array([0, 0, *ink.shape[1:]], np.intc), (len(ink), 1))
    return fit_to_box(np.ascontiguousarray(ink), boxes).reshape(len(ink), -1)


def are_digits_or_letters(labels: Iterable[object]) -> bool:
    """Other classes may be shapes that look like a form, or like several characters."""
    names = list(map(str, labels))
    return len(names) >= 10 and all(len(name) == 1 and name.isascii() and name.isalnum() for name in names)


def find_one(grey: np.ndarray, judge: Judge | None, is_text: bool) -> Found:
    """Look at a picture as a page. The normaliser's own find stands unless the page shows it to be wrong."""
    plain = find_character(grey)
    if is_thumbnail(grey.shape):
        return Found(plain)
    page = read_page(grey, judge)
    count, chance = len(page.characters), 0 if plain is None else _chance(plain, judge)
    if count and _has_several(page, judge, is_text, chance):
        return Found(None, several=True)
    if count == 1 and is_text and _may_be_a_pair(grey, page, judge, chance):
        return Found(None, several=True)
    if count > 1 or (not is_text and chance > 0.5):
        return Found(plain)
    if count == 0:
        if page.has_form or plain is None:
            return Found(None)
        # The page search misses very bold or faint writing. But a faint stripe is the edge of a shadow.
        is_plain = chance > 0.1 if np.ptp(grey) > 128 else chance > 0.8 and 2 * plain.shape[1] > len(plain)
        return Found(plain if is_plain else None)
    if plain is None or chance < 0.2:
        return Found(better_ink(plain, page))
    is_surer = judge and judge.verifies and _scores(plain, judge).max() > page.characters[0].score
    return Found(better_ink(plain, page) if page.has_form and not is_surer else plain)


def better_ink(plain: np.ndarray | None, page: Page) -> np.ndarray | None:
    """The ink of a page's only character if the normaliser found something else, and otherwise its own."""
    (glyph,) = page.characters
    if plain is None:
        return glyph.mark.ink if page.has_form or glyph.mark.height >= 16 else None
    ours, theirs = (redraw(ink).ravel().astype(np.float32) for ink in (glyph.mark.ink, plain))
    likeness = ours @ theirs / np.sqrt((ours @ ours) * (theirs @ theirs) + 1)
    return glyph.mark.ink if likeness < 0.9 else plain


def _has_several(page: Page, judge: Judge | None, is_text: bool, plain_chance: float) -> bool:
    """A sign in front counts, since it changes a number."""
    glyphs = page.characters
    whole = joined([glyph.mark for glyph in glyphs])
    if len(glyphs) == 1:
        is_tangle = whole.width > 0.8 * whole.height and max(_chance(whole.ink, judge), plain_chance) < 0.1
        return is_text and (is_tangle or (page.rows[0][0].sign is not None and _leads(page)))
    is_parted = are_side_by_side([glyph.mark for glyph in glyphs], overlap=0)
    if judge is not None and judge.verifies:
        if not is_text:
            return _chance(whole.ink, judge) < 0.4
        # The normaliser may have kept one character of several, so trust it only if the pieces read badly.
        return is_parted or plain_chance < 0.5 or len(glyphs) > 4 or min(one.score for one in glyphs) > 0.4
    # With no verifier, only what is plainly more than one character counts.
    if not is_text:
        return is_parted and whole.width > 1.5 * whole.height
    return is_parted or whole.width > 2.2 * whole.height or len(glyphs) > 4


def _may_be_a_pair(grey: np.ndarray, page: Page, judge: Judge | None, plain_chance: float) -> bool:
    """Whether a doubtful character can be cut into two sure ones."""
    if judge is None or max(_chance(page.characters[0].mark.ink, judge), plain_chance) > _DOUBTFUL:
        return False
    glyphs = read_page(grey, judge._replace(bonus=_BONUS)).characters
    return are_side_by_side([one.mark for one in glyphs]) and min(one.score for one in glyphs) > _DOUBTFUL


def _leads(page: Page) -> bool:
    """Whether a minus or a lone point stands before the only character. More points are a broken stroke."""
    (sign, second, *_), character = page.rows[0], page.characters[0].mark
    gap = (character.left - sign.mark.right) / character.height
    if sign.sign == "-":
        return 0 <= gap <= 1
    return second.sign is None and sign.score == 1 and 0.1 <= gap <= 0.6


def _scores(ink: np.ndarray, judge: Judge) -> np.ndarray:
    return judge.score(redraw(ink).reshape(1, -1))[0]


def _chance(ink: np.ndarray, judge: Judge | None) -> float:
    """The chance that some ink is a character."""
    return float(_scores(ink, judge).sum()) if judge and judge.verifies else 1.0
