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


cdef void prepare_coasting(
    Coasting* coasting, const Net* net, const Hyperparameters* hyper, Py_ssize_t most
) noexcept nogil:
    cdef double decay = 1, travel = 0
    cdef Py_ssize_t k
    coasting.has_momentum = hyper.method == MOMENTUM or hyper.method == NESTEROV
    # With fewer inputs, the bookkeeping costs what the skipping saves.
    coasting.enabled = net.layers[0].n_in >= 96 and not (net.layers[0].transposed or hyper.l1 or hyper.l2) and (
        coasting.has_momentum or hyper.method == DESCENT or hyper.method == ADAGRAD
    )
    for k in range(1, min(most, <Py_ssize_t>COAST_STEPS) + 1):
        decay *= hyper.momentum
        travel += decay * hyper.momentum if hyper.method == NESTEROV else decay
        coasting.decay[k] = decay
        coasting.travel[k] = travel


cdef inline void catch_up(const Layer* layer, const Coasting* coasting, Py_ssize_t row) noexcept nogil:
    cdef Py_ssize_t index, j, stride, moment_stride = layer.moment_stride
    cdef Py_ssize_t missed = coasting.now - coasting.current_at[row]
    cdef vec velocity, decay = splat(coasting.decay[missed]), travel = splat(coasting.travel[missed])
    cdef real* w
    if not missed:
        return
    for index in range(layer.n_panels):
        stride = layer.panels[index].stride
        w = pointer_to(weights_of(layer, &layer.panels[index]), row, 0)
        for j from 0 <= j < stride by LANES:
            velocity = load(w + moment_stride + j)
            store(w + j, multiply_add(travel, velocity, load(w + j)))
            store(w + moment_stride + j, decay * velocity)


cdef void catch_up_all(const Layer* layer, Coasting* coasting) noexcept nogil:
    """Bring every row of the first layer up to date."""
    cdef Py_ssize_t row
    if coasting.now:
        for row in range(layer.n_in):
            catch_up(layer, coasting, row)
            coasting.current_at[row] = 0
        coasting.now = 0


cdef inline void wake_rows(const Layer* layer, Coasting* coasting, const real* inputs) noexcept nogil:
    """Find the rows that this sample needs, and bring them up to date."""
    cdef Py_ssize_t k, row
    cdef uint64_t bits
    if coasting.now == COAST_STEPS:
        catch_up_all(layer, coasting)
    for k in range(0, layer.n_in, 64):
        bits = nonzeros(inputs + k, layer.n_in - k)
        coasting.masks[k // 64] = bits
        while bits and coasting.has_momentum:
            row = k + lowest_bit(bits)
            catch_up(layer, coasting, row)
            coasting.current_at[row] = coasting.now + 1
            bits &= bits - 1
    coasting.now += coasting.has_momentum


cdef inline real update_layer(const Worker* w, Py_ssize_t i, const uint64_t* masks) noexcept nogil:
    """Update layer i's weights, pass the deltas back through the old ones, and return the penalty."""
    cdef const Pass* p = &w.p
    cdef const Layer* layer = &p.net.layers[i]
    cdef const Panel* panel = layer.panels
    cdef WeightBlock block
    cdef real* earlier = p.deltas[i - 1].data if i else NULL
    cdef real penalty = 0
    cdef Py_ssize_t index, j
    if layer.transposed:  # transposed, so the inputs and the deltas change places
        if i:
            backward(p, i, everything(w, i), p.deltas[i - 1])
        block = WeightBlock(
            weights_of(layer, panel).data, layer.moment_stride, p.values[i].data, layer.n_out, panel.stride // LANES,
            p.deltas[i].data, NULL, NULL,
        )
        return update_block(&w.rule, &block, False)
    if i:
        for j from 0 <= j < layer.n_in by LANES:
            store(earlier + j, splat(0))
    for index in range(layer.n_panels - 1, -1, -1):
        panel = &layer.panels[index]
        block = WeightBlock(
            weights_of(layer, panel).data, layer.moment_stride, p.deltas[i].data + panel.column, layer.n_in,
            panel.width, p.values[i].data, masks, earlier,
        )
        penalty += update_block(&w.rule, &block, False)
    return penalty


cdef double online_step(const Batch* batch, const Worker* w, Coasting* coasting) noexcept nogil:
    cdef const Pass* p = &w.p
    cdef const Layer* layer
    cdef double loss = gather(&batch.inputs, w.position, 1, p.values[0])
    cdef Py_ssize_t i
    if coasting.enabled:
        wake_rows(p.net.layers, coasting, p.values[0].data)
    forward_row(p)
    loss += loss_and_deltas(p, &batch.targets, w.position, Span(0, 1), w.row_weight)
    for i in range(p.net.n_layers - 1, -1, -1):
        layer = &p.net.layers[i]
        note_penalty(batch, w, 0, update_layer(w, i, coasting.masks if i == 0 and coasting.enabled else NULL))
        if p.net.has_bias:
            update_run(
                &w.rule, layer.base + layer.bias, layer.moment_stride, p.deltas[i].data,
                round_up(layer.n_out, LANES), True
            )
        if i:
            finish_deltas(p, i - 1, everything(w, i - 1))
    return loss
