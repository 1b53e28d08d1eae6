import os
import subprocess

import numpy as np
import pytest
from c_programs import COMPILERS, STRICT, build_driver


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
def run_c():
    """Compile an export with each compiler, allowing no warning. Give its outputs, and its labels if any."""
    if not COMPILERS:
        pytest.skip("needs GCC or Clang")

    def run(path, rows, *flags):
        answers = []
        for compiler in COMPILERS:
            program = build_driver(path, [compiler, *STRICT, "-O2", *flags])
            given = np.ascontiguousarray(rows, np.float64).tobytes()
            written = subprocess.run(program, input=given, capture_output=True, check=True).stdout
            answers.append(np.frombuffer(written).reshape(len(rows), -1))
        np.testing.assert_allclose(answers[0], answers[-1], rtol=1e-4, atol=1e-5)
        return answers[0][:, :-1], answers[0][:, -1].astype(int)

    return run


@pytest.fixture
def rng():
    return np.random.default_rng(0)
