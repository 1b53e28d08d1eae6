"""Train 784-128-10 with the Windows wheel under Wine, and on Linux, in turns. Run `make windows` first."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np

from mlpcore import MLP, Adam, engine

from .timing import best_time, describe_machine, format_seconds, format_table

TOP = Path(__file__).resolve().parents[1]
THREADS, ROUNDS, TARGET = (1, 2), 3, 0.85
ROWS, BATCH, EPOCHS = (
    4000,
    200,
    25,
)  # many slices, so that the cost of starting threads counts


def time_steps() -> list[float]:
    """Seconds for a step, for each number of threads. The inputs are generated, and have no zeros to skip."""
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((ROWS, 784), np.float32), rng.integers(10, size=ROWS)

    def train(threads: int) -> None:
        net = MLP([784, 128, 10], output="softmax", optimizer=Adam(), batch_size=BATCH, seed=0)
        net.train(X, y, epochs=EPOCHS, threads=threads, progress=False)

    return [best_time(lambda n=n: train(n)) / (EPOCHS * ROWS / BATCH) for n in THREADS]


def time_in(*python: str | Path) -> list[float]:
    # The checkout comes last on the path, so that Wine's Python takes the wheel.
    script = (
        "import sys; sys.path.append(sys.path.pop(0)); import benchmarks.wine as w; print(w.time_steps())"
    )
    output = subprocess.run([*python, "-c", script], cwd=TOP, stdout=subprocess.PIPE, check=True).stdout
    return json.loads(output)


def main() -> None:
    rounds = [
        (time_in(sys.executable), time_in("bash", TOP / ".ci/wine/python", "-E")) for _ in range(ROUNDS)
    ]
    rows = [
        [str(threads), format_seconds(linux), format_seconds(wine), f"{linux / wine:.0%}"]
        for threads, linux, wine in zip(THREADS, *np.min(rounds, axis=0).tolist(), strict=True)
    ]
    print(f"{describe_machine()}, {engine.ISA}. One step of {BATCH} rows. The target is {TARGET:.0%}.\n")
    print(format_table(["Threads", "Linux", "Wine", "Speed"], rows))


if __name__ == "__main__":
    main()
