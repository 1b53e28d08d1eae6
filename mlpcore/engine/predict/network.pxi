# Network: the engine's view of the flat weights, and the quick path for one row or a few.

cdef enum:
    QUICK_ROWS = 24
    QUICK_WORK = 2_000_000  # multiply-adds of words: about 50 microseconds, for which the GIL is held


cdef inline int real_type() noexcept:
    return cnp.NPY_FLOAT32 if sizeof(real) == 4 else cnp.NPY_FLOAT64


cdef inline bint is_real(cnp.ndarray array) noexcept:
    return cnp.PyArray_TYPE(array) == real_type() and cnp.PyArray_ISCARRAY(array)


cdef inline bint is_readable(x) noexcept:
    return (
        cnp.PyArray_CheckExact(x) and cnp.PyArray_IS_C_CONTIGUOUS(<cnp.ndarray>x)
        and element_of(<cnp.ndarray>x) != UNREADABLE
    )


@cython.final
cdef class Network:
    """Its methods return None for any input that needs converting or explaining.

    They hold the GIL throughout, or without one the object's lock, so many threads can share one scratch space.
    """
    cdef Arena arena
    cdef object weights
    cdef Net net
    cdef Net packed  # a frozen network's copy; it has no layers otherwise
    cdef Workspace scratch
    cdef Py_ssize_t n_inputs, n_outputs, block_rows
    cdef Py_ssize_t most_rows  # for the quick path
    cdef Matrix neurons  # the input that `populate` set
    cdef bint populated

    def __cinit__(self, cnp.ndarray weights not None, layers, bint has_bias, str loss, loss_parameters):
        """`layers` holds (n_in, n_out, activation, weights' offset, biases' offset). See Head for the parameters."""
        cdef Net* net = &self.net
        cdef Layer* layer
        cdef Py_ssize_t i, index, offset
        self.arena = Arena()
        self.weights = weights
        net.n_layers, net.has_bias = len(layers), has_bias
        net.layers = <Layer*>self.arena.take(net.n_layers * sizeof(Layer))
        for i in range(net.n_layers):
            layer = &net.layers[i]
            layer.n_in, layer.n_out, name, offset, layer.bias = layers[i]
            layer.activation = <Activation>kind_named(ACTIVATIONS, "activation", name)
            layer.may_skip = i == 0 or net.layers[i - 1].activation == RELU
            layer.transposed = layer.n_out == 1 and prefers_transposed(layer, LANES)  # a column is its own transpose
            layer.base = <real*>weights.data
            cut_panels(layer, self.arena)
            for index in range(layer.n_panels):
                layer.panels[index].stride = layer.n_out
                layer.panels[index].offset = offset + layer.panels[index].column
            net.size += (layer.n_in + has_bias) * layer.n_out
            net.widest = max(net.widest, layer.n_in, layer.n_out)
        # A row's last vector may run on into the next row, or past the last.
        if not is_real(weights) or weights.size < net.size + LANES:
            raise ValueError("the weights need a vector of slack after them")
        self.n_inputs, self.n_outputs = net.layers[0].n_in, net.layers[net.n_layers - 1].n_out
        cdef real* parameters = self.arena.reals(round_up(self.n_outputs, LANES))
        for i, parameter in zip(range(self.n_outputs), loss_parameters):
            parameters[i] = parameter
        net.head.loss = <Loss>kind_named(LOSSES, "loss", loss)
        net.head.output, net.head.n = net.layers[net.n_layers - 1].activation, self.n_outputs
        net.head.parameters = parameters
        self.make_scratch(net)
        self.neurons = self.arena.matrix(1, self.n_inputs)

    cdef int make_scratch(self, const Net* net) except -1:
        cdef Py_ssize_t i, words = 0
        for i in range(net.n_layers):
            words += (count_words(net.layers[i].arithmetic, net.layers[i].n_in) + net.has_bias) * net.layers[i].n_out
        self.most_rows = min(<Py_ssize_t>(20 * QUICK_ROWS), QUICK_WORK // words)
        self.block_rows = max(1, min(<Py_ssize_t>QUICK_ROWS, self.most_rows))
        self.scratch = new_workspace(net, self.block_rows, False, False, self.arena)
        return 0

    def layers_to_narrow(self, str arithmetic):
        return layers_to_narrow(&self.net, <Arithmetic>kind_named(ARITHMETICS, "arithmetic", arithmetic))

    def freeze(self, layers):
        """Predict from now on with a packed copy of the weights. See `freeze` for the layers."""
        self.packed = freeze(&self.net, layers, self.arena)
        if not self.packed.ordered and cost_in_lanes(&self.net, LANES, True) < cost_by_rows(&self.net, 1, LANES):
            pack_tiles(&self.net, self.arena)
        self.make_scratch(&self.packed)

    cdef inline object outputs(self, const Source* source, int n_axes, cnp.npy_intp* shape):
        cdef cnp.ndarray outputs = cnp.PyArray_EMPTY(n_axes, shape, real_type(), 0)
        cdef Py_ssize_t row = 0
        while row < source.end:
            if predict_block(
                &self.scratch, source, row, min(self.block_rows, source.end - row),
                <real*>outputs.data + row * self.n_outputs,
            ):
                return None
            row += self.block_rows
        return outputs

    @cython.critical_section
    def predict(self, X):
        if not is_readable(X):
            return None
        cdef cnp.ndarray array = <cnp.ndarray>X
        cdef cnp.npy_intp shape[2]
        shape[0] = array.shape[0] if array.ndim > 1 else 1
        shape[1] = self.n_outputs
        if not array.ndim or not 0 < shape[0] <= self.most_rows or cnp.PyArray_SIZE(array) != shape[0] * self.n_inputs:
            return None
        cdef Source source = dense_source(array, shape[0], self.n_inputs)
        if array.ndim == 1:
            return self.outputs(&source, 1, &shape[1])
        return self.outputs(&source, 1 if self.n_outputs == 1 else 2, shape)

    @cython.critical_section
    cpdef populate(self, x):
        if not is_readable(x) or cnp.PyArray_SIZE(<cnp.ndarray>x) != self.n_inputs:
            return None
        cdef Source source = dense_source(<cnp.ndarray>x, 1, self.n_inputs)
        if gather(&source, 0, 1, self.scratch.gathered):
            return None
        copy_values(self.scratch.gathered.data, self.neurons.data, self.n_inputs, True)
        self.populated = True
        return True

    @cython.critical_section
    cpdef calculate(self):
        if not self.populated:
            raise ValueError("the input neurons are not set: call populate(x) first")
        cdef cnp.npy_intp size = self.n_outputs
        cdef Source source = Source(
            <char*>self.neurons.data, FLOAT32 if sizeof(real) == 4 else FLOAT64, self.n_inputs, 0, sizeof(real), 1,
            NULL, 0, 1, NULL, NULL, 0,
        )
        return self.outputs(&source, 1, &size)

    @cython.critical_section
    def recall(self, x):
        """(winner, scores). A lone output wins, as label 1, from one half upwards."""
        if x is not None and self.populate(x) is None:
            return None
        cdef cnp.ndarray outputs = self.calculate()
        if outputs is None:
            return None
        cdef const real* scores = <real*>outputs.data
        cdef Py_ssize_t j, winner = self.n_outputs == 1 and scores[0] >= 0.5
        for j in range(1, self.n_outputs):
            winner = j if scores[j] > scores[winner] else winner
        return winner, outputs
