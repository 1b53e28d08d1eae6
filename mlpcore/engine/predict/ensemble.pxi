# The weighted sum of several networks' outputs. Each block of rows goes through all the networks
# while it is in the cache. The weights are read where they lie, so writes to them count.

cdef struct EnsembleJob:
    Source inputs
    Py_ssize_t n_members, n_outputs, block_rows
    Workspace* workspaces  # [rank, member]
    real** outputs  # [rank]: one member's, (block_rows, n_outputs)
    const double* weights  # (n_members, n_outputs)
    const double* bias
    double* sums  # (rows, n_outputs)
    char padding[64]
    atomic_int64 next_block
    atomic_int64 n_nonfinite


cdef void sum_block(EnsembleJob* job, Py_ssize_t rank, Py_ssize_t first) noexcept nogil:
    cdef Py_ssize_t n = job.n_outputs, n_rows = min(job.block_rows, job.inputs.end - first), member, i, j
    cdef double* sums = job.sums + first * n
    cdef real* outputs = job.outputs[rank]
    for j in range(n):
        for i in range(n_rows):
            sums[i * n + j] = job.bias[j]
    for member in range(job.n_members):
        if predict_block(&job.workspaces[rank * job.n_members + member], &job.inputs, first, n_rows, outputs):
            atomic_fetch_add(&job.n_nonfinite, 1)
        for j in range(n):
            for i in range(n_rows):
                sums[i * n + j] += job.weights[member * n + j] * outputs[i * n + j]


cdef void ensemble_task(void* address, Member* me) noexcept nogil:
    cdef EnsembleJob* job = <EnsembleJob*>address
    cdef Py_ssize_t first
    while True:
        first = atomic_fetch_add(&job.next_block, 1) * job.block_rows
        if first >= job.inputs.end:
            return
        sum_block(job, me.rank, first)


cdef inline bint holds(cnp.ndarray array, int kind, Py_ssize_t size) noexcept:
    return cnp.PyArray_TYPE(array) == kind and cnp.PyArray_ISCARRAY_RO(array) and cnp.PyArray_SIZE(array) == size


@cython.final
cdef class EnsemblePredictor:
    """One that is `shared` holds the GIL, or without one its own lock, so that many threads can use its scratch space.

    Any other releases it.
    """
    cdef Arena arena
    cdef list networks
    cdef EnsembleJob job
    cdef Py_ssize_t threads, n_inputs
    cdef bint sparse, shared

    def __cinit__(self, list networks not None, Py_ssize_t block_rows, Py_ssize_t threads, bint sparse, bint shared):
        """The networks have the same numbers of inputs and of outputs."""
        cdef EnsembleJob* job = &self.job
        cdef Network network = networks[0]
        cdef Net* net
        cdef Py_ssize_t member, rank
        self.arena, self.networks, self.sparse, self.shared = Arena(), networks, sparse, shared
        self.threads, self.n_inputs = min(threads, <Py_ssize_t>MOST_THREADS), network.n_inputs
        job.n_members, job.n_outputs, job.block_rows = len(networks), network.n_outputs, block_rows
        job.workspaces = <Workspace*>self.arena.take(self.threads * job.n_members * sizeof(Workspace))
        job.outputs = <real**>self.arena.take(self.threads * sizeof(real*))
        for rank in range(self.threads):
            job.outputs[rank] = self.arena.reals(block_rows * job.n_outputs + LANES)
        for member, network in enumerate(networks):
            net = <Net*>self.arena.take(sizeof(Net))
            net[0] = self.arena.copy(&network.net)
            net.layers[0].transposed &= not sparse
            for rank in range(self.threads):
                job.workspaces[rank * job.n_members + member] = new_workspace(
                    net, block_rows, sparse, False, self.arena
                )

    @cython.critical_section
    def sums(
        self, cnp.ndarray entries not None, cnp.ndarray columns, cnp.ndarray starts,
        cnp.ndarray weights not None, cnp.ndarray bias not None,
    ):
        """(rows, outputs), or None if an array needs converting or an output is not finite.

        The indices in `columns` and `starts` are trusted. Dense rows have None for both.
        """
        cdef EnsembleJob* job = &self.job
        cdef cnp.npy_intp shape[2]
        cdef Py_ssize_t block
        if self.sparse and (columns is None or starts is None):
            raise ValueError("sparse rows need their indices")
        shape[0] = cnp.PyArray_SIZE(starts) - 1 if self.sparse else cnp.PyArray_SIZE(entries) // self.n_inputs
        shape[1] = job.n_outputs
        if not (
            holds(weights, cnp.NPY_FLOAT64, job.n_members * shape[1]) and holds(bias, cnp.NPY_FLOAT64, shape[1])
            and holds(entries, real_type(), cnp.PyArray_SIZE(entries))
        ):
            return None
        cdef cnp.ndarray sums = cnp.PyArray_EMPTY(2, shape, cnp.NPY_FLOAT64, 0)
        job.inputs = dense_source(entries, shape[0], self.n_inputs)
        if self.sparse:
            job.inputs.starts, job.inputs.columns = <int64_t*>starts.data, <int32_t*>columns.data
        job.weights, job.bias, job.sums = <double*>weights.data, <double*>bias.data, <double*>sums.data
        memset(&job.next_block, 0, sizeof(atomic_int64))
        memset(&job.n_nonfinite, 0, sizeof(atomic_int64))
        if self.shared:
            for block in range(ceil_div(shape[0], job.block_rows)):
                sum_block(job, 0, block * job.block_rows)
        else:
            with nogil:
                run_team(ensemble_task, job, self.threads)
        return None if atomic_load(&job.n_nonfinite) else sums
