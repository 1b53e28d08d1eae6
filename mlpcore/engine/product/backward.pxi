# The loss's deltas, and one layer's backward pass and gradient.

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


cdef void backward(const Pass* p, Py_ssize_t i, Region region, Span inputs, Matrix target) noexcept nogil:
    """target = deltas[i] W' in the region's rows, summed over its columns. `inputs` is all, or whole parts."""
    cdef const Layer* layer = &p.net.layers[i]
    cdef Span strip, rows = region.rows
    cdef Matrix deltas = submatrix(p.deltas[i], rows.first, region.columns.first)
    cdef Py_ssize_t depth = min(region.columns.count, layer.n_out - region.columns.first)
    cdef Py_ssize_t index, k, vectors = ceil_div(layer.n_in, LANES)
    cdef Py_ssize_t n_strips = count_panels(layer.n_in, layer.n_parts if layer.split == BY_INPUTS else 1)
    cdef Product product = new_product(
        by_rows(FLOATS, deltas, rows.count, depth, NULL), weights_of(layer, layer.panels), zero_rows(),
        submatrix(target, rows.first, 0), rows.count, depth, vectors, p.ahead,
    )
    if layer.transposed:
        multiply(&product)
        return
    cdef bint may_skip = i + 1 < p.net.n_layers and p.net.layers[i + 1].may_skip  # deltas are zero where outputs are
    cdef Operand a = left_operand(p, layer, may_skip, deltas, rows.count, depth, ceil_div(vectors, n_strips), False)
    for index in range(n_strips):
        strip = portion(vectors, index, n_strips)
        product.width = strip.count
        strip = Span(strip.first * LANES, min(strip.count * LANES, layer.n_in - strip.first * LANES))
        if not within(inputs, strip.first):
            continue
        product.b = Matrix(p.panel, product.width * LANES)
        product.c = submatrix(target, rows.first, strip.first)
        for k from 0 <= k < depth by DEPTH:
            product.a = part_of(a, count_words(a.arithmetic, k))
            product.start = product.c if k else zero_rows()
            product.depth = min(depth - k, <Py_ssize_t>DEPTH)
            transpose_weights(layer, strip, Span(region.columns.first + k, product.depth), product.b)
            multiply_floats(p, &product)


cdef inline Operand transposed_inputs(const Pass* p, Py_ssize_t i, Span rows, Span columns) noexcept nogil:
    cdef const Layer* layer = &p.net.layers[i]
    cdef Matrix inputs = submatrix(p.values[i], rows.first, columns.first)
    cdef bint may_skip = layer.may_skip and rows.count >= 32
    return left_operand(p, layer, may_skip, inputs, rows.count, columns.count, layer.panels[0].width, True)


cdef inline Product gradient_product(
    const Pass* p, Operand a, Py_ssize_t n_rows, Matrix b, Region region, real* target
) noexcept nogil:
    """The product for target = a b[region], contiguous, for n_rows of a."""
    cdef Product product = new_product(
        a, submatrix(b, region.rows.first, region.columns.first), zero_rows(), Matrix(target, region.columns.count),
        n_rows, region.rows.count, region.columns.count // LANES, p.ahead,
    )
    if is_narrow(a.arithmetic):
        round_right(&product, p.right_words)
    return product


cdef inline void gradient(
    const Pass* p, Operand a, Py_ssize_t n_rows, Matrix b, Region region, real* target
) noexcept nogil:
    cdef Product product = gradient_product(p, a, n_rows, b, region, target)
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
