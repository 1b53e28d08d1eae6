# Prediction and loss measurement, a block of rows at a time.

cdef struct Reader:
    # One thread's room for a block.
    Pass p
    Matrix targets
    Matrix deltas
    real* row_weights


cdef struct Reading:
    Source inputs
    Py_ssize_t first  # position
    Py_ssize_t end
    Py_ssize_t block_rows
    real* outputs  # (end - first, n_outputs), or NULL to measure the loss
    Goals goals
    double* results  # for each block, its loss or zero; NaN if an input or output is not finite
    Reader* readers  # [rank]
    atomic_long next_block


cdef Pass reading_pass(const Net* net, Py_ssize_t n_rows, bint compressed, Arena arena) except *:
    """Layers take turns with two buffers, which keeps a block in the cache."""
    cdef Matrix* values = <Matrix*>arena.take((net.n_layers + 1) * sizeof(Matrix))
    cdef real* buffers[2]
    cdef Py_ssize_t i, widest = 0
    for i in range(net.n_layers):
        widest = max(widest, row_stride(net.layers[i].n_out))
    buffers[:] = [arena.reals(n_rows * widest), arena.reals(n_rows * widest)]
    values[0] = arena.matrix(0 if compressed else n_rows, net.layers[0].n_in)
    for i in range(net.n_layers):
        values[i + 1] = Matrix(buffers[i % 2], row_stride(net.layers[i].n_out))
    return Pass(net, values, NULL, Dropout(0, 0), arena.masks(n_rows, net.widest), NULL)


cdef inline real feed(const Pass* p, const Source* inputs, Py_ssize_t position, Py_ssize_t n_rows) noexcept nogil:
    """Take rows as far as the last layer's sums. Return NaN if an input is not finite, and otherwise zero."""
    cdef real alarm = 0
    cdef Py_ssize_t i
    if inputs.starts:
        forward_compressed(p, inputs, position, Span(0, n_rows), &ALONE)
    else:
        alarm = gather(inputs, position, n_rows, p.values[0])
    for i in range(inputs.starts != NULL, p.net.n_layers):
        forward(p, i, Span(0, n_rows), &ALONE)
    return alarm


cdef real predict_block(
    const Pass* p, const Source* inputs, Py_ssize_t position, Py_ssize_t n_rows, real* outputs
) noexcept nogil:
    """Return NaN if an input or an output is not finite, and otherwise zero."""
    cdef const Layer* last = &p.net.layers[p.net.n_layers - 1]
    cdef Matrix z = p.values[p.net.n_layers]
    cdef vec peak, alarm = splat(feed(p, inputs, position, n_rows))
    cdef Py_ssize_t i, n = last.n_out
    if last.activation == SOFTMAX:
        for i in range(n_rows):
            softmax(z.data + i * z.stride, z.data + i * z.stride, n, &peak)
    else:
        activate(last.activation, z, n_rows, ceil_div(n, LANES))
    for i in range(n_rows):
        alarm = copy_values(z.data + i * z.stride, outputs + i * n, n, False, alarm)
    return first_lane(lane_sum(alarm))


cdef inline double measure_block(
    const Reading* reading, const Reader* reader, Py_ssize_t position, Py_ssize_t n_rows
) noexcept nogil:
    cdef const Net* net = reader.p.net
    cdef const Layer* last = &net.layers[net.n_layers - 1]
    cdef real alarm = feed(&reader.p, &reading.inputs, position, n_rows)
    gather_targets(&reading.goals, position, n_rows, last.n_out, reader.targets)
    gather_weights(&reading.goals, position, n_rows, 1, reader.row_weights)
    return alarm + score(
        net.loss, last.activation, reader.p.values[net.n_layers], reader.targets, reader.deltas,
        reader.row_weights, n_rows, last.n_out,
    )


cdef void reading_task(void* job, Member* me) noexcept nogil:
    """Each thread takes the next few blocks, so a slow one holds nobody up."""
    cdef Reading* reading = <Reading*>job
    cdef const Reader* reader = &reading.readers[me.rank]
    cdef const Net* net = reader.p.net
    cdef Py_ssize_t n_blocks = ceil_div(reading.end - reading.first, reading.block_rows)
    cdef Py_ssize_t first, block, row, n_rows, helping = 1 + n_blocks // (32 * me.size)
    while True:
        first = atomic_fetch_add(&reading.next_block, helping)
        if first >= n_blocks:
            return
        for block in range(first, min(n_blocks, first + helping)):
            row = block * reading.block_rows
            n_rows = min(reading.block_rows, reading.end - reading.first - row)
            if reading.outputs:
                reading.results[block] = predict_block(
                    &reader.p, &reading.inputs, reading.first + row, n_rows,
                    reading.outputs + row * net.layers[net.n_layers - 1].n_out,
                )
            else:
                reading.results[block] = measure_block(reading, reader, reading.first + row, n_rows)


@cython.final
cdef class Predictor:
    """The memory for one pass over many rows."""
    cdef Arena arena
    cdef Network network
    cdef Net net
    cdef Reader* readers
    cdef Py_ssize_t threads
    cdef readonly Py_ssize_t block_rows

    def __cinit__(self, Network network not None, Py_ssize_t n_rows, bint compressed, Py_ssize_t threads):
        cdef Py_ssize_t i, n_out = network.n_outputs
        self.arena = Arena()
        self.network = network
        self.net = network.net
        # Small networks keep a block in the first-level cache; large ones need more rows for each trip
        # through their weights.
        self.block_rows = max(1, min(n_rows, 48 if self.net.size < 20_000 else 96 if self.net.size < 200_000 else 192))
        if n_rows > 400 and not compressed:  # enough to repay the copy
            self.net = packed_layout(&network.net, NULL, self.arena)
            self.net.weights = self.arena.reals(self.net.size)
            repack(&network.net, network.net.weights, &self.net, self.net.weights, True)
        self.threads = max(1, min(threads, ceil_div(n_rows, self.block_rows), <Py_ssize_t>MOST_THREADS))
        self.readers = <Reader*>self.arena.take(self.threads * sizeof(Reader))
        for i in range(self.threads):
            self.readers[i] = Reader(
                reading_pass(&self.net, self.block_rows, compressed, self.arena),
                self.arena.matrix(self.block_rows, n_out), self.arena.matrix(self.block_rows, n_out),
                self.arena.reals(self.block_rows),
            )

    cdef cnp.ndarray read(self, Reading* reading, inputs, Py_ssize_t first, Py_ssize_t end):
        cdef cnp.ndarray results = numpy.empty(ceil_div(end - first, self.block_rows))
        reading.inputs = source_of(inputs, self.net.layers[0].n_in)
        reading.first, reading.end, reading.block_rows = first, end, self.block_rows
        reading.results = <double*>results.data
        reading.readers = self.readers
        with nogil:
            run_team(reading_task, reading, self.threads)
        return results

    def predict(self, inputs, Py_ssize_t first, cnp.ndarray outputs not None):
        """Fill `outputs` from the rows at `first` and after. Return whether all was finite."""
        cdef Reading reading
        memset(&reading, 0, sizeof(Reading))
        if not is_real(outputs) or outputs.size != len(outputs) * self.network.n_outputs:
            raise ValueError("the outputs do not fit the network")
        reading.outputs = <real*>outputs.data
        return not self.read(&reading, inputs, first, first + len(outputs)).any()

    def losses(self, inputs, targets, weights, Py_ssize_t first, Py_ssize_t end, double label_smoothing):
        """The weighted sum of the losses in each block."""
        cdef Reading reading
        memset(&reading, 0, sizeof(Reading))
        aim(&reading.goals, targets, weights, &self.net, label_smoothing)
        return self.read(&reading, inputs, first, end).tolist()
