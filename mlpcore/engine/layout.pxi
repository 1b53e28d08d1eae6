# How the engine sees a network's weights, and the memory that it works in.
#
# A layer's weights are cut into panels of whole columns. The panels lie either in place in the user's flat
# array, or packed: each one contiguous, aligned and padded with zeros. Training and long predictions pack.

cdef struct Panel:
    Py_ssize_t column  # the first
    Py_ssize_t width  # in vectors
    Py_ssize_t stride
    Py_ssize_t weights  # offsets into Net.weights
    Py_ssize_t bias


cdef struct Layer:
    Py_ssize_t n_in
    Py_ssize_t n_out
    Activation activation
    bint may_skip  # its input may hold many zeros
    Py_ssize_t n_panels
    Panel* panels


cdef struct Net:
    Py_ssize_t n_layers
    Layer* layers
    bint has_bias
    Loss loss
    real* weights
    Py_ssize_t size  # of the weights, padding included
    Py_ssize_t widest  # of all layers, the input included


@cython.final
cdef class Arena:
    """Zeroed memory that starts on a cache line and lives as long as this object."""
    cdef list arrays

    def __cinit__(self):
        self.arrays = []

    cdef void* take(self, Py_ssize_t n_bytes) except NULL:
        cdef cnp.npy_intp size = n_bytes + 64
        cdef cnp.ndarray array = cnp.PyArray_ZEROS(1, &size, cnp.NPY_UINT8, 0)
        self.arrays.append(array)
        return <char*>array.data + (-<size_t>array.data & 63)

    cdef real* reals(self, Py_ssize_t n) except NULL:
        return <real*>self.take(n * sizeof(real))

    cdef uint64_t* masks(self, Py_ssize_t n_rows, Py_ssize_t n_columns) except NULL:
        return <uint64_t*>self.take(round_up(n_rows, 64) * round_up(n_columns, 64) // 8)

    cdef Matrix matrix(self, Py_ssize_t n_rows, Py_ssize_t n_columns) except *:
        return Matrix(self.reals(n_rows * row_stride(n_columns)), row_stride(n_columns))


cdef inline Py_ssize_t row_stride(Py_ssize_t n_columns) noexcept nogil:
    """Long rows take an odd number of cache lines, or a column would fall into a few cache sets."""
    cdef Py_ssize_t line = 64 // sizeof(real)
    if n_columns <= 4 * line:
        return round_up(n_columns, LANES)
    return (ceil_div(n_columns, line) | 1) * line


cdef inline Matrix weights_of(const Net* net, const Panel* panel) noexcept nogil:
    return Matrix(net.weights + panel.weights, panel.stride)


cdef inline Matrix bias_of(const Net* net, const Panel* panel) noexcept nogil:
    if net.has_bias:
        return Matrix(net.weights + panel.bias, 0)
    return zero_rows()


cdef int cut_panels(Layer* layer, bint in_pairs, Arena arena) except -1:
    """Cut the columns into panels of nearly equal width; `in_pairs`, so that two threads get equal shares."""
    cdef Py_ssize_t p, vectors = ceil_div(layer.n_out, LANES)
    cdef Py_ssize_t count = ceil_div(vectors, PANEL)
    if in_pairs and vectors >= 4:
        count = round_up(count, 2)
    layer.n_panels = count
    layer.panels = <Panel*>arena.take(count * sizeof(Panel))
    for p in range(count):
        layer.panels[p].column = ceil_div(p * vectors, count) * LANES
        layer.panels[p].width = ceil_div((p + 1) * vectors, count) - ceil_div(p * vectors, count)
    return 0


cdef Net packed_layout(const Net* flat, const bint* in_pairs, Arena arena) except *:
    """The packed layout of a network. The caller provides its weights."""
    cdef Net net = flat[0]
    cdef Layer* layer
    cdef Panel* panel
    cdef Py_ssize_t i, p
    net.layers = <Layer*>arena.take(net.n_layers * sizeof(Layer))
    net.size = 0
    for i in range(net.n_layers):
        layer = &net.layers[i]
        layer[0] = flat.layers[i]
        cut_panels(layer, in_pairs != NULL and in_pairs[i], arena)
        for p in range(layer.n_panels):
            panel = &layer.panels[p]
            panel.stride = panel.width * LANES
            panel.weights = net.size
            panel.bias = net.size + round_up(layer.n_in, LANES) * panel.stride  # whole squares to transpose
            net.size = panel.bias + panel.stride
    return net


cdef inline vec copy_values(const real* source, real* target, Py_ssize_t n, bint pad, vec alarm) noexcept nogil:
    """Copy n values and show them to the alarm. With `pad`, fill the last vector with zeros."""
    cdef Py_ssize_t j, whole = n - n % LANES
    cdef vec x, seen = splat(0)
    for j from 0 <= j < whole by LANES:
        x = load(source + j)
        store(target + j, x)
        seen = seen + note_nonfinite(splat(0), x)
    if whole < n:
        x = load_first(source + whole, n - whole)
        seen = note_nonfinite(seen, x)
        if pad:
            store(target + whole, x)
        else:
            store_first(target + whole, x, n - whole)
    return alarm + seen


cdef void repack(const Net* flat, real* values, const Net* net, real* packed, bint packing) noexcept nogil:
    """Copy `values`, laid out as `flat`, into `packed`, laid out as `net`, or back."""
    cdef const Panel* whole
    cdef const Panel* panel
    cdef real* in_flat
    cdef real* in_packed
    cdef Py_ssize_t i, p, row, n, n_in
    for i in range(net.n_layers):
        whole = &flat.layers[i].panels[0]
        n_in = net.layers[i].n_in
        for p in range(net.layers[i].n_panels):
            panel = &net.layers[i].panels[p]
            n = min(panel.stride, net.layers[i].n_out - panel.column)
            for row in range(n_in + net.has_bias):
                in_flat = values + panel.column + (whole.weights + row * whole.stride if row < n_in else whole.bias)
                in_packed = packed + (panel.weights + row * panel.stride if row < n_in else panel.bias)
                if packing:
                    copy_values(in_flat, in_packed, n, True, splat(0))
                else:
                    copy_values(in_packed, in_flat, n, False, splat(0))


cdef bint all_finite(const real* values, Py_ssize_t n) noexcept nogil:
    """n is a multiple of LANES."""
    cdef vec alarm = splat(0)
    cdef Py_ssize_t j
    for j from 0 <= j < n by LANES:
        alarm = alarm + note_nonfinite(splat(0), load(values + j))
    return first_lane(lane_sum(alarm)) == 0
