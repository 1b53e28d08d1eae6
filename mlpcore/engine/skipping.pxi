# The same product with the zeros of A skipped, and the choice between the two forms.
#
# A 64-bit mask lists the non-zeros among 64 columns of one row of A. The 64 rows of B that they select fit in
# the first-level cache, and stay there while the rows of A go by.

cdef enum:
    SKIPPING_ROWS = 256  # of C at a time, so that they stay in the second-level cache


cdef inline uint64_t add_lowest(
    int width, vec* sums, uint64_t bits, const real* a, Py_ssize_t depth_step, Matrix b
) noexcept nogil:
    """sums += a[k] * B[k] for the lowest set bit k. Return the other bits."""
    cdef Py_ssize_t k = lowest_bit(bits)
    cdef vec factor = splat(a[k * depth_step])
    cdef int v
    for v in range(width):
        sums[v] = multiply_add(factor, load(b.data + k * b.stride + v * LANES), sums[v])
    return bits & (bits - 1)


cdef inline void masked_row(
    int width, uint64_t bits, const real* a, Py_ssize_t depth_step, Matrix b, const real* start, real* c
) noexcept nogil:
    cdef vec sums[PANEL]
    cdef vec others[PANEL]
    cdef bint paired = width <= 5  # too few sums to keep the multipliers busy, so run two sets
    cdef int v
    for v in range(width):
        sums[v] = load(start + v * LANES)
        others[v] = splat(0)
    while paired and bits & (bits - 1):
        bits = add_lowest(width, sums, bits, a, depth_step, b)
        bits = add_lowest(width, others, bits, a, depth_step, b)
    while bits:
        bits = add_lowest(width, sums, bits, a, depth_step, b)
    for v in range(width):
        store(c + v * LANES, sums[v] + others[v] if paired else sums[v])


cdef inline void masked_panel(int width, const Product* p) noexcept nogil:
    cdef Operand a
    cdef Matrix b, start, c = p.c
    cdef Py_ssize_t first, last, k, i
    for first from 0 <= first < p.n_rows by SKIPPING_ROWS:
        last = min(p.n_rows, first + SKIPPING_ROWS)
        for k in range(0, p.depth, 64):
            a = part_of(p.a, 0, k)
            b = corner(p.b, k, 0)
            start = c if k else p.start
            for i in range(first, last):
                if a.masks[i] or not k:
                    masked_row(
                        width, a.masks[i], a.data + i * a.row_step, a.depth_step, b,
                        start.data + i * start.stride, c.data + i * c.stride,
                    )


cdef void multiply_masked(const Product* p) noexcept nogil:
    if p.width == 1:
        masked_panel(1, p)
    elif p.width == 2:
        masked_panel(2, p)
    elif p.width == 3:
        masked_panel(3, p)
    elif p.width == 4:
        masked_panel(4, p)
    elif p.width == 5:
        masked_panel(5, p)
    elif p.width == 6:
        masked_panel(6, p)
    elif p.width == 7:
        masked_panel(7, p)
    else:
        masked_panel(8, p)


cdef inline void multiply(const Product* p) noexcept nogil:
    if p.a.masks:
        multiply_masked(p)
    else:
        multiply_dense(p)


cdef inline uint64_t nonzeros(const real* values, Py_ssize_t n) noexcept nogil:
    """The mask of the first min(n, 64) values."""
    cdef uint64_t bits = 0
    cdef int j
    if n >= 64:
        for j from 0 <= j < 64 by LANES:
            bits |= nonzero_lanes(load(values + j)) << j
        return bits
    for j from 0 <= j < n by LANES:
        bits |= nonzero_lanes(load(values + j)) << j
    return bits & ((<uint64_t>1 << n) - 1)


cdef bint worth_skipping(Matrix m, Py_ssize_t n_rows, Py_ssize_t n_columns, Py_ssize_t width) noexcept nogil:
    """Judge from a few rows whether skipping pays, for panels that are `width` vectors wide."""
    cdef Py_ssize_t i, k, found = 0, sample = min(n_rows, 6)
    for i in range(sample):
        for k in range(0, n_columns, 64):
            found += count_bits(nonzeros(m.data + i * m.stride + k, n_columns - k))
    # In dense multiply-adds, as measured: a non-zero costs about 1.15 per vector and 1.5 besides,
    # and each mask costs 40 to make and to loop over.
    return found * (1.15 * width + 1.5) + 40 * sample * ceil_div(n_columns, 64) < sample * n_columns * width


cdef inline Operand by_rows(Matrix m, Py_ssize_t n_rows, Py_ssize_t depth, uint64_t* masks) noexcept nogil:
    """m as a left operand, whose zeros are skipped if there is room for `masks`."""
    cdef Py_ssize_t i, k
    if masks:
        for i in range(n_rows):
            for k in range(0, depth, 64):
                masks[k // 64 * n_rows + i] = nonzeros(m.data + i * m.stride + k, depth - k)
    return Operand(m.data, m.stride, 1, masks, n_rows)


cdef inline Operand by_columns(Matrix m, Py_ssize_t n_rows, Py_ssize_t depth, uint64_t* masks) noexcept nogil:
    """The transpose of m, which has `depth` rows, as a left operand."""
    cdef Py_ssize_t k, stride = round_up(n_rows, LANES)
    if masks:
        for k in range(0, depth, 64):
            mask_columns(corner(m, k, 0), min(depth - k, 64), stride, masks + k // 64 * stride)
    return Operand(m.data, 1, m.stride, masks, stride)


cdef void mask_columns(Matrix m, Py_ssize_t n_rows, Py_ssize_t n_columns, uint64_t* masks) noexcept nogil:
    """A mask for each column of at most 64 rows. A lane may hold only 32 bits, so it is made in halves."""
    cdef word halves[2][LANES]
    cdef vec marks
    cdef Py_ssize_t i, j, half, lane
    for j from 0 <= j < n_columns by LANES:
        for half in range(2):
            marks = splat(0)
            for i in range(min(n_rows, 32 * half + 32) - 1, 32 * half - 1, -1):
                marks = mark_nonzero(marks, load(m.data + i * m.stride + j))
            store(halves[half], marks)
        for lane in range(LANES):
            masks[j + lane] = halves[0][lane] | <uint64_t>halves[1][lane] << 32
