"""Files of format version 1 must open and predict the same in every later release.

Each file in version-1/ is `samples.trained(kind)`, and outputs.json has its `samples.outputs`. Never rewrite
them: if this test fails, the change breaks models that people have saved.
"""

import json
from pathlib import Path

import numpy as np
import pytest
import samples

FOLDER = Path(__file__).parent / "version-1"


@pytest.mark.parametrize("kind", samples.KINDS)
def test_opens_and_predicts_the_same(kind):
    if kind.startswith("table"):
        pytest.importorskip("pandas")
    expected = json.loads((FOLDER / "outputs.json").read_text())[kind]
    assert np.ptp(expected, axis=0).max() > 0.05  # the inputs do matter to this model
    outputs = samples.outputs(kind, samples.load(kind, FOLDER / f"{kind}.mlp"))
    np.testing.assert_allclose(outputs, expected, rtol=1e-5, atol=1e-5)
