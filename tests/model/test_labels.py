"""Labels stay as the user gave them, in any container."""

import numpy as np
import pytest

from mlpcore import DataWarning, Model, fit
from mlpcore.base.labels import MISSING, UNKNOWN, label_indices

pd = pytest.importorskip("pandas")

LONG = [1234567890123456789, 1234567890123456790, 2234567890123456789]


def generated(labels, rows=120):
    """A table whose x tells the class."""
    which = np.arange(rows) % len(labels)
    return pd.DataFrame({"x": which + np.arange(rows) / (9 * rows), "y": [labels[i] for i in which]})


def quick(source, target="y", **options):
    return fit(source, target, epochs=1, hidden=[4], threads=1, **options)


def as_file(table, folder, **options):
    table.to_csv(folder / "t.csv", index=False, **options)
    return folder / "t.csv"


def typed(labels):
    return [(type(label), label) for label in labels]


@pytest.mark.filterwarnings("ignore::mlpcore.DataWarning")
@pytest.mark.parametrize("in_file", [False, True])
@pytest.mark.parametrize(
    "labels",
    [
        ["F", "N", "Y"],
        ["001", "01", "2"],
        ["CO", "Co", "Ni"],
        ["AA", "Aa", "aa"],
        ["APAC", "EU", "NA"],
        ["APAC", "EMEA", "NA"],
        ["a  b", "a b", "a b."],
        ["x2", "x²"],
        ["3G", "4G", "5G"],
        ["SHH", "Shh"],
        LONG,
        [-1, 1],
        [False, True],
    ],
)
def test_type_and_distinct_values_are_kept(labels, in_file, tmp_path):
    source = as_file(generated(labels), tmp_path) if in_file else generated(labels)
    quick(source).save(tmp_path / "m.mlp")
    model = Model.load(tmp_path / "m.mlp")
    assert typed(model.labels) == typed(labels)
    assert set(model.predict(source).tolist()) <= set(labels)
    assert [one["support"] for one in model.evaluate(source)["classes"]] == [120 // len(labels)] * len(labels)


@pytest.mark.filterwarnings("ignore::mlpcore.DataWarning")
@pytest.mark.parametrize(
    ("cells", "in_frame", "in_file"),
    [
        (["0", "1", "10", "2"], ["0", "1", "2", "10"], [0, 1, 2, 10]),
        ([1.0, 2.0], [1.0, 2.0], [1, 2]),
        (["1.1", "1.10"], ["1.1", "1.10"], ["1.1", "1.10"]),
        (["low ", " low", "mid"], ["low", "mid"], ["low", "mid"]),
        (["Adelie", "Gentoo", "NA"], ["Adelie", "Gentoo", "NA"], ["Adelie", "Gentoo"]),
        (["YES", "NO", "NA", "?"], ["NA", "NO", "YES"], ["NO", "YES"]),
    ],
)
def test_only_a_file_leaves_the_type_to_be_inferred(cells, in_frame, in_file, tmp_path):
    table = generated(cells)
    assert typed(quick(table, task="classification").labels) == typed(in_frame)
    assert typed(quick(as_file(table, tmp_path), task="classification").labels) == typed(in_file)


def test_spellings_of_yes_merge_with_a_warning():
    table = generated(["yes", "Yes", "YES", "no", "Yes", "no"])
    with pytest.warns(DataWarning, match="spellings of one class: 'yes', 'Yes', 'YES'"):
        model = quick(table)
    assert model.labels == ("no", "Yes")
    assert [one["support"] for one in model.evaluate(table)["classes"]] == [40, 80]


@pytest.mark.filterwarnings("error")
def test_codes_and_categoricals_are_classes(tmp_path):
    codes = [f"{code:05}" for code in range(100, 9100, 300)]
    assert quick(as_file(generated(codes), tmp_path)).labels == tuple(codes)
    long = [LONG[0] + step for step in range(30)]
    assert quick(as_file(generated(long), tmp_path)).labels == tuple(long)
    table = generated([step / 2 for step in range(30)]).astype({"y": "category"})
    assert len(quick(table).labels) == len(quick(table[["x"]], table.y).labels) == 30


def test_answers_given_apart_are_read_as_the_column_is():
    table = generated(["low ", "mid", " high", "?"])
    with pytest.warns(DataWarning, match="left out 30 rows"):
        model = quick(table)
    assert model.evaluate(table[["x"]], table.y.tolist()) == model.evaluate(table)
    assert (model.evaluate(table)["rows"], model.evaluate(table)["unknown_labels"]) == (90, 0)
    prices = generated([f"${n}.50" for n in range(1, 9)])
    model = quick(prices)
    assert model.evaluate(prices[["x"]], prices.y) == model.evaluate(prices)


@pytest.mark.parametrize(
    ("answers", "labels", "indices"),
    [
        ([7, 8.0, "", None], ["007", "008"], [0, 1, MISSING, MISSING]),
        ([1, "001"], ["01", "001"], [UNKNOWN, 1]),
        (["CO", " Ni"], ["Co", "Ni"], [UNKNOWN, 1]),
        (["<=50K.", ">50k"], ["<=50K", ">50K"], [0, 1]),
        (["Shh", "SHH"], ["Shh", "Tnf"], [0, UNKNOWN]),
        ([True, 0], ["no", "yes"], [1, 0]),
        (["F", "N", "Y"], ["N", "Y"], [UNKNOWN, 0, 1]),
        ([str(LONG[1]), LONG[1] + 1], LONG, [1, UNKNOWN]),
    ],
)
def test_a_respelt_answer_matches_only_where_it_is_plain(answers, labels, indices):
    assert label_indices(answers, labels).tolist() == indices


@pytest.mark.parametrize(
    ("cells", "positive"),
    [(["fraud", "ok", "ok"], "fraud"), (["no", "yes", "yes"], "yes"), (["0", "1", "1"], "1"), ([2, 4, 4], 4)],
)
def test_the_positive_class_is_fixed_at_training(cells, positive, tmp_path):
    table = generated(cells)
    quick(table).save(tmp_path / "m.mlp")
    reversed_shares = pd.concat([table[table.y == cells[0]], table[:3]])
    for rows in (table, reversed_shares):
        assert Model.load(tmp_path / "m.mlp").evaluate(rows)["positive_label"] == positive


@pytest.mark.parametrize("rare", ["fraud", "theft"])
def test_a_version_1_model_gets_the_class_it_finds_less_likely(rare):
    table = pd.DataFrame({"x": np.random.default_rng(0).normal(size=300)})
    model = fit(table.assign(y=np.where(table.x > 1, rare, "ok")), "y", hidden=[8], epochs=30, threads=1)
    description, arrays = model.to_state()
    del description["target"]["positive"], description["target"]["never_negative"]
    assert Model.from_state(description, arrays).target.positive == model.labels.index(rare)


def test_a_class_of_one_row_is_left_out_of_the_model(tmp_path):
    table = generated(["cold", "flu"])
    table.loc[7, "y"] = "Ann has mumps"
    with pytest.warns(DataWarning, match=r"left out 1 row whose class .* row 8\)"):
        model = quick(table)
    model.save(tmp_path / "m.mlp")
    assert model.labels == ("cold", "flu") and b"mumps" not in (tmp_path / "m.mlp").read_bytes()
    assert quick({"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "y": [0, 0, 0, 1]}).labels == (0, 1)
    with pytest.raises(ValueError, match="two rows or more"):
        quick({"x": [1.5, 2.5, 3.5], "y": ["a", "b", "c"]})


def test_images_follow_the_same_rules(bars):
    model = quick(bars[0], [" 01", "001"] * 30)
    assert model.labels == ("001", "01")
    assert model.evaluate(bars[0], ["01 ", "001"] * 30)["unknown_labels"] == 0
