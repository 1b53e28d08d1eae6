# The dense product C = start + A B, one register tile at a time.
#
# B and C are whole vectors wide. A is read one number at a time, so it may have any strides,
# and the same tile serves the forward pass, the backward pass and the gradient.

cdef enum:
    PANEL = 8
    TILE_ROWS = 8
    DEPTH = 256  # of one sweep over A and B: deep enough to hide the tile's loads and stores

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


cdef inline void add_outer_product(
    int n_rows, int width, vec* sums, const real* a, Py_ssize_t row_step, const real* b
) noexcept nogil:
    cdef vec b_row[4]
    cdef vec factor
    cdef int i, v
    for v in range(width):
        b_row[v] = load(b + v * LANES)
    for i in range(n_rows):
        factor = splat(a[i * row_step])
        for v in range(width):
            sums[i * width + v] = multiply_add(factor, b_row[v], sums[i * width + v])


cdef inline void tile(int n_rows, int width, const Product* p, Py_ssize_t row) noexcept nogil:
    """With constant sizes the loops over i and v unroll, and the sums live in registers."""
    cdef vec sums[ACCUMULATORS]
    cdef vec others[ACCUMULATORS]
    cdef bint paired = n_rows * width <= 4  # too few sums to keep the multipliers busy, so run two sets
    cdef const real* a = p.a.data + row * p.a.row_step
    cdef const real* b = p.b.data
    cdef const char* soon = next_prefetch(p.ahead, p.depth) if n_rows * width > 8 else NULL
    cdef Matrix c = submatrix(p.start, row, 0)
    cdef Py_ssize_t k = p.depth
    cdef int i, v
    for i in range(n_rows):
        for v in range(width):
            sums[i * width + v] = load(c.data + v * LANES)
            others[i * width + v] = splat(0)
        c.data += c.stride
    while paired and k > 2:
        add_outer_product(n_rows, width, sums, a, p.a.row_step, b)
        add_outer_product(n_rows, width, others, a + p.a.depth_step, p.a.row_step, b + p.b.stride)
        a += 2 * p.a.depth_step
        b += 2 * p.b.stride
        k -= 2
    while True:  # a loop that might not run at all makes GCC spill the sums
        if soon:
            prefetch_far(soon)
            soon += 64
        add_outer_product(n_rows, width, sums, a, p.a.row_step, b)
        a += p.a.depth_step
        b += p.b.stride
        k -= 1
        if not k:
            break
    c = submatrix(p.c, row, 0)
    for i in range(n_rows):
        for v in range(width):
            k = i * width + v
            store(c.data + v * LANES, sums[k] + others[k] if paired else sums[k])
        c.data += c.stride


cdef inline void tile_column(int width, const Product* p) noexcept nogil:
    cdef int height = min(<int>TILE_ROWS, ACCUMULATORS // width)
    cdef Py_ssize_t row = 0
    while row + height <= p.n_rows:
        tile(height, width, p, row)
        row += height
    if height > 4 and row + 4 <= p.n_rows:
        tile(4, width, p, row)
        row += 4
    if height > 3 and row + 3 == p.n_rows:
        tile(3, width, p, row)
    elif row + 2 == p.n_rows:
        tile(2, width, p, row)
    elif row + 1 == p.n_rows:
        tile(1, width, p, row)


cdef void tile_column_1(const Product* p) noexcept nogil:
    tile_column(1, p)


cdef void tile_column_2(const Product* p) noexcept nogil:
    tile_column(2, p)


cdef void tile_column_3(const Product* p) noexcept nogil:
    tile_column(3, p)


cdef void tile_column_4(const Product* p) noexcept nogil:
    tile_column(4, p)


ctypedef void (*Kernel)(const Product*) noexcept nogil
# Called through a table, so that each keeps all the registers to itself.
cdef Kernel DENSE_KERNELS[5]
DENSE_KERNELS[:] = [NULL, tile_column_1, tile_column_2, tile_column_3, tile_column_4]


cdef void multiply_dense(const Product* p) noexcept nogil:
    cdef int widest = 4 if ACCUMULATORS >= 16 else 3
    cdef Product part
    cdef Py_ssize_t k, v
    if p.width <= widest and p.depth <= DEPTH:
        DENSE_KERNELS[p.width](p)
        return
    for k from 0 <= k < p.depth by DEPTH:
        part.a = part_of(p.a, k)
        part.n_rows, part.ahead = p.n_rows, p.ahead
        part.depth = min(p.depth - k, <Py_ssize_t>DEPTH)
        v = 0
        while v < p.width:
            part.width = min(p.width - v, widest)
            if p.width - v == widest + 1:  # a tile one vector wide is slow
                part.width -= 1
            part.b = submatrix(p.b, k, v * LANES)
            part.c = submatrix(p.c, 0, v * LANES)
            part.start = part.c if k else submatrix(p.start, 0, 0 if p.start.data == ZEROS else v * LANES)
            DENSE_KERNELS[part.width](&part)
            v += part.width
