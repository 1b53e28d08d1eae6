"""Finds the ruling of lined and squared paper, though it be faint, bent, or turned by up to 20 degrees.

No threshold is needed: a ruled line is what survives a grey opening along it, and crosses much of the page.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from mlpcore.images.pages.kernels import components, dilate, opening
from mlpcore.images.pages.lines import Cover

_STRIDE = 4  # pixels between the samples along a line
_STEPS = (1, 2, 4, 8)  # samples: each doubles the piece of line that is tested, to 16
_SLOPES = np.arange(-12, 13) * 0.03  # close enough that a piece strays by a pixel at most
_FAINTEST = 7  # of 255, above what lies beside the line
_THICKEST = 6  # pixels each side of its middle
_FEWEST_LINES, _CLOSEST_LINES = 3, 10


class _Ridges(NamedTuple):
    """The thin, straight things that run down a page: images of the sampled rows, and their measures."""

    darkness: np.ndarray
    labels: np.ndarray  # from 1
    length: np.ndarray  # from here on, an element for each
    middle: np.ndarray
    level: np.ndarray  # its usual darkness
    thickness: np.ndarray
    is_cut: np.ndarray  # by the picture's border


def find_ruling(dark: np.ndarray) -> Cover | None:
    """Upright lines count only together with level ones, since a row of 1s looks much the same."""
    height, width = dark.shape
    if min(height, width) < _STRIDE * (2 * _STEPS[-1] + 1):
        return None
    level = _find_ridges(dark.T)
    is_long = level.length >= max(0.4 * width, 0.7 * level.length.max(initial=0))
    n_lines, span = int(is_long.sum()), np.ptp(level.middle[is_long]) if is_long.any() else 0
    if n_lines < _FEWEST_LINES or (spacing := span / (n_lines - 1)) < _CLOSEST_LINES:
        return None
    if n_lines == _FEWEST_LINES and level.length.max() < span:  # the bars of an E or a square 5
        return None
    usual, upright = np.median(level.level[is_long]), _find_ridges(dark)
    is_tall = (upright.length >= max(0.4 * height, 0.9 * span)) & (upright.level <= 1.5 * usual + _FAINTEST)

    def pieces(ridges: _Ridges) -> np.ndarray:
        """What the border, a bend or a deep shadow has left of other lines."""
        return (ridges.level <= 1.25 * usual + 3) & (ridges.is_cut | (ridges.length >= 2.5 * spacing))

    across = _cover(level, is_long | pieces(level), width).T
    down = _cover(upright, is_tall | (pieces(upright) & is_tall.any()), height)
    return Cover(np.ascontiguousarray(across), down, max(round(np.median(level.thickness[is_long])), 1))


def _find_ridges(dark: np.ndarray) -> _Ridges:
    sampled = np.ascontiguousarray(dark[_STRIDE // 2 :: _STRIDE])
    straight = _straight_parts(sampled)
    ridges = straight - opening(straight, _THICKEST)
    faintest = _FAINTEST + 2 * int(np.median(ridges[::4, ::4]))  # noise makes ridges too
    labels, boxes = components(((ridges >= faintest) & (ridges >= dilate(ridges, 1) // 2)).view(np.uint8))
    top, left, bottom, right, area = boxes.T
    length, thickness = _STRIDE * (bottom - top), area / (bottom - top)
    is_cut = (np.minimum(top, left) <= 1) | (bottom >= len(sampled) - 1) | (right >= sampled.shape[1] - 1)
    length[length < np.where(is_cut, 5, 12) * thickness] = 0
    level, profiles = np.zeros(len(boxes)), np.zeros_like(sampled)
    for number in np.flatnonzero(length).tolist():
        window = slice(top[number], bottom[number]), slice(left[number], right[number])
        own = labels[window] == number + 1
        level[number], least = (np.median((image[window] * own).max(axis=1)) for image in (sampled, straight))
        # The opening gives an uneven line its palest level, and a line under a pen's stroke the pen's.
        gain = max(0.85 * level[number] / least, 1)
        profiles[window][own] = np.minimum(gain * straight[window][own], level[number])
    return _Ridges(profiles, labels, length, (left + right) / 2, level, thickness - 2, is_cut)


def _cover(ridges: _Ridges, chosen: np.ndarray, height: int) -> np.ndarray:
    cover = ridges.darkness * np.append(False, chosen)[ridges.labels]
    cover[:, 1:-1] = np.minimum(cover[:, :-2], cover[:, 2:])  # the search widened it by a pixel each side
    return cover[np.minimum(np.arange(height) // _STRIDE, len(cover) - 1)]


def _straight_parts(sampled: np.ndarray) -> np.ndarray:
    """The darkness that each pixel shares with a whole piece of line through it, give or take a pixel."""
    wide = sampled.copy()
    np.maximum(wide[:, 1:], sampled[:, :-1], out=wide[:, 1:])
    np.maximum(wide[:, :-1], sampled[:, 1:], out=wide[:, :-1])
    # With blank margins and the rows laid end to end, a step along a line is one offset.
    margin = int(_STRIDE * _STEPS[-1] * _SLOPES[-1]) + 1
    flat, width = np.pad(wide, ((0, 0), (0, margin))).ravel(), wide.shape[1] + margin
    result = np.zeros_like(flat)
    for slope in _SLOPES.tolist():
        offsets, part = [step * width + round(slope * step * _STRIDE) for step in _STEPS], flat
        for offset in offsets:
            part = np.minimum(part[:-offset], part[offset:])
        for offset in offsets:
            blank = np.zeros(offset, np.uint8)
            part = np.maximum(np.concatenate([part, blank]), np.concatenate([blank, part]))
        np.maximum(result, part[: len(flat)], out=result)
    return np.ascontiguousarray(result.reshape(-1, width)[:, :-margin])
