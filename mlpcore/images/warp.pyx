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


cdef short SPLINE[KNOTS][PADDED]  # each knot's weight at each pixel, in 2**-14
cdef int FIRST_KNOT[SIDE]  # of the four that reach a pixel


cdef void fill_spline() noexcept:
    cdef int knot, x
    cdef double position, away
    for x in range(SIDE):
        position = (x + 0.5) * (KNOTS - 2) / SIDE + 0.5
        FIRST_KNOT[x] = min(max(<int>position - 1, 0), KNOTS - 4)
        for knot in range(KNOTS):
            away = abs(position - knot)
            SPLINE[knot][x] = <short>(16384 * (max(2 - away, 0.0) ** 3 - 4 * max(1 - away, 0.0) ** 3) / 6)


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
        for i in range(indices.shape[0]):  # fetching all first lets the cache misses overlap
            memcpy(&out[i, 0], &rows[indices[i], 0], AREA)
        for i in range(indices.shape[0]):
            warp(&out[i, 0], mix(mix(seed) + <uint64_t>indices[i]), &limits)


cdef void warp(u8* image, uint64_t state, const Limits* limits) noexcept nogil:
    cdef u8 padded[PADDED * PADDED]
    cdef short xs[AREA + PADDED]
    cdef short ys[AREA + PADDED]
    cdef float turn = limits.rotation * draw(&state)  # small enough to stand for its own sine
    cdef float stretch_x = 1 + limits.scale * draw(&state)
    cdef float stretch_y = 1 + limits.scale * draw(&state)
    cdef float shear = limits.shear * draw(&state)
    restroke(image, padded, limits.stroke * draw(&state))
    map_axis(xs, stretch_x, turn + shear, limits, &state)
    map_axis(ys, -turn, stretch_y, limits, &state)
    sample(padded, xs, ys, image)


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


cdef void map_axis(
    short* out, float per_x, float per_y, const Limits* limits, uint64_t* state
) noexcept nogil:
    """One coordinate of where each output pixel comes from, in sixteenths of a pixel of the frame.

    Rows are computed PADDED wide, to fill whole vectors; the next row overwrites the excess.
    """
    cdef short along[KNOTS][PADDED]  # each row of knots, interpolated across, in 64ths
    cdef short base[PADDED]
    cdef short offset
    cdef float middle = (SIDE - 1) / <float>2, start = middle + 2 + limits.shift * draw(state)
    cdef float rounding = 2.5 if limits.elastic else 0.5  # each of the four terms is rounded down
    cdef Py_ssize_t x, y, row, column
    memset(along, 0, sizeof(along))
    for row in range(KNOTS):
        for column in range(KNOTS):
            offset = <short>(256 * limits.elastic * draw(state))
            for x in range(PADDED):
                along[row][x] += weigh(offset, SPLINE[column][x])
    for x in range(PADDED):
        base[x] = <short>(16 * (start + per_x * (<int>x - middle)) + rounding)
    for y in range(SIDE):
        offset, row = <short>(16 * per_y * (y - middle)), FIRST_KNOT[y]
        for x in range(PADDED):
            out[y * SIDE + x] = (
                base[x] + offset
                + weigh(along[row][x], SPLINE[row][y]) + weigh(along[row + 1][x], SPLINE[row + 1][y])
                + weigh(along[row + 2][x], SPLINE[row + 2][y]) + weigh(along[row + 3][x], SPLINE[row + 3][y])
            )


cdef inline short weigh(short value, short weight) noexcept nogil:
    """A quarter of the weighted value: the high half of a product, which is one vector instruction."""
    return (<int>value * weight) >> 16


cdef void sample(const u8* padded, const short* xs, const short* ys, u8* out) noexcept nogil:
    """Bilinear interpolation in separate loops, of which only the look-up cannot be vectorised."""
    cdef uint16_t stacked[PADDED * PADDED]  # each pixel with the one below it, so one read gets all four
    cdef uint16_t corner[AREA]
    cdef uint16_t right[AREA]
    cdef uint16_t down[AREA]
    cdef uint16_t sides[2 * AREA]
    cdef short x, y, last = 16 * (PADDED - 1) - 1
    cdef uint16_t top, bottom
    cdef Py_ssize_t i
    for i in range(PADDED * (PADDED - 1)):
        stacked[i] = padded[i] | padded[i + PADDED] << 8
    for i in range(AREA):
        x, y = min(max(xs[i], <short>0), last), min(max(ys[i], <short>0), last)
        corner[i], right[i], down[i] = (y >> 4) * PADDED + (x >> 4), x & 15, y & 15
    for i in range(AREA):
        memcpy(sides + 2 * i, stacked + corner[i], 4)
    for i in range(AREA):
        top = (sides[2 * i] & 255) * (16 - right[i]) + (sides[2 * i + 1] & 255) * right[i]
        bottom = (sides[2 * i] >> 8) * (16 - right[i]) + (sides[2 * i + 1] >> 8) * right[i]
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
