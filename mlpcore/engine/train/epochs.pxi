# The training loop: step after step and epoch after epoch, until it is time to return to Python.

cdef struct Cursor:
    Clock clock
    Py_ssize_t position  # of the next row in the epoch
    int64_t steps  # taken in this run
    int64_t micro_batches
    Span batch  # the positions in the present batch
    double row_weight  # one over its total weight


cdef struct Run:
    Batch batch
    Hyperparameters hyper
    Py_ssize_t n_coasting  # entries of batch.parts
    bint online
    Py_ssize_t n_moments
    Py_ssize_t n_slots  # one more, if micro-batches need room to add up their gradients
    Worker* workers  # [rank]
    uint32_t* order  # (n_rows,): this epoch's
    const uint32_t* rows  # NULL, or the rows to train on
    Py_ssize_t n_rows
    Py_ssize_t batch_size
    Py_ssize_t micro_batch_size
    double n_steps  # in the whole run
    Py_ssize_t clock_every  # micro-batches between readings of the clock
    # When to return.
    double deadline
    double target_loss
    Py_ssize_t most_epochs
    # Written by the leader alone.
    char padding[64]
    Cursor cursor
    double loss_sum  # over the epoch so far
    double* epoch_losses  # of the epochs that this call finished
    double* epoch_penalties  # their part of those
    Py_ssize_t n_epochs
    char more_padding[64]
    bint pause  # after this step
    bint finish  # after this epoch


cdef void shuffle_rows(Run* run, int64_t epoch) noexcept nogil:
    """The order depends on the seed and the epoch alone, so a saved network resumes exactly."""
    cdef uint64_t key = mix(mix(run.hyper.seed, 0), epoch)
    cdef uint32_t* order = run.order
    cdef Py_ssize_t i, j
    for i in range(run.n_rows):  # Fisher-Yates, inside out
        j = ((mix(key, i) >> 32) * <uint64_t>(i + 1)) >> 32 if run.hyper.shuffle else i
        order[i] = order[j]
        order[j] = run.rows[i] if run.rows else i


cdef inline void begin_batch(const Run* run, Cursor* cursor) noexcept nogil:
    cdef Py_ssize_t i, n_rows = min(run.batch_size, run.n_rows - cursor.position)
    cdef double total = n_rows
    if run.hyper.batch_averaging and run.batch.targets.weights.data:
        total = 0
        for i in range(n_rows):
            total += weight_at(&run.batch.targets, cursor.position + i)
    cursor.batch = Span(cursor.position, n_rows)
    cursor.row_weight = 1 / total if total else 0


cdef inline void begin_micro_batch(const Run* run, Cursor* cursor, Worker* w) noexcept nogil:
    """Set up the worker for the next rows, and move the cursor past them."""
    if cursor.position == 0 or not within(cursor.batch, cursor.position):
        begin_batch(run, cursor)
    cdef Py_ssize_t remaining = cursor.batch.first + cursor.batch.count - cursor.position
    w.position, w.n_rows = cursor.position, min(run.micro_batch_size, remaining)
    w.batch_rows, w.row_weight = cursor.batch.count, cursor.row_weight
    w.p.dropout.rate = run.hyper.dropout
    if run.hyper.dropout:
        w.p.dropout.key = mix(mix(run.hyper.seed, 1), cursor.clock.step)
        w.p.dropout.first_row = cursor.position - cursor.batch.first
    cursor.position += w.n_rows
    cursor.micro_batches += 1
    w.rule.ends_batch = w.n_rows == remaining
    if not w.rule.ends_batch:
        return
    begin_step(
        &w.rule, &run.hyper, &cursor.clock, (cursor.steps + 0.5) / run.n_steps,
        w.row_weight if run.hyper.batch_averaging else 1,
    )
    if run.hyper.method == ACCUMULATE:
        w.rule.rate = w.batch_rows / <double>run.n_rows
    cursor.steps += 1


cdef void catch_up_parts(const Run* run) noexcept nogil:
    cdef Py_ssize_t part
    for part in range(run.n_coasting):
        catch_up_all(run.workers.p.net.layers, &run.batch.parts[part].coasting)


cdef void close_epoch(Run* run, int64_t next_epoch) noexcept nogil:
    cdef double penalty = 0
    cdef Py_ssize_t index
    for index in range(run.workers.p.net.n_layers * MOST_PARTS + 1):
        penalty += run.batch.penalties[index].value
        run.batch.penalties[index].value = 0
    cdef double loss = (run.loss_sum + penalty) / run.n_rows
    run.loss_sum = loss * 0  # keeps a NaN
    run.epoch_penalties[run.n_epochs] = penalty / run.n_rows
    run.epoch_losses[run.n_epochs] = loss
    run.n_epochs += 1
    run.finish = run.n_epochs == run.most_epochs or loss <= run.target_loss or not isfinite(loss)
    catch_up_parts(run)
    if run.hyper.shuffle:
        shuffle_rows(run, next_epoch)


cdef void train_task(void* job, Member* me) noexcept nogil:
    cdef Run* run = <Run*>job
    cdef Worker w = run.workers[me.rank]
    cdef Cursor cursor = run.cursor
    cdef Py_ssize_t end = min(run.batch.inputs.end, run.batch.targets.values.end), countdown = 1
    cdef const Pack* first = &run.workers[0].replicated
    cdef double loss
    w.mail.me = me
    if me.rank:
        memcpy(w.replicated.values, first.values, pack_length(first, run.n_slots) * sizeof(real))
    while True:
        begin_micro_batch(run, &cursor, &w)
        loss = online_step(&run.batch, &w) if run.online else batch_step(&run.batch, &w)
        if me.rank == 0:
            run.loss_sum += loss * w.batch_rows
            countdown -= 1
            if not isfinite(loss) or (countdown == 0 and seconds_now() > run.deadline):
                run.pause = True
            countdown = countdown or run.clock_every
        barrier(me)
        if cursor.position == run.n_rows:
            cursor.position = 0
            cursor.clock.epoch += 1
            if me.rank == 0:
                close_epoch(run, cursor.clock.epoch)
            barrier(me)
        if run.pause or run.finish or min(cursor.position + run.micro_batch_size, run.n_rows) > end:
            break
    if me.rank == 0:
        run.cursor = cursor
