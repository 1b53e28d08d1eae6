"""Run each contestant in a process of its own, on one core and on two, and keep the better time."""

import os
import pickle
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from .problems import first_outputs, make_problem, mark
from .workloads import TRAIN, Workload

THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
MAX_THREADS = 2


def race_cores() -> list[int]:
    return sorted(os.sched_getaffinity(0))[:MAX_THREADS]


def run_python(arguments: list[str], threads: int) -> subprocess.CompletedProcess:
    """Run a new interpreter on `threads` cores. Only affinity holds JAX to that number."""
    cores = race_cores()[-threads:]
    # Forcing OpenBLAS onto another processor's kernels would slow the peers.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")}
    return subprocess.run(
        [sys.executable, *arguments],
        env=environment | dict.fromkeys(THREAD_VARIABLES, str(threads)),
        preexec_fn=lambda: os.sched_setaffinity(0, cores),
        capture_output=True,
        text=True,
    )


def peer_times(entries: dict) -> dict[str, float]:
    return {name: entry["seconds"] for name, entry in entries.items() if name != "mlpcore"}


def run_race(workloads: list[Workload], contestants: list[str], record: dict) -> None:
    """Add to record["results"][workload.key][contestant], and name what is absent in record["missing"]."""
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        ready = _lay_out(workloads, folder, record)
        for name in contestants:
            start = time.perf_counter()
            for threads in range(1, len(race_cores()) + 1):
                _run_contestant(name, threads, ready, folder, record)
            print(f"{name}: {time.perf_counter() - start:.0f} s", file=sys.stderr)


def _lay_out(workloads: list[Workload], folder: Path, record: dict) -> dict[int, Workload]:
    ready = {}
    for stem, workload in enumerate(workloads):
        record["results"].setdefault(workload.key, {})
        try:
            problem = make_problem(workload)
        except FileNotFoundError as error:
            record["missing"][workload.data] = f"missing: {error.filename}"
            continue
        if workload.task == TRAIN:
            record["first_loss"][workload.key] = mark(workload, problem, first_outputs(workload, problem))
        (folder / f"{stem}.problem").write_bytes(pickle.dumps(problem, protocol=5))  # loads with no copy
        ready[stem] = workload
    return ready


def _run_contestant(name: str, threads: int, ready: dict[int, Workload], folder: Path, record: dict) -> None:
    results = record["results"]
    plan = [
        (stem, workload, min(peer_times(results[workload.key]).values(), default=float("inf")))
        for stem, workload in ready.items()
    ]
    (folder / "plan").write_bytes(pickle.dumps(plan))
    process = run_python(["-m", f"{__package__}.worker", name, str(threads), str(folder)], threads)
    if process.returncode:
        absent = process.stderr.startswith("missing")
        record["missing"][name] = (
            process.stderr.strip() if absent else f"failed with exit {process.returncode}"
        )
        print(f"{name}: {process.stderr.strip()}", file=sys.stderr)
    for path in folder.glob("*.answer"):
        seconds, megabytes, outputs = pickle.loads(path.read_bytes())
        path.unlink()
        workload = ready[int(path.stem)]
        entry = results[workload.key].setdefault(name, {"seconds": float("inf"), "by_threads": {}})
        entry["by_threads"][str(threads)] = seconds
        if seconds < entry["seconds"]:
            problem = pickle.loads(path.with_suffix(".problem").read_bytes())
            score = mark(workload, problem, outputs)
            entry.update(seconds=seconds, threads=threads, megabytes=megabytes, mark=score)
