"""Check that mlpcore keeps its speed on long, wide, large and crowded runs, on generated data.

Usage: python -m benchmarks.scaling [CHECK ...]
"""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from mlpcore import MLP, SGD, Adam, Rows, engine

from .race.verdict import outcome
from .race.workloads import Workload
from .timing import best_time, describe_machine, format_seconds, format_table, process_megabytes

Findings = Iterator[tuple[str, str, str, bool]]  # case, what was measured, the target, whether it was met

# Sizes and batch size, from too small for a second thread to plenty for it.
LADDER = [
    ((64, 32, 10), 1),
    ((32, 64, 64, 1), 32),
    ((32, 64, 64, 1), 200),
    ((25, 1000, 100, 10), 1),
    ((784, 128, 10), 32),
    ((784, 512, 512, 10), 256),
]


def generate(sizes: tuple[int, ...], n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_rows, sizes[0]), dtype=np.float32)
    return X, np.tanh(X[:, rng.integers(sizes[0], size=sizes[-1])]).copy()


def flops_per_row(sizes: tuple[int, ...]) -> int:
    return Workload("", sizes, "tanh", "linear", "dense").flops


def label(sizes: tuple[int, ...], batch_size: int) -> str:
    return f"{'-'.join(map(str, sizes))}, batch {batch_size}"


def trainer(sizes: tuple[int, ...], batch_size: int, n_rows: int | None = None) -> tuple[Callable, int]:
    """A function that trains for one epoch, by default of some 30 ms, and the rows in that epoch."""
    steps = np.clip(3e9 / flops_per_row(sizes) / (batch_size + 10), 4, 20_000)
    n_rows = n_rows or int(steps) * batch_size
    net = MLP(sizes, activation="tanh", batch_size=batch_size, seed=0)  # tanh leaves no zeros to skip
    return partial(net.train, *generate(sizes, n_rows), epochs=1), n_rows


def gflops(sizes: tuple[int, ...], batch_size: int, n_rows: int | None = None, **options) -> float:
    train, n_rows = trainer(sizes, batch_size, n_rows)
    return flops_per_row(sizes) * n_rows / best_time(partial(train, **options), repeats=2, budget=0.1) / 1e9


def decay() -> Findings:
    """Half of the inputs go blank, so their weights' optimizer state decays towards denormals."""
    X, y = generate((128, 64, 10), 4096)
    for optimizer in (SGD(0.001, momentum=0.9), Adam(beta2=0.99)):
        for batch_size in (1, 32):
            net = MLP([128, 64, 10], optimizer=optimizer, batch_size=batch_size, seed=0)
            train = partial(net.train, y=y, threads=1)
            early = best_time(partial(train, X, epochs=1), repeats=5, budget=0)
            half_blank = X * (np.arange(128) % 2).astype(np.float32)
            late = max(
                best_time(partial(train, half_blank, epochs=1), repeats=5, budget=0) for _ in range(30)
            )
            case = f"{type(optimizer).__name__}, batch {batch_size}, slowest stretch of 150 epochs"
            yield case, f"{late / early:.2f}x the first's time", "1.2x", late < 1.2 * early


def widths() -> Findings:
    """One past a power of two may cost one more vector of columns, and no more than that."""
    for batch_size in (1, 64):
        for power in (16, 32, 64, 128, 256, 512, 1024):
            below, at, above = (
                gflops((64, n, n, 10), batch_size, threads=1) for n in (power - 1, power, power + 1)
            )
            case = f"64-n-n-10, batch {batch_size}, n = {power - 1}, {power}, {power + 1}"
            smooth = at > 0.85 * max(below, above) and above > 0.85 * at * power / (power + 16)
            yield case, f"{below:.0f}, {at:.0f}, {above:.0f} GFLOP/s", "no cliff", smooth


def large() -> Findings:
    narrow, wide = gflops((512, 512, 512, 10), 256, 20_480), gflops((4096, 4096, 4096, 10), 256, 2560)
    yield "layers 512 and 4096 wide", f"{narrow:.0f}, {wide:.0f} GFLOP/s", "80%", wide > 0.8 * narrow
    sizes = (32, 64, 64, 1)
    few, many = gflops(sizes, 200, 20_000), gflops(sizes, 200, 1_000_000)
    yield "training on 20,000 and 1,000,000 rows", f"{few:.0f}, {many:.0f} GFLOP/s", "80%", many > 0.8 * few
    net, X = MLP(sizes, seed=0), generate(sizes, 1_000_000)[0]
    few, many = (best_time(partial(net.predict, X[:n])) / n for n in (20_000, 1_000_000))
    measured = f"{format_seconds(few)}, {format_seconds(many)} a row"
    yield "predicting 20,000 and 1,000,000 rows", measured, "80%", few > 0.8 * many


def _default_against_one_thread(limit: float, calls: int) -> Findings:
    """Each timing spans `calls` calls, so that a lucky moment does not decide it."""

    def compare(case: str, run: Callable) -> tuple[str, str, str, bool]:
        one, default = (
            best_time(lambda n=n: [run(threads=n) for _ in range(calls)], budget=0.15) for n in (1, None)
        )
        return case, f"{default / one:.2f}x one thread's time", f"{limit}x", default <= limit * one

    for sizes, batch_size in LADDER:
        yield compare(f"training {label(sizes, batch_size)}", trainer(sizes, batch_size)[0])
    sizes = (784, 128, 10)
    net, X = MLP(sizes, seed=0), generate(sizes, 10_000)[0]
    for n_rows in (10, 100, 1000, 10_000):
        yield compare(f"predicting {n_rows} rows, 784-128-10", partial(net.predict, X[:n_rows]))


def threads() -> Findings:
    yield from _default_against_one_thread(1.1, calls=1)


def busy() -> Findings:
    """Beside a process that keeps one core busy."""
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as spinner:
        try:
            yield from _default_against_one_thread(1.5, calls=4)
        finally:
            spinner.kill()


def idle() -> Findings:
    trainer(*LADDER[-1])[0](threads=2)
    start = time.process_time()
    time.sleep(1)
    used = time.process_time() - start
    yield "the second after training on two threads", f"{format_seconds(used)} of CPU", "10 ms", used < 0.01


def memory() -> Findings:
    """One epoch over a 4 GB file. Its pages belong to the system's cache, so they are not counted."""
    n_rows, block = 5_120_000, np.random.default_rng(0).integers(256, size=(5120, 784), dtype=np.uint8)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows")
        with path.open("wb") as file:
            for _ in range(n_rows // len(block)):
                block.tofile(file)
        X, y = np.memmap(path, np.uint8, "r", shape=(n_rows, 784)), np.resize(block[:, 0] // 26, n_rows)
        net = MLP([784, 32, 10], output="softmax", batch_size=256, seed=0)
        before, start = process_megabytes("RssAnon"), time.perf_counter()
        tracemalloc.start()
        training, samples = (
            threading.Thread(target=net.train, args=(Rows(X, scale=1 / 255), y), kwargs={"epochs": 1}),
            [],
        )
        training.start()
        while training.is_alive():  # tracemalloc misses what C allocates
            samples.append(process_megabytes("RssAnon") - before)
            training.join(0.02)
        peak = max(*samples, tracemalloc.get_traced_memory()[1] / 1e6)
        tracemalloc.stop()
    measured = f"{peak:.0f} MB allocated, {format_seconds(time.perf_counter() - start)}"
    yield "4 GB of memory-mapped uint8", measured, "200 MB", peak < 200 and len(net.history.loss) == 1


def interrupt() -> Findings:
    def press_ctrl_c(delay: float, train: Callable) -> float:
        threading.Timer(delay, os.kill, (os.getpid(), signal.SIGINT)).start()
        pressed = time.perf_counter() + delay
        try:
            train(epochs=10**9)
        except KeyboardInterrupt:
            return time.perf_counter() - pressed
        raise RuntimeError("training ended by itself")

    signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs start with it ignored
    for sizes, batch_size, n_rows in [(*LADDER[0], 500_000), (*LADDER[-1], 20_000), ((2048,) * 4, 512, 4096)]:
        train = trainer(sizes, batch_size, n_rows)[0]
        worst = max(press_ctrl_c(delay, train) for delay in (0.11, 0.23, 0.37, 0.49))
        yield f"Ctrl-C, {label(sizes, batch_size)}, worst of 4", format_seconds(worst), "200 ms", worst < 0.2


CHECKS = {check.__name__: check for check in (decay, widths, large, threads, busy, idle, memory, interrupt)}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scaling", description=__doc__)
    parser.add_argument("checks", nargs="*", metavar="CHECK", help=f"default: {', '.join(CHECKS)}")
    names = parser.parse_args().checks or list(CHECKS)
    if unknown := set(names) - set(CHECKS):
        parser.error(f"no check is named {', '.join(unknown)}")
    print(f"{describe_machine()}, {engine.ISA}.\n")
    rows = [[name, *texts, outcome(met)] for name in names for *texts, met in CHECKS[name]()]
    print(format_table(["Check", "Case", "Measured", "Target", "Result"], rows))


if __name__ == "__main__":
    main()
