"""Exports keep the target's rules."""

import json
import zipfile

import numpy as np
import pytest

from mlpcore import Model, fit
from mlpcore.exchange import export
from mlpcore.model.target import Target

pytest.importorskip("pandas")

ROWS = np.random.default_rng(0).normal(size=(200, 2))


@pytest.fixture(scope="module")
def model():
    model = fit(ROWS, ROWS[:, 0].clip(0), hidden=[8], epochs=5)
    assert (model.predict(ROWS) == 0).any()  # the floor is reached
    return model


def test_onnx_gives_no_negative_prediction(model, run_onnx, tmp_path):
    export(model, path := tmp_path / "m.onnx")
    np.testing.assert_allclose(run_onnx(path, ROWS)["prediction"], model.predict(ROWS), atol=1e-5)


def test_keras_gives_no_negative_prediction(model, keras, tmp_path):
    export(model, path := tmp_path / "m.keras")
    outputs = np.asarray(keras.saving.load_model(path)(model.encode(ROWS).inputs))
    np.testing.assert_allclose(outputs[:, 0], model.predict(ROWS), atol=1e-5)


def test_c_gives_no_negative_prediction(model, run_c, tmp_path):
    export(model, path := tmp_path / "m.c")
    np.testing.assert_allclose(run_c(path, ROWS)[0][:, 0], model.predict(ROWS), atol=1e-5)


@pytest.fixture(scope="module", params=[0, 1])
def cautious(request):
    """A model whose threshold changes some labels, with either label as the positive one."""
    plain = fit(ROWS, np.where(ROWS[:, 0] > 0, "a", "b"), hidden=[8], epochs=5)
    target = Target("y", plain.labels, positive=request.param, threshold=0.3)
    model = Model(plain.ensemble or plain.network, plain.encoding, target)
    assert (model.predict(ROWS) != plain.predict(ROWS)).any()
    return model


def test_onnx_and_c_follow_the_threshold(cautious, run_onnx, run_c, tmp_path):
    for name in ("m.onnx", "m.c"):
        assert "at least 0.3" in export(cautious, tmp_path / name)
    expected = cautious.predict(ROWS).tolist()
    assert run_onnx(tmp_path / "m.onnx", ROWS)["label"].tolist() == expected
    assert [cautious.labels[place] for place in run_c(tmp_path / "m.c", ROWS)[1]] == expected


def test_keras_has_all_that_the_threshold_needs(cautious, keras, tmp_path):
    assert "at least 0.3" in export(cautious, tmp_path / "m.keras")
    with zipfile.ZipFile(path := tmp_path / "m.keras") as archive:
        stated = json.loads(archive.read("metadata.json"))["mlpcore"]
    scores = np.asarray(keras.saving.load_model(path)(cautious.encode(ROWS).inputs))
    scores = np.hstack([1 - scores, scores]) if scores.shape[1] == 1 else scores
    positive = stated["positive"]
    places = np.where(scores[:, positive] >= stated["threshold"], positive, 1 - positive)
    assert [stated["labels"][place] for place in places] == cautious.predict(ROWS).tolist()
