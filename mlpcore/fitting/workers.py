"""Train members side by side, under one progress bar, and stop them all on Ctrl-C."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import suppress
from threading import Event
from typing import NamedTuple

import numpy as np

from mlpcore.fitting.kinds import Kind
from mlpcore.fitting.members import Member
from mlpcore.fitting.options import Options
from mlpcore.fitting.problem import Problem
from mlpcore.model.ensemble import member_sums
from mlpcore.network.mlp import MLP
from mlpcore.network.training.monitor import DivergenceError

_POLL = 0.1  # seconds between updates of the bar


class Job(NamedTuple):
    kind: Kind
    fold: int
    held: np.ndarray  # marks the rows that it leaves out, and then answers


class Result(NamedTuple):
    network: MLP
    sums: np.ndarray  # for the held rows, (rows, outputs)


class _StoppedError(Exception):
    """Raised inside a worker, which cannot receive Ctrl-C itself."""


class Workers:
    """A member's result depends on its job alone, never on the threads or the order."""

    def __init__(
        self, problem: Problem, options: Options, cores: int, report: Callable[[float], None]
    ) -> None:
        """`report` is given the number of members trained so far."""
        self._problem, self._options, self._cores, self._report = problem, options, cores, report
        self._stop = Event()
        self._shares: dict[tuple[Kind, int], float] = {}
        self.results: dict[tuple[Kind, int], Result] = {}
        self.unfinished: list[Member] = []

    def run(self, jobs: Sequence[Job]) -> None:
        """Add these jobs' results to `results`."""
        jobs = sorted(jobs, key=lambda job: -job.kind.epochs * sum(job.kind.hidden))  # the longest first
        self._shares |= {job[:2]: 0.0 for job in jobs}
        threads = max(1, self._cores // max(len(jobs), 1))
        with ThreadPoolExecutor(self._cores) as pool:
            try:
                waiting = {pool.submit(self._train, job, threads) for job in jobs}
                while waiting:
                    done, waiting = wait(waiting, _POLL, FIRST_EXCEPTION)
                    for future in done:
                        future.result()
                    self._report(sum(self._shares.values()))
            except BaseException:
                self._stop.set()
                pool.shutdown(cancel_futures=True)
                raise

    def _train(self, job: Job, threads: int) -> None:
        problem, rows = self._problem, np.flatnonzero(~job.held)
        member = Member(problem, job.kind, rows, self._options, self._seed(job))

        def on_progress(epochs_done: float) -> None:
            self._shares[job[:2]] = epochs_done / member.epochs
            if self._stop.is_set():
                raise _StoppedError

        try:
            with suppress(DivergenceError):  # it keeps its earlier weights, and its answers decide its worth
                member.network.train(
                    member.inputs(rows),
                    problem.y[rows],
                    epochs=member.epochs,
                    sample_weight=problem.weights_of(rows),
                    threads=threads,
                    progress=on_progress,
                )
        except _StoppedError:
            self.unfinished.append(member)
            return
        network = member.finish()
        held = problem.inputs.rows(problem.values, np.flatnonzero(job.held))
        self.results[job[:2]] = Result(network, member_sums(network, held, threads))

    def _seed(self, job: Job) -> int:
        entropy = [self._options.seed, job.fold, *job.kind.name.encode()]
        return int(np.random.SeedSequence(entropy).generate_state(1)[0])
