# The same product with the zeros of A skipped, and the choice between the two forms.
#
# A 64-bit mask lists the non-zeros among 64 columns of one row of A. The 64 rows of B that they select fit in
# the first-level cache, and stay there while the rows of A go by.

cdef enum:
    SKIPPING_ROWS = 256  # of C at a time, so that they stay in the second-level cache


cdef inline uint64_t low_bits(Py_ssize_t n) noexcept nogil:
    return ~<uint64_t>0 if n >= 64 else (<uint64_t>1 << n) - 1


cdef inline uint64_t add_lowest(
    Arithmetic kind, int width, vec* sums, uint64_t bits, const real* a, Py_ssize_t depth_step, Matrix b
) noexcept nogil:
    """sums += a[k] * B[k] for the lowest set bit k. Return the other bits."""
    cdef Py_ssize_t k = lowest_bit(bits)
    cdef vec factor = splat_word(kind, a + k * depth_step)
    cdef const real* row = opaque(pointer_to(b, k, 0))
    cdef int v
    for v in range(width):
        sums[v] = accumulate(kind, factor, load(row + v * LANES), sums[v])
    return bits & (bits - 1)


cdef struct Sums:
    # A row of C in registers. Up to five vectors are too few to keep the multipliers busy, so they run twice over.
    vec first[PANEL]
    vec second[PANEL]


cdef inline void begin_row(Arithmetic kind, int width, Sums* sums, const real* start) noexcept nogil:
    cdef int v
    for v in range(width):
        sums.first[v] = first_sum(kind, start + v * LANES)
        sums.second[v] = splat(0)


cdef inline void add_masked(
    Arithmetic kind, int width, bint ordered, Sums* sums, uint64_t bits, uint64_t valid, const real* a,
    Py_ssize_t depth_step, Matrix b,
) noexcept nogil:
    if width <= 5 and kind == FLOATS and not ordered:
        # Even the count by taking in a zero, which costs less than a mispredicted branch.
        bits |= (bits + (count_bits(bits) & 1)) & valid
        while bits & (bits - 1):
            bits = add_lowest(kind, width, sums.first, bits, a, depth_step, b)
            bits = add_lowest(kind, width, sums.second, bits, a, depth_step, b)
    while bits:
        bits = add_lowest(kind, width, sums.first, bits, a, depth_step, b)


cdef inline void add_unmasked(int width, Sums* sums, const real* a, Py_ssize_t depth, Matrix b) noexcept nogil:
    """Every term, in as many chains as keep the multipliers busy."""
    cdef vec chains[8]
    cdef int j, v, n_chains = 4 if width <= 2 else 2
    for j in range(n_chains * width):
        chains[j] = splat(0)
    while depth >= n_chains:
        for j in range(n_chains):
            add_outer_product(FLOATS, 1, width, chains + j * width, a + j, 0, b.data)
            b.data += b.stride
        a, depth = a + n_chains, depth - n_chains
    for j in range(depth):
        add_outer_product(FLOATS, 1, width, sums.first, a + j, 0, pointer_to(b, j, 0))
    for v in range(width):
        for j in range(n_chains // 2):
            sums.second[v] = sums.second[v] + (chains[2 * j * width + v] + chains[(2 * j + 1) * width + v])


cdef inline vec whole_sum(Arithmetic kind, int width, const Sums* sums, int v) noexcept nogil:
    return sums.first[v] + sums.second[v] if width <= 5 and kind == FLOATS else sums.first[v]


cdef inline void single_row(Arithmetic kind, int width, const Product* p) noexcept nogil:
    """The product for one row. The sums stay in registers throughout, and each mask is made when it is needed."""
    cdef Sums sums
    cdef Py_ssize_t k, n, depth = p.depth
    cdef const real* a = p.a.data
    cdef uint64_t bits
    cdef vec total
    cdef int v
    begin_row(kind, width, &sums, p.start.data)
    for k in range(0, depth, 64):
        # A short product is over before its mask would be ready.
        bits = nonzero_words(kind, a + k, depth - k) if depth * width > 64 else low_bits(depth - k)
        n = min(depth - k, 64)
        # A narrow row's masked sums wait for each other: a term takes as long as seven loads.
        if kind == FLOATS and width <= 4 and not p.ordered and 7 * count_bits(bits) > n * (width + 1):
            add_unmasked(min(width, 4), &sums, a + k, n, submatrix(p.b, k, 0))
        else:
            add_masked(kind, width, p.ordered, &sums, bits, low_bits(n), a + k, 1, submatrix(p.b, k, 0))
    for v in range(width):
        total = scaled_sum(kind, p, whole_sum(kind, width, &sums, v), 0, v)
        store(p.c.data + v * LANES, vmax(splat(0), total) if p.rectified else total)


cdef inline void masked_panel(Arithmetic kind, int width, const Product* p) noexcept nogil:
    """Partial sums wait in C, so integers are left there as integers."""
    cdef Prefetch ahead = p.ahead[0]
    cdef size_t line
    cdef Sums sums
    cdef Operand a
    cdef Matrix b, start, c = p.c
    cdef Py_ssize_t first, last, k, i
    cdef bint ordered = p.ordered
    cdef real* row
    cdef int v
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
                    begin_row(FLOATS, width, &sums, pointer_to(start, i, 0))
                    add_masked(
                        kind, width, ordered, &sums, a.masks[i], low_bits(p.depth - k), a.data + i * a.row_step,
                        a.depth_step, b,
                    )
                    row = pointer_to(c, i, 0)
                    for v in range(width):
                        store(row + v * LANES, whole_sum(kind, width, &sums, v))
    p.ahead[0] = ahead


cdef inline void masked_as(Arithmetic kind, int width, const Product* p, bint single) noexcept nogil:
    if single:
        single_row(kind, width, p)
    else:
        masked_panel(kind, width, p)


cdef inline void masked_by_width(Arithmetic kind, const Product* p, bint single) noexcept nogil:
    if p.width == 1:
        masked_as(kind, 1, p, single)
    elif p.width == 2:
        masked_as(kind, 2, p, single)
    elif p.width == 3:
        masked_as(kind, 3, p, single)
    elif p.width == 4:
        masked_as(kind, 4, p, single)
    elif p.width == 5:
        masked_as(kind, 5, p, single)
    elif p.width == 6:
        masked_as(kind, 6, p, single)
    elif p.width == 7:
        masked_as(kind, 7, p, single)
    else:
        masked_as(kind, 8, p, single)


cdef void multiply_masked(const Product* p) noexcept nogil:
    masked_by_width(FLOATS, p, False)


cdef inline uint64_t nonzero_words(Arithmetic kind, const real* words, Py_ssize_t n) noexcept nogil:
    """The mask of the first min(n, 64) words."""
    cdef uint64_t bits = 0
    cdef int j
    if n >= 64:
        for j from 0 <= j < 64 by LANES:
            bits |= nonzero_lanes(comparable(kind, load(words + j))) << j
        return bits
    for j from 0 <= j < n by LANES:
        bits |= nonzero_lanes(comparable(kind, load(words + j))) << j
    return bits & low_bits(n)


cdef inline vec comparable(Arithmetic kind, vec words) noexcept nogil:
    """Narrow numbers can look like a denormal, which is taken for zero."""
    return from_integer(words) if is_narrow(kind) else words


cdef inline uint64_t nonzeros(const real* values, Py_ssize_t n) noexcept nogil:
    return nonzero_words(FLOATS, values, n)


cdef inline double skipping_cost(double density, Py_ssize_t depth, Py_ssize_t width) noexcept nogil:
    """Relative to the dense product with a panel that is `width` vectors wide.

    As measured, a non-zero costs 1 multiply-add for each vector and 2.8 besides, and a mask costs 80,
    however few columns it covers.
    """
    return (density * (width + 2.8) + 80.0 * ceil_div(depth, 64) / depth) / width


cdef inline double density_of(Arithmetic kind, Matrix m, Py_ssize_t n_rows, Py_ssize_t n_columns) noexcept nogil:
    """The share of the words that are not zero, judged from a few rows."""
    cdef Py_ssize_t i, k, found = 0, sample = min(n_rows, 4 + n_rows // 8, 24)
    for i in range(sample):
        for k in range(0, n_columns, 64):
            found += count_bits(nonzero_words(kind, m.data + i * m.stride + k, n_columns - k))
    return found / <double>(sample * n_columns)


cdef bint worth_skipping(
    Arithmetic otherwise, Matrix m, Py_ssize_t n_rows, Py_ssize_t n_columns, Py_ssize_t depth, Py_ssize_t width
) noexcept nogil:
    """Whether skipping floats beats a dense product, for panels that are `width` vectors wide."""
    return skipping_cost(density_of(FLOATS, m, n_rows, n_columns), depth, width) < dense_cost(otherwise)


cdef inline Operand by_rows(
    Arithmetic kind, Matrix m, Py_ssize_t n_rows, Py_ssize_t depth, uint64_t* masks
) noexcept nogil:
    """m as a left operand, whose zeros are skipped if there is room for `masks`."""
    cdef Py_ssize_t i, k
    if masks:
        for i in range(n_rows):
            for k in range(0, depth, 64):
                masks[k // 64 * n_rows + i] = nonzero_words(kind, m.data + i * m.stride + k, depth - k)
    return Operand(m.data, m.stride, 1, masks, n_rows, kind)


cdef inline Operand by_columns(Matrix m, Py_ssize_t n_rows, Py_ssize_t depth, uint64_t* masks) noexcept nogil:
    """The transpose of m, which has `depth` rows, as a left operand."""
    cdef Py_ssize_t k, stride = round_up(n_rows, LANES)
    if masks:
        for k in range(0, depth, 64):
            mask_columns(submatrix(m, k, 0), min(depth - k, 64), stride, masks + k // 64 * stride)
    return Operand(m.data, 1, m.stride, masks, stride, FLOATS)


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
