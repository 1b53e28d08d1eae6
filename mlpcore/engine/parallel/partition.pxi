# How a training step is divided. The shapes alone decide its parts and the order in which their sums are added,
# so the number of threads that share the parts cannot change a result.
#
# BY_ROWS suits a layer with few weights. The batch is cut into shards of rows, each shard leaves a gradient of
# its own, and every thread adds these up and applies them to its own copy of the weights.
# BY_OUTPUTS cuts any other layer into parts of whole panels. A thread takes the whole batch through its parts, so
# those weights and their moments stay in its cache.
# BY_INPUTS gives each thread some of a layer's inputs, and adds the parts' sums. In a first layer it then reads only
# its own columns of the data. After a layer that is split by outputs it has its inputs already, so that nothing passes
# between the two, in either direction.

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


cdef Py_ssize_t count_parts(const Layer* layer, Split split, Py_ssize_t most) noexcept nogil:
    cdef Py_ssize_t side = layer.n_in if split == BY_INPUTS else layer.n_out
    # Each part of a sparse layer reads all the non-zeros, which takes as long as several vectors of work.
    cdef Py_ssize_t n_parts = min(most, 2, ceil_div(side, PANEL * LANES // 2 if layer.nonzeros else LANES))
    while n_parts < most and side >= 2 * n_parts * (PANEL - 1) * LANES:
        n_parts *= 2
    return n_parts


# Costs are for two threads, in the time that passing one vector takes. They are a least-squares fit to every way of
# splitting 178 random networks, on which the cheapest way ran within 1% of the quickest, on average.

cdef double PASSING[3][3]  # for each vector of a layer's outputs, by its split and the next layer's
PASSING[<int>BY_ROWS][:] = [0, 1.2, INFINITY]
PASSING[<int>BY_OUTPUTS][:] = [0.65, 1.5, 0]
PASSING[<int>BY_INPUTS][:] = [1.25, 2.75, INFINITY]


cdef double passing_cost(const Layer* layer, int split, int next_split, Py_ssize_t batch_size) noexcept nogil:
    if next_split == BY_INPUTS and count_parts(layer, BY_OUTPUTS, 2) < 2:
        return INFINITY
    cdef double each = PASSING[split][next_split]
    return each * batch_size * ceil_div(layer.n_out, LANES) + 200 if each else 0


cdef double split_cost(
    const Layer* layer, bint first, int split, Py_ssize_t batch_size, Py_ssize_t n_shards
) noexcept nogil:
    cdef Py_ssize_t inputs = ceil_div(layer.n_in, LANES), outputs = ceil_div(layer.n_out, LANES)
    if layer.nonzeros:
        return 0 if split == BY_OUTPUTS else INFINITY
    if split == BY_ROWS:
        return count_vectors(layer) * (0.5 * n_shards + 0.5)
    if (outputs < 2 if split == BY_OUTPUTS else first and inputs < 4):
        return INFINITY
    # An odd vector leaves one thread waiting, and a panel one vector wide runs slowly.
    if split == BY_OUTPUTS:
        return batch_size * (0.35 * inputs * first + 0.01 * layer.n_in * (outputs % 2 + (outputs < 4)))
    # Parts are not held transposed, which a lone thread pays for too.
    return batch_size * (0.02 * layer.n_out * (inputs % 2) + 0.05 * (layer.n_in * outputs - count_vectors(layer)))


cdef int choose_splits(Net* net, Py_ssize_t batch_size, Py_ssize_t n_shards) except -1:
    """The cheapest path through the layers, as in the Viterbi algorithm."""
    cdef Py_ssize_t i
    cdef int split, before
    paths = [(split_cost(net.layers, True, split, batch_size, n_shards), [split]) for split in range(3)]
    for i in range(1, net.n_layers + 1):
        earlier, paths = paths, []
        for split in range(3 if i < net.n_layers else 1):  # the loss is split by rows
            cost, path = min([
                (earlier[before][0] + passing_cost(&net.layers[i - 1], before, split, batch_size), earlier[before][1])
                for before in range(3)
            ])
            if i < net.n_layers:
                cost += split_cost(&net.layers[i], False, split, batch_size, n_shards)
            paths.append((cost, [*path, split]))
    for i in range(net.n_layers):
        net.layers[i].split = <Split><int>paths[0][1][i]
    return 0


cdef Py_ssize_t partition(Net* net, Py_ssize_t batch_size, bint sparse) except -1:
    """Decide how each layer is held and divided, and return the number of shards."""
    cdef Layer* layer
    cdef Py_ssize_t i, most = 1
    for i in range(net.n_layers):
        net.layers[i].transposed = prefers_transposed(&net.layers[i], LANES) and not (i == 0 and sparse)
    cdef double work = step_work(net, batch_size)
    if work > TEAM_WORK and (batch_size > 1 or sparse):
        most = 2
        while most < MOST_PARTS and work > most * PART_WORK:
            most *= 2
    cdef Py_ssize_t n_shards = most
    while n_shards > 2 and batch_size < 64 * n_shards:
        n_shards //= 2
    if most > 1:
        choose_splits(net, batch_size, n_shards)
    elif sparse:
        net.layers[0].split = BY_OUTPUTS
    for i in range(net.n_layers):
        layer = &net.layers[i]
        if layer.split != BY_ROWS:
            layer.transposed, layer.n_parts = False, count_parts(layer, layer.split, most)
        if i and layer.split == BY_INPUTS:
            layer.n_parts = net.layers[i - 1].n_parts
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
