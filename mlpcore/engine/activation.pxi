# Activations, their slopes, and dropout.

cdef enum Activation:
    LINEAR, RELU, SIGMOID, TANH, EXP, SOFTMAX

ACTIVATIONS = {"linear": LINEAR, "relu": RELU, "sigmoid": SIGMOID, "tanh": TANH, "exp": EXP, "softmax": SOFTMAX}


cdef struct Matrix:
    # Rows of whole vectors. Lanes past the last column are padding.
    real* data
    Py_ssize_t stride


cdef inline Matrix corner(Matrix m, Py_ssize_t row, Py_ssize_t column) noexcept nogil:
    m.data += row * m.stride + column
    return m


cdef inline vec activation(Activation kind, vec z) noexcept nogil:
    cdef vec scale
    if kind == RELU:
        return vmax(splat(0), z)
    if kind == SIGMOID:
        return splat(1) / (splat(1) + vexp(-z))
    if kind == TANH:  # by way of exp(2z) - 1, which keeps small values accurate
        z = reduced_expm1(vmin(splat(40), vmax(splat(-40), z + z)), &scale)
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
    cdef Py_ssize_t i, v
    cdef real* at
    for i in range(n_rows):
        for v in range(width):
            at = z.data + i * z.stride + v * LANES
            store(at, activation(kind, load(at)))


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
    cdef Py_ssize_t i, v
    cdef real* at
    for i in range(n_rows):
        for v in range(width):
            at = delta.data + i * delta.stride + v * LANES
            store(at, through_slope(kind, load(a.data + i * a.stride + v * LANES), load(at)))


cdef inline void apply_slope(
    Activation kind, Matrix a, Matrix delta, Py_ssize_t n_rows, Py_ssize_t width
) noexcept nogil:
    if kind == RELU:
        apply_slope_as(RELU, a, delta, n_rows, width)
    elif kind == SIGMOID:
        apply_slope_as(SIGMOID, a, delta, n_rows, width)
    elif kind == TANH:
        apply_slope_as(TANH, a, delta, n_rows, width)


cdef inline vec softmax(const real* z, real* a, Py_ssize_t n, vec* peak) noexcept nogil:
    """Write softmax(z) to a. Return the sum of exp(z - peak), where peak is the largest z."""
    cdef Py_ssize_t j
    cdef vec e, top = splat(-INFINITY), total = splat(0)
    for j from 0 <= j < n by LANES:
        top = vmax(top, keep_first(load(z + j), n - j, -INFINITY))
    top = lane_max(top)
    for j from 0 <= j < n by LANES:
        e = keep_first(vexp(load(z + j) - top), n - j, 0)
        store(a + j, e)
        total = total + e
    total = lane_sum(total)
    e = splat(1) / total
    for j from 0 <= j < n by LANES:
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


cdef void drop(
    real rate, uint64_t key, Matrix values, Py_ssize_t row, Py_ssize_t n_rows, Py_ssize_t column,
    Py_ssize_t width
) noexcept nogil:
    """Drop units in one block of `values`. The choice depends on the key, row and column alone."""
    cdef Py_ssize_t i, j
    cdef real* at
    cdef uint32_t row_key
    for i in range(row, row + n_rows):
        row_key = <uint32_t>mix(key, i)
        for j from column <= j < column + width * LANES by LANES:
            at = values.data + i * values.stride + j
            store(at, load(at) * dropout_factors(rate, row_key, j))
