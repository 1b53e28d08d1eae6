# How a training step is divided. The shapes alone decide its parts and the order in which their sums are added,
# so the number of threads that share the parts cannot change a result.
#
# A layer with few weights is *sharded* (n_parts is 0). The batch is cut into shards of rows, each shard leaves
# a gradient of its own, and every thread adds these up and applies them to its own copy of the weights.
# Any other layer is *split* into parts of whole panels. A thread takes the whole batch through its parts, so
# those weights and their moments stay in its cache. A first layer with far more inputs than outputs is split
# *by inputs* instead: each thread then reads only its own columns of the data, and the parts' sums are added.

cdef enum:
    TEAM_WORK = 60_000  # vector operations in a step, below which meetings cost more than a helper saves
    PART_WORK = 2_000_000  # above this many in each part, more parts cost a lone thread little


cdef double step_work(const Net* net, Py_ssize_t batch_size) noexcept nogil:
    """Roughly the vector operations in one step."""
    cdef double work = 0
    cdef Py_ssize_t i
    for i in range(net.n_layers):
        work += count_vectors(&net.layers[i]) * ((3.0 if i else 2.0) * batch_size + 16)
        work += ceil_div(net.layers[i].n_out, LANES) * 16.0 * batch_size
    return work


cdef inline Py_ssize_t count_vectors(const Layer* layer) noexcept nogil:
    if layer.narrow:
        return layer.n_out * ceil_div(layer.n_in, LANES)
    return layer.n_in * ceil_div(layer.n_out, LANES)


cdef bint better_split(const Layer* layer, bint first, Py_ssize_t batch_size, Py_ssize_t n_shards) noexcept nogil:
    """Compare what each way costs two threads, in vectors passed between them."""
    cdef Py_ssize_t inputs = ceil_div(layer.n_in, LANES), outputs = ceil_div(layer.n_out, LANES)
    cdef double sharded = count_vectors(layer) * (0.5 * n_shards + 0.5)
    if first and has_many_inputs(layer):
        return 1.5 * batch_size * outputs + 250 < sharded
    cdef double split = batch_size * (inputs * (0.3 if first else 1.0) + 0.4 * outputs) + 250
    # An odd vector leaves one thread waiting, and a panel one vector wide runs slowly.
    split += layer.n_in * batch_size * 0.04 * (outputs % 2 + (outputs < 4))
    return outputs > 1 and split < sharded


cdef inline bint has_many_inputs(const Layer* layer) noexcept nogil:
    return layer.n_in >= max(128, 2 * layer.n_out) and not layer.narrow


cdef Py_ssize_t divide(Net* net, Py_ssize_t batch_size, bint compressed) noexcept nogil:
    """Decide how each layer is held and divided, and return the number of shards."""
    cdef Layer* layer
    cdef Py_ssize_t i, side, most = 1
    for i in range(net.n_layers):
        net.layers[i].narrow = is_narrow(&net.layers[i]) and not (i == 0 and compressed)
    cdef double work = step_work(net, batch_size)
    if work > TEAM_WORK and (batch_size > 1 or compressed):
        most = 2
        while most < MOST_PARTS and work > most * PART_WORK:
            most *= 2
    cdef Py_ssize_t n_shards = most
    while n_shards > 2 and batch_size < 64 * n_shards:
        n_shards //= 2
    for i in range(net.n_layers):
        layer = &net.layers[i]
        if not (i == 0 and compressed) and (most == 1 or not better_split(layer, i == 0, batch_size, n_shards)):
            continue
        layer.by_inputs = i == 0 and not compressed and has_many_inputs(layer)
        side = layer.n_in if layer.by_inputs else layer.n_out
        layer.n_parts = min(most, 2, ceil_div(side, LANES))
        while layer.n_parts < most and side >= 2 * layer.n_parts * (PANEL - 1) * LANES:
            layer.n_parts *= 2
    return n_shards


cdef inline Span panels_of(const Layer* layer, Span parts) noexcept nogil:
    if layer.by_inputs:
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
    if not layer.by_inputs:
        return Span(0, layer.n_in)
    cdef Py_ssize_t vectors = ceil_div(layer.n_in, LANES)
    cdef Py_ssize_t first = LANES * portion(vectors, parts.first, layer.n_parts).first
    cdef Py_ssize_t end = LANES * portion(vectors, parts.first + parts.count, layer.n_parts).first
    return Span(first, max(0, min(end, layer.n_in) - first))
