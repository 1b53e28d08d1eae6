# The first layer's forward pass and gradient for input in compressed sparse rows, which is never made dense.

cdef inline void add_multiple(real* target, real factor, const real* row, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t j
    for j from 0 <= j < width * LANES by LANES:
        store(target + j, multiply_add(splat(factor), load(row + j), load(target + j)))


cdef inline real entry_value(const Source* source, int64_t entry) noexcept nogil:
    return number_at(source, source.data + entry * source.column_step) * source.scale


cdef void forward_sparse(
    const Pass* p, const Source* source, Py_ssize_t position, Py_ssize_t n_rows, Span panels
) noexcept nogil:
    cdef const Layer* layer = &p.net.layers[0]
    cdef const Panel* panel
    cdef Matrix w
    cdef real* sums
    cdef Py_ssize_t index, i, row
    cdef int64_t entry
    for index in range(panels.first, panels.first + panels.count):
        panel = &layer.panels[index]
        w = weights_of(layer, panel)
        for i in range(n_rows):
            row = row_at(source, position + i)
            sums = pointer_to(p.values[1], i, panel.column)
            copy_values(bias_of(&p.net, layer, panel).data, sums, panel.width * LANES, True)
            for entry in range(source.starts[row], source.starts[row + 1]):
                add_multiple(sums, entry_value(source, entry), pointer_to(w, source.columns[entry], 0), panel.width)
        finish_outputs(p, 0, Region(Span(0, n_rows), columns_of(panel)))


cdef void gradient_sparse(
    const Pass* p, const Source* source, Py_ssize_t position, Py_ssize_t n_rows, const Panel* panel, real* target
) noexcept nogil:
    """Add one panel's gradient to `target`, (n_in, the panel's columns)."""
    cdef Py_ssize_t i, row
    cdef int64_t entry
    for i in range(n_rows):
        row = row_at(source, position + i)
        for entry in range(source.starts[row], source.starts[row + 1]):
            add_multiple(
                target + source.columns[entry] * panel.stride, entry_value(source, entry),
                pointer_to(p.deltas[0], i, panel.column), panel.width,
            )
