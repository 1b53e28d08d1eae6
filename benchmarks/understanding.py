"""Intervals' coverage on the suite's regression tables, and the accuracy and speed of explanations.

Run `python -m benchmarks.understanding`. MLPCORE_TEST_DATA names the folder that holds the suite.
"""

import argparse
import os
import time
import warnings
from itertools import islice
from unittest import mock

import numpy as np
import pandas as pd

from mlpcore import fit
from mlpcore.fitting import cross_validation

from .tables import suite

COVERAGE = 0.9
RANKING = ["strong", "town", "note", "weak", "noise"]


def generate(n_rows: int) -> pd.DataFrame:
    """Columns that matter in the order of RANKING, and 15 more that do not."""
    rng = np.random.default_rng(0)
    names = ["noise", "weak", "strong", *(f"other {i}" for i in range(15))]
    frame = pd.DataFrame(rng.normal(size=(n_rows, len(names))), columns=names)
    towns, praised = rng.integers(30, size=n_rows), rng.random(n_rows) < 0.5
    frame["town"] = [f"town {chr(97 + town % 26) * (1 + town // 26)}" for town in towns]
    words = ["".join(rng.choice(list("abcdefghij"), 5)) for _ in range(200)]
    frame["note"] = [" ".join([*rng.choice(words, 8), "lovely" if own else "dreary"]) for own in praised]
    signal = 4 * frame.strong + 2.5 * (-1.0) ** towns + 3 * praised + 0.7 * frame.weak
    return frame.assign(y=signal + rng.normal(0, 0.5, n_rows))


def explanations() -> None:
    frame = generate(6000)
    training, rows = frame[1000:], frame[:1000]
    measure, spent = cross_validation.measure, []

    def timed(*arguments: object) -> None:
        start = time.process_time()
        measure(*arguments)
        spent.append(time.process_time() - start)

    with mock.patch.object(cross_validation, "measure", timed):
        start = time.process_time()
        model = fit(training, "y", progress=False)
        print(f"Importance and intervals: {spent[0] / (time.process_time() - start):.1%} of fit's CPU time")
    start, clock = time.process_time(), time.perf_counter()
    effects = model.explain(rows)
    cpu, clock = time.process_time() - start, time.perf_counter() - clock
    print(f"Explaining 1,000 rows with {len(model.networks)} networks: {clock:.2f} s ({cpu:.2f} s of CPU)")
    gap = np.abs(effects.sum(axis=1) + model.baseline() - model.predict(rows)).max() / frame.y.std()
    print(f"Largest gap between a row's sum and its answer: {gap:.5%} of the target's spread")
    sizes = dict(zip(model.columns, np.abs(effects).mean(axis=0), strict=True))
    for name, worth in (("explanations", sizes), ("importance", model.importance)):
        ranked = sorted(worth, key=worth.get, reverse=True)[:4]
        print(f"Ranked by {name}: {', '.join(ranked)} ({'right' if ranked == RANKING[:4] else 'WRONG'})")


def coverage(effort: str, most_splits: int) -> None:
    shares = []
    for task in (task for task in suite.tasks() if task.kind == "regression"):
        covered, widths = [], []
        for training, test in islice(suite.splits(task), most_splits):
            model = fit(
                training,
                task.target,
                task="regression",
                categorical=task.categorical,
                effort=effort,
                progress=False,
            )
            low, high = model.predict_interval(test, COVERAGE).T
            covered += test[task.target].between(low, high).tolist()
            widths += (high - low).tolist()
        shares.append(np.mean(covered))
        narrow, wide = np.quantile(widths, [0.1, 0.9])
        print(f"{task.name:32} {shares[-1]:.1%} covered, mostly {narrow:.3g} to {wide:.3g} wide", flush=True)
    print(f"{COVERAGE:.0%} intervals cover {np.mean(shares):.1%} of test rows, over {len(shares)} tables")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--effort", default="default", help="for the suite's tables")
    parser.add_argument("--splits", type=int, default=3, help="the most for each table")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    explanations()
    if "MLPCORE_TEST_DATA" in os.environ:
        coverage(arguments.effort, arguments.splits)
    else:
        print("Coverage was not measured: set MLPCORE_TEST_DATA")


if __name__ == "__main__":
    main()
