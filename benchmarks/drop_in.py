"""Race mlpcore.sklearn against scikit-learn's own MLP: python -m benchmarks.drop_in [PATTERN ...]

Both get the same parameters, seed, rows and number of tries, of which the quickest counts.
scikit-learn gets the better of one thread and all of them.
Scores are accuracy or R² on rows that neither has seen. All data but Fashion-MNIST is generated.
"""

import argparse
import sys
import time
import warnings
from collections.abc import Callable
from fnmatch import fnmatch
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import sklearn
from scipy import sparse
from sklearn import neural_network
from sklearn.datasets import make_classification, make_friedman1
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits

import mlpcore.sklearn
from mlpcore import load_images

from .race.problems import IMAGE_SETS
from .timing import best_time, describe_machine, format_seconds, format_table

TEST_ROWS = 10_000
# Fixed counts, because a budget of time would give the slower library fewer tries.
REPEATS = 5  # of a fit
PASSES = 30  # through a list of short calls
Data = tuple[Any, np.ndarray]  # the last TEST_ROWS are for scoring


def classes(n_rows: int, n_columns: int, n_classes: int) -> Data:
    informative = max(6, n_columns // 3)
    X, y = make_classification(
        n_rows + TEST_ROWS, n_columns, n_informative=informative, n_classes=n_classes, random_state=0
    )
    return scale(X), y


def values(n_rows: int, n_columns: int) -> Data:
    X, y = make_friedman1(n_rows + TEST_ROWS, n_columns, noise=1, random_state=0)
    return scale(X), scale(y)


def words(n_rows: int, n_columns: int, per_row: int) -> Data:
    rng = np.random.default_rng(0)
    X = sparse.random(n_rows + TEST_ROWS, n_columns, per_row / n_columns, "csr", random_state=rng)
    return X, (X @ rng.normal(size=n_columns) > 0).astype(int)


def fashion() -> Data:
    parts = [
        load_images(IMAGE_SETS["fashion"] / f"{part}-images-idx3-ubyte.gz") for part in ("train", "t10k")
    ]
    images, labels = (np.concatenate(both) for both in zip(*parts, strict=True))
    return images.reshape(len(images), -1) / np.float32(255), labels


def estimators(y: np.ndarray, **parameters: Any) -> list[Any]:
    """Ours, and then theirs."""
    name = "MLPRegressor" if y.dtype.kind == "f" else "MLPClassifier"
    return [getattr(home, name)(random_state=0, **parameters) for home in (mlpcore.sklearn, neural_network)]


def best_thread_limit(theirs: Any, X: Any, y: np.ndarray) -> int | None:
    brief = sklearn.clone(theirs).set_params(max_iter=10 if theirs.solver == "lbfgs" else 1)

    def seconds(limit: int | None) -> float:
        with threadpool_limits(limit):
            return best_time(lambda: brief.fit(X[:10_000], y[:10_000]), repeats=2, budget=0.05)

    return min((1, None), key=seconds)


def race_fit(make: Callable[[], Data], **parameters: Any) -> list[str]:
    X, y = make()
    X, y, X_test, y_test = X[:-TEST_ROWS], y[:-TEST_ROWS], X[-TEST_ROWS:], y[-TEST_ROWS:]
    ours, theirs = estimators(y, **parameters)
    time.sleep(0.2)  # until the BLAS threads have stopped spinning
    our_time = best_time(lambda: ours.fit(X, y), repeats=REPEATS, budget=0)
    with threadpool_limits(best_thread_limit(theirs, X, y)):
        their_time = best_time(lambda: theirs.fit(X, y), repeats=REPEATS, budget=0)
    scores = (f"{model.score(X_test, y_test):.3f}" for model in (theirs, ours))
    return [*compare(their_time, our_time), f"{theirs.n_iter_} / {ours.n_iter_}", " / ".join(scores)]


def race_rows(make: Callable[[], Data], method: str, n_rows: int = 1, frame: bool = False) -> list[str]:
    """One call of a fitted estimator's method."""
    X, y = make()
    X = pd.DataFrame(X).add_prefix("x") if frame else X
    batches = [
        (X[first : first + n_rows], y[first : first + n_rows]) for first in range(max(1, 50 // n_rows))
    ]
    if method != "partial_fit":
        batches = [batch[:1] for batch in batches]
    calls = [getattr(model.fit(X[:500], y[:500]), method) for model in estimators(y, max_iter=5)]

    def seconds(call: Callable, limit: int | None) -> float:
        def one_pass() -> None:
            for batch in batches:
                call(*batch)

        with threadpool_limits(limit):
            return best_time(one_pass, repeats=PASSES, budget=0) / len(batches)

    time.sleep(0.2)
    our_time = seconds(calls[0], None)
    return [*compare(min(seconds(calls[1], limit) for limit in (1, None)), our_time), "", ""]


def compare(their_time: float, our_time: float) -> list[str]:
    return [format_seconds(their_time), format_seconds(our_time), f"{their_time / our_time:.1f}x"]


def fit(make: Callable[..., Data], *shape: int, **parameters: Any) -> Callable[[], list[str]]:
    return partial(race_fit, partial(make, *shape), **parameters)


def call(method: str, make: Callable[..., Data], *shape: int, **options: Any) -> Callable[[], list[str]]:
    return partial(race_rows, partial(make, *shape), method, **options)


RACES = {
    "fit, 1,000 x 10, 2 classes": fit(classes, 1000, 10, 2),
    "fit, 1,000 x 100, regression": fit(values, 1000, 100),
    "fit, 5,000 x 100, 10 classes": fit(classes, 5000, 100, 10),
    "fit, 10,000 x 30, 5 classes": fit(classes, 10_000, 30, 5),
    "fit, 50,000 x 8, regression": fit(values, 50_000, 8),
    "fit, 50,000 x 100, 2 classes": fit(classes, 50_000, 100, 2),
    "early stopping, 5,000 x 20, regression": fit(values, 5000, 20, early_stopping=True),
    "Fashion-MNIST, float32, max_iter=10": fit(fashion, max_iter=10),
    "L-BFGS, 200 x 10, regression": fit(values, 200, 10, solver="lbfgs"),
    "L-BFGS, 1,000 x 100, 5 classes": fit(classes, 1000, 100, 5, solver="lbfgs"),
    "L-BFGS, 10,000 x 30, 5 classes": fit(classes, 10_000, 30, 5, solver="lbfgs"),
    "L-BFGS, 100 x 1,000, 2 classes": fit(classes, 100, 1000, 2, solver="lbfgs"),
    "sparse, 10,000 x 1,000, 20 a row, max_iter=10": fit(words, 10_000, 1000, 20, max_iter=10),
    "sparse, 5,000 x 20,000, 100 a row, max_iter=3": fit(words, 5000, 20_000, 100, max_iter=3),
    "partial_fit, 1 x 20, 3 classes": call("partial_fit", classes, 0, 20, 3),
    "partial_fit, 1 x 100, regression": call("partial_fit", values, 0, 100),
    "partial_fit, 25 x 10,000 sparse": call("partial_fit", words, 0, 10_000, 20, n_rows=25),
    "predict, 1 x 20, 3 classes": call("predict", classes, 0, 20, 3),
    "predict, 1 x 100, regression": call("predict", values, 0, 100),
    "predict, 1 x 20 DataFrame": call("predict", values, 0, 20, frame=True),
    "predict, 1 x 1,000 sparse": call("predict", words, 0, 1000, 20),
    "predict_proba, 1 x 20, 2 classes": call("predict_proba", classes, 0, 20, 2),
    "predict, 10,000 x 100, 10 classes": call("predict", classes, 0, 100, 10, n_rows=10_000),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="races to run, such as 'predict*'")
    patterns = parser.parse_args().patterns
    warnings.simplefilter("ignore", ConvergenceWarning)
    rows = []
    for name, race in RACES.items():
        if not any(fnmatch(name, pattern) for pattern in patterns):
            continue
        if name.startswith("Fashion") and not IMAGE_SETS["fashion"].is_dir():
            print(f"{name}: skipped; install Debian's dataset-fashion-mnist", file=sys.stderr)
            continue
        rows.append([name, *race()])
        print(*rows[-1], sep="  ", file=sys.stderr)
    print(f"scikit-learn {sklearn.__version__} on {describe_machine()}\n")
    header = ["Call", "scikit-learn", "mlpcore", "Ratio", "Iterations, theirs / ours", "Score, theirs / ours"]
    print(format_table(header, rows))


if __name__ == "__main__":
    main()
