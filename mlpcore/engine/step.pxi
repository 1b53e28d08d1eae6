# One training step on a batch: gather, forward, loss, backward, update.

cdef struct ShardLoss:
    double value
    char apart[56]


cdef struct Batch:
    # What all threads share in a step.
    Net net
    Plan plan
    Source inputs
    Goals goals
    Matrix targets  # (rows, n_outputs)
    real* row_weights  # (rows,)
    real* gradients  # (n_shards, gap): for sharded layers and for compressed input
    Py_ssize_t gap
    ShardLoss* losses  # (n_shards,)


cdef struct Step:
    Py_ssize_t position  # of the first row in the epoch
    Py_ssize_t n_rows
    real row_weight
    Rule rule


cdef inline Span shard_rows(const Batch* batch, const Step* step, Py_ssize_t shard) noexcept nogil:
    return portion(step.n_rows, shard, batch.plan.n_shards)


cdef inline real gather_shard(const Batch* batch, const Pass* p, const Step* step, Span rows) noexcept nogil:
    """Return NaN if an input is not finite, and otherwise zero."""
    cdef Py_ssize_t position = step.position + rows.first, n_out = p.net.layers[p.net.n_layers - 1].n_out
    gather_targets(&batch.goals, position, rows.count, n_out, corner(batch.targets, rows.first, 0))
    gather_weights(&batch.goals, position, rows.count, step.row_weight, batch.row_weights + rows.first)
    if batch.inputs.starts:
        return 0
    return gather(&batch.inputs, position, rows.count, corner(p.values[0], rows.first, 0))


cdef inline real score_shard(const Batch* batch, const Pass* p, Span rows) noexcept nogil:
    cdef Py_ssize_t last = p.net.n_layers - 1
    return score(
        p.net.loss, p.net.layers[last].activation, corner(p.values[last + 1], rows.first, 0),
        corner(batch.targets, rows.first, 0), corner(p.deltas[last], rows.first, 0),
        batch.row_weights + rows.first, rows.count, p.net.layers[last].n_out,
    )


cdef inline void forward_batch(
    const Batch* batch, const Pass* p, const Step* step, Span shards, Member* me
) noexcept nogil:
    cdef const bint* sharded = batch.plan.sharded
    cdef Py_ssize_t i, shard
    for i in range(p.net.n_layers):
        if not sharded[i] or (i and not sharded[i - 1]):
            meet(me)
        if sharded[i]:
            for shard in range(shards.first, shards.first + shards.count):
                forward(p, i, shard_rows(batch, step, shard), &ALONE)
        elif i == 0 and batch.inputs.starts:
            forward_compressed(p, &batch.inputs, step.position, Span(0, step.n_rows), me)
        else:
            forward(p, i, Span(0, step.n_rows), me)
    if not sharded[p.net.n_layers - 1]:
        meet(me)


cdef void shard_gradient(const Pass* p, Py_ssize_t i, Span rows, real* target) noexcept nogil:
    cdef const Layer* layer = &p.net.layers[i]
    cdef const Panel* panel
    cdef Operand inputs = transposed_inputs(p, i, rows)
    cdef Py_ssize_t index
    for index in range(layer.n_panels):
        panel = &layer.panels[index]
        gradient(p, i, panel, inputs, layer.n_in, rows, target + panel.weights)
        if p.net.has_bias:
            bias_gradient(p, i, panel, rows, target + panel.bias)


cdef inline void backward_batch(
    const Batch* batch, const Pass* p, const Step* step, Span shards, Member* me
) noexcept nogil:
    cdef const bint* sharded = batch.plan.sharded
    cdef Py_ssize_t i, shard, last = p.net.n_layers - 1
    for i in range(last, -1, -1):
        if not sharded[i] or (i < last and not sharded[i + 1]):
            meet(me)
        if sharded[i]:
            for shard in range(shards.first, shards.first + shards.count):
                shard_gradient(p, i, shard_rows(batch, step, shard), batch.gradients + shard * batch.gap)
                if i:
                    backward(p, i, shard_rows(batch, step, shard), &ALONE)
        elif i:
            backward(p, i, Span(0, step.n_rows), me)
        elif batch.inputs.starts:
            gradient_compressed(p, &batch.inputs, step.position, step.n_rows, batch.gradients, me)
    if sharded[0] or batch.inputs.starts:
        meet(me)


cdef inline void collect_gradient(
    const Batch* batch, bint sharded, Py_ssize_t offset, Py_ssize_t n, real* target
) noexcept nogil:
    """Add up the shards' gradients, or take the one from compressed input and clear it."""
    cdef real* source = batch.gradients + offset
    cdef Py_ssize_t j, shard, gap = batch.gap, n_shards = batch.plan.n_shards if sharded else 1
    cdef vec total
    for j from 0 <= j < n by LANES:
        total = load(source + j)
        for shard in range(1, n_shards):
            total = total + load(source + shard * gap + j)
        store(target + j, total)
        if not sharded:
            store(source + j, splat(0))


cdef inline void update_batch(const Batch* batch, const Pass* p, const Step* step, const Member* me) noexcept nogil:
    """Make each block's gradient and apply it while it is still in the cache."""
    cdef Span rows = Span(0, step.n_rows)
    cdef Block* block
    cdef const Panel* panel
    cdef Operand inputs = Operand(NULL, 0, 0, NULL, 0)
    cdef Change change
    cdef Py_ssize_t index, i, offset, prepared = -1
    cdef bint sharded, ready
    for index in range(batch.plan.n_blocks):
        block = &batch.plan.blocks[index]
        if me.size > 1 and <Py_ssize_t>(block.place * me.size) != me.rank:
            continue
        i, panel = block.layer, block.panel
        sharded = batch.plan.sharded[i]
        ready = sharded or (i == 0 and batch.inputs.starts != NULL)
        offset = panel.weights + block.rows.first * panel.stride
        if ready:
            collect_gradient(batch, sharded, offset, block.rows.count * panel.stride, p.panel)
        else:
            if prepared != i:
                inputs, prepared = transposed_inputs(p, i, rows), i
            gradient(p, i, panel, part_of(inputs, block.rows.first, 0), block.rows.count, rows, p.panel)
        change = Change(p.net.weights + offset, p.panel, block.rows.count, panel.width, NULL, NULL, NULL)
        note_penalty(block, step, update(&step.rule, &change, False))
        if p.net.has_bias and block.rows.first == 0:
            if ready:
                collect_gradient(batch, sharded, panel.bias, panel.stride, p.panel)
            else:
                bias_gradient(p, i, panel, rows, p.panel)
            change.weights, change.n_rows = p.net.weights + panel.bias, 1
            update(&step.rule, &change, True)


cdef inline void note_penalty(Block* block, const Step* step, real penalty) noexcept nogil:
    if step.rule.penalised:
        block.penalty += step.n_rows * <double>penalty


cdef double batch_step(const Batch* batch, const Pass* p, const Step* step, Member* me) noexcept nogil:
    """Return the batch's loss to the leader. Members must meet before the next step."""
    cdef Span shards = portion(batch.plan.n_shards, me.rank, me.size)
    cdef Py_ssize_t shard
    cdef double loss = 0
    for shard in range(shards.first, shards.first + shards.count):
        batch.losses[shard].value = gather_shard(batch, p, step, shard_rows(batch, step, shard))
    forward_batch(batch, p, step, shards, me)
    for shard in range(shards.first, shards.first + shards.count):
        batch.losses[shard].value += score_shard(batch, p, shard_rows(batch, step, shard))
    backward_batch(batch, p, step, shards, me)
    update_batch(batch, p, step, me)
    if me.rank == 0:
        for shard in range(batch.plan.n_shards):
            loss += batch.losses[shard].value
    return loss
