import pytest

from mlpcore import fit
from mlpcore.images import load_digits


@pytest.fixture(scope="session")
def demo_model():
    return fit(*load_digits(), handwriting=True)
