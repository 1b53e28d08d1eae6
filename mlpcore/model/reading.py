"""How a `Model` looks at pictures: as one character each, or with `read` as text."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mlpcore.base.encoded import Encoded
from mlpcore.base.wording import option
from mlpcore.extras import require
from mlpcore.images.encoding import ImageEncoding
from mlpcore.images.formats import is_pixel_table
from mlpcore.images.handwriting.normalising import SIDE
from mlpcore.images.pages.page import Glyph, Judge, Page, read_page
from mlpcore.images.reading.image_set import ImageSet
from mlpcore.images.reading.sources import ImageSource
from mlpcore.network.rows import Rows

if TYPE_CHECKING:
    from mlpcore.model.model import Model


class Character(NamedTuple):
    """One character of a `Reading`."""

    text: str
    box: tuple[int, int, int, int]  # (left, top, right, bottom) in the upright picture, as Pillow crops
    score: float  # from 0 to 1
    row: int  # from 0


class Reading(str):
    """The text in a picture, with spaces between groups and a line for each row."""

    characters: tuple[Character, ...] = ()  # in the order of the text, with none for a space
    name: str | None = None  # the file's


class Card(NamedTuple):
    """A character as the network sees it, for showing beside its scores."""

    picture: np.ndarray  # (height, width), from 0 for paper to 1 for ink
    scores: np.ndarray


def reads_handwriting(model: Model) -> bool:
    return isinstance(model.encoding, ImageEncoding) and model.encoding.handwriting and bool(model.labels)


def open_pictures(model: Model, source: ImageSource) -> ImageSet:
    """Find the pictures in a source. A 2-D array is one picture, however long its rows."""
    if not reads_handwriting(model):
        raise ValueError(f"reading needs a model that was trained with {option('handwriting', True)}")
    assert isinstance(model.encoding, ImageEncoding)
    return model.encoding.open([source] if isinstance(source, np.ndarray) and source.ndim == 2 else source)


def read_pictures(model: Model, source: ImageSource) -> tuple[list[Reading], Sequence[str]]:
    """A reading of each picture in a source, and the notes on it."""
    readings, stack = open_pictures(model, source).map(lambda grey: read_with_cards(model, grey)[0])
    for reading, name in zip(readings, stack.names or (), strict=False):
        reading.name = name
    return readings, stack.notes


def read_with_cards(model: Model, grey: np.ndarray) -> tuple[Reading, list[Card]]:
    """Read a grey picture, and also give a card for each character that is not a sign."""
    page = read_page(grey, judge_of(model))
    seen = [(one.pixels, one.scores) for one in page.characters]
    cards = [Card(a.reshape(SIDE, SIDE) / 255, b) for a, b in seen if a is not None and b is not None]
    return _to_reading(model, page, grey.shape), cards


def encode_images(
    model: Model, source: ImageSource, labelled: bool, keep: Sequence[str], threads: int | None
) -> Encoded:
    """Encode pictures, or a table of pixels. A handwriting model helps to find what is not one character."""
    assert isinstance(model.encoding, ImageEncoding)
    if is_pixel_table(source):
        tables = require("mlpcore.model.pixel_tables", extra="tables")
        source = tables.open_pixel_table(source, model.target.name, model.encoding.size, labelled=labelled)
    judge = judge_of(model) if reads_handwriting(model) else None
    return model.encoding.encode(
        source, labelled=labelled, keep=keep, threads=threads, judge=judge, labels=model.labels or ()
    )


def judge_of(model: Model) -> Judge:
    """The model's probabilities, times its verifier's chance that a row is a character at all."""
    assert isinstance(model.encoding, ImageEncoding)
    scale, verifier = model.encoding.scale, model.verifier

    def score(pixels: np.ndarray) -> np.ndarray:
        scores = model.outputs(Encoded(pixels, scale), threads=1)
        if verifier is None:
            return scores
        # The verifier learned the labels too, and the mean of two opinions is better than either.
        second = verifier.predict(Rows(pixels, scale=scale), threads=1)
        return (scores * (1 - second[:, -1:]) + second[:, :-1]) / 2

    return Judge(score, verifier is not None)


def _to_reading(model: Model, page: Page, shape: tuple[int, ...]) -> Reading:
    """Name a page's glyphs, and set them out as text. `shape` is the picture's."""
    names = [str(label) for label in model.labels or ()]
    between = " " if max(map(len, names)) > 1 else ""  # labels such as "seven" must not run together
    lines, characters = [], []
    for number, row in enumerate(page.rows):
        texts = [glyph.sign or "" if glyph.scores is None else names[glyph.scores.argmax()] for glyph in row]
        joints = ["", *(" " if apart else between for apart in _spaces(row))]
        lines.append("".join(map(str.__add__, joints, texts, strict=False)))
        for glyph, text in zip(row, texts, strict=True):
            edges = glyph.mark.left, glyph.mark.top, glyph.mark.right, glyph.mark.bottom
            left, top, right, bottom = (round(edge * page.scale) for edge in edges)
            box = left, top, min(max(right, left + 1), shape[1]), min(max(bottom, top + 1), shape[0])
            characters.append(Character(text, box, glyph.score, number))
    reading = Reading("\n".join(lines))
    reading.characters = tuple(characters)
    return reading


def _spaces(row: list[Glyph]) -> list[bool]:
    """Which gaps part two groups: those that are wide, or far wider than the row's others."""
    height = float(np.median([glyph.mark.height for glyph in row if glyph.sign is None]))
    halves = [max(glyph.mark.width, 0.6 * height) / 2 for glyph in row]  # a 1 takes more room than it inks
    pairs = zip(pairwise(row), pairwise(halves), strict=True)
    gaps = [(right.mark.x - left.mark.x - sum(both)) / height for (left, right), both in pairs]
    usual = sorted(gaps)[(len(gaps) - 1) // 2] if gaps else 0
    return [gap > min(max(0.6, usual + 0.5), 1.5) for gap in gaps]
