"""Cells are read right, or the message names the row and the column."""

import numpy as np
import pandas as pd
import pytest

from mlpcore.tables import TableError, read_table


@pytest.fixture
def read(tmp_path):
    def read_cells(cells, separator=",", **options):
        path = tmp_path / "cells.csv"
        pd.DataFrame({"name": "a", "x": cells}).to_csv(path, sep=separator, index=False)
        return read_table(path, ["x"], **options)["x"].tolist()

    return read_cells


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1234.5", "-2", "+3e2", ".5"], [1234.5, -2, 300, 0.5]),
        (["1,234.5", "12", "1,000"], [1234.5, 12, 1000]),
        (["1.234,5", "12", "1.000"], [1234.5, 12, 1000]),
        (["12,5", "1,234", "1,5E2"], [12.5, 1.234, 150]),
        (["0,123", "1,234"], [0.123, 1.234]),
        (["1.234.567", "1.234"], [1234567, 1234]),
        (["1\xa0234,5", "2\u202f000"], [1234.5, 2000]),
        (["1'234.50", "12,34,567"], [1234.5, 1234567]),
        (["$1,200", "-$5", "$-5", "($7.50)", "8"], [1200, -5, -5, -7.5, 8]),
        (["1", "2", "$3"], [1, 2, 3]),
        (["12,50 €", "3 €"], [12.5, 3]),
        (["\u22124", "5-", "(6)", "\uff11\uff12"], [-4, -5, -6, 12]),
        (["$ 1,200.00", "$ -", "$ (5.00)", "$-"], [1200, 0, -5, 0]),
        (["12,-", "kr 1.200,50", "7,-"], [12, 1200.5, 7]),
        (["HKD 12.50", "HKD 3"], [12.5, 3]),
        (["3,50 €", "- €"], [3.5, 0]),
        (["0 days 01:00:00", "1 day, 0:00:01.5", "-1 days +23:00:00"], [3600, 86_401.5, -3600]),
        (["23:00:00", "25:10:00", "100:00:01"], [82_800, 90_600, 360_001]),
        (["15%", "2.5 %"], [15, 2.5]),
        (["70 kg", "80kg", "90"], [70, 80, 90]),
        (["70 m²", "80 m²"], [70, 80]),
        (["1 year", "2 years", "3 years"], [1, 2, 3]),
        (["1", "n/a", "#DIV/0!", "-", "?", "None", ""], [1, *[np.nan] * 6]),
        (["10.0.0.1", "::ffff:10.0.0.2", "2001:db8::1"], [167772161, 167772162, 2**32 + 0x20010DB80000]),
        (["00:01", "1:00 PM", "12:00:30 am", "18.00.00"], [60, 13 * 3600, 30, 18 * 3600]),
        (["TRUE", "false", "Yes", " n "], [1, 0, 1, 0]),
    ],
)
@pytest.mark.parametrize("separator", ",;\t")
def test_values(read, cells, expected, separator):
    np.testing.assert_array_equal(read(cells, separator), expected)


@pytest.mark.parametrize("odd", ["about 12", "12..5", "1O5", "12k", "15%", "12,5", "<0.5", "inf", "1e999"])
@pytest.mark.parametrize("n_rows", [20, 2000])
def test_one_odd_cell_is_named(read, odd, n_rows):
    cells = [f"{index}.25" for index in range(n_rows)]
    cells[-3] = odd
    with pytest.warns(UserWarning, match=f"'x': read 1 cell as missing: row {n_rows - 1} has '{odd}'"):
        values = read(cells)
    np.testing.assert_array_equal(values[-4:-1], [n_rows - 3.75, np.nan, n_rows - 1.75])


@pytest.mark.parametrize("units", [("kg", "g"), ("€", "$"), ("%", ""), ("K", "M")])
def test_mixed_units_are_named(read, units):
    with pytest.raises(TableError, match="row 2 has"):
        read([f"{index} {units[index % 3 == 0]}" for index in range(60)])


def test_a_frequent_word_does_not_turn_measurements_into_categories(read):
    cells = [f"{index}.5" if index % 4 == 0 else "not taken" for index in range(200)]
    with pytest.raises(TableError, match=r"row 3 has 'not taken'.*missing="):
        read(cells)
    assert np.nansum(read(cells, missing=["Not taken"])) == sum(range(0, 200, 4)) + 25


@pytest.mark.filterwarnings("ignore:.*read as categories")
def test_regular_codes_are_categories(read):
    assert read(["0", "1", "2", "3+"] * 5)[:4] == ["0", "1", "2", "3+"]
    assert read(["1st", "2nd", "3rd"] * 5)[:3] == ["1st", "2nd", "3rd"]


@pytest.mark.parametrize("hedge", ["~", "<", "about "])
def test_hedged_numbers_are_named(read, hedge):
    with pytest.raises(TableError, match=f"row 2 has '{hedge}0'"):
        read([f"{hedge}{index}" for index in range(50)])


@pytest.mark.parametrize("cells", [["1.2.10", "1.3.11", "2.0.1"], ["2010-11", "2011-12", "2012-13"]])
def test_versions_and_seasons_are_not_dates(read, cells):
    assert read(cells) == cells


def test_intervals_in_a_dataframe():
    assert read_table({"x": pd.cut([1, 9], [0, 5, 10])})["x"].tolist() == ["(0, 5]", "(5, 10]"]


def test_one_slip_does_not_turn_thousands_into_decimals(read):
    with pytest.raises(TableError, match="row 72 has '1,20'"):
        read([*(f"1,{index}" for index in range(200, 270)), "1,20"])


def test_a_mark_that_could_be_either(read):
    assert read(["1,234", "5,678"]) == [1234, 5678]
    assert read(["1.234", "5.678"]) == [1.234, 5.678]
    for cells, separator in ((["1,234", "5"], ";"), (["1.234", "5"], ";"), (["1,234", "5"], "\t")):
        with pytest.raises(TableError, match=r"row 2.*decimal="):
            read(cells, separator)
    assert read(["1,234", "5"], ";", decimal=",") == [1.234, 5]
    assert read(["1.234", "5"], ";", decimal=",") == [1234, 5]


def test_missing_codes_match_by_value(read):
    np.testing.assert_array_equal(
        read(["-200", "-200,0", "2,5"], ";", missing=["-200"]), [np.nan, np.nan, 2.5]
    )


def test_spellings_of_a_category(read):
    cells = ["Zürich", "Zürich", "zu\u0308rich ", "ZÜRICH.", "None", "-"]
    assert read(cells) == ["Zürich"] * 4 + ["None", "-"]
    assert read(["a", "A", "b", "B"]) == ["a", "A", "b", "B"]


@pytest.mark.parametrize(
    "cell",
    ["2024-01-31", "2024/1/31", "20240131", "31/01/2024", "1/31/24", "31.01.2024", "31 Jan 2024", "31-JAN-24",
     "Wed, January 31st, 2024", "2024-01-31T00:00:00Z", "2024-01-31 02:00+02:00", "1/31/2024 12:00 AM",
     "Wed Jan 31 00:00:00 2024", "Wed Jan 31 01:00:00 +0100 2024", "31/Jan/2024:01:00:00 +0100"],
)  # fmt: skip
def test_dates(read, cell):
    assert read([cell]) == [pd.Timestamp("2024-01-31")]


def test_months_and_a_databases_empty_date(read):
    assert read(["02/2024", "0000-00-00", "12/2023"]) == [
        pd.Timestamp("2024-02"),
        pd.NaT,
        pd.Timestamp("2023-12"),
    ]


def test_minutes_are_not_taken_for_hours(read):
    with pytest.raises(TableError, match="row 2 has '59:30'"):
        read(["59:30", "1:02:10", "1:05:00"])


@pytest.mark.filterwarnings("ignore:.*C536379")
def test_only_the_name_of_a_code_excuses_an_odd_cell():
    cells = [*map(str, range(536_000, 536_099)), "C536379"]
    for name in ("InvoiceNo", "stock code", "ZIP", "customer_id"):
        assert read_table({name: cells})[name].tolist() == cells
    for name in ("tickets", "invoice total", "NO", "paid", "lines of code"):
        assert read_table({name: cells})[name].isna().tolist() == [False] * 99 + [True]


def test_date_order_is_never_guessed(read):
    with pytest.raises(TableError, match="date_order="):
        read(["01/02/2024", "03/04/2024"])
    with pytest.raises(TableError, match="year first"):
        read([f"24/01/{day}" for day in range(10, 20)])
    with pytest.raises(TableError, match="row 4 has '01/14/2024'"):
        read(["13/01/2024", "14/01/2024", "01/14/2024"])
    with pytest.raises(TableError, match="row 2 has '13/01/2024'"):
        read(["13/01/2024"], date_order="mdy")
    assert read(["01/02/2024", "13/04/2024"])[0] == pd.Timestamp("2024-02-01")
    assert read(["01/02/2024"], date_order="month-first") == [pd.Timestamp("2024-01-02")]
