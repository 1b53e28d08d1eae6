"""Delimited text: its encodings, separators, archives, ragged rows and limits."""

import gzip
import zipfile

import pytest

import mlpcore
from mlpcore.base.wording import as_command
from mlpcore.tables import TableError, read_table
from mlpcore.tables.reading import delimited, records

FLATS = "city,m²,price\nKöln,50,1200.5\nOslo,72,2000\n"
ROWS = [["Köln", 50, 1200.5], ["Oslo", 72, 2000]]


@pytest.fixture
def saved(tmp_path):
    def save(content, name="t.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


def zipped(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def rows_of(path, *columns, **options):
    return read_table(path, columns or None, **options).to_numpy().tolist()


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig"])
def test_a_named_encoding(saved, encoding):
    assert rows_of(saved(FLATS.encode(encoding)), encoding=encoding) == ROWS
    assert rows_of(saved(gzip.compress(FLATS.encode(encoding)), "t.csv.gz"), encoding=encoding) == ROWS


def test_an_encoding_is_asked_for_and_never_guessed(saved):
    path = saved(FLATS.encode("cp1252"))
    with pytest.raises(TableError, match=r"not UTF-8.*encoding="):
        read_table(path)
    with as_command(), pytest.raises(TableError, match="--encoding cp1252"):
        read_table(path)
    with pytest.raises(TableError, match="not ascii text"):
        read_table(path, encoding="ascii")
    with pytest.raises(TableError, match="not the name of a text encoding"):
        read_table(path, encoding="windows")


@pytest.mark.parametrize(
    "beside", [{}, {"__MACOSX/data/._t.csv": "\0\5", "data/.DS_Store": "", "data/": ""}, {"README.txt": "Hi"}]
)
def test_a_zip_of_one_table(tmp_path, beside):
    assert rows_of(zipped(tmp_path / "t.zip", beside | {"data/t.csv": FLATS})) == ROWS


def test_other_zips_are_refused(tmp_path, saved):
    with pytest.raises(TableError, match=r"holds 'train\.csv', 'test\.csv'"):
        read_table(zipped(tmp_path / "t.zip", {"train.csv": FLATS, "test.csv": FLATS}))
    with pytest.raises(TableError, match="is empty"):
        read_table(zipped(tmp_path / "t.zip", {}))
    with pytest.raises(TableError, match="not a whole zip"):
        read_table(saved(FLATS, "t.zip"))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('18.0   8\t"big car"\n15.5   4\t"small car"\n', [[18, 8, "big car"], [15.5, 4, "small car"]]),
        ("a b\tc\n1.5 2.5\t3\n4.5 5.5\t6\n", [[1.5, 2.5, 3], [4.5, 5.5, 6]]),
        ("1\t2\t3\n4\t\t5\t6\n7 8 9\n", [[1, 2, 3], [4, 5, 6], [7, 8, 9]]),
        ("New York\t5\nSan Jose\t6\n", [["New York", 5], ["San Jose", 6]]),
        ("1 200\t5\n3 400\t6\n", [[1200, 5], [3400, 6]]),
    ],
)
def test_spaces_beside_tabs(saved, text, expected):
    assert rows_of(saved(text)) == expected


@pytest.mark.parametrize("cell", ["x" * 3_000_000, '"' + "a, b\n" * 1_000_000 + '"'], ids=["line", "lines"])
def test_a_very_long_cell(saved, cell):
    assert rows_of(saved(f"n,text,m\n1,{cell},2\n3,short,4\n"), "n", "m") == [[1, 2], [3, 4]]


@pytest.mark.parametrize("size", [1, 7, 40])
def test_rows_keep_their_cells_and_numbers_across_blocks(saved, monkeypatch, size):
    monkeypatch.setattr(delimited, "_PIECE_CHARACTERS", size)
    monkeypatch.setattr(records, "_BLOCK_BYTES", size)
    monkeypatch.setattr(records, "_BLOCK_BYTES_PER_COLUMN", 0)
    text = "n,text\n" + "".join(f'{n}, "one,\n\n""two"""{"," * (n % 2)}\n\n' for n in range(100)) + "\n \n"
    with pytest.warns(UserWarning, match="skipped 99 empty rows"):
        table = read_table(saved(text))
    assert table["n"].to_dict() == {2 + 2 * n: n for n in range(100)}
    assert set(table["text"]) == {'one, "two"'}
    with pytest.raises(TableError, match="row 204 opens a quote"):
        read_table(saved(text + '1,"open\n2,b\n'))


@pytest.mark.parametrize("late", [' "a, b"', ' "a b"', '"a\nb"'])
def test_awkward_quotes_after_plain_blocks(saved, monkeypatch, late):
    monkeypatch.setattr(delimited, "_PIECE_CHARACTERS", 40)
    monkeypatch.setattr(records, "_BLOCK_BYTES", 40)
    monkeypatch.setattr(records, "_BLOCK_BYTES_PER_COLUMN", 0)
    plain = '"1","x"\n' * 100
    table = read_table(saved(f"n,text\n{plain}2,{late}\n{plain}"))
    assert len(table) == 201 and table["text"][102] == " ".join(late.strip(' "').split())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("% flats\n\n@RELATION flats\n@attribute a numeric\n@data\n1,2\n", "ARFF"),
        ("+1 1:0.7 3:1\n-1 2:-0.5\n", "libsvm"),
        (",".join(["1"] * 50_001) + "\n", "50,001 columns"),
        ('a,b\nx,"y\nz,"w" v\n', "row 2 opens a quote"),
    ],
    ids=["ARFF", "libsvm", "wide", "stray quote"],
)
def test_refusals_name_the_cause(saved, text, message):
    with pytest.raises(TableError, match=message):
        read_table(saved(text))


def test_clock_times_are_not_libsvm(saved):
    assert rows_of(saved("1 08:00\n2 09:30\n")) == [[1, 28_800], [2, 34_200]]


def test_a_few_ragged_rows_stop_predictions_but_not_training(saved):
    lines = ["x,y", *(f"{n % 17}.5,{n % 17 * 2}.25" for n in range(100))]
    lines[10], lines[50] = "1,200.5,3", "7.5"
    path = saved("\n".join(lines))
    told = r"2 rows with too many or too few cells, starting with row 11 \(then 51\).*'1,200.5,3'"
    with pytest.warns(UserWarning, match=told):
        assert set(range(2, 102)) - set(read_table(path).index) == {11, 51}
    with pytest.warns(UserWarning, match=told):
        model = mlpcore.fit(path, "y", epochs=1)
        assert model.evaluate(path)["rows"] == 98
    with pytest.raises(TableError, match="row 11 has 3 cells, not 2"):
        model.predict(path)
    with pytest.raises(TableError, match=r"row 11 has 3 cells, not 2 \(and 5 more"):
        read_table(saved("\n".join([*lines, *["1,2,3"] * 4])))


@pytest.mark.parametrize(
    ("rows", "told"),
    [
        ("1,2\n3,4\n,\n", "1 empty row, starting with row 4"),
        ("1,2\n\n3,4\n,\n\n\n", r"2 empty rows, starting with row 3 \(then 5\)"),
        ("1,2\n# later\n3,4\n", "1 comment, starting with row 3"),
        ("1,2\na,b\n3,4\n", "1 repeat of the header, starting with row 3"),
    ],
)
def test_a_skipped_row_is_named(saved, rows, told):
    with pytest.warns(UserWarning, match=told):
        assert rows_of(saved(f"a,b\n{rows}")) == [[1, 2], [3, 4]]
