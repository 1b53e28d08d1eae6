# Activations, their slopes, and dropout.

cdef enum Activation:
    LINEAR, RELU, SIGMOID, TANH, EXP, SOFTMAX

ACTIVATIONS = {"linear": LINEAR, "relu": RELU, "sigmoid": SIGMOID, "tanh": TANH, "exp": EXP, "softmax": SOFTMAX}


cdef inline vec activation(Activation kind, vec z) noexcept nogil:
    cdef vec scale
    if kind == RELU:
        return vmax(splat(0), z)
    if kind == SIGMOID:
        return splat(1) / (splat(1) + vexp(-z))
    if kind == TANH:  # by way of exp(2z) - 1, which keeps small values accurate
        z = reduced_exp(vmin(splat(40), vmax(splat(-40), z + z)), 0, &scale)
        z = multiply_add(scale, z, scale - splat(1))
        return z / (z + splat(2))
    if kind == EXP:
        return vexp(z)
    return z


cdef inline vec through_slope(Activation kind, vec a, vec delta) noexcept nogil:
    """delta times the activation's derivative at the point where its value is a."""
    if kind == RELU:
        return if_less(splat(0), a, delta, splat(0))
    if kind == SIGMOID:
        return delta * (a * (splat(1) - a))
    if kind == TANH:
        return delta * (splat(1) - a * a)
    if kind == EXP:
        return delta * a
    return delta


cdef inline void activate_as(Activation kind, Matrix z, Py_ssize_t n_rows, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t i, j
    if z.stride == width * LANES:  # no gaps, so one long row
        n_rows, width = 1, n_rows * width
    for i in range(n_rows):
        for j from 0 <= j < width * LANES by LANES:
            store(corner(z, i, j).data, activation(kind, load(corner(z, i, j).data)))


cdef inline void activate(Activation kind, Matrix z, Py_ssize_t n_rows, Py_ssize_t width) noexcept nogil:
    """Apply an elementwise activation in place to rows that are `width` vectors long."""
    if kind == RELU:
        activate_as(RELU, z, n_rows, width)
    elif kind == SIGMOID:
        activate_as(SIGMOID, z, n_rows, width)
    elif kind == TANH:
        activate_as(TANH, z, n_rows, width)
    elif kind == EXP:
        activate_as(EXP, z, n_rows, width)


cdef inline void apply_slope_as(
    Activation kind, Matrix a, Matrix delta, Py_ssize_t n_rows, Py_ssize_t width
) noexcept nogil:
    cdef Py_ssize_t i, j
    cdef real* at
    if a.stride == delta.stride == width * LANES:
        n_rows, width = 1, n_rows * width
    for i in range(n_rows):
        for j from 0 <= j < width * LANES by LANES:
            at = corner(delta, i, j).data
            store(at, through_slope(kind, load(corner(a, i, j).data), load(at)))


cdef inline void apply_slope(
    Activation kind, Matrix a, Matrix delta, Py_ssize_t n_rows, Py_ssize_t width
) noexcept nogil:
    if kind == RELU:
        apply_slope_as(RELU, a, delta, n_rows, width)
    elif kind == SIGMOID:
        apply_slope_as(SIGMOID, a, delta, n_rows, width)
    elif kind == TANH:
        apply_slope_as(TANH, a, delta, n_rows, width)


cdef inline vec softmax(const real* z, real* a, Py_ssize_t n, Py_ssize_t across, vec* peak) noexcept nogil:
    """Write the softmax of n values to a. Return the sum of exp(z - peak), where peak is the largest z.

    The values are contiguous if `across` is 0. Otherwise they are that far apart, and each lane has its own.
    """
    cdef Py_ssize_t j, step = across if across else LANES, end = n * across if across else n
    cdef vec e, top = splat(-INFINITY), total = splat(0)
    for j from 0 <= j < end by step:
        top = vmax(top, load(z + j) if across else keep_first(load(z + j), n - j, -INFINITY))
    top = top if across else lane_max(top)
    for j from 0 <= j < end by step:
        e = vexp(load(z + j) - top)
        e = e if across else keep_first(e, n - j, 0)
        store(a + j, e)
        total = total + e
    total = total if across else lane_sum(total)
    e = splat(1) / total
    for j from 0 <= j < end by step:
        store(a + j, load(a + j) * e)
    peak[0] = top
    return total


cdef struct Dropout:
    real rate
    uint64_t key  # differs for each step


cdef inline vec dropout_factors(real rate, uint32_t key, Py_ssize_t column) noexcept nogil:
    """0 for dropped units and 1 / (1 - rate) for the rest, for one vector of a row."""
    cdef real draws[LANES]
    cdef uint32_t h
    cdef int lane
    for lane in range(LANES):  # MurmurHash3's finaliser, in a form that compilers vectorise
        h = key + <uint32_t>(column + lane) * 0x9E3779B9U
        h = (h ^ (h >> 16)) * 0x85EBCA6BU
        h = (h ^ (h >> 13)) * 0xC2B2AE35U
        draws[lane] = <int>(h >> 8)
    return if_less(load(draws), splat(rate * (1 << 24)), splat(0), splat(1 / (1 - rate)))


cdef void drop(real rate, uint64_t key, Matrix values, Region region) noexcept nogil:
    """Drop units in one region of `values`. The choice depends on the key, row and column alone."""
    cdef Py_ssize_t i, j
    cdef real* at
    cdef uint32_t row_key
    for i in range(region.rows.first, region.rows.first + region.rows.count):
        row_key = <uint32_t>mix(key, i)
        for j from region.columns.first <= j < region.columns.first + region.columns.count by LANES:
            at = values.data + i * values.stride + j
            store(at, load(at) * dropout_factors(rate, row_key, j))
