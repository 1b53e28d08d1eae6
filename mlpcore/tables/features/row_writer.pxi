# The features of a few rows, with the least cost for each call.

from libc.math cimport INFINITY

from mlpcore.base.buffers cimport address

import numpy

cdef object empty = numpy.empty
cdef object FLOAT32 = numpy.dtype("float32"), INT32 = numpy.dtype("int32"), INT64 = numpy.dtype("int64")

cdef enum:
    LEAVES = 9
    LEAF_KNOTS = 9


cdef struct Leaf:  # its last knot is also the next leaf's first, and unused knots are infinite
    float knots[LEAF_KNOTS]
    float levels[LEAF_KNOTS]

cdef struct QuantileTree:  # a row reads about three of its cache lines, where `search` would wait for seven
    double origin  # from which the knots count, so that float32 holds them
    int32_t column, first
    float low, high
    float bounds[LEAVES]  # each leaf's first knot
    Leaf leaves[LEAVES]


cdef class RowWriter:
    """A lone dense row, such as an embedding, has its numbers' features written kind by kind."""
    cdef const int64_t[:, ::1] steps, others
    cdef const double[::1] constants
    cdef const int32_t[:, ::1] scale_places  # (column and first, scales)
    cdef const double[:, ::1] scale_constants  # (5, scales)
    cdef object tree_memory
    cdef QuantileTree* trees
    cdef Py_ssize_t n_trees
    cdef int64_t room
    cdef bint is_sparse

    def __init__(self, steps, constants, room, is_sparse):
        """`room` is the most entries in a sparse row, not counting words, or the width of a dense one."""
        self.steps, self.constants, self.room, self.is_sparse = steps, constants, room, is_sparse
        if is_sparse:
            return
        taken, quantiles = steps[:, 0] == STANDARDISED, numpy.flatnonzero(steps[:, 0] == QUANTILE)
        self.scale_places = numpy.array(steps[taken, 1:3].T, INT32, order="C")
        self.scale_constants = constants[steps[taken, 4] + numpy.arange(5)[:, None]]
        self.tree_memory = empty(len(quantiles) * sizeof(QuantileTree), "uint8")
        self.trees = <QuantileTree*>address(self.tree_memory)
        cdef Py_ssize_t s
        for s in quantiles.tolist():
            taken[s] = build_tree(self.trees + self.n_trees, <const Step*>&self.steps[s, 0], &self.constants[0])
            self.n_trees += bool(taken[s])
        self.others = steps[~taken]

    def write(self, const double[:, ::1] values, texts=None):
        """(data, indices, indptr), of which the first two may have room to spare. Dense rows have only data.

        The value of a text is the number of a row in `texts`, and no two cells share one.
        """
        cdef Bags bags = Bags(NULL, NULL, NULL) if texts is None else bags_of(texts)
        cdef Py_ssize_t n_rows = values.shape[0]
        if not self.is_sparse:
            data = empty(n_rows * self.room, FLOAT32)
            if n_rows == 1:
                self.write_dense_row(values, &bags, <float*>address(data))
            else:
                write_dense(values, self.steps, &self.constants[0], &bags, <float*>address(data), self.room)
            return data, None, None
        cdef int64_t room = self.room + (0 if texts is None else len(texts.data))
        data, indices, indptr = empty(n_rows * room, FLOAT32), empty(n_rows * room, INT32), empty(n_rows + 1, INT64)
        write_sparse(
            values, self.steps, &self.constants[0], &bags, &room, 0,
            <float*>address(data), <int32_t*>address(indices), <int64_t*>address(indptr),
        )
        return data, indices, indptr

    cdef void write_dense_row(self, const double[:, ::1] values, const Bags* bags, float* inputs) noexcept:
        cdef Py_ssize_t first, n_scales = self.scale_places.shape[1]
        write_dense(values, self.others, &self.constants[0], bags, inputs, self.room)
        for first from 0 <= first < self.n_trees by BLOCK:
            write_quantiles(&values[0, 0], self.trees + first, min(<Py_ssize_t>BLOCK, self.n_trees - first), inputs)
        for first from 0 <= first < n_scales by BLOCK:
            write_scales(
                &values[0, 0], &self.scale_places[0, first], &self.scale_constants[0, first], n_scales,
                min(<Py_ssize_t>BLOCK, n_scales - first), inputs,
            )


cdef void write_scales(
    const double* row, const int32_t* places, const double* constants, Py_ssize_t stride, Py_ssize_t n, float* inputs
) noexcept nogil:
    """The divisions have loops of their own, which the compiler turns into vectors."""
    cdef double x[BLOCK]
    cdef float z[BLOCK]
    cdef Py_ssize_t i
    for i in range(n):
        x[i] = (row[places[i]] - constants[i]) / constants[stride + i]
    for i in range(n):
        x[i] = clipped(x[i], constants[3 * stride + i], constants[4 * stride + i])
    for i in range(n):
        z[i] = soft_clipped(<float>x[i], <float>constants[2 * stride + i])
    for i in range(n):
        inputs[places[stride + i]] = z[i] if row[places[i]] == row[places[i]] else 0


cdef bint build_tree(QuantileTree* tree, const Step* step, const double* constants) noexcept nogil:
    """False if there are too many knots, or if rounding them would move a level by more than 1e-5."""
    cdef Py_ssize_t n = <Py_ssize_t>constants[step.start], leaf, i, k
    cdef const double* knots = constants + step.start + 1
    tree.origin, tree.column, tree.first = knots[n // 2], <int32_t>step.column, <int32_t>step.first
    if n > LEAVES * (LEAF_KNOTS - 1) or knots[n - 1] - knots[0] >= 1e30:
        return False
    for k in range(n - 1):
        if not 0 < knots[2 * n + k] * max(tree.origin - knots[k], knots[k + 1] - tree.origin, 1e-30) * 1e-7 < 1e-5:
            return False
    tree.low, tree.high = <float>(knots[0] - tree.origin), <float>(knots[n - 1] - tree.origin)
    for leaf in range(LEAVES):
        for i in range(LEAF_KNOTS):
            k = leaf * (LEAF_KNOTS - 1) + i
            tree.leaves[leaf].knots[i] = <float>(knots[k] - tree.origin) if k < n else INFINITY
            tree.leaves[leaf].levels[i] = <float>knots[n + min(k, n - 1)]
        tree.bounds[leaf] = tree.leaves[leaf].knots[0]
    return True


cdef void write_quantiles(const double* row, const QuantileTree* trees, Py_ssize_t n, float* inputs) noexcept nogil:
    """Two steps of three-way search find a leaf, and three halvings a knot. Short loops let columns overlap."""
    cdef const float* knots[BLOCK]
    cdef float x[BLOCK]
    cdef const float* k
    cdef const float* levels
    cdef Py_ssize_t i, leaf
    for i in range(n):
        x[i] = <float>clipped(row[trees[i].column] - trees[i].origin, trees[i].low, trees[i].high)
    for i in range(n):
        k = &trees[i].bounds[0]
        leaf = 3 * ((x[i] >= k[3]) + (x[i] >= k[6]))
        leaf += (x[i] >= k[leaf + 1]) + (x[i] >= k[leaf + 2])
        knots[i] = &trees[i].leaves[leaf].knots[0]
    for i in range(n):
        k = knots[i] + 4 * (x[i] >= knots[i][4])
        k += 2 * (x[i] >= k[2])
        knots[i] = k + (x[i] >= k[1])
    for i in range(n):
        k, levels = knots[i], knots[i] + LEAF_KNOTS
        if row[trees[i].column] == row[trees[i].column]:
            inputs[trees[i].first] = levels[0] + (levels[1] - levels[0]) * ((x[i] - k[0]) / (k[1] - k[0]))
