# Trainer: the memory of one training run, and its entry points.

cdef enum:
    EPOCHS_PER_CALL = 512


@cython.final
cdef class Trainer:
    """Trains a packed copy of a network's weights and moments; `store` hands them back."""
    cdef Arena arena
    cdef Network network
    cdef Run* state
    cdef object rows
    cdef Net net
    cdef Pack parts
    cdef readonly object order
    cdef readonly Py_ssize_t most_threads
    cdef readonly double work  # in a micro-batch

    def __cinit__(
        self, Network network not None, hyper, *, Py_ssize_t n_moments, Py_ssize_t n_rows, cnp.ndarray rows,
        Py_ssize_t batch_size, double epochs, double nonzeros, ramps, rounded, Py_ssize_t threads,
    ):
        """`nonzeros` is their mean number in a sparse row, or 0 for dense rows. `ramps` lists (first, count).

        `rounded` lists the layers whose dense products are in bfloat16.
        """
        cdef bint sparse = nonzeros > 0
        self.arena = Arena()
        self.network = network
        self.net = self.arena.copy(&network.net)
        self.net.layers[0].nonzeros = nonzeros
        for index in rounded:
            self.net.layers[<Py_ssize_t>index].arithmetic = BFLOAT16
        self.rows = rows
        self.order = numpy.zeros(n_rows, numpy.uint32)
        cdef Run* run = <Run*>self.arena.take(sizeof(Run))
        self.state = run
        run.order = <uint32_t*>(<cnp.ndarray>self.order).data
        run.rows = NULL if rows is None else <uint32_t*>rows.data
        run.n_rows = n_rows
        run.n_moments = n_moments
        run.batch_size = batch_size
        run.micro_batch_size = micro_batch_rows(&self.net, batch_size)
        run.n_slots = n_moments + (run.micro_batch_size < batch_size)
        run.n_steps = epochs * ceil_div(n_rows, batch_size)
        run.online = batch_size == 1 and not sparse
        run.epoch_losses = <double*>self.arena.take(2 * EPOCHS_PER_CALL * sizeof(double))
        run.epoch_penalties = run.epoch_losses + <Py_ssize_t>EPOCHS_PER_CALL
        self.allocate_weights(sparse, hyper["dropout"] > 0, threads)
        self.allocate_workers(sparse)
        if sparse or run.online:
            self.allocate_coasting(ramps)
        self.work = step_work(&self.net, run.micro_batch_size)
        run.clock_every = 1 + <Py_ssize_t>(200_000 / self.work)
        self.configure(hyper)

    cdef int allocate_weights(self, bint sparse, bint dropout, Py_ssize_t threads) except -1:
        cdef Run* run = self.state
        cdef Py_ssize_t i
        self.most_threads = run.batch.n_shards = partition(&self.net, run.micro_batch_size, sparse)
        for i in range(self.net.n_layers):
            self.net.layers[i].may_skip |= dropout
            self.most_threads = max(self.most_threads, self.net.layers[i].n_parts)
        self.most_threads = min(self.most_threads, threads)
        run.workers = <Worker*>self.arena.take(self.most_threads * sizeof(Worker))
        run.workers.replicated = lay_out(&self.net, True, run.n_slots, self.arena)
        self.parts = lay_out(&self.net, False, run.n_slots, self.arena)
        run.batch.losses = <PaddedSum*>self.arena.take(run.batch.n_shards * sizeof(PaddedSum))
        run.batch.penalties = <PaddedSum*>self.arena.take((self.net.n_layers * MOST_PARTS + 1) * sizeof(PaddedSum))
        return 0

    cdef int allocate_coasting(self, ramps) except -1:
        cdef Run* run = self.state
        cdef const Layer* layer = self.net.layers
        cdef Span* groups = <Span*>self.arena.take(len(ramps) * sizeof(Span))
        cdef SparsePart* part
        cdef Py_ssize_t i, row
        run.batch.ramps = Ramps(groups, len(ramps))
        for i in range(len(ramps)):
            groups[i].first, groups[i].count = ramps[i]
        run.n_coasting = max(layer.n_parts, 1)
        run.batch.parts = <SparsePart*>self.arena.take(run.n_coasting * sizeof(SparsePart))
        for i in range(run.n_coasting):
            part = &run.batch.parts[i]
            part.coasting = new_coasting(layer, portion(layer.n_panels, i, run.n_coasting), self.arena)
            if not run.online:
                part.woken = <int32_t*>self.arena.take(layer.n_in * sizeof(int32_t))
            for first, count in ramps:
                for row in range(first, first + count):
                    part.coasting.current_at[row] = NEVER_COASTS
        return 0

    cdef int allocate_workers(self, bint sparse) except -1:
        cdef Run* run = self.state
        cdef Worker* w
        cdef const Layer* layers = self.net.layers
        cdef Py_ssize_t i, rank, units, terms = 0, outputs = 0
        cdef Py_ssize_t gradients = 0 if run.online else run.batch.n_shards * run.workers.replicated.size
        for i in range(self.net.n_layers):
            outputs = max(outputs, run.micro_batch_size * row_stride(layers[i].n_out))
            units = layers[i].n_out if layers[i].split == BY_INPUTS else layers[i].n_in if i else 0
            terms = max(terms, layers[i].n_parts * run.micro_batch_size * row_stride(units))
        if self.most_threads > 1:
            for i in range(2):
                run.workers.mail.boxes[i] = self.arena.reals(max(gradients, terms, outputs))
        for rank in range(self.most_threads):
            w = &run.workers[rank]
            w[0] = run.workers[0]
            w.p = new_backward_pass(&self.net, run.micro_batch_size, sparse, self.arena)
            w.rule.sum_slot = run.n_slots if run.n_slots > run.n_moments else 0
            w.gradients = self.arena.reals(gradients)
            w.terms = self.arena.reals(terms)
            w.scattered = self.arena.reals(sparse * layers[0].n_in * layers[0].panels[0].stride)
            if rank:
                w.replicated.values = self.arena.reals(pack_length(&w.replicated, run.n_slots))
                w.p.net = self.arena.copy(&self.net)
                for i in range(self.net.n_layers):
                    if layers[i].split == BY_ROWS:
                        w.p.net.layers[i].base = w.replicated.values
        return 0

    def configure(self, hyper):
        """Change the settings between epochs."""
        self.state.hyper = defaultdict(int, hyper, method=kind_named(METHODS, "optimizer", hyper["method"]))
        cdef Run* run = self.state
        cdef Py_ssize_t i
        for i in range(run.n_coasting):
            run.batch.parts[i].coasting.enabled = self.coasting_pays() and can_coast(&run.hyper)
            prepare_coasting(&run.batch.parts[i].coasting, &run.hyper, ceil_div(run.n_rows, run.batch_size))

    cdef bint coasting_pays(self) noexcept:
        """With fewer idle inputs than this, the bookkeeping was measured to cost what it saves."""
        cdef const Run* run = self.state
        cdef const Layer* layer = self.net.layers
        cdef Py_ssize_t i, n_idle = layer.n_in
        if run.online:  # Adam's tables change with each step, which is too much for a step on one sample
            return layer.n_in >= 96 and not layer.transposed and run.hyper.method != ADAM
        for i in range(run.batch.ramps.count):
            n_idle -= run.batch.ramps.groups[i].count
        return run.micro_batch_size == run.batch_size and n_idle >= 256 + layer.nonzeros * run.batch_size / 16

    cdef int repack_all(self, cnp.ndarray moments, bint packing) except -1:
        cdef const Net* flat = &self.network.net
        cdef Py_ssize_t i
        if not is_real(moments) or moments.size != self.state.n_moments * flat.size:
            raise ValueError("the moments do not fit the network")
        if packing or self.state.hyper.method != ACCUMULATE:  # which only reads the weights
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
        memset(run.batch.penalties, 0, (self.net.n_layers * MOST_PARTS + 1) * sizeof(PaddedSum))
        shuffle_rows(run, clock.epoch)

    def load(self, cnp.ndarray moments not None):
        """Take the network's weights and these moments."""
        self.repack_all(moments, True)

    def store(self, cnp.ndarray moments not None):
        """Hand back weights and moments and return the clock, or return None if any of them is not finite."""
        cdef Run* run = self.state
        catch_up_parts(run)
        if (
            self.failed or check_finite(self.parts.values, pack_length(&self.parts, run.n_moments))
            or check_finite(run.workers.replicated.values, pack_length(&run.workers.replicated, run.n_moments))
        ):
            return None
        self.repack_all(moments, False)
        return self.state.cursor.clock

    def run(self, inputs, targets, weights, Py_ssize_t epochs, double target_loss, double seconds, Py_ssize_t threads):
        """Train until the time, the epochs or a piece runs out. Return the loss of each epoch that ended."""
        cdef Run* run = self.state
        run.batch.inputs = source_of(inputs, self.network.n_inputs)
        bind_targets(&run.batch.targets, targets, weights, &self.net, run.hyper.label_smoothing)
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
    def micro_batches(self):
        return self.state.cursor.micro_batches

    @property
    def micro_batch_size(self):
        return self.state.micro_batch_size

    @property
    def failed(self):
        """Whether an input or a loss was not finite."""
        return not isfinite(self.state.loss_sum)
