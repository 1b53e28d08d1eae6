"""`predict` and `evaluate` read a long file in pieces, and answer as if they had read it whole."""

import json
from pathlib import Path

import numpy as np
import pytest

from mlpcore import fit

pd = pytest.importorskip("pandas")


@pytest.fixture(scope="module")
def frame():
    rng, n = np.random.default_rng(0), 3000
    days = pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(365, size=n), "D")
    town, area = rng.choice(["Ayr", "Bath\nSpa"], n), rng.uniform(30, 200, n).round(1)
    return pd.DataFrame({"town": town, "area": area, "day": days, "price": area + days.month})


@pytest.fixture(scope="module")
def model(frame, tmp_path_factory):
    path = tmp_path_factory.mktemp("long") / "model.mlp"
    fit(frame.assign(day=frame.day.dt.strftime("%m/%d/%Y")), "price", epochs=2, hidden=8).save(path)
    return path


@pytest.fixture
def shorten(monkeypatch):
    """Call it to make pieces of about 400 rows."""

    def shorten():
        monkeypatch.setattr("mlpcore.tables.pieces.PIECE_ROWS", 400)
        monkeypatch.setattr("mlpcore.cli.results.HELD_ROWS", 400)
        monkeypatch.setattr("mlpcore.tables.reading.records._BLOCK_BYTES", 1000)
        monkeypatch.setattr("mlpcore.tables.reading.delimited._PIECE_CHARACTERS", 1000)

    return shorten


def with_subtotals(frame, path):
    groups = (frame[first : first + 70] for first in range(0, len(frame), 70))
    totals = ((own, pd.DataFrame({"town": ["Subtotal"], "area": [own.area.sum()]})) for own in groups)
    pd.concat([part for pair in totals for part in pair]).to_csv(path, index=False)


def with_title_and_footnote(frame, path):
    Path(path).write_text(f"Houses\n\n{frame.to_csv(index=False)}Source: generated\n")


def with_dates_that_only_the_start_settles(frame, path):
    late_first = frame.iloc[np.argsort(frame.day.dt.day <= 12, kind="stable")]
    late_first.to_csv(path, index=False, date_format="%d/%m/%Y")


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("a.csv.gz", lambda frame, path: frame.to_csv(path, index=False, sep=";", decimal=",")),
        ("a.parquet", lambda frame, path: frame.to_parquet(path)),
        ("a.csv", with_subtotals),
        ("a.csv", with_title_and_footnote),
        ("a.csv", with_dates_that_only_the_start_settles),
    ],
)
def test_pieces_give_what_the_whole_does(command, model, frame, shorten, name, save):
    save(frame, name)
    whole, metrics = (
        command("predict", model, name, "--keep", "town"),
        command("evaluate", model, name, "--json"),
    )
    assert len(whole.rows) == len(frame) + 1
    shorten()
    pieces = command("predict", model, name, "--keep", "town")
    assert [row[0] for row in pieces.rows] == [row[0] for row in whole.rows]
    np.testing.assert_allclose(*([float(row[1]) for row in own.rows[1:]] for own in (pieces, whole)), 1e-5)
    rmse = json.loads(command("evaluate", model, name, "--json").out)["rmse"]
    assert rmse == pytest.approx(json.loads(metrics.out)["rmse"])


def test_dates_whose_order_shows_late_are_refused(command, model, frame, shorten):
    frame.iloc[np.argsort(frame.day.dt.day > 12, kind="stable")].to_csv("a.csv", date_format="%d/%m/%Y")
    shorten()
    assert "--date-order" in command("predict", model, "a.csv", fails=True).err
    assert len(command("predict", model, "a.csv", "--date-order", "dmy").rows) == len(frame) + 1


def test_a_late_bad_row_says_how_many_were_written(command, model, frame, shorten):
    Path("a.csv").write_text(f"{frame.to_csv(index=False)}Ayr,1,2,3,4,5\n", newline="")
    shorten()
    result = command("predict", model, "a.csv", fails=True)
    assert len(result.rows) > 400
    assert "row 3002 has 6 cells" in result.err
    assert f"the first {len(result.rows) - 1:,} rows were written" in result.err


def test_the_output_file_is_whole_or_as_it_was(command, model, frame, shorten):
    frame.to_csv("good.csv", index=False)
    Path("bad.csv").write_text(f"{frame.to_csv(index=False)}Ayr,1,2,3,4,5\n")
    shorten()
    command("predict", model, "bad.csv", "-o", "out.csv", fails=True)
    assert {path.name for path in Path().iterdir()} == {"good.csv", "bad.csv"}
    expected = command("predict", model, "good.csv").out
    for _ in range(2):
        assert not command("predict", model, "good.csv", "-o", "out.csv").out
    assert "absent.csv" in command("predict", model, "absent.csv", "-o", "out.csv", fails=True).err
    command("predict", model, "bad.csv", "-o", "out.csv", fails=True)
    assert Path("out.csv").read_text() == expected
    assert (
        "as CSV, not .parquet" in command("predict", model, "good.csv", "-o", "out.parquet", fails=True).err
    )


@pytest.mark.parametrize("name", ["a.csv", "b.csv"])
def test_the_output_never_replaces_data(command, model, frame, name):
    for path in ("a.csv", "b.csv"):
        frame.to_csv(path)
    assert "new name" in command("predict", model, "a.csv", "-o", name, fails=True).err
    assert Path(name).read_bytes().decode() == frame.to_csv()
