"""Exported files answer as mlpcore does, in ONNX Runtime, in Keras and as C."""

import json
from functools import partial

import numpy as np
import pytest

from mlpcore import MLP, RPROP, Huber, Model, Quantile, RMSprop, fit, load_digits
from mlpcore.exchange import export
from mlpcore.model.target import Target
from mlpcore.network.activations import ACTIVATIONS, HIDDEN, Activation

assert_close = partial(np.testing.assert_allclose, rtol=1e-5, atol=1e-5)

NETWORKS = {
    "binary": {"sizes": [5, 7, 1], "output": "sigmoid"},
    "multiclass": {"sizes": [5, 9, 6, 4], "activation": ["tanh", "relu"], "output": "softmax"},
    "multilabel": {"sizes": [5, 7, 3], "activation": "sigmoid", "output": "sigmoid", "bias": False},
    "multi-output": {"sizes": [5, 7, 7, 2], "activation": ["linear", "relu"]},
    "counts": {"sizes": [5, 2], "output": "exp"},
    "float64": {
        "sizes": [5, 7, 6, 3],
        "activation": ["relu", "tanh"],
        "output": "softmax",
        "dtype": "float64",
    },
    "every activation": {"sizes": [5, *[6] * len(HIDDEN), 2], "activation": HIDDEN},
    "every activation, float64": {
        "sizes": [5, *[6] * len(HIDDEN), 2],
        "activation": HIDDEN,
        "dtype": "float64",
    },
    "absolute error": {"sizes": [5, 7, 1], "loss": "absolute_error", "optimizer": RMSprop()},
    "huber": {"sizes": [5, 7, 1], "loss": Huber(2), "optimizer": RPROP()},
    "quantiles": {"sizes": [5, 7, 2], "loss": Quantile(0.1, 0.9)},
    **{f"{name} output": {"sizes": [5, 3], "output": name} for name in HIDDEN},
}


@pytest.fixture(params=NETWORKS)
def network(request, rng):
    net = MLP(**NETWORKS[request.param])
    net.weights[:] = rng.normal(0, 0.5, net.weights.size)
    return net


@pytest.fixture(scope="module")
def digits():
    images, labels = load_digits()
    return images[::25], labels[::25]


def test_network_in_onnx_runtime_and_back(network, run_onnx, rng, tmp_path):
    export(network, path := tmp_path / "net.onnx")
    for n_rows in (1, 2, 257):
        rows = rng.normal(size=(n_rows, 5)).astype(network.dtype)
        assert_close(run_onnx(path, rows)["output"], network.predict(rows).reshape(n_rows, -1))
    back = MLP.from_onnx(path)
    assert (back.activations, back.output, back.dtype) == (network.activations, network.output, network.dtype)
    np.testing.assert_array_equal(back.weights, network.weights)


def test_network_in_c(network, run_c, rng, tmp_path):
    export(network, path := tmp_path / "net.c")
    rows = (rng.normal(size=(30, 5)) * np.logspace(-3, 0.5, 30)[:, None]).astype(network.dtype)
    assert_close(run_c(path, rows)[0], network.predict(rows).reshape(30, -1))


@pytest.mark.filterwarnings("ignore:Explicitly requested dtype")
def test_network_in_keras_and_back(network, keras, rng, tmp_path):
    export(network, path := tmp_path / "net.keras")
    rows = rng.normal(size=(9, 5)).astype(np.float32)
    assert_close(np.asarray(keras.saving.load_model(path)(rows)), network.predict(rows).reshape(9, -1))
    np.testing.assert_array_equal(MLP.from_keras(path).weights, network.weights)


@pytest.mark.parametrize("classic", [False, True])
@pytest.mark.parametrize("dark_ink", [False, True])
def test_onnx_and_c_hold_an_images_scale_and_polarity(digits, classic, dark_ink, run_onnx, run_c, tmp_path):
    images, labels = digits
    names = np.array([f"número {label}" for label in labels])
    model = fit(~images if dark_ink else images, names, classic=classic, hidden=16, epochs=3)
    export(model, path := tmp_path / "m.onnx")
    faint, resampled = 150 - images // 3, images / np.float32(200) - 0.1
    forms = images, ~images, images / np.float32(255), faint, resampled, images * 0
    rows = np.concatenate(forms, dtype=np.float32).reshape(-1, 784)
    expected = np.concatenate(list(map(model.predict_proba, forms)))
    predicted = np.concatenate(list(map(model.predict, forms))).tolist()
    outputs = run_onnx(path, rows)
    assert_close(outputs["probabilities"], expected)
    assert outputs["label"].tolist() == predicted
    export(model, path := tmp_path / "m.c")
    probabilities, places = run_c(path, rows)
    assert_close(probabilities, expected)
    assert [model.labels[place] for place in places] == predicted


def test_handwriting_export_says_what_it_expects(digits, run_onnx, run_c, keras, tmp_path):
    model = fit(*digits, handwriting=True, hidden=16, epochs=2)
    rows, expected = model.encode(digits[0]).inputs.astype(np.float32), model.predict_proba(digits[0])
    for name in ("m.onnx", "m.keras", "m.c"):
        assert "NOT the raw data" in export(model, tmp_path / name)
    assert_close(run_onnx(tmp_path / "m.onnx", rows)["probabilities"], expected)
    assert_close(run_c(tmp_path / "m.c", rows)[0], expected)
    assert_close(np.asarray(keras.saving.load_model(tmp_path / "m.keras")(rows)), expected)
    assert_close(MLP.from_onnx(tmp_path / "m.onnx").predict(rows), expected)


def generated_table(rng, n_rows, reach=1.0):
    """A table with every kind of column, and the matrix that stands for it in a graph."""
    pandas = pytest.importorskip("pandas")
    seconds = 1.6e9 + rng.integers(0, int(1e8 * reach), n_rows) * rng.choice([1, -1], n_rows)
    town, hosts = rng.integers(0, 3, n_rows), rng.integers(0, int(30 * reach), n_rows)
    numbers = {
        "size": np.where(rng.random(n_rows) < 0.1, np.nan, rng.lognormal(5, reach, n_rows)),
        "rooms": rng.integers(1, int(8 * reach), n_rows),
        "sensor": np.where(rng.random(n_rows) < 0.1, -200, rng.normal(1e6, reach, n_rows)),
        "postcode": rng.choice([90210, 10001, 4711, 5][: 2 + int(reach)], n_rows),
        "garden": rng.random(n_rows) < 0.5,
    }
    words = {
        "town": np.array(["Ayr", "Bath", "Cork"])[town],
        "sold": pandas.to_datetime(seconds, unit="s"),
        "client": [f"10.0.{host}.7" for host in hosts],
    }
    matrix = np.column_stack([*numbers.values(), town, seconds, 10 * 2**24 + hosts * 256 + 7])
    return pandas.DataFrame(numbers | words), matrix


@pytest.mark.filterwarnings("ignore:.*training did not see")
@pytest.mark.parametrize("task", ["regression", "classification"])
def test_onnx_and_c_hold_a_tables_whole_encoding(task, run_onnx, run_c, rng, tmp_path):
    table, _ = generated_table(rng, 2500)
    price = table["rooms"] * 5e4 + rng.normal(1e6, 1e4, len(table))
    table["y"] = price if task == "regression" else price > 1.2e6
    model = fit(table, "y", missing="-200", categorical="postcode", hidden=16, epochs=2)
    interface = export(model, path := tmp_path / "m.onnx")
    assert "0 for Ayr, 1 for Bath, 2 for Cork" in interface
    new, matrix = generated_table(rng, 300, reach=2)
    outputs = run_onnx(path, matrix)
    if task == "regression":
        assert_close(outputs["prediction"], model.predict(new))
    else:
        assert_close(outputs["probabilities"], model.predict_proba(new))
        assert outputs["label"].dtype == bool and (outputs["label"] == model.predict(new)).all()
    metadata = {entry.key: entry.value for entry in pytest.importorskip("onnx").load(path).metadata_props}
    assert [column["name"] for column in json.loads(metadata["columns"])] == list(new.columns)
    assert "0 for Ayr, 1 for Bath, 2 for Cork" in export(model, tmp_path / "m.c")
    assert_close(run_c(tmp_path / "m.c", matrix)[0], model.outputs(model.encode(new)).reshape(300, -1))


def test_keras_answers_a_table_in_its_units(keras, rng, tmp_path):
    table, _ = generated_table(rng, 200)
    model = fit(table, "size", hidden=8, epochs=2)
    interface = export(model, path := tmp_path / "m.keras")
    assert "NOT the raw data" in interface
    outputs = keras.saving.load_model(path)(model.encode(table).inputs)
    assert_close(np.asarray(outputs)[:, 0], model.predict(table))


def test_one_sigmoid_output_stands_for_two_labels(digits, run_onnx, run_c, tmp_path):
    encoding = fit(*digits, hidden=2, epochs=1).encoding
    model = Model(MLP([784, 1], output="sigmoid", seed=0), encoding, Target(labels=(-1, 1)))
    export(model, path := tmp_path / "m.onnx")
    outputs = run_onnx(path, digits[0].reshape(-1, 784).astype(np.float32))
    assert_close(outputs["probabilities"], model.predict_proba(digits[0]))
    assert outputs["label"].tolist() == model.predict(digits[0]).tolist()
    export(model, path := tmp_path / "m.c")
    assert_close(run_c(path, digits[0].reshape(-1, 784))[0], model.predict_proba(digits[0]))


@pytest.mark.parametrize(("ending", "library"), [("onnx", "onnx"), ("keras", "h5py"), ("c", "numpy")])
def test_an_activation_that_a_format_lacks_is_refused(ending, library, monkeypatch, tmp_path):
    pytest.importorskip(library)
    export(net := MLP([2, 3, 1], activation="tanh"), tmp_path / f"first.{ending}")  # loads the modules
    monkeypatch.setitem(ACTIVATIONS, "tanh", Activation(onnx=None, keras=None))
    with pytest.raises(ValueError, match="tanh cannot be exported"):
        export(net, tmp_path / f"net.{ending}")
    assert not (tmp_path / f"net.{ending}").exists()


def test_an_unknown_ending_is_refused(tmp_path):
    with pytest.raises(ValueError, match=r"\.onnx, \.keras or \.c"):
        export(MLP([2, 1]), tmp_path / "net.pt")
    assert not list(tmp_path.iterdir())


def test_only_a_network_or_model_is_exported(tmp_path):
    with pytest.raises(ValueError, match="an MLP or a Model, not str"):
        export("m.mlp", tmp_path / "m.onnx")
