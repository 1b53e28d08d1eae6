/* The two instructions that describe an x86-64 processor. On other processors they report nothing. */
#include <stdint.h>

typedef struct { uint32_t eax, ebx, ecx, edx; } Leaf;

#ifdef __x86_64__
#include <cpuid.h>

/* All zeros for a leaf that the processor does not have. */
static Leaf read_leaf(uint32_t number, uint32_t subleaf) {
    Leaf leaf = {0, 0, 0, 0};
    __get_cpuid_count(number, subleaf, &leaf.eax, &leaf.ebx, &leaf.ecx, &leaf.edx);
    return leaf;
}

/* Which registers the operating system saves. It faults unless CPUID reports OSXSAVE. */
static uint32_t read_xcr0(void) {
    uint32_t low, high;
    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return low;
}
#else
static Leaf read_leaf(uint32_t number, uint32_t subleaf) { return (Leaf){0, 0, 0, 0}; }
static uint32_t read_xcr0(void) { return 0; }
#endif

/* macOS leaves AVX-512 out of XCR0 until a thread first uses it, so it has to be asked. */
#ifdef __APPLE__
#include <sys/sysctl.h>
static int saves_avx512_on_demand(void) {
    int enabled = 0;
    size_t size = sizeof enabled;
    return !sysctlbyname("hw.optional.avx512f", &enabled, &size, NULL, 0) && enabled;
}
#else
static int saves_avx512_on_demand(void) { return 0; }
#endif

/* ARM's dot products of bytes. Every Apple processor has them. */
#if defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
static int has_arm_dot_product(void) { return getauxval(AT_HWCAP) >> 20 & 1; }
#elif defined(__aarch64__) && defined(__APPLE__)
static int has_arm_dot_product(void) { return 1; }
#else
static int has_arm_dot_product(void) { return 0; }
#endif
