# The product for a layer with few outputs, as dot products: vectors run along the inputs, and their lanes are summed.

cdef enum:
    DOT_ROWS = 4  # at a time, at most
    MOST_DOTS = 2 + 2 * (ACCUMULATORS >= 12) + 4 * (ACCUMULATORS >= 24)  # outputs at a time
    DOT_BLOCK = 12  # rows that stay in the first-level cache for the next outputs


cdef struct Dots:
    Matrix a  # (n_rows, depth); the last vector of a row may run on
    Matrix w  # (outputs, depth)
    const real* bias
    Matrix c  # (n_rows, one vector)
    Py_ssize_t n_rows
    Py_ssize_t depth
    Span outputs  # at most MOST_DOTS, from a multiple of that
    Matrix rest  # for the lanes after them: zero_rows(), or C itself


cdef inline void dot_tile(int n_rows, int n_dots, const Dots* d, Py_ssize_t row) noexcept nogil:
    """Rows are read as fast as memory can bring them, so it asks for those of the tile after next."""
    cdef Py_ssize_t k = 0, last = (d.depth - 1) & -LANES
    cdef vec dots[DOT_ROWS][8]
    cdef vec x[DOT_ROWS]
    cdef vec weights, rest, bias = load(d.bias)
    cdef const real* a = pointer_to(d.a, row, 0)
    cdef const real* first_w = pointer_to(d.w, d.outputs.first, 0)
    cdef const real* w = first_w + last
    cdef int r, j, n_sums = 8 if n_dots > 4 else 4 if n_dots > 2 else n_dots
    for r in range(n_rows):
        x[r] = keep_first(load(a + last + r * d.a.stride), d.depth - last, 0)
        for j in range(n_sums):
            dots[r][j] = splat(0)
    while True:  # a loop that might not run at all makes GCC spill the sums
        for j in range(n_dots):
            weights = load_once(w + j * d.w.stride)
            for r in range(n_rows):
                dots[r][j] = multiply_add(x[r], weights, dots[r][j])
        if n_rows > 1:
            for r in range(n_rows):
                prefetch(opaque(a + 2 * n_rows * d.a.stride) + r * d.a.stride)
        if k == last:
            break
        for r in range(n_rows):
            x[r] = load_once(a + r * d.a.stride)
        a, w = opaque(a + LANES), opaque(first_w + k)
        k += LANES
    for r in range(n_rows):
        x[r] = lane_sums(dots[r], n_sums)
    for r in range(n_rows):
        rest = load(pointer_to(d.rest, row + r, 0))
        store(pointer_to(d.c, row + r, 0), set_lanes_through(rest, d.outputs.first + n_dots - 1, x[r] + bias))


cdef inline void dot_column(int n_dots, Dots d) noexcept nogil:
    cdef int registers = 16 if ACCUMULATORS < 16 else 32  # a row takes one besides its sums, and the weights one
    cdef int height = min(<int>DOT_ROWS, ACCUMULATORS // n_dots, (registers - 1) // (n_dots + 1))
    cdef Py_ssize_t row = 0
    if n_dots > MOST_DOTS or n_dots > LANES:
        return
    while row + height <= d.n_rows:
        dot_tile(height, n_dots, &d, row)
        row += height
    for row in range(row, d.n_rows):
        dot_tile(1, n_dots, &d, row)


cdef void dot_some_outputs(const Dots* d) noexcept nogil:
    if d.outputs.count == 1:
        dot_column(1, d[0])
    elif d.outputs.count == 2:
        dot_column(2, d[0])
    elif d.outputs.count == 3:
        dot_column(3, d[0])
    elif d.outputs.count == 4:
        dot_column(4, d[0])
    elif d.outputs.count == 5:
        dot_column(5, d[0])
    elif d.outputs.count == 6:
        dot_column(6, d[0])
    elif d.outputs.count == 7:
        dot_column(7, d[0])
    else:
        dot_column(8, d[0])


cdef inline void multiply_dots(Dots d) noexcept nogil:
    """C = bias + A W', for all of `outputs`. They go from last to first, each filling the lanes up to its own."""
    cdef Py_ssize_t row, first, n_rows = d.n_rows, n_out = d.outputs.count
    cdef Py_ssize_t step = n_rows if n_out <= MOST_DOTS else DOT_BLOCK
    for row from 0 <= row < n_rows by step:
        d.n_rows = min(step, n_rows - row)
        for first from (n_out - 1) & -MOST_DOTS >= first >= 0 by MOST_DOTS:
            d.outputs = Span(first, min(n_out - first, <Py_ssize_t>MOST_DOTS))
            d.rest = d.c if first + MOST_DOTS < n_out else zero_rows()
            dot_some_outputs(&d)
        d.a, d.c = submatrix(d.a, step, 0), submatrix(d.c, step, 0)
