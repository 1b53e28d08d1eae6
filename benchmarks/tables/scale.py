"""How the time and memory of `fit` and `predict` grow with the rows."""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

import mlpcore

from ..timing import format_seconds, format_table, process_megabytes, timed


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


def report(folder: Path) -> str:
    rows, path = [], folder / "generated.csv"
    for n_rows in (10_000, 100_000, 1_000_000):
        generate(path, n_rows)
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            figures = fresh.submit(train_and_predict, path).result()
        rows.append([f"{n_rows:,}", f"{path.stat().st_size / 1e6:.0f} MB", *figures])
    return format_table(["Rows", "CSV", "fit", "predict", "Peak memory", "R²"], rows)
