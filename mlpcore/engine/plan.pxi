# How a training step is divided. Every sum has one owner and an order that the shapes alone decide, so the
# number of threads cannot change a result.
#
# The batch is cut into shards of rows. A layer with few weights is *sharded*: each shard goes through it on one
# thread and leaves its own gradient, and these are added in order. In any other layer each thread has some of
# the panels and takes the whole batch through them, so the weights stay in that core's cache.

cdef enum:
    MOST_SHARDS = 8
    TEAM_WORK = 15_000  # vector operations in a step, below which meetings cost more than a helper saves


cdef struct Block:
    # Rows of one panel, updated together.
    Py_ssize_t layer
    const Panel* panel
    Span rows
    double place  # from 0 to 1; decides the thread
    double penalty  # summed over the epoch


cdef struct Plan:
    Py_ssize_t n_shards
    bint* sharded  # [layer]
    Py_ssize_t n_blocks
    Block* blocks


cdef double step_work(const Net* net, Py_ssize_t batch_size) noexcept nogil:
    """Roughly the vector operations in one step."""
    cdef double work = 0
    cdef Py_ssize_t i
    for i in range(net.n_layers):
        work += ceil_div(net.layers[i].n_out, LANES) * (
            net.layers[i].n_in * ((3.0 if i else 2.0) * batch_size + 16) + 16.0 * batch_size
        )
    return work


cdef int choose_shards(Plan* plan, const Net* net, Py_ssize_t batch_size, bint compressed, Arena arena) except -1:
    cdef const Layer* layer
    cdef Py_ssize_t i
    plan.n_shards = 1
    plan.sharded = <bint*>arena.take(net.n_layers * sizeof(bint))
    if batch_size == 1 or step_work(net, batch_size) < TEAM_WORK:
        return 0
    plan.n_shards = 2
    while plan.n_shards < MOST_SHARDS and batch_size > 128 * plan.n_shards:
        plan.n_shards *= 2
    for i in range(compressed, net.n_layers):
        layer = &net.layers[i]
        # Whichever moves less between cores: the gradients and weights, or the batch's values.
        plan.sharded[i] = (
            (1 + plan.n_shards) * layer.n_in * layer.n_out < batch_size * (layer.n_in + layer.n_out) + 4000
        )
    return 0


cdef inline Py_ssize_t block_rows(const Layer* layer, const Plan* plan) noexcept nogil:
    """A multiple of every tile's height, and few enough to share the layer out evenly."""
    if plan.n_shards == 1:
        return 96
    return min(96, round_up(ceil_div(layer.n_in * layer.n_panels, 16), 24))


cdef int cut_blocks(Plan* plan, const Net* net, Arena arena) except -1:
    cdef const Layer* layer
    cdef const Panel* panel
    cdef Py_ssize_t i, index, first, count, n_blocks = 0
    cdef double size, done, sharded_size = 0, sharded_done = 0
    for i in range(net.n_layers):
        layer = &net.layers[i]
        n_blocks += layer.n_panels * ceil_div(layer.n_in, block_rows(layer, plan))
        sharded_size += plan.sharded[i] * layer.n_in * ceil_div(layer.n_out, LANES)
    plan.blocks = <Block*>arena.take(n_blocks * sizeof(Block))
    plan.n_blocks = 0
    for i in range(net.n_layers):
        layer = &net.layers[i]
        # Sharded layers are small, so they are shared out as one.
        size = sharded_size if plan.sharded[i] else layer.n_in * ceil_div(layer.n_out, LANES)
        done = sharded_done if plan.sharded[i] else 0
        for index in range(layer.n_panels):
            panel = &layer.panels[index]
            first = 0
            while first < layer.n_in:
                count = min(block_rows(layer, plan), layer.n_in - first)
                plan.blocks[plan.n_blocks] = Block(
                    i, panel, Span(first, count), (done + 0.5 * count * panel.width) / size, 0
                )
                plan.n_blocks += 1
                done += count * panel.width
                first += count
        if plan.sharded[i]:
            sharded_done = done
    return 0
