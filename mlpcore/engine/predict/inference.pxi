# Prediction and loss measurement, a block of rows at a time.

cdef struct Workspace:
    # One thread's room for a block. Layers take turns with two buffers, which keeps it in the cache.
    Pass p
    Matrix gathered  # the input, where it has to be copied
    bint rows_in_lanes
    real* buffers[2]
    Matrix by_input  # (rows, n_inputs), for derivatives; else no data


cdef struct Inference:
    Source inputs
    Py_ssize_t first  # position
    Py_ssize_t end
    Py_ssize_t block_rows
    real* outputs  # (end - first, n_outputs); with n_inputs more for derivatives; or NULL to measure the loss
    Targets targets
    double* results  # for each block, its loss or zero; NaN if an input or output is not finite
    Workspace* workspaces  # [rank]
    char padding[64]
    atomic_int64 next_block
    char more_padding[64]


cdef Workspace new_workspace(const Net* net, Py_ssize_t n_rows, bint sparse, bint in_lanes, Arena arena) except *:
    cdef Workspace workspace
    cdef real** buffers = workspace.buffers
    cdef Py_ssize_t i, widest = net.widest * in_lanes, last = net.n_layers - 1
    workspace.p = new_pass(net, n_rows, sparse, arena)
    workspace.gathered = workspace.p.values[0]
    workspace.rows_in_lanes = in_lanes
    workspace.by_input.data = NULL
    for i in range(net.n_layers):
        widest = max(widest, row_stride(net.layers[i].n_out))
    buffers[0], buffers[1] = arena.reals(n_rows * widest), arena.reals(n_rows * widest)
    for i in range(net.n_layers):
        workspace.p.values[i + 1] = Matrix(buffers[i % 2], row_stride(net.layers[i].n_out))
    workspace.p.deltas[last] = Matrix(buffers[(last + 1) % 2], row_stride(net.layers[last].n_out))
    return workspace


cdef inline bint is_one_run(const Source* inputs) noexcept nogil:
    return not (inputs.order or inputs.starts) and inputs.row_step == inputs.n_columns * inputs.column_step


cdef inline bint can_read_in_place(const Pass* p, const Source* inputs, Py_ssize_t end) noexcept nogil:
    """Whether rows can be multiplied where they lie. Their last vector runs on, and a backward pass may clear it."""
    return (inputs.end - end) * inputs.n_columns >= LANES and is_native(inputs) and is_one_run(inputs) and not p.slopes


cdef inline real forward_layer(const Pass* p, Py_ssize_t i, Py_ssize_t n_rows) noexcept nogil:
    if is_narrow(p.net.layers[i].arithmetic):
        return forward_frozen(p, i, n_rows)
    if n_rows == 1:
        forward_single(p, i)
    else:
        forward(p, i, Span(0, n_rows), all_panels(p, i))
    return 0


cdef real forward_in_place(const Pass* p, Py_ssize_t n_rows) noexcept nogil:
    """The first layer. Return NaN if an input is not finite, else 0."""
    cdef Layer* layer = p.net.layers
    cdef Layer unfinished = layer[0]
    cdef Pass first = p[0]
    cdef Matrix sums = p.values[1]
    if is_integer(layer.arithmetic):
        return forward_frozen(p, 0, n_rows)
    if layer.n_in <= 2 * layer.n_out:
        return check_finite(p.values[0].data, n_rows * layer.n_in) + forward_layer(p, 0, n_rows)
    # Such an input spoils every sum of its row, so the sums tell whether to look.
    unfinished.activation, first.net.layers = LINEAR, &unfinished
    forward_layer(&first, 0, n_rows)
    cdef vec spoiled = splat(0)
    cdef Py_ssize_t i
    for i in range(n_rows):
        spoiled = spoiled + nan_unless_finite(load(pointer_to(sums, i, 0)))
    finish_outputs(p, 0, Region(Span(0, n_rows), all_columns(layer.n_out)))
    return check_finite(p.values[0].data, n_rows * layer.n_in) if first_lane(spoiled) else 0


cdef real predict_block(
    const Workspace* workspace, const Source* inputs, Py_ssize_t position, Py_ssize_t n_rows, real* outputs
) noexcept nogil:
    """Return NaN if an input or output is not finite, else 0. Without `outputs`, leave the last sums in `p`."""
    cdef const Pass* p = &workspace.p
    cdef const Layer* last = &p.net.layers[p.net.n_layers - 1]
    cdef Matrix z = p.values[p.net.n_layers]
    cdef vec nonfinite = splat(0)
    cdef Py_ssize_t i, n = last.n_out
    if workspace.rows_in_lanes:
        return predict_rows_in_lanes(p, inputs, position, n_rows, <real**>workspace.buffers, outputs)
    p.values[0] = workspace.gathered
    if inputs.starts:
        forward_sparse(p, inputs, position, n_rows, all_panels(p, 0))
    elif can_read_in_place(p, inputs, position + n_rows):
        p.values[0] = Matrix(<real*>address_at(inputs, position), inputs.n_columns)
        nonfinite = splat(forward_in_place(p, n_rows))
    else:
        nonfinite = splat(gather(inputs, position, n_rows, p.values[0]))
        nonfinite = nonfinite + splat(forward_layer(p, 0, n_rows))
    for i in range(1, p.net.n_layers):
        nonfinite = nonfinite + splat(forward_layer(p, i, n_rows))
    if outputs and n == 1 and n_rows > 1:  # side by side, they take a lane each and not a vector
        for i in range(n_rows):
            p.column[i] = pointer_to(z, i, 0)[0]
        z, n_rows, n = Matrix(p.column, 0), 1, n_rows
    if outputs:
        activate(last.activation, z, NULL, n_rows, ceil_div(n, LANES))
        if last.activation == SOFTMAX:
            softmax(z, z, n_rows, n, 0)
        for i in range(n_rows):
            nonfinite = nonfinite + copy_values(pointer_to(z, i, 0), outputs + i * n, n, False)
    return first_lane(lane_sum(nonfinite))


cdef inline double infer_block(const Inference* job, const Workspace* workspace, Py_ssize_t row) noexcept nogil:
    cdef const Source* inputs = &job.inputs
    cdef Py_ssize_t position = job.first + row, n_rows = min(job.block_rows, job.end - position)
    cdef Py_ssize_t n_out = workspace.p.net.head.n
    cdef real nonfinite
    if is_one_run(inputs):
        workspace.p.ahead.next = address_at(inputs, position + n_rows)
        workspace.p.ahead.end = address_at(inputs, min(position + 2 * n_rows, job.end))
    if job.outputs and not workspace.by_input.data:
        return predict_block(workspace, inputs, position, n_rows, job.outputs + row * n_out)
    nonfinite = predict_block(workspace, inputs, position, n_rows, NULL)
    if job.outputs:
        return nonfinite + jacobian(
            &workspace.p, n_rows, workspace.by_input, job.outputs + row * n_out * inputs.n_columns
        )
    return nonfinite + loss_and_deltas(&workspace.p, &job.targets, position, Span(0, n_rows), 1)


cdef void inference_task(void* address, Member* me) noexcept nogil:
    """Each thread takes a share of the blocks that are left, so a slow one holds nobody up for long."""
    cdef Inference* job = <Inference*>address
    cdef Py_ssize_t n_blocks = ceil_div(job.end - job.first, job.block_rows)
    cdef Py_ssize_t first, block, n_taken
    while True:
        n_taken = 1 + max(0, n_blocks - atomic_load(&job.next_block)) // (3 * me.size)
        first = atomic_fetch_add(&job.next_block, n_taken)
        if first >= n_blocks:
            return
        for block in range(first, min(n_blocks, first + n_taken)):
            job.results[block] = infer_block(job, &job.workspaces[me.rank], block * job.block_rows)
