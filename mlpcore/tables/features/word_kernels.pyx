# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
"""Cut texts into words, hash them, and weigh them.

Saved models hold these hashes, so neither they nor the table of characters may change. That is also why
the table is written here: Python's own follows its version of Unicode.
"""

from libc.math cimport logf, sqrt
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.stdlib cimport qsort

cdef enum Role:
    GAP, LETTER, WHOLE_WORD

cdef uint64_t FNV_START = 0xCBF29CE484222325, FNV_PRIME = 0x100000001B3, GOLDEN = 0x9E3779B97F4A7C15


def count_words(list texts, float[::1] counts, uint32_t[::1] hashes, int64_t[::1] indptr):
    """Write each text's distinct hashes, rising, as a sparse row. The arrays need two places a character."""
    cdef Py_ssize_t row, entry, first, end = 0, n_found
    indptr[0] = 0
    for row in range(len(texts)):
        first = end
        n_found = hash_text(texts[row], &hashes[first])
        qsort(&hashes[first], n_found, sizeof(uint32_t), compare)
        for entry in range(first, first + n_found):
            if end > first and hashes[entry] == hashes[end - 1]:
                counts[end - 1] += 1
            else:
                hashes[end], counts[end] = hashes[entry], 1
                end += 1
        indptr[row + 1] = end


def weigh_words(
    const float[::1] counts, const uint32_t[::1] hashes, const int64_t[::1] starts,
    const uint32_t[::1] known, const float[::1] idf,
    float[::1] data, int32_t[::1] indices, int64_t[::1] indptr,
):
    """Turn counted hashes into the inputs of `Words`, leaving out those that are not `known`."""
    cdef Py_ssize_t row, entry, place, end = 0
    cdef double squares
    with nogil:
        indptr[0] = 0
        for row in range(starts.shape[0] - 1):
            squares = 0
            for entry in range(starts[row], starts[row + 1]):
                place = search(&known[0], known.shape[0], hashes[entry])
                if known[place] == hashes[entry]:
                    indices[end], data[end] = <int32_t>place, (1 + logf(counts[entry])) * idf[place]
                    squares += data[end] * data[end]
                    end += 1
            for entry in range(indptr[row], end):
                data[entry] /= <float>sqrt(squares)
            indptr[row + 1] = end


cdef Py_ssize_t hash_text(str text, uint32_t* hashes) except -1:
    """Write the hash of each word and of each pair of neighbours, and return how many there are."""
    cdef Py_ssize_t i = 0, n = 0, length = len(text)
    cdef uint64_t word, previous = 0
    cdef Role role
    while i < length:
        role, word = role_of(<Py_UCS4>text[i]), (FNV_START ^ <uint32_t><Py_UCS4>text[i]) * FNV_PRIME
        i += 1
        if role == GAP:
            continue
        while role == LETTER and i < length and role_of(<Py_UCS4>text[i]) == LETTER:
            word = (word ^ <uint32_t><Py_UCS4>text[i]) * FNV_PRIME
            i += 1
        if n:
            hashes[n] = shortened(previous * GOLDEN + word)
            n += 1
        hashes[n] = shortened(word)
        n += 1
        previous = word
    return n


cdef inline Role role_of(uint32_t c) noexcept nogil:
    """In scripts without spaces each character is a word, so that pairs are the usual character bigrams."""
    if c < 0xC0:
        return LETTER if 0x61 <= c <= 0x7A or 0x30 <= c <= 0x39 else GAP  # the text is case-folded
    if (
        0x0E00 <= c < 0x10A0 or 0x1780 <= c < 0x1800  # Thai to Myanmar; Khmer
        or 0x3040 <= c < 0x3100 or 0x3400 <= c < 0xA000 or 0xF900 <= c < 0xFB00  # kana and Han
        or 0x2600 <= c < 0x27C0 or 0x1F000 <= c < 0x40000  # emoji, and rarer Han
    ):
        return WHOLE_WORD
    if (
        0x2000 <= c < 0x2C00 or 0x2E00 <= c < 0x3040 or 0xFE00 <= c < 0xFE70  # punctuation and symbols
        or c in (0xD7, 0xF7, 0x589, 0x60C, 0x61B, 0x61F, 0x6D4, 0x964, 0x965) or 0x1361 <= c < 0x1369
    ):
        return GAP
    return LETTER


cdef inline uint32_t shortened(uint64_t wide) noexcept nogil:
    return <uint32_t>(((wide ^ (wide >> 32)) * GOLDEN) >> 32)


cdef int compare(const void* one, const void* other) noexcept nogil:
    cdef uint32_t a = (<const uint32_t*>one)[0], b = (<const uint32_t*>other)[0]
    return (a > b) - (a < b)


cdef inline Py_ssize_t search(const uint32_t* rising, Py_ssize_t length, uint32_t wanted) noexcept nogil:
    """The place of the last entry at or below `wanted`, else 0."""
    cdef Py_ssize_t below = 0, half
    while length > 1:
        half = length // 2
        below += half * (rising[below + half] <= wanted)
        length -= half
    return below
