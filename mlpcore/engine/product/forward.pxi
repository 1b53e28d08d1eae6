# One layer's forward pass.

cdef enum:
    DOT_ROWS = 4  # at a time, in a transposed layer
    MOST_DOTS = 8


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


cdef inline int dots_at_once(Py_ssize_t n_out) noexcept nogil:
    """A row that straddles cache lines takes longer to load than four products take, so it is read few times."""
    if n_out <= 2 or ACCUMULATORS < 24:
        return 1 + (n_out > 1)
    return 8 if n_out > 4 and not 8 < n_out <= 12 else 4


cdef inline void dot_tile(int n_rows, int n_dots, const Pass* p, Py_ssize_t i, Py_ssize_t row) noexcept nogil:
    """A dot product for each output of some rows, `n_dots` outputs at a time."""
    cdef const Layer* layer = &p.net.layers[i]
    cdef Matrix w = weights_of(layer, layer.panels), a = submatrix(p.values[i], row, 0)
    cdef Py_ssize_t j, k, last = (layer.n_in - 1) & -LANES
    cdef vec dots[DOT_ROWS][MOST_DOTS]
    cdef vec sums[DOT_ROWS]
    cdef vec x[DOT_ROWS]
    cdef vec weights
    cdef const real* columns[MOST_DOTS]
    cdef const char* soon
    cdef int r, d, n_lines = ceil_div(n_rows * sizeof(vec), 64)  # that one step reads
    for r in range(n_rows):
        sums[r] = splat(0)
    for j from (layer.n_out - 1) & -n_dots >= j >= 0 by n_dots:
        for d in range(n_dots):
            columns[d] = pointer_to(w, min(j + d, layer.n_out - 1), 0)
        for r in range(n_rows):
            x[r] = keep_first(load(pointer_to(a, r, last)), layer.n_in - last, 0)
            if p.slopes:  # the gradient too needs the padding to be zero
                store(pointer_to(a, r, last), x[r])
            for d in range(n_dots):
                dots[r][d] = x[r] * load(columns[d] + last)
        soon = next_prefetch(p.ahead, last // LANES * n_lines) if n_rows > 1 else NULL
        for k from 0 <= k < last by LANES:
            if soon:
                for r in range(n_lines):
                    prefetch_far(soon + 64 * r)
                soon += 64 * n_lines
            for r in range(n_rows):
                x[r] = load_once(pointer_to(a, r, k))
            for d in range(n_dots):
                weights = load_once(columns[d] + k)
                for r in range(n_rows):
                    dots[r][d] = multiply_add(x[r], weights, dots[r][d])
        for r in range(n_rows):
            sums[r] = set_lanes_through(sums[r], min(j + n_dots, layer.n_out) - 1, lane_sums(dots[r], n_dots))
    for r in range(n_rows):
        store(pointer_to(p.values[i + 1], row + r, 0), sums[r] + load(bias_of(&p.net, layer, layer.panels).data))


cdef void forward_transposed(const Pass* p, Py_ssize_t i, Span rows) noexcept nogil:
    cdef Py_ssize_t row = rows.first, end = rows.first + rows.count, n_out = p.net.layers[i].n_out
    cdef int n_dots = dots_at_once(n_out), height = DOT_ROWS - (n_dots == 8)
    while row + height <= end:
        if n_dots == 8:
            dot_tile(DOT_ROWS - 1, 8, p, i, row)
        elif n_dots == 4:
            dot_tile(DOT_ROWS, 4, p, i, row)
        elif n_dots == 2:
            dot_tile(DOT_ROWS, 2, p, i, row)
        else:
            dot_tile(DOT_ROWS, 1, p, i, row)
        row += height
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


cdef void forward_partly(const Pass* p, Py_ssize_t i, Region inputs, bint with_bias, Matrix target) noexcept nogil:
    """target = what some of a layer's inputs add to its sums."""
    cdef const Layer* layer = &p.net.layers[i]
    cdef const Panel* panel
    cdef Matrix values = submatrix(p.values[i], 0, inputs.columns.first)
    cdef Py_ssize_t index, n_rows = inputs.rows.count, depth = inputs.columns.count
    cdef Operand a = left_operand(p, layer, layer.may_skip, values, n_rows, depth, layer.panels[0].width, False)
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
