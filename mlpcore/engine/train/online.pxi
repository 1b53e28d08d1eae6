# One training step on a single sample. Here moving weights costs more than multiplying them, so the backward
# pass and the update share one visit, and weights whose input is zero are not visited at all.
# See coasting.pxi.

cdef inline uint64_t* wake_rows(
    const Layer* layer, Coasting* coasting, const real* inputs, uint64_t* masks
) noexcept nogil:
    """Bring the rows that this sample needs up to date. Return their masks, or NULL where it is quicker to take all."""
    cdef Py_ssize_t k, row, needed = 0
    cdef uint64_t bits
    for k in range(0, layer.n_in, 64):
        masks[k // 64] = nonzeros(inputs + k, layer.n_in - k)
        needed += count_bits(masks[k // 64])
    cdef bint takes_all = coasting.drifts and 4 * needed > 3 * layer.n_in
    if takes_all or coasting.now == COAST_STEPS:
        catch_up_all(layer, coasting)
    if takes_all:
        return NULL
    for k in range(0, layer.n_in, 64):
        bits = masks[k // 64]
        while bits and coasting.drifts:
            row = k + lowest_bit(bits)
            catch_up(layer, coasting, row)
            coasting.current_at[row] = coasting.now + 1
            bits &= bits - 1
    coasting.now += coasting.drifts
    return masks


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
            backward(p, i, everything(w, i), Span(0, p.net.layers[i].n_in), p.deltas[i - 1])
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


cdef double online_step(const Batch* batch, const Worker* w) noexcept nogil:
    cdef Coasting* coasting = &batch.parts[0].coasting
    cdef const Pass* p = &w.p
    cdef const Layer* layer
    cdef double loss = gather(&batch.inputs, w.position, 1, p.values[0])
    cdef uint64_t* masks = NULL
    cdef Py_ssize_t i
    if coasting.enabled:
        masks = wake_rows(p.net.layers, coasting, p.values[0].data, p.masks)
    for i in range(p.net.n_layers):
        forward_single(p, i)
    loss += loss_and_deltas(p, &batch.targets, w.position, Span(0, 1), w.row_weight)
    for i in range(p.net.n_layers - 1, -1, -1):
        layer = &p.net.layers[i]
        note_penalty(batch, w, 0, update_layer(w, i, NULL if i else masks))
        if p.net.has_bias:
            update_run(
                &w.rule, layer.base + layer.bias, layer.moment_stride, p.deltas[i].data,
                round_up(layer.n_out, LANES), True
            )
        if i:
            finish_deltas(p, i - 1, everything(w, i - 1))
    return loss
