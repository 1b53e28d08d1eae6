"""Files of each format version must open and predict the same in every later release.

Each file in version-N/ is what `samples.trained(kind)` then gave, and outputs.json has its `samples.outputs`.
Never rewrite them: if this test fails, the change breaks models that people have saved.
"""

import json
from pathlib import Path

import numpy as np
import pytest
import samples

from mlpcore.network.modelfile import FORMAT_VERSION

HERE = Path(__file__).parent
FILES = sorted(HERE.glob("version-*/*.mlp"))


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_opens_and_predicts_the_same(path):
    kind = path.stem
    if kind.startswith("table"):
        pytest.importorskip("pandas")
    expected = json.loads(path.with_name("outputs.json").read_text())[kind]
    assert np.ptp(expected, axis=0).max() > 0.05  # the inputs do matter to this model
    np.testing.assert_allclose(
        samples.outputs(kind, samples.load(kind, path)), expected, rtol=1e-5, atol=1e-5
    )


def test_each_version_has_its_samples():
    for version in range(1, FORMAT_VERSION + 1):
        kinds = (
            samples.KINDS + samples.KINDS_SINCE_2 * (version >= 2) + samples.KINDS_SINCE_3 * (version >= 3)
        )
        assert set(kinds) <= {path.stem for path in HERE.glob(f"version-{version}/*.mlp")}
