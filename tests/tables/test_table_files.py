"""One table, saved in many ways, reads the same or gets a message that names the cause."""

import gzip
import os
import threading

import pandas as pd
import pytest

from mlpcore.tables import TableError, read_table

pytestmark = pytest.mark.filterwarnings("ignore:.*skipped")

HEADER = "city,area,price\n"
BODY = 'Paris,50,1200.5\n"Rome, Lazio",61,900\nOslo,72,2000\n'
CLEAN = HEADER + BODY
EXPECTED = [["Paris", 50, 1200.5], ["Rome, Lazio", 61, 900], ["Oslo", 72, 2000]]
SEMICOLONS = "city;area;price\nParis;50;1.200,5\nRome, Lazio;61;900\nOslo;72;2.000\n"
FORMS = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "Windows": CLEAN.replace("\n", "\r\n"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "semicolons": SEMICOLONS,
    "tabs": SEMICOLONS.replace(";", "\t"),
    "bars": SEMICOLONS.replace(";", " | "),
    "spaces": 'city  area price\nParis  50 1200.5\n"Rome, Lazio" 61 900\nOslo   72   2000\n',
    "spaced quote": 'city, area, price\nParis, 50, "1,200.5"\n"Rome, Lazio", 61, 900\nOslo, 72, 2000\n',
    "separator line": "sep=;\n" + SEMICOLONS,
    "title": "Flats,,\n,,\n" + CLEAN,
    "title of two lines": '"Flats\nfor sale"\n\n' + CLEAN,
    "comments": "# exported today\n# by the shop\n" + CLEAN,
    "group names": "Place,,Money\n" + CLEAN,
    "units": HEADER + ",m2,EUR\n" + BODY,
    "survey": HEADER + "Where?,How large?,How dear?\n{Q1},{Q2},{Q3}\n" + BODY,
    "rule": HEADER + "---,---:,=====\n" + BODY,
    "no units": HEADER + ",-,-\n" + BODY,
    "empty rows": "\n" + HEADER + "\n,,\n" + BODY + "  \n,,\n",
    "separator at the end": CLEAN.replace("\n", ",\n"),
    "separator after the data only": HEADER + BODY.replace("\n", ",\n"),
    "totals": CLEAN + "Total,183,4100.5\n",
    "subtotals": CLEAN.replace("Oslo", "Subtotal,111,2100.5\nOslo") + "Subtotal,72,2000\nTotal,183,4100.5\n",
    "named subtotals": CLEAN.replace("Oslo", "South Total,,2100.5\nOslo") + "North Total,,2000\n",
    "footnote": CLEAN + "\nSource: the shop\n",
    "code fence": f"```csv\n{CLEAN}```\n",
    "two files joined": CLEAN.replace("Oslo", HEADER + "Oslo"),
}


def written(folder, content, name="flats.csv"):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("columns", [None, ["CITY", "area", "price"]])
def test_forms_of_text(tmp_path, form, columns):
    assert read_table(written(tmp_path, FORMS[form]), columns).to_numpy().tolist() == EXPECTED


@pytest.mark.parametrize("form", ["clean", "semicolons", "tabs"])
def test_no_header(tmp_path, form):
    table = read_table(written(tmp_path, FORMS[form].split("\n", 1)[1]), ["1", "2", "3"])
    assert table.to_numpy().tolist() == EXPECTED


def test_other_containers(tmp_path):
    frame = pd.DataFrame(EXPECTED, columns=["city", "area", "price"])
    frame.to_parquet(tmp_path / "flats.parquet")
    with pd.ExcelWriter(tmp_path / "flats.xlsx") as book:
        pd.DataFrame({"notes": ["see the next sheet"]}).to_excel(book, sheet_name="notes", index=False)
        frame.to_excel(book, sheet_name="data", index=False, startrow=2, startcol=1)
    zipped = written(tmp_path, gzip.compress(CLEAN.encode()), "FLATS.CSV.GZ")
    categorical = frame.astype({"city": "category", "area": "Int64"})
    for source in (tmp_path / "flats.parquet", tmp_path / "flats.xlsx", zipped, frame, categorical):
        assert read_table(source, list(frame)).to_numpy().tolist() == EXPECTED


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs POSIX named pipes")
def test_a_pipe(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    threading.Thread(target=written, args=(tmp_path, CLEAN, "pipe"), daemon=True).start()
    assert read_table(tmp_path / "pipe").to_numpy().tolist() == EXPECTED


def test_a_workbook_number_is_never_taken_for_thousands(tmp_path):
    pd.DataFrame({"a": ["1,5", "2,5"], "b": [1.234, 5.678]}).to_excel(tmp_path / "t.xlsx", index=False)
    assert read_table(tmp_path / "t.xlsx").to_numpy().tolist() == [[1.5, 1.234], [2.5, 5.678]]


def test_skipped_rows_are_reported_and_the_rest_keep_their_numbers(tmp_path):
    with pytest.warns(UserWarning) as caught:
        table = read_table(written(tmp_path, "Flats\n\n" + HEADER + "\n" + BODY + "Total,183,4100.5\n"))
    assert list(table.index) == [5, 6, 7]
    assert "rows 1 to 2" in str(caught[0].message) and "row 8" in str(caught[2].message)
    assert "1 empty row, starting with row 4" in str(caught[1].message)


def test_a_single_column_keeps_its_missing_cells(tmp_path):
    table = read_table(written(tmp_path, 'area\n1\n""\n\n3\n\n'))
    assert table["area"].fillna(0).to_dict() == {2: 1, 3: 0, 5: 3}


@pytest.mark.parametrize(("last", "n_rows"), [("45,All,450", 9), ("45,All,451", 10)])
def test_totals_need_no_label(tmp_path, last, n_rows):
    rows = "".join(f"{index},Oslo,{index}0\n" for index in range(1, 10))
    assert len(read_table(written(tmp_path, f"area,city,price\n{rows}{last}"))) == n_rows


@pytest.mark.parametrize("rows", ["Total,80,1500\n", "Total,183,1\nLima,1,2\nBonn,3,4\nTotal,9,9\n"])
def test_a_total_that_adds_nothing_up_is_data(tmp_path, rows):
    table = read_table(written(tmp_path, CLEAN + rows + "Bern,40,700\n"))
    assert len(table) == 4 + rows.count("\n")


def test_a_line_break_inside_quotes(tmp_path):
    table = read_table(written(tmp_path, 'id,note\n1,"Hello,\nworld, again"\n2,bye\n'))
    assert table["note"].tolist() == ["Hello, world, again", "bye"]


@pytest.mark.parametrize("last", ["Total,80,1500", "#7,,", "Lima,,"])
def test_a_last_row_of_data_stays(tmp_path, last):
    assert len(read_table(written(tmp_path, CLEAN.replace("Paris", "#1") + last))) == 4


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", "", "is empty"),
        ("t.csv", CLEAN + "Lima,80,1,500\n", "row 5 has 4 cells"),
        ("t.csv", CLEAN + "Lima,80", "row 5 has 2 cells"),
        ("t.csv", HEADER + 'Lima,80,"1500\n' + "Oslo,72,2000\n" * 3, "row 2 opens a quote"),
        ("t.csv", HEADER + '",80,1500\nOslo,72,2000\n",72,2000\n', "row 2 opens a quote"),
        ("t.csv", CLEAN.replace("area", "price"), "2 columns named 'price'"),
        ("t.csv", CLEAN.replace("price", "prices"), "did you mean 'prices'"),
        ("t.csv", CLEAN.encode("utf-16"), "not UTF-8"),
        ("t.csv", (CLEAN + BODY * 2000 + "Köln,1,2\n").encode("cp1252"), "not UTF-8"),
        ("t.csv.gz", gzip.compress((CLEAN + BODY * 2000).encode())[:-20], "not a whole gzip"),
        ("t.xlsx", CLEAN, "not a .xlsx file"),
        ("t.parquet", CLEAN, "not a .parquet file"),
    ],
    ids=lambda value: value if len(value) < 30 and isinstance(value, str) else "",
)
def test_refusals(tmp_path, name, content, message):
    with pytest.raises(TableError, match=message):
        read_table(written(tmp_path, content, name), ["price"])
