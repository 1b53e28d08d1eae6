# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
"""Operations on one grey image, stored row after row, that the compiled modules share."""

from libc.string cimport memcpy, memset

ctypedef unsigned char u8


cdef struct Box:  # bottom and right are one past the end
    int top, left, bottom, right


cdef inline u8 clip_byte(float value) noexcept nogil:
    return <u8><int>min(max(value + <float>0.5, <float>0), <float>255)


cdef inline Py_ssize_t spread_room(int height, int width, int radius) noexcept nogil:
    """The bytes of scratch that `spread` needs."""
    return 2 * <Py_ssize_t>(height + 2 * radius) * (width + radius)


cdef inline void spread(
    const u8* image, u8* out, int height, int width, int radius, u8 flip, u8* scratch
) noexcept nogil:
    """Give each pixel the maximum of the square around it, or the minimum if `flip` is 255.

    Rows are laid end to end with zeros between, so that both directions are long, plain loops.
    Each pass triples the reach. `out` may be `image`.
    """
    cdef int stride = width + radius, n = (height + 2 * radius) * stride
    cdef int x, y, unit, reach, step
    cdef u8* a = scratch
    cdef u8* b = scratch + n
    memset(a, 0, n)
    for y in range(height):
        memcpy(a + (y + radius) * stride, image + y * width, width)
        for x in range(width if flip else 0):
            a[(y + radius) * stride + x] ^= 255
    for y in range(2):
        unit, reach = stride if y else 1, 0
        while reach < radius:
            step = min(2 * reach + 1, radius - reach)
            _max_of_three(a, b, n, step * unit)
            a, b = b, a
            reach += step
    for y in range(height):
        for x in range(width):
            out[y * width + x] = a[(y + radius) * stride + x] ^ flip


cdef inline void _max_of_three(const u8* a, u8* out, Py_ssize_t n, Py_ssize_t step) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(step):
        out[i] = max(a[i], a[i + step])
    for i in range(step, n - step):
        out[i] = max(a[i], max(a[i - step], a[i + step]))
    for i in range(n - step, n):
        out[i] = max(a[i], a[i - step])
