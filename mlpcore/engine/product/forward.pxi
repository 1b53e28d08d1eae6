# One layer's forward pass.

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


cdef void forward_transposed(const Pass* p, Py_ssize_t i, Span rows) noexcept nogil:
    cdef const Layer* layer = &p.net.layers[i]
    cdef Py_ssize_t row, last = (layer.n_in - 1) & -LANES
    cdef real* end
    if p.slopes and layer.n_in % LANES:  # the gradient needs the padding to be zero
        for row in range(rows.first, rows.first + rows.count):
            end = pointer_to(p.values[i], row, last)
            store(end, keep_first(load(end), layer.n_in - last, 0))
    multiply_dots(Dots(
        submatrix(p.values[i], rows.first, 0), weights_of(layer, layer.panels),
        bias_of(&p.net, layer, layer.panels).data, submatrix(p.values[i + 1], rows.first, 0), rows.count, layer.n_in,
        Span(0, layer.n_out), zero_rows(),
    ))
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
