# Sums across lanes; exp, log and the normal distribution for vectors; and the hash behind every random choice.

cdef inline Py_ssize_t ceil_div(Py_ssize_t n, Py_ssize_t unit) noexcept nogil:
    return <size_t>(n + unit - 1) // <size_t>unit


cdef inline Py_ssize_t round_up(Py_ssize_t n, Py_ssize_t unit) noexcept nogil:
    return ceil_div(n, unit) * unit


cdef inline void add_runs(vec* x, int n, int run) noexcept nogil:
    """One level of `lane_sums`: add neighbouring runs, and merge the vectors in pairs while there are several."""
    cdef int i
    for i in range(n // (2 * run)):
        x[i] = interleave(x[2 * i], x[2 * i + 1], run, 0) + interleave(x[2 * i], x[2 * i + 1], run, 1)
    if n <= run < LANES:
        x[0] = x[0] + swap_runs(x[0], run)


cdef inline vec lane_sums(vec* x, int n) noexcept nogil:
    """Lane l gets the sum of all lanes of x[l % n], where n is a power of two up to LANES. It overwrites x."""
    add_runs(x, n, 1)
    add_runs(x, n, 2)
    add_runs(x, n, 4)
    add_runs(x, n, 8)
    return x[0]


cdef inline vec lane_sum(vec x) noexcept nogil:
    """The sum of all lanes, in every lane."""
    return lane_sums(&x, 1)


cdef inline vec lane_max(vec x) noexcept nogil:
    cdef int level
    for level in range(4):
        if (1 << level) < LANES:
            x = vmax(x, swap_runs(x, 1 << level))
    return x


cdef inline vec keep_first(vec x, Py_ssize_t n, real rest) noexcept nogil:
    """x in the first n lanes, `rest` in the others."""
    return if_less(lane_numbers(), splat(n), x, splat(rest))


cdef inline vec set_lanes_through(vec x, Py_ssize_t last, vec value) noexcept nogil:
    """x with `value` in lanes 0 to `last`. Counting `last` down fills a vector without a trip through memory."""
    return if_less(splat(LANE_NUMBERS[last]), lane_numbers(), x, value)


cdef inline vec nan_unless_finite(vec x) noexcept nogil:
    """Zero where x is finite, else NaN, so that a sum of these checks many values at once."""
    return x * splat(0)


cdef inline vec reduce_exponent(vec x, double rate, vec* scale) noexcept nogil:
    """Return r and set `scale`, a power of two, so that exp(rate x) = scale exp(rate r), with |rate r| < 0.35."""
    # Adding `shift` rounds to a whole number, and leaves its biased exponent in the low bits.
    cdef vec shift = splat(1.5 * (<uint64_t>1 << MANTISSA_BITS) + EXPONENT_BIAS)
    cdef vec shifted = multiply_add(x, splat(rate * M_LOG2E), shift)
    cdef vec n = shifted - shift
    scale[0] = to_exponent(shifted)
    # ln 2 in two parts, the first short enough that its product with n is exact.
    return multiply_add(n, splat(2.1219444005469058e-4 / rate), multiply_add(n, splat(-0.693359375 / rate), x))


cdef inline vec clamp_exponent(vec x, double sign) noexcept nogil:
    """Keep exp(sign x) within the limits at which its scale is zero and infinity."""
    cdef double low = -EXPONENT_BIAS * M_LN2 * sign, high = (EXPONENT_BIAS + 1) * M_LN2 * sign
    return vmin(splat(max(low, high)), vmax(splat(min(low, high)), x))


cdef inline vec vexp(vec x) noexcept nogil:
    cdef int k, terms = 7 if sizeof(real) == 4 else 13  # the Taylor series is exact to rounding by then
    cdef double coefficient = 1.0 / (5040.0 if sizeof(real) == 4 else 6227020800.0)  # 1 / terms!
    cdef vec scale, series = splat(coefficient)
    x = reduce_exponent(clamp_exponent(x, 1), 1, &scale)
    for k in range(terms, 0, -1):
        coefficient *= k
        series = multiply_add(series, x, splat(coefficient))
    return scale * series


cdef inline vec exp_as_ratio(vec x, double rate, vec* even, vec* odd) noexcept nogil:
    """Return the scale in exp(rate x) = scale (even + odd) / (even - odd), for callers that divide anyway.

    This Padé approximant is exact to rounding at degree 3 in float32 and 6 in float64: half the Taylor series' terms.
    """
    cdef int k, degree = 3 if sizeof(real) == 4 else 6
    cdef double coefficients[7]
    cdef vec parts[2]
    cdef vec scale, r = reduce_exponent(x, rate, &scale)
    coefficients[0] = 1
    for k in range(degree):
        coefficients[k + 1] = coefficients[k] * rate * (degree - k) / ((2 * degree - k) * (k + 1))
    for k in range(degree, -1, -1):
        parts[k & 1] = splat(coefficients[k]) if k + 2 > degree else multiply_add(
            parts[k & 1], r * r, splat(coefficients[k])
        )
    even[0], odd[0] = parts[0], parts[1] * r
    return scale


cdef inline vec vlog(vec x) noexcept nogil:
    """log(x) for x > 0, as n ln 2 + 2 atanh((m - 1) / (m + 1)) with x = m 2^n and m near 1."""
    cdef vec whole = splat(<uint64_t>1 << MANTISSA_BITS)
    cdef vec biased = from_exponent(x * splat(M_SQRT2), whole)
    cdef vec power = to_exponent(biased)
    cdef vec s = (x - power) / (x + power)
    cdef int k, terms = 5 if sizeof(real) == 4 else 10
    cdef vec series = splat(2.0 / (2 * terms - 1))
    for k in range(terms - 2, -1, -1):
        series = multiply_add(series, s * s, splat(2.0 / (2 * k + 1)))
    return multiply_add(biased - whole - splat(EXPONENT_BIAS), splat(M_LN2), s * series)


cdef inline vec add_terms(vec series, vec x, double a, double b) noexcept nogil:
    """Two steps of Horner's rule."""
    return multiply_add(multiply_add(series, x, splat(a)), x, splat(b))


cdef inline vec normal_cdf(vec z, vec* density) noexcept nogil:
    """The standard normal distribution at z, and its density.

    The tail beyond |z| is exp(-z^2 / 2) t P(2t - 1) with t = 4 / (4 + |z|). P is the Chebyshev interpolant of that
    ratio, as far as the tail is a normal number: it is within 2e-7 in float32 and 1e-16 in float64.
    """
    cdef vec bell = vexp(splat(-0.5) * z * z), t = splat(4) / (splat(4) + vmax(z, -z))
    cdef vec p, u = multiply_add(t, splat(2), splat(-1))
    if sizeof(real) == 4:
        p = multiply_add(splat(-0.00020318458), u, splat(-0.000949837035))
        p = add_terms(p, u, 0.00179324264, 0.0151411202)
        p = add_terms(p, u, 0.046644289, 0.0967793614)
        p = add_terms(p, u, 0.151973516, 0.18882136)
    else:
        p = multiply_add(splat(-5.648206162439588e-10), u, splat(2.9838215882974787e-09))
        p = add_terms(p, u, -1.8015994737010048e-09, -1.8985023020464437e-08)
        p = add_terms(p, u, 3.590392817469881e-08, 6.649724656526802e-08)
        p = add_terms(p, u, -2.5279920830167843e-07, -1.57026083859172e-07)
        p = add_terms(p, u, 1.4786552372424198e-06, 1.791884380887574e-07)
        p = add_terms(p, u, -8.785709728557394e-06, -4.771121524115225e-07)
        p = add_terms(p, u, 5.7773638160572316e-05, 3.333609183605451e-05)
        p = add_terms(p, u, -0.00040770460250461277, -0.000869923093660389)
        p = add_terms(p, u, 0.001885047240866252, 0.015099143722844781)
        p = add_terms(p, u, 0.04663046448994012, 0.09678435018555114)
        p = add_terms(p, u, 0.15197416049297277, 0.18882128260393788)
    density[0] = bell * splat(1 / sqrt(2 * M_PI))
    p = bell * t * p
    return if_less(z, splat(0), p, splat(1) - p)


cdef inline uint64_t mix(uint64_t key, uint64_t counter) noexcept nogil:
    """Output number `counter` of the SplitMix64 generator seeded with `key`."""
    key += (counter + 1) * 0x9E3779B97F4A7C15ULL
    key = (key ^ (key >> 30)) * 0xBF58476D1CE4E5B9ULL
    key = (key ^ (key >> 27)) * 0x94D049BB133111EBULL
    return key ^ (key >> 31)
