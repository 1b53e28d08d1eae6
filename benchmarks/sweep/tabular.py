"""Calls and commands that take tables, against pandas' reader and the engine alone."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from mlpcore import Model, fit
from mlpcore.report import write_report
from mlpcore.sklearn import TableClassifier, TableRegressor
from mlpcore.tables import read_quotes, read_table, windows

from . import Case, Cases, command_case

EPOCHS = 2


def generate(n_rows: int) -> pd.DataFrame:
    """Numbers, some of them missing, two categories, a date, and a price that depends on them."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(50, 20, (n_rows, 11)).round(3), columns=[f"x{n}" for n in range(11)])
    frame["price"] = (frame.x0 * frame.x1 / 10 + rng.normal(0, 5, n_rows)).round(2)
    frame["x2"] = frame.x2.mask(rng.random(n_rows) < 0.1)
    frame["colour"] = rng.choice(["red", "green", "blue"], n_rows)
    frame["shop"] = rng.choice([f"shop {letter}" for letter in "abcdefghijklmnopq"], n_rows)
    frame["day"] = np.datetime64("2019-01-01") + rng.integers(900, size=n_rows)
    return frame


def tables(n_rows: int, folder: Path) -> Cases:
    frame, saved = generate(n_rows), folder / "model.mlp"
    csv, parquet, excel = (folder / f"table.{ending}" for ending in ("csv", "parquet", "xlsx"))
    frame.to_csv(csv, index=False)
    frame.to_parquet(parquet)
    frame[:5000].to_excel(excel, index=False)
    read_csv = partial(pd.read_csv, csv, parse_dates=["day"])
    yield Case("read_table, CSV", partial(read_table, csv), "pandas", read_csv)
    yield Case(
        "read_table, Parquet", partial(read_table, parquet), "pandas", partial(pd.read_parquet, parquet)
    )
    name = "read_table, Excel, up to 5,000 rows"
    yield Case(name, partial(read_table, excel), "pandas", partial(pd.read_excel, excel))

    model = fit(frame, "price", epochs=EPOCHS)
    model.save(saved)
    data, spare = model.encode(frame, labelled=True), Model.load(saved).network
    targets = ((frame.price - frame.price.mean()) / frame.price.std()).to_numpy()
    train, predict = (
        partial(spare.train, data.inputs, targets, epochs=EPOCHS),
        partial(spare.predict, data.inputs),
    )
    for name, source, against, read in [
        ("DataFrame", frame, "the engine alone", lambda: None),
        ("CSV", csv, "pandas, then the engine", read_csv),
    ]:
        for call, run, engine in [
            ("fit", partial(fit, source, "price", epochs=EPOCHS), train),
            ("Model.predict", partial(model.predict, source), predict),
            ("Model.evaluate", partial(model.evaluate, source), predict),
        ]:
            yield Case(f"{call}, {name}", run, against, lambda read=read, engine=engine: (read(), engine()))
    records = frame.to_dict("records")
    yield Case("Model.predict, dicts", partial(model.predict, records), "the engine alone", predict)
    one = partial(spare.predict, data.inputs[0])
    yield Case("Model.predict, one dict", partial(model.predict, records[0]), "the engine alone", one)
    yield Case("Model.load", partial(Model.load, saved), "np.load", lambda: dict(np.load(saved)))
    judge = partial(model.judge, data)
    yield Case(
        "write_report", partial(write_report, model, folder / "report.html", judge()), "Model.judge", judge
    )
    arguments = ["train", csv, "--target", "price", "-o", folder / "new.mlp", "--epochs", EPOCHS]
    yield command_case(arguments, "pandas", partial(fit, csv, "price", epochs=EPOCHS), "CSV")
    yield command_case(["predict", saved, csv], "pandas", partial(model.predict, csv), "CSV")
    arguments = ["predict", saved, csv, "-o", folder / "predictions.csv"]
    yield command_case(arguments, "pandas", partial(model.predict, csv), "CSV, -o")
    yield command_case(["evaluate", saved, csv], "pandas", partial(model.evaluate, csv), "CSV")


def understanding(n_rows: int, folder: Path) -> Cases:
    """Against `predict` on the same ensemble, which is trained on at most 2,000 of the rows."""
    frame, saved, csv = generate(n_rows), folder / "model.mlp", folder / "table.csv"
    model = fit(frame[:2000], "price", effort="quick")
    model.save(saved)
    frame.to_csv(csv, index=False)
    predict = partial(model.predict, frame)
    intervals = partial(model.predict_interval, coverage=0.8)  # the small table has too few errors for 0.9
    for name, call in (("predict_interval", intervals), ("explain", model.explain)):
        yield Case(f"Model.{name}", partial(call, frame), "Model.predict", predict)
    for flags, call in ((["--interval", 0.8], intervals), (["--explain"], model.explain)):
        yield command_case(["predict", saved, csv, *flags], "pandas", partial(call, csv), str(flags[0]))
    yield Case("Model.baseline", model.baseline, "Model.describe", model.describe)
    yield Case("Model.importance", lambda: model.importance, "Model.describe", model.describe)
    yield Case("Model._repr_html_", model._repr_html_, "Model.describe", model.describe)

    columns, is_dear = frame.drop(columns="price"), frame.price > frame.price.quantile(0.9)
    for estimator, y in (
        (TableRegressor(epochs=EPOCHS), frame.price),
        (TableClassifier(epochs=EPOCHS), is_dear),
    ):
        name, train = type(estimator).__name__, partial(estimator.fit, columns, y)
        yield Case(f"{name}.fit", train, "fit", partial(fit, columns, y, epochs=EPOCHS))
        lone = train().model_
        yield Case(
            f"{name}.predict",
            partial(estimator.predict, columns),
            "Model.predict",
            partial(lone.predict, columns),
        )
    again = partial(lone.judge, lone.held_out.data)
    yield Case("Model.threshold, assigned", partial(setattr, lone, "threshold", 0.2), "Model.judge", again)


def quotes(n_days: int, folder: Path) -> Cases:
    close = 100 * np.exp(np.random.default_rng(0).normal(0, 0.01, n_days).cumsum())
    columns = {"Open": close, "High": close * 1.01, "Low": close * 0.99, "Close": close, "Volume": 1000}
    frame, path = pd.DataFrame(columns, pd.date_range("1930-01-01", periods=n_days)), folder / "quotes.csv"
    frame.round(4).to_csv(path, index_label="Date")
    yield Case(
        "read_quotes", partial(read_quotes, path), "pandas", partial(pd.read_csv, path, parse_dates=["Date"])
    )
    series = frame.to_numpy()
    view = partial(np.lib.stride_tricks.sliding_window_view, series, 23, axis=0)
    yield Case("windows", partial(windows, series, 23), "NumPy's view", view)
