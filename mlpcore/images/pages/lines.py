"""Straight lines on a page: where they are, where they meet, and which pixels are theirs."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from mlpcore.images.pages.kernels import cover_lines, distinct_lines, straight_runs

_SLOPES = np.array(sorted(np.arange(-14, 15) / 100, key=abs))  # a page may be turned by 8 degrees
_MOST_LINES = 1500  # each way; the longest are kept
SLENDER = 9  # a ruled line is at least this many times as long as it is thick


class Lines(NamedTuple):
    """Straight lines that run one way, an element for each. Upright ones are held transposed."""

    start: np.ndarray
    end: np.ndarray
    first: np.ndarray  # the other coordinate, at the start
    last: np.ndarray  # and at the end
    thickness: np.ndarray
    darkness: np.ndarray

    @property
    def length(self) -> np.ndarray:
        return self.end - self.start

    @property
    def slope(self) -> np.ndarray:
        return (self.last - self.first) / self.length

    @property
    def slender(self) -> np.ndarray:
        return self.length >= SLENDER * self.thickness

    def only(self, chosen: np.ndarray | np.integer) -> Lines:
        return Lines(*(values[chosen] for values in self))


class Cover(NamedTuple):
    """Images that have the darkness of printed lines on their pixels, and zero elsewhere."""

    across: np.ndarray
    down: np.ndarray
    thickness: int  # of the usual line

    @staticmethod
    def union(first: Cover | None, second: Cover | None) -> Cover | None:
        if first is None or second is None:
            return first or second
        across, down = np.maximum(first.across, second.across), np.maximum(first.down, second.down)
        return Cover(across, down, max(first.thickness, second.thickness))


def find_lines(ink: np.ndarray, shortest: int) -> Lines:
    runs = straight_runs(ink, _SLOPES, max(shortest, max(ink.shape) // 200))
    runs = runs[np.argsort(runs[:, 0] - runs[:, 1], kind="stable")]
    measures = distinct_lines(ink, runs)
    thin = (measures[:, 0] > 0) & (runs[:, 1] - runs[:, 0] >= 2.5 * measures[:, 0])
    return Lines(*np.hstack([runs, measures])[thin][:_MOST_LINES].T.astype(np.float32))


def crossings(level: Lines, upright: Lines) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Where each level line would cross each upright one, and whether they meet as printed lines do."""
    flat = Lines(*(values[:, None] for values in level))
    x = (upright.first + upright.last) / 2
    for _ in range(2):
        y = flat.first + flat.slope * (x - flat.start)
        x = upright.first + upright.slope * (y - upright.start)
    shorter = np.minimum(flat.length, upright.length)
    slack = flat.thickness + upright.thickness + 1
    past_x = np.maximum(flat.start - x, x - flat.end)
    past_y = np.maximum(upright.start - y, y - upright.end)
    short = np.maximum(past_x, past_y)
    rounded = (np.minimum(past_x, past_y) > -slack) & (short < 0.28 * shorter)
    meet = (short < slack / 2 + 1) | (rounded & (shorter > 5 * slack))
    meet &= abs(flat.slope + upright.slope) < 0.05 + slack / 2 / shorter
    meet &= (upright.darkness < 1.5 * flat.darkness) & (upright.thickness <= 1.5 * flat.thickness + 1)
    return x, y, meet


def line_cover(ink: np.ndarray, lines: Lines) -> np.ndarray:
    """An image that has each line's darkness on the pixels of that line and its fringe."""
    return cover_lines(ink, np.stack(lines, axis=1).astype(np.intc))
