# Rounding a product's operands to bfloat16.

cdef inline vec load_span(const real* values, Span span) noexcept nogil:
    return load(values + span.first) if span.count == LANES else load_first(values + span.first, span.count)


cdef void pair_columns(Matrix m, Py_ssize_t n_rows, Py_ssize_t depth, Matrix target) noexcept nogil:
    """Pack a matrix whose depth runs along its rows."""
    cdef Py_ssize_t i, k, whole = depth // 2 & -LANES
    cdef Span low = term_in_group(BFLOAT16, depth, whole, 0), high = term_in_group(BFLOAT16, depth, whole, 1)
    cdef const real* row
    for i in range(n_rows):
        row = pointer_to(m, i, 0)
        for k from 0 <= k < whole by LANES:
            store(pointer_to(target, i, k), bfloat16_pair(load(row + 2 * k), load(row + 2 * k + LANES)))
        if low.count:
            store(pointer_to(target, i, whole), bfloat16_pair(load_span(row, low), load_span(row, high)))


cdef void pair_rows(Matrix m, Py_ssize_t depth, Py_ssize_t n_columns, Matrix target) noexcept nogil:
    """Pack a matrix whose depth runs down its columns."""
    cdef Py_ssize_t word, j, second
    cdef const real* low
    cdef const real* high
    cdef real* words
    for word in range(count_words(BFLOAT16, depth)):
        second = position_of(BFLOAT16, depth, word, 1)
        low, high = pointer_to(m, position_of(BFLOAT16, depth, word, 0), 0), pointer_to(m, max(second, 0), 0)
        words = pointer_to(target, word, 0)
        for j from 0 <= j < n_columns by LANES:
            store(words + j, bfloat16_pair(load(low + j), load(high + j) if second >= 0 else splat(0)))


cdef inline Operand rounded_rows(Matrix m, Py_ssize_t n_rows, Py_ssize_t depth, real* room) noexcept nogil:
    """m as a left operand."""
    cdef Matrix words = Matrix(room, row_stride(count_words(BFLOAT16, depth)))
    pair_columns(m, n_rows, depth, words)
    return Operand(room, words.stride, 1, NULL, 0, BFLOAT16)


cdef inline Operand rounded_columns(Matrix m, Py_ssize_t n_rows, Py_ssize_t depth, real* room) noexcept nogil:
    """The transpose of m, which has `depth` rows, as a left operand."""
    cdef Matrix words = Matrix(room, row_stride(n_rows))
    pair_rows(m, depth, n_rows, words)
    return Operand(room, 1, words.stride, NULL, 0, BFLOAT16)


cdef inline void round_right(Product* p, real* room) noexcept nogil:
    """Pack B, which holds floats, to suit a rounded A."""
    cdef Matrix words = Matrix(room, p.width * LANES)
    pair_rows(p.b, p.depth, words.stride, words)
    p.b, p.depth = words, count_words(BFLOAT16, p.depth)


cdef void multiply_rounding(const Product* p, real* room) noexcept nogil:
    """The product of a rounded A and floats, which are packed a sweep at a time so that they stay in the cache."""
    cdef Product part
    cdef Py_ssize_t k
    for k from 0 <= k < p.depth by 2 * DEPTH:
        part = sweep_of(p, k, 2 * DEPTH)
        part.a = part_of(p.a, k // 2)
        round_right(&part, room)
        multiply_dense(&part)
