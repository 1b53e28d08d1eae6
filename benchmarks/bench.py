"""Time calculate, train and recall against the NumPy reference, on one thread: `make bench`."""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

from dataclasses import replace

from mlpcore import engine
from mlpcore.reference import Reference

from .race.contestants.with_mlpcore import build_network
from .race.problems import make_problem
from .race.verdict import outcome
from .race.workloads import TRAINING, Workload
from .timing import best_time, describe_machine, format_seconds, format_table, time_per_call

CLASSIC = replace(TRAINING[0], epochs=5)
# Generated inputs with no zeros to skip, so that the share of the peak is arithmetic really done.
DENSE = Workload("dense", (784, 128, 10), "relu", "softmax", "dense", "adam", 200, 4000, 10)
CLASSIC_TARGET, PEAK_TARGET = 30, 0.65
BAR_WIDTH = 50


def time_calls(workload: Workload) -> dict[str, tuple[float, float]]:
    """Seconds for mlpcore and for the reference, by call."""
    problem = make_problem(workload)
    X, y, epochs = problem.X, problem.y, workload.epochs
    net = build_network(workload, problem)
    reference, rows = Reference(net), list(X[:200])

    def calculate(x):
        net.populate(x)
        return net.calculate()

    return {
        "calculate": (time_per_call(calculate, rows), time_per_call(reference.calculate, rows)),
        "recall": (time_per_call(net.recall, rows), time_per_call(reference.recall, rows)),
        "train": (
            best_time(lambda: net.train(X, y, epochs=epochs, threads=1), budget=0.5) / workload.n_steps,
            best_time(lambda: reference.train(X, y, epochs=epochs)) / workload.n_steps,
        ),
    }


def main() -> None:
    peak = max(engine.fma_peak() for _ in range(3))
    print(f"One of {describe_machine()}, {engine.ISA}, FMA peak {peak:.0f} GFLOP/s. Training is per step.\n")
    classic, dense = time_calls(CLASSIC), time_calls(DENSE)
    rows, ratios = [], {}
    for name, times in [("classic 64-32-10", classic), ("784-128-10, batch 200", dense)]:
        for call, (ours, numpy) in times.items():
            ratios[f"{name}: {call}"] = numpy / ours
            rows.append([name, call, format_seconds(ours), format_seconds(numpy), f"{numpy / ours:.1f}x"])
    print(format_table(["Network", "Call", "mlpcore", "NumPy", "Ratio"], rows), end="\n\n")
    for label, ratio in ratios.items():
        bar = "█" * max(1, round(BAR_WIDTH * ratio / max(ratios.values())))
        print(f"{label:>32} {bar} {ratio:.1f}x")
    ratio, share = classic["train"][1] / classic["train"][0], DENSE.flops / dense["train"][0] / (peak * 1e9)
    print(
        f"\nClassic training: {ratio:.0f}x NumPy. Target {CLASSIC_TARGET}x:", outcome(ratio >= CLASSIC_TARGET)
    )
    print(
        f"784-128-10 training: {share:.0%} of the peak. Target {PEAK_TARGET:.0%}:",
        outcome(share >= PEAK_TARGET),
    )


if __name__ == "__main__":
    main()
