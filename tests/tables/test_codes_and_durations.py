"""Cells that look like bare numbers but are not: codes, declared categories and durations."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from mlpcore import DataWarning, Model, fit
from mlpcore.tables import read_table

N = 240
RNG = np.random.default_rng(0)


def quick(source, **options):
    return fit(source, "y", hidden=[8], epochs=60, learning_rate=0.02, threads=1, **options)


def kind(source, **options):
    return fit(source, "y", hidden=[2], epochs=1, **options).encoding.columns[0].kind


@pytest.mark.parametrize(
    ("codes", "options"),
    [(["01", "1", "2"], {}), (["001", "01", "x"], {}), (["1.1", "1.10", "2"], {"categorical": ["code"]})],
)
def test_codes_that_differ_in_their_zeros_stay_apart(codes, options, tmp_path):
    table = pd.DataFrame({"code": codes * (N // 3), "y": np.tile([0.5, 10.5, 20.5], N // 3)})
    table.to_csv(tmp_path / "codes.csv", index=False)
    model = Model.from_state(*quick(tmp_path / "codes.csv", **options).to_state())
    for source in (table[:3], table[:3].to_dict("records"), tmp_path / "codes.csv"):
        np.testing.assert_allclose(model.predict(source)[:3], [0.5, 10.5, 20.5], atol=1)


def test_read_table_keeps_such_codes():
    assert list(read_table({"code": ["01", "1"] * 10}).code[:2]) == ["01", "1"]


def test_padding_that_tells_nothing_apart_leaves_numbers():
    months, y = [f"{month:02}" for month in range(1, 13)] * (N // 12), RNG.normal(size=N)
    assert kind({"x": months, "y": y}) == "number"
    assert kind({"x": [*(month.lstrip("0") for month in months[1:]), "01"], "y": y}) == "number"
    assert kind({"x": ["01", "1", "2"] * (N // 3), "y": y}, numeric=["x"]) == "number"


def test_version_numbers_are_not_decimals():
    y, tenths = RNG.normal(size=N), [f"1.{digit}" for digit in range(10)]
    assert kind({"x": [*tenths, "1.10", "1.11"] * (N // 12), "y": y}) == "category"
    assert kind({"x": [*tenths, *(f"{text}0" for text in tenths)] * (N // 20), "y": y}) == "number"


def test_declared_categories_of_numbers_are_categories(tmp_path):
    codes, y = RNG.choice([3, 10, 20210101], N), RNG.normal(size=N)
    frame = pd.DataFrame({"x": pd.Categorical(codes), "y": y})
    frame.to_parquet(tmp_path / "codes.parquet")
    arrow = pa.table({"x": pa.array(codes).dictionary_encode(), "y": y})
    floats = frame.assign(x=pd.Categorical(codes / 2))
    for source in (
        frame,
        floats,
        tmp_path / "codes.parquet",
        arrow,
        arrow.to_pandas(types_mapper=pd.ArrowDtype),
    ):
        assert kind(source) == "category"
    assert kind(frame, numeric=["x"]) == "number"
    days = pd.Categorical(RNG.choice(["2021-01-01", "2021-05-17", "2022-01-20"], N))
    assert kind(frame.assign(x=days)) == "date"
    polars = pytest.importorskip("polars")
    for dtype in (polars.Categorical, polars.Enum(["3", "10", "20210101"])):
        assert (
            kind(polars.DataFrame({"x": polars.Series(codes.astype(str)).cast(dtype), "y": y})) == "category"
        )


@pytest.fixture(scope="module")
def waits():
    seconds = RNG.integers(600, 200_000, 60)
    return pd.DataFrame({"wait": pd.to_timedelta(seconds, unit="s"), "y": seconds / 1000})


def test_durations_in_a_workbook_are_days(waits, tmp_path):
    model, path = quick(waits), tmp_path / "waits.xlsx"
    expected = model.predict(waits)
    np.testing.assert_allclose(model.predict(waits.to_dict("records")), expected, rtol=1e-5)
    waits.to_excel(path, index=False)
    with pytest.warns(DataWarning, match="read as days"):
        np.testing.assert_allclose(model.predict(path), expected, rtol=1e-5)
    with pytest.warns(DataWarning, match="if these are days"):
        model.predict(waits.assign(wait=waits.wait / pd.Timedelta(days=1)))
    waits.assign(wait=waits.wait.dt.total_seconds()).to_excel(path, index=False)
    np.testing.assert_allclose(model.predict(path), expected, rtol=1e-5)


def test_a_duration_is_refused_where_its_unit_cannot_be_known(waits, tmp_path):
    waits.to_excel(path := tmp_path / "waits.xlsx", index=False)
    model = quick(path)
    for source in (waits, waits.astype(str), waits[:1].to_dict("records")):
        with pytest.raises(ValueError, match="a duration, but training had bare numbers"):
            model.predict(source)
    with pytest.raises(ValueError, match="may be days or seconds"):
        fit(waits, "wait", epochs=1).evaluate(path)


def test_a_huge_weight_is_named_as_such(waits):
    with pytest.raises(
        ValueError, match=r"row 1 has '1e\+300', but a weight must be a number from 0 to 1e\+150"
    ):
        quick(waits, weight=[1e300, *[1] * 59])
    with pytest.raises(ValueError, match=r"row 1 has '1e\+100', beside which all the other weights"):
        quick(waits, weight=[1e100, *[1] * 59])
    copies = pd.concat([waits[:1]] * 20 + [waits])
    model = quick(copies, weight=[1e100] * 20 + [1] * 60)
    assert model.predict(waits[:1]) == pytest.approx(waits.y[0], abs=1)
