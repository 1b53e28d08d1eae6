# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
"""Compute the features that features.py defines, straight into rows of a network's inputs."""

from libc.math cimport M_PI, cosf, floor, sinf, sqrtf
from libc.stdint cimport int64_t
from libc.string cimport memset

cpdef enum:
    STANDARDISED, QUANTILE, RAMPS, CYCLE, MISSING, ONE_HOT

cdef enum:
    BLOCK = 32  # rows: they stay in the cache while each feature is written, and their searches overlap


cdef struct Step:  # one feature
    int64_t kind, column, first, width  # it reads values[:, column] and writes inputs[:, first:first + width]
    int64_t start  # of its constants


def fill_rows(
    const double[:, :] values, const int64_t[:, ::1] steps, const double[::1] constants, float[:, ::1] inputs
):
    """Write all of `inputs`. Each row of `steps` is a Step, and they are trusted to fit the other arrays."""
    cdef double own[BLOCK]
    cdef const Step* step
    cdef Py_ssize_t row = 0, n_rows, s, i, stride = inputs.shape[1]
    with nogil:
        while row < values.shape[0]:
            n_rows = min(<Py_ssize_t>BLOCK, values.shape[0] - row)
            memset(&inputs[row, 0], 0, n_rows * stride * sizeof(float))
            for s in range(steps.shape[0]):
                step = <const Step*>&steps[s, 0]
                for i in range(n_rows):
                    own[i] = values[row + i, step.column]
                write(step, &constants[step.start], own, n_rows, &inputs[row, step.first], stride)
            row += n_rows


cdef void write(
    const Step* step, const double* constants, double* x, Py_ssize_t n, float* out, Py_ssize_t stride
) noexcept nogil:
    """One feature for `n` rows, whose inputs are zero so far. Only a NaN differs from itself."""
    cdef Py_ssize_t i
    cdef float z
    if step.kind == QUANTILE:
        quantile(<Py_ssize_t>constants[0], constants + 1, x, n, out, stride)
    elif step.kind == RAMPS:
        ramps(step.width, constants[0], constants + 1, x, n, out, stride)
    elif step.kind == ONE_HOT:
        one_hot(step.width, constants, x, n, out, stride)
    elif step.kind == MISSING:
        for i in range(n):
            out[i * stride] = x[i] != x[i]
    elif step.kind == STANDARDISED:  # center, spread, soft limit
        for i in range(n):
            if x[i] == x[i]:
                z = <float>clipped((x[i] - constants[0]) / constants[1], -1e6, 1e6)
                out[i * stride] = z / sqrtf(1 + (z / <float>constants[2]) * (z / <float>constants[2]))
    elif step.kind == CYCLE:  # period
        for i in range(n):
            if x[i] == x[i]:
                z = <float>(modulo(x[i], constants[0]) * (2 * M_PI / constants[0]))
                out[i * stride], out[i * stride + 1] = sinf(z), cosf(z)


cdef void quantile(
    Py_ssize_t n_knots, const double* knots, const double* x, Py_ssize_t n, float* out, Py_ssize_t stride
) noexcept nogil:
    """The knots are followed by their levels, and those by the slope from each knot."""
    cdef const double* levels = knots + n_knots
    cdef const double* slopes = levels + n_knots
    cdef Py_ssize_t below[BLOCK]
    cdef Py_ssize_t i, k
    search(knots, n_knots, x, n, below)
    for i in range(n):
        k = below[i]
        if x[i] == x[i]:
            out[i * stride] = <float>(levels[k] + slopes[k] * max(x[i] - knots[k], 0.0))


cdef void ramps(
    int width, float height, const double* edges, const double* x, Py_ssize_t n, float* out, Py_ssize_t stride
) noexcept nogil:
    cdef Py_ssize_t below[BLOCK]
    cdef Py_ssize_t i
    cdef int k, ramp
    search(edges, width, x, n, below)
    for i in range(n):
        k = <int>below[i]
        if x[i] == x[i]:
            for ramp in range(width):
                out[ramp] = height if ramp < k else -height
            out[k] = height * <float>(2 * clipped((x[i] - edges[k]) / (edges[k + 1] - edges[k]), 0, 1) - 1)
        out += stride


cdef void one_hot(
    Py_ssize_t width, const double* constants, double* x, Py_ssize_t n, float* out, Py_ssize_t stride
) noexcept nogil:
    cdef double height = constants[0], step = constants[1], period = constants[2]
    cdef const double* levels = constants + 3
    cdef Py_ssize_t below[BLOCK]
    cdef Py_ssize_t i
    for i in range(n):
        x[i] = floor(x[i] / step) if step else x[i]
        x[i] = modulo(x[i], period) if period else x[i]
    search(levels, width, x, n, below)
    for i in range(n):
        if levels[below[i]] == x[i]:
            out[i * stride + below[i]] = <float>height


cdef void search(
    const double* rising, Py_ssize_t length, const double* x, Py_ssize_t n, Py_ssize_t* below
) noexcept nogil:
    """The place of the last entry at or below each x, else 0. Halving for all rows at once needs no branch."""
    cdef Py_ssize_t i, half
    memset(below, 0, n * sizeof(Py_ssize_t))
    while length > 1:
        half = length // 2
        for i in range(n):
            below[i] += half * (rising[below[i] + half] <= x[i])
        length -= half


cdef inline double clipped(double x, double low, double high) noexcept nogil:
    return min(max(x, low), high)


cdef inline double modulo(double x, double period) noexcept nogil:
    return x - period * floor(x / period)
