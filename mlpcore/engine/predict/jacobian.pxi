# Each output's derivative by each input: one backward pass for each output, over a block of rows.

cdef void seed_deltas(const Pass* p, Py_ssize_t n_rows, Py_ssize_t output) noexcept nogil:
    """Set the last deltas to one output's derivatives by the last sums."""
    cdef Py_ssize_t i, j, last = p.net.n_layers - 1
    cdef Head head = p.net.head
    cdef vec offset, unit, kept, chosen
    cdef const real* z
    cdef real* delta
    if head.output == SOFTMAX:
        softmax(p.values[last + 1], p.deltas[last], n_rows, head.n, 0)
    for i in range(n_rows):
        z, delta = pointer_to(p.values[last + 1], i, 0), pointer_to(p.deltas[last], i, 0)
        chosen = splat(delta[output])
        for j from 0 <= j < head.n by LANES:
            offset = lane_numbers() - splat(output - j)
            unit = if_less(offset * offset, splat(0.25), splat(1), splat(0))
            if head.output == SOFTMAX:
                store(delta + j, chosen * (unit - load(delta + j)))
            else:
                value_and_kept(head.output, load(z + j), &kept)
                store(delta + j, through_slope(head.output, kept, unit))


cdef real jacobian(const Pass* p, Py_ssize_t n_rows, Matrix by_input, real* target) noexcept nogil:
    """After a forward pass, fill `target`, (rows, outputs, inputs). Return NaN if any is not finite, else 0."""
    cdef Py_ssize_t output, i, row, n_inputs = p.net.layers[0].n_in, n_outputs = p.net.head.n
    cdef Span rows = Span(0, n_rows)
    cdef vec nonfinite = splat(0)
    cdef real* derivatives
    for output in range(n_outputs):
        seed_deltas(p, n_rows, output)
        for i in range(p.net.n_layers - 1, -1, -1):
            backward(
                p, i, Region(rows, all_columns(p.net.layers[i].n_out)), Span(0, p.net.layers[i].n_in),
                p.deltas[i - 1] if i else by_input,
            )
            if i:
                finish_deltas(p, i - 1, Region(rows, all_columns(p.net.layers[i].n_in)))
        for row in range(n_rows):
            derivatives = target + (row * n_outputs + output) * n_inputs
            nonfinite = nonfinite + copy_values(pointer_to(by_input, row, 0), derivatives, n_inputs, False)
    return first_lane(lane_sum(nonfinite))
