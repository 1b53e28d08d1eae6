# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
"""Compute the features of definitions.py, straight into dense or sparse rows of a network's inputs."""

from libc.math cimport M_PI, cosf, floor, sinf, sqrtf
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memmove, memset

cpdef enum:
    STANDARDISED, QUANTILE, RAMPS, KNOTS, CYCLE, MISSING, ONE_HOT, CODES, WORDS

cdef enum:
    BLOCK = 32  # rows: they stay in the cache while each feature is written, and their searches overlap


cdef struct Step:  # one feature
    int64_t kind, column, first, width  # it reads values[:, column] and writes inputs[:, first:first + width]
    int64_t start  # of its constants

cdef struct Bags:  # the weighted words of some texts, as sparse rows
    const float* data
    const int32_t* indices
    const int64_t* indptr

cdef struct Dense:  # a block of rows that are zero so far
    float* rows
    Py_ssize_t stride

cdef struct Sparse:  # a block of rows, each with room after its last entry
    float* data
    int32_t* indices
    int64_t* ends

cdef struct DenseRow:  # a block of one row, for which the loops over rows are compiled away
    float* rows
    Py_ssize_t stride

cdef struct SparseRow:
    float* data
    int32_t* indices
    int64_t* ends

ctypedef fused Block:
    Dense
    Sparse
    DenseRow
    SparseRow


def fill_dense(
    const double[:, :] values, const int64_t[:, ::1] steps, const double[::1] constants, texts,
    float[:, ::1] inputs,
):
    """Write all of `inputs`. Each row of `steps` is a Step, and they are trusted to fit the other arrays."""
    cdef Bags bags = bags_of(texts)
    with nogil:
        write_dense(values, steps, &constants[0], &bags, &inputs[0, 0], inputs.shape[1])


def fill_sparse(
    const double[:, :] values, const int64_t[:, ::1] steps, const double[::1] constants, texts,
    const int64_t[::1] room, float[::1] data, int32_t[::1] indices, int64_t[::1] indptr,
):
    """Write compressed rows. Row r has at most `room[r]` entries, and `data` and `indices` hold them all."""
    cdef Bags bags = bags_of(texts)
    with nogil:
        write_sparse(values, steps, &constants[0], &bags, &room[0], 1, &data[0], &indices[0], &indptr[0])


cdef void write_dense(
    const double[:, :] values, const int64_t[:, ::1] steps, const double* constants, const Bags* bags,
    float* inputs, Py_ssize_t width,
) noexcept nogil:
    cdef Py_ssize_t row = 0, n_rows
    while row < values.shape[0]:
        n_rows = min(<Py_ssize_t>BLOCK, values.shape[0] - row)
        memset(inputs + row * width, 0, n_rows * width * sizeof(float))
        if n_rows == 1:
            write_all(DenseRow(inputs + row * width, width), values, row, 1, steps, constants, bags)
        else:
            write_all(Dense(inputs + row * width, width), values, row, n_rows, steps, constants, bags)
        row += n_rows


cdef void write_sparse(
    const double[:, :] values, const int64_t[:, ::1] steps, const double* constants, const Bags* bags,
    const int64_t* room, Py_ssize_t room_stride, float* data, int32_t* indices, int64_t* indptr,
) noexcept nogil:
    cdef int64_t starts[BLOCK + 1]
    cdef int64_t ends[BLOCK]
    cdef Py_ssize_t row = 0, n_rows, i, length
    indptr[0] = 0
    while row < values.shape[0]:
        n_rows = min(<Py_ssize_t>BLOCK, values.shape[0] - row)
        starts[0] = indptr[row]
        for i in range(n_rows):
            ends[i] = starts[i]
            starts[i + 1] = starts[i] + room[(row + i) * room_stride]
        if n_rows == 1:
            write_all(SparseRow(data, indices, &ends[0]), values, row, 1, steps, constants, bags)
        else:
            write_all(Sparse(data, indices, &ends[0]), values, row, n_rows, steps, constants, bags)
        for i in range(n_rows):  # close the gaps
            length = ends[i] - starts[i]
            memmove(&data[indptr[row]], &data[starts[i]], length * sizeof(float))
            memmove(&indices[indptr[row]], &indices[starts[i]], length * sizeof(int32_t))
            indptr[row + 1] = indptr[row] + length
            row += 1


cdef Bags bags_of(texts) except *:
    cdef const float[::1] data = texts.data
    cdef const int32_t[::1] indices = texts.indices
    cdef const int64_t[::1] indptr = texts.indptr
    return Bags(&data[0], &indices[0], &indptr[0])


cdef inline Py_ssize_t rows_in(Block out, Py_ssize_t n) noexcept nogil:
    return 1 if Block is DenseRow or Block is SparseRow else n


cdef inline void put(Block out, Py_ssize_t row, Py_ssize_t place, float value) noexcept nogil:
    if Block is Dense or Block is DenseRow:
        out.rows[row * out.stride + place] = value
    else:
        out.data[out.ends[row]], out.indices[out.ends[row]] = value, <int32_t>place
        out.ends[row] += value != 0


cdef void write_all(
    Block out, const double[:, :] values, Py_ssize_t row, Py_ssize_t n, const int64_t[:, ::1] steps,
    const double* constants, const Bags* bags,
) noexcept nogil:
    cdef double x[BLOCK]
    cdef const Step* step
    cdef Py_ssize_t s, i
    n = rows_in(out, n)
    for s in range(steps.shape[0]):
        step = <const Step*>&steps[s, 0]
        for i in range(n):
            x[i] = values[row + i, step.column]
        if step.kind == WORDS:
            words(out, step.first, bags, <Py_ssize_t>constants[step.start], x, n)
        else:
            write(out, step[0], constants + step.start, x, n)


cdef inline void write(Block out, Step step, const double* constants, double* x, Py_ssize_t n) noexcept nogil:
    """One feature for `n` rows. Only a NaN differs from itself."""
    cdef Py_ssize_t i
    cdef float z
    n = rows_in(out, n)
    if step.kind == QUANTILE:
        quantile(out, step.first, <Py_ssize_t>constants[0], constants + 1, x, n)
    elif step.kind == RAMPS:
        ramps(out, step.first, step.width, constants[0], constants + 1, x, n)
    elif step.kind == KNOTS:
        interpolate(out, step.first, step.width, constants, x, n)
    elif step.kind == ONE_HOT:
        one_hot(out, step.first, step.width, constants, x, n)
    elif step.kind == CODES:  # height. The levels are 0, 1, 2, ..., so no search is needed.
        for i in range(n):
            if 0 <= x[i] < step.width and x[i] == <Py_ssize_t>x[i]:
                put(out, i, step.first + <Py_ssize_t>x[i], <float>constants[0])
    elif step.kind == MISSING:
        for i in range(n):
            put(out, i, step.first, x[i] != x[i])
    elif step.kind == STANDARDISED:  # center, spread, soft limit, low, high
        for i in range(n):
            if x[i] == x[i]:
                z = <float>clipped((x[i] - constants[0]) / constants[1], constants[3], constants[4])
                put(out, i, step.first, soft_clipped(z, <float>constants[2]))
    elif step.kind == CYCLE:  # period
        for i in range(n):
            if x[i] == x[i]:
                z = <float>(modulo(x[i], constants[0]) * (2 * M_PI / constants[0]))
                put(out, i, step.first, sinf(z))
                put(out, i, step.first + 1, cosf(z))


cdef void quantile(
    Block out, Py_ssize_t first, Py_ssize_t n_knots, const double* knots, const double* x, Py_ssize_t n
) noexcept nogil:
    """The knots are followed by their levels, and those by the slope from each knot."""
    cdef const double* levels = knots + n_knots
    cdef const double* slopes = levels + n_knots
    cdef Py_ssize_t below[BLOCK]
    cdef Py_ssize_t i, k
    n = rows_in(out, n)
    search(knots, n_knots, x, n, below)
    for i in range(n):
        k = below[i]
        if x[i] == x[i]:
            put(out, i, first, <float>(levels[k] + slopes[k] * max(x[i] - knots[k], 0.0)))


cdef inline float soft_clipped(float z, float limit) noexcept nogil:
    return z / sqrtf(1 + (z / limit) * (z / limit))


cdef void ramps(
    Block out, Py_ssize_t first, int width, float height, const double* edges, const double* x, Py_ssize_t n
) noexcept nogil:
    cdef Py_ssize_t below[BLOCK]
    cdef Py_ssize_t i
    cdef int k, ramp
    cdef float partly
    search(edges, width, x, n, below)
    for i in range(n):
        k = <int>below[i]
        if x[i] == x[i]:
            partly = height * <float>(2 * share(x[i], edges + k) - 1)
            for ramp in range(width):
                put(out, i, first + ramp, height if ramp < k else -height if ramp > k else partly)


cdef void interpolate(
    Block out, Py_ssize_t first, Py_ssize_t n_knots, const double* knots, const double* x, Py_ssize_t n
) noexcept nogil:
    cdef Py_ssize_t below[BLOCK]
    cdef Py_ssize_t i
    cdef float upper
    n = rows_in(out, n)
    search(knots, n_knots - 1, x, n, below)
    for i in range(n):
        if x[i] == x[i]:
            upper = <float>share(x[i], knots + below[i])
            put(out, i, first + below[i], 1 - upper)
            put(out, i, first + below[i] + 1, upper)


cdef void one_hot(
    Block out, Py_ssize_t first, Py_ssize_t width, const double* constants, double* x, Py_ssize_t n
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
            put(out, i, first + below[i], <float>height)


cdef void words(
    Block out, Py_ssize_t first, const Bags* bags, Py_ssize_t first_bag, const double* x, Py_ssize_t n
) noexcept nogil:
    """Each x is the number of a bag, counted from the column's first."""
    cdef Py_ssize_t i, bag, entry
    for i in range(n):
        if x[i] == x[i]:
            bag = first_bag + <Py_ssize_t>x[i]
            for entry in range(bags.indptr[bag], bags.indptr[bag + 1]):
                put(out, i, first + bags.indices[entry], bags.data[entry])


cdef inline void search(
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


cdef inline double share(double x, const double* interval) noexcept nogil:
    """How far x is from interval[0] to interval[1], from 0 to 1."""
    return clipped((x - interval[0]) / (interval[1] - interval[0]), 0, 1)


cdef inline double clipped(double x, double low, double high) noexcept nogil:
    return min(max(x, low), high)


cdef inline double modulo(double x, double period) noexcept nogil:
    return x - period * floor(x / period)


include "row_writer.pxi"
