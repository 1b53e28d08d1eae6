# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
"""The loops of attribution.py that NumPy could do only by gathering a row of weights for each entry.

`data`, `indices` and `indptr` are compressed sparse rows, and are trusted to fit the other arrays.
"""

from libc.stdint cimport int32_t, int64_t

import numpy

cpdef enum:
    TILE = 16  # units whose sums stay in registers
    PARTS = 4  # floats in the narrowest vector

cdef float least_change = 1e-5  # below this, a slope would be float32's rounding
LEAST_CHANGE = least_change


def product(const float[::1] data, const int32_t[::1] indices, const int64_t[::1] indptr, const float[:, ::1] weights):
    """The rows times `weights`, (rows, units)."""
    cdef Py_ssize_t n_units = weights.shape[1], row, entry, first, j
    result = numpy.zeros((indptr.shape[0] - 1, n_units), numpy.float32)
    cdef float[:, ::1] sums = result
    cdef float tile[TILE]
    with nogil:
        for row in range(sums.shape[0]):
            for first from 0 <= first <= n_units - TILE by TILE:
                for j in range(TILE):
                    tile[j] = 0
                for entry in range(indptr[row], indptr[row + 1]):
                    add_scaled(tile, data[entry], &weights[indices[entry], first])
                for j in range(TILE):
                    sums[row, first + j] = tile[j]
            for j in range(n_units - n_units % TILE, n_units):
                tile[0] = 0
                for entry in range(indptr[row], indptr[row + 1]):
                    tile[0] += data[entry] * weights[indices[entry], j]
                sums[row, j] = tile[0]
    return result


def rescale(
    float[:, ::1] slopes, const float[:, ::1] sums, const float[:, ::1] outputs,
    const float[:, ::1] start_sums, const float[:, ::1] start_outputs,
):
    """Multiply by each unit's rise over its run from the start. Each row of `sums` has n rows of `slopes`."""
    cdef Py_ssize_t n = slopes.shape[0] // sums.shape[0], row, j
    cdef const float* z
    cdef const float* a
    cdef float run, floor = least_change * least_change
    with nogil:
        for row in range(slopes.shape[0]):
            z, a = &sums[row // n, 0], &outputs[row // n, 0]
            for j in range(slopes.shape[1]):  # the floor fades a short run's slope out, without a branch
                run = z[j] - start_sums[0, j]
                slopes[row, j] *= (a[j] - start_outputs[0, j]) * run / (run * run + floor)


def add_effects(
    const float[::1] data, const int32_t[::1] indices, const int64_t[::1] indptr, const float[:, ::1] weights,
    const float[:, ::1] slopes, const int32_t[::1] owners, float[:, :, ::1] effects,
):
    """Add each entry's part in the units' sums, times their `slopes`, (rows * n, units), to its owner's effect.

    `effects` is (rows * n, columns, PARTS). The caller adds the parts up, so that these loops need no reduction.
    """
    cdef Py_ssize_t n = slopes.shape[0] // (indptr.shape[0] - 1), n_units = weights.shape[1], row, entry, first, j
    cdef float tile[TILE]
    cdef float* effect
    with nogil:
        for row in range(slopes.shape[0]):
            for first from 0 <= first <= n_units - TILE by TILE:
                for j in range(TILE):
                    tile[j] = slopes[row, first + j]
                for entry in range(indptr[row // n], indptr[row // n + 1]):
                    effect = &effects[row, owners[indices[entry]], 0]
                    add_products(effect, data[entry], tile, &weights[indices[entry], first])
            for j in range(n_units - n_units % TILE, n_units):
                for entry in range(indptr[row // n], indptr[row // n + 1]):
                    effects[row, owners[indices[entry]], 0] += data[entry] * slopes[row, j] * weights[indices[entry], j]


cdef inline void add_scaled(float* tile, float factor, const float* values) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(TILE):
        tile[j] += factor * values[j]


cdef inline void add_products(float* parts, float factor, const float* a, const float* b) noexcept nogil:
    """All is read before any is written, so the compiler need not fear that `parts` overlaps the others."""
    cdef float sums[PARTS]
    cdef Py_ssize_t j
    for j in range(PARTS):
        sums[j] = parts[j] + factor * (
            (a[j] * b[j] + a[j + 4] * b[j + 4]) + (a[j + 8] * b[j + 8] + a[j + 12] * b[j + 12])
        )
    for j in range(PARTS):
        parts[j] = sums[j]
