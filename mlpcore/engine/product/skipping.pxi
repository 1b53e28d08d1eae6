# The same product with the zeros of A skipped, and the choice between the two forms.
#
# A 64-bit mask lists the non-zeros among 64 columns of one row of A. The 64 rows of B that they select fit in
# the first-level cache, and stay there while the rows of A go by.

cdef enum:
    SKIPPING_ROWS = 256  # of C at a time, so that they stay in the second-level cache


cdef inline uint64_t low_bits(Py_ssize_t n) noexcept nogil:
    return ~<uint64_t>0 if n >= 64 else (<uint64_t>1 << n) - 1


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


cdef struct Sums:
    # A row of C in registers. Up to five vectors are too few to keep the multipliers busy, so they run twice over.
    vec first[PANEL]
    vec second[PANEL]


cdef inline void begin_row(int width, Sums* sums, const real* start) noexcept nogil:
    cdef int v
    for v in range(width):
        sums.first[v] = load(start + v * LANES)
        sums.second[v] = splat(0)


cdef inline void add_masked(
    int width, Sums* sums, uint64_t bits, uint64_t valid, const real* a, Py_ssize_t depth_step, Matrix b
) noexcept nogil:
    if width <= 5:
        # Even the count by taking in a zero, which costs less than a mispredicted branch.
        bits |= (bits + (count_bits(bits) & 1)) & valid
        while bits & (bits - 1):
            bits = add_lowest(width, sums.first, bits, a, depth_step, b)
            bits = add_lowest(width, sums.second, bits, a, depth_step, b)
    while bits:
        bits = add_lowest(width, sums.first, bits, a, depth_step, b)


cdef inline void end_row(int width, const Sums* sums, real* c) noexcept nogil:
    cdef int v
    for v in range(width):
        store(c + v * LANES, sums.first[v] + sums.second[v] if width <= 5 else sums.first[v])


cdef inline void single_row(
    int width, const real* a, Py_ssize_t depth, Matrix b, const real* start, real* c
) noexcept nogil:
    """c = start + a B. The sums stay in registers throughout, and each mask is made when it is needed."""
    cdef Sums sums
    cdef Py_ssize_t k
    cdef uint64_t bits
    begin_row(width, &sums, start)
    for k in range(0, depth, 64):
        # A short product is over before its mask would be ready.
        bits = nonzeros(a + k, depth - k) if depth * width > 64 else low_bits(depth - k)
        add_masked(width, &sums, bits, low_bits(depth - k), a + k, 1, submatrix(b, k, 0))
    end_row(width, &sums, c)


cdef inline void masked_panel(int width, const Product* p) noexcept nogil:
    cdef Prefetch ahead = p.ahead[0]
    cdef size_t line
    cdef Sums sums
    cdef Operand a
    cdef Matrix b, start, c = p.c
    cdef Py_ssize_t first, last, k, i
    for first from 0 <= first < p.n_rows by SKIPPING_ROWS:
        last = min(p.n_rows, first + SKIPPING_ROWS)
        for k in range(0, p.depth, 64):
            a = part_of(p.a, k)
            b = submatrix(p.b, k, 0)
            start = c if k else p.start
            for i in range(first, last):
                if ahead.next < ahead.end:  # as many lines as this mask covers
                    for line in range(sizeof(real)):
                        prefetch_far(ahead.next + 64 * line)
                    ahead.next += 64 * sizeof(real)
                if a.masks[i] or not k:
                    begin_row(width, &sums, pointer_to(start, i, 0))
                    add_masked(
                        width, &sums, a.masks[i], low_bits(p.depth - k), a.data + i * a.row_step, a.depth_step, b
                    )
                    end_row(width, &sums, pointer_to(c, i, 0))
    p.ahead[0] = ahead


cdef inline void masked_as(int width, const Product* p, bint single) noexcept nogil:
    if single:
        single_row(width, p.a.data, p.depth, p.b, p.start.data, p.c.data)
    else:
        masked_panel(width, p)


cdef inline void masked_by_width(const Product* p, bint single) noexcept nogil:
    if p.width == 1:
        masked_as(1, p, single)
    elif p.width == 2:
        masked_as(2, p, single)
    elif p.width == 3:
        masked_as(3, p, single)
    elif p.width == 4:
        masked_as(4, p, single)
    elif p.width == 5:
        masked_as(5, p, single)
    elif p.width == 6:
        masked_as(6, p, single)
    elif p.width == 7:
        masked_as(7, p, single)
    else:
        masked_as(8, p, single)


cdef void multiply_masked(const Product* p) noexcept nogil:
    masked_by_width(p, False)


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
    return bits & low_bits(n)


cdef inline double skipping_cost(double density, Py_ssize_t width) noexcept nogil:
    """Relative to the dense product with a panel that is `width` vectors wide.

    As measured, a non-zero costs 1 multiply-add for each vector and 2.8 besides, and a mask costs 80.
    """
    return (density * (width + 2.8) + 80 / 64.0) / width


cdef bint worth_skipping(Matrix m, Py_ssize_t n_rows, Py_ssize_t n_columns, Py_ssize_t width) noexcept nogil:
    """Judge from a few rows whether skipping pays, for panels that are `width` vectors wide."""
    cdef Py_ssize_t i, k, found = 0, sample = min(n_rows, 4 + n_rows // 8, 24)
    for i in range(sample):
        for k in range(0, n_columns, 64):
            found += count_bits(nonzeros(m.data + i * m.stride + k, n_columns - k))
    return skipping_cost(found / <double>(sample * n_columns), width) < 1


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
            mask_columns(submatrix(m, k, 0), min(depth - k, 64), stride, masks + k // 64 * stride)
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
