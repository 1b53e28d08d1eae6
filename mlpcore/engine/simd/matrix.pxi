# Matrices, their parts, and ways to copy them.

cdef struct Matrix:
    # Rows of whole vectors. Lanes past the last column are padding.
    real* data
    Py_ssize_t stride


cdef struct Span:
    Py_ssize_t first
    Py_ssize_t count


cdef struct Region:
    Span rows
    Span columns  # whole vectors


cdef inline Matrix submatrix(Matrix m, Py_ssize_t row, Py_ssize_t column) noexcept nogil:
    m.data += row * m.stride + column
    return m


cdef inline real* pointer_to(Matrix m, Py_ssize_t row, Py_ssize_t column) noexcept nogil:
    return m.data + (row * m.stride + column)


cdef inline Span portion(Py_ssize_t total, Py_ssize_t part, Py_ssize_t parts) noexcept nogil:
    """One of several nearly equal parts of range(total). The first parts are the larger."""
    if parts == 1:
        return Span(part * total, total)
    cdef Py_ssize_t first = ceil_div(total * part, parts)
    return Span(first, ceil_div(total * (part + 1), parts) - first)


cdef inline bint within(Span span, Py_ssize_t i) noexcept nogil:
    return span.first <= i < span.first + span.count


cdef inline Py_ssize_t row_stride(Py_ssize_t n_columns) noexcept nogil:
    """Long rows take an odd number of cache lines, or a column would fall into a few cache sets."""
    cdef Py_ssize_t line = 64 // sizeof(real)
    if n_columns <= 4 * line:
        return round_up(n_columns, LANES)
    return (ceil_div(n_columns, line) | 1) * line


cdef inline vec copy_values(const real* source, real* target, Py_ssize_t n, bint pad) noexcept nogil:
    """Copy n values. Return NaN in some lane if any is not finite. With `pad`, fill the last vector with zeros."""
    cdef Py_ssize_t j, whole = n & -LANES
    cdef vec x, nonfinite = splat(0)
    for j from 0 <= j < whole by LANES:
        x = load(source + j)
        store(target + j, x)
        nonfinite = nonfinite + nan_unless_finite(x)
    if whole < n:
        x = load_first(source + whole, n - whole)
        nonfinite = nonfinite + nan_unless_finite(x)
        if pad:
            store(target + whole, x)
        else:
            store_first(target + whole, x, n - whole)
    return nonfinite


cdef real check_finite(const real* values, Py_ssize_t n) noexcept nogil:
    """Zero if n values are all finite, and otherwise NaN."""
    cdef vec nonfinite[4]
    cdef vec x
    cdef Py_ssize_t j, v, whole = n & -(4 * LANES)
    for v in range(4):
        nonfinite[v] = splat(0)
    for j from 0 <= j < whole by 4 * LANES:
        for v in range(4):
            nonfinite[v] = nonfinite[v] + nan_unless_finite(load(values + j + v * LANES))
    for j from whole <= j < n by LANES:
        x = load_first(values + j, n - j) if n - j < LANES else load(values + j)
        nonfinite[0] = nonfinite[0] + nan_unless_finite(x)
    return first_lane(lane_sum(nonfinite[0] + nonfinite[1] + nonfinite[2] + nonfinite[3]))


cdef inline void exchange_runs(vec* rows, int run) noexcept nogil:
    """One level of a transpose: exchange the off-diagonal squares that are `run` lanes on a side."""
    cdef vec upper
    cdef int pair, i
    if run >= LANES:
        return
    for pair in range(LANES // 2):
        i = pair // run * 2 * run + pair % run
        upper = interleave(rows[i], rows[i + run], run, 0)
        rows[i + run] = interleave(rows[i], rows[i + run], run, 1)
        rows[i] = upper


cdef inline void transpose_square(
    Matrix source, Matrix target, Py_ssize_t n_rows, Py_ssize_t n_columns, bint pad
) noexcept nogil:
    cdef vec rows[LANES]
    cdef int i
    for i in range(LANES):
        if i >= n_rows:
            rows[i] = splat(0)
        else:
            rows[i] = load_first(source.data, n_columns) if n_columns < LANES else load(source.data)
        source.data += source.stride
    exchange_runs(rows, 1)
    exchange_runs(rows, 2)
    exchange_runs(rows, 4)
    exchange_runs(rows, 8)
    for i in range(LANES):
        if i >= n_columns:
            break
        if pad:
            store(target.data, rows[i])
        else:
            store_first(target.data, rows[i], n_rows)
        target.data += target.stride


cdef void transpose_whole(Matrix source, Matrix target) noexcept nogil:
    transpose_square(source, target, LANES, LANES, True)


cdef void transpose_edge(
    Matrix source, Matrix target, Py_ssize_t n_rows, Py_ssize_t n_columns, bint pad
) noexcept nogil:
    """Each kind of edge is compiled apart, with fewer tests."""
    if n_rows >= LANES:
        transpose_square(source, target, LANES, n_columns & (LANES - 1), True)
    elif n_columns >= LANES and not pad:
        transpose_square(source, target, n_rows, LANES, False)
    else:
        transpose_square(source, target, n_rows, n_columns, pad)


cdef void transpose(Matrix source, Matrix target, Py_ssize_t n_rows, Py_ssize_t n_columns, bint pad) noexcept nogil:
    """Read exactly n_rows by n_columns values. With `pad`, fill the last vector of each new row with zeros."""
    cdef Py_ssize_t i, j
    for i from 0 <= i < n_rows by LANES:
        for j from 0 <= j < n_columns by LANES:
            if i + LANES <= n_rows and j + LANES <= n_columns:
                transpose_whole(submatrix(source, i, j), submatrix(target, j, i))
            else:
                transpose_edge(submatrix(source, i, j), submatrix(target, j, i), n_rows - i, n_columns - j, pad)
