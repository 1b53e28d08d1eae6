"""Fitting on a table, and reading new rows as the training rows were read."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest

from mlpcore import Model, Rows, fit
from mlpcore.tables import TableError
from mlpcore.tables.encoding import TableEncoding
from mlpcore.tables.features import inputs


def make_houses(n=400):
    random = np.random.default_rng(0)
    houses = pd.DataFrame(
        {
            "id": np.arange(n) + 1,
            "code": [f"H{index:04}" for index in range(n)],
            "sold": pd.Timestamp("2022-01-01") + pd.to_timedelta(random.integers(700, size=n), "D"),
            "city": random.choice(["Paris", "Rome", "Oslo"], n),
            "area": random.uniform(500, 3000, n).round(1),
            "rooms": random.integers(1, 6, n),
            "garden": random.random(n) < 0.5,
            "seller": [f"10.0.{index % 3}.{index % 7}" for index in range(n)],
            "notes": [f"a fine house with number {index} on its door" for index in range(n)],
        }
    )
    price = 100 * houses.area + 50_000 * (houses.city == "Paris") + 30_000 * houses.garden
    return houses.assign(price=price.round(2))


HOUSES = make_houses()


@pytest.fixture(scope="module")
def model():
    return fit(HOUSES, "price", threads=1)


def quick(source, target, **options):
    return fit(source, target, epochs=1, hidden=[4], threads=1, **options)


def saved(tmp_path, frame, **options):
    frame.to_csv(tmp_path / "t.csv", index=False, **options)
    return tmp_path / "t.csv"


def test_learns_in_the_targets_units(model):
    assert model.held_out.metrics["r2"] > 0.97
    assert np.abs(model.predict(HOUSES) - HOUSES.price).mean() < 8000


def test_says_how_each_column_is_read(model):
    lines = dict(line.split(maxsplit=1) for line in model.encoding.describe())
    starts = {
        "id": "left out: a row number",
        "code": "left out: an identifier",
        "sold": "date",
        "city": "category, 3 values",
        "area": "number",
        "rooms": "number, also a category of 5 values",
        "garden": "true or false",
        "seller": "IP address",
        "notes": "text, 14 words",
    }
    assert {name: line[: len(starts[name])] for name, line in lines.items()} == starts


def test_options_override_the_reading():
    model = quick(HOUSES, "price", ignore=["CITY,seller", "3"], categorical=["rooms"], numeric=["id"])
    kinds = {column.name: column.kind for column in model.encoding.columns}
    assert kinds == {
        "id": "number",
        "area": "number",
        "rooms": "category",
        "garden": "boolean",
        "notes": "text",
    }


def test_each_row_alone_in_any_form_gives_the_same_inputs(model, tmp_path):
    expected = model.encode(HOUSES).inputs
    shuffled = HOUSES.iloc[:, ::-1].drop(columns=["id", "price"]).rename(columns=str.upper).assign(extra=1)
    for index in range(5):
        row = shuffled[index : index + 1]
        for options in ({}, {"sep": ";", "decimal": ","}, {"date_format": "%d %b %Y"}):
            np.testing.assert_array_equal(
                model.encode(saved(tmp_path, row, **options)).inputs[0], expected[index]
            )
        np.testing.assert_array_equal(model.encode(HOUSES.iloc[index].to_dict()).inputs[0], expected[index])


def test_one_row_is_read_with_the_formats_of_training(model, tmp_path):
    german = quick(saved(tmp_path, HOUSES, sep=";", decimal=",", date_format="%d.%m.%Y"), "price")
    row = HOUSES[:1].drop(columns="price").assign(sold="01.02.2023", area="1.500")
    expected = german.encode(row.assign(sold="2023-02-01", area=1500)).inputs
    np.testing.assert_array_equal(german.encode(saved(tmp_path, row, sep=";")).inputs, expected)
    with pytest.raises(TableError, match="decimal="):
        german.predict(saved(tmp_path, row))
    with pytest.raises(TableError, match="date_order="):
        model.predict(row.assign(area=1500))


def test_surprises_in_new_rows(model):
    with pytest.raises(TableError, match="lacks the column 'area'"):
        model.predict(HOUSES.drop(columns="area"))
    with pytest.raises(TableError, match="column 'area': row 1 has 'big'"):
        model.predict(HOUSES[:1].assign(area="big"))
    with pytest.warns(UserWarning, match="'Lima'"):
        assert np.isfinite(model.predict(HOUSES[:2].assign(city="Lima", area=None, sold=None))).all()
    with pytest.warns(UserWarning, match="check the unit"):
        model.predict(HOUSES[:2].assign(area=1.5e6))
    assert model.predict(HOUSES[:0]).shape == (0,)


def test_kept_columns_stay_as_written(model, tmp_path):
    path = saved(tmp_path, HOUSES[:2].assign(code=["007", "1.50"]))
    assert model.encode([path, path], keep=["Code"]).columns == {"code": ["007", "1.50"] * 2}


def test_no_header(tmp_path):
    table = HOUSES[["city", "area", "rooms", "price"]]
    model = quick(saved(tmp_path, table, header=False), 1)
    expected = model.predict_proba(tmp_path / "t.csv")
    assert expected.shape == (len(table), 3)
    without_target = saved(tmp_path, table.iloc[:1, 1:], header=False)
    np.testing.assert_allclose(model.predict_proba(without_target), expected[:1], atol=1e-6)
    with pytest.raises(TableError, match="needs the 4 columns"):
        model.predict(saved(tmp_path, table.iloc[:, 2:], header=False))
    with pytest.raises(TableError, match="unclear"):
        model.predict(saved(tmp_path, table.iloc[:, 1:].assign(end=""), header=False))


def test_ambiguous_dates_are_left_out_but_cannot_order_rows():
    houses = HOUSES.assign(sold=[f"{index % 12 + 1}/{index % 5 + 1}/2023" for index in range(len(HOUSES))])
    assert "day first or month first" in dict(quick(houses, "price").encoding.left_out)["sold"]
    with pytest.raises(TableError, match="date_order="):
        quick(houses, "price", split_by="sold")
    assert "month first" in quick(houses, "price", split_by="sold", date_order="mdy").describe()


def test_encodings_come_from_training_rows_only():
    late = HOUSES.sold > HOUSES.sold.quantile(0.9)
    altered = HOUSES.assign(area=HOUSES.area + 1e6 * late, price=HOUSES.price + 1e9 * late)
    altered.loc[late, "rooms"] = 9
    first, second = (quick(table, "price", split_by="sold", validation=0.2) for table in (HOUSES, altered))
    assert first.encoding == second.encoding and first.target == second.target


@pytest.mark.parametrize(
    ("answers", "options", "labels"),
    [
        ([2, 10], {}, (2, 10)),
        (["2", "10", "NA"], {"task": "classification"}, ("2", "10")),
        (["007", "010"], {"task": "classification"}, ("007", "010")),
        (["02134", "10001"], {}, ("02134", "10001")),
        (["True", "False"], {}, ("False", "True")),
        ([True, False], {}, (False, True)),
        (["Yes", "No", "Yes", "No", "yes "], {}, ("No", "Yes")),
        (["None", "Mild", "-"], {}, ("-", "Mild", "None")),
        ([1, 2, 3], {"task": "regression"}, None),
        ([1.5, 2.5, 3.5], {}, None),
        ([1.5, 2.5], {"categorical": ["y"]}, (1.5, 2.5)),
        (["$5", "$10"], {}, None),
    ],
)
def test_task_and_labels(answers, options, labels):
    table = pd.DataFrame({"x": np.linspace(0, 1, 60), "y": answers * (60 // len(answers))})
    model = quick(table, "y", **options)
    assert model.labels == labels
    assert model.evaluate(table)["rows"] == (table.y != "NA").sum()
    assert not model.evaluate(table).get("unknown_labels")


@pytest.mark.parametrize(
    ("target", "message"),
    [
        (None, "target="),
        ("code", "too many"),
        ("sold", "is a date"),
        ([1.5, 2], "2 answers"),
        (HOUSES.price, "also in"),
    ],
)
def test_unusable_targets(target, message):
    with pytest.raises(TableError, match=message):
        quick(HOUSES, target)


def test_holding_out_nearly_everything_is_refused():
    with pytest.raises(TableError, match="validation="):
        quick(HOUSES, "price", validation=0.9999)


def test_a_plain_sequence_can_be_the_only_input():
    assert quick({"size": range(1, 61), "y": np.arange(60) * 0.5}, "y").encoding.columns[0].name == "size"


def test_arrays_with_separate_answers():
    X = np.random.default_rng(0).normal(size=(300, 3))
    model = fit(X, X[:, 0] > 0, threads=1)
    assert np.mean(model.predict(X) == (X[:, 0] > 0)) > 0.95
    assert model.predict(X[0]).shape == (1,)


def test_one_feature_may_come_flat():
    x = np.linspace(0, 1, 60)
    expected = quick({"x": x, "y": 2 * x}, "y").predict({"x": x})
    np.testing.assert_array_equal(quick(x, 2 * x[:, None]).predict(x), expected)
    named = quick(pd.Series(x, name="x"), pd.DataFrame({"y": 2 * x}))
    np.testing.assert_array_equal(named.predict(pd.Series(x, name="x")), expected)
    np.testing.assert_allclose(named.predict(pd.Series({"other": 5, "x": 0})), expected[:1], rtol=1e-5)


def test_a_small_table_with_one_feature_shows_its_bends():
    x = np.random.default_rng(0).uniform(0, 10, 400)
    table = pd.DataFrame({"x": x, "y": np.sin(2 * x)})
    assert fit(table[:300], "y", threads=1).evaluate(table[300:])["r2"] > 0.9


def test_repeated_and_blank_names_are_read_as_pandas_reads_them(tmp_path):
    table = HOUSES[["area", "rooms", "city", "price"]].sample(frac=1, random_state=0)
    table.set_axis(["other", "other", "", "price"], axis=1).to_csv(path := tmp_path / "t.csv")
    models = [quick(source, "price") for source in (path, pd.read_csv(path))]
    assert [column.name for column in models[0].encoding.columns] == ["other", "other.1", "column 4"]
    for model in models:
        for source in (path, pd.read_csv(path)):
            np.testing.assert_array_equal(model.predict(source), models[0].predict(path))
    with pytest.raises(TableError, match="2 columns named 'other'"):
        quick(path, "other")
    with pytest.raises(TableError, match="2 columns named 'area'"):
        quick(table, "price").predict(pd.concat([table, table.area], axis=1))


def test_durations_are_the_same_in_a_file_and_a_dataframe(tmp_path):
    table = pd.DataFrame({"wait": pd.to_timedelta(HOUSES.area.round(), "min"), "price": HOUSES.price})
    model = quick(table, "price")
    for source in (saved(tmp_path, table), table.astype({"wait": object})):
        np.testing.assert_array_equal(model.predict(source), model.predict(table))


def test_fractions_for_percentages_are_pointed_out():
    model = quick(HOUSES.assign(rate=[f"{index % 40}%" for index in range(len(HOUSES))]), "price")
    assert not model.encode(HOUSES[:2].assign(rate=[15, 0.5])).notes
    assert "fractions" in model.encode(HOUSES[:2].assign(rate=[0.15, 0.2])).notes[0]


def test_rare_integer_codes_are_ranked():
    random = np.random.default_rng(0)
    shop = random.integers(100, size=8000)
    table = pd.DataFrame({"shop": shop, "bought": random.random(8000) < np.where(shop % 17 == 3, 0.3, 0.001)})
    assert fit(table[:6000], "bought", epochs=10, threads=1).evaluate(table[6000:])["roc_auc"] > 0.9


def test_large_tables_expand_by_chunks_to_the_same_result(monkeypatch):
    expected = quick(HOUSES, "price").predict(HOUSES)
    monkeypatch.setattr(inputs, "_MOST_EXPANDED", 0)
    model = quick(HOUSES, "price")
    assert isinstance(model.encode(HOUSES).rows, Rows)
    assert isinstance(model.encode(HOUSES).inputs, np.ndarray)
    np.testing.assert_allclose(model.predict(HOUSES), expected, rtol=1e-5)


def test_saved_encoding(model, tmp_path):
    model.save(tmp_path / "m.mlp")
    for loaded in (Model.load(tmp_path / "m.mlp"), pickle.loads(pickle.dumps(model))):
        assert loaded.encoding == model.encoding
        np.testing.assert_array_equal(loaded.predict(HOUSES), model.predict(HOUSES))


@pytest.mark.parametrize(
    "damage",
    [
        lambda state: state["columns"][0].update(kind="colour"),
        lambda state: state["columns"][0].update(name="stranger"),
        lambda state: state["columns"][0]["features"][0].update(spread=0),
        lambda state: state["columns"][0]["features"][1]["knots"].reverse(),
        lambda state: state.update(decimal=";"),
    ],
)
def test_damaged_encoding(model, damage):
    state = json.loads(json.dumps(model.encoding.to_state()[0]))
    damage(state)
    with pytest.raises(ValueError, match=r"sound|unusable"):
        TableEncoding.from_state(state, model.encoding.to_state()[1])
