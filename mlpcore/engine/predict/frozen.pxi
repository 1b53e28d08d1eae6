# The forward pass through a frozen layer, whose weights are already words of bfloat16 or int8.
#
# An int8 layer turns each input x into the level rint((x - low) * gain). Its integer sums are exact, so no choice
# of kernel or processor changes them. A level outside 0 to 255 is not clipped: that input is multiplied in floats.

cdef enum:
    QUANTISED_ROWS = 16  # at a time: few enough for the processor to follow each one's way through memory


cdef struct Outliers:
    # Where the floats' part goes: the layer's sums, which hold the biases too in a row that has an outlier.
    const Layer* layer
    Matrix sums
    Py_ssize_t n_rows
    const real** starts  # (n_rows,): the biases, or that row of the sums
    real nonfinite


cdef void add_outlier(Outliers* outliers, Py_ssize_t row, Py_ssize_t column, real level) noexcept nogil:
    cdef const Layer* layer = outliers.layer
    cdef const int8_t* weights = layer.quantisation.weights + column * layer.n_out
    cdef const real* scales = layer.quantisation.scales
    cdef real* sums = pointer_to(outliers.sums, row, 0)
    cdef const real* start = outliers.starts[row]
    cdef Py_ssize_t j
    outliers.starts[row] = sums
    outliers.nonfinite += level * 0
    for j from 0 <= j < layer.n_out by LANES:
        store(sums + j, multiply_add(splat(level) * load_bytes(weights + j), load(scales + j), load(start + j)))


cdef inline vec unrounded_levels(vec x, vec lows, vec gains) noexcept nogil:
    return (x - lows) * gains


cdef void quantise_with_outliers(
    Outliers* outliers, Py_ssize_t row, const real* x, Py_ssize_t word, real* target
) noexcept nogil:
    """One group of words, in which an outlier's level is zero."""
    cdef Arithmetic kind = outliers.layer.arithmetic
    cdef const Quantisation* q = &outliers.layer.quantisation
    cdef real levels[LANES]
    cdef vec words = splat(0)
    cdef Span span
    cdef uint64_t beyond
    cdef int term, lane
    for term in range(terms_in_word(kind)):
        span = term_in_group(kind, outliers.layer.n_in, word, term)
        store(levels, unrounded_levels(load_span(x, span), load_span(q.lows, span), load_span(q.gains, span)))
        beyond = nonzero_lanes(beyond_byte(to_integer(load(levels))))
        while beyond:
            lane = lowest_bit(beyond)
            add_outlier(outliers, row, span.first + lane, levels[lane])
            levels[lane] = 0
            beyond &= beyond - 1
        words = or_shifted(words, to_integer(load(levels)), term * 32 // terms_in_word(kind))
    store(target, words)


cdef inline void quantise_group(
    Arithmetic kind, Outliers* outliers, Matrix inputs, Region region, Matrix target
) noexcept nogil:
    """Make a group of words in each of some rows. Its columns' ranges stay in registers."""
    cdef const Quantisation* q = &outliers.layer.quantisation
    cdef Py_ssize_t i, k = region.columns.first, word = k // terms_in_word(kind)
    cdef bint fetches = outliers.layer.n_in >= 512  # the group after next. Shorter rows are in the nearest cache
    cdef Span spans[4]
    cdef vec lows[4]
    cdef vec gains[4]
    cdef vec seen[QUANTISED_ROWS]  # the bits of each row's levels
    cdef vec x, levels, words, in_row, in_all = splat(0)
    cdef int term
    for term in range(terms_in_word(kind)):
        spans[term] = term_in_group(kind, region.columns.count, 0, term)
        lows[term], gains[term] = load_span(q.lows + k, spans[term]), load_span(q.gains + k, spans[term])
    for i in range(region.rows.first, region.rows.first + region.rows.count):
        words = in_row = splat(0)
        for term in range(terms_in_word(kind)):
            x = load_span(pointer_to(inputs, i, k), spans[term])
            levels = to_integer(unrounded_levels(x, lows[term], gains[term]))
            words = or_shifted(words, levels, term * 32 // terms_in_word(kind))
            in_row = or_shifted(in_row, levels, 0)
        store(pointer_to(target, i, word), words)
        if fetches:
            for term in range(terms_in_word(kind) * <int>sizeof(vec) // 64):
                prefetch(<const char*>pointer_to(inputs, i, k + 2 * region.columns.count) + 64 * term)
        seen[i - region.rows.first], in_all = in_row, or_shifted(in_all, in_row, 0)
    if not nonzero_lanes(beyond_byte(in_all)):
        return
    cdef uint64_t wild = 0  # a bit for each row with outliers
    for i in range(region.rows.count):
        wild |= <uint64_t>(nonzero_lanes(beyond_byte(seen[i])) != 0) << i
    while wild:
        i = region.rows.first + lowest_bit(wild)
        quantise_with_outliers(outliers, i, pointer_to(inputs, i, 0), word, pointer_to(target, i, word))
        wild &= wild - 1


cdef inline void quantise_as(Arithmetic kind, Outliers* outliers, Matrix inputs, Matrix words) noexcept nogil:
    cdef Py_ssize_t first, k, n_in = outliers.layer.n_in, group = terms_in_word(kind) * LANES
    cdef Span rows
    for first from 0 <= first < outliers.n_rows by QUANTISED_ROWS:
        rows = Span(first, min(outliers.n_rows - first, <Py_ssize_t>QUANTISED_ROWS))
        for k from 0 <= k <= n_in - group by group:  # whole groups are compiled apart, without masks
            quantise_group(kind, outliers, inputs, Region(rows, Span(k, group)), words)
        if n_in % group:
            quantise_group(kind, outliers, inputs, Region(rows, Span(n_in - n_in % group, n_in % group)), words)


cdef void quantise(Outliers* outliers, Matrix inputs, Matrix words) noexcept nogil:
    if outliers.layer.arithmetic == BYTES:
        quantise_as(BYTES, outliers, inputs, words)
    else:
        quantise_as(SHORTS, outliers, inputs, words)


cdef inline void masked_narrow(const Product* p, bint single) noexcept nogil:
    if not is_narrow(p.a.arithmetic):
        return
    if p.a.arithmetic == BFLOAT16:
        masked_by_width(BFLOAT16, p, single)
    elif p.a.arithmetic == BYTES:
        masked_by_width(BYTES, p, single)
    else:
        masked_by_width(SHORTS, p, single)


cdef void multiply_narrow_row(const Product* p) noexcept nogil:
    masked_narrow(p, True)


cdef void multiply_narrow_masked(const Product* p, real* room) noexcept nogil:
    """`room` takes the integer sums, which are scaled afterwards."""
    cdef Product unscaled = p[0]
    cdef Py_ssize_t i
    cdef int v
    if is_integer(p.a.arithmetic):
        unscaled.start, unscaled.c = zero_rows(), Matrix(room, p.width * LANES)
    masked_narrow(&unscaled, False)
    if is_integer(p.a.arithmetic):
        for i in range(p.n_rows):
            for v in range(p.width):
                store(
                    pointer_to(p.c, i, v * LANES),
                    scaled_sum(BYTES, p, load(pointer_to(unscaled.c, i, v * LANES)), i, v),
                )


cdef real forward_frozen(const Pass* p, Py_ssize_t i, Py_ssize_t n_rows) noexcept nogil:
    """values[i + 1] = activation(values[i] W + bias). In int8, return NaN if an input is not finite; else 0."""
    cdef const Layer* layer = &p.net.layers[i]
    cdef const Panel* panel
    cdef Py_ssize_t index, depth = count_words(layer.arithmetic, layer.n_in)
    cdef Matrix words = Matrix(p.left_words, row_stride(depth))
    cdef Outliers outliers = Outliers(layer, p.values[i + 1], n_rows, p.starts, 0)
    cdef Product product
    if layer.arithmetic == BFLOAT16:
        pair_columns(p.values[i], n_rows, layer.n_in, words)
    else:
        for index in range(n_rows):
            p.starts[index] = layer.base + layer.bias
        quantise(&outliers, p.values[i], words)
    cdef bint skips = layer.may_skip and n_rows > 1 and depth >= 32
    cdef double dense = 1.25 if layer.arithmetic == SHORTS else 1  # their tile takes two instructions for a word
    skips = skips and skipping_cost(density_of(BYTES, words, n_rows, depth), depth, layer.panels[0].width) < dense
    cdef Operand a = by_rows(BYTES, words, n_rows, depth, p.masks if skips else NULL)  # narrow kinds mask alike
    a.arithmetic = layer.arithmetic
    for index in range(layer.n_panels):
        panel = &layer.panels[index]
        product = new_product(
            a, weights_of(layer, panel), bias_of(&p.net, layer, panel), submatrix(p.values[i + 1], 0, panel.column),
            n_rows, depth, panel.width, p.ahead,
        )
        product.ordered, product.rectified = True, fuses_activation(p, i) and not skips
        product.starts, product.scales, product.column = p.starts, layer.quantisation.scales, panel.column
        if n_rows == 1:
            multiply_narrow_row(&product)
        elif skips:
            multiply_narrow_masked(&product, p.right_words)
        else:
            multiply_dense(&product)
        if not product.rectified:
            finish_outputs(p, i, Region(Span(0, n_rows), columns_of(panel)))
    return outliers.nonfinite


cdef void pack_integers(const Layer* layer, const Panel* panel) noexcept nogil:
    cdef int term, terms = terms_in_word(layer.arithmetic), size = 32 // terms
    cdef Py_ssize_t word, row, j
    cdef uint32_t* words
    cdef const int8_t* weights
    for word in range(count_words(layer.arithmetic, layer.n_in)):
        words = <uint32_t*>pointer_to(weights_of(layer, panel), word, 0)
        for term in range(terms):
            row = position_of(layer.arithmetic, layer.n_in, word, term)
            if row < 0:
                continue
            weights = layer.quantisation.weights + row * layer.n_out + panel.column
            for j in range(min(panel.stride, layer.n_out - panel.column)):
                words[j] |= <uint32_t>(<uint32_t>weights[j] & low_bits(size)) << term * size


cdef const void* padded_copy(values, dtype, Py_ssize_t n, Arena arena) except NULL:
    cdef cnp.ndarray array = numpy.ascontiguousarray(values, dtype).reshape(n)
    cdef void* copy = arena.take(array.nbytes + sizeof(vec))
    memcpy(copy, array.data, array.nbytes)
    return copy


cdef Net freeze(const Net* flat, layers, Arena arena) except *:
    """A packed copy. `layers` holds each one's arithmetic and, for integers, (weights, lows, gains, scales)."""
    cdef Net net = arena.copy(flat)
    cdef Layer* layer
    cdef Py_ssize_t i, index
    for i in range(net.n_layers):
        layer = &net.layers[i]
        name, integers = layers[i]
        layer.arithmetic = <Arithmetic>kind_named(ARITHMETICS, "arithmetic", name)
        layer.frozen = is_narrow(layer.arithmetic)
        layer.transposed = not layer.frozen and prefers_transposed(layer, LANES)
        net.ordered |= layer.frozen
        if is_integer(layer.arithmetic):
            layer.quantisation = Quantisation(
                <const int8_t*>padded_copy(integers[0], numpy.int8, layer.n_in * layer.n_out, arena),
                <const real*>padded_copy(integers[1], numpy.float32, layer.n_in, arena),
                <const real*>padded_copy(integers[2], numpy.float32, layer.n_in, arena),
                <const real*>padded_copy(integers[3], numpy.float32, layer.n_out, arena),
            )
    lay_out(&net, True, 0, arena)
    repack(flat, flat.layers.base, &net, 0, True)
    for i in range(net.n_layers):
        layer = &net.layers[i]
        for index in range(layer.n_panels):
            if is_integer(layer.arithmetic):
                pack_integers(layer, &layer.panels[index])
            elif layer.frozen:
                pair_rows(
                    submatrix(weights_of(&flat.layers[i], flat.layers[i].panels), 0, layer.panels[index].column),
                    layer.n_in, layer.panels[index].stride, weights_of(layer, &layer.panels[index]),
                )
    return net
