"""The engine: arrays in, arrays out, no GIL. Compiled once for each instruction set and precision.

The parts are included rather than imported, so that the C compiler can inline across them.
Each uses only those above it.
"""
cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY, M_LN2, M_LOG2E, M_PI, M_SQRT2, NAN, cos, isfinite, pow, sqrt
from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy, memset

from collections import defaultdict

import numpy

cnp.import_array()

include "simd/simd.pxi"
include "simd/host.pxi"
include "simd/elementary.pxi"
include "simd/matrix.pxi"
include "math/activation.pxi"
include "math/dropout.pxi"
include "math/loss.pxi"
include "math/optimizer.pxi"
include "product/arithmetic.pxi"
include "product/matmul.pxi"
include "product/skipping.pxi"
include "product/dots.pxi"
include "product/rounding.pxi"
include "product/layout.pxi"
include "product/gather.pxi"
include "product/passes.pxi"
include "product/forward.pxi"
include "product/backward.pxi"
include "product/sparse.pxi"
include "parallel/team.pxi"
include "parallel/mailboxes.pxi"
include "parallel/partition.pxi"
include "train/update.pxi"
include "train/coasting.pxi"
include "train/sparse_update.pxi"
include "train/step.pxi"
include "train/online.pxi"
include "train/epochs.pxi"
include "predict/cost.pxi"
include "predict/rows_in_lanes.pxi"
include "predict/frozen.pxi"
include "predict/jacobian.pxi"
include "predict/inference.pxi"
include "predict/network.pxi"
include "predict/predictor.pxi"
include "predict/ensemble.pxi"
include "train/trainer.pxi"


HAS_BFLOAT16_INSTRUCTION = BFLOAT16_INSTRUCTION != 0
HAS_BYTE_INSTRUCTION = BYTE_INSTRUCTION != 0


cdef inline double peak_of(Arithmetic kind) noexcept:
    cdef vec sums[12]
    cdef vec factor = splat(seconds_now() * 1e-12), total = splat(0)
    cdef double start, best = INFINITY
    cdef int i, _attempt, _turn
    for i in range(12):
        sums[i] = splat(i + 1)
    for _attempt in range(100):
        start = seconds_now()
        for _turn in range(200_000):
            for i in range(12):  # each reads another's result, or a compiler would multiply only once
                sums[i] = accumulate(kind, sums[(i + 1) % 12] if kind == SHORTS else factor, factor, sums[i])
        best = min(best, seconds_now() - start)
    for i in range(12):
        total = total + from_integer(sums[i])
    return 2e-9 * 12 * LANES * terms_in_word(kind) * 200_000 / best if first_lane(lane_sum(total)) else 0.0


def fma_peak(str arithmetic):
    """Billions of operations a second, on one core that does nothing but multiply and add in registers."""
    cdef int kind = kind_named(ARITHMETICS, "arithmetic", arithmetic)
    if kind == BFLOAT16:
        return peak_of(BFLOAT16)
    if kind == BYTES:
        return peak_of(BYTES)
    return peak_of(SHORTS) if kind == SHORTS else peak_of(FLOATS)
