# Trainer: the memory of one training run, and its entry points.

cdef enum:
    EPOCHS_PER_CALL = 4096


@cython.final
cdef class Trainer:
    """Trains a packed copy of a network's weights and moments; `store` hands them back."""
    cdef Arena arena
    cdef Network network
    cdef Run* state
    cdef object rows
    cdef Py_ssize_t n_moments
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
        self.n_moments = n_moments
        self.order = numpy.zeros(n_rows, numpy.uint32)
        cdef Run* run = <Run*>self.arena.take(sizeof(Run))
        self.state = run
        run.order = <uint32_t*>(<cnp.ndarray>self.order).data
        run.rows = NULL if rows is None else <uint32_t*>rows.data
        run.n_rows = n_rows
        run.batch_size = min(batch_size, n_rows)
        run.n_steps = epochs * ceil_div(n_rows, run.batch_size)
        run.online = run.batch_size == 1 and not compressed
        run.epoch_losses = <double*>self.arena.take(<Py_ssize_t>min(epochs, EPOCHS_PER_CALL) * sizeof(double))
        self.work = step_work(&network.net, run.batch_size)
        run.clock_every = 1 + <Py_ssize_t>(20_000 / self.work)
        self.allocate_weights(compressed, recipe["dropout"] > 0)
        self.most_threads = min(threads, <Py_ssize_t>MOST_THREADS) if run.batch.plan.n_shards > 1 else 1
        self.allocate_rows(compressed)
        self.configure(recipe)

    cdef int allocate_weights(self, bint compressed, bint dropout) except -1:
        cdef Batch* batch = &self.state.batch
        cdef const Net* flat = &self.network.net
        cdef bint* in_pairs = <bint*>self.arena.take(flat.n_layers * sizeof(bint))
        cdef Py_ssize_t i
        choose_shards(&batch.plan, flat, self.state.batch_size, compressed, self.arena)
        for i in range(flat.n_layers):
            in_pairs[i] = batch.plan.n_shards > 1 and not batch.plan.sharded[i]
        batch.net = packed_layout(flat, in_pairs, self.arena)
        cut_blocks(&batch.plan, &batch.net, self.arena)
        # A third of a page more than whole pages: a weight and its moments then use different cache sets.
        batch.gap = (round_up(batch.net.size * sizeof(real), 4096) + 21 * 64) // sizeof(real)
        batch.net.weights = self.arena.reals((1 + self.n_moments) * batch.gap)
        if compressed or batch.plan.n_shards > 1:
            batch.gradients = self.arena.reals(batch.plan.n_shards * batch.gap)
        batch.losses = <ShardLoss*>self.arena.take(batch.plan.n_shards * sizeof(ShardLoss))
        for i in range(flat.n_layers):
            batch.net.layers[i].may_skip |= dropout
        return 0

    cdef int allocate_rows(self, bint compressed) except -1:
        cdef Run* run = self.state
        cdef const Net* net = &run.batch.net
        cdef Matrix* values = <Matrix*>self.arena.take((net.n_layers + 1) * sizeof(Matrix))
        cdef Matrix* deltas = <Matrix*>self.arena.take(net.n_layers * sizeof(Matrix))
        cdef Py_ssize_t i, n_in = net.layers[0].n_in
        values[0] = self.arena.matrix(0 if compressed else run.batch_size, n_in)
        for i in range(net.n_layers):
            values[i + 1] = self.arena.matrix(run.batch_size, net.layers[i].n_out)
            deltas[i] = self.arena.matrix(run.batch_size, net.layers[i].n_out)
        run.batch.targets = self.arena.matrix(run.batch_size, net.layers[net.n_layers - 1].n_out)
        run.batch.row_weights = self.arena.reals(run.batch_size)
        run.passes = <Pass*>self.arena.take(self.most_threads * sizeof(Pass))
        for i in range(self.most_threads):
            run.passes[i] = Pass(
                net, values, deltas, Dropout(0, 0), self.arena.masks(run.batch_size, net.widest),
                self.arena.reals(min(round_up(net.widest, LANES), <Py_ssize_t>DEPTH) * PANEL * LANES),
            )
        if run.online:
            run.coasting.current_at = <int32_t*>self.arena.take(n_in * sizeof(int32_t))
            run.coasting.masks = self.arena.masks(1, n_in)
            run.coasting.decay = self.arena.reals(COAST_STEPS + 1)
            run.coasting.travel = self.arena.reals(COAST_STEPS + 1)
        return 0

    def configure(self, recipe):
        """Change the settings between epochs."""
        self.state.recipe = {**recipe, "method": METHODS[recipe["method"]]}
        if self.state.online:
            prepare_coasting(&self.state.coasting, &self.state.batch.net, &self.state.recipe, self.state.n_rows)

    cdef int exchange(self, cnp.ndarray moments, bint packing) except -1:
        cdef const Net* flat = &self.network.net
        cdef Batch* batch = &self.state.batch
        cdef Py_ssize_t i
        if not is_real(moments) or moments.size != self.n_moments * flat.size:
            raise ValueError("the moments do not fit the network")
        repack(flat, flat.weights, &batch.net, batch.net.weights, packing)
        for i in range(self.n_moments):
            repack(
                flat, <real*>moments.data + i * flat.size, &batch.net, batch.net.weights + (i + 1) * batch.gap,
                packing,
            )
        return 0

    def start(self, Clock clock):
        """Begin an epoch at this point of the network's life."""
        cdef Run* run = self.state
        cdef Py_ssize_t index
        run.cursor.clock = clock
        run.cursor.position = 0
        run.loss_sum = 0
        for index in range(run.batch.plan.n_blocks):
            run.batch.plan.blocks[index].penalty = 0
        arrange_rows(run, clock.epoch)

    def load(self, cnp.ndarray moments not None):
        """Take the network's weights and these moments."""
        self.exchange(moments, True)

    def store(self, cnp.ndarray moments not None):
        """Hand back weights and moments and return the clock, or return None if any of them is not finite."""
        cdef Batch* batch = &self.state.batch
        settle(batch, &self.state.coasting)
        if self.failed or not all_finite(batch.net.weights, (1 + self.n_moments) * batch.gap):
            return None
        self.exchange(moments, False)
        return self.state.cursor.clock

    def run(self, inputs, targets, weights, Py_ssize_t epochs, double target_loss, double seconds, Py_ssize_t threads):
        """Train until the time, the epochs or a piece runs out. Return the loss of each epoch that ended."""
        cdef Run* run = self.state
        run.batch.inputs = source_of(inputs, run.batch.net.layers[0].n_in)
        aim(&run.batch.goals, targets, weights, &run.batch.net, run.recipe.label_smoothing)
        run.most_epochs = min(epochs, <Py_ssize_t>EPOCHS_PER_CALL)
        run.target_loss = target_loss
        run.n_epochs = 0
        run.pause = run.finish = False
        with nogil:
            run.deadline = seconds_now() + seconds
            run_team(train_task, run, min(threads, self.most_threads))
        return [run.epoch_losses[i] for i in range(run.n_epochs)]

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
