"""One contestant's process: time each problem that the race left in a folder.

Usage: python -m benchmarks.race.worker CONTESTANT THREADS FOLDER
"""

import gc
import pickle
import sys
from importlib import import_module
from pathlib import Path

import numpy as np

from ..timing import best_time, process_megabytes, time_per_call
from .contestants import CONTESTANTS, Contestant
from .problems import MARKED_ROWS
from .workloads import ONE_ROW, TRAIN, Workload

HOPELESS = 4  # training this many times slower than the fastest peer so far is timed only once


def measure(entry: Contestant, workload: Workload, X: np.ndarray, fastest: float) -> tuple[float, np.ndarray]:
    """Seconds for one step or row, and the answers for the marked rows."""
    if workload.task == TRAIN:
        give_up = HOPELESS * fastest * workload.n_steps
        seconds = best_time(entry.train, reset=entry.reset, give_up=give_up) / workload.n_steps
        return seconds, np.asarray(entry.predict(entry.rows(X[:MARKED_ROWS])))
    entry.reset()
    if workload.task == ONE_ROW:
        rows, predict = [entry.row(x) for x in X], entry.row_predictor()
        outputs = np.array([np.array(predict(row)) for row in rows])
        return time_per_call(predict, rows), outputs
    rows = entry.rows(X)
    outputs = np.array(entry.predict(rows))[:MARKED_ROWS]
    return best_time(lambda: entry.predict(rows), budget=0.08) / len(X), outputs


def main(name: str, threads: int, folder: Path) -> None:
    try:
        entrant = import_module(f"{__package__}.contestants.{CONTESTANTS[name]}").Entry
    except ImportError as error:
        sys.exit(f"missing: {error}")
    for stem, workload, fastest in pickle.loads((folder / "plan").read_bytes()):
        if not entrant.can_run(workload):
            continue
        gc.collect()
        Path("/proc/self/clear_refs").write_text("5")  # restarts the count of peak memory
        with (folder / f"{stem}.problem").open("rb") as file:
            problem = pickle.load(file)
        seconds, outputs = measure(entrant(workload, problem, threads), workload, problem.X, fastest)
        answer = (seconds, process_megabytes("VmHWM"), outputs)
        (folder / f"{stem}.answer").write_bytes(pickle.dumps(answer))
        del problem


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), Path(sys.argv[3]))
