# Optimizer rules, penalties and the rate of each step.

cdef enum Method:
    DESCENT, MOMENTUM, NESTEROV, ADAM, ADAGRAD, ACCUMULATE

METHODS = {
    "descent": DESCENT, "momentum": MOMENTUM, "nesterov": NESTEROV, "adam": ADAM, "adagrad": ADAGRAD,
    "accumulate": ACCUMULATE,
}


cdef struct Recipe:
    # See engine.Recipe.
    Method method
    double learning_rate
    double momentum
    double beta2
    double epsilon
    double weight_decay
    double l1
    double l2
    double dropout
    double label_smoothing
    double power
    double warmup
    bint cosine
    bint batch_averaging
    bint shuffle
    uint64_t seed


cdef struct Clock:
    int64_t step
    int64_t epoch
    double beta1_power  # Adam's betas to the power of the step
    double beta2_power


cdef struct Rule:
    # One step's constants.
    Method method
    bint penalised
    real rate
    real momentum
    real beta2
    real epsilon
    real l1
    real l2
    real shrink


cdef inline double scheduled_rate(const Recipe* recipe, const Clock* clock, double progress) noexcept nogil:
    """`progress` is the share of the run that is done at the middle of this step."""
    cdef double rate = recipe.learning_rate
    if recipe.power:
        return rate / pow(clock.epoch + 1, recipe.power)
    if not recipe.cosine:
        return rate
    if progress < recipe.warmup:
        return rate * progress / recipe.warmup
    return rate * 0.5 * (1 + cos(M_PI * (progress - recipe.warmup) / (1 - recipe.warmup)))


cdef inline void begin_step(
    Rule* rule, const Recipe* recipe, Clock* clock, double progress, double penalty_scale
) noexcept nogil:
    """Advance the clock and work out this step's rule."""
    cdef double rate = scheduled_rate(recipe, clock, progress)
    clock.step += 1
    rule.method = recipe.method
    rule.penalised = recipe.l1 or recipe.l2 or recipe.weight_decay
    rule.momentum = recipe.momentum
    rule.beta2 = recipe.beta2
    rule.epsilon = recipe.epsilon
    rule.l1 = recipe.l1 * penalty_scale
    rule.l2 = recipe.l2 * penalty_scale
    rule.shrink = rate * recipe.weight_decay
    if recipe.method == ADAM:  # both moments start at zero; the rate makes up for it
        clock.beta1_power *= recipe.momentum
        clock.beta2_power *= recipe.beta2
        rate *= sqrt(1 - clock.beta2_power) / (1 - clock.beta1_power)
    rule.rate = rate


cdef inline vec improve(
    Method method, bint penalised, const Rule* rule, real* at, Py_ssize_t gap, vec gradient, vec penalty
) noexcept nogil:
    """Take one step for the vector of weights at `at`. Return `penalty` plus what they added to the loss."""
    cdef vec first, second, w = load(at), rate = splat(rule.rate), momentum = splat(rule.momentum)
    if penalised:
        first = splat(rule.l2) * w
        second = if_less(w, splat(0), splat(-rule.l1), if_less(splat(0), w, splat(rule.l1), splat(0)))
        penalty = penalty + w * multiply_add(splat(0.5), first, second)
        gradient = gradient + (first + second)
        w = w - splat(rule.shrink) * w
    if method == DESCENT:
        w = w - rate * gradient
    elif method == MOMENTUM or method == NESTEROV:
        first = momentum * load(at + gap) - rate * gradient
        store(at + gap, first)
        w = w + (first if method == MOMENTUM else momentum * first - rate * gradient)
    elif method == ADAM:
        first = momentum * load(at + gap) + splat(1 - rule.momentum) * gradient
        second = splat(rule.beta2) * load(at + 2 * gap) + splat(1 - rule.beta2) * gradient * gradient
        store(at + gap, first)
        store(at + 2 * gap, second)
        w = w - rate * (first / (vsqrt(second) + splat(rule.epsilon)))
    elif method == ADAGRAD:
        first = load(at + gap) + gradient * gradient
        store(at + gap, first)
        w = w - rate * (gradient / (vsqrt(first) + splat(rule.epsilon)))
    else:  # sum the gradient for an optimizer outside the engine
        store(at + gap, load(at + gap) + rate * gradient)
    store(at, w)
    return penalty


cdef struct Change:
    # Rows of packed weights and their gradient. If `inputs` is given, the gradient has one row, a sample's
    # deltas, and row i of the weights gets inputs[i] times that.
    real* weights
    Py_ssize_t gap  # a weight's first moment lies this far after it, and its second twice as far
    const real* gradient
    Py_ssize_t n_rows
    Py_ssize_t width
    const real* inputs
    const uint64_t* masks  # with inputs: NULL, or the only rows to change
    real* earlier_deltas  # with inputs: NULL, or gains the deltas as passed back through the old weights


cdef inline vec improve_row(
    Method method, bint penalised, const Rule* rule, const Change* change, Py_ssize_t i, vec* penalty
) noexcept nogil:
    """Return the old weights times the deltas."""
    cdef real* row = change.weights + i * change.width * LANES
    cdef vec delta, a = splat(change.inputs[i]), back = splat(0)
    cdef Py_ssize_t j
    for j from 0 <= j < change.width * LANES by LANES:
        delta = load(change.gradient + j)
        back = multiply_add(load(row + j), delta, back)
        penalty[0] = improve(method, penalised, rule, row + j, change.gap, a * delta, penalty[0])
    return back


cdef inline vec improve_rows(Method method, bint penalised, const Rule* rule, Change change) noexcept nogil:
    """Last row first: the forward pass left those in the cache."""
    cdef vec back, backs, penalty = splat(0)
    cdef Py_ssize_t first, lane
    if not change.earlier_deltas:
        for first in range(change.n_rows - 1, -1, -1):
            improve_row(method, penalised, rule, &change, first, &penalty)
        return penalty
    for first from (change.n_rows - 1) & -LANES >= first >= 0 by LANES:
        backs = splat(0)
        for lane in range(min(change.n_rows - first, <Py_ssize_t>LANES) - 1, -1, -1):
            back = lane_sum(improve_row(method, penalised, rule, &change, first + lane, &penalty))
            backs = set_lanes_through(backs, lane, back)
        store(change.earlier_deltas + first, load(change.earlier_deltas + first) + backs)
    return penalty


cdef inline real update_as(Method method, bint penalised, Rule rule, Change change) noexcept nogil:
    cdef vec penalty = splat(0)
    cdef Py_ssize_t i
    cdef uint64_t bits
    if not change.inputs:
        for i from 0 <= i < change.n_rows * change.width * LANES by LANES:
            penalty = improve(
                method, penalised, &rule, change.weights + i, change.gap, load(change.gradient + i), penalty
            )
    elif change.masks:
        for i in range(ceil_div(change.n_rows, 64) - 1, -1, -1):
            bits = change.masks[i]
            while bits:
                improve_row(method, False, &rule, &change, 64 * i + lowest_bit(bits), &penalty)
                bits &= bits - 1
    elif change.width == 1 and not penalised:  # the same call, compiled without the loop over a row
        improve_rows(method, False, &rule, change)
    elif change.width == 2 and not penalised:
        improve_rows(method, False, &rule, change)
    else:
        penalty = improve_rows(method, penalised, &rule, change)
    return first_lane(lane_sum(penalty)) if penalised else 0


cdef inline real update_by(bint penalised, const Rule* rule, const Change* change) noexcept nogil:
    if rule.method == ADAM:
        return update_as(ADAM, penalised, rule[0], change[0])
    if rule.method == MOMENTUM:
        return update_as(MOMENTUM, penalised, rule[0], change[0])
    if rule.method == NESTEROV:
        return update_as(NESTEROV, penalised, rule[0], change[0])
    if rule.method == DESCENT:
        return update_as(DESCENT, penalised, rule[0], change[0])
    if rule.method == ADAGRAD:
        return update_as(ADAGRAD, penalised, rule[0], change[0])
    return update_as(ACCUMULATE, penalised, rule[0], change[0])


cdef real update(const Rule* rule, const Change* change, bint is_bias) noexcept nogil:
    """Apply the rule. Return the penalty on these weights before the change; biases have none."""
    if rule.penalised and not is_bias:
        return update_by(True, rule, change)
    return update_by(False, rule, change)


cdef inline real update_run(
    const Rule* rule, real* weights, Py_ssize_t gap, const real* gradient, Py_ssize_t n, bint is_bias
) noexcept nogil:
    """Update n contiguous weights, a multiple of LANES."""
    cdef Change change = Change(weights, gap, gradient, 1, n // LANES, NULL, NULL, NULL)
    return update(rule, &change, is_bias)
