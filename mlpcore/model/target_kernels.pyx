# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
"""Turn sums into answers. For one row, NumPy's calls would take longer than the networks do."""

from libc.math cimport exp

from mlpcore.base.buffers cimport address

import numpy

cdef object empty = numpy.empty


def rescaled(const double[:, :] sums, double scale, double mean, bint never_negative):
    """The first column times `scale` plus `mean`, (n,)."""
    result = empty(sums.shape[0])
    cdef double* values = <double*>address(result)
    cdef Py_ssize_t i
    for i in range(sums.shape[0]):
        values[i] = sums[i, 0] * scale + mean
        if never_negative and values[i] < 0:
            values[i] = 0
    return result


def softmax(const double[:, :] logits):
    """Probabilities, (n, labels). A lone logit is for the second of two labels, against 0 for the first."""
    cdef Py_ssize_t i, j, first = logits.shape[1] == 1, n = logits.shape[1] + first
    result = empty((logits.shape[0], n))
    cdef double* odds = <double*>address(result)
    cdef double peak, total
    for i in range(logits.shape[0]):
        peak, total = 0 if first else logits[i, 0], 0
        for j in range(n - first):
            peak = max(peak, logits[i, j])
        for j in range(n):
            odds[i * n + j] = exp((logits[i, j - first] if j >= first else 0) - peak)
            total += odds[i * n + j]
        for j in range(n):
            odds[i * n + j] /= total
    return result
