# What the forward and backward passes share: their memory, and the choice of a product's form.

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
    const real** starts  # (rows,), for an int8 layer's product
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
        arena.masks(n_rows, net.widest), NULL, left, right, <const real**>arena.take(n_rows * sizeof(real*)),
        <Prefetch*>arena.take(sizeof(Prefetch)),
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


cdef inline Span all_columns(Py_ssize_t n) noexcept nogil:
    return Span(0, round_up(n, LANES))
