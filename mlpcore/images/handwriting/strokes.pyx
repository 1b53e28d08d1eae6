# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
"""Redraws a character in a 28x28 box: even strokes, upright, one size, centred by mass."""

import numpy as np

from libc.math cimport ceilf, fabsf, sqrtf
from libc.string cimport memset

from mlpcore.images.pixels cimport Box, clip_byte, spread, u8

cdef enum:
    SIDE = 28
    SPAN = 40  # strokes are evened out on a canvas where the character is this long
    CANVAS = 52
    AREA = CANVAS * CANVAS
    # Chosen on digits held out of MNIST's training set.
    STROKE = 5  # the width that strokes are given, in pixels of the canvas
    BOX = 20  # the character's size in the result, taken as 3.5 standard deviations of its ink


cdef struct Pose:  # where the character lies on the canvas
    float x, y, slant, width, height


def fit_to_box(const u8[:, :, ::1] ink, const int[:, ::1] boxes):
    """Give (n, 28, 28) images of the ink in each (top, left, bottom, right). An empty box gives zeros."""
    if boxes.shape[0] != ink.shape[0] or boxes.shape[1] != 4:
        raise ValueError("each image needs one box")
    result = np.zeros((ink.shape[0], SIDE, SIDE), np.uint8)
    cdef u8[:, :, ::1] out = result
    cdef u8 canvas[AREA]
    cdef Box box
    cdef Py_ssize_t i
    with nogil:
        for i in range(ink.shape[0]):
            box = (<const Box*>&boxes[i, 0])[0]
            if 0 <= box.top < box.bottom <= ink.shape[1] and 0 <= box.left < box.right <= ink.shape[2]:
                copy_to_canvas(&ink[i, 0, 0], ink.shape[2], box, canvas)
                even_strength(canvas)
                even_width(canvas)
                place(canvas, measure_pose(canvas), &out[i, 0, 0])
    return result


cdef void copy_to_canvas(const u8* ink, int stride, Box box, u8* canvas) noexcept nogil:
    """Resample with a tent as wide as the larger of the two pixels, along the rows and then down."""
    cdef int width = box.right - box.left, height = box.bottom - box.top
    cdef float step = max(width, height) / <float>SPAN, reach = max(step, <float>1), rows = reach / step
    cdef float sharpen = max(<float>0.5 / step, <float>1)  # a tiny bitmap would come out as a blur
    cdef float resampled[AREA]
    cdef float line[CANVAS]
    cdef float centre, weight
    cdef int x, y, at
    memset(resampled, 0, sizeof(resampled))
    cdef const u8* row
    for y in range(height):
        row = ink + (box.top + y) * stride + box.left
        for x in range(CANVAS):
            centre = (x - (CANVAS - 1) / <float>2) * step + (width - 1) / <float>2
            line[x] = 0
            for at in range(max(<int>(centre - reach + 1), 0), min(<int>(centre + reach + 1), width)):
                line[x] += row[at] * (reach - fabsf(at - centre))
        centre = (y - (height - 1) / <float>2) / step + (CANVAS - 1) / <float>2
        for at in range(max(<int>(centre - rows + 1), 0), min(<int>(centre + rows + 1), CANVAS)):
            weight = (reach - fabsf(at - centre) * step) / (reach * reach * reach * reach)
            for x in range(CANVAS):
                resampled[at * CANVAS + x] += weight * line[x]
    for at in range(AREA):
        canvas[at] = clip_byte((resampled[at] - 96) * sharpen + 96)


cdef void even_strength(u8* canvas) noexcept nogil:
    """Bring hairlines and grainy strokes, which shrinking has made faint, up to full strength."""
    cdef u8 nearby[AREA]
    cdef u8 scratch[3 * AREA]
    cdef u8 peak = 0
    cdef int i
    spread(canvas, nearby, CANVAS, CANVAS, 2, 0, scratch)
    for i in range(AREA):
        peak = max(peak, canvas[i])
    cdef u8 floor = peak * 2 // 5 + 1
    for i in range(AREA):
        canvas[i] = <u8><int>(canvas[i] * <float>255 / max(nearby[i], floor))


cdef void even_width(u8* canvas) noexcept nogil:
    """Grow or thin the strokes, a pixel on each side at a time, with a part of a pixel to finish."""
    cdef float change = (<float>STROKE - stroke_width(canvas)) / 2
    cdef u8 changed[AREA]
    cdef u8 regrown[AREA]
    cdef int i, turn, share
    for turn in range(min(<int>ceilf(fabsf(change)), 4)):
        if change > 0:
            grow(canvas, changed, turn % 2, 0)
        else:
            grow(canvas, changed, turn % 2, 255)
            grow(changed, regrown, True, 0)
            for i in range(AREA):  # what thinning would wipe out stays
                changed[i] = max(changed[i], <u8>(canvas[i] - min(canvas[i], regrown[i])))
        share = <int>(256 * min(fabsf(change) - turn, <float>1))
        for i in range(AREA):
            canvas[i] = (canvas[i] * (256 - share) + changed[i] * share) >> 8


cdef void grow(const u8* a, u8* out, bint corners, u8 flip) noexcept nogil:
    """The maximum of 5 or 9 neighbours, or their minimum if `flip` is 255. Taking turns rounds the pen."""
    cdef u8 along[AREA]
    cdef u8 flipped[AREA]
    cdef const u8* beside = &along[0] if corners else &flipped[0]
    cdef int i
    for i in range(AREA):
        flipped[i] = along[i] = a[i] ^ flip
    for i in range(1, AREA - 1):
        along[i] = max(flipped[i - 1], flipped[i], flipped[i + 1])
    memset(out, 0, AREA)
    for i in range(CANVAS, AREA - CANVAS):
        out[i] = max(beside[i - CANVAS], along[i], beside[i + CANVAS]) ^ flip


cdef float stroke_width(const u8* canvas) noexcept nogil:
    """Twice the area over the length of the outline."""
    cdef int i, across, down, area = 0
    cdef float outline = 1
    for i in range(AREA - CANVAS - 1):
        area += canvas[i]
        across, down = canvas[i + CANVAS + 1] - canvas[i], canvas[i + CANVAS] - canvas[i + 1]
        if across | down:
            outline += sqrtf((across * across + down * down) / <float>2)
    return 2 * area / outline


cdef Pose measure_pose(const u8* canvas) noexcept nogil:
    """The centre of mass, the slant, and the size once upright."""
    cdef double mass = 1e-9, sx = 0, sy = 0, sxx = 0, sxy = 0, syy = 0
    cdef int x, y, row, row_x, row_xx
    for y in range(CANVAS):
        row = row_x = row_xx = 0
        for x in range(CANVAS):
            row += canvas[y * CANVAS + x]
            row_x += canvas[y * CANVAS + x] * x
            row_xx += canvas[y * CANVAS + x] * x * x
        mass, sx, sy = mass + row, sx + row_x, sy + row * y
        sxx, sxy, syy = sxx + row_xx, sxy + row_x * y, syy + row * y * y
    cdef Pose pose
    pose.x, pose.y = sx / mass, sy / mass
    sxx, sxy, syy = sxx / mass - pose.x * pose.x, sxy / mass - pose.x * pose.y, syy / mass - pose.y * pose.y
    pose.slant = min(max(sxy / (syy + 1), -1.0), 1.0)
    pose.width = 3.5 * sqrtf(max(sxx - 2 * pose.slant * sxy + pose.slant * pose.slant * syy, 1.0))
    pose.height = 3.5 * sqrtf(max(syy, 1.0))
    return pose


cdef void place(const u8* canvas, Pose pose, u8* out) noexcept nogil:
    """The longer side fills the box. The shorter is stretched half way to it, so a 1 stays narrow."""
    cdef float longer = max(pose.width, pose.height)
    cdef float step_x = sqrtf(longer * pose.width) / <float>BOX
    cdef float step_y = sqrtf(longer * pose.height) / <float>BOX
    cdef float u, v, level, middle = (SIDE - 1) / <float>2
    cdef int x, y, at
    cdef float line[CANVAS]
    for y in range(SIDE):
        v = pose.y + (y - middle) * step_y
        if not 0 <= v < CANVAS - 1:
            continue
        at = <int>v
        for x in range(CANVAS):
            line[x] = canvas[at * CANVAS + x] * (at + 1 - v) + canvas[(at + 1) * CANVAS + x] * (v - at)
        for x in range(SIDE):
            u = pose.x + (x - middle) * step_x + (v - pose.y) * pose.slant
            if 0 <= u < CANVAS - 1:
                at = <int>u
                level = line[at] * (at + 1 - u) + line[at + 1] * (u - at)
                # Cutting off the faint fringe leaves more zeros for the network to skip.
                out[y * SIDE + x] = clip_byte((level - 24) * <float>1.15)
