# The update of a first layer whose input is sparse, at a cost that follows the batch's non-zeros.
#
# A *ramp group* is a run of inputs that interpolate between the knots of one number, so that a row has two of them.
# Weights on such inputs would each learn alone. The rule is applied instead to the weights of equivalent ramps,
# where ramp j is 1 from knot j upwards and -1 below it: then a gradient at one knot also moves its neighbours.

cdef struct SparsePart:
    # One part of the layer. It outlives the call that a thread runs it in.
    Coasting coasting
    int32_t* woken  # the rows that the present batch needs, if the layer coasts
    Py_ssize_t n_woken
    char padding[64]  # so that two threads' parts share no cache line


cdef struct Ramps:
    const Span* groups  # in rising order
    Py_ssize_t count


cdef void wake_sparse_rows(
    const Layer* layer, SparsePart* part, Source source, Py_ssize_t position, Py_ssize_t n_rows
) noexcept nogil:
    """List the rows of weights that a batch needs, and bring them up to date."""
    cdef Coasting* coasting = &part.coasting
    cdef Py_ssize_t i, row, n_woken = 0
    cdef int64_t entry
    cdef int32_t column, now
    if coasting.now == COAST_STEPS:
        catch_up_all(layer, coasting)
    now = coasting.now
    for i in range(n_rows):
        fetch_sparse_ahead(&source, position + i)
        row = row_at(&source, position + i)
        for entry in range(source.starts[row], source.starts[row + 1]):
            column = source.columns[entry]
            if coasting.current_at[column] <= now:
                if coasting.drifts:
                    catch_up(layer, coasting, column)
                coasting.current_at[column] = now + 1
                part.woken[n_woken] = column
                n_woken += 1
    part.n_woken = n_woken


cdef void to_ramps(real* weights, real* gradient, Py_ssize_t n, Py_ssize_t stride) noexcept nogil:
    """Turn n knots' weights into their ramps' (differences), and likewise the gradient (running sums)."""
    cdef Py_ssize_t j, k
    cdef vec total, below, previous, here, half = splat(0.5)
    for j from 0 <= j < stride by LANES:
        total = splat(0)
        for k in range(n):
            total = total + load(gradient + k * stride + j)
        below, previous = splat(0), -load(weights + (n - 1) * stride + j)
        for k in range(n):
            here = load(gradient + k * stride + j)
            store(gradient + k * stride + j, multiply_add(splat(-2), below, total))
            below = below + here
            here = load(weights + k * stride + j)
            store(weights + k * stride + j, half * (here - previous))
            previous = here


cdef void to_knots(real* weights, Py_ssize_t n, Py_ssize_t stride) noexcept nogil:
    cdef Py_ssize_t j, k
    cdef vec level
    for j from 0 <= j < stride by LANES:
        level = splat(0)
        for k in range(n):
            level = level - load(weights + k * stride + j)
        for k in range(n):
            level = multiply_add(splat(2), load(weights + k * stride + j), level)
            store(weights + k * stride + j, level)


cdef inline real apply_and_clear(
    const Rule* rule, const Layer* layer, const Panel* panel, real* gradient, Span rows
) noexcept nogil:
    cdef Py_ssize_t first, n, end = (rows.first + rows.count) * panel.stride, block = BLOCK_ROWS * panel.stride
    cdef real penalty = 0
    for first from rows.first * panel.stride <= first < end by block:
        n = min(end - first, block)
        penalty += update_run(rule, layer.base + panel.offset + first, layer.moment_stride, gradient + first, n, False)
        memset(gradient + first, 0, n * sizeof(real))
    return penalty


cdef real update_sparse_panel(
    const Rule* rule, const Layer* layer, const Panel* panel, const SparsePart* part, Ramps ramps, real* gradient
) noexcept nogil:
    """Apply one panel's gradient, (n_in, its columns), and leave that zero. Return the penalty."""
    cdef Py_ssize_t index, done = 0
    cdef Span group
    cdef real* weights
    cdef real penalty = 0
    for index in range(ramps.count):
        group = ramps.groups[index]
        if not part.coasting.enabled:
            penalty += apply_and_clear(rule, layer, panel, gradient, Span(done, group.first - done))
        weights = pointer_to(weights_of(layer, panel), group.first, 0)
        to_ramps(weights, gradient + group.first * panel.stride, group.count, panel.stride)
        penalty += apply_and_clear(rule, layer, panel, gradient, group)
        to_knots(weights, group.count, panel.stride)
        done = group.first + group.count
    if not part.coasting.enabled:
        return penalty + apply_and_clear(rule, layer, panel, gradient, Span(done, layer.n_in - done))
    for index in range(part.n_woken):
        apply_and_clear(rule, layer, panel, gradient, Span(part.woken[index], 1))
    return 0


cdef inline void end_sparse_step(SparsePart* part, const Rule* rule) noexcept nogil:
    if part.coasting.enabled:
        if part.coasting.adam:
            record_adam_step(&part.coasting, rule)
        part.coasting.now += 1
