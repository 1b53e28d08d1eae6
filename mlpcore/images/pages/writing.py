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
from mlpcore.images.pages.ink import Contrast, stroke_width, strokes
from mlpcore.images.pages.marks import clustered_height, find_marks
from mlpcore.images.pages.rows import Row, find_rows

SMALL_WRITING = 18  # pixels high
_SMALLEST_WRITING = 9
_CUTTING_HEIGHT = 48  # much taller writing is reduced to this before it is cut
_FAINT, _FAINT_PRINT = 100, 70  # of 255


class Writing(NamedTuple):
    """What a page holds at one threshold."""

    rows: list[Row]
    height: float  # in the page's pixels
    has_form: bool
    factor: int = 1  # by which the marks were reduced
    least_chance: float = 1  # a row's characters must be this likely, on average, to be characters at all


def find_writing(dark: np.ndarray, contrast: Contrast, share: float, has_form: bool) -> Writing:
    """Look at what is darker than this share of the pen, on a page whose ruled lines are erased."""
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
        marks = [mark for mark in marks if not (mark.touches_border(ink.shape) and is_ruled_upright(mark))]
    rows = find_rows(marks, height, pen)
    bodies = [mark for row in rows for mark in row.bodies]
    if bodies and contrast.pen < _FAINT_PRINT and all(map(is_ruled_upright, bodies)):
        return Writing([], full_height, True)
    return _screened(Writing(rows, full_height, has_form, factor), contrast, height / max(pen, 1))


def _screened(writing: Writing, contrast: Contrast, slenderness: float) -> Writing:
    """The less the marks stand out, the more they must look like characters."""
    rows = writing.rows
    if contrast.is_murky:
        rows, least = (
            [row for row in rows if len(row.bodies) >= 2 and slenderness < 16 and _is_shaped(row)],
            0.8,
        )
    elif contrast.pen >= _FAINT:
        # Dirt is likelier beside a form or other rows than as the only thing in a picture.
        least = 0.1 if writing.has_form or len(rows) > 1 else 0.05
    elif writing.height < SMALL_WRITING or slenderness < 5.5:
        # What is faint, and tiny or broad, is mostly noise, a tint or a shadow. Their edges look like a 1.
        rows, least = [row for row in rows if any(2 * one.width > one.height for one in row.bodies)], 0.9
    else:
        least = 0.5
    return writing._replace(rows=rows, least_chance=least)


def _is_shaped(row: Row) -> bool:
    """Whether a row's ink is mostly in marks of a character's shape, as a pattern's is not."""
    shaped = (mark.area for mark in row.bodies if 0.3 * mark.height < mark.width < 2 * mark.height)
    return sum(shaped) > 0.6 * sum(mark.area for mark in row.marks)
