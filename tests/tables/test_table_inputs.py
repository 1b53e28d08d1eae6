"""The compiled features against their definitions, written in NumPy."""

import numpy as np
import pytest

from mlpcore.tables.features.definitions import Cycle, Missing, OneHot, Quantile, Ramps, Standardised
from mlpcore.tables.features.inputs import Inputs


@pytest.mark.parametrize("n_rows", [0, 1, 31, 32, 33, 500])
@pytest.mark.parametrize("n_knots", [1, 2, 3, 8, 65])
@pytest.mark.parametrize("order", "CF")
def test_features(n_rows, n_knots, order):
    random = np.random.default_rng(n_rows + n_knots)
    knots = np.sort(random.choice(np.arange(-40.0, 40), n_knots, replace=False))
    levels = np.sort(random.normal(size=n_knots))
    x, day = values = random.choice([*np.arange(-50, 50, 0.5), *[np.nan, 1e9, -1e9] * 9], (2, n_rows))
    z = (x - 2) / 5
    angle = day % 24 / 24 * 2 * np.pi
    place = np.interp(x, knots, np.arange(n_knots))
    expected = np.column_stack(
        [
            z / np.sqrt(1 + z**2 / 9),
            np.interp(x, knots, levels) + 0 * x,
            0.5 * np.clip(place[:, None] - np.arange(n_knots - 1), 0, 1) - 0.25,
            0.2 * (x[:, None] == knots),
            np.isnan(day),
            np.sin(angle),
            np.cos(angle),
            (np.floor(day / 2) % 7)[:, None] == [0, 2, 6],
        ]
    )
    knots, levels = tuple(knots), tuple(levels)
    inputs = Inputs(
        [
            [Standardised(2, 5), Quantile(knots, levels), Ramps(knots, 0.25), OneHot(knots, 0.2)],
            [Missing(), Cycle(24), OneHot((0, 2, 6), step=2, period=7)],
        ]
    )
    np.testing.assert_allclose(inputs.expand(values.T.copy(order)), np.nan_to_num(expected), atol=1e-6)
