"""Folds, weights and several targets, on generated tables."""

import numpy as np
import pandas as pd
import pytest

from mlpcore.tables.options import TableOptions
from mlpcore.tables.training_table import TrainingTable

RANDOM = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "x": RANDOM.normal(size=600),
        "shop": RANDOM.choice(list("abc"), 600),
        "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(RANDOM.integers(200, size=600), "D"),
        "stars": RANDOM.integers(6, size=600),
        "rare": np.where(np.arange(600) % 60, "no", "yes"),
        "y": RANDOM.normal(size=600),
    }
)


def read(table=TABLE, target="y", **options):
    return TrainingTable(table, target, TableOptions(**options))


def test_folds_share_out_each_class():
    folds = read(target="rare").folds(5, 0)
    assert np.bincount(folds.of_row).tolist() == [120] * 5
    assert np.bincount(folds.of_row[TABLE.rare == "yes"]).tolist() == [2] * 5
    assert (folds.of_row != read(target="rare").folds(5, 1).of_row).any()


@pytest.mark.parametrize("columns", [["x", "y"], list(TABLE)])
@pytest.mark.parametrize("times", [2, 7])
def test_copies_share_a_fold(columns, times):
    folds = read(pd.concat([TABLE[columns]] * times)).folds(5, 0)
    for own in (folds.of_row, folds.groups):
        np.testing.assert_array_equal(own, np.tile(own[:600], times))
    assert len(set(folds.groups)) == 600
    assert "copies" in folds.description


def test_rows_that_coincide_by_chance_are_not_copies():
    towns = np.arange(600) % 100
    related = {"town": [f"t{i}" for i in towns], "code": [f"c{i}" for i in towns], "y": TABLE.y}
    for table in (TABLE[["shop", "stars", "y"]], related, pd.DataFrame(related)[["town", "y"]]):
        assert len(set(read(table).folds(5, 0).groups)) == 600


def test_split_by_decides_the_folds():
    by_shop = read(split_by="shop").folds(5, 0)
    assert (by_shop.count, by_shop.ordered) == (3, False)
    assert TABLE.groupby(by_shop.of_row).shop.nunique().tolist() == [1, 1, 1]
    by_day = read(split_by="day").folds(5, 0)
    days = TABLE.groupby(by_day.of_row).day
    assert (by_day.count, by_day.ordered) == (5, True)
    assert (days.max().to_numpy()[:-1] < days.min().to_numpy()[1:]).all()
    with pytest.raises(ValueError, match="all have the same 'shop'"):
        read(TABLE.assign(shop="a"), split_by="shop").folds(5, 0)


def test_latest_rows():
    name, latest = read(TABLE.assign(born=TABLE.day[::-1].to_numpy() - np.timedelta64(9999, "D"))).latest(0.2)
    assert name == "day"
    assert TABLE.day[latest].min() > TABLE.day[~latest].max()
    assert latest.mean() == pytest.approx(0.2, abs=0.01)
    assert read(ignore=["day"]).latest(0.2) is None


@pytest.mark.parametrize("weight", ["Stars", TABLE.stars, TABLE.stars.to_numpy(), TABLE.stars.tolist()])
def test_weights(weight):
    table = read(weight=weight)
    encoding, _, values = table.encoding(table.usable)
    counted = TABLE[TABLE.stars > 0]
    np.testing.assert_array_equal(table.weights[table.usable], counted.stars)
    np.testing.assert_array_equal(table.answers[0].values[table.usable], counted.y)
    np.testing.assert_array_equal(values[:, 0], counted.x)
    assert table.notes == [f"left out {600 - len(counted)} rows with a weight of 0"]
    if isinstance(weight, str):
        np.testing.assert_array_equal(encoding.encode(TABLE, labelled=True).weights, TABLE.stars)
        assert encoding.encode(TABLE.drop(columns="stars"), labelled=True).weights is None


@pytest.mark.parametrize(
    ("weight", "message"),
    [
        ("x", "a number from 0 to"),
        ("shop", "a number from 0 to"),
        ("y", "both a target and the weights"),
        ([1, 2], "each of the 600 rows"),
        (np.zeros(600), "all 0"),
        (np.full(600, np.nan), "a number from 0 to"),
        (np.full(600, np.inf), "a number from 0 to"),
    ],
)
def test_unusable_weights(weight, message):
    with pytest.raises(ValueError, match=message):
        read(weight=weight)


def test_several_targets():
    gappy = TABLE.assign(y=TABLE.y.where(TABLE.index != 3))
    table = read(gappy, ["stars", 5, "y"])
    assert table.target_names == ("stars", "rare", "y")
    labels = [answers.labels for answers in table.answers]
    assert labels == [None, ("no", "yes"), None]
    assert len(table.usable) == 599
    assert "left out 1 row with no readable 'y'" in table.notes[0]
    encoding, _, _ = table.encoding(table.usable)
    assert [column.name for column in encoding.columns] == ["x", "shop", "day"]
    answers = TABLE[["stars", "rare", "y"]]
    encoded = encoding.encode(TABLE, labelled=True, labels=labels)
    assert encoded.answers.tolist() == answers.to_numpy().tolist()
    assert (
        encoding.with_answers(encoded, TABLE[["y", "stars", "rare"]], labels).answers == encoded.answers
    ).all()


def test_targets_may_be_an_index_of_names():
    assert read(TABLE, TABLE.columns[-2:]).target_names == ("rare", "y")


def test_answers_given_apart():
    inputs, answers = TABLE[["x", "shop"]], TABLE[["stars", "y"]]
    assert read(inputs, answers).target_names == ("stars", "y")
    assert read(inputs, answers.to_numpy()).target_names == ("target 1", "target 2")
    assert read(inputs, TABLE.rare.tolist()).answers[0].labels == ("no", "yes")
    assert read(TABLE[:3], [2, 1, 3]).answers[0].values.tolist() == [2, 1, 3]


@pytest.mark.parametrize(
    ("target", "message"),
    [
        (["y", "shop"], "'shop' has 3 classes"),
        (["y", "star"], "did you mean 'stars'"),
        (["y", 6], "one column twice"),
        (["y", "y"], "one column twice"),
        (TABLE[["x", "y"]], "also in the table"),
    ],
)
def test_unusable_targets(target, message):
    with pytest.raises(ValueError, match=message):
        read(target=target)


def test_weights_taken_from_the_table_are_no_input():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.uniform(1, 2, (40, 3)), columns=["x", "w", "y"])

    def inputs(weight):
        training = TrainingTable(table, "y", TableOptions(weight=weight))
        np.testing.assert_array_equal(training.weights, weight)
        return [column.name for column in training.encoding(training.usable)[0].columns]

    assert inputs(table.w) == ["x"]
    assert inputs(1 / table.w) == inputs(table.y) == ["x", "w"]


def test_an_oversampled_class_is_copies():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(310, 2)), columns=["a", "b"])
    table = pd.concat([table[:300].assign(y=0), *[table[300:].assign(y=1)] * 30])
    folds = TrainingTable(table, "y", TableOptions()).folds(5, 0)
    assert table.assign(fold=folds.of_row).groupby("a").fold.nunique().max() == 1
