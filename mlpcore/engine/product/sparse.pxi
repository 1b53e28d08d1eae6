# The first layer's forward pass and gradient for input in compressed sparse rows, which is never made dense.
#
# A row of sums, or of deltas, stays in registers while its non-zeros go by.

cdef struct SparseProduct:
    Source source
    Py_ssize_t position
    Py_ssize_t n_rows
    Matrix weights  # (n_in, width vectors): read by the forward pass, added to by the gradient
    Matrix rows  # (n_rows, width vectors): the sums to write, or the deltas to read
    const real* bias


cdef inline vec entry_value(const Source* source, bint native, int64_t entry) noexcept nogil:
    if native:
        return splat((<const real*>source.data)[entry])
    return splat(number_at(source, source.data + entry * source.column_step) * source.scale)


cdef inline void fetch_sparse_ahead(const Source* source, Py_ssize_t position) noexcept nogil:
    """Start loading where a shuffled row begins, and then the first entries of a nearer one."""
    cdef int64_t entry, first
    cdef Py_ssize_t row
    if source.order and position + 8 < source.end:
        prefetch(source.starts + source.order[position + 8])
        row = source.order[position + 3]
        first = source.starts[row]
        for entry in range(first, min(source.starts[row + 1], first + 128), 16):
            prefetch(source.columns + entry)
            prefetch(source.data + entry * source.column_step)


cdef inline void sparse_rows(int width, bint forward, bint native, SparseProduct p) noexcept nogil:
    cdef vec held[PANEL]
    cdef vec factor
    cdef real* w
    cdef Py_ssize_t i, row
    cdef int64_t entry
    cdef int v
    for i in range(p.n_rows):
        if forward:
            fetch_sparse_ahead(&p.source, p.position + i)
        row = row_at(&p.source, p.position + i)
        for v in range(width):
            held[v] = load((p.bias if forward else pointer_to(p.rows, i, 0)) + v * LANES)
        for entry in range(p.source.starts[row], p.source.starts[row + 1]):
            factor = entry_value(&p.source, native, entry)
            w = pointer_to(p.weights, p.source.columns[entry], 0)
            for v in range(width):
                if forward:
                    held[v] = multiply_add(factor, load(w + v * LANES), held[v])
                else:
                    store(w + v * LANES, multiply_add(factor, held[v], load(w + v * LANES)))
        if forward:
            for v in range(width):
                store(pointer_to(p.rows, i, v * LANES), held[v])


cdef inline void sparse_as(int width, bint forward, const SparseProduct* p) noexcept nogil:
    if is_native(&p.source):
        sparse_rows(width, forward, True, p[0])
    else:
        sparse_rows(width, forward, False, p[0])


cdef inline void sparse_by_width(Py_ssize_t width, bint forward, const SparseProduct* p) noexcept nogil:
    if width == 1:
        sparse_as(1, forward, p)
    elif width == 2:
        sparse_as(2, forward, p)
    elif width == 3:
        sparse_as(3, forward, p)
    elif width == 4:
        sparse_as(4, forward, p)
    elif width == 5:
        sparse_as(5, forward, p)
    elif width == 6:
        sparse_as(6, forward, p)
    elif width == 7:
        sparse_as(7, forward, p)
    else:
        sparse_as(8, forward, p)


cdef void forward_sparse(
    const Pass* p, const Source* source, Py_ssize_t position, Py_ssize_t n_rows, Span panels
) noexcept nogil:
    cdef const Layer* layer = &p.net.layers[0]
    cdef const Panel* panel
    cdef SparseProduct product
    cdef Py_ssize_t index
    for index in range(panels.first, panels.first + panels.count):
        panel = &layer.panels[index]
        product = SparseProduct(
            source[0], position, n_rows, weights_of(layer, panel), submatrix(p.values[1], 0, panel.column),
            bias_of(&p.net, layer, panel).data,
        )
        sparse_by_width(panel.width, True, &product)
        finish_outputs(p, 0, Region(Span(0, n_rows), columns_of(panel)))


cdef void gradient_sparse(
    const Pass* p, const Source* source, Py_ssize_t position, Py_ssize_t n_rows, const Panel* panel, real* target
) noexcept nogil:
    """Add one panel's gradient to `target`, (n_in, the panel's columns)."""
    cdef SparseProduct product = SparseProduct(
        source[0], position, n_rows, Matrix(target, panel.stride), submatrix(p.deltas[0], 0, panel.column), NULL
    )
    sparse_by_width(panel.width, False, &product)
