# Losses: from the last layer's sums z and the targets t, a row's loss and its derivative by z.

cdef enum Loss:
    SQUARED_ERROR, CROSS_ENTROPY, POISSON

LOSSES = {"squared_error": SQUARED_ERROR, "cross_entropy": CROSS_ENTROPY, "poisson": POISSON}


cdef inline vec elementwise_loss(Loss loss, Activation output, vec z, vec t, vec* delta) noexcept nogil:
    cdef vec a = activation(output, z)
    cdef vec error = a - t
    if loss == SQUARED_ERROR:
        delta[0] = through_slope(output, a, error)
        return splat(0.5) * error * error
    delta[0] = error
    if loss == POISSON:  # half the deviance
        return error + t * (vlog(vmax(splat(1e-30), t)) - z)
    # Binary cross-entropy. The larger of a and 1 - a is never rounded to zero, so its log is safe.
    return vmax(splat(0), z) - t * z - vlog(vmax(a, splat(1) - a))


cdef inline vec elementwise_row(
    Loss loss, Activation output, const real* z, const real* t, real* delta, Py_ssize_t n, vec weight
) noexcept nogil:
    cdef Py_ssize_t j
    cdef vec d, total = splat(0)
    for j from 0 <= j < n by LANES:
        total = total + keep_first(elementwise_loss(loss, output, load(z + j), load(t + j), &d), n - j, 0)
        store(delta + j, keep_first(d * weight, n - j, 0))
    return total


cdef inline vec softmax_row(
    Loss loss, const real* z, const real* t, real* delta, Py_ssize_t n, vec weight
) noexcept nogil:
    cdef Py_ssize_t j
    cdef vec peak, a, error, total = splat(0), shared = splat(0)
    cdef vec normaliser = softmax(z, delta, n, 0, &peak)
    if loss == CROSS_ENTROPY:
        normaliser = vlog(normaliser)
        for j from 0 <= j < n by LANES:
            total = total + keep_first(load(t + j) * (peak - load(z + j) + normaliser), n - j, 0)
            store(delta + j, (load(delta + j) - load(t + j)) * weight)
        return total
    for j from 0 <= j < n by LANES:
        a = load(delta + j)
        error = a - load(t + j)
        total = total + splat(0.5) * error * error
        shared = shared + a * error
    shared = lane_sum(shared)
    for j from 0 <= j < n by LANES:
        a = load(delta + j)
        store(delta + j, a * (a - load(t + j) - shared) * weight)
    return total


cdef inline real score_as(
    Loss loss, Activation output, Matrix z, Matrix t, Matrix delta, const real* weights,
    Py_ssize_t n_rows, Py_ssize_t n
) noexcept nogil:
    cdef Py_ssize_t i
    cdef vec row, weight, total = splat(0)
    for i in range(n_rows):
        weight = splat(weights[i])
        if output == SOFTMAX:
            row = softmax_row(loss, z.data, t.data, delta.data, n, weight)
        else:
            row = elementwise_row(loss, output, z.data, t.data, delta.data, n, weight)
        total = multiply_add(row, weight, total)
        z.data += z.stride
        t.data += t.stride
        delta.data += delta.stride
    return first_lane(lane_sum(total))


cdef real score(
    Loss loss, Activation output, Matrix z, Matrix t, Matrix delta, const real* weights,
    Py_ssize_t n_rows, Py_ssize_t n
) noexcept nogil:
    """The weighted sum of the rows' losses. Its derivatives go to delta, whose padding becomes zero."""
    if output == SOFTMAX:
        return score_as(loss, SOFTMAX, z, t, delta, weights, n_rows, n)
    if output == LINEAR:
        return score_as(SQUARED_ERROR, LINEAR, z, t, delta, weights, n_rows, n)
    if output == SIGMOID:
        return score_as(loss, SIGMOID, z, t, delta, weights, n_rows, n)
    return score_as(loss, output, z, t, delta, weights, n_rows, n)


cdef real score_column(
    Loss loss, Activation output, Matrix z, const real* t, Matrix delta, const real* weights, Py_ssize_t n_rows,
    real* column
) noexcept nogil:
    """The same for a single output, with a row in each lane. `t` is contiguous; `column` is room for n_rows."""
    cdef Py_ssize_t i
    cdef vec d, losses, total = splat(0)
    for i in range(n_rows):
        column[i] = z.data[i * z.stride]
    for i from 0 <= i < n_rows by LANES:
        losses = elementwise_loss(loss, output, load(column + i), load(t + i), &d)
        total = total + keep_first(losses * load(weights + i), n_rows - i, 0)
        store(column + i, d * load(weights + i))
    for i in range(n_rows):
        store(corner(delta, i, 0).data, keep_first(splat(column[i]), 1, 0))
    return first_lane(lane_sum(total))
