# How the engine sees a network's weights, and the memory that it works in.
#
# A layer's weights are cut into panels of whole columns. The panels lie either in place in the user's flat
# array, or packed: each one contiguous, aligned and padded with zeros. Training and long predictions pack.

cdef struct Panel:
    Py_ssize_t column  # the first
    Py_ssize_t width  # in vectors, PANEL at most
    Py_ssize_t stride
    Py_ssize_t offset


cdef enum Split:  # how threads share a layer: see partition.pxi
    BY_ROWS, BY_OUTPUTS, BY_INPUTS


cdef struct Quantisation:  # see frozen.pxi
    const int8_t* weights  # (n_in, n_out)
    const real* lows  # (n_in,)
    const real* gains  # (n_in,)
    const real* scales  # (n_out,)


cdef struct Layer:
    Py_ssize_t n_in
    Py_ssize_t n_out
    double nonzeros  # in a row of sparse input, on average; 0 for dense input
    Activation activation
    bint may_skip  # its input may hold many zeros
    bint transposed  # so few outputs that its one panel is held transposed, with vectors along the inputs
    Arithmetic arithmetic  # of its dense products
    bint frozen  # its panels hold that arithmetic's words, not floats
    Quantisation quantisation  # for integers
    Split split
    Py_ssize_t n_parts  # 0 for a layer that is split by rows
    Py_ssize_t n_panels
    Panel* panels
    real* tiles  # NULL, or a copy of the weights for rows in lanes
    Py_ssize_t bias  # an offset
    real* base  # of the offsets
    Py_ssize_t moment_stride  # from a packed weight to its first moment


cdef struct Net:
    Py_ssize_t n_layers
    Layer* layers
    bint has_bias
    bint ordered  # see Product. Otherwise a row's neighbours could tip the rounding of a later layer's input
    Head head
    Py_ssize_t size  # of the flat array
    Py_ssize_t widest  # of all layers, the input included


cdef struct Pack:
    # The packed weights of several layers, followed by their biases, and then a slot of that size for each moment.
    real* values
    Py_ssize_t n_weights
    Py_ssize_t size  # weights and biases
    Py_ssize_t moment_stride


@cython.final
cdef class Arena:
    """Zeroed memory that starts on a cache line and lives as long as this object."""
    cdef list arrays

    def __cinit__(self):
        self.arrays = []

    cdef void* take(self, Py_ssize_t n_bytes) except NULL:
        cdef cnp.npy_intp size = n_bytes + 128  # it shares no line with its neighbours
        cdef cnp.ndarray array = cnp.PyArray_ZEROS(1, &size, cnp.NPY_UINT8, 0)
        self.arrays.append(array)
        return <char*>array.data + (-<size_t>array.data & 63)

    cdef real* reals(self, Py_ssize_t n) except NULL:
        return <real*>self.take(n * sizeof(real))

    cdef uint64_t* masks(self, Py_ssize_t n_rows, Py_ssize_t n_columns) except NULL:
        return <uint64_t*>self.take(round_up(n_rows, 64) * round_up(n_columns, 64) // 8)

    cdef Matrix matrix(self, Py_ssize_t n_rows, Py_ssize_t n_columns) except *:
        return Matrix(self.reals(n_rows * row_stride(n_columns)), row_stride(n_columns))

    cdef Net copy(self, const Net* net) except *:
        cdef Net copy = net[0]
        copy.layers = <Layer*>self.take(net.n_layers * sizeof(Layer))
        memcpy(copy.layers, net.layers, net.n_layers * sizeof(Layer))
        return copy


cdef inline Matrix weights_of(const Layer* layer, const Panel* panel) noexcept nogil:
    return Matrix(layer.base + panel.offset, panel.stride)


cdef inline Matrix bias_of(const Net* net, const Layer* layer, const Panel* panel) noexcept nogil:
    if net.has_bias:
        return Matrix(layer.base + layer.bias + panel.column, 0)
    return zero_rows()


cdef inline Span columns_of(const Panel* panel) noexcept nogil:
    return Span(panel.column, panel.width * LANES)


cdef inline bint prefers_transposed(const Layer* layer, int lanes) noexcept nogil:
    """A dot product costs its vectors and about six operations to sum the lanes; a padded row costs about one each."""
    cdef double each = 1.1 if lanes == 8 else 0.75  # AVX2's narrowest tile waits for its loads
    return layer.n_out <= lanes and layer.n_out * (ceil_div(layer.n_in, lanes) + 6) < each * layer.n_in


cdef inline Py_ssize_t count_panels(Py_ssize_t n_columns, Py_ssize_t n_parts) noexcept nogil:
    return round_up(ceil_div(n_columns, PANEL * LANES), n_parts)


cdef int cut_panels(Layer* layer, Arena arena) except -1:
    """Cut the columns into panels of nearly equal width, the same number for each part."""
    cdef Py_ssize_t index, vectors = ceil_div(layer.n_out, LANES)
    cdef Span span
    layer.n_panels = count_panels(layer.n_out, layer.n_parts if layer.split == BY_OUTPUTS else 1)
    layer.panels = <Panel*>arena.take(layer.n_panels * sizeof(Panel))
    for index in range(layer.n_panels):
        span = portion(vectors, index, layer.n_panels)
        layer.panels[index] = Panel(span.first * LANES, span.count, span.count * LANES, 0)
    return 0


cdef inline Py_ssize_t pack_length(const Pack* pack, Py_ssize_t n_slots) noexcept nogil:
    return n_slots * pack.moment_stride + pack.size


cdef Pack lay_out(Net* net, bint replicated, Py_ssize_t n_slots, Arena arena) except *:
    """Allocate packed weights for the layers that each thread copies (those split by rows), or for the others."""
    cdef Pack pack = Pack(NULL, 0, 0, 0)
    cdef Layer* layer
    cdef Py_ssize_t i, index, depth
    chosen = [i for i in range(net.n_layers) if (net.layers[i].split == BY_ROWS) == replicated]
    for i in chosen:
        layer = &net.layers[i]
        cut_panels(layer, arena)
        if layer.transposed:
            layer.panels[0].stride = round_up(layer.n_in, LANES)
        depth = count_words(layer.arithmetic, layer.n_in) if layer.frozen else layer.n_in
        for index in range(layer.n_panels):
            layer.panels[index].offset = pack.size
            pack.size += (layer.n_out if layer.transposed else depth) * layer.panels[index].stride
    pack.n_weights = pack.size
    for i in chosen:
        net.layers[i].bias = pack.size
        pack.size += net.has_bias * round_up(net.layers[i].n_out, LANES)
    # A third of a page more than whole pages: a weight and its moments then use different cache sets.
    pack.moment_stride = (round_up(pack.size * sizeof(real), 4096) + 21 * 64) // sizeof(real)
    pack.values = arena.reals(pack_length(&pack, n_slots))
    for i in chosen:
        net.layers[i].base, net.layers[i].moment_stride = pack.values, pack.moment_stride
    return pack


cdef inline void copy_between(real* flat, real* packed, Py_ssize_t n, bint packing) noexcept nogil:
    if packing:
        copy_values(flat, packed, n, True)
    else:
        copy_values(packed, flat, n, False)


cdef void repack(const Net* flat, real* values, const Net* net, Py_ssize_t slot, bint packing) noexcept nogil:
    """Copy `values`, laid out as `flat`, into the weights (slot 0) or a moment of a packed network, or back."""
    cdef const Layer* layer
    cdef const Panel* panel
    cdef real* matrix
    cdef real* packed
    cdef Py_ssize_t i, index, row, column
    for i in range(net.n_layers):
        layer = &net.layers[i]
        matrix = values + flat.layers[i].panels[0].offset
        packed = layer.base + slot * layer.moment_stride
        if net.has_bias:
            copy_between(values + flat.layers[i].bias, packed + layer.bias, layer.n_out, packing)
        if layer.frozen:
            continue
        for index in range(layer.n_panels):
            panel = &layer.panels[index]
            for row in range(layer.n_in):
                if not layer.transposed:
                    copy_between(
                        matrix + row * layer.n_out + panel.column, packed + panel.offset + row * panel.stride,
                        min(panel.stride, layer.n_out - panel.column), packing,
                    )
                elif packing:
                    for column in range(layer.n_out):
                        packed[panel.offset + column * panel.stride + row] = matrix[row * layer.n_out + column]
                else:
                    for column in range(layer.n_out):
                        matrix[row * layer.n_out + column] = packed[panel.offset + column * panel.stride + row]
