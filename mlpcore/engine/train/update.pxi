# Apply an optimizer's rule to blocks of packed weights.

cdef enum:
    BLOCK_ROWS = 96  # of a gradient at a time: a multiple of every tile's height


cdef struct WeightBlock:
    # Rows of packed weights and their gradient. If `inputs` is given, the gradient has one row, a sample's
    # deltas, and row i of the weights gets inputs[i] times that.
    real* weights
    Py_ssize_t moment_stride  # a weight's first moment lies this far after it, and its second twice as far
    const real* gradient
    Py_ssize_t n_rows
    Py_ssize_t width
    const real* inputs
    const uint64_t* masks  # with inputs: NULL, or the only rows to change
    real* earlier_deltas  # with inputs: NULL, or gains the deltas as passed back through the old weights


cdef inline vec update_row(
    Method method, bint penalised, const Rule* rule, const WeightBlock* block, Py_ssize_t i, vec* penalty
) noexcept nogil:
    """Return the old weights times the deltas."""
    cdef real* row = block.weights + i * block.width * LANES
    cdef vec delta, a = splat(block.inputs[i]), back = splat(0)
    cdef Py_ssize_t j
    for j from 0 <= j < block.width * LANES by LANES:
        delta = load(block.gradient + j)
        back = multiply_add(load(row + j), delta, back)
        penalty[0] = update(method, penalised, rule, row + j, block.moment_stride, a * delta, penalty[0])
    return back


cdef inline vec update_rows(Method method, bint penalised, const Rule* rule, WeightBlock block) noexcept nogil:
    """Go from the last row to the first, because the forward pass left the last rows in the cache."""
    cdef vec back, backs, penalty = splat(0)
    cdef Py_ssize_t first, lane
    if not block.earlier_deltas:
        for first in range(block.n_rows - 1, -1, -1):
            update_row(method, penalised, rule, &block, first, &penalty)
        return penalty
    for first from (block.n_rows - 1) & -LANES >= first >= 0 by LANES:
        backs = splat(0)
        for lane in range(min(block.n_rows - first, <Py_ssize_t>LANES) - 1, -1, -1):
            back = lane_sum(update_row(method, penalised, rule, &block, first + lane, &penalty))
            backs = set_lanes_through(backs, lane, back)
        store(block.earlier_deltas + first, load(block.earlier_deltas + first) + backs)
    return penalty


cdef inline real update_as(Method method, bint penalised, Rule rule, WeightBlock block) noexcept nogil:
    cdef vec penalty = splat(0)
    cdef Py_ssize_t i
    cdef uint64_t bits
    if not block.inputs:
        for i from 0 <= i < block.n_rows * block.width * LANES by LANES:
            penalty = update(
                method, penalised, &rule, block.weights + i, block.moment_stride, load(block.gradient + i), penalty
            )
    elif block.masks:
        for i in range(ceil_div(block.n_rows, 64) - 1, -1, -1):
            bits = block.masks[i]
            while bits:
                update_row(method, False, &rule, &block, 64 * i + lowest_bit(bits), &penalty)
                bits &= bits - 1
    elif block.width == 1 and not penalised:  # the same call, compiled without the loop over a row
        update_rows(method, False, &rule, block)
    elif block.width == 2 and not penalised:
        update_rows(method, False, &rule, block)
    else:
        penalty = update_rows(method, penalised, &rule, block)
    return first_lane(lane_sum(penalty)) if penalised else 0


cdef real update_other(bint penalised, const Rule* rule, const WeightBlock* block) noexcept nogil:
    """Any rule, chosen inside the loop. A rule needs a case in `update_by` only for speed."""
    return update_as(rule.method, penalised, rule[0], block[0])


cdef inline real update_by(bint penalised, const Rule* rule, const WeightBlock* block) noexcept nogil:
    if rule.method == ADAM:
        return update_as(ADAM, penalised, rule[0], block[0])
    if rule.method == MOMENTUM:
        return update_as(MOMENTUM, penalised, rule[0], block[0])
    if rule.method == NESTEROV:
        return update_as(NESTEROV, penalised, rule[0], block[0])
    if rule.method == DESCENT:
        return update_as(DESCENT, penalised, rule[0], block[0])
    if rule.method == ADAGRAD:
        return update_as(ADAGRAD, penalised, rule[0], block[0])
    return update_other(penalised, rule, block)


cdef real update_block(const Rule* rule, const WeightBlock* block, bint is_bias) noexcept nogil:
    """Apply the rule. Return the penalty on these weights before the change; biases have none."""
    if rule.penalised and not is_bias:
        return update_by(True, rule, block)
    return update_by(False, rule, block)


cdef real update_in_stages(const Rule* rule, WeightBlock block, bint is_bias) noexcept nogil:
    """Add a micro-batch's gradient to the batch's. After the last one, apply the rule to the sum."""
    cdef real* total = block.weights + rule.sum_slot * block.moment_stride
    cdef real penalty = 0
    cdef Py_ssize_t j
    for j from 0 <= j < block.width * LANES by LANES:
        store(total + j, load(total + j) + load(block.gradient + j))
    if rule.ends_batch:
        block.gradient = total
        penalty = update_block(rule, &block, is_bias)
        memset(total, 0, block.width * LANES * sizeof(real))
    return penalty


cdef inline real update_run(
    const Rule* rule, real* weights, Py_ssize_t moment_stride, const real* gradient, Py_ssize_t n, bint is_bias
) noexcept nogil:
    """Update n contiguous weights, a multiple of LANES."""
    cdef WeightBlock block = WeightBlock(weights, moment_stride, gradient, 1, n // LANES, NULL, NULL, NULL)
    if rule.sum_slot:
        return update_in_stages(rule, block, is_bias)
    return update_block(rule, &block, is_bias)
