# Cython's view of host.h.
from libc.stdint cimport int64_t, intptr_t, uint64_t


cdef extern from "simd/host.h" nogil:
    enum:
        FLUSH_DENORMALS
    uint64_t float_mode()
    void set_float_mode(uint64_t mode)

    double seconds_now()
    void spin_once()
    void yield_core()
    bint start_thread(void* (*function)(void*) noexcept nogil, void* argument)
    void call_in_forked_child(void (*function)() noexcept nogil)
    void nap(int nanoseconds)

    ctypedef struct atomic_int64:
        pass
    int64_t atomic_load(atomic_int64* counter)
    int64_t atomic_exchange(atomic_int64* counter, int64_t value)
    bint replace_if(atomic_int64* counter, int64_t expected, int64_t value)
    int64_t atomic_fetch_add(atomic_int64* counter, int64_t amount)
