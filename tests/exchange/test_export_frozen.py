"""A frozen network exports in its own precision, and answers as it does in Python."""

import re

import numpy as np
import pytest
from c_programs import measured_needs, needs, stated_needs

from mlpcore import MLP
from mlpcore.cli import main
from mlpcore.exchange import export

ROWS = np.random.default_rng(0).normal(size=(300, 70)).astype(np.float32) * np.logspace(
    -1, 0.5, 70, dtype="f4"
)
NETWORK = MLP([70, 64, 33, 3], seed=0)


@pytest.fixture(scope="module")
def int8():
    frozen = NETWORK.freeze("int8", calibration=ROWS)
    assert [layer.precision for layer in frozen.layers] == ["int8", "int8", "full"]
    return frozen


def test_int8_with_inputs_in_and_out_of_its_range(int8, run_c, run_onnx, tmp_path):
    rows = np.concatenate([ROWS[:50], 4 * ROWS[:10]])
    expected = int8.predict(rows)
    assert abs(expected - NETWORK.predict(rows)).max() > 1e-3 * expected.std()  # floats would not pass
    export(int8, tmp_path / "net.c")
    export(int8, tmp_path / "net.onnx")
    for found in (run_c(tmp_path / "net.c", rows)[0], run_onnx(tmp_path / "net.onnx", rows)["output"]):
        np.testing.assert_allclose(found, expected, atol=1e-4 * expected.std())


@needs("gcc", "size")
def test_the_command_writes_int8_weights_and_integer_sums(int8, tmp_path):
    int8.save(tmp_path / "net.mlp")
    path = tmp_path / "net.c"
    assert not main(["export", str(tmp_path / "net.mlp"), str(path)])
    source = path.read_text(encoding="utf-8")
    assert re.findall(r"const (\w+) weights_\d+\[", source) == ["int8_t", "int8_t", "float"]
    assert source.count("int32_t sum = 0;") == 2
    constants, code, stack = stated_needs(path)
    found_constants, found_code, found_stack, _ = measured_needs(path, ["gcc", "-Os"])
    assert found_constants + found_code <= constants + code and found_stack <= stack
    assert constants < NETWORK.weights.nbytes / 3


@pytest.mark.parametrize("precision", ["full", "bfloat16"])
def test_floats_keep_the_frozen_weights(precision, run_c, tmp_path):
    frozen = NETWORK.freeze(precision)
    export(frozen, path := tmp_path / "net.c")
    twin = MLP.from_layers([(layer.weights, layer.bias) for layer in frozen.layers])
    np.testing.assert_allclose(run_c(path, ROWS)[0], twin.predict(ROWS), atol=1e-5)


def test_keras_is_refused(int8, tmp_path):
    with pytest.raises(ValueError, match="frozen network cannot be exported to Keras"):
        export(int8, tmp_path / "net.keras")
