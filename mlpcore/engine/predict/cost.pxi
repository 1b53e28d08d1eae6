# What predicting a row costs in each form, in multiply-adds of vectors with so many lanes.
#
# The factors are a least-squares fit to 1,200 random networks on Zen 5, each timed in every form and with every
# choice of narrow layers. The cheapest choice ran within 1.5% of the quickest, on average. The terms for shorts and
# for fewer than 16 lanes are from Zen 3.

cdef inline double activation_cost(const Layer* layer) noexcept nogil:
    """For a vector."""
    return 28 if layer.activation == SOFTMAX else 19 if layer.activation > LEAKY_RELU else 0


cdef double product_cost(const Layer* layer, double density, int lanes) noexcept nogil:
    """By rows, with the packing of the inputs."""
    cdef double inputs = ceil_div(layer.n_in, lanes), outputs = ceil_div(layer.n_out, lanes)
    if layer.arithmetic == BFLOAT16:
        return ceil_div(layer.n_in, 2) * max(outputs, 1.3) + inputs
    if layer.arithmetic == SHORTS:
        return (0.66 * layer.n_in + 4) * outputs + 5 * inputs + 8
    if layer.arithmetic == BYTES:
        return (ceil_div(layer.n_in, 4) + 1) * outputs + 5 * inputs + 8
    if prefers_transposed(layer, lanes):
        return layer.n_out * (0.7 * inputs + 6)
    cdef Py_ssize_t width = ceil_div(<Py_ssize_t>outputs, ceil_div(layer.n_out, PANEL * lanes))
    cdef double dense = 1.08 if lanes < 16 and layer.n_in > 256 else 1  # in several sweeps
    return layer.n_in * outputs * (min(dense, skipping_cost(density, layer.n_in, width)) if layer.may_skip else dense)


cdef double cost_by_rows(const Net* net, double density, int lanes) noexcept nogil:
    """`density` is the share of the inputs that are not zero."""
    cdef double cost = 6 * ceil_div(net.layers[0].n_in, lanes) + 14 * (net.head.output == SOFTMAX)
    cdef const Layer* layer
    cdef Py_ssize_t i
    for i in range(net.n_layers):
        layer = &net.layers[i]
        cost += product_cost(layer, 0.5 if i else density, lanes)
        cost += 5 + (5 + activation_cost(layer)) * ceil_div(layer.n_out, lanes)
    return cost


cdef double cost_in_lanes(const Net* net, int lanes, bint packed) noexcept nogil:
    cdef double each, cost = 10 * ceil_div(net.layers[0].n_in, lanes) + 3 * ceil_div(net.head.n, lanes) + 10
    cdef const Layer* layer
    cdef Py_ssize_t i
    # Each short block reads all the weights. Packed ones arrive in time from the third-level cache, for short vectors.
    if net.size >= (2_000_000 if packed and lanes < 16 else 200_000):
        return INFINITY
    for i in range(net.n_layers):
        layer = &net.layers[i]
        each = 1.12 if crowds_cache(layer) and not packed else 1
        cost += (each * layer.n_in + 2 + activation_cost(layer)) * layer.n_out / lanes
    return cost


cdef list layers_to_narrow(const Net* flat, Arithmetic kind):
    """The layers that are worth what they lose in this arithmetic."""
    cdef int lanes = 8 if kind == SHORTS else 16  # as on most processors that use it, so that all builds agree
    cdef Arena arena = Arena()
    cdef Net net = arena.copy(flat)
    cdef Layer* layer
    cdef Py_ssize_t i
    cdef double by_rows = cost_by_rows(&net, 1, lanes), in_floats
    savings = {}
    for i in range(net.n_layers):
        layer = &net.layers[i]
        in_floats = product_cost(layer, 0.5 if i else 1, lanes)
        layer.arithmetic = kind
        savings[i] = max(0, in_floats - product_cost(layer, 1, lanes))
    least = by_rows - sum(savings.values())
    chosen = [i for i in savings if savings[i] > 0.025 * least]
    # One narrow layer takes the whole network out of the form with rows in lanes.
    in_floats = min(by_rows, cost_in_lanes(&net, lanes, True))
    pays = by_rows - sum([savings[i] for i in chosen]) < (0.95 if kind == SHORTS else 0.88) * in_floats
    return chosen if pays else []
