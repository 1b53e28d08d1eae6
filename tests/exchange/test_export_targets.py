"""Exports keep the target's rules."""

import numpy as np
import pytest

from mlpcore import fit
from mlpcore.exchange import export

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
