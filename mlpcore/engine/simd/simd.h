/* The vector type and its primitives. The compiler's flags decide the width, MLPCORE_FLOAT64 the precision. */
#include <math.h>
#include <stdint.h>
#include <string.h>

#ifdef MLPCORE_FLOAT64
typedef double real;
typedef uint64_t word; /* the bits of a real */
#define MANTISSA_BITS 52
#define EXPONENT_BIAS 1023
#define BY_TYPE(name) name##_pd
#define MASK_BY_TYPE(name) name##_pd_mask
#else
typedef float real;
typedef uint32_t word;
#define MANTISSA_BITS 23
#define EXPONENT_BIAS 127
#define BY_TYPE(name) name##_ps
#define MASK_BY_TYPE(name) name##_ps_mask
#endif

/* ACCUMULATORS is how many vector registers a tile may fill, leaving some for its operands. */
#ifdef MLPCORE_PLAIN_C
#define VECTOR_BYTES 0
#define ACCUMULATORS 9
#elif !defined(__GNUC__)
#error "The engine needs the vector types of GCC or Clang. CFLAGS=-DMLPCORE_PLAIN_C builds a far slower one without."
#elif defined(__AVX512F__)
#define VECTOR_BYTES 64
#define ACCUMULATORS 24
#define X86(name) BY_TYPE(_mm512_##name)
#elif defined(__AVX2__)
#define VECTOR_BYTES 32
#define ACCUMULATORS 12
#define X86(name) BY_TYPE(_mm256_##name)
#elif defined(__SSE2__)
#define VECTOR_BYTES 16
#define ACCUMULATORS 9
#define X86(name) BY_TYPE(_mm_##name)
#else
#define VECTOR_BYTES 16
#define ACCUMULATORS 16
#endif

#ifdef X86
#include <immintrin.h>
#endif

#ifdef __GNUC__
/* Tiles and rules are specialised by inlining them with constant arguments, so `cdef inline` must be obeyed. */
#undef CYTHON_INLINE
#define CYTHON_INLINE inline __attribute__((always_inline))
#define prefetch(address) __builtin_prefetch(address, 0, 3)
#define prefetch_far(address) __builtin_prefetch(address, 0, 2)
#define lowest_bit(bits) __builtin_ctzll(bits)
#define count_bits(bits) __builtin_popcountll(bits)
#else
#define prefetch(address) ((void)0)
#define prefetch_far(address) ((void)0)
static int lowest_bit(uint64_t bits) { int n = 0; while (!(bits >> n & 1)) n++; return n; }
static int count_bits(uint64_t bits) { int n = 0; for (; bits; bits &= bits - 1) n++; return n; }
#endif
#define PRIMITIVE static CYTHON_INLINE

#if VECTOR_BYTES
#define LANES ((int)(VECTOR_BYTES / sizeof(real)))
typedef real vec __attribute__((vector_size(VECTOR_BYTES)));
typedef word words __attribute__((vector_size(VECTOR_BYTES)));
#define LANE(vector, i) (vector)[i]
#define WHERE(comparison) ((words)(comparison)) /* all ones in each lane where it holds */
#else
#define LANES 1
typedef real vec;
typedef word words;
#define LANE(vector, i) (vector)
#define WHERE(comparison) (-(words)(comparison))
#endif
#define EACH_LANE for (int i = 0; i < LANES; i++)

#if VECTOR_BYTES
typedef vec unaligned_vec __attribute__((aligned(sizeof(real)), may_alias));
PRIMITIVE vec load(const void *from) { return *(const unaligned_vec *)from; }
PRIMITIVE void store(void *to, vec x) { *(unaligned_vec *)to = x; }
#else
PRIMITIVE vec load(const void *from) { vec x; memcpy(&x, from, sizeof x); return x; }
PRIMITIVE void store(void *to, vec x) { memcpy(to, &x, sizeof x); }
#endif
PRIMITIVE vec splat(real x) { vec zero = {0}; return x - zero; }
PRIMITIVE real first_lane(vec x) { return LANE(x, 0); }
PRIMITIVE words bits_of(vec x) { words w; memcpy(&w, &x, sizeof w); return w; }
PRIMITIVE vec from_bits(words w) { return load(&w); }

static const real LANE_NUMBERS[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
PRIMITIVE vec lane_numbers(void) { return load(LANE_NUMBERS); }

/* a < b ? yes : no, in each lane. */
PRIMITIVE vec if_less(vec a, vec b, vec yes, vec no) {
#if VECTOR_BYTES == 64
    return X86(mask_blend)(MASK_BY_TYPE(_mm512_cmp)(a, b, _CMP_LT_OQ), no, yes);
#else
    words less = WHERE(a < b);
    return from_bits((less & bits_of(yes)) | (~less & bits_of(no)));
#endif
}

/* vmin and vmax give their second argument when either is NaN. */
#ifdef X86
PRIMITIVE vec vmin(vec a, vec b) { return X86(min)(a, b); }
PRIMITIVE vec vmax(vec a, vec b) { return X86(max)(a, b); }
PRIMITIVE vec vsqrt(vec x) { return X86(sqrt)(x); }
#else
PRIMITIVE vec vmin(vec a, vec b) { return if_less(a, b, a, b); }
PRIMITIVE vec vmax(vec a, vec b) { return if_less(b, a, a, b); }
PRIMITIVE vec vsqrt(vec x) { EACH_LANE LANE(x, i) = (real)sqrt(LANE(x, i)); return x; }
#endif

/* a * b + c. Spelled out because some tunings decline to fuse a chain of them. */
#if VECTOR_BYTES >= 32
PRIMITIVE vec multiply_add(vec a, vec b, vec c) { return X86(fmadd)(a, b, c); }
#else
PRIMITIVE vec multiply_add(vec a, vec b, vec c) { return a * b + c; }
#endif

/* Loads through the result come after `done` is computed. With 16 registers a full tile has none to spare, and
 * Clang would load the next row's factor early and keep a sum in memory, at 60% of the speed. */
PRIMITIVE const real *only_after(vec done, const real *address) {
#if defined(__clang__) && VECTOR_BYTES == 32
    __asm__("" : "+r"(address) : "x"(done));
#endif
    return address;
}

/* The same address, which the compiler must now hold in a register. GCC would add up each use's own from parts. */
PRIMITIVE const real *opaque(const real *address) {
#ifdef __GNUC__
    __asm__("" : "+r"(address));
#endif
    return address;
}

/* Load once. GCC would repeat the load inside each instruction that uses it, and then wait for the loads. */
PRIMITIVE vec load_once(const real *from) {
    vec x = load(from);
#if VECTOR_BYTES >= 32
    __asm__("" : "+v"(x));
#endif
    return x;
}

/* The first n < LANES values, touching no memory after them. Other lanes load as zero. */
#if VECTOR_BYTES == 64
PRIMITIVE vec load_first(const real *from, int n) { return X86(maskz_loadu)((1u << n) - 1, from); }
PRIMITIVE void store_first(real *to, vec x, int n) { X86(mask_storeu)(to, (1u << n) - 1, x); }
#else
PRIMITIVE vec load_first(const real *from, int n) {
#if VECTOR_BYTES == 32
    return X86(maskload)(from, (__m256i)WHERE(lane_numbers() < splat((real)n)));
#else
    vec x = {0};
    EACH_LANE if (i < n) LANE(x, i) = from[i];
    return x;
#endif
}
PRIMITIVE void store_first(real *to, vec x, int n) { EACH_LANE if (i < n) to[i] = LANE(x, i); }
#endif

/* An aligned store that bypasses the caches, and the fence that must follow a run of them. */
#ifdef X86
PRIMITIVE void stream(real *to, vec x) { X86(stream)(to, x); }
PRIMITIVE void end_streaming(void) { _mm_sfence(); }
#else
PRIMITIVE void stream(real *to, vec x) { store(to, x); }
PRIMITIVE void end_streaming(void) {}
#endif

/* Bit i is set where lane i is not zero. */
PRIMITIVE uint64_t nonzero_lanes(vec x) {
#if VECTOR_BYTES == 64
    return MASK_BY_TYPE(_mm512_cmp)(x, splat(0), _CMP_NEQ_UQ);
#elif defined(X86)
    return (uint64_t)X86(movemask)((vec)(x != splat(0)));
#else
    uint64_t bits = 0;
    EACH_LANE bits |= (uint64_t)(LANE(x, i) != 0) << i;
    return bits;
#endif
}

/* Each lane of `marks` is a word: shift it left, and set its lowest bit where x is not zero. */
PRIMITIVE vec mark_nonzero(vec marks, vec x) { return from_bits((bits_of(marks) << 1) - WHERE(x != splat(0))); }

/* Move the low bits of each lane into the exponent field, and back. */
PRIMITIVE vec to_exponent(vec x) { return from_bits(bits_of(x) << MANTISSA_BITS); }
PRIMITIVE vec from_exponent(vec x, vec upper) { return from_bits(bits_of(x) >> MANTISSA_BITS | bits_of(upper)); }

/* Cut a and b into runs of `run` lanes; interleave their even runs (odd = 0) or their odd runs (odd = 1). */
PRIMITIVE vec interleave(vec a, vec b, int run, int odd) {
#if VECTOR_BYTES && !defined(__clang__)
    words from;
    EACH_LANE from[i] = (i & run ? LANES : 0) + (i & ~run) + odd * run;
    return __builtin_shuffle(a, b, from);
#else
    vec x = a;
    EACH_LANE LANE(x, i) = i & run ? LANE(b, (i & ~run) + odd * run) : LANE(a, (i & ~run) + odd * run);
    return x;
#endif
}

/* Exchange each run of `run` lanes with its neighbour. */
PRIMITIVE vec swap_runs(vec a, int run) {
#if VECTOR_BYTES && !defined(__clang__)
    words from;
    EACH_LANE from[i] = i ^ run;
    return __builtin_shuffle(a, from);
#else
    vec x = a;
    EACH_LANE LANE(x, i) = LANE(a, i ^ run);
    return x;
#endif
}
