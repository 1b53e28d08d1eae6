# Predictor: the memory of one pass over many rows, and its entry points.

@cython.final
cdef class Predictor:
    """Chooses the form, the block size and whether to pack, from the network and the number of rows."""
    cdef Arena arena
    cdef Network network
    cdef Net net
    cdef Workspace* workspaces
    cdef Py_ssize_t threads
    cdef readonly Py_ssize_t block_rows

    def __cinit__(
        self, Network network not None, Py_ssize_t n_rows, sample, Py_ssize_t threads, bint derivatives=False
    ):
        """`sample` is a piece with the first rows, or None if they are sparse. `derivatives` asks for the Jacobian."""
        cdef Py_ssize_t i
        cdef double cost
        cdef bint sparse = sample is None
        self.arena = Arena()
        self.network = network
        self.net = self.arena.copy(&network.net)
        self.net.layers[0].transposed &= not sparse
        cdef bint in_lanes = n_rows >= LANE_ROWS and not (sparse or derivatives or network.packed.ordered)
        cdef bint repays_copy = n_rows > (400 if LANES == 16 and self.net.size < 1_000_000 else 150)
        if in_lanes:
            cost = cost_in_lanes(&self.net, LANES, repays_copy or network.packed.n_layers)
            cost *= round_up(n_rows, LANE_ROWS) / <double>n_rows  # idle lanes
            in_lanes = cost < cost_by_rows(&self.net, self.density(sample), LANES)
        # Small networks keep a block in the first-level cache; large ones need more rows for each trip
        # through their weights. Narrow weights stay in the second-level cache, if the block leaves them room.
        cdef Py_ssize_t size = self.net.size // (8 if network.packed.ordered else 1)
        self.block_rows = LANE_ROWS if in_lanes else 48 if size < 20_000 else 96 if size < 60_000 else 192
        self.block_rows = min(self.block_rows, n_rows)
        if in_lanes:
            if repays_copy:
                pack_tiles(&self.net, self.arena)
        elif network.packed.n_layers:
            self.net = self.arena.copy(&network.packed)
            if sparse:  # which a float layer reads, as it lies
                self.net.layers[0] = network.net.layers[0]
                self.net.layers[0].transposed = False
        elif derivatives or (repays_copy and not sparse):
            for i in range(self.net.n_layers):
                self.net.layers[i].transposed = prefers_transposed(&self.net.layers[i], LANES) and (i or not sparse)
            lay_out(&self.net, True, 0, self.arena)
            repack(&network.net, network.net.layers.base, &self.net, 0, True)
        self.threads = min(threads, ceil_div(n_rows, self.block_rows), <Py_ssize_t>MOST_THREADS)
        self.workspaces = <Workspace*>self.arena.take(self.threads * sizeof(Workspace))
        for i in range(self.threads):
            self.workspaces[i] = new_workspace(&self.net, self.block_rows, sparse, in_lanes, self.arena)
            if derivatives:
                self.workspaces[i].p = new_backward_pass(&self.net, self.block_rows, sparse, self.arena)
                self.workspaces[i].by_input = self.arena.matrix(self.block_rows, network.n_inputs)

    cdef double density(self, sample) except -1:
        cdef Source source = source_of(sample, self.network.n_inputs)
        cdef Py_ssize_t n_rows = min(source.end, 5)
        cdef Matrix rows = self.arena.matrix(n_rows, source.n_columns)
        gather(&source, 0, n_rows, rows)
        return density_of(FLOATS, rows, n_rows, source.n_columns)

    cdef cnp.ndarray run(self, Inference* job, inputs, Py_ssize_t first, Py_ssize_t end):
        cdef cnp.ndarray results = numpy.empty(ceil_div(end - first, self.block_rows))
        job.inputs = source_of(inputs, self.net.layers[0].n_in)
        job.first, job.end, job.block_rows = first, end, self.block_rows
        job.results = <double*>results.data
        job.workspaces = self.workspaces
        with nogil:
            run_team(inference_task, job, self.threads)
        return results

    def predict(self, inputs, Py_ssize_t first, cnp.ndarray outputs not None):
        """Fill `outputs` from the rows at `first` and after. Return whether all was finite."""
        cdef Inference job
        memset(&job, 0, sizeof(Inference))
        cdef Py_ssize_t each = self.network.n_inputs if self.workspaces.by_input.data else 1
        if not is_real(outputs) or outputs.size != len(outputs) * self.network.n_outputs * each:
            raise ValueError("the outputs do not fit the network")
        job.outputs = <real*>outputs.data
        cdef cnp.ndarray results = self.run(&job, inputs, first, first + len(outputs))
        cdef Py_ssize_t block
        for block in range(len(results)):
            if job.results[block]:
                return False
        return True

    def losses(self, inputs, targets, weights, Py_ssize_t first, Py_ssize_t end, double label_smoothing):
        """The weighted sum of the losses in each block."""
        cdef Inference job
        memset(&job, 0, sizeof(Inference))
        bind_targets(&job.targets, targets, weights, &self.net, label_smoothing)
        return self.run(&job, inputs, first, end).tolist()
