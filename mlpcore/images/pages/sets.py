"""Reads whole sets of handwriting: to train on, where a picture may be a sheet, and to recognise."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from functools import partial

import numpy as np

from mlpcore.base.text import counted
from mlpcore.images.handwriting.normalising import SIDE, find_character, normalise_array, redraw
from mlpcore.images.pages.one_character import (
    are_digits_or_letters,
    better_ink,
    find_crowded,
    find_one,
    is_thumbnail,
)
from mlpcore.images.pages.page import Judge, Page, read_page
from mlpcore.images.reading.image_set import ImageSet, Prepare, Stack, listed
from mlpcore.images.reading.pictures import flatten

_FEWEST_ON_SHEET = 4


def normalise_characters(
    found: ImageSet, judge: Judge | None, is_text: bool, threads: int
) -> tuple[Stack, np.ndarray]:
    """Read as 28x28, with zeros where there is not just one character. Also mark those with several."""
    several: list[bool] = []
    thumbnails: dict[int, dict[int, np.ndarray]] = defaultdict(dict)  # by side, and then by row

    def prepare(grey: np.ndarray) -> np.ndarray:
        if is_thumbnail(grey.shape):
            thumbnails[len(grey)][len(several)] = grey
        one = find_one(grey, judge, is_text)
        several.append(one.several)
        return redraw(one.ink)

    def prepare_thumbnails(images: np.ndarray) -> np.ndarray:
        several.extend(find_crowded(images, judge if is_text else None).tolist())
        return normalise_array(images, threads)

    stack = _read(found, prepare, prepare_thumbnails)
    marked = np.array(several, bool)
    for alike in thumbnails.values() if is_text else ():
        marked[list(alike)] = find_crowded(np.array(list(alike.values())), judge)
    stack.pixels[marked] = 0
    return stack, marked


def normalise_examples(found: ImageSet, threads: int) -> Stack:
    """Read a labelled set as 28x28. A sheet with many examples of its class gives a row for each."""
    assert found.labels is not None
    is_text = are_digits_or_letters(set(found.labels.tolist()))
    sheets: list[list[np.ndarray]] = []

    def prepare(grey: np.ndarray) -> np.ndarray:
        plain, page = find_character(grey), Page([]) if is_thumbnail(grey.shape) else read_page(grey, None)
        sheets.append(_examples(page))
        return redraw(
            better_ink(plain, page) if is_text and page.has_form and len(page.characters) == 1 else plain
        )

    stack = _read(found, prepare, partial(normalise_array, threads=threads))
    assert stack.labels is not None
    # A word is not a sheet of its letters.
    pairs = zip(sheets, stack.labels.tolist(), strict=False)
    sheets = [sheet if len(sheet) > len(str(label)) + 1 else [] for sheet, label in pairs]
    return _with_sheets(stack, sheets) if any(sheets) else stack


def _read(found: ImageSet, prepare: Prepare, prepare_thumbnails: Prepare) -> Stack:
    def prepare_all(images: np.ndarray) -> np.ndarray:
        if is_thumbnail(images.shape[1:]):
            return prepare_thumbnails(images)
        return np.stack(list(map(prepare, images)))

    # Only arrays use threads: small files are read under the GIL, where a second thread gets in the way.
    return found.read(lambda picture: prepare(flatten(picture)), prepare_all)


def _examples(page: Page) -> list[np.ndarray]:
    """A sheet's characters, but for those of an odd size, such as two that touch. Nothing for other pages."""
    glyphs = page.characters
    if len(glyphs) < _FEWEST_ON_SHEET:
        return []
    sizes = np.array([(glyph.mark.height, max(glyph.mark.width, glyph.mark.height)) for glyph in glyphs])
    shares = sizes / np.median(sizes, axis=0)
    usual = [
        glyph
        for glyph, fits in zip(glyphs, ((shares > 0.55) & (shares < 1.6)).all(axis=1), strict=True)
        if fits
    ]
    return [redraw(glyph.mark.ink) for glyph in usual] if len(usual) >= _FEWEST_ON_SHEET else []


def _with_sheets(stack: Stack, sheets: list[list[np.ndarray]]) -> Stack:
    assert stack.labels is not None
    parts = [sheet or [whole] for sheet, whole in zip(sheets, stack.pixels, strict=True)]
    names = [
        f"{stack.name(index)}#{number + 1}" if sheets[index] else stack.name(index)
        for index, part in enumerate(parts)
        for number in range(len(part))
    ]
    counts = [f"{stack.name(index)} ({len(sheet)})" for index, sheet in enumerate(sheets) if sheet]
    note = f"Read {counted(len(counts), 'sheet')} as {sum(map(len, sheets)):,} examples: {listed(counts)}"
    pixels = np.concatenate(parts).reshape(-1, SIDE, SIDE)
    labels = np.repeat(stack.labels, list(map(len, parts)))
    return replace(stack, pixels=pixels, names=names, labels=labels, notes=[*stack.notes, note])
