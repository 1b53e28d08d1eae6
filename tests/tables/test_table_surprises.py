"""Odd cells, wild values, unseen categories and columns left out. The tables are generated."""

import json

import numpy as np
import pandas as pd
import pytest

from mlpcore import fit
from mlpcore.base.wording import as_command
from mlpcore.tables import TableError, read_table
from mlpcore.tables.options import TableOptions
from mlpcore.tables.training_table import TrainingTable

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def houses(n=400, seed=0):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "area": random.uniform(30, 200, n).round(1),
            "debt": random.lognormal(8, 1.5, n),
            "city": random.choice(["Oslo", "Rome"], n),
            "street": [f"street {k}" for k in random.zipf(1.6, n)],
            "sold": pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(300, size=n), "D"),
            "price": random.normal(size=n),
        }
    )


def quick(table, **options):
    return fit(table, "price", epochs=1, hidden=2, threads=1, **options)


def notes_of(table, **options):
    training = TrainingTable(table, "price", TableOptions(**options))
    training.encoding(training.usable)
    return "\n".join(training.notes)


def spoilt(cells, every, word):
    return [word.format(i) if i % every == 1 else str(cell) for i, cell in enumerate(cells)]


@pytest.mark.parametrize(
    "cells",
    [
        houses().area,
        houses().sold,
        houses().sold.dt.strftime("%d/%m/%Y"),
        [f"{i % 24}:{i % 60:02}" for i in range(400)],
        [f"10.0.{i % 200}.1" for i in range(400)],
        [i % 5 for i in range(400)],
    ],
    ids=["numbers", "dates", "written dates", "times", "addresses", "ratings"],
)
@pytest.mark.parametrize("word", ["Ask For Price", "#SPILL!", "{0} - 2850"])
def test_a_few_odd_cells_are_missing(cells, word):
    table = houses().assign(x=spoilt(cells, 20, word))
    told = f"column 'x': read 20 cells as missing: row 2 has '{word.format(1)}'"
    assert told in notes_of(table)
    model, empty = quick(table), table.assign(x=spoilt(cells, 20, ""))
    encoded = model.encode(table)
    assert len(encoded.notes) == 1 and told in encoded.notes[0]
    np.testing.assert_array_equal(encoded.inputs, model.encode(empty).inputs)
    np.testing.assert_array_equal(model.encode(table[1:2]).inputs, encoded.inputs[1:2])


def test_after_clean_training_only_a_few_odd_cells_pass():
    model, new = quick(houses()), houses().assign(area=spoilt(houses().area, 100, "ask"))
    assert "read 4 cells as missing" in model.encode(new).notes[0]
    with pytest.raises(TableError, match="column 'area': row 1 has 'ask'"):
        model.predict(new[1:2])


def test_many_odd_cells_make_categories_if_the_cells_repeat():
    table = houses().assign(x=spoilt([i % 30 + 0.5 for i in range(400)], 5, "studio"))
    assert "column 'x' is read as categories, because row 2 has 'studio'" in notes_of(table)
    assert "studio" in quick(table).encoding.columns[-1].categories


def test_all_mixed_columns_are_named_at_once_and_can_be_forced():
    table = houses().assign(area=spoilt(houses().area, 5, "{0} - 999"), debt=spoilt(houses().debt, 5, "ask"))
    with pytest.raises(TableError, match=r"'area': row 2 .*79 more.*'debt': row 2 has 'ask'.*numeric="):
        quick(table)
    assert "read 80 cells" in quick(table, numeric=["area", "debt"]).encode(table).notes[0]
    with pytest.raises(TableError, match="'city': row 1"):
        quick(houses(), numeric=["city"])


def test_one_date_in_the_other_order_is_odd():
    days = read_table({"x": [f"{day}/01/2024" for day in range(10, 30)] + ["01/31/2024"]}).x
    assert days.isna().tolist() == [False] * 20 + [True] and days.iloc[0] == pd.Timestamp("2024-01-10")


@pytest.mark.parametrize(
    ("name", "cell"),
    [("area", 1500), ("area", -900), ("debt", 1e9), ("sold", "1900-01-01"), ("city", "Lima")],
)
def test_one_surprising_cell_is_named_and_counted(name, cell):
    new = houses(200, seed=1).astype(object)
    new.loc[7, name] = cell
    (note,) = quick(houses()).encode(new).notes
    assert f"column '{name}': row 8 has" in note and "(1 such row)" in note


def test_ordinary_new_rows_surprise_nobody():
    model = quick(houses())
    later = houses(1000, seed=1).assign(sold=lambda table: table.sold + pd.Timedelta(days=2000))
    assert not model.encode(later).notes and not model.encode(houses()).notes


def test_new_categories_stand_out_from_the_rare_ones_of_training():
    table = houses()
    table.loc[0, "city"] = "Bern"
    model = quick(table)
    assert not model.encode(table).notes
    assert "(1 such row)" in model.encode(table[1:11].assign(city=["Lima", *["Oslo"] * 9])).notes[0]
    assert "'Roma'" in model.encode(table.replace("Rome", "Roma")).notes[0]


def test_each_column_left_out_unasked_is_a_note_and_no_option_is_saved():
    table = houses().assign(
        id=range(400), fixed=7, void=None, day=[f"0{i % 9 + 1}/0{i % 7 + 1}/2024" for i in range(400)]
    )
    notes = notes_of(table, ignore=["debt"])
    assert all(f"left out the column '{name}'" in notes for name in ("id", "fixed", "void", "day"))
    assert "debt" not in notes and "numeric= keeps it" in notes
    with as_command():
        assert "--date-order" in notes_of(table)
        assert "--" not in json.dumps(quick(table).encoding.to_state()[0])


def test_a_few_strays_in_training_hide_no_unseen_category():
    table, new = houses(), houses(1000, seed=1)
    table.loc[:2, "city"] = ["Bern", "Graz", "Linz"]
    model = quick(table)
    assert not model.encode(new).notes
    new.loc[500, "city"] = "Lima"
    (note,) = model.encode(new).notes
    assert "row 501 has 'Lima'" in note and "(1 such row)" in note


def test_an_unseen_category_that_repeats_stands_out_from_a_long_tail():
    def table(seed):
        streets = np.random.default_rng(seed).zipf(1.2, 1000)
        return houses(1000, seed).assign(street=[f"street {k}" for k in streets])

    model, new = quick(table(0), categorical="street"), table(1)
    assert not model.encode(new).notes
    new.loc[:39, "street"] = "New Road"
    assert "'New Road'" in model.encode(new).notes[0]
