# Trainer: the memory of one training run, and its entry points.

cdef enum:
    EPOCHS_PER_CALL = 512


cdef Pass training_pass(const Net* net, Py_ssize_t n_rows, bint compressed, Arena arena) except *:
    cdef Pass p = new_pass(net, n_rows, compressed, arena)
    cdef Py_ssize_t i
    p.panel = arena.reals(min(net.widest, <Py_ssize_t>DEPTH) * PANEL * LANES)
    for i in range(net.n_layers):
        p.values[i + 1] = arena.matrix(n_rows, net.layers[i].n_out)
        p.deltas[i] = arena.matrix(n_rows, net.layers[i].n_out)
    return p


@cython.final
cdef class Trainer:
    """Trains a packed copy of a network's weights and moments; `store` hands them back."""
    cdef Arena arena
    cdef Network network
    cdef Run* state
    cdef object rows
    cdef Net net
    cdef Pack split
    cdef readonly object order
    cdef readonly Py_ssize_t most_threads
    cdef readonly double work

    def __cinit__(
        self, Network network not None, recipe, *, Py_ssize_t n_moments, Py_ssize_t n_rows, cnp.ndarray rows,
        Py_ssize_t batch_size, double epochs, bint compressed, Py_ssize_t threads,
    ):
        self.arena = Arena()
        self.network = network
        self.rows = rows
        self.order = numpy.zeros(n_rows, numpy.uint32)
        cdef Run* run = <Run*>self.arena.take(sizeof(Run))
        self.state = run
        run.order = <uint32_t*>(<cnp.ndarray>self.order).data
        run.rows = NULL if rows is None else <uint32_t*>rows.data
        run.n_rows = n_rows
        run.n_moments = n_moments
        run.batch_size = batch_size
        run.n_steps = epochs * ceil_div(n_rows, run.batch_size)
        run.online = run.batch_size == 1 and not compressed
        run.epoch_losses = <double*>self.arena.take(2 * EPOCHS_PER_CALL * sizeof(double))
        run.epoch_penalties = run.epoch_losses + <Py_ssize_t>EPOCHS_PER_CALL
        self.allocate_weights(compressed, recipe["dropout"] > 0, threads)
        self.allocate_workers(compressed)
        self.work = step_work(&self.net, run.batch_size)
        run.clock_every = 1 + <Py_ssize_t>(200_000 / self.work)
        self.configure(recipe)

    cdef int allocate_weights(self, bint compressed, bint dropout, Py_ssize_t threads) except -1:
        cdef Run* run = self.state
        cdef Py_ssize_t i
        self.net = self.arena.copy(&self.network.net)
        self.most_threads = run.batch.n_shards = divide(&self.net, run.batch_size, compressed)
        for i in range(self.net.n_layers):
            self.net.layers[i].may_skip |= dropout
            self.most_threads = max(self.most_threads, self.net.layers[i].n_parts)
        self.most_threads = min(self.most_threads, threads)
        run.workers = <Worker*>self.arena.take(self.most_threads * sizeof(Worker))
        run.workers.sharded = lay_out(&self.net, False, run.n_moments, self.arena)
        self.split = lay_out(&self.net, True, run.n_moments, self.arena)
        run.batch.losses = <Tally*>self.arena.take(run.batch.n_shards * sizeof(Tally))
        run.batch.penalties = <Tally*>self.arena.take((self.net.n_layers * MOST_PARTS + 1) * sizeof(Tally))
        if run.online:
            run.coasting.current_at = <int32_t*>self.arena.take(self.network.n_inputs * sizeof(int32_t))
            run.coasting.masks = self.arena.masks(1, self.network.n_inputs)
            run.coasting.decay = self.arena.reals(COAST_STEPS + 1)
            run.coasting.travel = self.arena.reals(COAST_STEPS + 1)
        return 0

    cdef int allocate_workers(self, bint compressed) except -1:
        cdef Run* run = self.state
        cdef Worker* w
        cdef const Layer* layers = self.net.layers
        cdef Py_ssize_t i, rank, units, terms = 0, outputs = 0
        cdef Py_ssize_t gradients = 0 if run.online else run.batch.n_shards * run.workers.sharded.size
        for i in range(self.net.n_layers):
            outputs = max(outputs, run.batch_size * row_stride(layers[i].n_out))
            units = layers[i].n_in if i else layers[i].by_inputs * layers[i].n_out
            terms = max(terms, layers[i].n_parts * run.batch_size * row_stride(units))
        for i in range(2 if self.most_threads > 1 else 0):
            run.workers.post.boxes[i] = self.arena.reals(max(gradients, terms, outputs))
        for rank in range(self.most_threads):
            w = &run.workers[rank]
            w[0] = run.workers[0]
            w.p = training_pass(&self.net, run.batch_size, compressed, self.arena)
            w.gradients = self.arena.reals(gradients)
            w.terms = self.arena.reals(terms)
            w.scattered = self.arena.reals(compressed * layers[0].n_in * layers[0].panels[0].stride)
            if rank:
                w.sharded.values = self.arena.reals(pack_length(&w.sharded, run.n_moments))
                w.p.net = self.arena.copy(&self.net)
                for i in range(self.net.n_layers):
                    if not layers[i].n_parts:
                        w.p.net.layers[i].base = w.sharded.values
        return 0

    def configure(self, recipe):
        """Change the settings between epochs."""
        self.state.recipe = {**recipe, "method": METHODS[recipe["method"]]}
        if self.state.online:
            prepare_coasting(&self.state.coasting, &self.net, &self.state.recipe, self.state.n_rows)

    cdef int repack_all(self, cnp.ndarray moments, bint packing) except -1:
        cdef const Net* flat = &self.network.net
        cdef Py_ssize_t i
        if not is_real(moments) or moments.size != self.state.n_moments * flat.size:
            raise ValueError("the moments do not fit the network")
        if packing or self.state.recipe.method != ACCUMULATE:  # which only reads the weights
            repack(flat, flat.layers.base, &self.net, 0, packing)
        for i in range(self.state.n_moments):
            repack(flat, <real*>moments.data + i * flat.size, &self.net, i + 1, packing)
        return 0

    def start(self, Clock clock):
        """Begin an epoch at this point of the network's life."""
        cdef Run* run = self.state
        run.cursor.clock = clock
        run.cursor.position = 0
        run.loss_sum = 0
        memset(run.batch.penalties, 0, (self.net.n_layers * MOST_PARTS + 1) * sizeof(Tally))
        arrange_rows(run, clock.epoch)

    def load(self, cnp.ndarray moments not None):
        """Take the network's weights and these moments."""
        self.repack_all(moments, True)

    def store(self, cnp.ndarray moments not None):
        """Hand back weights and moments and return the clock, or return None if any of them is not finite."""
        cdef Run* run = self.state
        settle(self.net.layers, &run.coasting)
        if (
            self.failed or sound_alarm(self.split.values, pack_length(&self.split, run.n_moments))
            or sound_alarm(run.workers.sharded.values, pack_length(&run.workers.sharded, run.n_moments))
        ):
            return None
        self.repack_all(moments, False)
        return self.state.cursor.clock

    def run(self, inputs, targets, weights, Py_ssize_t epochs, double target_loss, double seconds, Py_ssize_t threads):
        """Train until the time, the epochs or a piece runs out. Return the loss of each epoch that ended."""
        cdef Run* run = self.state
        run.batch.inputs = source_of(inputs, self.network.n_inputs)
        aim(&run.batch.goals, targets, weights, &self.net, run.recipe.label_smoothing)
        run.most_epochs = min(epochs, <Py_ssize_t>EPOCHS_PER_CALL)
        run.target_loss = target_loss
        run.n_epochs = 0
        run.pause = run.finish = False
        with nogil:
            run.deadline = seconds_now() + seconds
            run_team(train_task, run, min(threads, self.most_threads))
        return [run.epoch_losses[i] for i in range(run.n_epochs)]

    @property
    def penalties(self):
        """The penalties' part of each loss that `run` last returned."""
        return [self.state.epoch_penalties[i] for i in range(self.state.n_epochs)]

    @property
    def position(self):
        return self.state.cursor.position

    @property
    def steps(self):
        return self.state.cursor.steps

    @property
    def failed(self):
        """Whether an input or a loss was not finite."""
        return not isfinite(self.state.loss_sum)
