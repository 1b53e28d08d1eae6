"""Brings deep pixels (16-bit, 32-bit, float) to 8 bits, on one scale for a whole set."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

UNIT_RANGE = (-0.4, 1.5)  # what resampling can make of an image that ran from 0 to 1
_CHUNK_VALUES = 1 << 18  # their floating-point copy stays in the processor's cache


class Levels(NamedTuple):
    """The raw values that become grey levels 0 and 255."""

    black: float
    white: float
    unit_is_foreign: bool = False  # an image that runs from 0 to 1 is on another scale, not merely dark

    @property
    def is_usual(self) -> bool:
        """Usual levels are rounded. Others are cut into 256 equal bins: of 16 bits, that is the high byte."""
        return self.black == 0 and self.white in (1, 255)

    @property
    def factor(self) -> float:
        return (255 if self.is_usual else 256) / (self.white - self.black)

    def __str__(self) -> str:
        return f"{self.black:,.10g} to {self.white:,.10g}"


_UNIT, _BYTES, _16_BITS = Levels(0, 1), Levels(0, 255), Levels(0, 2**16)
_ALONE = (_UNIT, _BYTES, _16_BITS, Levels(0, 2**31), Levels(0, 2**32))  # for an image with no set
_PEAKS_ALONE = np.array([UNIT_RANGE[1], 255, 2**16 - 1, 2**31 - 1, 2**32 - 1])  # the most that each holds


class _Extent(NamedTuple):
    """What decides the levels, of one stack of images."""

    kind: str  # "bytes", "integers" or "floats"
    low: float
    high: float
    has_dim: bool  # some image peaks at about 1
    is_whole: bool
    is_in_255ths: bool


def learn_levels(stacks: Iterable[np.ndarray]) -> Levels | None:
    """Choose one scale for all these stacks of images. Ordinary 8-bit images need none."""
    extents = _deciding([_measure(stack) for stack in stacks])
    low, high = min(one.low for one in extents), max(one.high for one in extents)
    has_dim, is_whole = any(one.has_dim for one in extents), all(one.is_whole for one in extents)
    if extents[0].kind == "bytes":
        return _BYTES if has_dim and high > 1 else None
    # A usual scale is kept if it loses nothing, or if the set fills a quarter of it.
    is_unit = low >= UNIT_RANGE[0] * min(high, 1) and high <= UNIT_RANGE[1]
    if is_unit and (high >= 1 / 4 or all(one.is_in_255ths for one in extents)):
        return _UNIT
    if low >= 0 and high <= 255 and (high >= 255 / 4 or is_whole):
        return Levels(0, 255, not has_dim)
    return Levels(*_enclose(low, high, is_whole), is_whole and not has_dim)


def _deciding(extents: list[_Extent]) -> list[_Extent]:
    """In a mixed set, 8-bit images and floats from 0 to 1 keep their own scales."""
    integers, floats = ([one for one in extents if one.kind == kind] for kind in ("integers", "floats"))
    if integers and all(one.high <= UNIT_RANGE[1] for one in floats):
        return integers
    return integers + floats or extents


def _enclose(low: float, high: float, is_whole: bool) -> tuple[float, float]:
    """Round limits, so that a saved model holds no one image's extreme."""
    is_narrow = 0 < 8 * (high - low) < high  # as from a thermal camera
    if low >= 0 and not is_narrow:
        low = 0
        if is_whole:
            bits = int(high).bit_length()
            return 0, 2 ** (bits + bits % 2 if bits < 16 else bits)  # sensors give 10, 12, 14 or 16 bits
    step = 2.0 ** math.ceil(math.log2(high - low or abs(low)) - 6)
    black = math.floor(low / step) * step
    return black, max(math.ceil(high / step) * step, black + step)


def _measure(images: np.ndarray) -> _Extent:
    lows, peaks = _limits(images)
    kind = "floats" if images.dtype.kind == "f" else "bytes" if _is_bytes(images) else "integers"
    is_whole = is_in_255ths = kind != "floats"
    if kind == "floats":
        sample = images[:: 1 + len(images) // 64].astype(np.float64)
        is_whole = not _has_fractions(sample).any()
        is_in_255ths = bool(abs(sample * 255 - np.rint(sample * 255)).max() < 0.01)
    has_dim = bool(((peaks > 0) & (peaks <= UNIT_RANGE[1])).any())
    return _Extent(kind, float(lows.min()), float(peaks.max()), has_dim, is_whole, is_in_255ths)


def to_bytes(images: np.ndarray, levels: Levels | None) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Give a stack of images as uint8. No image's result depends on the others.

    Also give what the user should hear: remarks with a gap for a count, and the images that each is about.
    """
    lows, peaks = _limits(images)
    if _is_bytes(images) and levels != _BYTES:
        levels = None
    if images.dtype == np.uint8 and (levels or not (peaks == 1).any()):
        return np.ascontiguousarray(images), {}
    alone = np.ones(len(images), bool) if levels is None else _is_foreign(images, lows, peaks, levels)
    choices = _choose_alone(images, lows, peaks, alone)
    result = np.empty(images.shape, np.uint8)
    remarks = {}
    for choice in set(choices[alone].tolist()):
        chosen = alone & (choices == choice)
        _scale(images, chosen.nonzero()[0], _ALONE[choice], result)
        if _ALONE[choice] == _16_BITS:
            remarks["Read {} as 16-bit and nearly black, with no value above 4,095"] = chosen & (
                peaks < 2**12
            )
    if levels:
        _scale(images, (~alone).nonzero()[0], levels, result)
        least, most = UNIT_RANGE if levels == _UNIT else (levels.black, levels.white)
        outside = (lows < least) | (peaks > most)
        remarks[f"Clipped {{}} to the training images' range of {levels}"] = outside & ~alone
        remarks[f"Read {{}} on another scale than the training images' {levels}"] = alone
    return result, {remark: which.nonzero()[0] for remark, which in remarks.items() if which.any()}


def _is_foreign(images: np.ndarray, lows: np.ndarray, peaks: np.ndarray, levels: Levels) -> np.ndarray:
    """Mark images that are plainly not on the training scale, as when the caller has divided by 255."""
    foreign = np.zeros(len(images), bool)
    if levels.unit_is_foreign:
        foreign = (lows >= UNIT_RANGE[0]) & (peaks > 0) & (peaks <= UNIT_RANGE[1])
        if not levels.is_usual and images.dtype != bool:
            foreign[foreign] = _has_fractions(images[foreign])
    if levels.is_usual:
        foreign |= (lows < UNIT_RANGE[0] * levels.white) | (peaks > 4 * levels.white)
    return foreign


def _choose_alone(images: np.ndarray, lows: np.ndarray, peaks: np.ndarray, alone: np.ndarray) -> np.ndarray:
    """For each image, the index of the first of `_ALONE` that holds it. Those marked `alone` must fit one."""
    choices = _PEAKS_ALONE.searchsorted(peaks)
    unfit = alone & ((lows < np.where(choices, 0, UNIT_RANGE[0])) | (choices == len(_ALONE)))
    if images.dtype.kind == "f" and (deep := alone & (peaks > 255)).any():
        unfit[deep] |= _has_fractions(images[deep])
    if unfit.any():
        low, peak = lows[unfit][0], peaks[unfit][0]
        raise ValueError(
            f"pixels must run from 0 to 1 or 0 to 255, or be whole numbers from 0, not from {low} to {peak}"
        )
    return choices + (choices == 3) if images.dtype == np.uint32 else choices


def _scale(images: np.ndarray, which: np.ndarray, levels: Levels, out: np.ndarray) -> None:
    step = max(1, _CHUNK_VALUES // images[0].size)
    exact = np.result_type(images.dtype, np.float32) if levels.is_usual else np.float64
    for start in range(0, len(which), step):
        part = which[start : start + step]
        if images.dtype == np.uint16 and levels[:2] == _16_BITS[:2]:  # the same result, three times as fast
            out[part] = images[part] >> 8
            continue
        grey = images[part].astype(exact, copy=False)
        if levels.black:
            grey -= levels.black
        grey *= levels.factor
        (np.rint if levels.is_usual else np.floor)(grey, out=grey)
        out[part] = grey.clip(0, 255, out=grey)


def _limits(images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each image's least and greatest value. The least of bytes is never needed, and is given as 0."""
    if images.dtype.kind not in "buif" or images.size == 0:
        raise ValueError(f"images must hold numbers, not an array of {images.dtype} and shape {images.shape}")
    within = tuple(range(1, images.ndim))
    peaks = images.max(axis=within).astype(np.float64)
    if _is_bytes(images):
        return np.zeros(len(images)), peaks
    lows = images.min(axis=within).astype(np.float64)
    if not -math.inf < lows.min() <= peaks.max() < math.inf:
        raise ValueError("some pixels are NaN or infinite")
    return lows, peaks


def _is_bytes(images: np.ndarray) -> bool:
    return images.dtype == np.uint8 or images.dtype == bool


def _has_fractions(images: np.ndarray) -> np.ndarray:
    return np.asarray((images != np.rint(images)).any(axis=tuple(range(1, images.ndim))))
