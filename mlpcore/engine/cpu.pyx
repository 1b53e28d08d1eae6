"""Which instruction sets this processor and operating system can run."""
include "simd/host.pxi"


def runnable():
    return ["baseline"] + ["avx2"] * has_avx2() + ["avx512"] * has_avx512()
