import os
from pathlib import Path

import pytest

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # ONNX Runtime reads this on import


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public data sets, which the project does not carry."""
    folder = os.environ.get("MLPCORE_TEST_DATA")
    if not folder:
        pytest.skip("MLPCORE_TEST_DATA does not name a folder of public data")
    return Path(folder)
