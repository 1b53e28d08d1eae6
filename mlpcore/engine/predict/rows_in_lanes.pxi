# The forward pass with a row in each lane, for predicting with layers that fill their vectors poorly.
#
# A block is transposed so that each unit's values for LANE_ROWS rows lie side by side. Then no lane is padding,
# whatever the widths, and the same tile runs with the roles exchanged: it reads the weights one at a time.

cdef enum:
    LANE_ROWS = 24 + 24 * (LANES == 16)  # one tile's, since more crowd the first-level cache; or several short vectors'
    LANE_WIDTH = 3  # of a tile, in vectors


cdef inline real write_outputs(const Layer* last, Matrix units, Py_ssize_t n_rows, real* outputs) noexcept nogil:
    """Write the last layer's units as rows. Return NaN if any is not finite, else 0."""
    cdef Matrix groups = Matrix(units.data, LANES)
    if last.activation == SOFTMAX:
        softmax(groups, groups, units.stride // LANES, last.n_out, units.stride)
    if last.n_out == 1:
        return first_lane(lane_sum(copy_values(units.data, outputs, n_rows, False)))
    transpose(units, Matrix(outputs, last.n_out), last.n_out, n_rows, False)
    return check_finite(outputs, last.n_out * n_rows)


cdef inline int tallest_tile() noexcept nogil:
    return min(<int>TILE_ROWS, ACCUMULATORS // LANE_WIDTH)


cdef inline int next_height(Py_ssize_t left) noexcept nogil:
    """The outputs in the next tile. The last two share theirs, since a low one cannot keep the multipliers busy."""
    return tallest_tile() if left >= 2 * tallest_tile() else left if left <= tallest_tile() else (left + 1) // 2


cdef inline bint crowds_cache(const Layer* layer) noexcept nogil:
    """Weights that are read in place take a first-level line for each input, of which a tile uses only a part."""
    return layer.n_in >= 128 and layer.n_out > tallest_tile()


cdef void copy_tiles(const Layer* layer, real* target) noexcept nogil:
    """Each tile's weights become one run."""
    cdef const real* flat = weights_of(layer, layer.panels).data
    cdef Py_ssize_t k, height, first = 0
    while first < layer.n_out:
        height = next_height(layer.n_out - first)
        for k in range(layer.n_in):
            if height == tallest_tile():  # as a constant
                memcpy(target, flat + k * layer.n_out + first, tallest_tile() * sizeof(real))
            else:
                memcpy(target, flat + k * layer.n_out + first, height * sizeof(real))
            target += height
        first += height


cdef int pack_tiles(Net* net, Arena arena) except -1:
    """Give tiles to each layer that gains by them and has none."""
    cdef Layer* layer
    cdef Py_ssize_t i
    for i in range(net.n_layers):
        layer = &net.layers[i]
        if crowds_cache(layer) and not layer.tiles:
            layer.tiles = arena.reals(layer.n_in * layer.n_out)
            copy_tiles(layer, layer.tiles)
    return 0


cdef void multiply_in_lanes(const Product* original, const real* tiles) noexcept nogil:
    """One strip. `tiles` is NULL, or A as `copy_tiles` left it."""
    cdef Product p = original[0]
    cdef int height, tallest = tallest_tile()
    cdef Py_ssize_t row = 0
    p.a.row_step, p.b.stride, p.c.stride = 1, LANE_ROWS, LANE_ROWS  # as constants
    while row < p.n_rows:
        height = next_height(p.n_rows - row)
        if tiles:  # the tile adds its row to the address
            p.a.data, p.a.depth_step = tiles + row * p.depth - row, height
        if height == tallest:
            tile(FLOATS, tallest, LANE_WIDTH, &p, row, True)
        elif height == 1:
            tile(FLOATS, 1, LANE_WIDTH, &p, row, True)
        elif height == 2 or tallest == 3:
            tile(FLOATS, 2, LANE_WIDTH, &p, row, True)
        elif height == 3 or tallest == 4:
            tile(FLOATS, 3, LANE_WIDTH, &p, row, True)
        elif height == 4 or tallest == 5:
            tile(FLOATS, min(4, tallest), LANE_WIDTH, &p, row, True)
        elif height == 5:
            tile(FLOATS, min(5, tallest), LANE_WIDTH, &p, row, True)
        elif height == 6:
            tile(FLOATS, min(6, tallest), LANE_WIDTH, &p, row, True)
        else:
            tile(FLOATS, min(7, tallest), LANE_WIDTH, &p, row, True)
        row += height


cdef inline void layer_in_lanes(
    const Pass* p, const Layer* layer, Matrix units, Matrix sums, Py_ssize_t n_rows, bint rectified
) noexcept nogil:
    cdef Product product = new_product(
        Operand(weights_of(layer, layer.panels).data, 1, layer.n_out, NULL, 0, FLOATS), units,
        Matrix(bias_of(&p.net, layer, layer.panels).data, p.net.has_bias), sums, layer.n_out, layer.n_in, LANE_WIDTH,
        p.ahead,
    )
    cdef Py_ssize_t first
    product.rectified = rectified
    for first from 0 <= first < n_rows by LANE_WIDTH * LANES:
        product.b, product.c = submatrix(units, 0, first), submatrix(sums, 0, first)
        multiply_in_lanes(&product, layer.tiles)


cdef real predict_rows_in_lanes(
    const Pass* p, const Source* inputs, Py_ssize_t position, Py_ssize_t n_rows, real** buffers, real* outputs
) noexcept nogil:
    """Return NaN if an input or output is not finite, else 0. Without `outputs`, leave the last sums in the pass.

    Layer i writes to the buffer that its rows would not be in, so the last sums can be transposed to their place.
    """
    cdef Matrix sums, rows = p.values[0], units = Matrix(buffers[0], LANE_ROWS)
    cdef const Layer* layer = p.net.layers
    cdef Py_ssize_t i
    cdef bint rectified
    if is_native(inputs) and not inputs.order:
        rows = Matrix(<real*>address_at(inputs, position), inputs.row_step // <Py_ssize_t>sizeof(real))
    else:
        gather(inputs, position, n_rows, rows)
    if n_rows < LANE_ROWS:  # the idle lanes must be finite
        for i in range(2):
            memset(buffers[i], 0, p.net.widest * LANE_ROWS * sizeof(real))
    transpose(rows, units, n_rows, layer.n_in, True)
    # An input that is not finite spoils every sum, so where inputs are many, one unit's sums tell whether to look.
    cdef bint sums_tell = layer.n_in > 2 * layer.n_out or not fuses_activation(p, 0)
    cdef real nonfinite = 0
    for i in range(p.net.n_layers):
        layer, sums = &p.net.layers[i], Matrix(buffers[(i + 1) % 2], LANE_ROWS)
        rectified = fuses_activation(p, i) and (i or not sums_tell)
        layer_in_lanes(p, layer, units, sums, n_rows, rectified)
        if i == 0 and (not sums_tell or check_finite(sums.data, LANE_ROWS)):
            nonfinite = check_finite(units.data, layer.n_in * LANE_ROWS)
        units = sums
        if not rectified and (outputs or i + 1 < p.net.n_layers):
            activate(layer.activation, Matrix(units.data, 0), NULL, 1, layer.n_out * LANE_ROWS // LANES)
    if not outputs:
        transpose(units, p.values[p.net.n_layers], layer.n_out, n_rows, True)
        return nonfinite
    return nonfinite + write_outputs(layer, units, n_rows, outputs)
