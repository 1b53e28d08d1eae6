/* What the engine needs from the processor and the operating system. */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdint.h>
#include <time.h>

#if defined(__x86_64__) && defined(__GNUC__)
#define FLUSH_DENORMALS 0x8040
static inline uint64_t float_mode(void) { return __builtin_ia32_stmxcsr(); }
static inline void set_float_mode(uint64_t mode) { __builtin_ia32_ldmxcsr((unsigned)mode); }
static inline void spin_once(void) { __builtin_ia32_pause(); }
#elif defined(__aarch64__) && defined(__GNUC__)
#define FLUSH_DENORMALS (1 << 24)
static inline uint64_t float_mode(void) { uint64_t mode; __asm__ volatile("mrs %0, fpcr" : "=r"(mode)); return mode; }
static inline void set_float_mode(uint64_t mode) { __asm__ volatile("msr fpcr, %0" : : "r"(mode)); }
static inline void spin_once(void) { __asm__ volatile("isb"); }
#else
#define FLUSH_DENORMALS 0
static inline uint64_t float_mode(void) { return 0; }
static inline void set_float_mode(uint64_t mode) { (void)mode; }
static inline void spin_once(void) {}
#endif

static inline int replace_if(atomic_long *counter, long expected, long value) {
    return atomic_compare_exchange_strong(counter, &expected, value);
}

static inline double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* Linux often queues a new thread behind its parent for milliseconds, so it is kept off the parent's core. */
static inline int start_thread(void *(*function)(void *), void *argument) {
    pthread_t thread;
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes)) return 0;
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
#ifdef __GLIBC__
    cpu_set_t cores;
    int here = sched_getcpu();
    if (here >= 0 && !sched_getaffinity(0, sizeof cores, &cores) && CPU_COUNT(&cores) > 1) {
        CPU_CLR((size_t)here, &cores);
        pthread_attr_setaffinity_np(&attributes, sizeof cores, &cores);
    }
#endif
    int started = !pthread_create(&thread, &attributes, function, argument);
    pthread_attr_destroy(&attributes);
    return started;
}

static inline void nap(long nanoseconds) {
    struct timespec length = {0, nanoseconds};
    nanosleep(&length, NULL);
}
