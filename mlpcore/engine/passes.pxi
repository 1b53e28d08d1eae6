# One layer's part in the forward pass, the backward pass and the gradient.

cdef struct Pass:
    # What one thread needs to take rows through a network.
    const Net* net
    Matrix* values  # [i] is layer i's input, (rows, n_in); the last holds the output layer's sums
    Matrix* deltas  # [i] is the loss's derivative by layer i's sums, (rows, n_out)
    Dropout dropout
    uint64_t* masks
    real* panel  # room for one panel of DEPTH rows


cdef Member ALONE = Member(0, 1, NULL, 0)
cdef real ONE = 1


cdef inline uint64_t* masks_for(
    const Pass* p, bint may_skip, Matrix m, Py_ssize_t n_rows, Py_ssize_t n_columns, const Layer* user
) noexcept nogil:
    """Room for masks if m's zeros should be skipped in a product with the panels of `user`, or else NULL."""
    cdef Py_ssize_t width = user.panels[0].width
    if may_skip and width > 1 and n_columns >= 32 and n_rows and worth_skipping(m, n_rows, n_columns, width):
        return p.masks
    return NULL


cdef inline void finish_panel(const Pass* p, Py_ssize_t i, const Panel* panel, Span rows) noexcept nogil:
    """Turn a hidden layer's sums into its outputs."""
    if i + 1 < p.net.n_layers:
        activate(p.net.layers[i].activation, corner(p.values[i + 1], rows.first, panel.column), rows.count, panel.width)
        if p.dropout.rate:
            drop(
                p.dropout.rate, mix(p.dropout.key, i), p.values[i + 1], rows.first, rows.count, panel.column,
                panel.width,
            )


cdef void forward(const Pass* p, Py_ssize_t i, Span rows, const Member* me) noexcept nogil:
    """values[i + 1] = activation(values[i] W + bias), or this member's share of it."""
    cdef const Layer* layer = &p.net.layers[i]
    cdef const Panel* panel
    cdef Matrix inputs = corner(p.values[i], rows.first, 0)
    # The masked form is the faster for a single row, zeros or not.
    cdef uint64_t* masks = p.masks if rows.count == 1 else masks_for(
        p, layer.may_skip, inputs, rows.count, layer.n_in, layer
    )
    cdef Operand a = by_rows(inputs, rows.count, layer.n_in, masks)
    cdef Product product
    cdef Span mine
    cdef Py_ssize_t index
    for index in range(layer.n_panels):
        panel = &layer.panels[index]
        mine = rows_for(me, layer, panel, rows)
        if mine.count:
            product = Product(
                part_of(a, mine.first - rows.first, 0), weights_of(p.net, panel), bias_of(p.net, panel),
                corner(p.values[i + 1], mine.first, panel.column), mine.count, layer.n_in, panel.width,
            )
            multiply(&product)
            finish_panel(p, i, panel, mine)


cdef inline void finish_deltas(const Pass* p, Py_ssize_t i, const Panel* panel, Span rows) noexcept nogil:
    """Turn derivatives by hidden layer i's outputs into derivatives by its sums."""
    cdef Activation kind = p.net.layers[i].activation
    cdef Matrix a = corner(p.values[i + 1], rows.first, panel.column)
    cdef Matrix delta = corner(p.deltas[i], rows.first, panel.column)
    cdef Py_ssize_t row, j
    cdef real* at
    if not p.dropout.rate:
        apply_slope(kind, a, delta, rows.count, panel.width)
        return
    drop(p.dropout.rate, mix(p.dropout.key, i), p.deltas[i], rows.first, rows.count, panel.column, panel.width)
    for row in range(rows.count):
        for j from 0 <= j < panel.width * LANES by LANES:
            at = delta.data + row * delta.stride + j
            store(at, through_slope(kind, load(a.data + row * a.stride + j) * splat(1 - p.dropout.rate), load(at)))


cdef void transpose_weights(
    const Net* net, const Layer* layer, const Panel* inputs, Span outputs, Matrix target
) noexcept nogil:
    """Copy W[inputs, outputs], which may span several panels, to `target` transposed."""
    cdef const Panel* panel
    cdef Py_ssize_t index, first, end
    for index in range(layer.n_panels):
        panel = &layer.panels[index]
        first = max(panel.column, outputs.first)
        end = min(panel.column + panel.stride, outputs.first + outputs.count)
        if first < end:
            transpose(
                corner(weights_of(net, panel), inputs.column, first - panel.column),
                corner(target, first - outputs.first, 0), inputs.width, ceil_div(end - first, LANES),
            )


cdef void backward(const Pass* p, Py_ssize_t i, Span rows, const Member* me) noexcept nogil:
    """deltas[i - 1] = slope * (deltas[i] W'), or this member's share of it."""
    cdef const Layer* layer = &p.net.layers[i]
    cdef const Layer* before = layer - 1
    cdef const Panel* panel
    cdef Matrix deltas = corner(p.deltas[i], rows.first, 0)
    cdef bint may_skip = i + 1 < p.net.n_layers and layer[1].may_skip  # deltas are zero where outputs are
    cdef Operand a = by_rows(
        deltas, rows.count, layer.n_out, masks_for(p, may_skip, deltas, rows.count, layer.n_out, before)
    )
    cdef Product product
    cdef Span mine
    cdef Py_ssize_t index, k
    for index in range(before.n_panels):
        panel = &before.panels[index]
        mine = rows_for(me, before, panel, rows)
        if not mine.count:
            continue
        product.b = Matrix(p.panel, panel.stride)
        product.c = corner(p.deltas[i - 1], mine.first, panel.column)
        product.n_rows = mine.count
        product.width = panel.width
        for k from 0 <= k < layer.n_out by DEPTH:
            product.a = part_of(a, mine.first - rows.first, k)
            product.start = product.c if k else zero_rows()
            product.depth = min(layer.n_out - k, <Py_ssize_t>DEPTH)
            transpose_weights(p.net, layer, panel, Span(k, product.depth), product.b)
            multiply(&product)
        finish_deltas(p, i - 1, panel, mine)


cdef inline Operand transposed_inputs(const Pass* p, Py_ssize_t i, Span rows) noexcept nogil:
    cdef const Layer* layer = &p.net.layers[i]
    cdef Matrix inputs = corner(p.values[i], rows.first, 0)
    cdef bint may_skip = layer.may_skip and rows.count >= 16
    return by_columns(inputs, layer.n_in, rows.count, masks_for(p, may_skip, inputs, rows.count, layer.n_in, layer))


cdef inline void gradient(
    const Pass* p, Py_ssize_t i, const Panel* panel, Operand inputs, Py_ssize_t n_inputs, Span rows, real* target
) noexcept nogil:
    """target = inputs' deltas[i], for n_inputs rows of one panel."""
    cdef Product product = Product(
        inputs, corner(p.deltas[i], rows.first, panel.column), zero_rows(), Matrix(target, panel.stride),
        n_inputs, rows.count, panel.width,
    )
    multiply(&product)


cdef inline void bias_gradient(const Pass* p, Py_ssize_t i, const Panel* panel, Span rows, real* target) noexcept nogil:
    """A bias is the weight of an input that is always one."""
    gradient(p, i, panel, Operand(&ONE, 0, 0, NULL, 0), 1, rows, target)
