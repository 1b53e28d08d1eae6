"""One value means one thing, whatever holds it. The tables are generated."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from mlpcore import Model, fit
from mlpcore.exchange import export
from mlpcore.tables import TableError, read_table
from mlpcore.tables.encoding import TableEncoding
from mlpcore.tables.table import Column

HOURS = pd.Series(pd.date_range("2024-03-01", periods=200, freq="7h"))  # spans a change to summer time


def trained(cells, **options):
    table = pd.DataFrame({"x": cells, "y": np.linspace(0, 1, len(cells))})
    return fit(table, "y", epochs=1, hidden=2, threads=1, **options)


def inputs(model, cells):
    encoded = model.encode(pd.DataFrame({"x": cells}))
    assert not encoded.notes
    return encoded.inputs


@pytest.mark.parametrize("categorical", [(), ["x"]])
@pytest.mark.parametrize(
    "forms",
    [
        [[2.5, 0.125, -3], ["2.50", ".125", "-3.0"], ["2,5", "0,125", "-3"], np.float32([2.5, 0.125, -3])],
        [[True, False], [1, 0], [1.0, 0.0], ["TRUE", "false"], ["1", "0"]],
        [[4000000000001, 4000000000002], [4e12 + 1, 4e12 + 2], ["4000000000001", "4000000000002"]],
        [[1234, 7], ["1,234", "007"]],
        [["2024-01-31", "2024-02-01 12:00:00"], pd.to_datetime(["2024-01-31 00:00", "2024-02-01 12:00"])],
    ],
)  # fmt: skip
def test_any_form_reads_any_other(forms, categorical):
    for own in forms:
        model = trained(pd.Series(own).repeat(20).tolist(), categorical=categorical, decimal=".")
        expected = inputs(model, own)
        assert len(np.unique(expected, axis=0)) == len(own)
        for other in forms:
            np.testing.assert_array_equal(model.encode({"x": other}, decimal=".").inputs, expected)


def test_long_integers_stay_apart_as_categories():
    codes = [1234567890123456789, 1234567890123456790]
    model = trained(codes * 20, categorical=["x"])
    np.testing.assert_array_equal(inputs(model, list(map(str, codes))), np.eye(2))


def test_three_letters_are_not_true_and_false():
    assert read_table({"x": ["F", "N", "Y"]}).x.tolist() == ["F", "N", "Y"]


def test_missing_codes_match_in_any_type():
    table = {
        "a": np.float32([-999.9, 1]),
        "b": pd.to_datetime(["1900-01-01", "2024-01-01"]),
        "c": [False, True],
    }
    read = read_table(table, missing=[-999.9, "1900-01-01", 0])
    assert read.isna().to_numpy().tolist() == [[True, True, False], [False] * 3]


def test_integer_names_match_by_name():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 2)))
    model = fit(table[[1, 0]], table[0] + 0.5, epochs=1, hidden=2)
    expected = model.predict(table[[1, 0]])
    for source in (table, table.to_dict("list"), table[[1, 0]].to_numpy()):
        np.testing.assert_array_equal(model.predict(source), expected)


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "America/New_York", "UTC"])
def test_a_time_without_a_zone_is_in_that_of_training(zone):
    zoned = HOURS.dt.tz_localize(zone, nonexistent="shift_forward")
    model = trained(zoned)
    for cells in (HOURS, HOURS.astype(str), zoned.astype(str), zoned.dt.tz_convert("Europe/Oslo")):
        np.testing.assert_array_equal(inputs(model, cells), inputs(model, zoned))


@pytest.mark.parametrize("form", ["%Y-%m-%dT%H:%M:%S", "%d %b %Y %H:%M ", "%H:%M"])
def test_zones_in_text(form):
    bare, tokyo = HOURS.dt.strftime(form), HOURS.dt.strftime(f"{form}+09:00")
    model = trained(tokyo)
    np.testing.assert_array_equal(inputs(model, bare), inputs(model, tokyo))
    with pytest.raises(TableError, match="has a time zone"):
        trained(bare).predict({"x": tokyo[0]})
    with pytest.raises(TableError, match="has no time zone"):
        trained([*tokyo[:100], *HOURS[100:].dt.strftime(f"{form}+10:00")]).predict({"x": bare[0]})


@pytest.mark.filterwarnings("ignore:.*as missing")
def test_odd_cells_in_training_do_not_excuse_a_missing_zone():
    berlin = HOURS.dt.tz_localize("UTC").dt.tz_convert("Europe/Berlin").astype(str)
    with pytest.raises(TableError, match="has no time zone"):
        trained(["soon", *berlin]).predict({"x": "2024-03-05 12:00"})


def test_durations():
    minutes = range(30, 3000, 45)
    typed = pd.to_timedelta(minutes, "min")
    forms = [typed, typed.astype(str), list(map(str, typed.to_pytimedelta()))]
    forms.append([f"{m // 60}:{m % 60:02}:00" for m in minutes])
    for own in forms:
        model = trained(own)
        for other in forms:
            np.testing.assert_array_equal(inputs(model, other), inputs(model, own))
        column = Column("x", pa.chunked_array([pa.array(typed)]), "the table", np.arange(len(typed)))
        seconds = model.encoding.columns[0].read(column, model.encoding.notation).values
        np.testing.assert_array_equal(seconds, typed.total_seconds())


def test_a_version_1_encoding_keeps_its_category_keys():
    one_hot = {"type": "one_hot", "levels": [0, 1, 2], "height": 1, "step": 0, "period": 0}
    column = {"name": "x", "kind": "category", "features": [one_hot], "pooled": False}
    column["categories"] = ["2.5", "2.50", "true"]
    state = {"columns": [column], "names": ["x", "id"], "missing": [], "target_name": None, "target_unit": ""}
    state["left_out"] = [["id", "a row number (--numeric keeps it)"]]
    loaded = TableEncoding.from_state(state, {})
    for encoding in (loaded, TableEncoding.from_state(json.loads(json.dumps(loaded.to_state()[0])), {})):
        np.testing.assert_array_equal(encoding.encode({"x": ["2.5", "2.50", "True"]}).inputs, np.eye(3))
        assert encoding.left_out == (("id", "a row number"),)


def test_a_files_encoding_is_passed_on(tmp_path):
    table = pd.DataFrame({"x": ["Zürich", "Genève"] * 20, "y": np.linspace(0, 1, 40)})
    table.to_csv(path := tmp_path / "t.csv", index=False, encoding="cp1252")
    fit(path, "y", encoding="cp1252", epochs=1, hidden=2).save(tmp_path / "m.mlp")
    model = Model.load(tmp_path / "m.mlp")
    np.testing.assert_array_equal(model.predict(path, encoding="cp1252"), model.predict(table))


@pytest.mark.parametrize("code", ["-999.9", "-999,9"])
@pytest.mark.parametrize("options", [{}, {"sep": ";", "decimal": ","}])
def test_an_export_shares_the_missing_codes(code, options, tmp_path):
    pytest.importorskip("onnx")
    runtime = pytest.importorskip("onnxruntime")
    table = pd.DataFrame(
        {"x": [-999.9, 1.5, 2.5, 4] * 10, "flag": [True, False] * 20, "y": np.arange(40) / 3}
    )
    table.to_csv(path := tmp_path / "t.csv", index=False, **options)
    model = fit(path, "y", missing=[code, 0], epochs=1, hidden=8)
    export(model, tmp_path / "m.onnx")
    rows = {"input": table[["x", "flag"]].to_numpy(float)}
    (exported,) = runtime.InferenceSession(tmp_path / "m.onnx").run(None, rows)
    np.testing.assert_allclose(exported.ravel(), model.predict(path), atol=1e-4)


@pytest.mark.parametrize("form", [np.asarray, np.ndarray.tolist])
def test_the_columns_of_an_array_go_by_number_from_1(form):
    rows = np.random.default_rng(0).normal(size=(40, 3)) + np.array([100, 200, 300])
    model = fit(form(rows), 1, ignore=2, epochs=1, hidden=2)
    assert [column.name for column in model.encoding.columns] == ["column 3"]
    for source in (form(rows), form(rows[:, 1:]), pd.DataFrame(rows)):
        assert model.predict(source).mean() == pytest.approx(100, abs=5)
    assert fit(pd.DataFrame(rows), 1, epochs=1, hidden=2).predict(rows).mean() == pytest.approx(200, abs=5)


@pytest.mark.parametrize(
    ("cells", "labels"),
    [(["No", "NO", "Co"], {"No", "NO", "Co"}), (["no", "no", "NO", "Yes", "maybe"], {"no", "Yes", "maybe"})],
)
def test_spellings_of_no_merge_only_beside_a_yes(cells, labels):
    table = pd.DataFrame({"x": np.random.default_rng(0).normal(size=6 * len(cells)), "y": cells * 6})
    assert set(fit(table, "y", epochs=1, hidden=2).labels) == labels


@pytest.mark.parametrize("form", [np.int64, str])
def test_integers_that_a_float_would_merge_are_codes(form):
    rows = np.arange(60)
    long = pd.DataFrame(
        {"shop": 2**62 + rows % 3, "ticket": 10**18 + rows, "nanoseconds": 10**18 + rows * 10**9}
    )
    model = fit(long.astype(form).assign(y=rows % 3 + 0.5), "y", epochs=1, hidden=2)
    shop, nanoseconds = model.encoding.columns
    assert shop.spellings == tuple(str(2**62 + k) for k in range(3))
    assert (nanoseconds.name, nanoseconds.kind) == ("nanoseconds", "number")
