"""The default recipe on public tables, holding out every fifth row."""

import numpy as np
import pandas as pd
import pytest

from mlpcore import fit


def test_a_small_table_tells_its_largest_amounts_apart():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"size": random.lognormal(size=400), "noise": random.normal(size=400)})
    table.loc[:1, "size"] = 20, 40
    model = fit(table.assign(cost=3 * table["size"]), "cost", validation=0)
    large = pd.DataFrame({"size": [15, 25, 30, 45], "noise": 0.0})
    np.testing.assert_allclose(model.predict(large), 3 * large["size"], rtol=0.1)


@pytest.mark.parametrize(
    ("name", "reading", "target", "task", "metric", "least"),
    [
        ("housing.csv", {}, "median_house_value", None, "r2", 0.817),
        ("letter-recognition.data", {"header": None}, 0, None, "accuracy", 0.97),
        ("winequality-white.csv", {"sep": ";"}, "quality", "regression", "r2", 0.43),
        ("ad-clicks.csv.gz", {}, "is_attributed", None, "roc_auc", 0.9),
    ],
)
def test_quality(shared_data, name, reading, target, task, metric, least):
    table = pd.read_csv(shared_data / "tables" / name, **reading)
    held = np.arange(len(table)) % 5 == 4
    assert fit(table[~held], target, task=task).evaluate(table[held])[metric] >= least


@pytest.mark.parametrize(
    ("name", "target", "options", "n_rows", "reading"),
    [
        ("tables/AirQualityUCI.csv", "CO(GT)", {"missing": [-200]}, 9357, "date, day first"),
        ("tables/penguins_raw.csv", "species", {}, 344, "text, "),
        ("quotes/nasdaq-2020-AAPL.csv", "open", {"split_by": "date"}, 2518, "number in $"),
        ("quotes/yahoo-IBM.csv", "open", {"split_by": "date"}, 5282, "date"),
    ],
)
def test_untidy_files(shared_data, name, target, options, n_rows, reading):
    model = fit(shared_data / name, target, epochs=1, **options)
    assert reading in model.describe()
    assert len(model.predict(shared_data / name)) == n_rows
