# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
"""Tells ink from paper, whichever is darker and however the light falls."""

import numpy as np

from libc.stdlib cimport abs
from libc.string cimport memset

from mlpcore.images.pixels cimport clip_byte, spread, spread_room, u8

cdef enum:
    FAINTEST_INK = 20  # grey levels from the paper; JPEG blocks and paper grain stay below
    GRAIN = 6  # a step between neighbours that is not yet an edge
    NOISIEST = 40  # larger steps everywhere are a pattern, such as a tiny bitmap
    LONGEST = 2048  # keeps every sum over an image within an int


def lift_ink(const u8[:, :, ::1] images, int radius):
    """Give how far each pixel is from the paper around it. No stroke is wider than `radius`."""
    cdef int height = images.shape[1], width = images.shape[2]
    if not (0 < radius <= LONGEST and 0 < height <= LONGEST and 0 < width <= LONGEST):
        raise ValueError(f"the radius and the sides of the images must be from 1 to {LONGEST}")
    result = np.empty((images.shape[0], height, width), np.uint8)
    cdef u8[:, :, ::1] out = result
    cdef u8[::1] scratch = np.empty(2 * height * width + spread_room(height, width, radius), np.uint8)
    cdef Py_ssize_t i
    with nogil:
        for i in range(images.shape[0]):
            subtract_paper(&images[i, 0, 0], &out[i, 0, 0], height, width, radius, &scratch[0])
    return result


def clean_ink(u8[:, :, ::1] ink, const u8[:, :, ::1] images, bint clear_border):
    """In place, make the paper 0 and the ink 255. Where there is only grain or noise, all becomes 0.

    With `clear_border`, ink must be stronger than what crosses the picture's border.
    """
    cdef int height = ink.shape[1], width = ink.shape[2], faintest
    cdef Py_ssize_t i
    if np.shape(ink) != np.shape(images) or not (0 < height <= LONGEST and 0 < width <= LONGEST):
        raise ValueError("the ink must be what lift_ink gave for these images")
    with nogil:
        for i in range(ink.shape[0]):
            faintest = FAINTEST_INK + 4 * measure_noise(&images[i, 0, 0], height * width)
            stretch_ink(&ink[i, 0, 0], height, width, faintest, clear_border)


cdef void subtract_paper(
    const u8* image, u8* ink, int height, int width, int radius, u8* scratch
) noexcept nogil:
    """Erase dark strokes to get one guess at the paper, and light strokes to get another."""
    cdef int i, n = height * width
    cdef u8* light = scratch
    cdef u8* dark = scratch + n
    spread(image, light, height, width, radius, 0, scratch + 2 * n)
    spread(light, light, height, width, radius, 255, scratch + 2 * n)
    spread(image, dark, height, width, radius, 255, scratch + 2 * n)
    spread(dark, dark, height, width, radius, 0, scratch + 2 * n)
    cdef const u8* paper = light if favour_light(image, light, dark, height, width) >= 0 else dark
    for i in range(n):
        ink[i] = abs(image[i] - paper[i])


cdef double favour_light(
    const u8* image, const u8* light, const u8* dark, int height, int width
) noexcept nogil:
    """Weigh the two guesses. A picture's negative gets exactly the opposite score.

    The right guess is the smooth one: the wrong one keeps the character's outline. Where the character
    fills the picture both are smooth; then ink is what there is less of, and the corners are paper.
    """
    cdef int i, corner, n = height * width, dark_ink = 0, light_ink = 0, corners = 0
    for i in range(n):
        dark_ink += light[i] - image[i]
        light_ink += image[i] - dark[i]
    for corner in range(4):
        i = corner % 2 * (width - 1) + corner // 2 * (n - width)
        corners += 2 * image[i] - dark[i] - light[i]
    cdef double on_light = roughness(light, height, width), on_dark = roughness(dark, height, width)
    cdef double smoother = (on_dark - on_light) / (on_dark + on_light + roughness(image, height, width) + 1)
    cdef double rarer = (light_ink - dark_ink) / (light_ink + dark_ink + 1.0)
    cdef double contested = min(min(light_ink, dark_ink) / (16.0 * n), 1.0)
    return smoother + 0.3 * contested * (rarer + corners / (4 * 255.0))


cdef double roughness(const u8* image, int height, int width) noexcept nogil:
    """The sum of the squared steps between neighbours, which edges dominate and uneven light does not."""
    cdef int y
    cdef double total = 0
    for y in range(height):
        total += squared_steps(image + y * width, 1, width - 1)
    for y in range(height - 1):
        total += squared_steps(image + y * width, width, width)
    return total


cdef inline int squared_steps(const u8* row, Py_ssize_t apart, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    cdef short step
    cdef int total = 0
    for i in range(n):
        step = max(row[i], row[i + apart]) - min(row[i], row[i + apart])
        step = max(<short>(step - GRAIN), <short>0)
        total += step * step
    return total


cdef int measure_noise(const u8* image, int n) noexcept nogil:
    """The standard deviation of the pixels' noise, from a sample of the smaller steps between neighbours."""
    cdef int counts[256]
    cdef int i = 0, n_steps = 0
    memset(counts, 0, sizeof(counts))
    while i < n - 1:
        counts[abs(image[i + 1] - image[i])] += 1
        i, n_steps = i + 1 + n // 1500 * 2, n_steps + 1
    return min(level_below(counts, 0.35 * n_steps) * 8 // 5, NOISIEST)


cdef void stretch_ink(u8* ink, int height, int width, int faintest, bint clear_border) noexcept nogil:
    """Send the paper's grain to 0 and the usual strength of the ink to 255."""
    cdef int i, n = height * width
    cdef int counts[256]
    cdef u8 table[256]
    memset(counts, 0, sizeof(counts))
    for i in range(n):
        counts[ink[i]] += 1
    cdef int cleanest = level_below(counts, 0.08 * n), paper = level_below(counts, 0.35 * n)
    if cleanest < GRAIN and paper > 3 * GRAIN:  # cropped so tightly that most of the picture is ink
        paper = cleanest
    cdef int noise = paper - cleanest  # one standard deviation, were it normal
    cdef int peak = find_peak(ink, height, width, paper)
    cdef int crossing = border_level(ink, height, width) if clear_border else 0
    if peak < max(paper + faintest, crossing + FAINTEST_INK) or not has_edge(ink, height, width):
        memset(ink, 0, n)
        return
    cdef float usual = mean_between(counts, max(paper + (peak - paper) * 2 // 5, crossing + 1), peak)
    cdef float low = paper + max(0.3 * (usual - paper), min(3.0 * noise, 0.6 * (usual - paper)))
    low = max(low, crossing + 0.15 * (usual - crossing))
    for i in range(256):
        table[i] = clip_byte(255 * (i - low) / (usual - low))
    for i in range(n):
        ink[i] = table[ink[i]]


cdef int find_peak(const u8* ink, int height, int width, int paper) noexcept nogil:
    """The strongest ink in the middle, where no desk or frame is; failing that, anywhere."""
    cdef int x, y
    cdef u8 middle = 0, anywhere = 0
    for x in range(height * width):
        anywhere = max(anywhere, ink[x])
    for y in range(height * 3 // 10, height - height * 3 // 10):
        for x in range(width * 3 // 10, width - width * 3 // 10):
            middle = max(middle, ink[y * width + x])
    return middle if middle - paper >= max(2 * FAINTEST_INK, (anywhere - paper) * 2 // 5) else anywhere


cdef int border_level(const u8* ink, int height, int width) noexcept nogil:
    """The strength of what reaches two of the four borders, as a ruled line does."""
    cdef int i
    cdef u8 top = 0, bottom = 0, left = 0, right = 0
    for i in range(width):
        top, bottom = max(top, ink[i]), max(bottom, ink[(height - 1) * width + i])
    for i in range(height):
        left, right = max(left, ink[i * width]), max(right, ink[(i + 1) * width - 1])
    return max(min(top, bottom), min(left, right), min(max(top, bottom), max(left, right)))


cdef bint has_edge(const u8* ink, int height, int width) noexcept nogil:
    """Ink changes quickly over a short way; what is left of uneven light does not."""
    cdef int i, y, way = 1 + max(height, width) // 64
    for y in range(height):
        for i in range(y * width, (y + 1) * width - way):
            if 4 * abs(ink[i] - ink[i + way]) >= 3 * FAINTEST_INK:
                return True
    for i in range((height - way) * width):
        if 4 * abs(ink[i] - ink[i + way * width]) >= 3 * FAINTEST_INK:
            return True
    return False


cdef int level_below(const int* counts, double wanted) noexcept nogil:
    cdef int level = 0, seen = counts[0]
    while seen < wanted and level < 255:
        level += 1
        seen += counts[level]
    return level


cdef float mean_between(const int* counts, int first, int last) noexcept nogil:
    cdef int level
    cdef double total = 0, n = 0
    for level in range(first, last + 1):
        total += <double>level * counts[level]
        n += counts[level]
    return total / n
