# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
"""Keeps the marks that make up the character, and drops specks, frames and the edges of the page."""

import numpy as np

from libc.stdlib cimport abs
from libc.string cimport memset

from mlpcore.images.pixels cimport Box, spread, spread_room, u8


cdef struct Mark:  # a connected piece of ink
    Box box
    int first, last  # its pixels, as a range of the queue
    float ink  # in fully inked pixels
    float outline  # the length of its edge, counting for less near the picture's border
    bint kept


def keep_character(u8[:, :, ::1] ink):
    """Erase all but the character, in place. Give its (top, left, bottom, right), or zeros if none."""
    cdef int height = ink.shape[1], width = ink.shape[2], n = height * width, n_marks
    cdef int bridge = min(max(height, width) // 56, 2)  # gaps in a grainy stroke that do not break it
    boxes = np.zeros((ink.shape[0], 4), np.intc)
    cdef int[:, ::1] out = boxes
    cdef u8[::1] unvisited = np.empty(n + spread_room(height, width, bridge), np.uint8)
    cdef int[::1] queue = np.empty(n, np.intc)
    cdef u8[::1] room = np.empty((height + 1) // 2 * ((width + 1) // 2) * sizeof(Mark), np.uint8)
    cdef Mark* marks = <Mark*>&room[0]
    cdef Py_ssize_t i
    with nogil:
        for i in range(ink.shape[0] if n else 0):
            if bridge:
                drop_lone_pixels(&ink[i, 0, 0], height, width)
            spread(&ink[i, 0, 0], &unvisited[0], height, width, bridge, 0, &unvisited[n])
            n_marks = find_marks(&ink[i, 0, 0], &unvisited[0], height, width, &queue[0], marks)
            if n_marks:
                (<Box*>&out[i, 0])[0] = choose_marks(marks, n_marks, height, width)
                erase_others(&ink[i, 0, 0], marks, n_marks, &queue[0])
    return boxes


cdef void drop_lone_pixels(u8* ink, int height, int width) noexcept nogil:
    cdef int i
    cdef const u8* above
    cdef const u8* below
    for i in range(width + 1, (height - 1) * width - 1):
        if ink[i] and not (ink[i - 1] | ink[i + 1]):
            above, below = ink + i - width - 1, ink + i + width - 1
            if not (above[0] | above[1] | above[2] | below[0] | below[1] | below[2]):
                ink[i] = 0


cdef int find_marks(
    const u8* ink, u8* unvisited, int height, int width, int* queue, Mark* marks
) noexcept nogil:
    """Flood each mark in turn. Afterwards `queue` lists the pixels of all of them, mark by mark."""
    cdef int start, x, y, row, column, head = 0, tail = 0, n_marks = 0
    cdef Mark* mark
    for start in range(height * width):
        if not unvisited[start]:
            continue
        mark = marks + n_marks
        n_marks += 1
        memset(mark, 0, sizeof(Mark))
        mark.box, mark.first = Box(height, width, 0, 0), head
        unvisited[start], queue[tail] = 0, start
        tail += 1
        while head < tail:
            y, x = queue[head] // width, queue[head] % width
            head += 1
            add_pixel(mark, ink, y, x, height, width)
            for row in range(max(y - 1, 0), min(y + 2, height)):
                for column in range(row * width + max(x - 1, 0), row * width + min(x + 2, width)):
                    if unvisited[column]:
                        unvisited[column], queue[tail] = 0, column
                        tail += 1
        mark.last = tail
    return n_marks


cdef inline void add_pixel(Mark* mark, const u8* ink, int y, int x, int height, int width) noexcept nogil:
    cdef const u8* here = ink + y * width + x
    if not here[0]:
        return
    cdef float inwards = min(min(x, width - 1 - x) / <float>width, min(y, height - 1 - y) / <float>height)
    cdef int across = abs(here[1 if x + 1 < width else 0] - here[-1 if x else 0])
    cdef int down = abs(here[width if y + 1 < height else 0] - here[-width if y else 0])
    mark.box = enclose(mark.box, Box(y, x, y + 1, x + 1))
    mark.ink += here[0] / <float>255
    mark.outline += (across + down + 8) * min(inwards + <float>0.02, <float>0.25)


cdef Box choose_marks(Mark* marks, int n_marks, int height, int width) noexcept nogil:
    """Start from the mark with the most outline, and take in those near it that are more than specks."""
    cdef int i, main = 0, _round
    for i in range(n_marks):
        if prominence(&marks[i], height, width) > prominence(&marks[main], height, width):
            main = i
    marks[main].kept = True
    cdef Box box = marks[main].box
    cdef float ink = marks[main].ink
    cdef bint cropped = borders_touched(box, height, width) > 0
    for _round in range(4):  # a chain of fragments joins link by link
        for i in range(n_marks):
            if marks[i].kept or (borders_touched(marks[i].box, height, width) and not cropped):
                continue
            if belongs(&marks[i], box, ink):
                marks[i].kept = True
                box = enclose(box, marks[i].box)
                ink += marks[i].ink
    return box


cdef inline float prominence(const Mark* mark, int height, int width) noexcept nogil:
    """What runs from border to border is more likely a ruled line, a shadow or a frame."""
    return mark.outline * (0.15 if borders_touched(mark.box, height, width) > 1 else 1)


cdef bint belongs(const Mark* mark, Box box, float ink) noexcept nogil:
    """The further away a mark is, the larger it must be. One that surrounds the character is a frame."""
    cdef Box other = mark.box
    cdef int size = max(box.bottom - box.top, box.right - box.left)
    cdef int gap_down = max(other.top - box.bottom, box.top - other.bottom)
    cdef int gap = max(gap_down, other.left - box.right, box.left - other.right, 0)
    cdef int margin_down = min(box.top - other.top, other.bottom - box.bottom)
    if min(margin_down, box.left - other.left, other.right - box.right) > 0:
        return False
    return gap <= 0.6 * size and mark.ink >= ink * (0.035 + 0.5 * gap / size)


cdef inline int borders_touched(Box box, int height, int width) noexcept nogil:
    return (box.top == 0) + (box.left == 0) + (box.bottom == height) + (box.right == width)


cdef inline Box enclose(Box a, Box b) noexcept nogil:
    return Box(min(a.top, b.top), min(a.left, b.left), max(a.bottom, b.bottom), max(a.right, b.right))


cdef void erase_others(u8* ink, const Mark* marks, int n_marks, const int* queue) noexcept nogil:
    cdef int i, at
    for i in range(n_marks):
        if not marks[i].kept:
            for at in range(marks[i].first, marks[i].last):
                ink[queue[at]] = 0
