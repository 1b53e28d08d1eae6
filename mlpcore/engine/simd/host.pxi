# Cython's view of host.h.
from libc.stdint cimport uint64_t


cdef extern from "simd/host.h" nogil:
    enum:
        FLUSH_DENORMALS
    uint64_t float_mode()
    void set_float_mode(uint64_t mode)

    double seconds_now()
    void spin_once()
    int sched_yield()
    bint start_thread(void* (*function)(void*) noexcept nogil, void* argument)
    int pthread_atfork(void* before, void* in_parent, void (*in_child)() noexcept nogil)
    void nap(long nanoseconds)

    ctypedef struct atomic_long:
        pass
    long atomic_load(atomic_long* counter)
    long atomic_exchange(atomic_long* counter, long value)
    bint replace_if(atomic_long* counter, long expected, long value)
    long atomic_fetch_add(atomic_long* counter, long amount)
