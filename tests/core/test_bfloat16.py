"""Training with rounded operands."""

import numpy as np
import pytest
from cases import engine_keeper, engine_shuffler, problem

from mlpcore import LBFGS, MLP, RPROP, SGD, Adam, engine, load_digits
from mlpcore.network.precision import from_bfloat16, to_bfloat16
from mlpcore.reference import Reference, bfloat16


@pytest.fixture
def rounding(use_arithmetic):
    use_arithmetic("bfloat16")


def test_rounding_is_to_the_nearest_with_ties_to_even():
    values = np.float32([1 + 2**-8, 1 + 3 * 2**-8, 1 + 2**-8 + 2**-20, -257, 259, 0, 3e38])
    expected = [1, 1 + 2**-6, 1 + 2**-7, -256, 260, 0, 226 * 2.0**120]
    assert from_bfloat16(to_bfloat16(values)).tolist() == bfloat16(values).tolist() == expected


def test_the_engine_rounds_ties_to_even_too(rounding):
    X = np.resize(np.float32([257, 259, -257, 1 + 2**-8, 1 + 3 * 2**-8]), (3, 35))
    frozen = MLP.from_layers([(np.eye(35), None)]).freeze("bfloat16")
    np.testing.assert_array_equal(frozen.predict(X), bfloat16(X))


@pytest.mark.parametrize(
    ("sizes", "batch_size", "options"),
    [
        ([32, 32, 32], 32, {}),
        ([33, 47, 35, 3], 37, {"activation": "silu"}),
        ([65, 129, 63, 1], 70, {"dropout": 0.1, "bias": False}),
        ([1100, 40, 33], 65, {}),  # split by inputs, in several sweeps
        ([97, 531, 290, 10], 129, {"output": "softmax"}),  # split by outputs
        ([40, 50, 34], 1100, {}),  # a gradient of several sweeps
    ],
)
@pytest.mark.parametrize("short", [False, True])
def test_a_step_matches_the_reference(rounding, sizes, batch_size, options, short, monkeypatch):
    # An epoch's last batch is rounded however short. As the only step, it has no earlier one's noise.
    monkeypatch.setattr("mlpcore.network.precision._LEAST_ROWS", 1)
    options = {"activation": "tanh", "optimizer": SGD(0.1), "batch_size": batch_size, "seed": 0} | options
    net, full = (MLP(sizes, precision=precision, **options) for precision in ("bfloat16", "full"))
    reference = Reference(net, dtype="float64", keeper=engine_keeper(net), shuffler=engine_shuffler(net))
    X, y = problem(net, 5 if short else batch_size)
    for one in (net, full, reference):
        one.train(X, y, epochs=1)
    # Float32's own rounding tips a few operands, and with them the weights of a few units.
    near, far = (np.quantile(np.abs(one.weights - reference.weights), [0.5, 1]) for one in (net, full))
    assert near[0] < 0.02 * far[0]
    assert near[1] < 0.5 * far[1]


@pytest.mark.parametrize("sizes", [[300, 64, 40, 5], [70, 300, 300, 4], [40, 48, 2]])
def test_threads_and_resuming_change_no_bit(rounding, exact_threads, sizes, tmp_path):
    def new():
        return MLP(sizes, precision="bfloat16", batch_size=100, seed=1)

    whole, halted = new(), new()
    X, y = problem(whole, 330, density=0.7)
    whole.train(X, y, epochs=2, threads=1)
    halted.train(X, y, epochs=1, threads=2)
    halted.save(tmp_path / "half.mlp")
    resumed = MLP.load(tmp_path / "half.mlp")
    resumed.train(X, y, epochs=1, threads=3)
    assert resumed.precision == "bfloat16"
    np.testing.assert_array_equal(resumed.weights, whole.weights)


@pytest.mark.parametrize(
    ("sizes", "options", "density"),
    [
        ([31, 200, 8], {}, 1),
        ([64, 64, 2], {"batch_size": 1}, 1),
        ([64, 64, 2], {"optimizer": LBFGS()}, 1),
        ([200, 128, 2], {"batch_size": 64}, 0.03),
    ],
    ids=["narrow", "one row", "minimizer", "mostly zeros"],
)
def test_floats_are_kept_where_they_are_better(rounding, isa, sizes, options, density):
    if "optimizer" in options:
        pytest.importorskip("scipy")
    if density < 1 and isa == "baseline":
        sizes = [200, 32, 2]  # one panel of full width
    net, full = (MLP(sizes, precision=precision, seed=0, **options) for precision in ("bfloat16", "full"))
    X, y = problem(net, 128, density)
    for one in (net, full):
        one.train(X, y, epochs=2)
    np.testing.assert_array_equal(net.weights, full.weights)


@pytest.mark.parametrize(
    ("options", "n_rows", "rounds"),
    [({"batch_size": 200}, 31, False), ({"batch_size": 1, "optimizer": RPROP()}, 64, True)],
)
def test_the_rows_in_a_real_batch_decide(rounding, options, n_rows, rounds):
    net, full = (MLP([40, 40], precision=precision, seed=0, **options) for precision in ("bfloat16", "full"))
    losses = [one.train(*problem(net, n_rows), epochs=1).loss for one in (net, full)]
    assert np.array_equal(*losses) != rounds


def test_a_processor_without_fast_bfloat16_trains_in_floats(monkeypatch):
    monkeypatch.setattr(engine, "arithmetic_for", lambda precision: "floats")
    net, full = (MLP([64, 64, 40], precision=precision, seed=0) for precision in ("bfloat16", "full"))
    for one in (net, full):
        one.train(*problem(net, 64), epochs=1)
    np.testing.assert_array_equal(net.weights, full.weights)


def test_it_learns_as_well_as_floats(rounding):
    images, labels = load_digits()
    X, y = images.reshape(len(images), -1)[::8] / 255 - 0.1, labels[::8]
    options = {"output": "softmax", "optimizer": Adam(3e-4), "seed": 0}
    losses = [
        MLP([X.shape[1], 32, 10], precision=precision, **options).train(X, y, epochs=2).loss[-1]
        for precision in ("full", "bfloat16")
    ]
    assert losses[0] != losses[1] == pytest.approx(losses[0], rel=0.02)


def test_bad_input_is_named(rounding):
    net = MLP([40, 40, 1], precision="bfloat16")
    X, y = problem(net, 64)
    X[9, 39] = np.nan
    with pytest.raises(ValueError, match="NaN at row 9, column 39"):
        net.train(X, y, epochs=1)


def test_other_precisions_are_refused():
    with pytest.raises(ValueError, match=r"precision must be .*bfloat16"):
        MLP([2, 1], precision="int8")
    with pytest.raises(ValueError, match='needs dtype="float32"'):
        MLP([2, 1], precision="bfloat16", dtype="float64")
