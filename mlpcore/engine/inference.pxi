# Prediction and loss measurement, a block of rows at a time.

cdef struct Reader:
    # One thread's room for a block. Layers take turns with two buffers, which keeps it in the cache.
    Pass p
    Matrix gathered  # the input, where it has to be copied
    bint across
    real* units[2]  # (widest + 1, ACROSS)


cdef struct Reading:
    Source inputs
    Py_ssize_t first  # position
    Py_ssize_t end
    Py_ssize_t block_rows
    real* outputs  # (end - first, n_outputs), or NULL to measure the loss
    Goals goals
    double* results  # for each block, its loss or zero; NaN if an input or output is not finite
    Reader* readers  # [rank]
    char apart[64]
    atomic_long next_block
    char also_apart[64]


cdef Reader new_reader(const Net* net, Py_ssize_t n_rows, bint compressed, Arena arena) except *:
    cdef Reader reader
    cdef real* buffers[2]
    cdef Py_ssize_t i, widest = 0, last = net.n_layers - 1
    reader.p = new_pass(net, n_rows, compressed, arena)
    reader.gathered = reader.p.values[0]
    reader.across = False
    for i in range(net.n_layers):
        widest = max(widest, row_stride(net.layers[i].n_out))
    buffers[:] = [arena.reals(n_rows * widest), arena.reals(n_rows * widest)]
    for i in range(net.n_layers):
        reader.p.values[i + 1] = Matrix(buffers[i % 2], row_stride(net.layers[i].n_out))
    reader.p.deltas[last] = Matrix(buffers[(last + 1) % 2], row_stride(net.layers[last].n_out))
    return reader


cdef inline bint is_one_run(const Source* inputs) noexcept nogil:
    return not (inputs.order or inputs.starts) and inputs.row_step == inputs.n_columns * inputs.column_step


cdef inline bint can_stay(const Pass* p, const Source* inputs, Py_ssize_t end) noexcept nogil:
    """Whether rows can be multiplied where they lie. Their last vector runs on, and a narrow layer writes to it."""
    return (
        (inputs.end - end) * inputs.n_columns >= LANES and is_native(inputs) and is_one_run(inputs)
        and not p.net.layers[0].narrow
    )


cdef real predict_block(
    const Reader* reader, const Source* inputs, Py_ssize_t position, Py_ssize_t n_rows, real* outputs
) noexcept nogil:
    """Return an alarm that saw the inputs and outputs. Without `outputs`, leave the last sums in the pass."""
    cdef const Pass* p = &reader.p
    cdef const Layer* last = &p.net.layers[p.net.n_layers - 1]
    cdef Matrix z = p.values[p.net.n_layers]
    cdef vec peak, alarm = splat(0)
    cdef Py_ssize_t i, n = last.n_out
    if reader.across:
        return predict_across(p, inputs, position, n_rows, <real**>reader.units, outputs)
    p.values[0] = reader.gathered
    if inputs.starts:
        forward_compressed(p, inputs, position, n_rows, all_panels(p, 0))
    elif can_stay(p, inputs, position + n_rows):
        p.values[0] = Matrix(<real*>address_at(inputs, position), inputs.n_columns)
        alarm = splat(sound_alarm(p.values[0].data, n_rows * inputs.n_columns))
    else:
        alarm = splat(gather(inputs, position, n_rows, p.values[0]))
    if n_rows == 1 and not inputs.starts:
        forward_row(p)
    else:
        for i in range(inputs.starts != NULL, p.net.n_layers):
            forward(p, i, Span(0, n_rows), all_panels(p, i))
    if outputs:
        activate(last.activation, z, n_rows, ceil_div(n, LANES))
        for i in range(n_rows if last.activation == SOFTMAX else 0):
            softmax(corner(z, i, 0).data, corner(z, i, 0).data, n, 0, &peak)
        for i in range(n_rows):
            alarm = alarm + copy_values(corner(z, i, 0).data, outputs + i * n, n, False)
    return first_lane(lane_sum(alarm))


cdef inline double read_block(const Reading* reading, const Reader* reader, Py_ssize_t row) noexcept nogil:
    cdef const Source* inputs = &reading.inputs
    cdef Py_ssize_t position = reading.first + row, n_rows = min(reading.block_rows, reading.end - position)
    cdef Py_ssize_t n_out = reader.p.net.layers[reader.p.net.n_layers - 1].n_out
    if is_one_run(inputs):
        reader.p.ahead.next = address_at(inputs, position + n_rows)
        reader.p.ahead.end = address_at(inputs, min(position + 2 * n_rows, reading.end))
    if reading.outputs:
        return predict_block(reader, inputs, position, n_rows, reading.outputs + row * n_out)
    cdef real alarm = predict_block(reader, inputs, position, n_rows, NULL)
    return alarm + score_rows(&reader.p, &reading.goals, position, Span(0, n_rows), 1)


cdef void reading_task(void* job, Member* me) noexcept nogil:
    """Each thread takes a share of the blocks that are left, so a slow one holds nobody up for long."""
    cdef Reading* reading = <Reading*>job
    cdef Py_ssize_t n_blocks = ceil_div(reading.end - reading.first, reading.block_rows)
    cdef Py_ssize_t first, block, helping
    while True:
        helping = 1 + max(0, n_blocks - atomic_load(&reading.next_block)) // (3 * me.size)
        first = atomic_fetch_add(&reading.next_block, helping)
        if first >= n_blocks:
            return
        for block in range(first, min(n_blocks, first + helping)):
            reading.results[block] = read_block(reading, &reading.readers[me.rank], block * reading.block_rows)
