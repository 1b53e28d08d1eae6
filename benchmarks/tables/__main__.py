"""Tables with the defaults, against scikit-learn; then how time and memory grow with the rows.

    MLPCORE_TEST_DATA=FOLDER python -m benchmarks.tables [quality] [scale]

`quality` holds out every fifth row. mlpcore's time includes reading the file; the peers' does not.
"""

import argparse
import gzip
import os
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

import mlpcore

from ..timing import describe_machine, format_seconds, format_table, process_megabytes

# file, target, task, metric, how pandas reads it
TABLES = [
    ("housing.csv", "median_house_value", None, "r2", {}),
    ("letter-recognition.data", 1, None, "accuracy", {"header": None, "names": range(1, 18)}),
    ("winequality-white.csv", "quality", "regression", "r2", {"sep": ";"}),
    ("ad-clicks.csv.gz", "is_attributed", None, "roc_auc", {"usecols": [0, 1, 2, 3, 4, 6]}),
]


def timed(call, *arguments, **options):
    start = time.perf_counter()
    return call(*arguments, **options), time.perf_counter() - start


def split_file(path: Path, has_header: bool, folder: Path) -> tuple[Path, Path]:
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt") as stream:
        lines = stream.read().splitlines()
    header, rows = lines[:has_header], lines[has_header:]
    for name, held in (("train.csv", False), ("test.csv", True)):
        own = [row for index, row in enumerate(rows) if (index % 5 == 4) == held]
        (folder / name).write_text("\n".join(header + own) + "\n")
    return folder / "train.csv", folder / "test.csv"


def peers(train: pd.DataFrame, test: pd.DataFrame, target, metric: str) -> list[str]:
    from sklearn import compose, ensemble, impute, metrics, neural_network, pipeline, preprocessing

    if metric == "r2":
        network = compose.TransformedTargetRegressor(
            neural_network.MLPRegressor(random_state=0), transformer=preprocessing.StandardScaler()
        )
        trees = ensemble.HistGradientBoostingRegressor(random_state=0)
    else:
        network = neural_network.MLPClassifier(random_state=0)
        trees = ensemble.HistGradientBoostingClassifier(random_state=0)
    network = pipeline.make_pipeline(impute.SimpleImputer(), preprocessing.StandardScaler(), network)
    X = pd.get_dummies(train.drop(columns=target)).rename(columns=str)
    X_test = pd.get_dummies(test.drop(columns=target)).rename(columns=str).reindex_like(X[: len(test)])
    cells = []
    for model in (network, trees):
        _, seconds = timed(model.fit, X, train[target])
        score = metrics.get_scorer(metric)(model, X_test.fillna(0), test[target])
        cells.append(f"{score:.3f} in {format_seconds(seconds)}")
    return cells


def quality(folder: Path, seeds: int) -> None:
    rows = []
    for name, target, task, metric, reading in TABLES:
        path = Path(os.environ["MLPCORE_TEST_DATA"]) / "tables" / name
        train, test = split_file(path, "header" not in reading, folder)
        runs = [timed(mlpcore.fit, train, target, task=task, seed=seed) for seed in range(seeds)]
        scores = [model.evaluate(test)[metric] for model, _ in runs]
        ours = f"{scores[0]:.3f} in {format_seconds(median(seconds for _, seconds in runs))}"
        others = peers(pd.read_csv(train, **reading), pd.read_csv(test, **reading), target, metric)
        rows.append([f"{name}, {metric}", ours, f"{min(scores):.3f} to {max(scores):.3f}", *others])
    print(format_table(["Table", "mlpcore", f"{seeds} seeds", "scikit-learn MLP", "Gradient boosting"], rows))


def generate(path: Path, n_rows: int) -> None:
    """Thirty columns: 20 of numbers, 5 of integer codes, 4 of categories, and the target."""
    random = np.random.default_rng(0)
    table = {f"x{index}": random.normal(size=n_rows) for index in range(20)}
    table |= {f"code{index}": random.integers(200, size=n_rows) for index in range(5)}
    table |= {f"kind{index}": random.choice(list("abcdefghijklmnop"), n_rows) for index in range(4)}
    signal = table["x0"] * table["x1"] + np.sin(2 * table["x2"]) + (table["code0"] % 7 == 0)
    table["y"] = signal + (table["kind0"] == "c") + 0.3 * random.normal(size=n_rows)
    pyarrow.csv.write_csv(pa.table(table), path)


def train_and_predict(path: Path) -> list[str]:
    model, training = timed(mlpcore.fit, path, "y")
    _, predicting = timed(model.predict, path)
    figures = f"{process_megabytes('VmHWM'):,.0f} MB", f"{model.held_out.metrics['r2']:.3f}"
    return [format_seconds(training), format_seconds(predicting), *figures]


def scale(folder: Path) -> None:
    rows, path = [], folder / "generated.csv"
    for n_rows in (10_000, 100_000, 1_000_000):
        generate(path, n_rows)
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            figures = fresh.submit(train_and_predict, path).result()
        rows.append([f"{n_rows:,}", f"{path.stat().st_size / 1e6:.0f} MB", *figures])
    print(format_table(["Rows", "CSV", "fit", "predict", "Peak memory", "R²"], rows))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", default=["quality", "scale"], help="quality, scale or both")
    parser.add_argument("--seeds", type=int, default=5)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    print(describe_machine())
    with tempfile.TemporaryDirectory() as folder:
        if "quality" in args.parts:
            if "MLPCORE_TEST_DATA" not in os.environ:
                parser.error("set MLPCORE_TEST_DATA to the folder that holds tables/housing.csv")
            quality(Path(folder), args.seeds)
        if "scale" in args.parts:
            scale(Path(folder))


if __name__ == "__main__":
    main()
