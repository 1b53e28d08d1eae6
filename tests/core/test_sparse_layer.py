"""A first layer on sparse rows: weights that coast, ramp groups, and rows made as they are needed."""

import numpy as np
import pytest
from cases import OPTIMIZERS, assert_trains_like_reference, engine_shuffler, problem

from mlpcore import MLP, RPROP, SGD, Adam, Cosine, Rows
from mlpcore.base.sparse import SparseRows
from mlpcore.reference import Reference


def compressed(X):
    rows, columns = np.nonzero(X)
    return SparseRows(X[rows, columns], columns, np.searchsorted(rows, np.arange(len(X) + 1)), X.shape)


@pytest.mark.parametrize("batch_size", [1, 40])
@pytest.mark.parametrize("optimizer", [one for one in OPTIMIZERS if not isinstance(one, RPROP)], ids=repr)
def test_idle_weights_end_where_dense_steps_would_take_them(isa, exact_threads, optimizer, batch_size):
    net = MLP([900, 140, 2], activation="tanh", optimizer=optimizer, batch_size=batch_size, seed=0)
    X, y = problem(net, 30 + 10 * batch_size, density=0.01)
    assert_trains_like_reference(net, X, y, given=compressed(X), threads=2)


@pytest.mark.parametrize("beta2", [0.95, 0.999])
def test_adam_coasts_over_long_epochs(isa, beta2):
    optimizer = Adam(0.001, beta2=beta2, weight_decay=0.3, schedule=Cosine())
    net = MLP([400, 3], optimizer=optimizer, batch_size=1, seed=0)
    X, y = problem(net, 2300, density=0.002)
    reference = Reference(net, dtype="float64", shuffler=engine_shuffler(net))
    reference.train(X, y, epochs=1)
    net.train(compressed(X), y, epochs=1)
    np.testing.assert_allclose(net.weights, reference.weights, atol=3e-5)


def test_coasting_is_the_same_on_any_threads_and_resumes_exactly(exact_threads):
    def learned(threads, calls):
        net = MLP([3000, 300, 1], optimizer=Adam(weight_decay=0.1), batch_size=64, seed=0)
        X, y = problem(net, 300, density=0.01)
        for _ in range(calls):
            net.train(Rows(compressed(X), ramps=[(5, 9)]), y, epochs=2 // calls, threads=threads)
        return net.weights.tobytes()

    assert learned(1, 1) == learned(2, 1) == learned(3, 2)


@pytest.mark.parametrize(("n_inputs", "l1"), [(30, 0), (30, 1e-3), (600, 0)])
def test_a_ramp_group_trains_as_its_dense_ramps_do(isa, n_inputs, l1):
    groups = [(2, 7), (9, 1), (20, 10)]
    basis = np.eye(n_inputs)
    for first, count in groups:
        basis[first : first + count, first : first + count] = 2 * np.tri(count) - 1
    optimizer = Adam(0.01, epsilon=1e-3) if n_inputs < 100 else SGD(0.02, 0.9)
    knots, ramps = (MLP([n_inputs, 70, 1], optimizer=optimizer, l1=l1, dtype="float64", seed=0) for _ in "ab")
    knots.layers[0].weights = basis @ ramps.layers[0].weights
    X, y = problem(knots, 200, density=3 / n_inputs)
    expected = ramps.train(X @ basis, y, epochs=2).loss
    assert knots.train(Rows(compressed(X), ramps=groups), y, epochs=2).loss == pytest.approx(expected)
    np.testing.assert_allclose(knots.layers[0].weights, basis @ ramps.layers[0].weights, atol=1e-9)


def test_sparse_rows_can_be_made_a_chunk_at_a_time(monkeypatch):
    monkeypatch.setattr("mlpcore.network.rows.CHUNK_VALUES", 500)
    whole, chunked = (MLP([500, 9, 1], batch_size=8, seed=0) for _ in "ab")
    X, y = problem(whole, 300, density=0.01)
    lazy = Rows(np.arange(300), expand=lambda rows: compressed(X[rows]), width=500)
    assert (
        chunked.train(lazy, y, epochs=2, validation=0.2).loss
        == whole.train(compressed(X), y, epochs=2, validation=0.2).loss
    )
    np.testing.assert_array_equal(chunked.predict(lazy), whole.predict(compressed(X)))
    X[299, 7] = np.nan
    with pytest.raises(ValueError, match="NaN at row 299, column 7"):
        chunked.predict(lazy)


@pytest.mark.parametrize("ramps", [[(0, 5)], [(2, 2), (3, 1)], [(-1, 2)], [(0, 0)]], ids=str)
def test_ramp_groups_must_fit(ramps):
    with pytest.raises(ValueError, match="ramp group"):
        Rows(compressed(np.eye(4)), ramps=ramps)
