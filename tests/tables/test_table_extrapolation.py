"""Answers for numbers outside the range of training. The tables are generated."""

import numpy as np
import pandas as pd
import pytest

from mlpcore import Model, fit
from mlpcore.tables.features.definitions import Standardised
from mlpcore.tables.features.inputs import Inputs

pytestmark = pytest.mark.filterwarnings("ignore::mlpcore.DataWarning")


def line(n_rows=600):
    random = np.random.default_rng(0)
    x = random.uniform(0, 10, n_rows)
    return pd.DataFrame({"x": x, "y": 100 + 3 * x + 0.1 * random.normal(size=n_rows)})


def test_a_trend_goes_on_a_little_and_then_stops(tmp_path):
    fit(line(), "y", effort="quick").save(tmp_path / "m.mlp")
    low, edge, near, far, wild = Model.load(tmp_path / "m.mlp").predict({"x": [-1e9, 10, 12, 20, 1e9]})
    assert edge + 1 < near < far < 141 and far == pytest.approx(wild) and 89 < low < 99


@pytest.mark.parametrize("options", [{"effort": "quick"}, {"hidden": 16}], ids=str)
def test_a_wild_cell_in_training_does_not_open_the_range(options):
    table = line()
    table.loc[0, "x"] = 99_999
    far, wild = fit(table, "y", **options).predict({"x": [20, 1e9]})
    assert 115 < far < 141 and wild < 141


def test_a_long_tailed_target_does_not_explode():
    x = np.random.default_rng(0).normal(size=600)
    assert fit({"x": x, "y": np.exp(x)}, "y", effort="quick").predict({"x": [1e6]})[0] < 10 * np.exp(x.max())


def test_older_models_keep_only_their_soft_limit():
    inputs = Inputs([[Standardised(0, 1, 20)], [Standardised(0, 1, 20, -2, 15)]])
    np.testing.assert_allclose(inputs.expand(np.full((1, 2), 1e9)), [[20, 12]], rtol=1e-6)
