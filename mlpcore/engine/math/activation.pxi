# Activations and their slopes.
#
# A new one needs a member of the enum, its name, and a case in `activation`. It keeps its slope from the forward
# pass, unless it is listed before FIRST_KEEPING_SLOPE and has a case in `through_slope` instead.

cdef enum Activation:
    LINEAR, RELU, LEAKY_RELU, SIGMOID, TANH, EXP, SOFTMAX
    SILU, GELU
    FIRST_KEEPING_SLOPE = SILU

ACTIVATIONS = {
    "linear": LINEAR, "relu": RELU, "leaky_relu": LEAKY_RELU, "sigmoid": SIGMOID, "tanh": TANH, "exp": EXP,
    "softmax": SOFTMAX, "silu": SILU, "gelu": GELU,
}


cdef int kind_named(dict kinds, str what, str name) except -1:
    if name not in kinds:
        raise ValueError(f"the engine has no {what} named {name!r}")
    return kinds[name]


cdef inline bint keeps_slope(Activation kind) noexcept nogil:
    """Whether the slope cannot be told from the value, so that the forward pass must store it."""
    return kind >= FIRST_KEEPING_SLOPE


cdef inline vec logistic(vec z) noexcept nogil:
    cdef vec even, odd, scale = exp_as_ratio(clamp_exponent(z, -1), -1, &even, &odd)
    return (even - odd) / multiply_add(scale, even + odd, even - odd)


cdef inline vec hyperbolic_tangent(vec z) noexcept nogil:
    """(exp(2z) - 1) / (exp(2z) + 1), arranged so that nothing cancels near zero."""
    cdef vec even, odd, scale = exp_as_ratio(vmin(splat(20), vmax(splat(-20), z)), 2, &even, &odd)
    cdef vec less = scale - splat(1), more = scale + splat(1)
    return multiply_add(less, even, more * odd) / multiply_add(more, even, less * odd)


cdef inline vec activation(Activation kind, vec z, vec* slope) noexcept nogil:
    """The value at z. A kind that keeps its slope sets `slope` too. An unknown kind gives NaN."""
    cdef vec gate, density
    if kind == LINEAR:
        return z
    if kind == RELU:
        return vmax(splat(0), z)
    if kind == LEAKY_RELU:
        return vmax(splat(0.01) * z, z)
    if kind == SIGMOID:
        return logistic(z)
    if kind == TANH:
        return hyperbolic_tangent(z)
    if kind == EXP:
        return vexp(z)
    if kind == SILU:
        gate = logistic(z)
        slope[0] = multiply_add(z * gate, splat(1) - gate, gate)
        return z * gate
    if kind == GELU:
        gate = normal_cdf(z, &density)
        slope[0] = multiply_add(z, density, gate)
        return z * gate
    return splat(NAN)


cdef inline vec through_slope(Activation kind, vec kept, vec delta) noexcept nogil:
    """delta times the activation's derivative. `kept` is the slope for a kind that keeps it, else the value."""
    if kind == LINEAR:
        return delta
    if kind == RELU:
        return if_less(splat(0), kept, delta, splat(0))
    if kind == LEAKY_RELU:
        return if_less(splat(0), kept, delta, splat(0.01) * delta)
    if kind == SIGMOID:
        return delta * (kept * (splat(1) - kept))
    if kind == TANH:
        return delta * (splat(1) - kept * kept)
    if kind == EXP or keeps_slope(kind):
        return delta * kept
    return splat(NAN)


cdef inline vec value_and_kept(Activation kind, vec z, vec* kept) noexcept nogil:
    """The value at z, and what `through_slope` needs."""
    cdef vec slope = splat(0)
    cdef vec a = activation(kind, z, &slope)
    kept[0] = slope if keeps_slope(kind) else a
    return a


cdef inline void activate_as(
    Activation kind, Matrix z, real* slopes, Py_ssize_t n_rows, Py_ssize_t width
) noexcept nogil:
    cdef Py_ssize_t i, j
    cdef vec kept
    if z.stride == width * LANES:  # no gaps, so one long row
        n_rows, width = 1, n_rows * width
    for i in range(n_rows):
        for j from 0 <= j < width * LANES by LANES:
            store(pointer_to(z, i, j), value_and_kept(kind, load(pointer_to(z, i, j)), &kept))
            if slopes:
                store(slopes + i * z.stride + j, kept)


cdef void activate_other(Activation kind, Matrix z, real* slopes, Py_ssize_t n_rows, Py_ssize_t width) noexcept nogil:
    """Out of line, so that the common kinds' callers stay small. A kind needs a case here only for speed."""
    if kind == LEAKY_RELU:
        activate_as(LEAKY_RELU, z, NULL, n_rows, width)
    elif kind == SILU:
        activate_as(SILU, z, slopes, n_rows, width)
    elif kind == GELU:
        activate_as(GELU, z, slopes, n_rows, width)
    else:
        activate_as(kind, z, slopes, n_rows, width)


cdef inline void activate(Activation kind, Matrix z, real* slopes, Py_ssize_t n_rows, Py_ssize_t width) noexcept nogil:
    """Apply an elementwise activation in place to rows of `width` vectors. `slopes` is NULL, or laid out as z."""
    if kind == RELU:
        activate_as(RELU, z, NULL, n_rows, width)
    elif kind == SIGMOID:
        activate_as(SIGMOID, z, NULL, n_rows, width)
    elif kind == TANH:
        activate_as(TANH, z, NULL, n_rows, width)
    elif kind != LINEAR and kind != SOFTMAX:
        activate_other(kind, z, slopes, n_rows, width)


cdef inline void apply_slope_as(
    Activation kind, Matrix kept, Matrix delta, Py_ssize_t n_rows, Py_ssize_t width
) noexcept nogil:
    cdef Py_ssize_t i, j
    cdef real* at
    if kept.stride == delta.stride == width * LANES:
        n_rows, width = 1, n_rows * width
    for i in range(n_rows):
        for j from 0 <= j < width * LANES by LANES:
            at = pointer_to(delta, i, j)
            store(at, through_slope(kind, load(pointer_to(kept, i, j)), load(at)))


cdef void apply_other_slope(
    Activation kind, Matrix kept, Matrix delta, Py_ssize_t n_rows, Py_ssize_t width
) noexcept nogil:
    if keeps_slope(kind):
        apply_slope_as(FIRST_KEEPING_SLOPE, kept, delta, n_rows, width)
    elif kind == LEAKY_RELU:
        apply_slope_as(LEAKY_RELU, kept, delta, n_rows, width)
    else:
        apply_slope_as(kind, kept, delta, n_rows, width)


cdef inline void apply_slope(
    Activation kind, Matrix kept, Matrix delta, Py_ssize_t n_rows, Py_ssize_t width
) noexcept nogil:
    if kind == RELU:
        apply_slope_as(RELU, kept, delta, n_rows, width)
    elif kind == SIGMOID:
        apply_slope_as(SIGMOID, kept, delta, n_rows, width)
    elif kind == TANH:
        apply_slope_as(TANH, kept, delta, n_rows, width)
    elif kind != LINEAR:
        apply_other_slope(kind, kept, delta, n_rows, width)


cdef inline void exponentiate(Matrix z, Matrix a, Py_ssize_t n_rows, Py_ssize_t n, Py_ssize_t gap) noexcept nogil:
    """Subtract each row's peak from z, and write exp(z) to a, with zeros as padding. See `softmax` for the gap.

    A row's steps all wait for one another, so each stage takes all the rows.
    """
    cdef Py_ssize_t i, j, step = gap or LANES, last = (n - 1) * gap if gap else (n - 1) & -LANES
    cdef vec x, peak
    for i in range(n_rows):
        x = load(pointer_to(z, i, last))
        peak = x = x if gap else keep_first(x, n - last, -INFINITY)
        for j from 0 <= j < last by step:
            peak = vmax(peak, load(pointer_to(z, i, j)))
        peak = peak if gap else lane_max(peak)
        for j from 0 <= j < last by step:
            store(pointer_to(z, i, j), load(pointer_to(z, i, j)) - peak)
        store(pointer_to(z, i, last), x - peak)
    for i in range(n_rows):
        for j from 0 <= j <= last by step:
            store(pointer_to(a, i, j), vexp(load(pointer_to(z, i, j))))


cdef inline vec normalise(real* a, Py_ssize_t n, Py_ssize_t gap) noexcept nogil:
    """Divide a row's values by their sum, and return it."""
    cdef Py_ssize_t j, step = gap or LANES, end = n * (gap or 1)
    cdef vec total = splat(0)
    for j from 0 <= j < end by step:
        total = total + load(a + j)
    total = total if gap else lane_sum(total)
    for j from 0 <= j < end by step:
        store(a + j, load(a + j) * (splat(1) / total))
    return total


cdef inline void softmax(Matrix z, Matrix a, Py_ssize_t n_rows, Py_ssize_t n, Py_ssize_t gap) noexcept nogil:
    """Write the softmax of each row's n values to a. z loses its peak, which changes no softmax.

    The values are contiguous if `gap` is 0. Otherwise they are that far apart, and each lane has its own.
    """
    cdef Py_ssize_t i
    exponentiate(z, a, n_rows, n, gap)
    for i in range(n_rows):
        normalise(pointer_to(a, i, 0), n, gap)
