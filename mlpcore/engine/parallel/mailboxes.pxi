# How threads pass values. Each works in buffers of its own, and copies through a mailbox what others need.
#
# Overwriting a cache line that a distant core has read costs about 8 ns on an EPYC, and its prefetcher makes
# that happen far more often than the work requires. Streaming to a mailbox costs about 2 ns.

cdef struct Mailboxes:
    Member* me
    real* boxes[2]  # used in turn, so one can be filled while the other is still being read


cdef Region NOWHERE  # all zero


cdef inline Matrix mailbox(const Mailboxes* mail, Py_ssize_t stride) noexcept nogil:
    """The box that is filled before the next barrier and read after it."""
    return Matrix(mail.boxes[mail.me.barriers % 2], stride)


cdef struct Terms:
    # Matrices of one stride, to be added up. There are 1, 2, 4 or 8.
    const real* data[MOST_PARTS]
    Py_ssize_t count
    Py_ssize_t stride


cdef inline vec add_pair(const Terms* terms, int first, Py_ssize_t at) noexcept nogil:
    return load(terms.data[first] + at) + load(terms.data[first + 1] + at)


cdef inline vec tree_sum(const Terms* terms, Py_ssize_t at) noexcept nogil:
    """Add neighbours, then neighbouring sums, and so on. The sum of either half can then stand in for its terms."""
    cdef vec x = add_pair(terms, 0, at) if terms.count > 1 else load(terms.data[0] + at)
    if terms.count > 2:
        x = x + add_pair(terms, 2, at)
    return x + (add_pair(terms, 4, at) + add_pair(terms, 6, at)) if terms.count > 4 else x


cdef inline void add_columns(
    const Terms* terms, Py_ssize_t row, Py_ssize_t first, Py_ssize_t end, Matrix target, bint streaming
) noexcept nogil:
    cdef Py_ssize_t j
    for j from first <= j < end by LANES:
        if streaming:
            stream(pointer_to(target, row, j), tree_sum(terms, row * terms.stride + j))
        else:
            store(pointer_to(target, row, j), tree_sum(terms, row * terms.stride + j))


cdef void add_outside(Terms terms, Region region, Region hole, Matrix target, bint streaming) noexcept nogil:
    """Write the terms' sum to the part of `region` that is not in `hole`."""
    cdef Py_ssize_t i, first = region.columns.first, end = first + region.columns.count
    cdef Span gap
    for i in range(region.rows.first, region.rows.first + region.rows.count):
        gap = hole.columns if within(hole.rows, i) else Span(end, 0)
        add_columns(&terms, i, first, min(end, gap.first), target, streaming)
        add_columns(&terms, i, max(first, gap.first + gap.count), end, target, streaming)
    if streaming:
        end_streaming()


cdef inline Terms stacked_terms(Matrix m, Py_ssize_t n_rows, Span which) noexcept nogil:
    """Some of the matrices that lie one under another in m."""
    cdef Terms terms
    cdef Py_ssize_t i
    memset(&terms, 0, sizeof(Terms))
    terms.count, terms.stride = which.count, m.stride
    for i in range(which.count):
        terms.data[i] = pointer_to(m, (which.first + i) * n_rows, 0)
    return terms


cdef void redistribute(const Mailboxes* mail, Matrix m, Region have, Region need, bint exclusive) noexcept nogil:
    """Each thread has one region of m and gets the one that it needs. `exclusive` says that no two needs overlap."""
    cdef Matrix box = mailbox(mail, m.stride)
    if mail.me.size > 1:
        add_outside(stacked_terms(m, 0, Span(0, 1)), have, need if exclusive else NOWHERE, box, True)
        barrier(mail.me)
        add_outside(stacked_terms(box, 0, Span(0, 1)), need, have, m, False)


cdef void reduce(
    const Mailboxes* mail, Matrix stack, Py_ssize_t n_terms, Region whole, Region need, bint exclusive, Matrix total
) noexcept nogil:
    """Sum matrices over the region that this member needs. It overwrites them.

    They lie one under another in `stack`, each the size of `whole`, and each member has made its portion.
    """
    cdef Py_ssize_t n_rows = whole.rows.count, size = mail.me.size
    if size == 1:
        add_outside(stacked_terms(stack, n_rows, Span(0, n_terms)), need, NOWHERE, total, False)
        return
    cdef Py_ssize_t first, each = 1 if n_terms % size else n_terms // size  # even portions are sent as their sums
    cdef Matrix box = mailbox(mail, stack.stride)
    cdef Terms group, sums = stacked_terms(box, n_rows, Span(0, n_terms // each))
    cdef Span mine = portion(n_terms, mail.me.rank, size)
    for first from mine.first <= first < mine.first + mine.count by each:
        group = stacked_terms(stack, n_rows, Span(first, each))
        add_outside(group, whole, need if exclusive else NOWHERE, submatrix(box, first // each * n_rows, 0), True)
        if each > 1:
            add_outside(group, need, NOWHERE, submatrix(stack, first * n_rows, 0), False)
        sums.data[first // each] = group.data[0]
    barrier(mail.me)
    add_outside(sums, need, NOWHERE, total, False)
