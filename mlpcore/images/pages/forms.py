"""Finds and erases what is printed on a form: boxes, combs, answer lines and squared paper.

Handwriting has straight strokes too, so a line counts as printed only for how it lies among the others.
"""

from __future__ import annotations

import numpy as np

from mlpcore.images.pages.frames import find_frames
from mlpcore.images.pages.ink import peak
from mlpcore.images.pages.kernels import closing, components, dilate
from mlpcore.images.pages.lines import SLENDER, Cover, Lines, crossings, find_lines, line_cover
from mlpcore.images.pages.marks import Mark, clustered_height
from mlpcore.images.pages.ruling import find_ruling

_SMALLEST_CELL = 10  # pixels


def erase_form(dark: np.ndarray, threshold: int) -> tuple[np.ndarray, np.ndarray | None]:
    """Give the page without its printed lines, and an image of those, or None if it has none."""
    ink = dark * (dark > threshold)
    ruling = find_ruling(dark)
    if ruling is not None and np.count_nonzero(ruling.down) > 0.6 * np.count_nonzero(ruling.across):
        cover: Cover | None = ruling  # on squared paper, every stroke would seem to close a cell
    else:
        known = Cover.union(ruling, find_frames(ink))
        cover = Cover.union(known, _find_printed_lines(ink, known))
    if cover is None:
        return dark, None
    printed, rest = np.maximum(cover.across, cover.down), _erased(dark, ink, cover)
    return np.zeros_like(dark) if _is_only_fringe(rest, printed) else rest, printed


def _is_only_fringe(rest: np.ndarray, printed: np.ndarray) -> bool:
    """Whether the darkest of what is left lies along the printed lines, and is no darker than they were."""
    darkest = peak(rest)
    beside = dilate(printed, 4)[rest > 0.6 * darkest]
    return beside.size == 0 or bool(np.mean(beside >= 0.8 * darkest) > 0.7)


def _find_printed_lines(ink: np.ndarray, known: Cover | None) -> Cover | None:
    """`known` is what else has been found to be printed."""
    level = find_lines(ink, 12)
    if not (level.slender.any() or (ink[0].any() and ink[-1].any())):
        return None
    turned = np.ascontiguousarray(ink.T)
    upright = find_lines(turned, 5)
    rules, posts = _choose_printed(ink, turned, level, upright, known)
    if not (rules.any() or posts.any()):
        return None
    level, upright = level.only(rules), upright.only(posts)
    if len(level.start):
        # A 1 that spans a cell, or lies along a line, still shows by being darker than the ruling.
        ruling = np.where(upright.length < level.length.max() / 4, np.quantile(level.darkness, 0.75), 255)
        upright = upright._replace(darkness=np.minimum(upright.darkness, ruling))
    across = np.maximum(line_cover(ink, level), _corner_cover(ink, level, upright))
    thickness = int(np.median(np.concatenate([level.thickness, upright.thickness])))
    return Cover(across, np.ascontiguousarray(line_cover(turned, upright).T), thickness)


def _erased(dark: np.ndarray, ink: np.ndarray, cover: Cover) -> np.ndarray:
    """The page without what is printed, but with the strokes that cross it."""
    across, down, thickness = cover
    printed = np.maximum(across, down)
    covered = printed > 0
    written = _without_crumbs(ink * ~covered, covered, thickness)
    # Writing shows where it is darker than the line, and is assumed where it comes from both sides.
    darker = dark > np.minimum(dilate(printed, 1) * np.float32(1.25) + 16, 255)
    darker &= ~((across > 0) & (down > 0)) | (dilate(written, thickness + 1) > 0)
    written = np.maximum(written, dark * (covered & darker))
    bridges = closing(written, thickness // 2 + 2)
    touching = dilate(written, 1)
    kept = np.maximum(written, np.minimum(dark, np.maximum(bridges, touching)))
    # A line's faint fringe goes too, or it would be the darkest thing left on an empty form.
    fringe = dilate(covered.view(np.uint8), 2) > dilate(written, 2)
    return np.where(covered | fringe | (ink > 0), kept, dark)


def is_ruled_upright(mark: Mark) -> bool:
    """Whether a mark is as straight and upright as a printed line, or the edge of a tint."""
    if mark.height < 3 * mark.width or mark.area > mark.height**2 / 4:
        return False
    ys = np.arange(mark.height)
    middles = (mark.ink > 0) @ np.arange(mark.width) / np.count_nonzero(mark.ink, axis=1).clip(1)
    slope, start = np.polyfit(ys, middles, 1)
    return bool(abs(slope) < 0.07 and np.median(abs(start + slope * ys - middles)) < 0.4)


def _choose_printed(
    ink: np.ndarray, turned: np.ndarray, level: Lines, upright: Lines, known: Cover | None
) -> tuple[np.ndarray, np.ndarray]:
    """Mark the level lines and the upright lines that are printed. `turned` is the ink, transposed."""
    height, width = ink.shape
    x, y, meet = crossings(level, upright)
    corners = meet & level.slender[:, None] & upright.slender
    across = level.slender & (level.length >= 0.9 * width)
    rules = across & ((width >= 1.2 * height) | (across.sum() >= 3))
    rules, posts = _lattice(corners, x, y, rules)
    for rule in np.flatnonzero(level.slender & (meet.sum(axis=1) >= 2)):
        if len(teeth := _teeth(ink, level.only(rule), upright, x[rule], y[rule], np.flatnonzero(meet[rule]))):
            rules[rule] = posts[teeth] = True

    # The rest are judged by the size of the writing.
    down = upright.slender & (upright.length >= 0.95 * height) & (meet & across[:, None]).any(axis=0)
    stripes = (upright.length >= 0.97 * height) & (upright.length >= 2 * SLENDER * upright.thickness)
    if stripes.any() and len(np.unique(upright.first[stripes] // _SMALLEST_CELL)) >= 3:
        posts |= stripes
    upright_cover = line_cover(turned, upright.only(posts | down)).T
    if known is not None:
        upright_cover = upright_cover | known.across | known.down
    size = _height_without(ink, upright_cover | line_cover(ink, level.only(rules | level.slender)))
    # A line within the picture may be a character's own bar, without which that would seem lower.
    whole = max(size, _height_without(ink, upright_cover | line_cover(ink, level.only(rules | across))))
    rules |= across & (level.length >= 1.2 * size)
    is_long = level.length >= 1.8 * min(whole, 1.6 * size)
    rules |= is_long & (level.length >= 1.5 * SLENDER * level.thickness)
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


def _corner_cover(ink: np.ndarray, level: Lines, upright: Lines) -> np.ndarray:
    """The cover of the arcs that join the sides of a rounded box."""
    x, y, meet = crossings(level, upright)
    ends_x = x.clip(level.start[:, None], level.end[:, None])
    ends_y = y.clip(upright.start, upright.end)
    shorter, longer = np.sort([abs(ends_x - x), abs(ends_y - y)], axis=0)
    cover = np.zeros_like(ink)
    for at in zip(*np.nonzero(meet & (shorter >= 1) & (longer <= 2 * shorter + 3)), strict=True):
        reach = level.thickness[at[0]] + 1
        rows, columns = (
            slice(max(int(min(a[at], b[at]) - reach), 0), int(max(a[at], b[at]) + reach))
            for a, b in ((y, ends_y), (x, ends_x))
        )
        # Two lines that fade before they would cross have no arc, and what lies there is writing.
        if 0.2 * reach * longer[at] < np.count_nonzero(ink[rows, columns]) and longer[at] < 8 * reach:
            cover[rows, columns] = level.darkness[at[0]]
    return cover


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
    if len(low := _dividers(rule, upright.length[free], x[free], upright.length[met].max(initial=0))):
        return free[low]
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


def _dividers(rule: Lines, lengths: np.ndarray, x: np.ndarray, tallest: float) -> np.ndarray:
    """The indices of the low lines on a rule, as within a box, if they part it into equal cells."""
    low = np.flatnonzero(
        (lengths < 0.6 * tallest) & (x > rule.start + _SMALLEST_CELL) & (x < rule.end - _SMALLEST_CELL)
    )
    cells = np.diff(np.sort([rule.start, *x[low], rule.end]))
    return low if np.ptp(cells) <= 2 * rule.thickness + 0.03 * cells.max() else low[:0]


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


def _without_crumbs(ink: np.ndarray, covered: np.ndarray, thickness: int) -> np.ndarray:
    """Drop the slivers and corners that erased lines leave behind."""
    labels, boxes = components(ink)
    inked = np.flatnonzero(ink)
    owners = labels.ravel()[inked]
    beside = dilate(covered.view(np.uint8), 2 + thickness // 3).ravel()[inked]
    apart = ink * (dilate(covered.view(np.uint8), 1) == 0)
    crumbs = np.bincount(owners, beside, len(boxes) + 1)[1:] >= 0.8 * boxes[:, 4]
    # A point that sits on a line is no crumb, and nor is the foot of a character that reaches through it.
    height, width = boxes[:, 2] - boxes[:, 0], boxes[:, 3] - boxes[:, 1]
    crumbs &= (
        (np.minimum(height, width) < 2)
        | (np.maximum(height, width) > 3 * np.minimum(height, width))
        | (boxes[:, 4] < 6)
    )
    rest = ink.copy()
    rest.ravel()[inked[crumbs[owners - 1]]] = 0
    feet = (dilate(rest, thickness + 4) > 0) & (dilate(apart, 1) > 0)
    return np.where(feet, ink, rest)
