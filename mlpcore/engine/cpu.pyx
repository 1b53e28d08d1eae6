"""Which instruction sets this processor and operating system can run."""
from .host cimport has_avx2, has_avx512


def runnable():
    return ["baseline"] + ["avx2"] * has_avx2() + ["avx512"] * has_avx512()
