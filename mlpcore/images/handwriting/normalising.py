"""Brings a handwritten character, however it was captured, to one 28x28 form.

Saved models depend on every step here and in paper.pyx, marks.pyx and strokes.pyx. A change to what
they compute needs a new `VERSION`, with this one kept.
"""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from PIL import Image

from mlpcore.images.handwriting.marks import keep_character
from mlpcore.images.handwriting.paper import clean_ink, lift_ink
from mlpcore.images.handwriting.strokes import fit_to_box

VERSION = 1
SIDE = 28
_WORKING_SIDE = 400  # larger pictures are searched at this size, and then looked at closely
_SMALL_SIDE = 48  # up to here a picture is taken to be the character alone, and many are done in one call
_CLOSER_LOOKS = 3
_CHUNK = 256  # images in one call, few enough to stay in the cache


def normalise_array(images: np.ndarray, threads: int = 1) -> np.ndarray:
    """From (n, height, width) uint8 to (n, 28, 28)."""
    chunks = [images[start : start + _CHUNK] for start in range(0, len(images), _CHUNK)]
    threads = min(threads, len(chunks) // 2)
    if threads < 2:
        return np.concatenate(list(map(_normalise_chunk, chunks)))
    with ThreadPoolExecutor(threads) as pool:
        return np.concatenate(list(pool.map(_normalise_chunk, chunks)))


def _normalise_chunk(images: np.ndarray) -> np.ndarray:
    if max(images.shape[1:]) <= _SMALL_SIDE:
        return fit_to_box(*_find_in_stack(np.ascontiguousarray(images)))
    return np.stack([redraw(find_character(image)) for image in images])


def redraw(ink: np.ndarray | None) -> np.ndarray:
    """Bring a cropped character to 28x28. None gives zeros."""
    if ink is None:
        return np.zeros((SIDE, SIDE), np.uint8)
    return fit_to_box(np.ascontiguousarray(ink)[None], np.array([[0, 0, *ink.shape]], np.intc))[0]


def find_character(grey: np.ndarray, looks: int = _CLOSER_LOOKS) -> np.ndarray | None:
    """The ink of a picture's one character, cropped, or None if it has no writing."""
    factor = -(-max(grey.shape) // _WORKING_SIDE)
    reduced = np.asarray(Image.fromarray(grey).reduce(factor)) if factor > 1 else grey
    ink, boxes = _find_on_page(np.ascontiguousarray(reduced))
    top, left, bottom, right = boxes[0].tolist()
    shorter, longer = sorted((bottom - top, right - left))
    if longer == 0:
        return None
    if max(grey.shape) <= _SMALL_SIDE:
        return ink[0, top:bottom, left:right]

    def look_closer(margin: int) -> np.ndarray | None:
        rows = slice(max(top - margin, 0) * factor, (bottom + margin) * factor)
        return find_character(
            grey[rows, max(left - margin, 0) * factor : (right + margin) * factor], looks - 1
        )

    if looks and factor > 1 and longer < max(reduced.shape) // 4:
        return look_closer(longer // 2 + 8)
    filled = np.count_nonzero(ink) / (shorter * longer) if shorter > 0.45 * longer else 0
    if looks and filled > 0.85 and shorter >= 16:  # a sheet of paper against its surroundings
        return look_closer(-1 - shorter // 40)
    if (filled > 0.7 or longer < 10) and longer < max(reduced.shape) // 10 + 1:  # only a speck
        return None
    return ink[0, top:bottom, left:right]


def _find_on_page(grey: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Find the character, telling a tight crop from a shadow or ruled lines where ink reaches the borders."""
    first = _find_in_stack(grey[None])
    top, _, bottom, _ = touched = _touched_borders(*first)
    if max(grey.shape) <= _SMALL_SIDE or not any(touched):
        return first
    if top and bottom and _is_clean(grey):
        return first
    radius = _widest_stroke(grey.shape)
    if sum(touched) >= 2:
        clear = _find_on_open_page(grey, radius // 3 + 1, clear_border=True)
        if clear[1].any() and not any(_touched_borders(*clear)):
            return clear
    columns = np.count_nonzero(first[0][0], axis=0)
    only_lines = (
        np.median(columns) >= 0.75 * columns.max() and columns.all() and columns.max() < len(grey) // 4
    )
    if only_lines or not _find_on_open_page(grey, radius, clear_border=False)[1].any():
        first[1].fill(0)
    return first


def _find_in_stack(images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give a stack's ink, and the (top, left, bottom, right) of each character."""
    ink = lift_ink(images, _widest_stroke(images.shape[1:]))
    clean_ink(ink, images, False)
    return ink, keep_character(ink)


def _find_on_open_page(grey: np.ndarray, radius: int, clear_border: bool) -> tuple[np.ndarray, np.ndarray]:
    """Pad with copies of the edge pixels first, which makes a shadow at the edge too wide to be ink."""
    page = np.pad(grey, radius, "edge")
    inside = slice(radius, -radius)
    ink = lift_ink(page[None], radius)[:, inside, inside].copy()
    clean_ink(ink, grey[None], clear_border)
    return ink, keep_character(ink)


def _is_clean(grey: np.ndarray) -> bool:
    """Strong ink on even paper, as from a scanner or a paint program."""
    darkest, lightest = int(grey.min()), int(grey.max())
    return lightest - darkest > 128 and float(np.mean((grey < darkest + 8) | (grey > lightest - 8))) > 0.2


def _widest_stroke(shape: tuple[int, ...]) -> int:
    return max(2, (3 * max(shape) + 5) // 10)  # as in a bold 8x8 bitmap


def _touched_borders(ink: np.ndarray, boxes: np.ndarray) -> list[bool]:
    """Top, left, bottom and right, for a stack of one."""
    return ((boxes[0] == (0, 0, *ink.shape[1:])) & boxes.any()).tolist()
