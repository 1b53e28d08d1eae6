"""Every container of the same rows gives the same answers, notes and errors."""

import datetime
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from mlpcore import Model, fit
from mlpcore.model.ensemble import member_sums
from mlpcore.tables.records import record_reader

NAN, DAY = float("nan"), datetime.date(2021, 3, 4)
#: For each column, ordinary cells and then awkward ones.
CELLS = {
    "size": (
        [1.5, 2, 0.125],
        [None, NAN, -999, "2.5", "1,5", "1.234", " 3 ", "n/a", "big", 1e9, np.inf, "$2"],
    ),
    "share": (["15%", "20 %"], [0.2, 30, "0.2", "", None, "3 kg"]),
    "city": (["Oslo", "Rome"], ["ROME ", "oslo.", "Lima", "", "NA", None, NAN, 7, "-999"]),
    "code": ([7, 1234], ["007", 7.0, "1,234", "1.234", 2.5, "2.50", np.int64(7), True, None, 8]),
    "member": ([True, False], ["yes", "N", 1, 0.0, "maybe", None, np.True_]),
    "day": (
        ["04/03/2021", "25/03/2021"],
        [
            "03/25/2021",
            "2021-03-04",
            "2021-03-04T10:00:00Z",
            DAY,
            datetime.datetime(2021, 3, 4, 5),
            "soon",
            None,
        ],
    ),
    "at": (["09:30:00", "17:05:10"], ["9:30", "59:30", "5 pm", "26:00:00", datetime.time(9, 30), "-", "x"]),
    "host": (["10.0.0.1", "10.0.3.9"], ["::1", "10.0.0", None]),
}


@pytest.fixture(scope="module")
def table():
    rng, n = np.random.default_rng(0), 300
    seconds = pd.to_datetime(rng.integers(1.60e9, 1.63e9, n), unit="s")
    frame = pd.DataFrame(
        {
            "size": rng.normal(2, 1, n),
            "share": [f"{one}%" for one in rng.integers(60, size=n)],
            "city": rng.choice(["Oslo", "Rome", "Bern"], n),
            "code": rng.choice(["7", "1234", "2.5", "x"], n),
            "member": rng.random(n) < 0.5,
            "day": seconds.strftime("%d/%m/%Y"),
            "at": seconds.strftime("%H:%M:%S"),
            "host": [f"10.0.{a}.{b}" for a, b in rng.integers(200, size=(n, 2))],
        }
    )
    return frame.assign(y=frame["size"] + (frame.city == "Oslo") + rng.normal(0, 0.5, n))


@pytest.fixture(scope="module")
def model(table):
    return fit(table, "y", effort="quick", missing=["-999"], categorical=["code"])


def outcome(model, source):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            return model.predict(source), [str(one.message) for one in caught]
        except ValueError as error:
            return np.empty(0), [str(error)]


def test_every_container_gives_the_same_answers_and_notes(model):
    assert [column.name for column in model.encoding.columns] == list(CELLS)
    rng, reader, n_compiled = np.random.default_rng(0), record_reader(model.encoding), 0
    awkward = [(name, cell) for name, (_, cells) in CELLS.items() for cell in cells]
    for (name, cell), n_rows in ((one, n) for one in awkward for n in (1, 2, 30)):
        records = [
            {key: own[rng.integers(len(own))] for key, (own, _) in CELLS.items()} for _ in range(n_rows)
        ]
        records[-1][name] = cell
        if n_rows == 2:
            records[0][name] = CELLS[name][1][rng.integers(len(CELLS[name][1]))]
        expected, notes = outcome(model, pd.DataFrame(records, dtype=object))
        columns = {key: [record[key] for record in records] for key in CELLS}
        for source in (records, columns, tuple(records), *records[: n_rows == 1]):
            answers, own_notes = outcome(model, source)
            assert own_notes == notes, source
            np.testing.assert_allclose(answers, expected, atol=1e-5, err_msg=str(source))
        n_compiled += reader.read(records) is not None
    assert n_compiled > len(awkward)


def test_rarer_containers(model, table):
    rows = table[table.columns[::-1]][:3]
    expected = model.predict(rows)
    np.testing.assert_allclose(model.predict(rows.to_dict()), expected, atol=1e-5)
    for row in (next(rows.itertuples()), rows.to_records()[0]):
        np.testing.assert_allclose(model.predict(row), expected[:1], atol=1e-5)
    for kind in (np.float32, Decimal):
        record = rows.iloc[0].to_dict() | {"size": kind(str(rows["size"][0]))}
        np.testing.assert_allclose(model.record_outputs(record, None), expected[:1], atol=1e-5)


def test_no_records_get_no_answers(model):
    assert model.predict([]).shape == (0,)
    assert model.predict_interval([]).shape == (0, 2)
    assert model.explain([], threads=1).shape == (0, len(CELLS))


def test_records_agree_with_a_file(model, table, tmp_path):
    table.to_csv(tmp_path / "rows.csv", index=False)
    expected = model.predict(tmp_path / "rows.csv")
    np.testing.assert_allclose(model.predict(table.to_dict("records")), expected, atol=1e-5)


@pytest.mark.parametrize("dtype", ["float64", "float32", "int64"])
def test_arrays_agree_with_frames(dtype):
    X = np.random.default_rng(0).normal(0, 50, (120, 4)).astype(dtype)
    model = fit(X, X[:, 0] > X[:, 1], epochs=2)
    assert record_reader(model.encoding).read(X) is not None
    expected = model.predict_proba(pd.DataFrame(X))
    for source in (X, np.asfortranarray(X), X.tolist()):
        np.testing.assert_allclose(model.predict_proba(source), expected, atol=1e-6)
    np.testing.assert_allclose(model.predict_proba(X[3]), expected[3:4], atol=1e-6)
    assert outcome(model, X * 10**6)[1] == outcome(model, pd.DataFrame(X * 10**6))[1] != []


def test_one_dense_row_agrees_with_many():
    X = np.random.default_rng(0).normal(size=(100, 300))
    model = fit(X, X[:, :9].sum(axis=1) > 0, effort="quick")
    assert model.ensemble is not None and not model.encoding.inputs.is_sparse
    expected = model.predict_proba(pd.DataFrame(X))
    np.testing.assert_allclose(model.predict_proba(X[5]), expected[5:6], atol=1e-5)
    np.testing.assert_allclose(model.predict_proba(X[:3]), expected[:3], atol=1e-5)


def test_a_lone_dense_row_has_the_inputs_of_a_block():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 160))
    X[:, 0], X[:, 1], X[:, 2] = 1.7e9 + X[:, 0], np.exp(4 * X[:, 1]), X[:, 2].round()
    X[:100, 3] += 1e9  # too far from the rest for float32 knots
    X[rng.random(X.shape) < 0.02] = np.nan
    inputs = fit(X, rng.normal(size=200), hidden=[2], epochs=1).encoding.inputs
    write, rows = inputs.writer().write, np.vstack([X, 1e100 * X[:2], np.zeros(160)])
    assert not inputs.is_sparse
    np.testing.assert_allclose([write(row[None])[0] for row in rows], inputs.expand(rows), atol=2e-5)


@pytest.mark.parametrize("options", [{"effort": "quick"}, {"hidden": [4], "epochs": 2}])
@pytest.mark.parametrize("n_words", [2, 40])
def test_records_with_text_are_compiled(options, n_words):
    rng, words = np.random.default_rng(0), [f"w{i}" for i in range(n_words)]
    texts = {name: [" ".join(rng.choice(words, 6)) for _ in range(120)] for name in ("title", "body")}
    frame = pd.DataFrame(texts | {"stars": rng.integers(2, size=120)})
    model = fit(
        frame, frame.body.str.count("w1").to_numpy() + rng.normal(size=120), text=list(texts), **options
    )
    records = frame.to_dict("records")
    for record, cell in zip(
        records, [None, "", " NA ", "W1,  \uff571!", "new words", NAN, "w0 " * 500], strict=False
    ):
        record["title"] = cell
    expected = model.predict(pd.DataFrame(records, dtype=object))
    for rows in (*(slice(i, i + 1) for i in range(8)), slice(8), slice(None)):
        np.testing.assert_allclose(model.record_outputs(records[rows], None), expected[rows], atol=1e-5)
    np.testing.assert_allclose(model.record_outputs(records[9], None), expected[9:10], atol=1e-5)


def test_the_sums_are_those_of_the_members(model, table):
    rows, ensemble = model.encode(pd.concat([table] * 20)).rows, model.ensemble
    each = [
        weights * member_sums(own, rows)
        for own, weights in zip(model.networks, ensemble.weights, strict=True)
    ]
    np.testing.assert_allclose(ensemble.sums(rows, threads=2), ensemble.bias + sum(each), atol=1e-5)


def test_writes_to_weights_change_the_answers(model, table):
    model, record = Model.from_state(*model.to_state()), table.iloc[0].to_dict()
    before = model.predict(record)
    model.networks[0].layers[-1].bias += 1
    model.ensemble.weights = model.ensemble.weights * 2
    assert abs(model.predict(record) - before) > 0.01
    np.testing.assert_allclose(model.predict(record), model.predict(table[:1]), atol=1e-5)
    model.networks[0].weights[:] = np.nan
    with pytest.raises(ValueError, match="NaN or infinity"):
        model.predict(record)


def test_many_threads_get_their_own_answers(model, table):
    records, expected = table.to_dict("records"), model.predict(table)
    spans = [slice(first, first + size) for first in range(200) for size in (1, 3, 100)]
    with ThreadPoolExecutor(8) as pool:
        for span, answers in zip(
            spans, pool.map(lambda span: model.predict(records[span]), spans), strict=True
        ):
            np.testing.assert_allclose(answers, expected[span], atol=1e-5)


def test_a_first_answer_imports_nothing_for_judging_or_reading_tables(model, tmp_path):
    model.save(tmp_path / "model.mlp")
    record = {name: cells[0] for name, (cells, _) in CELLS.items()}
    program = f"import sys, mlpcore; mlpcore.Model.load(sys.argv[1]).predict({record}); print(*sys.modules)"
    imported = subprocess.check_output(
        [sys.executable, "-c", program, tmp_path / "model.mlp"], text=True
    ).split()
    assert "mlpcore.tables.records" in imported
    assert not {"pandas", "pyarrow", "mlpcore.metrics", "mlpcore.tables.encoder"}.intersection(imported)


def test_numpy_is_enough(model, table, tmp_path):
    model.save(tmp_path / "model.mlp")
    record = {name: cells[0] for name, (cells, _) in CELLS.items()}
    sources = [record, record | {"city": "Lima", "size": "1,5"}, [record | {"city": "Lima"}] * 400]
    program = f"""
import sys
sys.modules.update(pandas=None, pyarrow=None)
import mlpcore
model = mlpcore.Model.load(sys.argv[1])
print(*(model.predict(source)[0] for source in {sources[:2]} + [{sources[2][:1]} * 400]))
model.predict("rows.csv")
"""
    done = subprocess.run(
        [sys.executable, "-c", program, tmp_path / "model.mlp"], capture_output=True, text=True, check=False
    )
    expected = [outcome(model, source)[0][0] for source in sources]
    assert list(map(float, done.stdout.split())) == pytest.approx(expected, abs=1e-5), done.stderr
    assert "'Lima', which training did not see" in done.stderr
    assert "this needs pyarrow" in done.stderr
