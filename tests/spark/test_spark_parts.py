"""The parts that run without a cluster: the round-robin, the hyperparameters and the scaling."""

from functools import reduce

import numpy as np
import pytest

pytest.importorskip("pyspark")
sparse = pytest.importorskip("scipy.sparse")

from mlpcore import MLP  # noqa: E402
from mlpcore.spark.blocks import Block, Chunk, arrange, compact, round_robin, training_rows  # noqa: E402
from mlpcore.spark.hyperparameters import Hyperparameters, choose_hyperparameters  # noqa: E402
from mlpcore.spark.reading import Reader  # noqa: E402
from mlpcore.spark.scaling import Scaling, Statistics, unscaled  # noqa: E402


def mixed_columns(n=200):
    a, b, c = np.random.default_rng(0).uniform(size=(3, n))
    return np.column_stack([1.7e9 + a, 1e4 * b * (b > 0.8), -c, np.zeros(n), np.full(n, 0.1)])


def test_round_robin_is_even_loses_nothing_and_ignores_the_order_of_arrival():
    rows = np.split(np.arange(1000.0), [1, 8, 700])
    sources = [[Block(y[:, None], y, None) for y in part] for part in (rows[:3], [], rows[3:])]
    chunks = [chunk for index, blocks in enumerate(sources) for chunk in round_robin(index, blocks, 7)]
    seen = []
    for partition in range(7):
        own = [chunk for chunk in chunks if chunk[0] == partition]
        [block], [again] = (map(Chunk.expand, arrange(arrivals)) for arrivals in (own, own[::-1]))
        assert block.y.tolist() == again.y.tolist() == block.X[:, 0].tolist()
        assert abs(len(block.y) - 1000 / 7) < 2
        seen += block.y.tolist()
    assert sorted(seen) == list(range(1000))


@pytest.mark.parametrize("last_form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("share", [1, 0.3, 0.002])
def test_a_round_gets_its_rows_scaled_from_chunks_of_any_size_and_type(last_form, share):
    random = np.random.default_rng(0)
    X, y = random.integers(256, size=(1000, 100)).astype(float), np.arange(1000.0)
    forms = [np.uint8, np.float64, np.float32, np.float32, last_form]
    parts = zip(forms, np.split(np.arange(1000), [2, 300, 700, 990]), strict=True)
    blocks = [Block(form(X[rows]), y[rows], 1 + y[rows]) for form, rows in parts]
    chunks = list(arrange(round_robin(0, blocks, 1)))
    assert [chunk.n_rows for chunk in chunks] == [300, 400, 300]
    assert sum(chunk.total_weight for chunk in chunks) == 500_500
    wanted = random.uniform(size=1000) < share
    block = training_rows(chunks, wanted, Scaling(np.full(100, 3.0), np.full(100, 2.0)))
    np.testing.assert_array_equal(sparse.csr_array(block.X).toarray(), (X[wanted] - 3) / 2)
    np.testing.assert_array_equal([block.y, block.weights], [y[wanted], 1 + y[wanted]])


def fair_partitions(X, y, ends, classifies=True):
    reader = Reader("features", "label", None, classifies)
    sources = [np.array_split(rows, 3) for rows in np.split(np.arange(len(y)), ends)]
    chunks = [
        [Block(X[rows], y[rows], None).compress() for rows in source if len(rows)] for source in sources
    ]
    summaries = [summary for source in chunks for summary in reader._summarise(source)]
    return reduce(reader._merge, summaries).fair_partitions()


def test_only_partitions_that_are_fair_samples_escape_the_shuffle():
    random = np.random.default_rng(0)
    X, y = mixed_columns(6000), random.integers(3, size=6000).astype(float)
    assert fair_partitions(X, y, [2000, 4000]) == 3
    assert fair_partitions(X, y, [0, 3000, 3000], classifies=False) == 2
    assert fair_partitions(X, y, [2500]) == 0  # uneven
    assert fair_partitions(X, np.sort(y), [3000], classifies=False) == 0
    assert fair_partitions(X[np.argsort(X[:, 0])], y, [3000]) == 0  # in order of time
    assert fair_partitions(X, np.r_[np.tile([0, 2], 1500), np.ones(3000)], [3000]) == 0  # equal means
    assert fair_partitions(X, np.r_[np.full(100, 3), y[100:]], [3000]) == 0  # a rare class in one place


@pytest.mark.parametrize(("epochs", "rounds"), [(1, 1), (7, 3), (3, 3), (1, 8), (5, 7), (2, 40)])
@pytest.mark.parametrize("n_rows", [1, 10, 101])
def test_the_rounds_visit_each_row_once_an_epoch(epochs, rounds, n_rows):
    visits = np.zeros(n_rows)
    for round_index in range(rounds):
        rows, times = Hyperparameters(2, epochs, rounds, 16, 0).work(round_index, n_rows, seed=0)
        assert (times > 0) == (visits[rows].size > 0)
        visits[rows] += times
    assert (visits == epochs).all()


def test_a_round_shorter_than_an_epoch_samples_the_whole_partition():
    rows, _ = Hyperparameters(2, 1, 10, 16, 0).work(0, 10_000, seed=0)
    assert abs(np.flatnonzero(rows).mean() - 5000) < 300


@pytest.mark.parametrize(
    ("n_rows", "width", "source", "expected"), [(150, 4, 200, 1), (60_000, 784, 2, 2), (10**7, 1000, 1, 75)]
)
def test_partitions_are_neither_tiny_nor_too_large_to_hold(n_rows, width, source, expected):
    chosen = choose_hyperparameters(
        n_rows,
        n_rows * width,
        source,
        partitions=None,
        epochs=None,
        rounds=None,
        batch_size=None,
        weight_decay=None,
    )
    assert chosen.partitions == expected


@pytest.mark.parametrize(
    ("values", "dtype"),
    [([0, 255], "uint8"), ([0, 256], "float32"), ([0.1, 0.2], "float32"), ([1e9, 1e9 + 1], "float64")],
)
def test_rows_shrink_only_as_far_as_keeps_their_detail(values, dtype):
    assert compact(np.array(values, float)[:, None]).dtype == dtype


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_milliseconds_vary_and_constants_do_not(form):
    X = np.column_stack([1.7e12 + np.arange(9999) % 2, np.tile([0.1, 7.7, 1e15 / 3], (9999, 1))])
    columns = Statistics.of(form(X[:7001])).merge(Statistics.of(form(X[7001:])))
    np.testing.assert_allclose(Scaling.for_inputs(columns).spread, [0.5, 0, 0, 0], rtol=1e-3)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_folded_network_answers_raw_rows_as_the_trained_one_answers_scaled_rows(form):
    X = mixed_columns()
    columns = Statistics.of(form(X[:30])).merge(Statistics.of(form(X[30:])))
    np.testing.assert_allclose(columns.squares / columns.n_rows, X.var(axis=0), rtol=1e-5, atol=1e-20)
    inputs, outputs = Scaling.for_inputs(columns), Scaling(np.array([500.0]), np.array([20.0]))
    scaled = sparse.csr_array(inputs.apply(form(X))).toarray()
    np.testing.assert_allclose(scaled[:, [0, 2]].std(axis=0), 1, rtol=1e-4)
    assert ((scaled[:, 1] == 0) == (X[:, 1] == 0)).all() and not scaled[:, 3:].any()
    network = MLP([5, 6, 1], seed=0)
    layers = unscaled(network, inputs, outputs)
    folded = MLP.from_layers(layers, dtype="float64")
    np.testing.assert_allclose(folded.predict(X), 500 + 20 * network.predict(scaled), atol=1e-3)
