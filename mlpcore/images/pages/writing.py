"""Finds the rows of marks that may be writing, and says how sure a model must be before they count.

The numbers were chosen on generated forms, both empty and written on.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from PIL import Image

from mlpcore.images.pages.dotted_lines import erase_dotted_lines
from mlpcore.images.pages.forms import is_ruled_upright
from mlpcore.images.pages.ink import Contrast, peak, stroke_width, strokes
from mlpcore.images.pages.marks import Mark, clustered_height, find_marks
from mlpcore.images.pages.rows import Row, find_rows

SMALL_WRITING = 18  # pixels high
_SMALLEST_WRITING = 9
_FEWEST_SPECKS = 6
_HIDING = 0.55  # a printed line that has this share of the pen's darkness hides the strokes that cross it
_SLENDEREST = 80  # pen widths to the height: faint marks that are taller are a ruling, or the edge of a sheet
_CUTTING_HEIGHT = 48  # much taller writing is reduced to this before it is cut
_FAINT, _FAINT_PRINT = 100, 70  # of 255


class Writing(NamedTuple):
    """What a page holds at one threshold."""

    rows: list[Row]
    height: float  # in the page's pixels
    has_form: bool
    factor: int = 1  # by which the marks were reduced
    least_chance: float = 1  # a row's characters must be this likely, on average, to be characters at all


def find_writing(dark: np.ndarray, contrast: Contrast, share: float, form: np.ndarray | None) -> Writing:
    """Look at what is darker than this share of the pen, on a page from which `form` was erased."""
    has_form = form is not None
    is_scarred = form is not None and peak(form) > _HIDING * contrast.pen
    ink = strokes(dark, contrast, share)
    pen = stroke_width(ink > 0)
    if erase_dotted_lines(ink, pen):
        has_form, pen = True, stroke_width(ink > 0)
    full_height = clustered_height(ink, math.ceil(pen / 2))
    if full_height > 16 * pen:  # hairlines break more widely
        full_height = clustered_height(ink, round(full_height / 16))
    if full_height < max(_SMALLEST_WRITING, (4 if has_form and full_height < SMALL_WRITING else 2.5) * pen):
        return Writing([], full_height, has_form)
    if (factor := max(int(full_height // _CUTTING_HEIGHT), 1)) > 1:
        ink = np.asarray(Image.fromarray(ink).reduce(factor))
        ink = ink * (ink > min(64, 100 * pen / factor))
        pen = stroke_width(ink > 0)
    height = full_height / factor
    marks = find_marks(ink, max(min(0.2 * pen**2, 0.003 * height**2), 2))
    if has_form and (2 * height < len(ink) or len(marks) == 1):  # the border cuts some lines short
        marks = [mark for mark in marks if not _is_end_of_line(mark, ink.shape, height)]
    rows = find_rows(_without_specks(marks, height, pen), height, pen)
    rows = [row._replace(is_scarred=is_scarred) for row in rows if not _is_cut_off(row, ink.shape, height)]
    bodies = [mark for row in rows for mark in row.bodies]
    if bodies and all(_is_printed(body, contrast, form, factor) for body in bodies):
        return Writing([], full_height, True)
    return _screened(Writing(rows, full_height, has_form, factor), contrast, height / max(pen, 1))


def _without_specks(marks: list[Mark], height: float, pen: float) -> list[Mark]:
    """Where dots lie all over the paper, drop those that are no bolder than the ones far from any writing."""
    boxes = np.array([(mark.top, mark.left, mark.bottom, mark.right) for mark in marks]).reshape(-1, 4)
    sides = (boxes[:, 2:] - boxes[:, :2]).max(axis=1)
    is_dot = sides <= min(2.5 * pen + 2, 0.3 * height)
    if is_dot.sum() < _FEWEST_SPECKS:
        return marks
    larger, strays = boxes[~is_dot], []
    for index in np.flatnonzero(is_dot)[:: 1 + is_dot.sum() // 200]:
        gaps = np.maximum(larger[:, :2] - boxes[index, 2:], boxes[index, :2] - larger[:, 2:]).max(axis=1)
        if (gaps >= 0.4 * height).all():
            strays.append(int(marks[index].ink.sum()))
    if len(strays) < _FEWEST_SPECKS:
        return marks
    least = 1.4 * np.quantile(strays, 0.8)
    return [mark for mark, dot in zip(marks, is_dot, strict=True) if not dot or mark.ink.sum() > least]


def _is_printed(mark: Mark, contrast: Contrast, form: np.ndarray | None, factor: int) -> bool:
    """Whether a mark is ruled, and either faint or joined to printed lines that are as dark as it is."""
    if not is_ruled_upright(mark):
        return False
    if contrast.pen < _FAINT_PRINT or form is None:
        return contrast.pen < _FAINT_PRINT
    top, left = (max(factor * edge - 3, 0) for edge in (mark.top, mark.left))
    nearby = form[top : factor * mark.bottom + 3, left : factor * mark.right + 3]
    return bool(nearby.max() > 0.75 * contrast.pen)


def _is_end_of_line(mark: Mark, shape: tuple[int, ...], height: float) -> bool:
    """Whether a mark at the border is an upright line, or a sliver of one that runs along the side."""
    is_sliver = 1.5 * mark.width < mark.height < 0.45 * height and (mark.left == 0 or mark.right == shape[1])
    return is_sliver or (mark.touches_border(shape) and is_ruled_upright(mark))


def _is_cut_off(row: Row, shape: tuple[int, ...], height: float) -> bool:
    """Whether a row is only the ends of something that lies beyond the picture's border."""
    return all(mark.touches_border(shape) and mark.height < 0.7 * height for mark in row.bodies)


def _screened(writing: Writing, contrast: Contrast, slenderness: float) -> Writing:
    """The less the marks stand out, the more they must look like characters."""
    rows = writing.rows
    if contrast.is_murky:
        rows = [row for row in rows if len(row.bodies) >= 2 and slenderness < 16 and _is_shaped(row)]
        least = 0.8
    elif contrast.pen >= _FAINT:
        # Dirt is likelier beside a form or other rows than as the only thing in a picture.
        least = 0.1 if writing.has_form or len(rows) > 1 else 0.05
    elif writing.height < SMALL_WRITING or slenderness < 5.5:
        # What is faint, and tiny or broad, is mostly noise, a tint or a shadow. Their edges look like a 1.
        rows, least = [row for row in rows if any(2 * one.width > one.height for one in row.bodies)], 0.9
    else:
        rows, least = rows if slenderness < _SLENDEREST else [], 0.5
    return writing._replace(rows=rows, least_chance=least)


def _is_shaped(row: Row) -> bool:
    """Whether a row's ink is mostly in marks of a character's shape, as a pattern's is not."""
    shaped = (mark.area for mark in row.bodies if 0.3 * mark.height < mark.width < 2 * mark.height)
    return sum(shaped) > 0.6 * sum(mark.area for mark in row.marks)
