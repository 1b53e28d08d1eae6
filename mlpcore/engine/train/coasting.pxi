# Lazy updates of the first layer: a row of weights is visited only when its input is not zero.
#
# With no gradient, a row would still drift on its momentum and decay. It *coasts* instead: the steps that it has
# missed are made up in closed form when it is next needed, and for all rows every COAST_STEPS steps and at an
# epoch's end. L1 and L2 give every weight a gradient, so they rule this out.

cdef enum:
    COAST_STEPS = 1024
    NEVER_COASTS = 2 * COAST_STEPS  # as a row's `current_at`


cdef struct Coasting:
    bint enabled
    bint drifts  # whether a missed step changes anything
    bint adam
    real epsilon
    Span panels
    int32_t now  # steps since all rows were brought up to date
    int32_t* current_at  # (n_inputs,): the value of `now` that each row is up to date with
    # Each table's entry k is for a row that has missed the last k steps.
    real* decay  # what is left of its first moment
    real* travel  # how far the weight has moved, per unit of that moment
    # Adam's step is divided by root + epsilon. `travel` is for a large root, and `flat_travel` for a tiny one.
    real* flat_travel
    real* root_decay  # what is left of the root of its second moment
    real* shrink  # what weight decay has left of the weight


cdef Coasting new_coasting(const Layer* layer, Span panels, Arena arena) except *:
    cdef Py_ssize_t n = COAST_STEPS + 2 * LANES
    cdef real* tables = arena.reals(5 * n)
    return Coasting(
        False, False, False, 0, panels, 0, <int32_t*>arena.take(layer.n_in * sizeof(int32_t)),
        tables, tables + n, tables + 2 * n, tables + 3 * n, tables + 4 * n,
    )


cdef bint can_coast(const Hyperparameters* hyper) noexcept nogil:
    if hyper.l1 or hyper.l2 or hyper.method == RPROP:
        return False
    # Adam's closed form is exact only for a root that is far from epsilon. Near it, a coast is up to 1% off.
    return hyper.method != ADAM or (sizeof(real) == 4 and hyper.beta1 < hyper.beta2)


cdef void prepare_coasting(Coasting* coasting, const Hyperparameters* hyper, Py_ssize_t most) noexcept nogil:
    """Fill the tables that do not depend on the rate, for up to `most` missed steps."""
    cdef double factor = hyper.beta1 + hyper.rho + hyper.momentum  # an optimizer has at most one of these
    cdef double decay = 1, root_decay = 1, travel = 0
    cdef Py_ssize_t k
    coasting.adam = hyper.method == ADAM
    coasting.drifts = coasting.adam or hyper.method == RMSPROP or factor > 0
    coasting.epsilon = hyper.epsilon
    coasting.shrink[0] = 1
    for k in range(1, min(most, <Py_ssize_t>COAST_STEPS) + 1):
        decay *= factor
        root_decay *= sqrt(hyper.beta2)
        if hyper.momentum:
            travel += decay * hyper.momentum if hyper.method == NESTEROV else decay
        coasting.decay[k], coasting.root_decay[k], coasting.travel[k] = decay, root_decay, travel


cdef void record_adam_step(Coasting* coasting, const Rule* rule) noexcept nogil:
    """Extend each coast by the step just taken. From the top down, so that entry k is made from the old k - 1."""
    cdef vec moved, kept = splat(1) - splat(rule.shrink)
    cdef Py_ssize_t k
    for k from (coasting.now & -LANES) >= k >= 0 by LANES:
        moved = splat(rule.rate) * load(coasting.decay + k + 1)
        store(coasting.flat_travel + k + 1, multiply_add(load(coasting.flat_travel + k), kept, moved))
        moved = moved / vmax(splat(1e-30), load(coasting.root_decay + k + 1))
        store(coasting.travel + k + 1, multiply_add(load(coasting.travel + k), kept, moved))
        store(coasting.shrink + k + 1, load(coasting.shrink + k) * kept)


cdef void catch_up_adam(const Layer* layer, const Coasting* coasting, Py_ssize_t row, Py_ssize_t k) noexcept nogil:
    cdef Py_ssize_t index, j, apart = layer.moment_stride
    cdef real ratio = coasting.travel[k] / coasting.flat_travel[k] if coasting.flat_travel[k] > 0 else 1
    cdef vec travel = splat(coasting.travel[k]), epsilon = splat(coasting.epsilon * ratio)
    cdef vec shrink = splat(coasting.shrink[k]), decay = splat(coasting.decay[k])
    cdef vec first, second, second_decay = splat(coasting.root_decay[k] * coasting.root_decay[k])
    cdef real* w
    for index in range(coasting.panels.first, coasting.panels.first + coasting.panels.count):
        w = pointer_to(weights_of(layer, &layer.panels[index]), row, 0)
        for j from 0 <= j < layer.panels[index].stride by LANES:
            first, second = load(w + apart + j), load(w + 2 * apart + j)
            store(w + j, shrink * load(w + j) - travel * (first / (vsqrt(second) + epsilon)))
            store(w + apart + j, decay * first)
            store(w + 2 * apart + j, second_decay * second)


cdef inline void catch_up(const Layer* layer, const Coasting* coasting, Py_ssize_t row) noexcept nogil:
    cdef Py_ssize_t index, j, stride, apart = layer.moment_stride, missed = coasting.now - coasting.current_at[row]
    cdef vec moment, decay, travel
    cdef real* w
    if missed <= 0:
        return
    if coasting.adam:
        catch_up_adam(layer, coasting, row, missed)
        return
    decay, travel = splat(coasting.decay[missed]), splat(coasting.travel[missed])
    for index in range(coasting.panels.first, coasting.panels.first + coasting.panels.count):
        stride = layer.panels[index].stride
        w = pointer_to(weights_of(layer, &layer.panels[index]), row, 0)
        for j from 0 <= j < stride by LANES:
            moment = load(w + apart + j)
            store(w + j, multiply_add(travel, moment, load(w + j)))
            store(w + apart + j, decay * moment)


cdef void catch_up_all(const Layer* layer, Coasting* coasting) noexcept nogil:
    """Bring every row up to date."""
    cdef Py_ssize_t row
    if not coasting.now:
        return
    for row in range(layer.n_in):
        if coasting.current_at[row] != NEVER_COASTS:
            if coasting.drifts:
                catch_up(layer, coasting, row)
            coasting.current_at[row] = 0
    coasting.now = 0
