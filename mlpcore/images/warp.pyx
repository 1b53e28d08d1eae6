# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
"""Seeded distortions of 28x28 characters: shift, rotation, scale, shear, stroke width and elastic."""

from libc.stdint cimport int64_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from mlpcore.images.pixels cimport u8

cdef enum:
    SIDE = 28
    AREA = SIDE * SIDE
    PADDED = 32  # the image starts at (2, 2) in a frame of zeros, so sampling needs no edge cases
    KNOTS = 6  # the elastic field is a cubic spline through KNOTS x KNOTS random offsets


cdef struct Limits:  # each distortion is drawn from a triangle between -limit and limit
    float shift, rotation, scale, shear, stroke, elastic


cdef float SPLINE[KNOTS][SIDE]  # each knot's weight at each pixel


cdef void fill_spline() noexcept:
    cdef int knot, x
    cdef double away
    for knot in range(KNOTS):
        for x in range(SIDE):
            away = abs((x + 0.5) * (KNOTS - 2) / SIDE + 0.5 - knot)
            SPLINE[knot][x] = (max(2 - away, 0.0) ** 3 - 4 * max(1 - away, 0.0) ** 3) / 6


fill_spline()


def warp_rows(
    const u8[:, ::1] rows, const int64_t[::1] indices, uint64_t seed, Limits limits, u8[:, ::1] out
):
    """Write a distortion of each `rows[index]`, which depends only on that row, its index and the seed."""
    cdef Py_ssize_t i
    if rows.shape[1] != AREA or out.shape[1] != AREA or out.shape[0] != indices.shape[0]:
        raise ValueError(f"distortion needs rows of {SIDE}x{SIDE} pixels, and an output row for each index")
    for i in range(indices.shape[0]):
        if not 0 <= indices[i] < rows.shape[0]:
            raise ValueError(f"there is no row {indices[i]} among {rows.shape[0]}")
    with nogil:
        for i in range(indices.shape[0]):
            warp(&rows[indices[i], 0], &out[i, 0], mix(mix(seed) + <uint64_t>indices[i]), &limits)


cdef void warp(const u8* image, u8* out, uint64_t state, const Limits* limits) noexcept nogil:
    cdef u8 padded[PADDED * PADDED]
    cdef int xs[AREA]
    cdef int ys[AREA]
    cdef float turn = limits.rotation * draw(&state)  # small enough to stand for its own sine
    cdef float stretch_x = 1 + limits.scale * draw(&state)
    cdef float stretch_y = 1 + limits.scale * draw(&state)
    cdef float shear = limits.shear * draw(&state)
    restroke(image, padded, limits.stroke * draw(&state))
    map_axis(xs, stretch_x, turn + shear, limits, &state)
    map_axis(ys, -turn, stretch_y, limits, &state)
    sample(padded, xs, ys, out)


cdef void restroke(const u8* image, u8* out, float change) noexcept nogil:
    """Frame the image, and move each stroke's edges out by `change` pixels (in, if negative; at most 1)."""
    cdef u8 a[PADDED * (PADDED + 2)]
    cdef u8 flip = 255 if change < 0 else 0, extreme
    cdef uint16_t share = <int>(256 * min(abs(change), <float>1)), rest = 256 - share
    cdef Py_ssize_t i
    memset(a, 0, sizeof(a))
    for i in range(SIDE):
        memcpy(a + (i + 3) * PADDED + 2, image + i * SIDE, SIDE)
    for i in range(PADDED, PADDED * (PADDED + 1)):
        extreme = max(<u8>(a[i - 1] ^ flip), <u8>(a[i] ^ flip), <u8>(a[i + 1] ^ flip))
        extreme = max(<u8>(a[i - PADDED] ^ flip), extreme, <u8>(a[i + PADDED] ^ flip)) ^ flip
        out[i - PADDED] = <uint16_t>(a[i] * rest + extreme * share) >> 8


cdef void map_axis(int* out, float per_x, float per_y, const Limits* limits, uint64_t* state) noexcept nogil:
    """One coordinate of where each output pixel comes from, in sixteenths of a pixel of the frame."""
    cdef float along[KNOTS][SIDE]  # each row of knots, interpolated across
    cdef float base[SIDE]
    cdef float offset, middle = (SIDE - 1) / <float>2
    cdef Py_ssize_t x, y, row, column
    memset(along, 0, sizeof(along))
    for row in range(KNOTS):
        for column in range(KNOTS):
            offset = 16 * limits.elastic * draw(state)
            for x in range(SIDE):
                along[row][x] += offset * SPLINE[column][x]
    offset = middle + 2 + limits.shift * draw(state)
    for x in range(SIDE):
        base[x] = 16 * (offset + per_x * (<int>x - middle)) + <float>0.5
    for y in range(SIDE):
        offset = 16 * per_y * (y - middle)
        for x in range(SIDE):
            out[y * SIDE + x] = <int>(
                base[x] + offset
                + SPLINE[0][y] * along[0][x] + SPLINE[1][y] * along[1][x] + SPLINE[2][y] * along[2][x]
                + SPLINE[3][y] * along[3][x] + SPLINE[4][y] * along[4][x] + SPLINE[5][y] * along[5][x]
            )


cdef void sample(const u8* padded, const int* xs, const int* ys, u8* out) noexcept nogil:
    """Bilinear interpolation in three loops, of which only the look-up cannot be vectorised."""
    cdef uint16_t corner[AREA]
    cdef uint16_t right[AREA]
    cdef uint16_t down[AREA]
    cdef u8 upper[2 * AREA]
    cdef u8 lower[2 * AREA]
    cdef short x, y, last = 16 * (PADDED - 1) - 1
    cdef uint16_t top, bottom
    cdef Py_ssize_t i
    for i in range(AREA):
        x, y = min(max(<short>xs[i], <short>0), last), min(max(<short>ys[i], <short>0), last)
        corner[i], right[i], down[i] = (y >> 4) * PADDED + (x >> 4), x & 15, y & 15
    for i in range(AREA):
        memcpy(upper + 2 * i, padded + corner[i], 2)
        memcpy(lower + 2 * i, padded + corner[i] + PADDED, 2)
    for i in range(AREA):
        top = upper[2 * i] * (16 - right[i]) + upper[2 * i + 1] * right[i]
        bottom = lower[2 * i] * (16 - right[i]) + lower[2 * i + 1] * right[i]
        # Interpolation blurs. Restoring the contrast also keeps the faint fringe at zero.
        x = <uint16_t>(top * (16 - down[i]) + bottom * down[i]) >> 8
        out[i] = min(max(<short>(x + (x >> 2) - 32), <short>0), <short>255)


cdef inline uint64_t mix(uint64_t z) noexcept nogil:
    """The output function of SplitMix64 (Steele, Lea and Flood, 2014)."""
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9ULL
    z = (z ^ (z >> 27)) * 0x94D049BB133111EBULL
    return z ^ (z >> 31)


cdef inline float draw(uint64_t* state) noexcept nogil:
    """A number between -1 and 1, most often near 0."""
    state[0] += 0x9E3779B97F4A7C15ULL
    cdef uint64_t bits = mix(state[0])
    return (<int>(bits >> 40) - <int>(<uint32_t>bits >> 8)) / <float>(1 << 24)
