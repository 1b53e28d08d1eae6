# The kinds of multiplication. They differ in the instruction, and in how many numbers one word of an operand holds.
#
# Words are packed along the depth, in groups of LANES words. Lane l of a group's vector holds numbers l,
# l + step, l + 2 step and so on, where the step is LANES but in a short last group. So packing moves nothing
# between lanes, whichever way an operand lies.

cdef enum Arithmetic:
    FLOATS
    BFLOAT16  # two to a word, with float sums
    BYTES  # int8, four to a word, with integer sums
    SHORTS  # the same integers, two to a word, for processors with no dot product of bytes

ARITHMETICS = {"floats": FLOATS, "bfloat16": BFLOAT16, "bytes": BYTES, "shorts": SHORTS}


cdef inline bint is_narrow(Arithmetic kind) noexcept nogil:
    """Never in float64, where the compiler then drops all that follows from it."""
    return sizeof(real) == 4 and kind != FLOATS


cdef inline bint is_integer(Arithmetic kind) noexcept nogil:
    return sizeof(real) == 4 and kind >= BYTES


cdef inline int terms_in_word(Arithmetic kind) noexcept nogil:
    return 1 if not is_narrow(kind) else 4 if kind == BYTES else 2


cdef inline Py_ssize_t count_words(Arithmetic kind, Py_ssize_t depth) noexcept nogil:
    return depth if not is_narrow(kind) else ceil_div(depth, 4) if kind == BYTES else ceil_div(depth, 2)


cdef inline Span term_in_group(Arithmetic kind, Py_ssize_t depth, Py_ssize_t word, int term) noexcept nogil:
    """The positions along the depth that make one term of the group of words that starts at `word`."""
    cdef Py_ssize_t first = word * terms_in_word(kind)
    cdef Py_ssize_t step = min(count_words(kind, depth - first), <Py_ssize_t>LANES)
    first += term * step
    return Span(first, max(0, min(step, depth - first)))


cdef inline Py_ssize_t position_of(Arithmetic kind, Py_ssize_t depth, Py_ssize_t word, int term) noexcept nogil:
    """The position along the depth of one term of a word, or -1 where the word is padded with zero."""
    cdef Span span = term_in_group(kind, depth, word & -LANES, term)
    return span.first + word % LANES if word % LANES < span.count else -1


cdef inline vec splat_word(Arithmetic kind, const real* word) noexcept nogil:
    return splat_bits(word) if is_narrow(kind) else splat(word[0])


cdef inline vec accumulate(Arithmetic kind, vec a, vec b, vec sums) noexcept nogil:
    if not is_narrow(kind):
        return multiply_add(a, b, sums)
    if kind == BFLOAT16:
        return dot_bfloat16(a, b, sums)
    return dot_bytes(a, b, sums) if kind == BYTES else dot_shorts(a, b, sums)


cdef inline double dense_cost(Arithmetic kind) noexcept nogil:
    """Relative to floats, with the packing. A trial of the tile on Zen 5 gave 1.9 times their speed in bfloat16."""
    return 0.55 if kind == BFLOAT16 else 1
