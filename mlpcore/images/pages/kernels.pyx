# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
"""The loops over a page's pixels: morphology, connected components, straight runs and seams."""

import numpy as np

from libc.math cimport floor
from libc.string cimport memset

from mlpcore.images.pixels cimport spread, spread_room, u8

cdef enum:
    THICKEST = 63  # a line is measured to this many pixels across


def dilate(const u8[:, ::1] image, int radius):
    """Give each pixel the maximum of the square around it."""
    cdef int height = image.shape[0], width = image.shape[1]
    if radius < 0 or not 0 < spread_room(height, width, radius) < 2**31 or height * width == 0:
        raise ValueError("the image or the radius is out of range")
    result = np.empty((height, width), np.uint8)
    cdef u8[:, ::1] out = result
    cdef u8[::1] scratch = np.empty(spread_room(height, width, radius), np.uint8)
    with nogil:
        spread(&image[0, 0], &out[0, 0], height, width, radius, 0, &scratch[0])
    return result


def closing(image, int radius):
    """Fill the low places that are narrower than the square."""
    return ~dilate(~dilate(image, radius), radius)


def opening(image, int radius):
    """Erase the high places that are narrower than the square."""
    return dilate(~dilate(~image, radius), radius)


def components(const u8[:, ::1] mask):
    """Number the 8-connected components from 1. Also give each one's (top, left, bottom, right, area)."""
    cdef int height = mask.shape[0], width = mask.shape[1], n = 0, x, y, row, column, head, tail
    cdef int first_x, first_y
    numbers = np.zeros((height, width), np.intc)
    found = np.empty(((height + 1) // 2 * ((width + 1) // 2), 5), np.intc)
    cdef int[:, ::1] labels = numbers, boxes = found
    cdef int[::1] queue = np.empty(height * width, np.intc)
    cdef int* box
    with nogil:
        for first_y in range(height):
            for first_x in range(width):
                if not mask[first_y, first_x] or labels[first_y, first_x]:
                    continue
                box = &boxes[n, 0]
                n += 1
                box[0], box[1], box[2], box[3] = first_y, first_x, 0, 0
                labels[first_y, first_x], queue[0], head, tail = n, first_y * width + first_x, 0, 1
                while head < tail:
                    y, x = queue[head] // width, queue[head] % width
                    head += 1
                    box[1], box[2], box[3] = min(box[1], x), max(box[2], y + 1), max(box[3], x + 1)
                    for row in range(max(y - 1, 0), min(y + 2, height)):
                        for column in range(max(x - 1, 0), min(x + 2, width)):
                            if mask[row, column] and not labels[row, column]:
                                labels[row, column], queue[tail] = n, row * width + column
                                tail += 1
                box[4] = tail
    return numbers, found[:n].copy()


def straight_runs(const u8[:, ::1] mask, const double[::1] slopes, int shortest):
    """Give the unbroken runs from left to right at these slopes, as rows of (left, right, y, y at the end)."""
    cdef int height = mask.shape[0], width = mask.shape[1], n = 0, x, y, end, base
    cdef Py_ssize_t i, k
    cdef Py_ssize_t[::1] inked = np.flatnonzero(np.asarray(mask).view(bool))
    cdef int[::1] rise = np.empty(width, np.intc)
    cdef int[:, ::1] runs = np.empty((inked.shape[0] // max(shortest, 1) + 1, 4), np.intc)
    cdef int[::1] xs = (np.asarray(inked) % width).astype(np.intc)
    cdef int[::1] ys = (np.asarray(inked) // width).astype(np.intc)
    found = []
    for k in range(slopes.shape[0]):
        with nogil:
            n = 0
            for x in range(width):
                rise[x] = <int>floor(slopes[k] * x + 0.5)
            for i in range(inked.shape[0]):
                x, y = xs[i], ys[i]
                base = y - rise[x]
                if x and 0 <= base + rise[x - 1] < height and mask[base + rise[x - 1], x - 1]:
                    continue
                end = x + 1
                while end < width and 0 <= base + rise[end] < height and mask[base + rise[end], end]:
                    end += 1
                if end - x >= shortest:
                    runs[n, 0], runs[n, 1], runs[n, 2], runs[n, 3] = x, end, y, base + rise[end - 1]
                    n += 1
        found.append(np.array(runs[:n]))
    return np.concatenate(found)


def distinct_lines(const u8[:, ::1] ink, const int[:, ::1] runs):
    """Measure the runs in turn, passing over those that earlier ones cover.

    Gives the median (thickness, darkness) of each, or zeros for one that was passed over.
    """
    cdef int height = ink.shape[0], x, y, top, bottom, length, fresh, darkest
    result = np.zeros((runs.shape[0], 2), np.intc)
    cdef int[:, ::1] out = result
    cdef u8[:, ::1] covered = np.zeros((height, ink.shape[1]), np.uint8)
    cdef int thicknesses[256]
    cdef int levels[256]
    cdef Py_ssize_t i
    with nogil:
        for i in range(runs.shape[0]):
            length, fresh = runs[i, 1] - runs[i, 0], 0
            for x in range(runs[i, 0], runs[i, 1]):
                fresh += not covered[y_at(&runs[i, 0], x), x]
            if 4 * fresh < length and fresh < 4:
                continue
            memset(thicknesses, 0, sizeof(thicknesses))
            memset(levels, 0, sizeof(levels))
            for x in range(runs[i, 0], runs[i, 1]):
                top = bottom = y_at(&runs[i, 0], x)
                while top > 0 and ink[top - 1, x] and bottom - top < THICKEST // 2:
                    top -= 1
                while bottom + 1 < height and ink[bottom + 1, x] and bottom - top < THICKEST:
                    bottom += 1
                darkest = 0
                for y in range(top, bottom + 1):
                    darkest = max(darkest, ink[y, x])
                thicknesses[bottom + 1 - top] += 1
                levels[darkest] += 1
            out[i, 0], out[i, 1] = median(thicknesses, length), median(levels, length)
            for x in range(runs[i, 0], runs[i, 1]):
                top = y_at(&runs[i, 0], x)
                for y in range(max(top - out[i, 0], 0), min(top + out[i, 0] + 1, height)):
                    covered[y, x] = 1
    return result


def cover_lines(const u8[:, ::1] ink, const int[:, ::1] lines):
    """Draw each (left, right, y, y at the end, thickness, darkness) over its pixels of ink and its fringe."""
    cdef int height = ink.shape[0], width = ink.shape[1], x, y, middle, thickness, count, total
    cdef float aside
    result = np.zeros((height, width), np.uint8)
    cdef u8[:, ::1] cover = result
    cdef Py_ssize_t i
    with nogil:
        for i in range(lines.shape[0]):
            thickness, aside = lines[i, 4], 0
            for x in range(max(lines[i, 0], 0), min(lines[i, 1], width)):
                middle, count, total = y_at(&lines[i, 0], x), 0, 0
                for y in range(max(middle - thickness - 1, 0), min(middle + thickness + 2, height)):
                    if ink[y, x]:
                        count, total = count + 1, total + y - middle
                if 0 < count <= thickness:  # no writing is here, so the line's own middle shows
                    aside = total / <float>count
                for y in range(max(middle - thickness - 1, 0), min(middle + thickness + 2, height)):
                    if abs(y - middle - aside) <= thickness / 2.0 + 0.75:
                        cover[y, x] = max(cover[y, x], max(lines[i, 5], 1))
    return result


cdef inline int y_at(const int* run, int x) noexcept nogil:
    return <int>(run[2] + (run[3] - run[2]) * <double>(x - run[0]) / max(run[1] - run[0] - 1, 1) + 0.5)


cdef int median(const int* counts, int total) noexcept nogil:
    cdef int value = 0, seen = counts[0]
    while 2 * seen < total:
        value += 1
        seen += counts[value]
    return value


def seams(const u8[:, ::1] ink, float slant, float bend):
    """For each column, the cheapest path from top to bottom that passes it at half height.

    A path pays 1 for each fully inked pixel, and `bend` for each pixel that it strays from the `slant`.
    Gives the costs, (width,), and each path's column in every row, (width, height).
    """
    cdef int height = ink.shape[0], width = ink.shape[1], middle = height // 2, x, y, half, way, row, step
    if height == 0 or width == 0:
        raise ValueError("the image is empty")
    costs, paths = np.zeros(width, np.float32), np.empty((width, height), np.intc)
    cdef float[::1] total = costs
    cdef int[:, ::1] path = paths, came_from = np.empty((height, width), np.intc)
    cdef float[:, ::1] cost = np.empty((height, width), np.float32)
    cdef float best, offer
    with nogil:
        for half in range(2):  # from the top down to the middle, and from the bottom up to it
            way, y = (-1 if half else 1), (height - 1 if half else 0)
            for x in range(width):
                cost[y, x] = ink[y, x] / <float>255
            while y != middle:
                y += way
                for x in range(width):
                    best = 1e30
                    for step in range(max(-1, -x), min(2, width - x)):
                        offer = cost[y - way, x + step] + bend * abs(step + way * slant)
                        offer += abs(step) * min(ink[y, x + step], ink[y - way, x]) / <float>400
                        if offer < best:
                            best, came_from[y, x] = offer, x + step
                    cost[y, x] = best + ink[y, x] / <float>255
            for x in range(width):
                total[x] += cost[middle, x] - half * ink[middle, x] / <float>255
                path[x, middle], row = x, middle
                while 0 <= row - way < height:
                    path[x, row - way] = came_from[row, path[x, row]]
                    row -= way
    return costs, paths
