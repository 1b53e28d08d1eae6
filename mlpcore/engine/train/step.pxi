# One training step on a batch: gather, forward, loss, backward, update. See partition.pxi for its division.

cdef struct PaddedSum:
    double value
    char padding[120]


cdef struct Batch:
    # What all threads share in a step.
    Source inputs
    Targets targets
    Py_ssize_t n_shards
    SparsePart* parts  # of the first layer, if its input is sparse or comes a row at a time
    Ramps ramps
    PaddedSum* losses  # [shard], in this step
    PaddedSum* penalties  # [layer * MOST_PARTS + part], over the epoch; the last is for the replicated layers


cdef struct Worker:
    # What one thread has to itself.
    Pass p
    Mailboxes mail
    Pack replicated  # its copy of the layers that are split by rows
    real* gradients  # (n_shards, replicated.size)
    real* terms  # (n_parts * rows, units): each part's term in a layer's sums or earlier deltas
    real* scattered  # (n_inputs, a panel's columns), for sparse input; zero between uses
    # The present micro-batch, which is the whole batch unless that is very large.
    Py_ssize_t position  # of the first row in the epoch
    Py_ssize_t n_rows
    Py_ssize_t batch_rows
    double row_weight
    Rule rule
    Span shards
    Span rows  # in those shards


cdef inline Span my_parts(const Worker* w, const Layer* layer) noexcept nogil:
    return portion(layer.n_parts, w.mail.me.rank, w.mail.me.size)


cdef inline Region my_rows(const Worker* w, Py_ssize_t i) noexcept nogil:
    return Region(w.rows, all_columns(w.p.net.layers[i].n_out))


cdef inline Region my_outputs(const Worker* w, Py_ssize_t i) noexcept nogil:
    """The part of layer i's outputs that this thread computes, and of its deltas that it needs."""
    cdef const Layer* layer = &w.p.net.layers[i]
    if layer.split == BY_INPUTS:
        return everything(w, i)
    if layer.split == BY_OUTPUTS:
        return Region(Span(0, w.n_rows), columns_in(layer, my_parts(w, layer)))
    return my_rows(w, i)


cdef inline Region everything(const Worker* w, Py_ssize_t i) noexcept nogil:
    return Region(Span(0, w.n_rows), all_columns(w.p.net.layers[i].n_out))


cdef inline bint next_is_split(const Worker* w, Py_ssize_t i, Split split) noexcept nogil:
    """The loss, which follows the last layer, is split by rows."""
    return split == (w.p.net.layers[i + 1].split if i + 1 < w.p.net.n_layers else BY_ROWS)


cdef void forward_by_inputs(const Worker* w, Py_ssize_t i) noexcept nogil:
    cdef const Pass* p = &w.p
    cdef const Layer* layer = &p.net.layers[i]
    cdef Matrix terms = Matrix(w.terms, p.values[i + 1].stride)
    cdef Span parts = my_parts(w, layer)
    cdef bint needs_all = next_is_split(w, i, BY_OUTPUTS)
    cdef Region need = everything(w, i) if needs_all else my_rows(w, i)
    cdef Py_ssize_t part
    for part in range(parts.first, parts.first + parts.count):
        forward_partly(
            p, i, Region(Span(0, w.n_rows), inputs_in(layer, Span(part, 1))), part == 0,
            submatrix(terms, part * w.n_rows, 0)
        )
    reduce(&w.mail, terms, layer.n_parts, everything(w, i), need, not needs_all, p.values[i + 1])
    finish_outputs(p, i, need)


cdef void forward_sparse_parts(const Batch* batch, const Worker* w) noexcept nogil:
    cdef const Layer* layer = w.p.net.layers
    cdef Span parts = my_parts(w, layer)
    cdef Py_ssize_t part
    for part in range(parts.first, parts.first + parts.count):
        if batch.parts[part].coasting.enabled:
            wake_sparse_rows(layer, &batch.parts[part], batch.inputs, w.position, w.n_rows)
    forward_sparse(&w.p, &batch.inputs, w.position, w.n_rows, panels_of(layer, parts))


cdef inline void forward_batch(const Batch* batch, const Worker* w) noexcept nogil:
    cdef const Pass* p = &w.p
    cdef const Layer* layer
    cdef Py_ssize_t i, shard
    for i in range(p.net.n_layers):
        layer = &p.net.layers[i]
        if layer.split == BY_INPUTS:
            forward_by_inputs(w, i)
            continue
        if i == 0 and batch.inputs.starts:
            forward_sparse_parts(batch, w)
        elif layer.split == BY_OUTPUTS:
            forward(p, i, Span(0, w.n_rows), panels_of(layer, my_parts(w, layer)))
        else:
            for shard in range(w.shards.first, w.shards.first + w.shards.count):
                forward(p, i, portion(w.n_rows, shard, batch.n_shards), all_panels(p, i))
        if next_is_split(w, i, BY_OUTPUTS):
            redistribute(&w.mail, p.values[i + 1], my_outputs(w, i), everything(w, i), False)
        elif layer.split == BY_OUTPUTS and next_is_split(w, i, BY_ROWS):
            redistribute(&w.mail, p.values[i + 1], my_outputs(w, i), my_rows(w, i), True)


cdef inline void backward_parts(const Worker* w, Py_ssize_t i) noexcept nogil:
    cdef const Layer* layer = &w.p.net.layers[i]
    cdef Matrix terms = Matrix(w.terms, row_stride(layer.n_in))
    cdef Span parts = my_parts(w, layer)
    cdef Py_ssize_t part
    if layer.split == BY_INPUTS:
        backward(&w.p, i, everything(w, i), inputs_in(layer, parts), w.p.deltas[i - 1])
    else:
        for part in range(parts.first, parts.first + parts.count):
            backward(
                &w.p, i, Region(Span(0, w.n_rows), columns_in(layer, Span(part, 1))), Span(0, layer.n_in),
                submatrix(terms, part * w.n_rows, 0),
            )
        reduce(
            &w.mail, terms, layer.n_parts, everything(w, i - 1), my_outputs(w, i - 1),
            w.p.net.layers[i - 1].split != BY_INPUTS, w.p.deltas[i - 1],
        )
    finish_deltas(&w.p, i - 1, my_outputs(w, i - 1))


cdef inline bint finishes_own_deltas(const Worker* w, Py_ssize_t i) noexcept nogil:
    """Kept slopes stay with the thread that computed them, so it applies them once the deltas have reached it."""
    return w.p.net.layers[i].split == BY_OUTPUTS and keeps_slope(w.p.net.layers[i].activation)


cdef inline void backward_shards(const Batch* batch, const Worker* w, Py_ssize_t i) noexcept nogil:
    cdef Py_ssize_t shard
    cdef Span rows
    for shard in range(w.shards.first, w.shards.first + w.shards.count):
        rows = portion(w.n_rows, shard, batch.n_shards)
        if not rows.count:  # a batch can have fewer rows than shards
            memset(w.gradients + shard * w.replicated.size, 0, w.replicated.size * sizeof(real))
            continue
        layer_gradient(&w.p, i, rows, w.gradients + shard * w.replicated.size)
        if i:
            backward(&w.p, i, Region(rows, my_rows(w, i).columns), Span(0, w.p.net.layers[i].n_in), w.p.deltas[i - 1])
        if i and not finishes_own_deltas(w, i - 1):
            finish_deltas(&w.p, i - 1, Region(rows, my_rows(w, i - 1).columns))


cdef inline void note_penalty(const Batch* batch, const Worker* w, Py_ssize_t slot, real penalty) noexcept nogil:
    if w.rule.penalised:
        batch.penalties[slot].value += w.batch_rows * <double>penalty


cdef inline void update_bias(const Worker* w, Py_ssize_t i, const Panel* panel) noexcept nogil:
    cdef const Layer* layer = &w.p.net.layers[i]
    if w.p.net.has_bias:
        bias_gradient(w.p.deltas[i], Region(Span(0, w.n_rows), columns_of(panel)), w.p.panel)
        update_run(&w.rule, bias_of(&w.p.net, layer, panel).data, layer.moment_stride, w.p.panel, panel.stride, True)


cdef real update_panel(const Worker* w, Py_ssize_t i, const Panel* panel, Span rows, Operand inputs) noexcept nogil:
    """Make the gradient for some rows of a panel a block at a time, and apply each while it is in the cache."""
    cdef const Layer* layer = &w.p.net.layers[i]
    cdef Region region = Region(Span(0, w.n_rows), columns_of(panel))
    cdef Product block = gradient_product(&w.p, inputs, 0, w.p.deltas[i], region, w.p.panel)
    cdef Py_ssize_t first
    cdef real penalty = 0
    for first from 0 <= first < rows.count by BLOCK_ROWS:
        block.a, block.n_rows = from_row(inputs, first), min(rows.count - first, <Py_ssize_t>BLOCK_ROWS)
        multiply(&block)
        penalty += update_run(
            &w.rule, pointer_to(weights_of(layer, panel), rows.first + first, 0), layer.moment_stride, w.p.panel,
            block.n_rows * panel.stride, False,
        )
    if rows.first == 0:
        update_bias(w, i, panel)
    return penalty


cdef inline void update_parts(const Batch* batch, const Worker* w, Py_ssize_t i) noexcept nogil:
    cdef const Layer* layer = &w.p.net.layers[i]
    cdef Span rows, panels, parts = my_parts(w, layer)
    cdef Py_ssize_t part, index
    cdef Operand inputs = Operand(NULL, 0, 0, NULL, 0, FLOATS)
    for part in range(parts.first, parts.first + parts.count):
        rows, panels = inputs_in(layer, Span(part, 1)), panels_of(layer, Span(part, 1))
        if layer.split == BY_INPUTS or part == parts.first:
            inputs = transposed_inputs(&w.p, i, Span(0, w.n_rows), rows)
        for index in range(panels.first, panels.first + panels.count):
            note_penalty(batch, w, i * MOST_PARTS + part, update_panel(w, i, &layer.panels[index], rows, inputs))


cdef void update_sparse_parts(const Batch* batch, const Worker* w) noexcept nogil:
    cdef const Layer* layer = w.p.net.layers
    cdef const Panel* panel
    cdef Span panels, parts = my_parts(w, layer)
    cdef Py_ssize_t part, index
    cdef real penalty
    for part in range(parts.first, parts.first + parts.count):
        panels = panels_of(layer, Span(part, 1))
        for index in range(panels.first, panels.first + panels.count):
            panel = &layer.panels[index]
            gradient_sparse(&w.p, &batch.inputs, w.position, w.n_rows, panel, w.scattered)
            penalty = update_sparse_panel(&w.rule, layer, panel, &batch.parts[part], batch.ramps, w.scattered)
            note_penalty(batch, w, part, penalty)
            update_bias(w, 0, panel)
        end_sparse_step(&batch.parts[part], &w.rule)


cdef inline void update_replicated(const Batch* batch, const Worker* w) noexcept nogil:
    cdef Pack pack = w.replicated
    cdef Matrix gradients = Matrix(w.gradients, pack.size)
    cdef Region whole = Region(Span(0, 1), Span(0, pack.size))
    if batch.n_shards > 1:
        reduce(&w.mail, gradients, batch.n_shards, whole, whole, False, gradients)
    cdef real penalty = update_run(&w.rule, pack.values, pack.moment_stride, w.gradients, pack.n_weights, False)
    update_run(
        &w.rule, pack.values + pack.n_weights, pack.moment_stride, w.gradients + pack.n_weights,
        pack.size - pack.n_weights, True
    )
    if w.mail.me.rank == 0:
        note_penalty(batch, w, w.p.net.n_layers * MOST_PARTS, penalty)


cdef double batch_step(const Batch* batch, Worker* w) noexcept nogil:
    """Return the micro-batch's loss to the leader. A barrier must come before the next call."""
    cdef const Pass* p = &w.p
    cdef Py_ssize_t i, shard, last = p.net.n_layers - 1
    cdef double loss = 0
    w.shards = portion(batch.n_shards, w.mail.me.rank, w.mail.me.size)
    w.rows.first = portion(w.n_rows, w.shards.first, batch.n_shards).first
    w.rows.count = portion(w.n_rows, w.shards.first + w.shards.count, batch.n_shards).first - w.rows.first
    # Reading a value from memory twice costs less than passing it between cores.
    cdef Region inputs = Region(my_outputs(w, 0).rows, Span(0, p.net.layers[0].n_in))
    cdef Span rows
    if p.net.layers[0].split == BY_INPUTS:
        inputs.columns = inputs_in(p.net.layers, my_parts(w, p.net.layers))
    cdef real nonfinite = 0
    if inputs.columns.count and not batch.inputs.starts:
        nonfinite = gather_region(&batch.inputs, w.position, inputs, p.values[0])
    forward_batch(batch, w)
    for shard in range(w.shards.first, w.shards.first + w.shards.count):
        rows = portion(w.n_rows, shard, batch.n_shards)
        batch.losses[shard].value = nonfinite + loss_and_deltas(p, &batch.targets, w.position, rows, w.row_weight)
    for i in range(last, -1, -1):
        if p.net.layers[i].split == BY_ROWS:
            backward_shards(batch, w, i)
            continue
        if next_is_split(w, i, BY_ROWS):
            redistribute(&w.mail, p.deltas[i], my_rows(w, i), my_outputs(w, i), p.net.layers[i].split != BY_INPUTS)
            if i < last and finishes_own_deltas(w, i):
                finish_deltas(p, i, my_outputs(w, i))
        if i:
            backward_parts(w, i)
        if i == 0 and batch.inputs.starts:
            update_sparse_parts(batch, w)
        else:
            update_parts(batch, w, i)
    if w.replicated.size:
        update_replicated(batch, w)
    if w.mail.me.rank == 0:
        for shard in range(batch.n_shards):
            loss += batch.losses[shard].value
    return loss
