# One training step on a single sample. Here moving weights costs more than multiplying them, so the backward
# pass and the update share one visit, and weights whose input is zero are not visited at all.
#
# Such weights would still drift on their momentum. They *coast* instead: the steps that a row has missed are
# made up in closed form when it is next needed, and for all rows every COAST_STEPS steps and at an epoch's end.

cdef enum:
    COAST_STEPS = 1024


cdef struct Coasting:
    bint enabled
    bint has_momentum
    int32_t now  # steps since all rows were brought up to date
    int32_t* current_at  # (n_inputs,): the value of `now` that each row is up to date with
    uint64_t* masks  # the sample's non-zero inputs
    real* decay  # [k]: what is left of the velocity after k steps with no gradient
    real* travel  # [k]: how far the weight has moved by then, per unit of velocity


cdef void prepare_coasting(Coasting* coasting, const Net* net, const Recipe* recipe, Py_ssize_t most) noexcept nogil:
    cdef double decay = 1, travel = 0
    cdef Py_ssize_t k
    coasting.has_momentum = recipe.method == MOMENTUM or recipe.method == NESTEROV
    # With fewer inputs, the bookkeeping costs what the skipping saves.
    coasting.enabled = net.layers[0].n_in >= 96 and not (recipe.l1 or recipe.l2) and (
        coasting.has_momentum or recipe.method == DESCENT or recipe.method == ADAGRAD
    )
    for k in range(1, min(most, <Py_ssize_t>COAST_STEPS) + 1):
        decay *= recipe.momentum
        travel += decay * recipe.momentum if recipe.method == NESTEROV else decay
        coasting.decay[k] = decay
        coasting.travel[k] = travel


cdef inline void catch_up(const Batch* batch, const Coasting* coasting, Py_ssize_t row) noexcept nogil:
    cdef const Layer* layer = &batch.net.layers[0]
    cdef Py_ssize_t index, j, stride, gap = batch.gap, missed = coasting.now - coasting.current_at[row]
    cdef vec velocity, decay = splat(coasting.decay[missed]), travel = splat(coasting.travel[missed])
    cdef real* w
    if missed:
        for index in range(layer.n_panels):
            stride = layer.panels[index].stride
            w = batch.net.weights + layer.panels[index].weights + row * stride
            for j from 0 <= j < stride by LANES:
                velocity = load(w + gap + j)
                store(w + j, multiply_add(travel, velocity, load(w + j)))
                store(w + gap + j, decay * velocity)


cdef void settle(const Batch* batch, Coasting* coasting) noexcept nogil:
    """Bring every row up to date."""
    cdef Py_ssize_t row
    if coasting.now:
        for row in range(batch.net.layers[0].n_in):
            catch_up(batch, coasting, row)
            coasting.current_at[row] = 0
        coasting.now = 0


cdef inline void wake_rows(const Batch* batch, Coasting* coasting, const real* inputs) noexcept nogil:
    """Find the rows that this sample needs, and bring them up to date."""
    cdef Py_ssize_t k, row, n_in = batch.net.layers[0].n_in
    cdef uint64_t bits
    if coasting.now == COAST_STEPS:
        settle(batch, coasting)
    for k in range(0, n_in, 64):
        bits = nonzeros(inputs + k, n_in - k)
        coasting.masks[k // 64] = bits
        while bits and coasting.has_momentum:
            row = k + lowest_bit(bits)
            catch_up(batch, coasting, row)
            coasting.current_at[row] = coasting.now + 1
            bits &= bits - 1
    coasting.now += coasting.has_momentum


cdef inline void update_layer(
    const Batch* batch, const Pass* p, const Step* step, Py_ssize_t i, const uint64_t* masks
) noexcept nogil:
    """Update layer i, and leave the deltas of the layer before."""
    cdef const Layer* layer = &p.net.layers[i]
    cdef const Panel* panel
    cdef Change change
    cdef real* earlier = p.deltas[i - 1].data if i else NULL
    cdef Py_ssize_t index, j
    for j from 0 <= j < (layer.n_in if i else 0) by LANES:
        store(earlier + j, splat(0))
    for index in range(layer.n_panels - 1, -1, -1):
        panel = &layer.panels[index]
        change = Change(
            p.net.weights + panel.weights, p.deltas[i].data + panel.column, layer.n_in, panel.width,
            p.values[i].data, masks, earlier,
        )
        note_penalty(batch.plan.blocks, step, update(&step.rule, &change, False))
        if p.net.has_bias:
            change.weights, change.n_rows, change.inputs = p.net.weights + panel.bias, 1, NULL
            update(&step.rule, &change, True)
    for index in range(p.net.layers[i - 1].n_panels if i else 0):
        finish_deltas(p, i - 1, &p.net.layers[i - 1].panels[index], Span(0, 1))


cdef double online_step(const Batch* batch, const Pass* p, const Step* step, Coasting* coasting) noexcept nogil:
    cdef Span row = Span(0, 1)
    cdef double loss = gather_shard(batch, p, step, row)
    cdef Py_ssize_t i
    if coasting.enabled:
        wake_rows(batch, coasting, p.values[0].data)
    for i in range(p.net.n_layers):
        forward(p, i, row, &ALONE)
    loss += score_shard(batch, p, row)
    for i in range(p.net.n_layers - 1, -1, -1):
        update_layer(batch, p, step, i, coasting.masks if i == 0 and coasting.enabled else NULL)
    return loss
