"""Finds and erases what is printed on a form: boxes, combs, answer lines and squared paper.

Handwriting has straight strokes too, so a line counts as printed only for how it lies among the others.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from mlpcore.images.pages.kernels import components, dilate, distinct_lines, straight_runs
from mlpcore.images.pages.marks import Mark, clustered_height

_SLOPES = np.array(sorted(np.arange(-14, 15) / 100, key=abs))  # a page may be turned by 8 degrees
_MOST_LINES = 1500  # each way; the longest are kept
_SMALLEST_CELL = 10  # pixels
_SLENDER = 9  # a ruled line is at least this many times as long as it is thick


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
        return self.length >= _SLENDER * self.thickness

    def only(self, chosen: np.ndarray | np.integer) -> Lines:
        return Lines(*(values[chosen] for values in self))


def erase_form(dark: np.ndarray, threshold: int) -> tuple[np.ndarray, np.ndarray | None]:
    """Give the page without its printed lines, and where they were, or None if it has none."""
    ink = dark * (dark > threshold)
    level = _find_lines(ink, 12)
    if not level.slender.any():
        return dark, None
    upright = _find_lines(np.ascontiguousarray(ink.T), 5)
    rules, posts = _choose_printed(ink, level, upright)
    if not (rules.any() or posts.any()):
        return dark, None
    level, upright = level.only(rules), upright.only(posts)
    if len(level.start):
        # A 1 that spans a cell, or lies along a line, still shows by being darker than the ruling.
        upright = upright._replace(
            darkness=np.minimum(
                upright.darkness,
                np.where(upright.length < level.length.max() / 4, np.quantile(level.darkness, 0.75), 255),
            )
        )
    across, down = _cover(ink, level), _cover(ink.T, upright).T
    printed = np.maximum(across, down)
    thickness = int(np.median(np.concatenate([level.thickness, upright.thickness])))
    covered = printed > 0
    written = _without_crumbs(ink * ~covered, covered, thickness)
    # Writing shows where it is darker than the line, and is assumed where it comes from both sides.
    darker = dark > np.minimum(dilate(printed, 1) * np.float32(1.25) + 16, 255)
    darker &= ~((across > 0) & (down > 0)) | (dilate(written, thickness + 1) > 0)
    written = np.maximum(written, dark * (covered & darker))
    bridges = ~dilate(~dilate(written, thickness // 2 + 2), thickness // 2 + 2)
    touching = dilate(written, 1)
    kept = np.maximum(written, np.minimum(dark, np.maximum(bridges, touching)))
    # A line's faint fringe goes too, or it would be the darkest thing left on an empty form.
    fringe = dilate(covered.view(np.uint8), 2) > dilate(written, 2)
    return np.where(covered | fringe | (ink > 0), kept, dark), covered


def without_dotted_lines(marks: list[Mark], pen: float) -> list[Mark]:
    """Drop each run of five or more low marks that follow one another closely at one level."""
    runs: list[list[Mark]] = []
    open_runs: list[list[Mark]] = []
    for mark in sorted((mark for mark in marks if mark.height <= 2 * pen + 2), key=lambda mark: mark.left):
        open_runs = [
            run for run in open_runs if mark.left - run[-1].right <= min(5 * run[-1].height + 4, 4 * pen + 4)
        ]
        run = next((run for run in open_runs if abs(run[-1].y - mark.y) <= 2), None)
        if run is None:
            runs.append(run := [])
            open_runs.append(run)
        run.append(mark)
    dropped = {mark for run in runs if len(run) >= 5 for mark in run}
    for run in (run for run in runs if len(run) >= 5):  # and the odd ones that show between characters
        slope, height = (run[-1].y - run[0].y) / max(run[-1].x - run[0].x, 1), max(dot.height for dot in run)
        for other in (other for other in runs if len(other) < 5):
            aside = abs(run[0].y + slope * (other[0].x - run[0].x) - other[0].y)
            dropped.update(
                mark
                for mark in other
                if aside <= 2 + 0.02 * abs(other[0].x - run[0].x) and mark.height <= height + 1
            )
    return [mark for mark in marks if mark not in dropped]


def is_ruled_upright(mark: Mark) -> bool:
    """Whether a mark is as straight and upright as a printed line, or the edge of a tint."""
    if mark.height < 4 * mark.width:
        return False
    ys = np.arange(mark.height)
    middles = (mark.ink > 0) @ np.arange(mark.width) / np.count_nonzero(mark.ink, axis=1).clip(1)
    slope, start = np.polyfit(ys, middles, 1)
    return bool(abs(slope) < 0.07 and np.median(abs(start + slope * ys - middles)) < 0.4)


def _find_lines(ink: np.ndarray, shortest: int) -> Lines:
    runs = straight_runs(ink, _SLOPES, max(shortest, max(ink.shape) // 200))
    runs = runs[np.argsort(runs[:, 0] - runs[:, 1], kind="stable")]
    measures = distinct_lines(ink, runs)
    thin = (measures[:, 0] > 0) & (runs[:, 1] - runs[:, 0] >= 2.5 * measures[:, 0])
    return Lines(*np.hstack([runs, measures])[thin][:_MOST_LINES].T.astype(np.float32))


def _choose_printed(ink: np.ndarray, level: Lines, upright: Lines) -> tuple[np.ndarray, np.ndarray]:
    """Mark the level lines and the upright lines that are printed."""
    height, width = ink.shape
    x, y, meet = _crossings(level, upright)
    corners = meet & level.slender[:, None] & upright.slender
    across = level.slender & (level.length >= 0.9 * width)
    rules = across & ((width >= 1.2 * height) | (across.sum() >= 3))
    rules, posts = _lattice(corners, x, y, rules)
    for rule in np.flatnonzero(level.slender & (meet.sum(axis=1) >= 2)):
        if len(teeth := _teeth(ink, level.only(rule), upright, x[rule], y[rule], np.flatnonzero(meet[rule]))):
            rules[rule] = posts[teeth] = True

    # The rest are judged by the size of the writing.
    down = upright.slender & (upright.length >= 0.95 * height) & (meet & across[:, None]).any(axis=0)
    upright_cover = _cover(ink.T, upright.only(posts | down)).T
    size = _height_without(ink, upright_cover | _cover(ink, level.only(rules | level.slender)))
    # A line within the picture may be a character's own bar, without which that would seem lower.
    whole = max(size, _height_without(ink, upright_cover | _cover(ink, level.only(rules | across))))
    rules |= across & (level.length >= 1.2 * size)
    rules |= (level.length >= 1.5 * _SLENDER * level.thickness) & (
        level.length >= 1.8 * min(whole, 1.6 * size)
    )
    posts |= upright.slender & (upright.length >= np.where(down, 1.3, 2.5) * size)
    posts |= _lattice(corners, x, y, rules)[1]
    posts |= _twins(upright, posts, float(np.median(level.slope[rules])) if rules.any() else 0)
    return _with_continuations(level, rules), _with_continuations(upright, posts)


def _height_without(ink: np.ndarray, cover: np.ndarray) -> float:
    """The height of the writing that is left, with its strokes joined again across the lines."""
    return clustered_height(ink * (cover == 0), 3)


def _twins(upright: Lines, posts: np.ndarray, slope: float) -> np.ndarray:
    """The upright lines that begin and end level with a printed one, as two boxes' blurred sides do."""
    known = Lines(*(values[:, None] for values in upright.only(posts)))
    rise, slack = slope * (upright.first - known.first), 2 + 0.06 * known.length
    level = (abs(known.start + rise - upright.start) <= slack) & (
        abs(known.end + rise - upright.end) <= slack
    )
    alike = (upright.darkness < 2 * known.darkness) & (upright.thickness <= 2.5 * known.thickness + 1)
    return (level & alike & (abs(known.slope - upright.slope) < 0.03 + 2 / known.length)).any(axis=0)


def _crossings(level: Lines, upright: Lines) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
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
    rounded = (np.minimum(past_x, past_y) > -slack) & (short < np.minimum(0.2 * shorter, 6 * slack))
    meet = (short < slack / 2 + 1) | (rounded & (shorter > 5 * slack))
    meet &= abs(flat.slope + upright.slope) < 0.05 + slack / 2 / shorter
    meet &= (upright.darkness < 1.5 * flat.darkness) & (upright.thickness <= 1.5 * flat.thickness + 1)
    return x, y, meet


def _lattice(
    meet: np.ndarray, x: np.ndarray, y: np.ndarray, known: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The lines that close cells: each meets two of the other kind that do so too, at different places."""

    def at_two_places(met: np.ndarray, places: np.ndarray) -> np.ndarray:
        first = places.min(axis=0, where=met, initial=np.inf)
        return places.max(axis=0, where=met, initial=-np.inf) - first >= _SMALLEST_CELL

    rules = np.ones(len(meet), bool)
    while True:
        posts = at_two_places(meet[rules], y[rules])
        remaining = known | at_two_places(meet[:, posts].T, x[:, posts].T)
        if (remaining == rules).all():
            return rules, posts
        rules = remaining


def _teeth(
    ink: np.ndarray, rule: Lines, upright: Lines, x: np.ndarray, y: np.ndarray, met: np.ndarray
) -> np.ndarray:
    """Those of the lines that stand on a rule as a comb's teeth: equally tall, and all along it."""
    met = met[abs(upright.end[met] - y[met]) <= rule.thickness + 2]
    free = np.array([line for line in met if _has_free_tip(ink, upright.only(line))], int)
    if len(free) < 2:
        return met[:0]
    heights = y[free] - upright.start[free]
    alike = abs(heights - heights[:, None]) <= max(rule.thickness / 2, 1) + 1 + 0.04 * heights
    teeth = free[alike[alike.sum(axis=1).argmax()]]
    if np.ptp(x[teeth]) + 2 * rule.thickness < (0.9 if len(teeth) == 2 else 0.6) * rule.length:
        return met[:0]
    # Writing hides the tips of some teeth, and the end ones may be taller.
    pitch = max(np.median(np.diff(np.sort(x[teeth]))), 1)
    beats = (x[met] - x[teeth[len(teeth) // 2]]) / pitch
    return np.union1d(teeth, met[abs(beats - np.rint(beats)) * pitch <= rule.thickness + 1])


def _has_free_tip(ink: np.ndarray, line: Lines) -> bool:
    """Whether an upright line ends at its top, where a character's stroke would curve on."""
    top, x, reach = int(line.start), int(line.first), int(line.thickness) + 2
    window = ink[max(top - reach, 0) : top + reach, max(x - reach, 0) : x + reach + 1]
    return np.count_nonzero(window) <= (line.thickness + 0.5) * (reach + 2)


def _with_continuations(lines: Lines, printed: np.ndarray) -> np.ndarray:
    """Add the pieces of a printed line that a faint stretch or a bend has parted from it."""
    known = Lines(*(values[:, None] for values in lines.only(printed)))
    middle = (lines.start + lines.end) / 2
    aside = abs(known.first + known.slope * (middle - known.start) - (lines.first + lines.last) / 2)
    gap = np.maximum(known.start - lines.end, lines.start - known.end)
    follows = (
        (aside <= known.thickness + 1)
        & (gap <= 4 * known.thickness + 4)
        & (known.length > lines.length)
        & (abs(known.slope - lines.slope) < 0.03 + 2 / lines.length)
    )
    follows &= (lines.thickness <= known.thickness + 1) & (lines.darkness <= 1.2 * known.darkness)
    return printed | follows.any(axis=0)


def _cover(ink: np.ndarray, lines: Lines) -> np.ndarray:
    """An image that has each line's darkness on the pixels of that line and its fringe."""
    cover = np.zeros(ink.shape, np.uint8)
    for start, end, first, last, thickness, darkness in np.array(lines, int).T.tolist():
        xs, offsets = np.arange(start, end), np.arange(-thickness - 1, thickness + 2)[:, None]
        ys = first + (xs - start) * ((last - first) / max(end - start - 1, 1))
        rows = np.rint(ys).astype(int) + offsets
        inked = (ink[rows.clip(0, len(ink) - 1), xs] > 0) & (rows >= 0) & (rows < len(ink))
        counts = inked.sum(axis=0)
        if (bare := (counts > 0) & (counts <= thickness)).any():  # there the line's own middle shows
            ys = np.interp(xs, xs[bare], (inked * rows).sum(axis=0)[bare] / counts[bare])
        near = (abs(rows - ys) <= thickness / 2 + 0.75) & (rows >= 0) & (rows < len(ink))
        at = rows[near], np.broadcast_to(xs, rows.shape)[near]
        cover[at] = np.maximum(cover[at], max(darkness, 1))
    return cover


def _without_crumbs(ink: np.ndarray, covered: np.ndarray, thickness: int) -> np.ndarray:
    """Drop the slivers and corners that erased lines leave behind."""
    labels, boxes = components(ink)
    inked = np.flatnonzero(ink)
    owners = labels.ravel()[inked]
    beside = dilate(covered.view(np.uint8), 2 + thickness // 3).ravel()[inked]
    crumbs = np.bincount(owners, beside, len(boxes) + 1)[1:] >= 0.8 * boxes[:, 4]
    rest = ink.copy()
    rest.ravel()[inked[crumbs[owners - 1]]] = 0
    # The foot of a character that reaches through a line is no crumb.
    return ink * (
        (dilate(rest, thickness + 4) > 0) & (dilate(ink * (dilate(covered.view(np.uint8), 1) == 0), 1) > 0)
        | (rest > 0)
    )
