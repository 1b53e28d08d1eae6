"""Hidden outputs, derivatives by the inputs, robust losses, and optimizers that follow other libraries."""

import inspect
import pickle

import numpy as np
import pytest
from cases import problem

from mlpcore import LBFGS, MLP, RPROP, SGD, Huber, Quantile, RMSprop, engine
from mlpcore.network.activations import ACTIVATIONS, HIDDEN
from mlpcore.network.training.loop import hyperparameters
from mlpcore.reference import Reference


@pytest.mark.parametrize("n_rows", [1, 5, 300])
@pytest.mark.parametrize("sizes", [[7, 1, 9, 3], [300, 70, 33, 2], [40, 290, 270, 20]], ids=str)
@pytest.mark.parametrize("output", ACTIVATIONS)
def test_hidden_outputs_and_derivatives(isa, exact_threads, output, sizes, n_rows):
    hidden = [HIDDEN[(len(output) + n_rows + i) % len(HIDDEN)] for i in range(2)]
    net = MLP(sizes, activation=hidden, output=output, dropout=0.5, dtype="float64", seed=0)
    net.weights += 0.01
    X, _ = problem(net, min(n_rows, 60_000 // sizes[0] // 3), density=0.3)
    reference = Reference(net)
    derivatives = reference.input_gradient(X)
    for given in (X, pytest.importorskip("scipy.sparse").csr_array(X)):
        for layer in (0, 1):
            np.testing.assert_allclose(
                net.hidden(given, layer, threads=2), reference.hidden(X, layer), atol=1e-12
            )
        np.testing.assert_allclose(net.input_gradient(given, threads=2), derivatives, atol=1e-12)


@pytest.mark.parametrize("output", ["softmax", "silu"])
def test_the_derivatives_match_finite_differences(output):
    net = MLP([4, *[5] * len(HIDDEN), 3], activation=HIDDEN, output=output, dtype="float64", seed=0)
    net.weights += 0.05
    X, _ = problem(net, 6)
    differences = [(net.predict(X + step) - net.predict(X - step)) / 2e-6 for step in 1e-6 * np.eye(4)]
    np.testing.assert_allclose(net.input_gradient(X), np.stack(differences, axis=2), atol=1e-8)


def test_logits_come_before_the_output():
    net = MLP([3, 4, 1], output="sigmoid", seed=0)
    X, _ = problem(net, 5)
    np.testing.assert_allclose(1 / (1 + np.exp(-net.logits(X))), net.predict(X), rtol=1e-6)


def test_shapes_and_mistakes():
    net = MLP([3, 1, 4, 1], seed=0)
    assert net.hidden(np.ones((5, 3)), 0).shape == (5, 1)
    assert net.hidden([1, 2, 3], -1).shape == (4,)
    assert net.input_gradient([1, 2, 3]).shape == (1, 3)
    assert net.input_gradient(np.ones((0, 3))).shape == (0, 1, 3)
    net.layers[0].weights, net.layers[0].bias = np.zeros((3, 1)), [7]
    assert net.hidden([1, 2, 3], 0) == [7]
    with pytest.raises(ValueError, match="layer can be at most 1"):
        net.hidden([1, 2, 3], 2)
    with pytest.raises(ValueError, match="no hidden layer"):
        MLP([3, 1]).hidden([1, 2, 3], 0)
    with pytest.raises(ValueError, match="NaN at row 1"):
        net.input_gradient([[1, 2, 3], [np.nan, 0, 0]])


@pytest.mark.parametrize("name", ["silu", "gelu", "leaky_relu"])
def test_agreement_with_pytorch(name):
    torch = pytest.importorskip("torch")
    net = MLP([9, 30, 20, 4], activation=name, output="softmax", seed=0)
    X = problem(net, 50)[0] * 4

    def forward(a, n_layers=3):
        for index, layer in enumerate(net.layers[:n_layers]):
            a = a @ torch.tensor(layer.weights) + torch.tensor(layer.bias)
            a = a.softmax(-1) if index == 2 else getattr(torch.nn.functional, name)(a)
        return a

    rows = torch.tensor(X)
    np.testing.assert_allclose(net.predict(X), forward(rows), atol=1e-5)
    np.testing.assert_allclose(net.hidden(X, 1), forward(rows, 2), atol=1e-5)
    np.testing.assert_allclose(net.input_gradient(X), torch.vmap(torch.func.jacrev(forward))(rows), atol=1e-5)


def test_rprop_steps_as_pytorch_does():
    torch = pytest.importorskip("torch")
    net = MLP([5, 2], bias=False, optimizer=RPROP(), loss=Huber(0.5), batch_size=1, dtype="float64", seed=0)
    X, y = problem(net, 40)
    weights = torch.tensor(net.layers[0].weights, requires_grad=True)
    optimizer = torch.optim.Rprop([weights], lr=0.1)
    for _ in range(20):
        optimizer.zero_grad()
        torch.nn.functional.huber_loss(torch.tensor(X) @ weights, torch.tensor(y), delta=0.5).backward()
        optimizer.step()
    net.train(X, y, epochs=20)
    np.testing.assert_allclose(net.layers[0].weights, weights.detach(), atol=1e-12)


def test_quantiles_leave_their_share_below():
    random = np.random.default_rng(0)
    X = random.uniform(-1, 1, (30_000, 2))
    y = X[:, 0] + (1.2 + X[:, 1]) * random.exponential(size=len(X))
    net = MLP([2, 32, 2], loss=Quantile(0.1, 0.9), optimizer=RMSprop(0.003, schedule="cosine"), seed=0)
    net.train(X[:20_000], y[:20_000], epochs=10, validation=0.1)
    below = (y[20_000:, None] < net.predict(X[20_000:])).mean(axis=0)
    assert below == pytest.approx([0.1, 0.9], abs=0.02)


@pytest.mark.parametrize(("loss", "centre"), [("absolute_error", 2), (Huber(2), 2), ("squared_error", 21.2)])
def test_robust_losses_resist_an_outlier(loss, centre):
    net = MLP([1, 1], loss=loss, optimizer=RPROP(), seed=0)
    net.train(np.zeros(5), [0, 1, 2, 3, 100], epochs=100)
    assert net.predict([0]) == pytest.approx(centre, abs=1e-3)


@pytest.mark.parametrize("loss", [Huber(2), Quantile(0.2, 0.7)], ids=repr)
def test_a_loss_is_saved_with_its_parameters(loss, tmp_path):
    net = MLP([1, 2], loss=loss)
    net.save(tmp_path / "net.mlp")
    assert MLP.load(tmp_path / "net.mlp").loss == pickle.loads(pickle.dumps(net)).loss == loss
    assert repr(loss) in repr(net)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Quantile(), "at least one level"),
        (lambda: Quantile(10, 90), "below 1"),
        (lambda: Huber(0), "above 0"),
        (lambda: MLP([1, 3], loss=Quantile(0.1, 0.9)), "an output for each level"),
        (lambda: MLP([1, 2], output="softmax", loss=Huber()), "softmax"),
        (lambda: MLP([1, 2], loss=Quantile(0.1, 0.9)).train([1], [[1, 2]], epochs=1), "one column"),
        (lambda: RPROP(schedule="cosine"), "no schedule"),
        (lambda: RPROP(increase=0.9), "1 < increase"),
    ],
)
def test_bad_settings_are_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_the_engine_refuses_unknown_kinds():
    kernels, weights = engine.kernels_for("float32"), np.zeros(64, np.float32)
    with pytest.raises(ValueError, match="activation named 'mish'"):
        kernels.Network(weights, [(1, 1, "mish", 0, 1)], True, "squared_error", ())
    with pytest.raises(ValueError, match="loss named 'hinge'"):
        kernels.Network(weights, [(1, 1, "linear", 0, 1)], True, "hinge", ())
    state = MLP([1, 1])._state
    run = {
        "n_moments": 2,
        "n_rows": 1,
        "rows": None,
        "rounded": (),
        "batch_size": 1,
        "epochs": 1,
        "nonzeros": 0,
        "ramps": (),
        "threads": 1,
    }
    with pytest.raises(ValueError, match="optimizer named 'lion'"):
        kernels.Trainer(state.network, hyperparameters(state.settings) | {"method": "lion"}, **run)


def test_a_network_from_the_layers_of_another():
    net = MLP([4, 6, 5, 3], activation=["gelu", "tanh"], output="softmax", dtype="float64", seed=0)
    net.weights += 0.1
    X, _ = problem(net, 7)
    twin = MLP.from_layers(net.layers)
    np.testing.assert_array_equal(twin.predict(X), net.predict(X))
    assert not np.shares_memory(twin.weights, net.weights)
    np.testing.assert_allclose(MLP.from_layers(net.layers[:2]).predict(X), net.hidden(X, 1))
    grafted = MLP.from_layers([*net.layers[:2], (np.ones((5, 1)), None)])
    np.testing.assert_allclose(grafted.predict(X), net.hidden(X, 1).sum(axis=1))


def test_the_constructor_shows_its_settings():
    parameters = inspect.signature(MLP).parameters
    assert list(parameters)[:2] == ["sizes", "activation"] and parameters["batch_size"].default == 32


def test_lbfgs_goes_on_to_its_tolerance():
    pytest.importorskip("scipy")
    x = np.linspace(-1, 1, 50)

    def trained(optimizer):
        net = MLP([1, 8, 1], activation="tanh", optimizer=optimizer, dtype="float64", seed=0)
        return net.train(x, np.sin(2 * x), epochs=1500), np.abs(
            net.loss_and_gradient(x, np.sin(2 * x))[1]
        ).max()

    loose, _ = trained(LBFGS(0, memory=30, loss_tolerance=2e-9))
    tight, _ = trained(LBFGS(0, memory=30))
    assert tight.stop_reason != "converged" and tight.loss[-1] < loose.loss[-1] / 30
    history, steepest = trained(LBFGS(1e-6, memory=30))
    assert history.stop_reason == "converged" and steepest <= 1e-6


@pytest.mark.parametrize("tidy", ["sum_duplicates", "eliminate_zeros", "sort_indices"])
def test_a_callback_may_tidy_the_sparse_matrix(tidy):
    sparse, random = pytest.importorskip("scipy.sparse"), np.random.default_rng(0)
    parts = (
        random.integers(3, size=400).astype("f4"),
        random.integers(6, size=400, dtype="i4"),
        np.arange(0, 401, 8),
    )
    X, y = sparse.csr_array(parts), random.normal(size=50)
    calm, disturbed = (MLP([6, 4, 1], optimizer=SGD(0.01), seed=0) for _ in "ab")
    expected = calm.train(X, y, epochs=3, validation=(X, y))
    history = disturbed.train(X, y, epochs=3, validation=(X, y), callback=lambda *_: getattr(X, tidy)())
    assert history == expected
    np.testing.assert_array_equal(disturbed.weights, calm.weights)


def test_a_huge_batch_returns_to_python_within_a_step(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    net = MLP([2, 300, 300, 1], batch_size=10**6, seed=0)
    before = net.weights.copy()
    monkeypatch.setattr("mlpcore.base.threads.Pacer.record", interrupt)
    with pytest.raises(KeyboardInterrupt):
        net.train(*problem(net, 10**6), epochs=1)
    np.testing.assert_array_equal(net.weights, before)  # the step had not ended


def test_the_default_start_does_not_diverge_on_a_wide_layer():
    X = np.random.default_rng(0).normal(size=(2100, 90))
    net = MLP([90, 250, 1], optimizer=SGD(0.01, 0.9), batch_size=7, seed=0)
    assert net.train(X, X[:, :9].sum(axis=1) / 3, epochs=3).loss[-1] < 0.1
