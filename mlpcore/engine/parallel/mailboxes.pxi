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


cdef inline void copy_columns(
    const real* source, real* target, Py_ssize_t first, Py_ssize_t end, bint streaming
) noexcept nogil:
    cdef Py_ssize_t j
    for j from first <= j < end by LANES:
        if streaming:
            stream(target + j, load(source + j))
        else:
            store(target + j, load(source + j))


cdef inline void copy_outside(Region region, Region hole, Matrix source, Matrix target, bint streaming) noexcept nogil:
    """Copy the part of `region` that is not in `hole`."""
    cdef Py_ssize_t i, first = region.columns.first, end = first + region.columns.count
    cdef const real* row
    cdef real* copy
    for i in range(region.rows.first, region.rows.first + region.rows.count):
        row, copy = pointer_to(source, i, 0), pointer_to(target, i, 0)
        if within(hole.rows, i):
            copy_columns(row, copy, first, min(end, hole.columns.first), streaming)
            copy_columns(row, copy, max(first, hole.columns.first + hole.columns.count), end, streaming)
        else:
            copy_columns(row, copy, first, end, streaming)


cdef void redistribute(const Mailboxes* mail, Matrix m, Region have, Region need, bint exclusive) noexcept nogil:
    """Each thread has one region of m and gets the one that it needs. `exclusive` says that no two needs overlap."""
    cdef Matrix box = mailbox(mail, m.stride)
    if mail.me.size > 1:
        copy_outside(have, need if exclusive else NOWHERE, m, box, True)
        end_streaming()
        barrier(mail.me)
        copy_outside(need, have, box, m, False)


cdef void reduce(
    const Mailboxes* mail, Matrix terms, Py_ssize_t n_terms, Region whole, Region need, bint exclusive, Matrix total
) noexcept nogil:
    """Sum matrices in order, over the region that this member needs.

    They lie one under another in `terms`, each the size of `whole`, and each member has made its portion.
    """
    cdef Matrix box = mailbox(mail, terms.stride)
    cdef Span mine = portion(n_terms, mail.me.rank, mail.me.size)
    cdef const real* sources[MOST_PARTS]
    cdef Py_ssize_t term, i, j
    cdef vec x
    for term in range(n_terms):
        i = term * whole.rows.count
        sources[term] = pointer_to(terms if within(mine, term) else box, i, 0)
        if within(mine, term) and mail.me.size > 1:
            copy_outside(whole, need if exclusive else NOWHERE, submatrix(terms, i, 0), submatrix(box, i, 0), True)
    end_streaming()
    barrier(mail.me)
    for i in range(need.rows.first, need.rows.first + need.rows.count):
        for j from need.columns.first <= j < need.columns.first + need.columns.count by LANES:
            x = load(sources[0] + i * terms.stride + j)
            for term in range(1, n_terms):
                x = x + load(sources[term] + i * terms.stride + j)
            store(total.data + i * total.stride + j, x)
