# One layer's part in the forward pass, the backward pass and the gradient.

cdef struct Pass:
    # What one thread needs to take rows through a network.
    Net net
    Matrix* values  # [i] is layer i's input, (rows, n_in); the last holds the output layer's sums
    Matrix* deltas  # [i] is the loss's derivative by layer i's sums, (rows, n_out)
    Matrix* slopes  # NULL in prediction; [i] is laid out as layer i's outputs, if its activation keeps its slope
    Matrix targets  # (rows, n_outputs)
    real* row_weights  # (rows,)
    real* column  # (rows,)
    Dropout dropout
    uint64_t* masks
    real* panel  # room for one panel of DEPTH rows
    Prefetch* ahead


cdef Pass new_pass(const Net* net, Py_ssize_t n_rows, bint sparse, Arena arena) except *:
    """The caller provides the layers' outputs and deltas."""
    cdef Matrix* values = <Matrix*>arena.take((3 * net.n_layers + 1) * sizeof(Matrix))
    values[0] = arena.matrix(0 if sparse else n_rows, net.layers[0].n_in)
    return Pass(
        net[0], values, values + net.n_layers + 1, NULL, arena.matrix(n_rows, net.layers[net.n_layers - 1].n_out),
        arena.reals(n_rows + LANES), arena.reals(n_rows + LANES), Dropout(0, 0, 0),
        arena.masks(n_rows, net.widest), NULL, <Prefetch*>arena.take(sizeof(Prefetch)),
    )


cdef Pass new_backward_pass(const Net* net, Py_ssize_t n_rows, bint sparse, Arena arena) except *:
    """A pass that keeps each layer's outputs, slopes and deltas."""
    cdef Pass p = new_pass(net, n_rows, sparse, arena)
    cdef Py_ssize_t i
    p.panel = arena.reals(min(net.widest, <Py_ssize_t>DEPTH) * PANEL * LANES)
    p.slopes = p.deltas + net.n_layers
    for i in range(net.n_layers):
        p.values[i + 1] = arena.matrix(n_rows, net.layers[i].n_out)
        p.deltas[i] = arena.matrix(n_rows, net.layers[i].n_out)
        if keeps_slope(net.layers[i].activation):
            p.slopes[i] = arena.matrix(n_rows, net.layers[i].n_out)
    return p


cdef inline uint64_t* masks_for(
    const Pass* p, bint may_skip, Matrix m, Py_ssize_t n_rows, Py_ssize_t n_columns, Py_ssize_t width
) noexcept nogil:
    """Room for masks if m's zeros should be skipped in products with panels of this width, or else NULL."""
    if may_skip and width > 1 and n_columns >= 32 and n_rows and worth_skipping(m, n_rows, n_columns, width):
        return p.masks
    return NULL


cdef void finish_any_outputs(const Pass* p, Py_ssize_t i, Region region) noexcept nogil:
    cdef Matrix sums = submatrix(p.values[i + 1], region.rows.first, region.columns.first)
    cdef Activation kind = p.net.layers[i].activation
    cdef real* slopes = NULL
    if keeps_slope(kind) and p.slopes:
        slopes = pointer_to(p.slopes[i], region.rows.first, region.columns.first)
    activate(kind, sums, slopes, region.rows.count, region.columns.count // LANES)
    if p.dropout.rate:
        drop(&p.dropout, i, p.values[i + 1], region)


cdef inline void finish_outputs(const Pass* p, Py_ssize_t i, Region region) noexcept nogil:
    """Turn a hidden layer's sums into its outputs. Plain ReLU is inlined, since a call would cost as much."""
    cdef Matrix sums = submatrix(p.values[i + 1], region.rows.first, region.columns.first)
    if i + 1 == p.net.n_layers:
        return
    if p.net.layers[i].activation == RELU and not p.dropout.rate:
        activate_as(RELU, sums, NULL, region.rows.count, region.columns.count // LANES)
    else:
        finish_any_outputs(p, i, region)


cdef void forward_transposed(const Pass* p, Py_ssize_t i, Span rows) noexcept nogil:
    """A dot product for each output. The inputs' padding is cleared, as the gradient needs too."""
    cdef const Layer* layer = &p.net.layers[i]
    cdef Matrix w = weights_of(layer, layer.panels), inputs = p.values[i], outputs = p.values[i + 1]
    cdef vec tail, dot, sums, bias = load(bias_of(&p.net, layer, layer.panels).data)
    cdef Py_ssize_t row, j, k, n_in = layer.n_in, n_out = layer.n_out, last = (n_in - 1) & -LANES
    cdef real* a
    for row in range(rows.first, rows.first + rows.count):
        a = pointer_to(inputs, row, 0)
        tail = keep_first(load(a + last), n_in - last, 0)
        store(a + last, tail)
        sums = splat(0)
        for j in range(n_out - 1, -1, -1):
            dot = tail * load(w.data + j * w.stride + last)
            for k from 0 <= k < last by LANES:
                dot = multiply_add(load(a + k), load(w.data + j * w.stride + k), dot)
            sums = set_lanes_through(sums, j, lane_sum(dot))
        store(pointer_to(outputs, row, 0), sums + bias)
    finish_outputs(p, i, Region(rows, Span(0, LANES)))


cdef inline void forward_as(bint single, const Pass* p, Py_ssize_t i, Span rows, Span panels) noexcept nogil:
    """values[i + 1] = activation(values[i] W + bias), for some rows and panels."""
    cdef const Layer* layer = &p.net.layers[i]
    if layer.transposed:
        forward_transposed(p, i, rows)
        return
    cdef const Panel* panel
    cdef Matrix inputs = submatrix(p.values[i], rows.first, 0)
    cdef uint64_t* masks = masks_for(
        p, layer.may_skip and not single, inputs, rows.count, layer.n_in, layer.panels[0].width
    )
    cdef Operand a = by_rows(inputs, rows.count, layer.n_in, masks)
    cdef Product product
    cdef Py_ssize_t index
    for index in range(panels.first, panels.first + panels.count):
        panel = &layer.panels[index]
        product = Product(
            a, weights_of(layer, panel), bias_of(&p.net, layer, panel),
            submatrix(p.values[i + 1], rows.first, panel.column), rows.count, layer.n_in, panel.width, p.ahead,
        )
        if single:
            masked_by_width(&product, True)
        else:
            multiply(&product)
        finish_outputs(p, i, Region(rows, columns_of(panel)))


cdef void forward(const Pass* p, Py_ssize_t i, Span rows, Span panels) noexcept nogil:
    forward_as(False, p, i, rows, panels)


cdef void forward_partly(const Pass* p, Region inputs, bint with_bias, Matrix target) noexcept nogil:
    """target = what some of the first layer's inputs add to its sums."""
    cdef const Layer* layer = p.net.layers
    cdef const Panel* panel
    cdef Matrix values = submatrix(p.values[0], 0, inputs.columns.first)
    cdef Py_ssize_t index, n_rows = inputs.rows.count, depth = inputs.columns.count
    cdef Operand a = by_rows(values, n_rows, depth, masks_for(p, True, values, n_rows, depth, layer.panels[0].width))
    cdef Product product
    for index in range(layer.n_panels):
        panel = &layer.panels[index]
        product = Product(
            a, submatrix(weights_of(layer, panel), inputs.columns.first, 0), zero_rows(),
            submatrix(target, 0, panel.column), n_rows, depth, panel.width, p.ahead,
        )
        if with_bias:
            product.start = bias_of(&p.net, layer, panel)
        multiply(&product)


cdef inline Span all_panels(const Pass* p, Py_ssize_t i) noexcept nogil:
    return Span(0, p.net.layers[i].n_panels)


cdef void forward_row(const Pass* p) noexcept nogil:
    """The whole forward pass for row 0, compiled for exactly one row."""
    cdef Py_ssize_t i
    for i in range(p.net.n_layers):
        forward_as(True, p, i, Span(0, 1), all_panels(p, i))


cdef inline Span all_columns(Py_ssize_t n) noexcept nogil:
    return Span(0, round_up(n, LANES))


cdef inline real loss_and_deltas(
    const Pass* p, const Targets* targets, Py_ssize_t position, Span rows, double row_weight
) noexcept nogil:
    """The rows' weighted loss, whose derivatives become the last deltas. Row 0 is at `position`."""
    cdef Py_ssize_t last = p.net.n_layers - 1, n_out = p.net.head.n
    cdef Matrix z = submatrix(p.values[last + 1], rows.first, 0), delta = submatrix(p.deltas[last], rows.first, 0)
    gather_weights(targets, position + rows.first, rows.count, row_weight, p.row_weights)
    if n_out == 1 and rows.count > 4:
        gather_column(targets, position + rows.first, rows.count, p.targets.data)
        return column_losses(&p.net.head, z, p.targets.data, delta, p.row_weights, rows.count, p.column)
    gather_targets(targets, position + rows.first, rows.count, n_out, p.targets)
    return row_losses(&p.net.head, z, p.targets, delta, p.row_weights, rows.count)


cdef void finish_any_deltas(const Pass* p, Py_ssize_t i, Region region) noexcept nogil:
    cdef Activation kind = p.net.layers[i].activation
    cdef Matrix kept = p.slopes[i] if keeps_slope(kind) else p.values[i + 1]
    cdef Matrix delta = submatrix(p.deltas[i], region.rows.first, region.columns.first)
    cdef Py_ssize_t row, j
    cdef vec undropped
    kept = submatrix(kept, region.rows.first, region.columns.first)
    if p.dropout.rate:
        drop(&p.dropout, i, p.deltas[i], region)
    # Dropout scaled the outputs up, which changes neither a kept slope nor ReLU's.
    if not p.dropout.rate or keeps_slope(kind) or kind == RELU:
        apply_slope(kind, kept, delta, region.rows.count, region.columns.count // LANES)
        return
    for row in range(region.rows.count):
        for j from 0 <= j < region.columns.count by LANES:
            undropped = load(pointer_to(kept, row, j)) * splat(1 - p.dropout.rate)
            store(pointer_to(delta, row, j), through_slope(kind, undropped, load(pointer_to(delta, row, j))))


cdef inline void finish_deltas(const Pass* p, Py_ssize_t i, Region region) noexcept nogil:
    """Turn derivatives by hidden layer i's outputs into derivatives by its sums."""
    cdef Matrix outputs = submatrix(p.values[i + 1], region.rows.first, region.columns.first)
    cdef Matrix delta = submatrix(p.deltas[i], region.rows.first, region.columns.first)
    if p.net.layers[i].activation == RELU and not p.dropout.rate:
        apply_slope_as(RELU, outputs, delta, region.rows.count, region.columns.count // LANES)
    else:
        finish_any_deltas(p, i, region)


cdef void transpose_weights(const Layer* layer, Span inputs, Span outputs, Matrix target) noexcept nogil:
    """Copy W[inputs, outputs], which may span several panels, to `target` transposed."""
    cdef const Panel* panel
    cdef Py_ssize_t index, first, end
    for index in range(layer.n_panels):
        panel = &layer.panels[index]
        first = max(panel.column, outputs.first)
        end = min(panel.column + panel.stride, outputs.first + outputs.count)
        if first < end:
            transpose(
                submatrix(weights_of(layer, panel), inputs.first, first - panel.column),
                submatrix(target, first - outputs.first, 0), inputs.count, end - first, True,
            )


cdef void backward(const Pass* p, Py_ssize_t i, Region region, Matrix target) noexcept nogil:
    """target = deltas[i] W' in the region's rows, summed over its columns."""
    cdef const Layer* layer = &p.net.layers[i]
    cdef Span strip, rows = region.rows
    cdef Matrix deltas = submatrix(p.deltas[i], rows.first, region.columns.first)
    cdef Py_ssize_t depth = min(region.columns.count, layer.n_out - region.columns.first)
    cdef Py_ssize_t index, k, vectors = ceil_div(layer.n_in, LANES), n_strips = ceil_div(vectors, PANEL)
    cdef Product product = Product(
        by_rows(deltas, rows.count, depth, NULL), weights_of(layer, layer.panels), zero_rows(),
        submatrix(target, rows.first, 0), rows.count, depth, vectors, p.ahead,
    )
    if layer.transposed:
        multiply(&product)
        return
    cdef bint may_skip = i + 1 < p.net.n_layers and p.net.layers[i + 1].may_skip  # deltas are zero where outputs are
    cdef Operand a = by_rows(
        deltas, rows.count, depth, masks_for(p, may_skip, deltas, rows.count, depth, ceil_div(vectors, n_strips))
    )
    for index in range(n_strips):
        strip = portion(vectors, index, n_strips)
        product.width = strip.count
        strip = Span(strip.first * LANES, min(strip.count * LANES, layer.n_in - strip.first * LANES))
        product.b = Matrix(p.panel, product.width * LANES)
        product.c = submatrix(target, rows.first, strip.first)
        for k from 0 <= k < depth by DEPTH:
            product.a = part_of(a, k)
            product.start = product.c if k else zero_rows()
            product.depth = min(depth - k, <Py_ssize_t>DEPTH)
            transpose_weights(layer, strip, Span(region.columns.first + k, product.depth), product.b)
            multiply(&product)


cdef inline Operand transposed_inputs(const Pass* p, Py_ssize_t i, Span rows, Span columns) noexcept nogil:
    cdef const Layer* layer = &p.net.layers[i]
    cdef Matrix inputs = submatrix(p.values[i], rows.first, columns.first)
    cdef bint may_skip = layer.may_skip and rows.count >= 32
    cdef uint64_t* masks = masks_for(p, may_skip, inputs, rows.count, columns.count, layer.panels[0].width)
    return by_columns(inputs, columns.count, rows.count, masks)


cdef inline void gradient(
    const Pass* p, Operand a, Py_ssize_t n_rows, Matrix b, Region region, real* target
) noexcept nogil:
    """target = a b[region], contiguous, for n_rows of a."""
    cdef Product product = Product(
        a, submatrix(b, region.rows.first, region.columns.first), zero_rows(), Matrix(target, region.columns.count),
        n_rows, region.rows.count, region.columns.count // LANES, p.ahead,
    )
    multiply(&product)


cdef void bias_gradient(Matrix deltas, Region region, real* target) noexcept nogil:
    """The sum of each column."""
    cdef Py_ssize_t i, j
    cdef vec even, odd
    for j from 0 <= j < region.columns.count by LANES:
        even = odd = splat(0)
        for i in range(region.rows.first, region.rows.first + region.rows.count):
            even, odd = odd, even + load(pointer_to(deltas, i, region.columns.first + j))
        store(target + j, even + odd)


cdef inline void layer_gradient(const Pass* p, Py_ssize_t i, Span rows, real* target) noexcept nogil:
    """Write the gradient from these rows to `target`, at the layer's own offsets."""
    cdef const Layer* layer = &p.net.layers[i]
    cdef const Panel* panel = layer.panels
    cdef Operand a
    cdef Py_ssize_t index
    if layer.transposed:
        a = by_columns(submatrix(p.deltas[i], rows.first, 0), layer.n_out, rows.count, NULL)
        gradient(p, a, layer.n_out, p.values[i], Region(rows, all_columns(layer.n_in)), target + panel.offset)
    else:
        a = transposed_inputs(p, i, rows, Span(0, layer.n_in))
        for index in range(layer.n_panels):
            panel = &layer.panels[index]
            gradient(p, a, layer.n_in, p.deltas[i], Region(rows, columns_of(panel)), target + panel.offset)
    if p.net.has_bias:
        bias_gradient(p.deltas[i], Region(rows, all_columns(layer.n_out)), target + layer.bias)
