"""A saved model holds no value that only one row had. The tables are generated."""

import json
import re

import numpy as np
import pandas as pd
import pytest

from mlpcore import fit
from mlpcore.tables.features.blurring import blurred_quantiles

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

NUMBERS = {
    "salary": lambda random, n: random.integers(10**7, 9 * 10**7, n),
    "evenly spaced": lambda random, n: random.permutation(n) * 8.0 + 1000,  # the mean is a cell
    "quarters": lambda random, n: random.integers(4000, 4000 + 12 * n, n) / 4,
    "long tail": lambda random, n: (1000 + random.lognormal(6, 2, n)).round(2),
    "mostly zero": lambda random, n: np.r_[987_654.0, np.zeros(n - 1)],
    "mostly empty": lambda random, n: np.r_[876_543.0, np.full(n - 1, np.nan)],
}


def numbers_in(state):
    return {float(text) for text in re.findall(r"-?\d+\.?\d*(?:e[-+]?\d+)?", json.dumps(state))}


@pytest.mark.parametrize("n_rows", [3, 5, 11, 61, 199, 1001, 12_001])
@pytest.mark.parametrize("seed", range(2))
def test_no_lone_value_is_saved(n_rows, seed, tmp_path):
    random = np.random.default_rng(seed)
    numbers = {name: make(random, n_rows) for name, make in NUMBERS.items()}
    seconds = random.integers(10**9, 2 * 10**9, n_rows)
    table = pd.DataFrame(numbers).assign(
        seen=pd.to_datetime(seconds, unit="s"),
        illness=["Kuru", *random.choice(["flu", "cold"], n_rows - 1)],
        fee=["$7,531", *["$12"] * (n_rows - 1)],
        y=np.arange(n_rows) % 2,
    )
    if n_rows > 10:
        table["size"] = ["ask Mr Jones", *random.normal(size=n_rows - 1)]
    if n_rows > 50:
        table["grade"] = ["Mrs Smith", *random.choice(["1", "2", "3+"], n_rows - 1)]
    model = fit(table, "y", numeric=list(numbers), decimal=".", hidden=2, epochs=1, threads=1)

    saved = {column["name"]: numbers_in(column) for column in model.encoding.to_state()[0]["columns"]}
    for name, cells in (numbers | {"seen": seconds}).items():
        counts = pd.Series(cells).value_counts()
        assert not saved.get(name, set()) & set(counts.index[counts == 1]), name
    model.save(tmp_path / "m.mlp")
    text = (tmp_path / "m.mlp").read_bytes().lower()
    assert b"salary" in text
    assert not [word for word in (b"kuru", b"smith", b"jones", b"7,531") if word in text]


def test_the_targets_mean_is_no_rows_answer():
    answers = np.arange(41) * 1000.5
    target = fit({"x": answers % 7, "y": answers}, "y", hidden=2, epochs=1).target
    assert target.mean not in answers and abs(target.mean - answers.mean()) < 0.05 * answers.std()


@pytest.mark.parametrize("n_rows", [60, 5000])
def test_blurred_quantiles_still_cut_equal_shares(n_rows):
    ordered = np.sort(np.random.default_rng(0).lognormal(0, 2, n_rows))
    edges = blurred_quantiles(ordered, 10)
    shares = np.searchsorted(ordered, edges) / n_rows
    np.testing.assert_allclose(shares, np.linspace(0, 1, 11), atol=max(3 / n_rows, 0.03))


def test_a_small_table_cannot_be_rebuilt_from_its_quantiles():
    ordered = np.sort(np.random.default_rng(0).uniform(size=60))
    assert len(blurred_quantiles(ordered, 64)) < 40


def test_values_that_repeat_stay_exact():
    assert blurred_quantiles(np.repeat([0.0, 1.5, 7], 10), 64).tolist() == [0, 1.5, 7]
