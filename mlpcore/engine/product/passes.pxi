# One layer's part in the forward pass, the backward pass and the gradient.

cdef enum:
    DOT_ROWS = 4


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
    real* left_words  # room for a product's packed operands, if a layer is not in floats
    real* right_words  # or for a frozen layer's integer sums
    Prefetch* ahead


cdef Pass new_pass(const Net* net, Py_ssize_t n_rows, bint sparse, Arena arena) except *:
    """The caller provides the layers' outputs and deltas."""
    cdef Matrix* values = <Matrix*>arena.take((3 * net.n_layers + 1) * sizeof(Matrix))
    values[0] = arena.matrix(0 if sparse else n_rows, net.layers[0].n_in)
    cdef Py_ssize_t i, widest = 0
    for i in range(net.n_layers):
        if is_narrow(net.layers[i].arithmetic):
            widest = max(widest, net.layers[i].n_in, net.layers[i].n_out)
    cdef real* left = arena.reals((n_rows + 1) * row_stride(widest)) if widest else NULL
    cdef real* right = arena.reals(max(n_rows, <Py_ssize_t>DEPTH) * PANEL * LANES) if widest else NULL
    return Pass(
        net[0], values, values + net.n_layers + 1, NULL, arena.matrix(n_rows, net.layers[net.n_layers - 1].n_out),
        arena.reals(n_rows + LANES), arena.reals(n_rows + LANES), Dropout(0, 0, 0),
        arena.masks(n_rows, net.widest), NULL, left, right, <Prefetch*>arena.take(sizeof(Prefetch)),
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


cdef inline Operand left_operand(
    const Pass* p, const Layer* layer, bint may_skip, Matrix m, Py_ssize_t n_rows, Py_ssize_t n_columns,
    Py_ssize_t width, bint transposed,
) noexcept nogil:
    """m or its transpose, in the quickest form for products with panels of this width."""
    cdef uint64_t* masks = NULL
    if may_skip and width > 1 and n_columns >= 32 and n_rows:
        if worth_skipping(layer.arithmetic, m, n_rows, n_columns, n_rows if transposed else n_columns, width):
            masks = p.masks
    if is_narrow(layer.arithmetic) and not masks:
        if transposed:
            return rounded_columns(m, n_columns, n_rows, p.left_words)
        return rounded_rows(m, n_rows, n_columns, p.left_words)
    return by_columns(m, n_columns, n_rows, masks) if transposed else by_rows(FLOATS, m, n_rows, n_columns, masks)


cdef inline void multiply(const Product* p) noexcept nogil:
    if p.a.masks:
        multiply_masked(p)
    else:
        multiply_dense(p)


cdef inline void multiply_floats(const Pass* p, const Product* product) noexcept nogil:
    """A product whose B holds floats, whatever A holds."""
    if is_narrow(product.a.arithmetic):
        multiply_rounding(product, p.right_words)
    else:
        multiply(product)


cdef inline bint fuses_activation(const Pass* p, Py_ssize_t i) noexcept nogil:
    """Whether the tile can finish layer i's outputs as it stores them."""
    return p.net.layers[i].activation == RELU and not p.dropout.rate and i + 1 < p.net.n_layers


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


cdef inline void dot_tile(int n_rows, int n_dots, const Pass* p, Py_ssize_t i, Py_ssize_t row) noexcept nogil:
    """A dot product for each output of some rows, `n_dots` outputs at a time."""
    cdef const Layer* layer = &p.net.layers[i]
    cdef Matrix w = weights_of(layer, layer.panels), a = submatrix(p.values[i], row, 0)
    cdef Py_ssize_t j, k, last = (layer.n_in - 1) & -LANES
    cdef vec dots[DOT_ROWS][4]
    cdef vec sums[DOT_ROWS]
    cdef vec x
    cdef const real* columns[4]
    cdef int r, d
    for r in range(n_rows):
        sums[r] = splat(0)
    for j from layer.n_out - 1 >= j >= 0 by n_dots:
        for d in range(n_dots):
            columns[d] = pointer_to(w, max(j - d, 0), 0)
        for r in range(n_rows):
            x = keep_first(load(pointer_to(a, r, last)), layer.n_in - last, 0)
            if p.slopes:  # the gradient too needs the padding to be zero
                store(pointer_to(a, r, last), x)
            for d in range(n_dots):
                dots[r][d] = x * load(columns[d] + last)
        for k from 0 <= k < last by LANES:
            for r in range(n_rows):
                for d in range(n_dots):
                    dots[r][d] = multiply_add(load(pointer_to(a, r, k)), load(columns[d] + k), dots[r][d])
        for r in range(n_rows):
            for d in range(n_dots):
                sums[r] = set_lanes_through(sums[r], max(j - d, 0), lane_sum(dots[r][d]))
    for r in range(n_rows):
        store(pointer_to(p.values[i + 1], row + r, 0), sums[r] + load(bias_of(&p.net, layer, layer.panels).data))


cdef void forward_transposed(const Pass* p, Py_ssize_t i, Span rows) noexcept nogil:
    cdef Py_ssize_t row = rows.first, end = rows.first + rows.count, n_out = p.net.layers[i].n_out
    cdef int most = 4 if ACCUMULATORS >= 24 else 2
    while row + DOT_ROWS <= end:
        if n_out == 1:
            dot_tile(DOT_ROWS, 1, p, i, row)
        elif round_up(n_out, most) - n_out > 1:
            dot_tile(DOT_ROWS, 2, p, i, row)
        else:
            dot_tile(DOT_ROWS, most, p, i, row)
        row += DOT_ROWS
    for row in range(row, end):
        if n_out == 1:
            dot_tile(1, 1, p, i, row)
        else:
            dot_tile(1, 2, p, i, row)
    finish_outputs(p, i, Region(rows, Span(0, LANES)))


cdef inline void forward_as(bint single, const Pass* p, Py_ssize_t i, Span rows, Span panels) noexcept nogil:
    """values[i + 1] = activation(values[i] W + bias), for some rows and panels."""
    cdef const Layer* layer = &p.net.layers[i]
    if layer.transposed:
        forward_transposed(p, i, rows)
        return
    cdef const Panel* panel
    cdef Matrix inputs = submatrix(p.values[i], rows.first, 0)
    cdef Operand a = by_rows(FLOATS, inputs, 1, layer.n_in, NULL) if single else left_operand(
        p, layer, layer.may_skip, inputs, rows.count, layer.n_in, layer.panels[0].width, False
    )
    cdef Product product
    cdef Py_ssize_t index
    for index in range(panels.first, panels.first + panels.count):
        panel = &layer.panels[index]
        product = new_product(
            a, weights_of(layer, panel), bias_of(&p.net, layer, panel),
            submatrix(p.values[i + 1], rows.first, panel.column), rows.count, layer.n_in, panel.width, p.ahead,
        )
        product.ordered, product.rectified = p.net.ordered, fuses_activation(p, i) and not a.masks
        if single:
            masked_by_width(FLOATS, &product, True)
        else:
            multiply_floats(p, &product)
        if not product.rectified:
            finish_outputs(p, i, Region(rows, columns_of(panel)))


cdef void forward(const Pass* p, Py_ssize_t i, Span rows, Span panels) noexcept nogil:
    forward_as(False, p, i, rows, panels)


cdef void forward_partly(const Pass* p, Region inputs, bint with_bias, Matrix target) noexcept nogil:
    """target = what some of the first layer's inputs add to its sums."""
    cdef const Layer* layer = p.net.layers
    cdef const Panel* panel
    cdef Matrix values = submatrix(p.values[0], 0, inputs.columns.first)
    cdef Py_ssize_t index, n_rows = inputs.rows.count, depth = inputs.columns.count
    cdef Operand a = left_operand(p, layer, True, values, n_rows, depth, layer.panels[0].width, False)
    cdef Product product
    for index in range(layer.n_panels):
        panel = &layer.panels[index]
        product = new_product(
            a, submatrix(weights_of(layer, panel), inputs.columns.first, 0), zero_rows(),
            submatrix(target, 0, panel.column), n_rows, depth, panel.width, p.ahead,
        )
        if with_bias:
            product.start = bias_of(&p.net, layer, panel)
        multiply_floats(p, &product)


cdef inline Span all_panels(const Pass* p, Py_ssize_t i) noexcept nogil:
    return Span(0, p.net.layers[i].n_panels)


cdef void forward_single(const Pass* p, Py_ssize_t i) noexcept nogil:
    """The same for row 0, compiled for exactly one row."""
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
