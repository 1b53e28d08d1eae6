# How a training step is divided. The shapes alone decide its parts and the order in which their sums are added,
# so the number of threads that share the parts cannot change a result.
#
# BY_ROWS suits a layer with few weights. The batch is cut into shards of rows, each shard leaves a gradient of
# its own, and every thread adds these up and applies them to its own copy of the weights.
# BY_OUTPUTS cuts any other layer into parts of whole panels. A thread takes the whole batch through its parts, so
# those weights and their moments stay in its cache.
# BY_INPUTS suits a first layer with far more inputs than outputs. Each thread reads only its own columns of the
# data, and the parts' sums are added.

cdef enum:
    TEAM_WORK = 60_000  # vector operations in a step, below which barriers cost more than a helper saves
    PART_WORK = 2_000_000  # above this many in each part, more parts cost a lone thread little
    MICRO_BATCH_WORK = 200_000_000  # tens of milliseconds, which is how long Ctrl-C may have to wait


cdef double step_work(const Net* net, Py_ssize_t batch_size) noexcept nogil:
    """Roughly the vector operations in one step."""
    cdef double entries, work = 0
    cdef Py_ssize_t i
    for i in range(net.n_layers):
        if net.layers[i].nonzeros:  # each costs about twice a dense input, and wakes at most one row
            entries = net.layers[i].nonzeros * batch_size
            work += ceil_div(net.layers[i].n_out, LANES) * (4 * entries + 16 * min(entries, net.layers[i].n_in))
        else:
            work += count_vectors(&net.layers[i]) * ((3.0 if i else 2.0) * batch_size + 16)
        work += ceil_div(net.layers[i].n_out, LANES) * 16.0 * batch_size
    return work


cdef Py_ssize_t micro_batch_rows(const Net* net, Py_ssize_t batch_size) noexcept nogil:
    """How many rows of a batch go through the network at once.

    Under 512 rows, summing the gradients would cost more than a few percent. Over 4,096, they leave the cache.
    """
    cdef double rows = MICRO_BATCH_WORK * batch_size / step_work(net, batch_size)
    return ceil_div(batch_size, ceil_div(batch_size, <Py_ssize_t>min(max(rows, 512.0), 4096.0)))


cdef inline Py_ssize_t count_vectors(const Layer* layer) noexcept nogil:
    if layer.transposed:
        return layer.n_out * ceil_div(layer.n_in, LANES)
    return layer.n_in * ceil_div(layer.n_out, LANES)


cdef bint prefers_parts(const Layer* layer, bint first, Py_ssize_t batch_size, Py_ssize_t n_shards) noexcept nogil:
    """Whether parts cost two threads less than shards, in vectors passed between them. The factors are measured."""
    cdef Py_ssize_t inputs = ceil_div(layer.n_in, LANES), outputs = ceil_div(layer.n_out, LANES)
    cdef double by_rows = count_vectors(layer) * (0.5 * n_shards + 0.5)
    if first and has_many_inputs(layer):
        return 1.5 * batch_size * outputs + 250 < by_rows
    cdef double by_outputs = batch_size * (inputs * (0.3 if first else 1.0) + 0.4 * outputs) + 250
    # An odd vector leaves one thread waiting, and a panel one vector wide runs slowly.
    by_outputs += layer.n_in * batch_size * 0.04 * (outputs % 2 + (outputs < 4))
    return outputs > 1 and by_outputs < by_rows


cdef inline bint has_many_inputs(const Layer* layer) noexcept nogil:
    return layer.n_in >= max(128, 2 * layer.n_out) and not layer.transposed


cdef Py_ssize_t partition(Net* net, Py_ssize_t batch_size, bint sparse) noexcept nogil:
    """Decide how each layer is held and divided, and return the number of shards."""
    cdef Layer* layer
    cdef Py_ssize_t i, side, most = 1
    for i in range(net.n_layers):
        net.layers[i].transposed = prefers_transposed(&net.layers[i]) and not (i == 0 and sparse)
    cdef double work = step_work(net, batch_size)
    if work > TEAM_WORK and (batch_size > 1 or sparse):
        most = 2
        while most < MOST_PARTS and work > most * PART_WORK:
            most *= 2
    cdef Py_ssize_t n_shards = most
    while n_shards > 2 and batch_size < 64 * n_shards:
        n_shards //= 2
    for i in range(net.n_layers):
        layer = &net.layers[i]
        if not (i == 0 and sparse) and (most == 1 or not prefers_parts(layer, i == 0, batch_size, n_shards)):
            continue
        layer.split = BY_INPUTS if i == 0 and not sparse and has_many_inputs(layer) else BY_OUTPUTS
        side = layer.n_in if layer.split == BY_INPUTS else layer.n_out
        # Each part of a sparse layer reads all the non-zeros, which takes as long as several vectors of work.
        layer.n_parts = min(most, 2, ceil_div(side, PANEL * LANES // 2 if layer.nonzeros else LANES))
        while layer.n_parts < most and side >= 2 * layer.n_parts * (PANEL - 1) * LANES:
            layer.n_parts *= 2
    return n_shards


cdef inline Span panels_of(const Layer* layer, Span parts) noexcept nogil:
    if layer.split == BY_INPUTS:
        return Span(0, layer.n_panels)
    cdef Py_ssize_t each = layer.n_panels // layer.n_parts
    return Span(parts.first * each, parts.count * each)


cdef inline Span columns_in(const Layer* layer, Span parts) noexcept nogil:
    cdef Span panels = panels_of(layer, parts)
    if not panels.count:
        return Span(0, 0)
    cdef const Panel* last = &layer.panels[panels.first + panels.count - 1]
    cdef Py_ssize_t first = layer.panels[panels.first].column
    return Span(first, last.column + last.stride - first)


cdef inline Span inputs_in(const Layer* layer, Span parts) noexcept nogil:
    """The inputs that these parts of a layer read."""
    if layer.split != BY_INPUTS:
        return Span(0, layer.n_in)
    cdef Py_ssize_t vectors = ceil_div(layer.n_in, LANES)
    cdef Py_ssize_t first = LANES * portion(vectors, parts.first, layer.n_parts).first
    cdef Py_ssize_t end = LANES * portion(vectors, parts.first + parts.count, layer.n_parts).first
    return Span(first, max(0, min(end, layer.n_in) - first))
