"""examples/fraud.py --master, on the shared cluster."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

pytest.importorskip("pyspark")

EXAMPLES = Path(__file__).parents[2] / "examples"
COLUMNS = ["source", "destination", "gap", "label"]


@pytest.fixture(scope="module")
def example():
    return SimpleNamespace(**runpy.run_path(str(EXAMPLES / "fraud_on_spark.py")))


def test_the_network_learns_from_a_folder_of_parquet(spark, example, tmp_path):
    log = runpy.run_path(str(EXAMPLES / "fraud.py"))["generate_log"]().sort_values("label")
    log[:2000].to_parquet(tmp_path / "a.parquet")
    log[2000:].to_parquet(tmp_path / "b.parquet")
    y, scores = example.train_and_test(
        spark, str(tmp_path), COLUMNS, date_order=None, epochs=None, seed=12345
    )
    assert 1400 < len(y) < 1600
    assert np.mean(scores.argmax(axis=1) == y) > 0.93


def test_a_csv_from_a_spreadsheet_gives_the_right_numbers(spark, example, tmp_path):
    lines = [
        "Events in March",
        "Label;Source;Destination;Gap",
        "Fraud; 0.0.1.0;7,5;02.03.2026 10:01",
        ";;;",
        'no;"0.0.1.0";::1;01.03.2026 10:00:30',
        "maybe;nowhere;3;2026-03-01T10:00:00",
    ]
    (path := tmp_path / "log.csv").write_text("\r\n".join(lines))
    table = example.read_columns(spark, str(path), COLUMNS).toDF(*COLUMNS)
    rows = np.array(example.as_numbers(table, "dmy").sort("gap").collect(), float)
    np.testing.assert_array_equal(rows, [[np.nan, 3, 0, np.nan], [256, 2**32, 30, 0], [256, 7.5, 86430, 1]])
    with pytest.raises(ValueError, match="give --date-order"):
        example.as_numbers(table, None)
    with pytest.raises(ValueError, match="no header with"):
        example.read_columns(spark, str(path), ["a", "b", "c", "d"])
    with pytest.raises(ValueError, match="does not exist"):
        example.read_columns(spark, str(tmp_path / "none.csv"), COLUMNS)
