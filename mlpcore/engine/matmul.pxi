# The dense product C = start + A B, one register tile at a time, and the transpose that feeds it.
#
# B and C are panels: at most PANEL vectors wide. A is read one number at a time, so it may have any strides,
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


cdef struct Product:
    Operand a  # (n_rows, depth)
    Matrix b  # (depth, width vectors)
    Matrix start  # a bias row with stride 0, zero_rows(), or c itself
    Matrix c  # (n_rows, width vectors)
    Py_ssize_t n_rows
    Py_ssize_t depth
    Py_ssize_t width


cdef inline Operand part_of(Operand a, Py_ssize_t row, Py_ssize_t k) noexcept nogil:
    """A[row:, k:], where k is a multiple of 64."""
    a.data += row * a.row_step + k * a.depth_step
    if a.masks:
        a.masks += k // 64 * a.mask_stride + row
    return a


cdef inline void tile(int n_rows, int width, const Product* p, Py_ssize_t row) noexcept nogil:
    """With constant sizes the loops over i and v unroll, and the sums live in registers."""
    cdef vec sums[TILE_ROWS][4]
    cdef vec b_row[4]
    cdef vec factor
    cdef const real* a = p.a.data + row * p.a.row_step
    cdef const real* b = p.b.data
    cdef Matrix c = corner(p.start, row, 0)
    cdef Py_ssize_t _k
    cdef int i, v
    for i in range(n_rows):
        for v in range(width):
            sums[i][v] = load(c.data + i * c.stride + v * LANES)
    for _k in range(p.depth):
        for v in range(width):
            b_row[v] = load(b + v * LANES)
        for i in range(n_rows):
            factor = splat(a[i * p.a.row_step])
            for v in range(width):
                sums[i][v] = multiply_add(factor, b_row[v], sums[i][v])
        a += p.a.depth_step
        b += p.b.stride
    c = corner(p.c, row, 0)
    for i in range(n_rows):
        for v in range(width):
            store(c.data + i * c.stride + v * LANES, sums[i][v])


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
    for k from 0 <= k < max(p.depth, 1) by DEPTH:
        part.a = part_of(p.a, 0, k)
        part.n_rows = p.n_rows
        part.depth = min(p.depth - k, <Py_ssize_t>DEPTH)
        v = 0
        while v < p.width:
            part.width = min(p.width - v, widest)
            if p.width - v == widest + 1:  # a tile one vector wide is slow
                part.width -= 1
            part.b = corner(p.b, k, v * LANES)
            part.c = corner(p.c, 0, v * LANES)
            part.start = part.c if k else corner(p.start, 0, v * LANES)
            DENSE_KERNELS[part.width](&part)
            v += part.width


cdef inline void transpose_square(Matrix source, Matrix target) noexcept nogil:
    """Transpose LANES x LANES values."""
    cdef vec rows[LANES]
    cdef vec upper
    cdef int level, i, run
    for i in range(LANES):
        rows[i] = load(source.data + i * source.stride)
    for level in range(4):
        run = 1 << level
        for i in range(LANES):
            if i + run < LANES and not i & run:
                upper = interleave(rows[i], rows[i + run], run, 0)
                rows[i + run] = interleave(rows[i], rows[i + run], run, 1)
                rows[i] = upper
    for i in range(LANES):
        store(target.data + i * target.stride, rows[i])


cdef void transpose(Matrix source, Matrix target, Py_ssize_t height, Py_ssize_t width) noexcept nogil:
    """Both sizes count vectors."""
    cdef Py_ssize_t i, j
    for i from 0 <= i < height * LANES by LANES:
        for j from 0 <= j < width * LANES by LANES:
            transpose_square(corner(source, i, j), corner(target, j, i))
