"""Every build against the reference."""

import os

import numpy as np
import pytest
from cases import HEADS, OPTIMIZERS, assert_trains_like_reference, loss_named, problem
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mlpcore import MLP, RPROP, SGD, Adam, Rows, engine
from mlpcore.network.activations import HIDDEN
from mlpcore.reference import ACTIVATIONS, Reference

DTYPES = ["float32", "float64"]
# Below, at and above each vector, tile, mask, panel and sweep.
EDGES = [1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 47, 49, 63, 64, 65, 81, 97, 127, 128, 129, 255, 257]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("batch_size", [1, 7, 70])
def test_sizes_around_vector_and_tile_widths(isa, dtype, batch_size):
    for n, other in zip(EDGES, EDGES[7:] + EDGES[:7], strict=True):
        net = MLP(
            [other, n, other, n],
            activation=["tanh", "sigmoid"],
            optimizer=SGD(0.002, 0.5),
            batch_size=batch_size,
            shuffle=False,
            dtype=dtype,
            seed=n,
        )
        assert_trains_like_reference(net, *problem(net, 2 * batch_size + 3, density=0.2 if n % 2 else 1))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("output", "loss"), HEADS)
def test_each_output_and_loss(isa, dtype, output, loss):
    for n_outputs in (2, 19) if output == "softmax" else (1, 2, 19):
        net = MLP(
            [5, 9, n_outputs],
            output=output,
            loss=loss_named(loss, n_outputs),
            optimizer=SGD(0.05),
            shuffle=False,
            dtype=dtype,
            seed=0,
        )
        assert_trains_like_reference(net, *problem(net, 50))


@pytest.mark.parametrize("batch_size", [1, 20])
@pytest.mark.parametrize("optimizer", OPTIMIZERS, ids=repr)
def test_each_optimizer(isa, optimizer, batch_size):
    dtype = "float64" if isinstance(optimizer, RPROP) else "float32"  # rounding can flip a gradient's sign
    net = MLP(
        [130, 140, 3], activation="tanh", optimizer=optimizer, batch_size=batch_size, dtype=dtype, seed=0
    )
    assert_trains_like_reference(net, *problem(net, 45, density=0.1), epochs=3)


def test_skipped_rows_catch_up_over_long_epochs(isa):
    net = MLP([100, 5, 2], optimizer=SGD(1e-5, 0.999), batch_size=1, shuffle=False, dtype="float64", seed=0)
    assert_trains_like_reference(net, *problem(net, 2200, density=0.002), epochs=1)


@pytest.mark.parametrize("width", [9, 20, 70])
def test_samples_with_and_without_zeros_may_alternate(isa, width):
    net = MLP([150, width, 2], optimizer=SGD(0.002, 0.9), batch_size=1, dtype="float64", seed=0)
    X, y = problem(net, 120)
    rng = np.random.default_rng(0)
    X *= rng.random(X.shape) < rng.choice([0, 0.05, 0.5, 0.8, 1], (len(X), 1))
    assert_trains_like_reference(net, X, y, epochs=2)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", ["sigmoid", "tanh", "exp"])
def test_activations_are_accurate_to_rounding(isa, dtype, name):
    tiny = np.geomspace(1e-30, 1, 2000)
    x = np.concatenate([np.linspace(-80, 80, 40_001), tiny, -tiny]).astype(dtype)
    net = MLP.from_layers([([[1]], None)], output=name, dtype=dtype)
    expected = ACTIVATIONS[name].value(x.astype(np.longdouble))
    np.testing.assert_allclose(net.predict(x[:, None]), expected, rtol=3 * np.finfo(dtype).eps)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", ["silu", "gelu", "leaky_relu"])
def test_smooth_rectifiers_and_their_slopes_are_accurate(isa, dtype, name):
    x = np.concatenate([np.linspace(-40, 40, 8001), [1e30, 1e-30]]).astype(dtype)
    net = MLP.from_layers([([[1]], None), ([[1]], None)], activation=name, dtype=dtype)
    z, tolerance = x.astype(np.float64), 6 * np.finfo(dtype).eps
    a = ACTIVATIONS[name].value(z)
    np.testing.assert_allclose(net.predict(x[:, None]), a, rtol=tolerance, atol=tolerance)
    slopes = ACTIVATIONS[name].backward(z, a, np.ones_like(z))
    np.testing.assert_allclose(net.input_gradient(x[:, None]).ravel(), slopes, atol=10 * tolerance)


@pytest.mark.parametrize(
    ("output", "expected"),
    [("sigmoid", [1, 0]), ("tanh", [1, -1]), ("softmax", [1, 0])],
)
def test_huge_sums_saturate(isa, output, expected):
    net = MLP.from_layers([([[1, -1]], None)], output=output)
    for x in (200, 1e10, 1e30):
        np.testing.assert_array_equal(net.predict([x]), expected)


@pytest.mark.parametrize("n_rows", [1, 2, 23, 25, 49, 401, 1000])
def test_prediction_for_any_number_of_rows(isa, n_rows):
    net = MLP([300, 150, 33, 5], output="softmax", seed=0)
    net.weights += np.float32(0.001)
    X, y = problem(net, n_rows, density=0.3)
    reference = Reference(net, dtype="float64")
    np.testing.assert_allclose(net.predict(X), reference.predict(X), rtol=1e-4)
    loss, gradients = reference.loss_and_gradients(X, reference.targets(y), np.ones(n_rows))
    assert net.measure_loss(X, y) == pytest.approx(loss, rel=1e-5)
    got = net.loss_and_gradient(X, y)
    assert got[0] == pytest.approx(loss, rel=1e-5)
    np.testing.assert_allclose(got[1], reference.flatten(gradients), atol=1e-5)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n_in", [6, 371])
def test_prediction_with_each_narrow_width(isa, dtype, n_in):
    """These take every height of tile with rows in lanes, and every number of dot products."""
    for width in range(1, 19):
        net = MLP([n_in, width, 19 - width], dtype=dtype, seed=width)
        net.weights += np.float32(0.01)
        X, _ = problem(net, 480 + 2 * width)
        expected = Reference(net, dtype="float64").predict(X)
        np.testing.assert_allclose(net.predict(X), expected, atol=1e-4 if dtype == "float32" else 1e-12)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n_rows", [24, 50, 151, 500])
def test_long_layers_with_rows_in_lanes(isa, dtype, n_rows):
    """Their weights are read in place, packed for the call, or packed by freezing."""
    net = MLP([130, 133, 19, 129, 5], activation="tanh", dtype=dtype, seed=0)
    X, _ = problem(net, n_rows)
    expected, tolerance = Reference(net, dtype="float64").predict(X), 100 * np.finfo(dtype).eps
    for predictor in (net, net.freeze()):
        np.testing.assert_allclose(predictor.predict(X), expected, atol=tolerance)


def in_form(X, form):
    if form == "sparse":
        return pytest.importorskip("scipy.sparse").csr_array(X)
    if form == "strided":
        return np.repeat(X, 2, axis=1)[:, ::2]
    return np.asfortranarray(X) if form == "fortran" else X


@given(data=st.data())
@settings(
    max_examples=int(os.environ.get("MLPCORE_TEST_EXAMPLES", 300)),
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
def test_random_networks(data, exact_threads, monkeypatch):
    def pick(*options):
        return data.draw(st.sampled_from(options))

    monkeypatch.setattr(engine, "ISA", pick(*engine.supported_isas()))
    sizes = data.draw(st.lists(st.sampled_from(EDGES) | st.integers(1, 300), min_size=2, max_size=5))
    output, loss = pick(*HEADS)
    dtype = pick(*DTYPES)
    # In float32, a sum that rounds to the other side of a kink would send the two runs apart.
    exact = dtype == "float64"
    if output == "softmax":
        sizes[-1] += 1
    if not exact and (output in ("relu", "leaky_relu") or loss in ("absolute_error", "quantile")):
        output, loss = "linear", "huber"
    # RPROP follows the sign of a gradient, which is mere rounding where the terms of a sum of signs cancel.
    signs_hold = exact and loss not in ("absolute_error", "huber", "quantile")
    optimizer = pick(*(one for one in OPTIMIZERS if signs_hold or not isinstance(one, RPROP)))
    net = MLP(
        sizes,
        activation=[pick(*HIDDEN) if exact else pick("sigmoid", "tanh", "silu", "gelu") for _ in sizes[2:]],
        output=output,
        loss=loss_named(loss, sizes[-1]),
        optimizer=type(optimizer)(**{**vars(optimizer), "learning_rate": optimizer.learning_rate / 30}),
        batch_size=pick(1, 2, 5, 16, 33, 64, 130, 300),
        shuffle=pick(True, False),
        bias=pick(True, False),
        init="xavier",
        l1=pick(0, 1e-3) * exact,
        l2=pick(0, 1e-2),
        dropout=pick(0, 0, 0.25),
        label_smoothing=pick(0, 0.1) * (output in ("softmax", "sigmoid")),
        averaging=pick("rows", "batch"),
        dtype=dtype,
        seed=pick(0, 1, 2**64 - 1),
    )
    net.weights /= 2
    n_rows = data.draw(st.integers(1, 3 * net.batch_size))
    X, y = problem(net, n_rows, density=pick(1, 0.4, 0.05))
    assert_trains_like_reference(
        net,
        X,
        y,
        given=in_form(X, pick("plain", "strided", "fortran", "sparse")),
        sample_weight=pick(None, np.linspace(0.2, 3, n_rows)),
        threads=pick(1, 2, 3),
    )


@pytest.mark.parametrize(
    ("form", "density", "activation"),
    [("strided", 1, "relu"), ("strided", 0.15, "relu"), ("strided", 1, "silu"), ("sparse", 0.15, "silu")],
)
@pytest.mark.parametrize(
    "sizes",
    [[777, 100, 10], [1000, 300, 290, 1], [901, 70], [90, 1100, 600], [50, 520, 70, 530, 40]],
    ids=str,
)
def test_each_way_to_divide_a_step(isa, exact_threads, sizes, form, density, activation):
    net = MLP(
        sizes,
        activation=activation,
        optimizer=SGD(1e-3),
        batch_size=150,
        shuffle=False,
        l2=0.1,
        dropout=0.1,
        dtype="float64",
        seed=0,
    )
    X, y = problem(net, 301, density)
    assert_trains_like_reference(net, X, y, given=in_form(X, form), epochs=1, threads=3)


@pytest.mark.parametrize("form", ["plain", "sparse"])
@pytest.mark.parametrize("averaging", ["rows", "batch"])
@pytest.mark.parametrize("batch_size", [1, 16, 9000])
def test_shuffled_weighted_training(exact_threads, batch_size, averaging, form):
    """The largest batch is taken in micro-batches, and the last batch is short."""
    net = MLP(
        [100, 40, 3],
        activation="gelu" if batch_size < 100 else "relu",
        output="softmax",
        optimizer=Adam(0.01, epsilon=1e-3, schedule="cosine"),
        batch_size=batch_size,
        l2=0.01,
        dropout=0.2,
        averaging=averaging,
        dtype="float64",
        seed=5,
    )
    X, y = problem(net, batch_size * 3 // 2 + 40, density=0.2)
    weights = np.random.default_rng(1).exponential(size=len(y))
    assert_trains_like_reference(net, X, y, given=in_form(X, form), sample_weight=weights, threads=2)


def test_micro_batches_may_straddle_chunks(monkeypatch):
    monkeypatch.setattr("mlpcore.network.rows.CHUNK_VALUES", 30_000)
    net = MLP([4, 5, 1], optimizer=SGD(0.1, 0.5), batch_size=8195, dtype="float64", seed=0)
    X, y = problem(net, 20_000)
    assert_trains_like_reference(net, X, y, given=Rows(X, expand=lambda rows: rows, width=4))
