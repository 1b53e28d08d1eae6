"""How many threads to use. The count never changes a result, so it can be chosen by timing."""

from __future__ import annotations

import math
import os
from contextlib import suppress
from functools import cache

from mlpcore.base.checks import check_int

LONGEST_SLICE = 0.03  # seconds in the engine between looks at Ctrl-C
_SHORTEST_SLICE = 0.001
# What a team may lose in its first slices. Waking a core was measured at 1.2 ms on Linux, and 2.7 under Wine.
_START_SECONDS, _START_SLICES = 0.004, 2
_SHORTEST_REST, _LONGEST_REST = 0.008, 0.5  # seconds
_BEST_RATE = 12e9  # vector operations a second: a guess at one thread's speed that errs on the high side
_WORK_PER_THREAD = 40_000  # vector operations in a step
_WORK_TO_START = 6e5  # vector operations that repay starting a thread


def _read(*path: str) -> str:
    with suppress(OSError), open(os.path.join(*path)) as file:
        return file.read()
    return ""


@cache
def _quota(root: str = "/sys/fs/cgroup", membership: str = "/proc/self/cgroup") -> float:
    """The cores' worth of time that this process's control groups, version 1 or 2, allow."""
    cores = math.inf
    for line in _read(membership).splitlines():
        _, controllers, group = line.split(":", 2)
        parts = group.split("/")
        for depth in range(len(parts) + 1) if not controllers or "cpu" in controllers.split(",") else ():
            folder = os.path.join(root, controllers, *parts[:depth])
            names = ("cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
            limit = " ".join(_read(folder, name) for name in names).split()
            if len(limit) == 2 and limit[0].isdigit():
                cores = min(cores, int(limit[0]) / int(limit[1]))
    return cores


def _usable_cores() -> int:
    return max(1, int(min(os.process_cpu_count() or 1, _quota())))


def available_cores() -> int:
    """The most threads used by default: CPU affinity, cgroup quotas and OMP_NUM_THREADS all count."""
    wanted = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    return min(_usable_cores(), int(wanted)) if wanted.isdecimal() and int(wanted) else _usable_cores()


def most_threads(threads: int | None, work: float) -> int:
    """The limit for a job of `work` vector operations. `threads` is the caller's own limit."""
    if threads is not None:
        threads = check_int("threads", threads, 1)
    if work < _WORK_TO_START:
        return 1
    cores = available_cores() if threads is None else min(threads, _usable_cores())
    return int(min(cores, 1 + work / _WORK_TO_START))


class Pacer:
    """Chooses, slice by slice, between a team of threads and one thread, by timing both.

    A team waits for its slowest member, so it loses where a core is busy or the cores are far apart.
    """

    def __init__(self, most: int, step_work: float) -> None:
        self.team = min(most, max(2, int(step_work / _WORK_PER_THREAD)))
        self.threads = self.team
        self.seconds = 4 * _SHORTEST_SLICE if self.team > 1 else LONGEST_SLICE
        self._cost = {1: step_work / _BEST_RATE}  # seconds a step, when last tried
        self._rest = dict.fromkeys((1, self.team), _SHORTEST_REST)  # before each count is tried again
        self._until_trial = _LONGEST_REST / 9  # of the other count
        self._spell_seconds, self._spell_steps, self._spell_slices = 0.0, 0, 0  # since the last change

    def record(self, seconds: float, steps: int) -> None:
        """Take note of a slice, and set `threads` and `seconds` for the next."""
        if self.team == 1:
            return
        other = 1 if self.threads > 1 else self.team
        cost = self._cost[self.threads] = seconds / steps
        self._spell_seconds += seconds
        self._spell_steps += steps
        self._spell_slices += 1
        self._until_trial -= seconds
        starting = self.threads > 1 and self._spell_slices <= _START_SLICES
        if starting and cost > self._cost[1] and self._lost_to(1) < _START_SECONDS:
            self.seconds = _SHORTEST_SLICE
            return
        # A team never loses much on steps as long as a slice, and a trial of one thread would be costly.
        trial_due = self._until_trial < 0 and (self.threads == 1 or cost < LONGEST_SLICE)
        if cost > self._cost[other] or trial_due:
            self._change_to(other)
        else:
            self.seconds = min(2 * self.seconds, LONGEST_SLICE, max(self._until_trial, _SHORTEST_SLICE))

    def _lost_to(self, other: int) -> float:
        """How much longer this spell has taken than the other count would have."""
        return self._spell_seconds - self._spell_steps * self._cost[other]

    def _change_to(self, other: int) -> None:
        """Back off: wait three times as long before retrying a thread count that was slower."""
        lost = self._lost_to(other)
        rest = min(3 * self._rest[self.threads], _LONGEST_REST) if lost > 0 else _SHORTEST_REST
        self._rest[self.threads] = rest
        self._until_trial = max(rest, 15 * lost)
        self._spell_seconds, self._spell_steps, self._spell_slices = 0.0, 0, 0
        self.threads, self.seconds = other, _SHORTEST_SLICE
