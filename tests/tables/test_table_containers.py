"""Workbooks, Parquet and data in memory give the same cells, and lose none."""

import datetime
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import mlpcore
from mlpcore.base.parquet_parts import holds_table
from mlpcore.tables import TableError, read_table
from mlpcore.tables.reading.in_memory import column_of
from mlpcore.tables.reading.layout import Expected
from mlpcore.tables.reading.sources import open_table

FLATS = [["city", "area", "price"], ["Oslo", 72, 2000], ["Paris", 50, 1200.5]]
FRAME = pd.DataFrame(FLATS[1:], columns=FLATS[0])
IDS = [1234567890123456789, 1234567890123456790, None]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def workbook(rows, cells=(), other_sheet=(), xml=None):
    """An .xlsx file. `xml` is a replacement to make in its text, for what openpyxl cannot write."""
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for sheet, own in ((book.active, cells), (book.create_sheet("other", 0), other_sheet)):
        for name in own:
            sheet[name] = "stray"
    book.save("plain.xlsx")
    with zipfile.ZipFile("plain.xlsx") as plain, zipfile.ZipFile("t.xlsx", "w") as changed:
        for name in plain.namelist():
            text = plain.read(name).decode().replace("<v></v>", "<v/>").replace(" />", "/>")
            changed.writestr(name, text.replace(*xml) if xml else text)
    return "t.xlsx"


def rows_of(source, *columns):
    return read_table(source, columns or None).to_numpy().tolist()


def test_xls():
    assert rows_of(Path(__file__).with_name("flats.xls")) == FLATS[1:]  # FLATS, written by xlwt


def ods(*sheets):
    """An .ods file. A row is a list of cells, or a number of empty rows."""

    def cell(value):
        if not isinstance(value, str):
            return f'<table:table-cell office:value-type="float" office:value="{value}"/>'
        if value.startswith("PT"):
            return f'<table:table-cell office:value-type="time" office:time-value="{value}"/>'
        return f'<table:table-cell office:value-type="string"><text:p>{value}</text:p></table:table-cell>'

    def row(cells):
        if isinstance(cells, int):
            return (
                f'<table:table-row table:number-rows-repeated="{cells}"><table:table-cell/></table:table-row>'
            )
        return f"<table:table-row>{''.join(map(cell, cells))}</table:table-row>"

    tables = (
        f'<table:table table:name="{n}">{"".join(map(row, own))}</table:table>'
        for n, own in enumerate(sheets)
    )
    with zipfile.ZipFile("t.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", "".join(tables))
    return "t.ods"


def test_ods():
    assert rows_of(ods(FLATS)) == FLATS[1:]
    assert rows_of(ods([["note"], 1_000_000, ["far"] * 200], FLATS), *FLATS[0]) == FLATS[1:]
    assert rows_of(ods([["elapsed"], ["PT26H30M00S"], ["PT02H00M00S"]])) == [[95_400], [7200]]


def test_a_workbook_in_a_zip():
    with zipfile.ZipFile("t.zip", "w") as archive:
        archive.write(workbook(FLATS))
    assert rows_of("t.zip") == FLATS[1:]


@pytest.mark.parametrize("far", ["XFD1048576", "Z1048576", "C1000000"])
def test_a_far_cell(far):
    assert rows_of(workbook(FLATS, other_sheet=["A1", far]), *FLATS[0]) == FLATS[1:]
    with pytest.warns(UserWarning, match=f"1 cell far from the table, starting with {far}"):
        assert rows_of(workbook(FLATS, [far])) == FLATS[1:]


def test_many_far_cells():
    scattered = ["A1", *(f"Z{row}" for row in range(1_000_000, 1_000_200))]
    with pytest.warns(UserWarning, match="read only the sheet 'Sheet'"):
        assert rows_of(workbook(FLATS, other_sheet=scattered), *FLATS[0]) == FLATS[1:]
    with pytest.raises(TableError, match="'Sheet' spans too many cells"):
        read_table(workbook(FLATS, scattered[1:]))


@pytest.mark.parametrize("stored", ["<v/>", "<v>0</v>"], ids=["openpyxl", "XlsxWriter"])
def test_a_formula_with_no_stored_value(stored):
    path = workbook([["a", "twice"], [1, "=A2*2"], [2, "=A3*2"]], xml=("<v/>", stored))
    told = "'twice' has 2 formulas with no stored value, starting with B2"
    with pytest.raises(TableError, match=told):
        mlpcore.fit(path, "twice")
    with pytest.warns(UserWarning, match=told):
        assert read_table(path)["twice"].isna().all()


def test_a_formula_with_its_value():
    assert rows_of(workbook([["a", "twice"], [1, "=A2*2"]], xml=("<v/>", "<v>2</v>")), "twice") == [[2]]


def test_durations():
    times = [datetime.timedelta(hours=hours) for hours in (2, 26.5, -1)]
    frame = pd.DataFrame({"elapsed": times})
    frame.to_parquet("t.parquet")
    for source in (workbook([["elapsed"], *zip(times)]), frame, "t.parquet", {"elapsed": times}):
        assert rows_of(source) == [[7200], [95_400], [-3600]]


def test_integers_stay_exact():
    arrow = pa.table({"id": IDS, "n": [1, 2, 3]})
    pq.write_table(arrow, "t.parquet")
    rows = list(zip(IDS, [1, 2, 3], strict=True))
    sources = [
        arrow,
        "t.parquet",
        arrow.to_pydict(),
        arrow.to_pylist(),
        {"id": arrow["id"]},
        rows,
        iter(rows),
        np.array(rows, object),
        pd.DataFrame({"id": pd.array(IDS, "Int64")}),
        pd.DataFrame({"id": pd.Categorical(pd.array(IDS, "Int64"))}),
    ]
    expected = [str(IDS[0]), str(IDS[1]), ""]
    for source in sources:
        assert open_table(source, Expected()).column(0).text().to_pylist() == expected
    assert column_of(IDS, "id").text().to_pylist() == expected
    path = workbook([["id"], [777], [7]], xml=("<v>777<", f"<v>{IDS[0]}<"))
    assert open_table(path, Expected()).column(0).text().to_pylist() == [str(IDS[0]), "7"]


def test_a_number_among_timestamps_is_no_timestamp():
    column = open_table({"at": [datetime.datetime(2024, 1, 31, 5), 7]}, Expected()).column(0)
    assert column.text().to_pylist() == ["2024-01-31 05:00:00", "7"]


def test_declared_categories_stay_known():
    frame = FRAME.astype({"city": "category", "area": "category"})
    frame.to_parquet("t.parquet")
    for source in (frame, "t.parquet", pa.table(frame), dict(frame.items())):
        assert [own.categorical for own in open_table(source, Expected()).columns()] == [True, True, False]


def test_a_folder_of_parts():
    Path("out").mkdir()
    for number in range(11):
        FRAME.assign(area=number).to_parquet(f"out/part.{number}.parquet")
    for name in ("_SUCCESS", ".part.0.parquet.crc"):
        Path("out", name).touch()
    assert holds_table("out")
    assert read_table("out")["area"].tolist() == np.repeat(range(11), 2).tolist()
    FRAME[["city"]].to_parquet("out/cities.parquet")
    with pytest.raises(TableError, match=r"more than one table.*'area', 'price'"):
        read_table("out")


def test_a_partitioned_folder():
    FRAME.assign(code=["01", None], city=["Oslo/N", "Paris"]).to_parquet(
        "out", partition_cols=["city", "code"]
    )
    table = open_table("out", Expected())
    cells = {column.name: column.text().to_pylist() for column in table.columns()}
    assert cells == {
        "area": ["72", "50"],
        "price": ["2000", "1200.5"],
        "city": ["Oslo/N", "Paris"],
        "code": ["01", ""],
    }


def test_a_folder_of_pictures_is_no_table():
    Path("cat").mkdir()
    assert not holds_table(".")
    FRAME.to_parquet("metadata.parquet")
    for name in "abc":
        Path("cat", f"{name}.png").touch()
    assert not holds_table(".")
    with pytest.raises(TableError, match="no Parquet files"):
        read_table("cat")
