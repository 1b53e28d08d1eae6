"""Run each contestant in a process of its own, on one core and on two, and keep the better time."""

import os
import pickle
import subprocess
import sys
import tempfile
import time
from itertools import chain
from pathlib import Path

from .contestants import OURS
from .problems import first_outputs, make_problem, mark
from .verdict import peer_times
from .workloads import TRAIN, Workload

THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
MAX_THREADS = 2
WORTH_REPEATING = 2.2  # times the fastest peer: more than losing a core for a whole round could explain
WORTH_COMPILING = 2  # compiling takes many seconds, and does not make up for being this many times slower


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


def run_race(workloads: list[Workload], contestants: list[str], record: dict) -> None:
    """Add to record["results"][workload.key][contestant], or say why not in "not_timed" or "missing"."""
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        ready = _lay_out(workloads, folder, record)
        for name in contestants:
            start = time.perf_counter()
            for threads in range(1, record["threads"] + 1):
                _run_contestant(name, threads, ready, folder, record)
            print(f"{name}: {time.perf_counter() - start:.0f} s", file=sys.stderr)


def _lay_out(workloads: list[Workload], folder: Path, record: dict) -> dict[int, Workload]:
    ready = {}
    for stem, workload in enumerate(workloads):
        record["results"].setdefault(workload.key, {})
        record["not_timed"].setdefault(workload.key, {})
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


def _plan(
    name: str, threads: int, ready: dict[int, Workload], record: dict
) -> list[tuple[int, Workload, float]]:
    """The workloads left to time, each with the fastest peer's time so far in that precision or float32."""
    plan = []
    for stem, workload in ready.items():
        entries, not_timed = record["results"][workload.key], record["not_timed"][workload.key]
        peers = peer_times(workload, record).values(), peer_times(workload.in_float32, record).values()
        fastest = min(chain(*peers), default=float("inf"))
        if name == "pytorch-compiled" and (
            "pytorch" in not_timed or entries.get("pytorch", {}).get("seconds", 0) > WORTH_COMPILING * fastest
        ):
            not_timed[name] = "not tried"
        earlier = entries.get(name, {}).get("by_threads", {}).get(str(threads))
        out_of_reach = earlier and name not in OURS and entries[name]["seconds"] > WORTH_REPEATING * fastest
        if name not in not_timed and not out_of_reach:
            plan.append((stem, workload, fastest))
    return plan


def _run_contestant(name: str, threads: int, ready: dict[int, Workload], folder: Path, record: dict) -> None:
    if name in record["missing"] or not (plan := _plan(name, threads, ready, record)):
        return
    (folder / "plan").write_bytes(pickle.dumps(plan))
    process = run_python(["-m", f"{__package__}.worker", name, str(threads), str(folder)], threads)
    print(process.stdout, end="", file=sys.stderr)
    if process.returncode:
        absent = process.stderr.startswith("missing")
        record["missing"][name] = (
            process.stderr.strip() if absent else f"failed with exit {process.returncode}"
        )
        print(f"{name}: {process.stderr.strip()}", file=sys.stderr)
    for path in folder.glob("*.answer"):
        answer, workload = pickle.loads(path.read_bytes()), ready[int(path.stem)]
        path.unlink()
        if isinstance(answer, str):
            record["not_timed"][workload.key][name] = answer
            continue
        seconds, megabytes, outputs = answer
        entries = record["results"][workload.key]
        entry = entries.setdefault(name, {"seconds": float("inf"), "by_threads": {}})
        entry["by_threads"][str(threads)] = min(seconds, entry["by_threads"].get(str(threads), seconds))
        if seconds < entry["seconds"]:
            problem = pickle.loads(path.with_suffix(".problem").read_bytes())
            score = mark(workload, problem, outputs)
            entry.update(seconds=seconds, threads=threads, megabytes=megabytes, mark=score)
