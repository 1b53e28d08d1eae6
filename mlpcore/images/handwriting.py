"""Brings a handwritten character, however it was captured, to one 28x28 form.

Saved models depend on every step here and in paper.pyx, marks.pyx and strokes.pyx. A change to what
they compute needs a new `VERSION`, with this one kept.
"""

from __future__ import annotations

import numpy as np
from PIL import Image

from mlpcore.images.marks import keep_character
from mlpcore.images.paper import lift_ink
from mlpcore.images.parallel import share_out
from mlpcore.images.pictures import flatten
from mlpcore.images.sources import ImageSet
from mlpcore.images.strokes import fit_to_box

VERSION = 1
SIDE = 28
_WORKING_SIDE = 400  # larger pictures are searched at this size, and then looked at closely
_SMALL_SIDE = 48  # up to here a picture is taken to be the character alone, and many are done in one call
_CLOSER_LOOKS = 3


def normalise(found: ImageSet, threads: int = 1) -> np.ndarray:
    """Give (n, 28, 28) uint8 with ink high. A picture with no writing comes out as zeros."""
    result = np.empty((len(found), SIDE, SIDE), np.uint8)

    def work(part: slice) -> None:
        items = found.items[part]
        if isinstance(items, np.ndarray) and max(items.shape[1:]) <= _SMALL_SIDE:
            result[part] = fit_to_box(*_find_character(items))
        else:
            result[part] = [_normalise_one(flatten(picture)) for picture in ImageSet(items)]

    # Small files are read under the GIL, where a second thread only gets in the way.
    share_out(work, len(found), 256, threads if isinstance(found.items, np.ndarray) else 1)
    return result


def _normalise_one(grey: np.ndarray, looks: int = _CLOSER_LOOKS) -> np.ndarray:
    factor = -(-max(grey.shape) // _WORKING_SIDE)
    reduced = np.asarray(Image.fromarray(grey).reduce(factor)) if factor > 1 else grey
    ink, boxes = _find_on_page(reduced)
    top, left, bottom, right = boxes[0].tolist()
    shorter, longer = sorted((bottom - top, right - left))
    if longer == 0 or max(grey.shape) <= _SMALL_SIDE:
        return fit_to_box(ink, boxes)[0]

    def look_closer(margin: int) -> np.ndarray:
        rows = slice(max(top - margin, 0) * factor, (bottom + margin) * factor)
        return _normalise_one(
            grey[rows, max(left - margin, 0) * factor : (right + margin) * factor], looks - 1
        )

    if looks and factor > 1 and longer < max(reduced.shape) // 4:
        return look_closer(longer // 2 + 8)
    filled = np.count_nonzero(ink) / (shorter * longer) if shorter > 0.45 * longer else 0
    if looks and filled > 0.85 and shorter >= 16:  # a sheet of paper against its surroundings
        return look_closer(-1 - shorter // 40)
    if longer < 5 or (filled > 0.7 and longer < max(reduced.shape) // 10):  # only a speck
        return np.zeros((SIDE, SIDE), np.uint8)
    return fit_to_box(ink, boxes)[0]


def _find_on_page(grey: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What runs from border to border is a shadow or a ruled line, unless the picture is a tight crop."""
    first = _find_character(grey[None])
    top, left, bottom, right = _touched_borders(*first)
    if max(grey.shape) <= _SMALL_SIDE or top + left + bottom + right < 2:
        return first
    if top and bottom and np.mean((grey < grey.min() + 8.0) | (grey > grey.max() - 8.0)) > 0.2:  # clean paper
        return first
    second = _find_character(grey[None], open_page=True)
    return second if second[1].any() and not any(_touched_borders(*second)) else first


def _find_character(images: np.ndarray, open_page: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """Give the ink and its boxes. An open page is taken to go on beyond the picture as it ends."""
    radius = max(2, (3 * max(images.shape[1:]) + 5) // 10)  # a bold 8x8 bitmap has the widest strokes
    if open_page:
        radius //= 3
        page = np.pad(images, ((0, 0), (radius, radius), (radius, radius)), "edge")
        ink = lift_ink(page, radius, True)[:, radius:-radius, radius:-radius].copy()
    else:
        ink = lift_ink(np.ascontiguousarray(images), radius, False)
    return ink, keep_character(ink)


def _touched_borders(ink: np.ndarray, boxes: np.ndarray) -> list[bool]:
    """Top, left, bottom and right, for a stack of one."""
    return ((boxes[0] == (0, 0, *ink.shape[1:])) & boxes.any()).tolist()
