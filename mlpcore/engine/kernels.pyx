"""The engine: arrays in, arrays out, no GIL. Compiled once for each instruction set and precision.

The parts are included rather than imported, so that the C compiler can inline across them.
Each uses only those above it.
"""
cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY, M_LN2, M_LOG2E, M_PI, M_SQRT2, NAN, cos, isfinite, pow, sqrt
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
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
include "product/matmul.pxi"
include "product/skipping.pxi"
include "product/layout.pxi"
include "product/gather.pxi"
include "product/passes.pxi"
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
include "predict/rows_in_lanes.pxi"
include "predict/jacobian.pxi"
include "predict/inference.pxi"
include "predict/network.pxi"
include "predict/predictor.pxi"
include "predict/ensemble.pxi"
include "train/trainer.pxi"


def fma_peak():
    """GFLOP/s of one core that does nothing but multiply and add in registers."""
    cdef vec sums[12]
    cdef vec factor = splat(seconds_now() * 1e-12), total = splat(0)
    cdef double start, best = INFINITY
    cdef int i, _attempt, _turn
    for i in range(12):
        sums[i] = splat(i + 1)
    for _attempt in range(100):
        start = seconds_now()
        for _turn in range(200_000):
            for i in range(12):
                sums[i] = multiply_add(sums[i], factor, splat(1))
        best = min(best, seconds_now() - start)
    for i in range(12):
        total = total + sums[i]
    return 2e-9 * 12 * LANES * 200_000 / best if first_lane(lane_sum(total)) else 0.0
