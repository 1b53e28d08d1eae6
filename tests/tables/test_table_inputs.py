"""The compiled features against their definitions, written in NumPy."""

import json

import numpy as np
import pytest

from mlpcore.tables.encoding import TableEncoding
from mlpcore.tables.features.definitions import Cycle, Knots, Missing, OneHot, Quantile, Ramps, Standardised
from mlpcore.tables.features.inputs import Inputs
from mlpcore.tables.options import TableOptions
from mlpcore.tables.training_table import TrainingTable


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
            np.maximum(1 - abs(place[:, None] - np.arange(n_knots)), 0)[:, : n_knots * (n_knots > 1)],
            1.0 * (x[:, None] == np.arange(9)),
            np.isnan(day),
            np.sin(angle),
            np.cos(angle),
            (np.floor(day / 2) % 7)[:, None] == [0, 2, 6],
        ]
    )
    knots, levels = tuple(knots), tuple(levels)
    more = [*([Knots(knots)] if n_knots > 1 else []), OneHot(range(9))]
    inputs = Inputs(
        [
            [Standardised(2, 5), Quantile(knots, levels), Ramps(knots, 0.25), OneHot(knots, 0.2), *more],
            [Missing(), Cycle(24), OneHot((0, 2, 6), step=2, period=7)],
        ]
    )
    np.testing.assert_allclose(inputs.expand(values.T.copy(order)), np.nan_to_num(expected), atol=1e-6)
    sparse = inputs.sparse(values.T.copy(order))
    np.testing.assert_array_equal(sparse.toarray(), inputs.expand(values.T))
    assert sparse.data.all()


def test_a_selection_gives_its_places_in_the_whole():
    inputs = Inputs([[Standardised(0, 1), Knots((0, 1, 3))], [Missing()], [OneHot(range(2)), Knots((0, 2))]])
    values = np.array([[2, np.nan, 1], [-5, 0, np.nan]])
    some, places = inputs.select(lambda feature: isinstance(feature, Knots))
    assert (inputs.ramps, some.ramps, places.tolist()) == (
        [(1, 3), (7, 2)],
        [(0, 3), (3, 2)],
        [1, 2, 3, 7, 8],
    )
    assert some.expand(values).tolist() == [[0, 0.5, 0.5, 0.5, 0.5], [1, 0, 0, 0, 0]]
    np.testing.assert_array_equal(some.expand(values), inputs.expand(values)[:, places])
    assert some.rows(values).ramps == some.ramps


def test_a_column_keeps_many_categories():
    shops = [f"Shöp {i}" for i in range(5000)]
    table = TrainingTable({"shop": shops * 5}, np.linspace(0, 1, 25_000), TableOptions())
    encoding = table.encoding(table.usable)[0]
    state, arrays = encoding.to_state()
    assert len(json.dumps(state)) < 1000
    loaded = TableEncoding.from_state(state, arrays)
    assert (loaded, loaded.n_inputs) == (encoding, 5000)
    rows = loaded.encode({"shop": ["SHÖP 4999", "new", "Shöp 0"]}).rows.values
    assert [encoding.columns[0].spellings[i] for i in rows.indices] == ["Shöp 4999", "Shöp 0"]
    assert rows.indptr.tolist() == [0, 1, 1, 2]
