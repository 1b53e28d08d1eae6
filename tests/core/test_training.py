import gc
import pickle
import signal
import sys
import threading
import tracemalloc

import numpy as np
import pytest
from cases import OPTIMIZERS, problem

from mlpcore import (
    LBFGS,
    MLP,
    SGD,
    Adam,
    ConjugateGradient,
    Cosine,
    DivergenceError,
    LineSearch,
    ReduceOnPlateau,
    Rows,
)
from mlpcore.network.dataset import prepare
from mlpcore.network.training import progress
from mlpcore.reference import Reference

XOR = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]


def test_training_stops_at_the_first_epoch_that_meets_the_target():
    net = MLP.classic(2, hidden_neurons=8, n_outputs=2, seed=0)
    history = net.train(*XOR, epochs=100_000, target_loss=0.01)
    assert history.stop_reason == "target_loss"
    assert history.loss[-1] <= 0.01 < min(history.loss[:-1])
    assert [net.recall(x).label for x in XOR[0]] == XOR[1]
    twin = MLP.classic(2, hidden_neurons=8, n_outputs=2, seed=0)
    assert twin.train(*XOR, epochs=len(history.loss)).stop_reason == "epochs"
    np.testing.assert_array_equal(twin.weights, net.weights)


@pytest.mark.parametrize(("batch_size", "dropout"), [(1, 0), (16, 0.2)])
@pytest.mark.parametrize("optimizer", [o for o in OPTIMIZERS if not isinstance(o.schedule, Cosine)], ids=repr)
def test_ten_calls_of_one_epoch_equal_one_call_of_ten(optimizer, batch_size, dropout, tmp_path):
    whole = MLP([100, 9, 3], output="softmax", optimizer=optimizer, batch_size=batch_size, dropout=dropout)
    net = MLP.from_state(*whole.to_state())
    X, y = problem(net, 70, density=0.1)
    expected, losses = whole.train(X, y, epochs=10, validation=0.2), []
    for epoch in range(10):
        losses += net.train(X, y, epochs=1, validation=0.2).loss
        net.save(tmp_path / "net.mlp")
        net = MLP.load(tmp_path / "net.mlp") if epoch % 2 else pickle.loads(pickle.dumps(net))
    assert losses == expected.loss
    np.testing.assert_array_equal(net.weights, whole.weights)


@pytest.mark.parametrize("batch_size", [1, 16])
def test_pauses_do_not_change_the_weights(batch_size, monkeypatch):
    steady, paused = (
        MLP([400, 90, 3], optimizer=SGD(0.001, 0.9), batch_size=batch_size, seed=0) for _ in "ab"
    )
    X, y = problem(steady, 300, density=0.1)
    steady.train(X, y, epochs=3)
    pauses = []

    def pause_at_once(pacer, *_):
        pauses.append(pacer.seconds)
        pacer.seconds = 0

    monkeypatch.setattr("mlpcore.base.threads.Pacer.record", pause_at_once)
    monkeypatch.setattr("mlpcore.network.training.loop._STORE_EVERY", 0)
    monkeypatch.setattr("mlpcore.network.training.loop._GROUP_WORK", 1)
    paused.train(X, y, epochs=3)
    assert len(pauses) > 2 * 3  # so some came within an epoch
    np.testing.assert_array_equal(paused.weights, steady.weights)


def test_shuffling_visits_each_row_once_in_a_fresh_order():
    net = MLP.from_layers([(np.zeros((50, 1)), None)], optimizer=SGD(1.0), batch_size=1, seed=0)
    net.train(np.eye(50), np.arange(50), epochs=1)
    np.testing.assert_array_equal(net.weights, np.arange(50))
    # With a rate of one, a lone weight ends each epoch at the last row's target.
    net, lasts = MLP([1, 1], bias=False, optimizer=SGD(1.0), batch_size=1, seed=0), []
    net.train(
        np.ones(5), np.arange(5), epochs=1000, callback=lambda net, _: lasts.append(round(net.weights[0]))
    )
    assert np.bincount(lasts) == pytest.approx([200] * 5, abs=50)


def test_the_history_separates_the_penalty():
    net = MLP([3, 4, 2], optimizer=SGD(0), l1=0.1, l2=0.2, seed=0)
    X, y = problem(net, 50)
    history = net.train(X, y, epochs=2)
    penalty = 0.1 * np.abs(net.weights).sum() + 0.1 * (net.weights**2).sum()
    assert history.penalty == pytest.approx([penalty] * 2)
    assert history.loss == pytest.approx([net.measure_loss(X, y) + penalty] * 2)


def test_early_stopping_restores_the_best_weights():
    net = MLP([5, 50, 1], optimizer=Adam(0.02), seed=0)
    held = problem(net, 40, seed=1)
    history = net.train(*problem(net, 40), epochs=1000, validation=held, patience=7)
    assert history.stop_reason == "patience"
    assert history.best_epoch == np.argmin(history.validation_loss) == len(history.loss) - 8
    assert net.measure_loss(*held) == min(history.validation_loss)


def test_validation_loss_follows_sample_weights():
    net = MLP([5, 3], output="softmax", seed=0)
    X, y = problem(net, 40)
    history = net.train(X, y, epochs=1, validation=(X, y, np.arange(40) < 10))
    assert history.validation_loss == [pytest.approx(net.measure_loss(X[:10], y[:10]))]


def test_a_validation_fraction_is_stratified_and_unseen():
    y = np.repeat([0, 1, 2, 3], [900, 90, 10, 1])
    net = MLP([len(y), 4], output="softmax", optimizer=SGD(1.0), seed=0)
    data, held = prepare(net._state.settings, np.eye(len(y)), y, 0.2, None, None)
    assert np.bincount(y[held.rows], minlength=4).tolist() == [180, 18, 2, 0]
    before = net.layers[0].weights.copy()
    net.train(np.eye(len(y)), y, epochs=1, validation=0.2)
    np.testing.assert_array_equal(np.flatnonzero((net.layers[0].weights != before).any(axis=1)), data.rows)


@pytest.mark.parametrize(("n_outputs", "output"), [(1, "sigmoid"), (2, "softmax")])
@pytest.mark.parametrize(("class_weight", "odds"), [(None, 0.1), ("balanced", 0.5), ({1: 36}, 0.8)])
def test_class_weights_shift_the_odds(n_outputs, output, class_weight, odds):
    net = MLP([1, n_outputs], output=output, optimizer=SGD(1.0), batch_size=100, seed=0)
    net.train(np.zeros((100, 1)), np.arange(100) < 10, epochs=300, class_weight=class_weight)
    assert net.predict([0])[-1] == pytest.approx(odds, abs=1e-3)


def test_a_callback_can_save_steer_and_stop(tmp_path):
    def callback(net, history):
        net.save(tmp_path / f"{len(history.loss)}.mlp")
        net.weights[:] = 1
        net.optimizer = SGD(0)
        return len(history.loss) == 2

    net, twin = (MLP([2, 1], optimizer=SGD(0.1), seed=0) for _ in "ab")
    assert net.train(*XOR, epochs=9, callback=callback).stop_reason == "callback"
    twin.train(*XOR, epochs=1)
    np.testing.assert_array_equal(MLP.load(tmp_path / "1.mlp").weights, twin.weights)
    assert MLP.load(tmp_path / "2.mlp").weights.tolist() == [1, 1, 1]


@pytest.mark.parametrize(
    "meddle",
    [
        lambda net, _: net.train(*XOR, epochs=1),
        lambda net, _: setattr(net, "batch_size", 1),
        lambda net, _: setattr(net, "optimizer", SGD(0.1)),
    ],
)
def test_unsafe_changes_from_a_callback_are_refused(meddle):
    net = MLP([2, 1], seed=0)
    with pytest.raises(RuntimeError, match="training"):
        net.train(*XOR, epochs=2, callback=meddle)
    assert len(net.train(*XOR, epochs=2).loss) == 2


@pytest.mark.parametrize("batch_size", [1, 8])
@pytest.mark.parametrize("validation", [None, 0.2])
def test_divergence_is_reported_and_leaves_finite_weights(isa, batch_size, validation):
    net = MLP([4, 16, 1], activation="linear", optimizer=SGD(5.0), batch_size=batch_size, seed=0)
    with pytest.raises(DivergenceError, match="diverged"):
        net.train(*problem(net, 64), epochs=10**9, validation=validation)
    assert np.isfinite(net.weights).all() and np.isfinite(net.history.loss).all()
    assert net.history.stop_reason == "diverged"


@pytest.mark.parametrize("optimizer", [Adam(), LBFGS(0)])
def test_an_interrupt_leaves_what_was_learned(optimizer):
    if isinstance(optimizer, LBFGS):
        pytest.importorskip("scipy.optimize")
        pytest.importorskip("threadpoolctl")
    net = MLP([50, 200, 1], optimizer=optimizer, seed=0)
    X, y = problem(net, 20_000)
    before = net.measure_loss(X, y)

    def interrupt(*_):
        if net.history and net.history.loss and not net.history.stop_reason:
            raised.append(True)
            raise KeyboardInterrupt

    def press_repeatedly():
        # Python ignores an exception that lands in a finaliser.
        while not stopped.wait(5 if raised else 0.05):
            signal.raise_signal(signal.SIGINT)

    previous, stopped, raised = signal.signal(signal.SIGINT, interrupt), threading.Event(), []
    (keyboard := threading.Thread(target=press_repeatedly, daemon=True)).start()
    with pytest.raises(KeyboardInterrupt):
        net.train(X, y, epochs=10**9)
    stopped.set()
    keyboard.join()
    signal.signal(signal.SIGINT, previous)
    assert net.history.stop_reason == "interrupted"
    assert net.measure_loss(X, y) < before
    assert net.train(X, y, epochs=1).stop_reason == "epochs"


@pytest.mark.parametrize("averaging", ["rows", "batch"])
@pytest.mark.parametrize("optimizer", [LBFGS(), ConjugateGradient(), LineSearch()], ids=repr)
def test_scipy_optimizers_find_the_ridge_solution(optimizer, averaging):
    pytest.importorskip("scipy")
    net = MLP([4, 1], optimizer=optimizer, bias=False, l2=0.3, averaging=averaging, dtype="float64", seed=0)
    X, y = problem(net, 1300)
    weights = np.linspace(0, 4, 1300)
    history = net.train(X, y, epochs=500, sample_weight=weights)
    ridge = 0.3 * (weights.sum() if averaging == "rows" else 1) * np.eye(4)
    expected = np.linalg.solve(X.T * weights @ X + ridge, X.T * weights @ y)
    np.testing.assert_allclose(net.layers[0].weights, expected, atol=1e-4)
    assert history.stop_reason == "converged" and history.loss == sorted(history.loss, reverse=True)


@pytest.mark.parametrize("optimizer", [LBFGS(), ConjugateGradient(), LineSearch()], ids=repr)
def test_scipy_optimizers_obey_the_usual_stops(optimizer):
    pytest.importorskip("scipy")
    net = MLP([2, 8, 2], activation="tanh", output="softmax", optimizer=optimizer, seed=0)
    history = net.train(*XOR, epochs=2, validation=XOR)
    assert (history.stop_reason, len(history.loss)) == ("epochs", 2)
    assert history.loss == pytest.approx(history.validation_loss, rel=1e-5)
    assert net.train(*XOR, epochs=1000, target_loss=0.05).stop_reason == "target_loss"
    assert Reference(net).predict(XOR[0]).argmax(axis=1).tolist() == XOR[1]
    with pytest.raises(ValueError, match="X contains NaN"):
        net.train(np.full((4, 2), np.nan), XOR[1], epochs=1)


@pytest.mark.parametrize(
    ("terminal", "delay", "wanted", "shown"),
    [
        (True, 0, None, True),
        (True, 99, None, False),
        (False, 0, None, False),
        (True, 0, False, False),
        (False, 99, True, True),
    ],
)
def test_when_the_progress_bar_shows(terminal, delay, wanted, shown, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    monkeypatch.setattr(progress, "_DELAY", delay)
    MLP([2, 1]).train(*XOR, epochs=3, progress=wanted)
    assert ("epoch 3/3" in capsys.readouterr().err) == shown


def test_the_history_plots_both_curves():
    axes = pytest.importorskip("matplotlib.figure").Figure().subplots()
    history = MLP([2, 1]).train(*XOR, epochs=3, validation=XOR)
    assert [list(line.get_ydata()) for line in history.plot(axes).lines] == [
        history.loss,
        history.validation_loss,
    ]


def test_calls_leak_no_memory():
    net = MLP([2, 4, 1])
    X, y = np.array(XOR[0], np.float32), XOR[1]
    x, many = X[0], np.tile(X, (200, 1))

    def use(n):
        for i in range(n):
            net.predict(x), net.recall(x), net.calculate()
            if i % 500 == 0:
                net.train(X, y, epochs=1), net.predict(many)
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    growth = -use(5000) + use(100_000)
    tracemalloc.stop()
    assert growth < 20_000


@pytest.mark.parametrize("validation", [None, 0.2])
def test_slow_divergence_leaves_weights_that_can_learn(validation):
    net = MLP([1, 1], bias=False, optimizer=SGD(4.0), dtype="float64", seed=0)
    with pytest.raises(DivergenceError, match=r"diverged in epoch 1\d.*weights from (epoch 1$|before)"):
        net.train(np.ones(10), np.ones(10), epochs=30, validation=validation)
    assert abs(net.weights[0]) < 10


def test_a_new_rate_forgets_the_plateau():
    net = MLP([2, 1], optimizer=SGD(0.1, schedule=ReduceOnPlateau(0.01, 1, 1e9)), seed=0)
    net.train(*XOR, epochs=30)
    before = net.weights.copy()
    net.optimizer = SGD(0.2, schedule=net.optimizer.schedule)
    net.train(*XOR, epochs=1)
    assert np.abs(net.weights - before).max() > 1e-3


def test_an_error_in_the_users_code_keeps_the_finished_epochs():
    net, twin = (MLP([2, 1], seed=0) for _ in "ab")

    def augment(values, indices, *_):
        if len(net.history.loss) == 5:
            raise TimeoutError
        return values[indices]

    with pytest.raises(TimeoutError):
        net.train(Rows(XOR[0], augment=augment), XOR[1], epochs=9)
    twin.train(*XOR, epochs=5)
    np.testing.assert_array_equal(net.weights, twin.weights)


def test_measuring_a_gradient_never_writes_the_weights():
    net = MLP([2, 1], seed=0)

    def expand(rows):
        net.weights[:] = 7
        return rows

    net.loss_and_gradient(Rows(XOR[0], expand=expand, width=2), XOR[1])
    assert net.weights.tolist() == [7, 7, 7]


@pytest.mark.parametrize("seed", range(4))
def test_lbfgs_recovers_from_trial_steps_that_overflow(seed):
    pytest.importorskip("scipy")
    net = MLP([8, 16, 1], output="exp", optimizer=LBFGS(), seed=seed)
    X, y = problem(net, 500)
    assert net.train(20 * X, y, epochs=1000).loss[-1] < 2
