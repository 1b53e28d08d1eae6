# Threads. They are started for one call and end with it, so none is ever idle, and a fork finds none.

cdef enum:
    MOST_THREADS = 64
    CLOSED = 1 << 20

ctypedef void (*Task)(void* job, Member* me) noexcept nogil


cdef struct Team:
    Task task
    void* job
    long size
    atomic_long started  # set once the size is known
    atomic_long joined  # helpers that took up the task, plus CLOSED once the leader has finished
    atomic_long finished
    atomic_long left  # the last to leave frees the team
    char apart[64]
    atomic_long arrivals  # at all barriers so far; on a cache line of its own
    char also_apart[64]


cdef struct Member:
    Py_ssize_t rank
    Py_ssize_t size
    Team* team
    long arrivals  # expected once everyone has reached this member's latest barrier


cdef void wait_for(atomic_long* counter, long value) noexcept nogil:
    """Spin at first. A longer wait means that the other thread has no core, so offer this one."""
    cdef long spins = 0
    while atomic_load(counter) < value:
        spins += 1
        if spins < 2000:
            spin_once()
        elif spins < 6000:
            sched_yield()
        else:
            nap(50_000)


cdef inline void meet(Member* me) noexcept nogil:
    """Wait until every member has come this far."""
    if me.size > 1:
        me.arrivals += me.size
        atomic_fetch_add(&me.team.arrivals, 1)
        wait_for(&me.team.arrivals, me.arrivals)


cdef void perform(Task task, void* job, Member me) noexcept nogil:
    # Decaying moments would otherwise end as denormals, which are many times slower.
    cdef uint64_t mode = float_mode()
    set_float_mode(mode | FLUSH_DENORMALS)
    task(job, &me)
    set_float_mode(mode)


cdef void leave(Team* team) noexcept nogil:
    cdef long size = team.size
    if atomic_fetch_add(&team.left, 1) == size - 1:
        free(team)


cdef void help_out(void* address) noexcept nogil:
    cdef Team* team = <Team*>address
    wait_for(&team.started, 1)
    cdef long ticket = atomic_fetch_add(&team.joined, 1)
    if ticket < CLOSED:
        perform(team.task, team.job, Member(ticket + 1, team.size, team, 0))
        atomic_fetch_add(&team.finished, 1)
    leave(team)


cdef void run_team(Task task, void* job, Py_ssize_t size) noexcept nogil:
    """Run the task on up to `size` threads. A helper that starts after the leader has finished does nothing."""
    cdef Team* team = <Team*>calloc(1, sizeof(Team)) if size > 1 else NULL
    if not team:
        perform(task, job, Member(0, 1, NULL, 0))
        return
    team.task = task
    team.job = job
    team.size = 1
    while team.size < size and <long>PyThread_start_new_thread(help_out, team) != -1:
        team.size += 1
    atomic_fetch_add(&team.started, 1)
    perform(task, job, Member(0, team.size, team, 0))
    wait_for(&team.finished, atomic_fetch_add(&team.joined, CLOSED))
    leave(team)


cdef struct Span:
    Py_ssize_t first
    Py_ssize_t count


cdef inline Span portion(Py_ssize_t total, Py_ssize_t part, Py_ssize_t parts) noexcept nogil:
    if parts == 1:
        return Span(0, total)
    return Span(total * part // parts, total * (part + 1) // parts - total * part // parts)


cdef inline Py_ssize_t row_boundary(
    const Layer* layer, const Panel* panel, Py_ssize_t n_rows, Py_ssize_t rank, Py_ssize_t size
) noexcept nogil:
    cdef Py_ssize_t work = ceil_div(layer.n_out, LANES) * n_rows * rank // size
    cdef Py_ssize_t row = (work - panel.column // LANES * n_rows) // panel.width
    if min(row, n_rows - row) < 16:  # too few rows to be worth fetching another core's weights for
        return 0 if 2 * row < n_rows else n_rows
    return row


cdef inline Span rows_for(const Member* me, const Layer* layer, const Panel* panel, Span rows) noexcept nogil:
    """The rows that this member computes in a panel. It gets whole panels where that is fair."""
    if me.size == 1:
        return rows
    cdef Py_ssize_t first = row_boundary(layer, panel, rows.count, me.rank, me.size)
    return Span(rows.first + first, row_boundary(layer, panel, rows.count, me.rank + 1, me.size) - first)
