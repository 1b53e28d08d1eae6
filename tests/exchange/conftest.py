import os

import numpy as np
import pytest


@pytest.fixture(scope="session")
def keras():
    os.environ.setdefault("KERAS_BACKEND", "jax")
    return pytest.importorskip("keras")


@pytest.fixture(scope="session")
def run_onnx():
    """Check a file against the ONNX standard, and give ONNX Runtime's outputs by name."""
    onnx, runtime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")

    def run(path, rows):
        onnx.checker.check_model(str(path), full_check=True)
        options = runtime.SessionOptions()
        options.intra_op_num_threads = 1
        session = runtime.InferenceSession(str(path), options)
        outputs = session.run(None, {session.get_inputs()[0].name: rows})
        return dict(zip((output.name for output in session.get_outputs()), outputs, strict=True))

    return run


@pytest.fixture
def rng():
    return np.random.default_rng(0)
