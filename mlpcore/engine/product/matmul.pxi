# The dense product C = start + A B, one register tile at a time.
#
# B and C are whole vectors wide. A is read one number at a time, so it may have any strides,
# and the same tile serves the forward pass, the backward pass and the gradient. Depths and strides count words,
# each of which is a float or a few narrower numbers: see arithmetic.pxi.

cdef enum:
    PANEL = 8
    TILE_ROWS = 8
    # Of one sweep over A and B: deep enough to hide the tile's loads and stores. With AVX2's smaller first-level
    # cache, half the depth was 4% to 8% quicker on large layers.
    DEPTH = 256 - 128 * (ACCUMULATORS == 12)
    NARROW_DEPTH = 384  # where B is one vector wide

cdef real ZEROS[PANEL * LANES]


cdef inline Matrix zero_rows() noexcept nogil:
    return Matrix(&ZEROS[0], 0)


cdef struct Operand:
    # A[i, k] is data[i * row_step + k * depth_step].
    const real* data
    Py_ssize_t row_step
    Py_ssize_t depth_step
    # NULL, or bit k % 64 of masks[k // 64 * mask_stride + i] says whether A[i, k] is non-zero.
    const uint64_t* masks
    Py_ssize_t mask_stride
    Arithmetic arithmetic  # B's too


cdef struct Prefetch:
    # Memory that is wanted soon. Products ask for it a little at a time, so it arrives while they work.
    const char* next
    const char* end


cdef inline const char* next_prefetch(Prefetch* ahead, Py_ssize_t n_lines) noexcept nogil:
    """The next cache lines to prefetch, or NULL."""
    if ahead.next >= ahead.end:
        return NULL
    ahead.next += 64 * n_lines
    return ahead.next - 64 * n_lines


cdef struct Product:
    Operand a  # (n_rows, depth)
    Matrix b  # (depth, width vectors)
    Matrix start  # a bias row with stride 0, zero_rows(), or c itself
    Matrix c  # (n_rows, width vectors)
    Py_ssize_t n_rows
    Py_ssize_t depth  # at least 1
    Py_ssize_t width
    Prefetch* ahead
    # For integers, `start` is not used: C[i, j] = starts[i][column + j] + scales[column + j] * (A B)[i, j].
    const real** starts
    const real* scales
    Py_ssize_t column
    bint rectified  # C = max(C, 0), but for the masked form with several rows
    bint ordered  # each sum takes its terms in order, so that every form and tile gives the same bits


cdef inline Product new_product(
    Operand a, Matrix b, Matrix start, Matrix c, Py_ssize_t n_rows, Py_ssize_t depth, Py_ssize_t width, Prefetch* ahead
) noexcept nogil:
    return Product(a, b, start, c, n_rows, depth, width, ahead, NULL, NULL, 0, False, False)


cdef inline Operand from_row(Operand a, Py_ssize_t row) noexcept nogil:
    a.data += row * a.row_step
    if a.masks:
        a.masks += row
    return a


cdef inline Operand part_of(Operand a, Py_ssize_t k) noexcept nogil:
    """A[:, k:], where k is a multiple of 64."""
    a.data += k * a.depth_step
    if a.masks:
        a.masks += k // 64 * a.mask_stride
    return a


cdef inline Product sweep_of(const Product* p, Py_ssize_t k, Py_ssize_t most) noexcept nogil:
    """The terms from k on, `most` at most, added to what the earlier ones left in C."""
    cdef Product part = p[0]
    part.a, part.b, part.depth = part_of(p.a, k), submatrix(p.b, k, 0), min(p.depth - k, most)
    part.start = p.c if k else p.start
    part.rectified = p.rectified and k + most >= p.depth
    return part


cdef inline vec first_sum(Arithmetic kind, const real* start) noexcept nogil:
    return splat(0) if is_integer(kind) else load(start)


cdef inline vec scaled_sum(Arithmetic kind, const Product* p, vec total, Py_ssize_t row, int v) noexcept nogil:
    if not is_integer(kind):
        return total
    return multiply_add(
        from_integer(total), load(p.scales + p.column + v * LANES), load(p.starts[row] + p.column + v * LANES)
    )


cdef inline void add_outer_product(
    Arithmetic kind, int n_rows, int width, vec* sums, const real* a, Py_ssize_t row_step, const real* b
) noexcept nogil:
    cdef vec b_row[4]
    cdef vec factor
    cdef int i, v
    for v in range(width):
        b_row[v] = load(b + v * LANES)
    for i in range(n_rows):
        factor = splat_word(kind, a + i * row_step)
        for v in range(width):
            sums[i * width + v] = accumulate(kind, factor, b_row[v], sums[i * width + v])
        if n_rows * width + width >= 15:  # with the factor, all of AVX2's registers
            for v in range(width):
                a = only_after(sums[i * width + v], a)


cdef inline void store_tile(bint rectified, int n_rows, int width, const vec* sums, Matrix c) noexcept nogil:
    """ReLU in a loop of its own would make GCC spill the sums."""
    cdef int i, v
    for i in range(n_rows):
        for v in range(width):
            store(c.data + v * LANES, vmax(splat(0), sums[i * width + v]) if rectified else sums[i * width + v])
        c.data += c.stride


cdef inline void tile(
    Arithmetic kind, int n_rows, int width, const Product* p, Py_ssize_t row, bint start_is_column
) noexcept nogil:
    """With constant sizes the loops over i and v unroll, and the sums live in registers."""
    cdef vec sums[ACCUMULATORS]
    cdef vec others[ACCUMULATORS]
    # Too few sums cannot keep the multipliers busy, so they run twice over.
    cdef bint paired = n_rows * width <= 4 and kind == FLOATS
    cdef const real* a = p.a.data + row * p.a.row_step
    cdef const real* b = p.b.data
    cdef const char* soon = next_prefetch(p.ahead, p.depth) if n_rows * width >= 8 else NULL
    cdef Matrix c = submatrix(p.start, row, 0)
    cdef Py_ssize_t k = p.depth
    cdef int i, v
    for i in range(n_rows):
        for v in range(width):
            sums[i * width + v] = splat(c.data[0]) if start_is_column else first_sum(kind, c.data + v * LANES)
            others[i * width + v] = splat(0)
        c.data += c.stride
    while paired and k > 2 and not p.ordered:
        add_outer_product(kind, n_rows, width, sums, a, p.a.row_step, b)
        add_outer_product(kind, n_rows, width, others, a + p.a.depth_step, p.a.row_step, b + p.b.stride)
        a += 2 * p.a.depth_step
        b += 2 * p.b.stride
        k -= 2
    while True:  # a loop that might not run at all makes GCC spill the sums
        if soon:
            prefetch_far(soon)
            soon += 64
        add_outer_product(kind, n_rows, width, sums, a, p.a.row_step, b)
        a += p.a.depth_step
        b += p.b.stride
        k -= 1
        if not k:
            break
    for i in range(n_rows):
        for v in range(width):
            k = i * width + v
            sums[k] = sums[k] + others[k] if paired else scaled_sum(kind, p, sums[k], row + i, v)
    if p.rectified:
        store_tile(True, n_rows, width, sums, submatrix(p.c, row, 0))
    else:
        store_tile(False, n_rows, width, sums, submatrix(p.c, row, 0))


cdef inline void tile_column(Arithmetic kind, int width, const Product* p) noexcept nogil:
    # A bfloat16 product takes six cycles, so it needs twelve sums to keep two multipliers busy.
    cdef int height = min(12 if kind == BFLOAT16 and width == 1 else <int>TILE_ROWS, ACCUMULATORS // width)
    cdef Py_ssize_t row = 0
    while row + height <= p.n_rows:
        tile(kind, height, width, p, row, False)
        row += height
    while height > 4 and row + 4 <= p.n_rows:
        tile(kind, 4, width, p, row, False)
        row += 4
    if height > 3 and row + 3 == p.n_rows:
        tile(kind, 3, width, p, row, False)
    elif row + 2 == p.n_rows:
        tile(kind, 2, width, p, row, False)
    elif row + 1 == p.n_rows:
        tile(kind, 1, width, p, row, False)


cdef inline int widest_tile(Arithmetic kind) noexcept nogil:
    """In vectors. Shorts need one more register, for the products."""
    return 4 if ACCUMULATORS >= 16 else 2 if kind == SHORTS and ACCUMULATORS == 12 else 3


cdef void tile_column_1(const Product* p) noexcept nogil:
    tile_column(FLOATS, 1, p)


cdef void tile_column_2(const Product* p) noexcept nogil:
    tile_column(FLOATS, 2, p)


cdef void tile_column_3(const Product* p) noexcept nogil:
    tile_column(FLOATS, 3, p)


cdef void tile_column_4(const Product* p) noexcept nogil:
    tile_column(FLOATS, 4, p)


cdef inline void narrow_column(Arithmetic kind, const Product* p) noexcept nogil:
    if not is_narrow(kind):
        return
    if p.width == 1:
        tile_column(kind, 1, p)
    elif p.width == 2 or widest_tile(kind) == 2:
        tile_column(kind, 2, p)
    elif p.width == 3 or widest_tile(kind) == 3:
        tile_column(kind, 3, p)
    else:
        tile_column(kind, 4, p)


cdef void bfloat16_column(const Product* p) noexcept nogil:
    narrow_column(BFLOAT16, p)


cdef void byte_column(const Product* p) noexcept nogil:
    narrow_column(BYTES, p)


cdef void short_column(const Product* p) noexcept nogil:
    narrow_column(SHORTS, p)


ctypedef void (*Kernel)(const Product*) noexcept nogil
# Called through tables, so that each keeps all the registers to itself.
cdef Kernel FLOAT_KERNELS[5]
FLOAT_KERNELS[:] = [NULL, tile_column_1, tile_column_2, tile_column_3, tile_column_4]
cdef Kernel NARROW_KERNELS[4]
NARROW_KERNELS[:] = [NULL, bfloat16_column, byte_column, short_column]


cdef inline void multiply_strip(const Product* p) noexcept nogil:
    (NARROW_KERNELS[<int>p.a.arithmetic] if is_narrow(p.a.arithmetic) else FLOAT_KERNELS[p.width])(p)


cdef void multiply_dense(const Product* p) noexcept nogil:
    cdef int widest = widest_tile(p.a.arithmetic)
    # Integer sums stay in registers to the end, since C holds floats.
    cdef Py_ssize_t most = p.depth if is_integer(p.a.arithmetic) else NARROW_DEPTH if p.width == 1 else DEPTH
    cdef Py_ssize_t k, left
    cdef Product part
    if p.width <= widest and p.depth <= most:
        multiply_strip(p)
        return
    for k from 0 <= k < p.depth by most:
        part, left = sweep_of(p, k, most), p.width
        while left:
            part.width = min(left, widest) - (left == widest + 1 > 3)  # a tile one vector wide is slow
            multiply_strip(&part)
            left -= part.width
            part.b.data += part.width * LANES
            part.c.data += part.width * LANES
            if part.start.data != ZEROS:
                part.start.data += part.width * LANES
            part.column += part.width * LANES
