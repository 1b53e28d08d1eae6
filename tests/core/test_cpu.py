"""The processor's features, against NumPy's own reading of them."""

import pytest

from mlpcore.engine import cpu

NUMPY_NAMES = {
    "avx2": ["AVX2", "FMA3"],
    "avx512": ["AVX512F", "AVX512DQ", "AVX512BW", "AVX512VL"],
    "avx512_vnni": ["AVX512VNNI"],
}


@pytest.mark.parametrize("feature", NUMPY_NAMES)
def test_features_agree_with_numpy(feature):
    reported = pytest.importorskip("numpy._core._multiarray_umath").__cpu_features__
    assert (feature in cpu.features()) == all(reported[name] for name in NUMPY_NAMES[feature])
