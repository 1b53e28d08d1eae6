"""Ensembles of untrained networks, on a generated table, answer the same in ONNX, Keras and C."""

from dataclasses import replace

import numpy as np
import pytest

from mlpcore import MLP, Model
from mlpcore.exchange import export
from mlpcore.model.ensemble import Ensemble
from mlpcore.model.target import Target
from mlpcore.tables.features.definitions import Knots
from mlpcore.tables.options import TableOptions
from mlpcore.tables.training_table import TrainingTable

RANDOM = np.random.default_rng(0)
N = 1200
TABLE = {
    "x": np.where(np.arange(N) % 9, RANDOM.normal(size=N), np.nan),
    "shop": [f"s{i % 300:03}" for i in range(N)],
    "zip": np.arange(N) % 101 * 37.0,
    "count": np.arange(N) % 70 * 3.0,
}
NEW = {
    "x": [-9, -1, 0.2, np.nan, 9],
    "shop": ["s000", "s299", "new", None, "s017"],
    "zip": [0, 3700, 38, np.nan, 111],
    "count": [0, 207, 1, np.nan, 1e4],
}
NEW_AS_NUMBERS = np.array(list((NEW | {"shop": [0, 299, -1, np.nan, 17]}).values())).T
PRICE, SOLD = Target("price", None, 5.0, 20.0, never_negative=True), Target("sold", ("no", "yes"))
TARGETS = {
    "value": ([PRICE], ["linear", "exp", "linear"]),
    "one member": ([Target("change", None, -3.0, 2.0)], ["linear"]),
    "two classes": ([SOLD], ["sigmoid", "linear"]),
    "three classes": ([Target("size", ("l", "m", "s"))], ["softmax"] * 12),
    "several": ([PRICE, SOLD, Target("change", None, -3.0, 2.0)], ["linear", "linear"]),
}


def encoding_of(columns, **options):
    table = TrainingTable(columns, RANDOM.normal(size=N), TableOptions(**options))
    return table.encoding(table.usable)[0]


def ensemble_for(encoding, targets, outputs):
    n_sums = sum(target.n_sums for target in targets)
    networks = [
        MLP([encoding.n_inputs, *[4 + i % 3] * (i % 3), n_sums], activation="tanh", output=output, seed=i)
        for i, output in enumerate(outputs)
    ]
    weights, bias = RANDOM.normal(size=(len(outputs), n_sums)), RANDOM.normal(size=n_sums)
    return Model(Ensemble(networks, weights, bias), encoding, targets)


@pytest.fixture(scope="module", params=TARGETS)
def model(request):
    encoding = encoding_of(TABLE, categorical=["zip"])
    x, *rest = encoding.columns
    x = replace(x, features=(*x.features, Knots((-1.0, 0.0, 0.5, 2.0))))
    return ensemble_for(replace(encoding, columns=(x, *rest)), *TARGETS[request.param])


def test_onnx(model, run_onnx, tmp_path):
    export(model, path := tmp_path / "m.onnx")
    outputs = run_onnx(path, NEW_AS_NUMBERS)
    if "label" in outputs:
        assert outputs.pop("label").tolist() == model.predict(NEW).tolist()
    (found,) = outputs.values()
    np.testing.assert_allclose(found, model.outputs(model.encode(NEW)), rtol=1e-5, atol=1e-6)


def test_c(model, run_c, tmp_path):
    export(model, path := tmp_path / "m.c")
    found, places = run_c(path, NEW_AS_NUMBERS)
    np.testing.assert_allclose(found, model.outputs(model.encode(NEW)).reshape(5, -1), rtol=1e-5, atol=1e-6)
    if len(model.targets) == 1 and model.labels:
        assert [model.labels[place] for place in places] == model.predict(NEW).tolist()
    assert "\n *   299 s299\n" in path.with_suffix(".h").read_text(encoding="utf-8")


def test_keras(model, keras, tmp_path):
    export(model, path := tmp_path / "m.keras")
    data = model.encode(NEW)
    found = keras.saving.load_model(path).predict_on_batch(data.inputs)  # compiled once, not layer by layer
    np.testing.assert_allclose(found, model.outputs(data).reshape(5, -1), rtol=1e-5, atol=1e-6)


def test_onnx_looks_many_categories_up(run_onnx, tmp_path):
    import onnx

    model = ensemble_for(encoding_of({"shop": TABLE["shop"]}), *TARGETS["value"])
    export(model, path := tmp_path / "m.onnx")
    found = run_onnx(path, NEW_AS_NUMBERS[:, 1:2])["prediction"]
    np.testing.assert_allclose(found, model.predict(NEW), rtol=1e-5)
    shapes = [
        value.type.tensor_type.shape.dim
        for value in onnx.shape_inference.infer_shapes(onnx.load(path)).graph.value_info
    ]
    assert max(size.dim_value for shape in shapes for size in shape) < 10


def test_text_goes_to_keras_only(keras, tmp_path):
    pytest.importorskip("onnx")
    table = {"note": ["red car", "blue van", "red van"] * (N // 3)}
    model = ensemble_for(encoding_of(table, text=["note"]), *TARGETS["two classes"])
    for name in ("m.onnx", "m.c"):
        with pytest.raises(ValueError, match="cannot read the text in 'note'"):
            export(model, tmp_path / name)
    assert not list(tmp_path.iterdir())
    export(model, path := tmp_path / "m.keras")
    found = keras.saving.load_model(path).predict_on_batch(model.encode(table).inputs)
    np.testing.assert_allclose(found, model.predict_proba(table), rtol=1e-5)
