# Reading the user's arrays in place: a few rows at a time become the engine's padded rows.

cdef enum Element:
    BOOL, UINT8, INT32, INT64, FLOAT32, FLOAT64, UNREADABLE

ctypedef fused number:
    uint8_t
    int32_t
    int64_t
    float
    double


cdef struct Source:
    const char* data
    Element element
    Py_ssize_t n_columns
    Py_ssize_t row_step  # in bytes
    Py_ssize_t column_step
    double scale
    # Position p of a pass over the data is row order[p]. Without an order it is row p - origin.
    const uint32_t* order
    Py_ssize_t origin
    Py_ssize_t end  # the first position that is not here
    # NULL, or compressed sparse rows: row r holds data[starts[r]:starts[r + 1]] in these columns.
    const int64_t* starts
    const int32_t* columns
    Py_ssize_t lead  # how many positions ahead to prefetch, or 0


cdef inline Element element_of(cnp.ndarray array) noexcept:
    cdef int kind = cnp.PyArray_TYPE(array)
    if not cnp.PyArray_ISBEHAVED_RO(array):
        return UNREADABLE
    if kind == cnp.NPY_FLOAT32:
        return FLOAT32
    if cnp.PyArray_ISFLOAT(array) and cnp.PyArray_ITEMSIZE(array) == 8:  # so is long double on Windows and ARM Macs
        return FLOAT64
    if kind == cnp.NPY_UINT8:
        return UINT8
    if kind == cnp.NPY_BOOL:
        return BOOL
    if cnp.PyArray_ISSIGNED(array) and cnp.PyArray_ITEMSIZE(array) >= 4:
        return INT32 if cnp.PyArray_ITEMSIZE(array) == 4 else INT64
    return UNREADABLE


cdef inline Source dense_source(cnp.ndarray array, Py_ssize_t n_rows, Py_ssize_t n_columns) noexcept:
    """A C-ordered array of any shape, as n_rows by n_columns."""
    cdef Py_ssize_t size = cnp.PyArray_ITEMSIZE(array)
    return Source(array.data, element_of(array), n_columns, n_columns * size, size, 1, NULL, 0, n_rows, NULL, NULL, 0)


cdef Source source_of(piece, Py_ssize_t n_columns) except *:
    """A view of an engine.Piece, which must outlive it."""
    cdef cnp.ndarray values = piece.values, order = piece.order, starts = piece.starts, columns = piece.columns
    cdef Source source = dense_source(values, 0, n_columns)
    source.scale = piece.scale
    source.origin = piece.origin
    if starts is not None:
        source.starts = <int64_t*>starts.data
        source.columns = <int32_t*>columns.data
        source.end = source.origin + len(starts) - 1
    elif values.ndim == 2 and values.shape[1] == n_columns:
        source.row_step = values.strides[0]
        source.column_step = values.strides[1]
        source.end = source.origin + values.shape[0]
    else:
        source.element = UNREADABLE
    if source.element == UNREADABLE:
        raise ValueError(f"the engine needs aligned rows of {n_columns} numbers")
    if order is not None:
        source.order = <uint32_t*>order.data
        source.end = len(order)
        if values.nbytes > 100_000:
            source.lead = 1 + min(15, 4096 // (n_columns * values.itemsize))
    return source


cdef inline Py_ssize_t row_at(const Source* source, Py_ssize_t position) noexcept nogil:
    return source.order[position] if source.order else position - source.origin


cdef inline const char* address_at(const Source* source, Py_ssize_t position) noexcept nogil:
    return source.data + row_at(source, position) * source.row_step


cdef inline double number_at(const Source* source, const char* address) noexcept nogil:
    if source.element == FLOAT32:
        return (<const float*>address)[0]
    if source.element == FLOAT64:
        return (<const double*>address)[0]
    if source.element == INT64:
        return (<const int64_t*>address)[0]
    if source.element == INT32:
        return (<const int32_t*>address)[0]
    return address[0] != 0 if source.element == BOOL else (<const uint8_t*>address)[0]


cdef inline void fetch_ahead(const Source* source, Py_ssize_t position) noexcept nogil:
    """Start loading a row that is wanted soon. The processor cannot foresee shuffled rows."""
    cdef Py_ssize_t offset, step = max(source.column_step, 64)
    cdef const char* row
    if source.lead and position + source.lead < source.end:
        row = address_at(source, position + source.lead)
        for offset from 0 <= offset < min(source.n_columns * source.column_step, 64 * step) by step:
            prefetch(row + offset)


cdef inline real converted(number value, bint truth) noexcept nogil:
    """Any byte but zero is true: Pillow's is 255."""
    return value != 0 if truth else <real>value


cdef inline void convert_row(const number* row, bint truth, const Source* source, real* target) noexcept nogil:
    cdef Py_ssize_t j, n = source.n_columns, step = source.column_step // <Py_ssize_t>sizeof(number)
    cdef real scale = source.scale
    if step == 1:  # a loop of its own, which compilers vectorise
        for j in range(n):
            target[j] = converted(row[j], truth) * scale
    else:
        for j in range(n):
            target[j] = converted(row[j * step], truth) * scale


cdef real convert(const Source* source, Py_ssize_t position, Py_ssize_t n_rows, Matrix target) noexcept nogil:
    cdef Py_ssize_t i
    cdef const char* row
    for i in range(n_rows):
        fetch_ahead(source, position + i)
        row = address_at(source, position + i)
        if source.element == BOOL:
            convert_row(<const uint8_t*>row, True, source, pointer_to(target, i, 0))
        elif source.element == UINT8:
            convert_row(<const uint8_t*>row, False, source, pointer_to(target, i, 0))
        elif source.element == FLOAT32:
            convert_row(<const float*>row, False, source, pointer_to(target, i, 0))
        elif source.element == FLOAT64:
            convert_row(<const double*>row, False, source, pointer_to(target, i, 0))
        elif source.element == INT64:
            convert_row(<const int64_t*>row, False, source, pointer_to(target, i, 0))
        else:
            convert_row(<const int32_t*>row, False, source, pointer_to(target, i, 0))
    if source.element <= UINT8 or not n_rows:
        return 0
    return check_finite(target.data, (n_rows - 1) * target.stride + source.n_columns)


cdef inline bint is_native(const Source* source) noexcept nogil:
    """Whether each row is already a run of the engine's numbers."""
    cdef Element native = FLOAT32 if sizeof(real) == 4 else FLOAT64
    return source.element == native and source.column_step == sizeof(real) and source.scale == 1


cdef inline real copy_rows(
    Source source, Py_ssize_t position, Py_ssize_t n_rows, Py_ssize_t n, Matrix target
) noexcept nogil:
    cdef vec nonfinite = splat(0)
    cdef const real* row
    cdef Py_ssize_t i
    for i in range(n_rows):
        fetch_ahead(&source, position + i)
        row = <const real*>address_at(&source, position + i)
        nonfinite = nonfinite + copy_values(row, pointer_to(target, i, 0), n, True)
    return first_lane(lane_sum(nonfinite))


cdef real gather(const Source* original, Py_ssize_t position, Py_ssize_t n_rows, Matrix target) noexcept nogil:
    """Copy rows to `target`. Return NaN if a value is not finite, and otherwise zero."""
    cdef Source source = original[0]
    if not is_native(original):
        return convert(original, position, n_rows, target)
    if source.n_columns < LANES:  # compiled apart, without the loop over a row
        return copy_rows(source, position, n_rows, source.n_columns & (LANES - 1), target)
    return copy_rows(source, position, n_rows, source.n_columns, target)


cdef inline real gather_region(const Source* source, Py_ssize_t position, Region region, Matrix target) noexcept nogil:
    """The same for some of the columns, into that region of `target`. Row 0 is at `position`."""
    cdef Source part = source[0]
    part.data += region.columns.first * part.column_step
    part.n_columns = region.columns.count
    target = submatrix(target, region.rows.first, region.columns.first)
    return gather(&part, position + region.rows.first, region.rows.count, target)


cdef struct Targets:
    Source values  # one column for several outputs holds labels, unless it is repeated
    bint repeated  # for each output
    Source weights  # a column, or no data
    real smoothing  # targets move this far towards `neutral`
    real neutral


cdef void gather_targets(
    const Targets* targets, Py_ssize_t position, Py_ssize_t n_rows, Py_ssize_t n, Matrix target
) noexcept nogil:
    cdef Source source = targets.values
    cdef Py_ssize_t i, j
    cdef vec t
    cdef double value
    if source.n_columns == n:
        gather(&source, position, n_rows, target)
    else:
        for i in range(n_rows):
            fetch_ahead(&source, position + i)
            value = number_at(&source, address_at(&source, position + i))
            for j from 0 <= j < n by LANES:
                t = lane_numbers() - splat(value - j)
                t = splat(value * source.scale) if targets.repeated else if_less(t * t, splat(0.25), splat(1), splat(0))
                store(pointer_to(target, i, j), t)
    smooth(targets, target, n_rows, n)


cdef void gather_column(const Targets* targets, Py_ssize_t position, Py_ssize_t n_rows, real* target) noexcept nogil:
    """The targets of a single output, side by side."""
    cdef Source source = targets.values
    cdef Py_ssize_t i
    for i in range(n_rows):
        target[i] = number_at(&source, address_at(&source, position + i)) * source.scale
    smooth(targets, Matrix(target, 0), 1, n_rows)


cdef inline void smooth(const Targets* targets, Matrix rows, Py_ssize_t n_rows, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i, j
    cdef vec t, shift = splat(targets.smoothing * targets.neutral)
    if not targets.smoothing:
        return
    for i in range(n_rows):
        for j from 0 <= j < n by LANES:
            t = load(pointer_to(rows, i, j)) * splat(1 - targets.smoothing) + shift
            store(pointer_to(rows, i, j), keep_first(t, n - j, 0))


cdef inline double weight_at(const Targets* targets, Py_ssize_t position) noexcept nogil:
    return number_at(&targets.weights, address_at(&targets.weights, position)) * targets.weights.scale


cdef inline void gather_weights(
    const Targets* targets, Py_ssize_t position, Py_ssize_t n_rows, double scale, real* target
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n_rows):
        target[i] = scale * weight_at(targets, position + i) if targets.weights.data else scale


cdef int bind_targets(Targets* targets, values, weights, const Net* net, double smoothing) except -1:
    """Point `targets` at pieces of target values and of sample weights (or None)."""
    cdef const Layer* last = &net.layers[net.n_layers - 1]
    targets.values = source_of(values, 1 if values.values.shape[1] == 1 else last.n_out)
    targets.repeated = net.head.loss == QUANTILE
    targets.weights.data = NULL
    if weights is not None:
        targets.weights = source_of(weights, 1)
    targets.smoothing = smoothing
    targets.neutral = 1.0 / last.n_out if last.activation == SOFTMAX else 0.5
    return 0
