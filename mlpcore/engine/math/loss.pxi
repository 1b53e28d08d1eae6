# Losses: from the last layer's sums z and the targets t, a row's loss and its derivative by z.

cdef enum Loss:
    SQUARED_ERROR, CROSS_ENTROPY, POISSON, ABSOLUTE_ERROR, HUBER, QUANTILE

LOSSES = {
    "squared_error": SQUARED_ERROR, "cross_entropy": CROSS_ENTROPY, "poisson": POISSON,
    "absolute_error": ABSOLUTE_ERROR, "huber": HUBER, "quantile": QUANTILE,
}


cdef struct Head:
    # The output layer's activation and its loss.
    Loss loss
    Activation output
    Py_ssize_t n  # outputs
    const real* parameters  # (n,), in whole vectors: Huber's delta, or each output's quantile


cdef inline vec by_sign(vec x, vec negative, vec positive) noexcept nogil:
    return if_less(x, splat(0), negative, if_less(splat(0), x, positive, splat(0)))


cdef inline vec elementwise_loss(Loss loss, Activation output, vec parameter, vec z, vec t, vec* delta) noexcept nogil:
    """The loss of each lane. An unknown loss gives NaN."""
    cdef vec kept, slope
    cdef vec a = value_and_kept(output, z, &kept)
    cdef vec error = a - t
    delta[0] = error  # for these two, the output's slope cancels
    if loss == POISSON:  # half the deviance
        return error + t * (vlog(vmax(splat(1e-30), t)) - z)
    if loss == CROSS_ENTROPY:  # the larger of a and 1 - a is never rounded to zero, so its log is safe
        return vmax(splat(0), z) - t * z - vlog(vmax(a, splat(1) - a))
    if loss == SQUARED_ERROR:
        delta[0] = through_slope(output, kept, error)
        return splat(0.5) * error * error
    if loss == HUBER:
        slope = vmin(parameter, vmax(-parameter, error))
        error = error - splat(0.5) * slope
    elif loss == ABSOLUTE_ERROR:
        slope = by_sign(error, splat(-1), splat(1))
    elif loss == QUANTILE:
        slope = by_sign(error, -parameter, splat(1) - parameter)
    else:
        slope = splat(NAN)
    delta[0] = through_slope(output, kept, slope)
    return slope * error


cdef inline vec elementwise_row(Head head, const real* z, const real* t, real* delta, vec weight) noexcept nogil:
    cdef Py_ssize_t j
    cdef vec d, losses, total = splat(0)
    for j from 0 <= j < head.n by LANES:
        losses = elementwise_loss(head.loss, head.output, load(head.parameters + j), load(z + j), load(t + j), &d)
        total = total + keep_first(losses, head.n - j, 0)
        store(delta + j, keep_first(d * weight, head.n - j, 0))
    return total


cdef inline vec softmax_row(
    Loss loss, const real* z, const real* t, real* delta, Py_ssize_t n, vec weight
) noexcept nogil:
    """z and delta come from `exponentiate`."""
    cdef Py_ssize_t j
    cdef vec a, error, total = splat(0), shared = splat(0)
    cdef vec normaliser = normalise(delta, n, 0)
    if loss == CROSS_ENTROPY:
        normaliser = vlog(normaliser)
        for j from 0 <= j < n by LANES:
            total = total + keep_first(load(t + j) * (normaliser - load(z + j)), n - j, 0)
            store(delta + j, (load(delta + j) - load(t + j)) * weight)
        return total
    if loss != SQUARED_ERROR:
        return splat(NAN)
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


cdef inline real losses_as(
    Loss loss, Activation output, Head head, Matrix z, Matrix t, Matrix delta, const real* weights, Py_ssize_t n_rows
) noexcept nogil:
    cdef Py_ssize_t i
    cdef vec row, weight, total = splat(0)
    head.loss, head.output = loss, output  # as constants, where the caller's are
    if output == SOFTMAX:
        exponentiate(z, delta, n_rows, head.n, 0)
    for i in range(n_rows):
        weight = splat(weights[i])
        if output == SOFTMAX:
            row = softmax_row(loss, z.data, t.data, delta.data, head.n, weight)
        else:
            row = elementwise_row(head, z.data, t.data, delta.data, weight)
        total = multiply_add(row, weight, total)
        z.data += z.stride
        t.data += t.stride
        delta.data += delta.stride
    return first_lane(lane_sum(total))


cdef real row_losses(
    const Head* head, Matrix z, Matrix t, Matrix delta, const real* weights, Py_ssize_t n_rows
) noexcept nogil:
    """The weighted sum of the rows' losses. Its derivatives go to delta, whose padding becomes zero."""
    if head.output == SOFTMAX:
        return losses_as(head.loss, SOFTMAX, head[0], z, t, delta, weights, n_rows)
    if head.output == LINEAR and head.loss == SQUARED_ERROR:
        return losses_as(SQUARED_ERROR, LINEAR, head[0], z, t, delta, weights, n_rows)
    if head.output == SIGMOID:
        return losses_as(head.loss, SIGMOID, head[0], z, t, delta, weights, n_rows)
    return losses_as(head.loss, head.output, head[0], z, t, delta, weights, n_rows)


cdef inline real column_losses_as(
    Loss loss, Activation output, const Head* head, Matrix z, const real* t, Matrix delta, const real* weights,
    Py_ssize_t n_rows, real* column,
) noexcept nogil:
    cdef Py_ssize_t i
    cdef vec d, losses, parameter = splat(head.parameters[0]), total = splat(0)
    for i in range(n_rows):
        column[i] = z.data[i * z.stride]
    for i from 0 <= i < n_rows by LANES:
        losses = elementwise_loss(loss, output, parameter, load(column + i), load(t + i), &d)
        total = total + keep_first(losses * load(weights + i), n_rows - i, 0)
        store(column + i, d * load(weights + i))
    for i in range(n_rows):
        store(pointer_to(delta, i, 0), keep_first(splat(column[i]), 1, 0))
    return first_lane(lane_sum(total))


cdef real column_losses(
    const Head* head, Matrix z, const real* t, Matrix delta, const real* weights, Py_ssize_t n_rows, real* column
) noexcept nogil:
    """As `row_losses` for a single output, with a row in each lane. `t` is contiguous; `column` is room for n_rows."""
    if head.output == LINEAR and head.loss == SQUARED_ERROR:
        return column_losses_as(SQUARED_ERROR, LINEAR, head, z, t, delta, weights, n_rows, column)
    if head.output == SIGMOID and head.loss == CROSS_ENTROPY:
        return column_losses_as(CROSS_ENTROPY, SIGMOID, head, z, t, delta, weights, n_rows, column)
    return column_losses_as(head.loss, head.output, head, z, t, delta, weights, n_rows, column)
