# Threads. They are started for one call and end just after it, which keeps fork safe.

cdef enum:
    MOST_THREADS = 64
    MOST_PARTS = 8  # of a training step
    CLOSED = 1 << 20
    EMPTY = 0
    WAITING = 1

cdef atomic_int64 IDLE_SLOTS[MOST_THREADS]  # EMPTY, WAITING, or the address of a team for the helper that waits

ctypedef void (*Task)(void* job, Member* me) noexcept nogil


cdef struct Team:
    Task task
    void* job
    int64_t size
    atomic_int64 started  # set once the size is known
    atomic_int64 joined  # helpers that took up the task, plus CLOSED once the leader has finished
    atomic_int64 finished
    atomic_int64 left  # the last to leave frees the team
    char padding[64]
    atomic_int64 arrivals  # at all barriers so far; on a cache line of its own
    char more_padding[64]


cdef struct Member:
    Py_ssize_t rank
    Py_ssize_t size
    Team* team
    int64_t barriers  # so far


cdef void wait_for(atomic_int64* counter, int64_t value) noexcept nogil:
    """Spin at first. A longer wait means that the other thread has no core, so offer this one."""
    cdef int64_t spins = 0
    while atomic_load(counter) < value:
        spins += 1
        if spins < 2000:
            spin_once()
        elif spins < 6000:
            yield_core()
        else:
            nap(50_000)


cdef inline void barrier(Member* me) noexcept nogil:
    """Wait until every member has come this far."""
    if me.size > 1:
        me.barriers += 1
        atomic_fetch_add(&me.team.arrivals, 1)
        wait_for(&me.team.arrivals, me.barriers * me.size)


cdef void run_task(Task task, void* job, Member me) noexcept nogil:
    # Decaying moments would otherwise end as denormals, which are many times slower.
    cdef uint64_t mode = float_mode()
    set_float_mode(mode | FLUSH_DENORMALS)
    task(job, &me)
    set_float_mode(mode)


cdef void leave(Team* team) noexcept nogil:
    cdef int64_t size = team.size
    if atomic_fetch_add(&team.left, 1) == size - 1:
        free(team)


cdef Team* wait_for_work(atomic_int64* slot) noexcept nogil:
    """Wait briefly for another team. Calls often come in runs, and starting a thread takes 50 microseconds."""
    cdef double deadline = seconds_now() + 300e-6
    if not replace_if(slot, EMPTY, WAITING):
        return NULL
    while atomic_load(slot) == WAITING:
        spin_once()
        if seconds_now() > deadline and replace_if(slot, WAITING, EMPTY):
            return NULL
    return <Team*>atomic_exchange(slot, EMPTY)


cdef void clear_idle_slots() noexcept nogil:
    memset(IDLE_SLOTS, 0, sizeof(IDLE_SLOTS))


call_in_forked_child(clear_idle_slots)  # a child has none of its parent's threads


cdef void* helper_main(void* address) noexcept nogil:
    cdef Team* team = <Team*>address
    cdef int64_t ticket
    while team:
        wait_for(&team.started, 1)
        ticket = atomic_fetch_add(&team.joined, 1)
        if ticket < CLOSED:
            run_task(team.task, team.job, Member(ticket + 1, team.size, team, 0))
            atomic_fetch_add(&team.finished, 1)
        leave(team)
        team = wait_for_work(&IDLE_SLOTS[ticket]) if ticket < CLOSED else NULL
    return NULL


cdef void run_team(Task task, void* job, Py_ssize_t size) noexcept nogil:
    """Run the task on up to `size` threads. A helper that starts after the leader has finished does nothing."""
    cdef Team* team = <Team*>calloc(1, sizeof(Team)) if size > 1 else NULL
    if not team:
        run_task(task, job, Member(0, 1, NULL, 0))
        return
    team.task = task
    team.job = job
    team.size = 1
    while team.size < size and (
        replace_if(&IDLE_SLOTS[team.size - 1], WAITING, <intptr_t>team) or start_thread(helper_main, team)
    ):
        team.size += 1
    atomic_fetch_add(&team.started, 1)
    run_task(task, job, Member(0, team.size, team, 0))
    wait_for(&team.finished, atomic_fetch_add(&team.joined, CLOSED))
    leave(team)
