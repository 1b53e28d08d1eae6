# Cython's view of simd.h. Cython takes `vec` for a number, so its arithmetic becomes vector arithmetic in C.

cdef extern from "simd/simd.h" nogil:
    ctypedef double real
    ctypedef double vec
    ctypedef uint64_t word
    enum:
        LANES
        ACCUMULATORS
        MANTISSA_BITS
        EXPONENT_BIAS

    const real LANE_NUMBERS[]

    vec load(const void* source)
    void store(void* target, vec x)
    const real* only_after(vec done, const real* address)
    const real* opaque(const real* address)
    vec load_once(const real* source)
    vec load_first(const real* source, int n)
    void store_first(real* target, vec x, int n)
    void stream(real* target, vec x)
    void end_streaming()
    vec splat(real x)
    real first_lane(vec x)
    vec lane_numbers()
    vec if_less(vec a, vec b, vec yes, vec no)
    vec vmin(vec a, vec b)
    vec vmax(vec a, vec b)
    vec vsqrt(vec x)
    vec multiply_add(vec a, vec b, vec c)
    uint64_t nonzero_lanes(vec x)
    vec mark_nonzero(vec marks, vec x)
    vec to_exponent(vec x)
    vec from_exponent(vec x, vec upper)
    vec interleave(vec a, vec b, int run, int odd)
    vec swap_runs(vec x, int run)

    void prefetch(const void* address)
    void prefetch_far(const void* address)
    int lowest_bit(uint64_t bits)
    int count_bits(uint64_t bits)


cdef extern from "simd/narrow.h" nogil:
    enum:
        BFLOAT16_INSTRUCTION
        BYTE_INSTRUCTION

    vec splat_bits(const real* source)
    vec or_shifted(vec low, vec high, int by)
    vec to_integer(vec x)
    vec from_integer(vec x)
    vec load_bytes(const int8_t* source)
    vec beyond_byte(vec x)
    vec bfloat16_pair(vec low, vec high)
    vec dot_bfloat16(vec a, vec b, vec sums)
    vec dot_bytes(vec a, vec b, vec sums)
    vec dot_shorts(vec a, vec b, vec sums)
