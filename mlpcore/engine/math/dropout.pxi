# Dropout, drawn from a hash so that the backward pass and any thread can repeat the choice.

cdef struct Dropout:
    real rate
    uint64_t key  # differs for each step
    Py_ssize_t first_row  # the place in the batch of the pass's row 0


cdef inline vec dropout_factors(real rate, uint32_t key, Py_ssize_t column) noexcept nogil:
    """0 for dropped units and 1 / (1 - rate) for the rest, for one vector of a row."""
    cdef real draws[LANES]
    cdef uint32_t h
    cdef int lane
    for lane in range(LANES):  # MurmurHash3's finaliser, in a form that compilers vectorise
        h = key + <uint32_t>(column + lane) * 0x9E3779B9U
        h = (h ^ (h >> 16)) * 0x85EBCA6BU
        h = (h ^ (h >> 13)) * 0xC2B2AE35U
        draws[lane] = <int>(h >> 8)
    return if_less(load(draws), splat(rate * (1 << 24)), splat(0), splat(1 / (1 - rate)))


cdef void drop(const Dropout* dropout, Py_ssize_t layer, Matrix values, Region region) noexcept nogil:
    """Drop units in one region of `values`. The choice depends on the key, layer, row and column alone."""
    cdef Py_ssize_t i, j
    cdef uint64_t key = mix(dropout.key, layer)
    cdef real rate = dropout.rate
    cdef real* at
    cdef uint32_t row_key
    for i in range(region.rows.first, region.rows.first + region.rows.count):
        row_key = <uint32_t>mix(key, dropout.first_row + i)
        for j from region.columns.first <= j < region.columns.first + region.columns.count by LANES:
            at = values.data + i * values.stride + j
            store(at, load(at) * dropout_factors(rate, row_key, j))
