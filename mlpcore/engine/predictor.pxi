# Predictor: the memory of one pass over many rows, and its entry points.

@cython.final
cdef class Predictor:
    """Chooses the form, the block size and whether to pack, from the network and the number of rows."""
    cdef Arena arena
    cdef Network network
    cdef Net net
    cdef Reader* readers
    cdef Py_ssize_t threads
    cdef readonly Py_ssize_t block_rows

    def __cinit__(
        self, Network network not None, Py_ssize_t n_rows, bint compressed, double density, Py_ssize_t threads
    ):
        """`density` is about the share of the inputs that are not zero."""
        cdef Py_ssize_t i
        self.arena = Arena()
        self.network = network
        self.net = self.arena.copy(&network.net)
        self.net.layers[0].narrow &= not compressed
        cdef bint across = n_rows >= ACROSS and not compressed and better_across(&self.net, density)
        # Small networks keep a block in the first-level cache; large ones need more rows for each trip
        # through their weights.
        self.block_rows = ACROSS * (1 if across or self.net.size < 20_000 else 2 if self.net.size < 60_000 else 4)
        self.block_rows = min(self.block_rows, n_rows)
        cdef bint repays_copy = n_rows > (400 if self.net.size < 1_000_000 else 150)
        if repays_copy and not (across or compressed):
            for i in range(self.net.n_layers):
                self.net.layers[i].narrow = is_narrow(&self.net.layers[i])
            lay_out(&self.net, False, 0, self.arena)
            repack(&network.net, network.net.layers.base, &self.net, 0, True)
        self.threads = min(threads, ceil_div(n_rows, self.block_rows), <Py_ssize_t>MOST_THREADS)
        self.readers = <Reader*>self.arena.take(self.threads * sizeof(Reader))
        for i in range(self.threads):
            self.readers[i] = new_reader(&self.net, self.block_rows, compressed, self.arena)
            self.readers[i].across = across
            if across:
                self.readers[i].units[0] = self.arena.reals((self.net.widest + 1) * ACROSS)
                self.readers[i].units[1] = self.arena.reals((self.net.widest + 1) * ACROSS)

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
