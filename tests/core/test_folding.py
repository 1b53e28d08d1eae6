"""A rescaling that is folded into a layer gives the sums that it gave as a step of its own."""

import numpy as np
import pytest

from mlpcore.network.folding import fold_inputs, fold_outputs

RANDOM = np.random.default_rng(0)
X, WEIGHTS, BIAS = RANDOM.normal(size=(5, 3)), RANDOM.normal(size=(3, 2)), RANDOM.normal(size=2)


@pytest.mark.parametrize(("scale", "shift"), [(2, -1), ([1, 0, -3], [4, 5, 6])])
def test_before_a_layer(scale, shift):
    weights, bias = fold_inputs((WEIGHTS, BIAS), scale, shift)
    np.testing.assert_allclose(X @ weights + bias, (X * scale + shift) @ WEIGHTS + BIAS)


@pytest.mark.parametrize(("scale", "shift"), [(2, -1), ([0, -3], [4, 5])])
def test_after_a_layer(scale, shift):
    weights, bias = fold_outputs((WEIGHTS, BIAS), scale, shift)
    np.testing.assert_allclose(X @ weights + bias, (X @ WEIGHTS + BIAS) * scale + shift)
