"""Serving a table model: one record and many against CatBoost, a cold start, and memory on long files.

python -m benchmarks.serving

The tables are generated. Each side has one thread for a record, and all cores for a DataFrame.
"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from catboost import CatBoostRegressor, FeaturesData

from mlpcore import Model, fit

from .timing import best_time, compile_bytecode, describe_machine, format_seconds, format_table, time_per_call

NUMBERS, CATEGORIES = [f"x{i}" for i in range(14)], [f"c{i}" for i in range(6)]
COLD_START = """
import sys
sys.modules.update(pandas=None, pyarrow=None)
import mlpcore
mlpcore.Model.load({path!r}).predict({record!r})
"""
PEAK_MEMORY = """
import sys
from benchmarks.timing import process_megabytes
from mlpcore.cli import main
assert not main(sys.argv[1:])
print(process_megabytes("VmHWM"))
"""


def generate(n_rows: int) -> pd.DataFrame:
    """Fourteen numbers, six categories, and a noisy target that depends on some of each."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(n_rows, len(NUMBERS))).round(4), columns=NUMBERS)
    y = frame.x0 * frame.x1 + np.sin(2 * frame.x2) + frame.x3 + (frame.x4 > 0) + rng.normal(0, 1, n_rows)
    for name, n_levels in zip(CATEGORIES, (2, 3, 5, 8, 12, 30), strict=True):
        codes = rng.integers(n_levels, size=n_rows)
        frame[name] = np.array([f"level {code}" for code in range(n_levels)], object)[codes]
        y += rng.normal(0, 0.4, n_levels)[codes]
    return frame.assign(y=y.round(4))


def compared(job: str, ours: float, against: str, theirs: float) -> list[str]:
    return [job, format_seconds(ours), against, format_seconds(theirs), f"{theirs / ours:.2f}x"]


def quickest_row(booster: CatBoostRegressor, rows: pd.DataFrame) -> float:
    """The best of CatBoost's ways to take one row, each made ready beforehand."""
    numbers, categories = rows[NUMBERS].to_numpy(np.float32), rows[CATEGORIES].to_numpy(object)
    prepared = [FeaturesData(numbers[[i]], categories[[i]], NUMBERS, CATEGORIES) for i in range(len(rows))]
    ways = rows.to_numpy(object).tolist(), list(rows.to_numpy(object)), prepared
    return min(time_per_call(partial(booster.predict, thread_count=1), way, 0.2) for way in ways)


def against_catboost(table: pd.DataFrame, models: dict[str, Model]) -> list[list[str]]:
    rows = table.drop(columns="y")
    booster = CatBoostRegressor(cat_features=CATEGORIES, verbose=0, allow_writing_files=False)
    theirs, records = quickest_row(booster.fit(rows, table.y), rows[:200]), rows[:200].to_dict("records")
    lines = [
        compared(
            f"One dict, {effort} effort, {len(model.networks)} networks",
            time_per_call(model.predict, records, 0.2),
            "CatBoost",
            theirs,
        )
        for effort, model in models.items()
    ]
    many = pd.concat([rows] * (100_000 // len(rows)), ignore_index=True)
    ours, theirs = (best_time(partial(one.predict, many)) for one in (models["default"], booster))
    return [*lines, compared("A DataFrame of 100,000 rows", ours, "CatBoost", theirs)]


def wide_row(effort: str) -> list[str]:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 384))
    model = fit(X, X[:, :20].sum(axis=1) + rng.normal(size=len(X)), effort=effort)
    inputs = model.encode(X[:20]).inputs
    calls = [network.predict for network in model.networks]
    networks = time_per_call(lambda row: [call(row) for call in calls], inputs, 0.2)
    return compared(
        f"A row of 384 numbers, {effort} effort",
        time_per_call(model.predict, X[:20], 0.2),
        "its networks",
        networks,
    )


def with_text(table: pd.DataFrame) -> list[str]:
    """Twenty words from 2,000 in each row, beside the other columns."""
    words = np.random.default_rng(0).zipf(1.2, (len(table), 20)) % 2000
    table = table.assign(review=[" ".join(f"w{word}" for word in row) for row in words])
    model, rows = fit(table, "y", text=["review"], effort="quick"), table[:200].drop(columns="y")
    ours = time_per_call(model.predict, rows.to_dict("records"), 0.2)
    theirs = time_per_call(model.predict, [rows[i : i + 1] for i in range(20)], 0.2)
    return compared("One dict with a text of 20 words, quick effort", ours, "a DataFrame of one row", theirs)


def run(program: str, *arguments: object) -> str:
    command = [sys.executable, "-c", program, *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def cold_start(path: Path, record: dict) -> list[str]:
    compile_bytecode()
    ours = best_time(partial(run, COLD_START.format(path=str(path), record=record)), repeats=5)
    numpy = best_time(partial(run, "import numpy"), repeats=5)
    return compared("A new process, without pandas or pyarrow", ours, "import numpy", numpy)


def peak_memory(table: pd.DataFrame, folder: Path) -> list[list[str]]:
    """On eight columns, to keep the file small."""
    table = table[[*NUMBERS[:5], *CATEGORIES[:2], "y"]]
    fit(table, "y", effort="quick").save(model := folder / "narrow.mlp")
    header, body = table.to_csv(index=False).split("\n", 1)
    options = {"predict": ("-o", folder / "out.csv"), "evaluate": ()}
    peaks: dict[str, list[float]] = {command: [] for command in options}
    for n_rows in (300_000, 3_000_000):
        with (path := folder / "long.csv").open("w", encoding="utf-8") as file:
            file.writelines([f"{header}\n", *[body] * (n_rows // len(table))])
        for command, own in peaks.items():
            own.append(float(run(PEAK_MEMORY, command, model, path, *options[command]).split()[-1]))
    return [
        [
            f"Memory to {command} 3,000,000 rows",
            f"{many:.0f} MB",
            "300,000 rows",
            f"{few:.0f} MB",
            f"{few / many:.2f}x",
        ]
        for command, (few, many) in peaks.items()
    ]


def main() -> None:
    table = generate(2000)
    models = {effort: fit(table, "y", effort=effort) for effort in ("default", "quick")}
    lines = [*against_catboost(table, models), with_text(table), *map(wide_row, models)]
    with tempfile.TemporaryDirectory() as name:
        models["default"].save(path := Path(name) / "model.mlp")
        lines += [cold_start(path, table[:1].to_dict("records")[0]), *peak_memory(table, Path(name))]
    print(describe_machine())
    print(format_table(["Job", "mlpcore", "Against", "Its figure", "Theirs / ours"], lines))


if __name__ == "__main__":
    main()
