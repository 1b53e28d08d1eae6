/* Lanes that hold several narrow numbers, or an integer. They travel as `vec`, and only float32 builds use them.
 *
 * The newer instructions are in assembly, so that they need no build of their own: engine/__init__.py says where
 * they may run. Without them the same arithmetic is spelled out, which lets any machine test the code around it.
 */
#if VECTOR_BYTES && !defined(MLPCORE_FLOAT64) && (__GNUC__ >= 11 || __clang_major__ >= 12)
#define ASSEMBLY 1
#else
#define ASSEMBLY 0
#endif
#if ASSEMBLY && defined(__aarch64__)
#include <arm_neon.h>
#define BYTE_INSTRUCTION 1
#ifdef __ARM_FEATURE_DOTPROD
#define ALLOW_SDOT
#else
#define ALLOW_SDOT ".arch armv8.2-a+dotprod\n"
#endif
#else
/* GCC 11 often comes with an assembler that lacks the 256-bit form. */
#define BYTE_INSTRUCTION (ASSEMBLY && (VECTOR_BYTES == 64 || (VECTOR_BYTES == 32 && __GNUC__ != 11)))
#endif
#define BFLOAT16_INSTRUCTION (ASSEMBLY && VECTOR_BYTES == 64)

/* The bits at `from` in every lane. */
PRIMITIVE vec splat_bits(const real *from) { words zero = {0}; word w; memcpy(&w, from, sizeof w); return from_bits(zero + w); }
PRIMITIVE vec or_shifted(vec low, vec high, int by) { return from_bits(bits_of(low) | bits_of(high) << by); }

/* Between reals and integers. Ties round to even, and NaN or a huge value gives an integer far from zero. */
#if defined(X86) && !defined(MLPCORE_FLOAT64)
#if VECTOR_BYTES == 64
#define INTEGERS(name) _mm512_##name
typedef __m512i integers;
#elif VECTOR_BYTES == 32
#define INTEGERS(name) _mm256_##name
typedef __m256i integers;
#else
#define INTEGERS(name) _mm_##name
typedef __m128i integers;
#endif
PRIMITIVE vec to_integer(vec x) { return (vec)INTEGERS(cvtps_epi32)(x); }
PRIMITIVE vec from_integer(vec x) { return INTEGERS(cvtepi32_ps)((integers)x); }
#else
PRIMITIVE vec to_integer(vec x) {
#if ASSEMBLY && defined(__aarch64__) /* or the addition would fuse with a product before it, and tip near ties */
    x = (vec)vrndnq_f32((float32x4_t)x);
#endif
    return from_bits(bits_of(x + splat(0x1.8p23f)) - bits_of(splat(0x1.8p23f)));
}
PRIMITIVE vec from_integer(vec x) { words w = bits_of(x); EACH_LANE LANE(x, i) = (real)(int32_t)LANE(w, i); return x; }
#endif

/* LANES signed bytes, as reals. */
PRIMITIVE vec load_bytes(const int8_t *from) {
#if VECTOR_BYTES == 64 && defined(INTEGERS)
    return from_integer((vec)_mm512_cvtepi8_epi32(_mm_loadu_si128((const __m128i *)from)));
#elif VECTOR_BYTES == 32 && defined(INTEGERS)
    return from_integer((vec)_mm256_cvtepi8_epi32(_mm_loadl_epi64((const __m128i *)from)));
#else
    vec x = {0};
    EACH_LANE LANE(x, i) = from[i];
    return x;
#endif
}

/* Zero in the lanes whose integer is from 0 to 255, and not zero in the others. */
PRIMITIVE vec beyond_byte(vec x) { return from_integer(from_bits(bits_of(x) >> 8)); }

/* Two bfloat16 numbers in each lane, rounded to the nearest, with ties to even. NaN stays NaN. */
PRIMITIVE words rounded_bits(vec x) { return (bits_of(x) + 0x7fff + (bits_of(x) >> 16 & 1)) | WHERE(x != x); }
PRIMITIVE vec bfloat16_pair(vec low, vec high) {
#if BFLOAT16_INSTRUCTION
    words sources;
    EACH_LANE sources[i] = i | (LANES + i) << 16;
    __asm__("vcvtne2ps2bf16 %1, %2, %0" : "=v"(low) : "v"(low), "v"(high));
    return (vec)_mm512_permutexvar_epi16((integers)sources, (integers)low);
#else
    return from_bits(rounded_bits(low) >> 16 | (rounded_bits(high) & 0xffff0000));
#endif
}

/* Each `dot` adds to a lane of `sums` the products of the numbers in that lane of a and b. */
PRIMITIVE vec dot_bfloat16(vec a, vec b, vec sums) {
#if BFLOAT16_INSTRUCTION
    __asm__("vdpbf16ps %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));
    return sums;
#else
    sums = multiply_add(from_bits(bits_of(a) & 0xffff0000), from_bits(bits_of(b) & 0xffff0000), sums);
    return multiply_add(from_bits(bits_of(a) << 16), from_bits(bits_of(b) << 16), sums);
#endif
}

/* Unsigned numbers of `size` bits in a, and signed ones in b. */
PRIMITIVE vec dot_integers(vec a, vec b, vec sums, int size) {
    words total = bits_of(sums);
    word sign = (word)1 << (size - 1), all = 2 * sign - 1;
    for (int at = 0; at < 32; at += size) total += (bits_of(a) >> at & all) * (((bits_of(b) >> at & all) ^ sign) - sign);
    return from_bits(total);
}

/* Four bytes in a lane: from 0 to 255 in a, and from -127 to 127 in b. */
PRIMITIVE vec dot_bytes(vec a, vec b, vec sums) {
#if !BYTE_INSTRUCTION
    sums = dot_integers(a, b, sums, 8);
#elif VECTOR_BYTES == 64
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));
#elif VECTOR_BYTES == 32
    __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums) : "x"(a), "x"(b));
#else /* ARM's bytes are both signed, so a's top bits count as -128 and meet -b. */
    __asm__(ALLOW_SDOT "sdot %0.4s, %1.16b, %2.16b\n sdot %0.4s, %3.16b, %4.16b" : "+&w"(sums)
            : "w"(bits_of(a) & 0x7f7f7f7f), "w"(b), "w"(bits_of(a) & 0x80808080), "w"(vnegq_s8((int8x16_t)b)));
#endif
    return sums;
}

/* The same numbers, two to a lane. AVX2's multiplication of bytes is no quicker, and it saturates. */
PRIMITIVE vec dot_shorts(vec a, vec b, vec sums) {
#ifdef INTEGERS
    vec products = (vec)INTEGERS(madd_epi16)((integers)a, (integers)b);
#if VECTOR_BYTES >= 32 /* GCC would copy each sum between an integer and a float register */
    __asm__("vpaddd %1, %0, %0" : "+v"(sums) : "v"(products));
    return sums;
#else
    return from_bits(bits_of(sums) + bits_of(products));
#endif
#elif ASSEMBLY && defined(__aarch64__)
    int32x4_t low = vmlal_s16((int32x4_t)sums, vmovn_s32((int32x4_t)a), vmovn_s32((int32x4_t)b));
    return (vec)vmlal_s16(low, vshrn_n_s32((int32x4_t)a, 16), vshrn_n_s32((int32x4_t)b, 16));
#else
    return dot_integers(a, b, sums, 16);
#endif
}
