# The first layer's forward pass and gradient for input in compressed sparse rows, which is never made dense.

cdef inline void add_multiple(real* target, real factor, const real* row, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t j
    for j from 0 <= j < width * LANES by LANES:
        store(target + j, multiply_add(splat(factor), load(row + j), load(target + j)))


cdef inline real entry_value(const Source* source, int64_t entry) noexcept nogil:
    return number_at(source, source.data + entry * source.column_step) * source.scale


cdef void forward_compressed(
    const Pass* p, const Source* source, Py_ssize_t position, Span rows, const Member* me
) noexcept nogil:
    cdef const Layer* layer = &p.net.layers[0]
    cdef const Panel* panel
    cdef Matrix w
    cdef Span mine
    cdef real* sums
    cdef Py_ssize_t index, i, row
    cdef int64_t entry
    for index in range(layer.n_panels):
        panel = &layer.panels[index]
        w = weights_of(p.net, panel)
        mine = rows_for(me, layer, panel, rows)
        for i in range(mine.first, mine.first + mine.count):
            row = row_at(source, position + i)
            sums = corner(p.values[1], i, panel.column).data
            copy_values(bias_of(p.net, panel).data, sums, panel.width * LANES, True, splat(0))
            for entry in range(source.starts[row], source.starts[row + 1]):
                add_multiple(
                    sums, entry_value(source, entry), w.data + source.columns[entry] * w.stride, panel.width
                )
        finish_panel(p, 0, panel, mine)


cdef void gradient_compressed(
    const Pass* p, const Source* source, Py_ssize_t position, Py_ssize_t n_rows, real* target, const Member* me
) noexcept nogil:
    """Add the gradient for this member's panels to `target`, which is laid out as the weights are."""
    cdef const Layer* layer = &p.net.layers[0]
    cdef const Panel* panel
    cdef Span mine = portion(layer.n_panels, me.rank, me.size)
    cdef Py_ssize_t index, i, row
    cdef int64_t entry
    for index in range(mine.first, mine.first + mine.count):
        panel = &layer.panels[index]
        for i in range(n_rows):
            row = row_at(source, position + i)
            for entry in range(source.starts[row], source.starts[row + 1]):
                add_multiple(
                    target + panel.weights + source.columns[entry] * panel.stride, entry_value(source, entry),
                    corner(p.deltas[0], i, panel.column).data, panel.width,
                )
        bias_gradient(p, 0, panel, Span(0, n_rows), target + panel.bias)
