"""What the benchmarks share: the stopwatch, the machine's description and text tables."""

import compileall
import os
import platform
import re
import time
from collections.abc import Callable, Sequence
from pathlib import Path


def compile_bytecode() -> None:
    """As `pip install` does. A checkout under PYTHONDONTWRITEBYTECODE would be compiled at every start."""
    compileall.compile_dir(Path(__file__).parents[1] / "mlpcore", quiet=1)


def best_time(
    run: Callable[[], object],
    *,
    reset: Callable[[], object] = lambda: None,
    repeats: int = 3,
    budget: float = 0.25,
    give_up: float = float("inf"),
) -> float:
    """Seconds for the quickest `run()`, with an untimed `reset()` before each.

    It runs `repeats` times, and on until `budget` seconds have gone by.
    A first run slower than `give_up` is not repeated.
    """
    times: list[float] = []
    deadline = time.perf_counter() + budget
    while len(times) < repeats or time.perf_counter() < deadline:
        reset()
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
        if times[0] > give_up:
            break
    return min(times)


def time_per_call(call: Callable, arguments: Sequence, budget: float = 0.04) -> float:
    """Seconds for one `call(argument)`, averaged over the quickest pass through `arguments`."""

    def one_pass() -> None:
        for argument in arguments:
            call(argument)

    return best_time(one_pass, budget=budget) / len(arguments)


def process_megabytes(field: str) -> float:
    """A memory figure of this process from Linux: VmHWM (peak resident), RssAnon, ..."""
    status = Path("/proc/self/status").read_text()
    return int(re.findall(rf"{field}:\s*(\d+)", status)[0]) * 1024 / 1e6


def describe_machine() -> str:
    """The cores that this process may use and the processor's name."""
    names = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{len(os.sched_getaffinity(0))} cores of {names[0] if names else platform.machine()}"


def format_seconds(seconds: float) -> str:
    """Three digits and a unit: 570 ns, 3.10 µs, 1.25 s."""
    units = [("s", 1.0), ("ms", 1e-3), ("µs", 1e-6)]
    unit, size = next((pair for pair in units if seconds >= pair[1]), ("ns", 1e-9))
    value = seconds / size
    return f"{value:.{(value < 100) + (value < 10)}f} {unit}"


def format_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """A Markdown table, padded so that it also reads well in a terminal."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = [header, ["-" * width for width in widths], *rows]
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths, strict=True)) + " |" for line in lines)


def timed(call: Callable, *arguments: object, **options: object) -> tuple:
    """The call's result, and its seconds."""
    start = time.perf_counter()
    return call(*arguments, **options), time.perf_counter() - start
