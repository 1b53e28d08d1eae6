"""One contestant's process: time each problem that the race left in a folder.

Usage: python -m benchmarks.race.worker CONTESTANT THREADS FOLDER
"""

import gc
import pickle
import signal
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

import numpy as np

from ..timing import best_time, format_seconds, process_megabytes, time_per_call
from .contestants import CONTESTANTS, OURS, Contestant, NotTimed
from .problems import MARKED_ROWS
from .workloads import FULL, ONE_ROW, TRAIN

HOPELESS = 4  # a run this many times slower than the fastest peer's so far is not repeated
LEAST_PATIENCE = 1.0  # seconds


@contextmanager
def time_limit(seconds: float, n_units: int) -> Iterator[None]:
    """Stop a run of `n_units` steps or rows that takes longer than `seconds`, and say how slow it was."""

    def stop(*_: object) -> None:
        raise NotTimed(f"over {format_seconds(seconds / n_units)}")

    signal.signal(signal.SIGALRM, stop)
    signal.setitimer(signal.ITIMER_REAL, seconds if seconds < float("inf") else 0)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def measure(entry: Contestant, fastest: float, may_stop: bool) -> tuple[float, np.ndarray]:
    """Seconds for one step or row, and the answers for the marked rows."""
    workload, X = entry.workload, entry.problem.X
    if workload.task == ONE_ROW:
        entry.reset()
        rows, predict = [entry.row(x) for x in X], entry.row_predictor()
        outputs = np.array([np.array(predict(row)) for row in rows])
        return time_per_call(predict, rows), outputs
    n_units = workload.n_steps if workload.task == TRAIN else len(X)
    hopeless = HOPELESS * fastest * n_units
    patience = max(hopeless, LEAST_PATIENCE) if may_stop else float("inf")
    if workload.task == TRAIN:
        train = time_limit(patience, n_units)(entry.train)
        seconds = best_time(train, reset=entry.reset, give_up=hopeless)
        return seconds / n_units, np.asarray(entry.predict(entry.rows(X[:MARKED_ROWS])))
    entry.reset()
    rows = entry.rows(X)
    with time_limit(patience, n_units):
        outputs = np.array(entry.predict(rows))[:MARKED_ROWS]
    # This outlasts OpenBLAS's threads, which keep a core busy for a while after a calibration's last product.
    return best_time(lambda: entry.predict(rows), budget=0.3) / n_units, outputs


def main(name: str, threads: int, folder: Path) -> None:
    try:
        entrant = import_module(f"{__package__}.contestants.{CONTESTANTS[name]}").Entry
    except ImportError as error:
        sys.exit(f"missing: {error}")
    for stem, workload, fastest in pickle.loads((folder / "plan").read_bytes()):
        if not entrant.can_run(workload):
            continue
        gc.collect()
        Path("/proc/self/clear_refs").write_text("5", encoding="ascii")  # restarts the count of peak memory
        with (folder / f"{stem}.problem").open("rb") as file:
            problem = pickle.load(file)
        # A peer that emulates a precision which the processor lacks can be a hundred times slower.
        may_stop = workload.precision != FULL and name not in OURS
        try:
            seconds, outputs = measure(entrant(workload, problem, threads), fastest, may_stop)
            answer = (seconds, process_megabytes("VmHWM"), outputs)
        except NotTimed as reason:
            answer = str(reason)
        except Exception:
            print(f"{name} failed on {workload.key}\n{traceback.format_exc(-3)}")
            answer = "failed"
        (folder / f"{stem}.answer").write_bytes(pickle.dumps(answer))
        del problem


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), Path(sys.argv[3]))
