# Optimizer rules, penalties and the rate of each step.

cdef enum Method:
    DESCENT, MOMENTUM, NESTEROV, ADAM, ADAGRAD, RMSPROP, RPROP, ACCUMULATE

METHODS = {
    "descent": DESCENT, "momentum": MOMENTUM, "nesterov": NESTEROV, "adam": ADAM, "adagrad": ADAGRAD,
    "rmsprop": RMSPROP, "rprop": RPROP, "accumulate": ACCUMULATE,
}


cdef struct Hyperparameters:
    # Filled by name from the network's settings, its optimizer and its schedule. Zero turns an option off.
    Method method
    double learning_rate
    double momentum
    double beta1
    double beta2
    double rho
    double epsilon
    double increase
    double decrease
    double min_step
    double max_step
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
    real momentum  # or Adam's beta1
    real beta2  # or RMSprop's rho
    real epsilon
    real l1
    real l2
    real shrink
    const Hyperparameters* hyper
    int sum_slot  # 0, or the slot after the moments, where micro-batches add up their gradients
    bint ends_batch


cdef inline double scheduled_rate(const Hyperparameters* hyper, const Clock* clock, double progress) noexcept nogil:
    """`progress` is the share of the run that is done at the middle of this step."""
    cdef double rate = hyper.learning_rate
    if hyper.power:
        return rate / pow(clock.epoch + 1, hyper.power)
    if not hyper.cosine:
        return rate
    if progress < hyper.warmup:
        return rate * progress / hyper.warmup
    return rate * 0.5 * (1 + cos(M_PI * (progress - hyper.warmup) / (1 - hyper.warmup)))


cdef inline void begin_step(
    Rule* rule, const Hyperparameters* hyper, Clock* clock, double progress, double penalty_scale
) noexcept nogil:
    """Advance the clock and work out this step's rule."""
    cdef double rate = scheduled_rate(hyper, clock, progress)
    clock.step += 1
    rule.method = hyper.method
    rule.penalised = hyper.l1 or hyper.l2 or hyper.weight_decay
    rule.hyper = hyper
    rule.momentum = hyper.beta1 if hyper.method == ADAM else hyper.momentum
    rule.beta2 = hyper.rho if hyper.method == RMSPROP else hyper.beta2
    rule.epsilon = hyper.epsilon
    rule.l1 = hyper.l1 * penalty_scale
    rule.l2 = hyper.l2 * penalty_scale
    rule.shrink = rate * hyper.weight_decay
    if hyper.method == ADAM:  # both moments start at zero; the rate makes up for it
        clock.beta1_power *= hyper.beta1
        clock.beta2_power *= hyper.beta2
        rate *= sqrt(1 - clock.beta2_power) / (1 - clock.beta1_power)
    rule.rate = rate


cdef inline vec resilient_step(const Rule* rule, vec sign, real* last_sign, real* last_step) noexcept nogil:
    """iRPROP- (Igel and Hüsken, 2000): a step grows while its gradient keeps its sign, else shrinks and rests."""
    cdef vec agreement = sign * load(last_sign), zero = splat(0), step = load(last_step)
    step = if_less(zero, step, step, splat(rule.rate))  # zero marks a weight that has taken no step yet
    step = if_less(zero, agreement, step * splat(rule.hyper.increase), step)
    step = if_less(agreement, zero, step * splat(rule.hyper.decrease), step)
    step = vmin(splat(rule.hyper.max_step), vmax(splat(rule.hyper.min_step), step))
    sign = if_less(agreement, zero, zero, sign)
    store(last_sign, sign)
    store(last_step, step)
    return sign * step


cdef inline vec update(
    Method method, bint penalised, const Rule* rule, real* at, Py_ssize_t stride, vec gradient, vec penalty
) noexcept nogil:
    """Take one step for the vector of weights at `at`, whose moments follow at intervals of `stride`.

    Return `penalty` plus what the weights added to the loss. An unknown method makes them NaN.
    """
    cdef vec first, second, w = load(at), rate = splat(rule.rate), momentum = splat(rule.momentum)
    if penalised:
        first = splat(rule.l2) * w
        second = by_sign(w, splat(-rule.l1), splat(rule.l1))
        penalty = penalty + w * multiply_add(splat(0.5), first, second)
        gradient = gradient + (first + second)
        w = w - splat(rule.shrink) * w
    if method == DESCENT:
        w = w - rate * gradient
    elif method == MOMENTUM or method == NESTEROV:
        first = momentum * load(at + stride) - rate * gradient
        store(at + stride, first)
        w = w + (first if method == MOMENTUM else momentum * first - rate * gradient)
    elif method == ADAM:
        first = momentum * load(at + stride) + splat(1 - rule.momentum) * gradient
        second = splat(rule.beta2) * load(at + 2 * stride) + splat(1 - rule.beta2) * gradient * gradient
        store(at + stride, first)
        store(at + 2 * stride, second)
        w = w - rate * (first / (vsqrt(second) + splat(rule.epsilon)))
    elif method == ADAGRAD:
        first = load(at + stride) + gradient * gradient
        store(at + stride, first)
        w = w - rate * (gradient / (vsqrt(first) + splat(rule.epsilon)))
    elif method == RMSPROP:  # epsilon is under the root, as in Keras
        first = splat(rule.beta2) * load(at + stride) + splat(1 - rule.beta2) * gradient * gradient
        store(at + stride, first)
        w = w - rate * (gradient / vsqrt(first + splat(rule.epsilon)))
    elif method == RPROP:
        w = w - resilient_step(rule, by_sign(gradient, splat(-1), splat(1)), at + stride, at + 2 * stride)
        w = w + nan_unless_finite(gradient)
    elif method == ACCUMULATE:  # sum the gradient for an optimizer outside the engine
        store(at + stride, load(at + stride) + rate * gradient)
    else:
        w = splat(NAN)
    store(at, w)
    return penalty
