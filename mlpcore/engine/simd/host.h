/* What the engine needs from the processor and the operating system. */
#include <stdatomic.h>
#include <stdint.h>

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

/* Wide enough for an address everywhere, which `long` is not on Windows. */
typedef _Atomic int64_t atomic_int64;

static inline int replace_if(atomic_int64 *counter, int64_t expected, int64_t value) {
    return atomic_compare_exchange_strong(counter, &expected, value);
}

#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#define NOGDI
#include <windows.h>
#undef far /* empty macros, which would swallow any field of the same name */
#undef near

static inline double seconds_now(void) {
    LARGE_INTEGER ticks, frequency;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&frequency);
    return (double)ticks.QuadPart / (double)frequency.QuadPart;
}

/* The function's result is never read, so its type does not matter. */
static inline int start_thread(void *(*function)(void *), void *argument) {
    HANDLE thread = CreateThread(NULL, 0, (LPTHREAD_START_ROUTINE)(void *)function, argument, 0, NULL);
    if (thread) CloseHandle(thread);
    return thread != NULL;
}

static inline void yield_core(void) { SwitchToThread(); }

/* Sleep() lasts until the next tick of the system's clock, up to 16 ms away. This timer takes about 0.5 ms. */
static inline void nap(int nanoseconds) {
    HANDLE timer = CreateWaitableTimerExW(NULL, NULL, CREATE_WAITABLE_TIMER_HIGH_RESOLUTION, TIMER_ALL_ACCESS);
    LARGE_INTEGER due = {.QuadPart = -nanoseconds / 100}; /* negative means from now */
    if (timer && SetWaitableTimer(timer, &due, 0, NULL, NULL, FALSE)) WaitForSingleObject(timer, INFINITE);
    else yield_core();
    if (timer) CloseHandle(timer);
}

static inline void call_in_forked_child(void (*function)(void)) { (void)function; }
#else
#include <pthread.h>
#include <sched.h>
#include <time.h>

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

static inline void yield_core(void) { sched_yield(); }

static inline void nap(int nanoseconds) {
    struct timespec length = {0, nanoseconds};
    nanosleep(&length, NULL);
}

static inline void call_in_forked_child(void (*function)(void)) { pthread_atfork(NULL, NULL, function); }
#endif
