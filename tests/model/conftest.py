import numpy as np
import pytest

from mlpcore import fit


@pytest.fixture(scope="module")
def bars():
    """Generated 8x8 images of a flat or an upright bar, with their labels."""
    rng = np.random.default_rng(0)
    images = rng.integers(0, 40, (60, 8, 8), dtype=np.uint8)
    images[::2, 3:5, 1:7] = images[1::2, 1:7, 3:5] = 255
    return images, np.array(["flat", "upright"] * 30)


@pytest.fixture(scope="module")
def model(bars):
    return fit(*bars, hidden=4, epochs=30, learning_rate=0.02)
