"""Frozen networks: their arithmetic, what they lose, and their files."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from cases import problem

from mlpcore import MLP, Frozen, Rows, engine
from mlpcore.network import modelfile
from mlpcore.network.frozen_layer import FrozenLayer
from mlpcore.network.precision import narrow_layers
from mlpcore.reference import bfloat16

PRECISION_OF = {"shorts": "int8", "bytes": "int8", "bfloat16": "bfloat16"}


@pytest.fixture(autouse=True)
def same_layers_everywhere(monkeypatch):
    """Narrow the layers that gain in bytes, even where shorts will multiply them."""

    def chosen(state, precision):
        return state.network.layers_to_narrow("bytes" if precision == "int8" else precision)

    monkeypatch.setattr("mlpcore.network.freezing.narrow_layers", chosen)


@pytest.fixture(params=PRECISION_OF)
def precision(request, use_arithmetic):
    use_arithmetic(request.param)
    return PRECISION_OF[request.param]


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def lost(frozen, net, X):
    wanted = net.predict(X).astype(float)
    return np.sqrt(np.mean((frozen.predict(X) - wanted) ** 2) / wanted.var(axis=0).mean())


def sums_of(layer, X):
    if layer.precision == "bfloat16":
        return bfloat16(X).astype(float) @ layer.weights + layer.bias
    exact = (X - layer.lows) * layer.gains
    levels = np.where((np.rint(exact) < 0) | (np.rint(exact) > 255), exact, np.rint(exact))
    return levels.astype(float) @ layer.weights * layer.scales + layer.bias


@pytest.mark.parametrize("density", [1, 0.1])
def test_a_layer_follows_its_definition_at_every_edge(precision, density):
    for n_in, n_out in [(32, 32), (33, 65), (35, 47), (63, 129), (66, 40), (127, 83), (1101, 50)]:
        net = MLP([n_in, n_out], seed=n_in)
        net.layers[0].bias = normal(n_out)
        X = problem(net, 111, density)[0]
        X = np.abs(X) if density < 1 else X
        frozen = net.freeze(precision, X[:60])  # so that the later rows have outliers
        assert frozen.layers[0].precision == precision
        np.testing.assert_allclose(frozen.predict(X), sums_of(frozen.layers[0], X), atol=3e-5)


@pytest.mark.parametrize("kind", ["shorts", "bytes"])
def test_the_largest_products_do_not_saturate(use_arithmetic, kind):
    use_arithmetic(kind)
    n, ones = 2**16, np.ones(2**16, np.float32)
    weights = np.tile(np.int8([127, -127]), (n, 1))
    layer = FrozenLayer("int8", "linear", weights, 0 * ones[:2], 0 * ones, ones, ones[:2])
    outputs = Frozen("int8", [layer]).predict(np.full((4, n), 255))
    np.testing.assert_array_equal(outputs, np.tile([255.0 * 127 * n, -255.0 * 127 * n], (4, 1)))


@pytest.mark.parametrize("sizes", [[70, 90, 40, 3], [9, 40, 64, 1], [150, 16, 70, 66, 12], [40, 300, 7]])
def test_a_row_does_not_depend_on_its_neighbours(precision, exact_threads, sizes):
    net = MLP(sizes, output="softmax" if sizes[-1] > 1 else "linear", seed=0)
    X = np.abs(problem(net, 420)[0])
    X[200:] *= normal(220, sizes[0]) > 1.3  # these blocks skip zeros
    frozen = net.freeze(precision, X)
    assert precision in [layer.precision for layer in frozen.layers]
    X[::50] *= 30
    whole = frozen.predict(X, threads=1)
    order = np.random.default_rng(0).permutation(len(X))
    np.testing.assert_array_equal(frozen.predict(X[order], threads=3), whole[order])
    for size in (1, 2, 3, 7, 29):
        parts = [frozen.predict(X[first : first + size]) for first in range(0, len(X), size)]
        np.testing.assert_array_equal(np.concatenate(parts), whole)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("sizes", [[2, 1], [3, 9, 4], [300, 3, 2], [70, 140, 33, 1]])
def test_full_precision_answers_as_the_network_did(isa, dtype, sizes):
    net = MLP(sizes, bias=len(sizes) > 2, dtype=dtype, seed=0)
    X = problem(net, 500)[0]
    frozen, wanted = net.freeze(), net.predict(X)
    net.weights[:] = 0
    assert (frozen.error, frozen.sizes) == (0, tuple(sizes))
    for n in (1, 5, 500):
        assert frozen.predict(X[:n]).dtype == dtype
        np.testing.assert_allclose(frozen.predict(X[:n]), wanted[:n], atol=20 * np.finfo(dtype).eps)
    assert frozen.predict(X[0]).shape == (sizes[-1],)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_few_outputs_of_many_inputs(isa, dtype):
    for n_out in range(1, 17):
        net, X = MLP([2001, n_out], output="linear", dtype=dtype, seed=n_out), normal(11, 2001)
        wanted = X.astype(float) @ net.layers[0].weights
        np.testing.assert_allclose(net.freeze().predict(X).reshape(11, n_out), wanted, atol=2e-5)


@pytest.mark.parametrize(
    ("sizes", "in_bfloat16", "in_bytes", "in_shorts"),
    [
        ([32, 33, 3], [], [], []),
        ([784, 128, 10], [0], [0], [0]),
        ([20, 200, 200, 1], [0, 1], [0, 1], [1]),
        ([71, 57, 144, 18], [0, 1, 2], [0, 1, 2], [0, 1]),
    ],
)
def test_only_layers_that_gain_are_narrowed(isa, monkeypatch, sizes, in_bfloat16, in_bytes, in_shorts):
    state = MLP(sizes, seed=0)._state
    assert narrow_layers(state, "bfloat16") == in_bfloat16
    for arithmetic, expected in (("bytes", in_bytes), ("shorts", in_shorts)):
        monkeypatch.setattr(engine, "arithmetic_for", lambda precision, kind=arithmetic: kind)
        assert narrow_layers(state, "int8") == expected


@pytest.mark.parametrize("activation", ["relu", "tanh", "sigmoid", "gelu"])
@pytest.mark.parametrize(("precision", "most"), [("int8", 0.02), ("bfloat16", 0.01)])
def test_error_is_small_and_holds_for_new_rows(precision, most, activation):
    net, X = MLP([100, 96, 64, 5], activation=activation, seed=0), normal(2000, 100)
    frozen = net.freeze(precision, X[:1000])
    assert [layer.precision for layer in frozen.layers[:2]] == [precision, precision]
    assert 0 < frozen.error == pytest.approx(lost(frozen, net, X[:1000]))
    assert most > frozen.error == pytest.approx(lost(frozen, net, X[1000:]), rel=0.15)


def test_columns_of_unlike_range_all_count():
    spreads, centres = np.geomspace(1e-4, 1e4, 64), np.resize([0, 20, -5], 64)
    X = (normal(800, 64) + centres) * spreads
    weights = normal(64, 40, seed=1) / spreads[:, None]
    net = MLP.from_layers([(weights, -(centres * spreads) @ weights)])
    frozen = net.freeze("int8", X[:400])
    assert frozen.layers[0].precision == "int8"
    assert lost(frozen, net, X[400:]) < 0.015


@pytest.mark.parametrize("factor", [-1, 3, 1e3, 1e20])
def test_values_beyond_the_calibration_are_not_clipped(factor):
    net, X = MLP([64, 64, 64, 4], seed=0), np.abs(normal(600, 64))
    frozen = net.freeze("int8", X)
    assert frozen.layers[0].precision == "int8"
    assert lost(frozen, net, X * factor) < 0.04


def test_a_column_that_was_constant_keeps_its_weights():
    net, X = MLP([64, 64], seed=0), normal(600, 64)
    X[:, :2] = [0, 5]
    frozen = net.freeze("int8", X)
    X[:, :2] = 100 * normal(600, 2, seed=1)
    assert lost(frozen, net, X) < 0.02


@pytest.mark.parametrize("others", [normal(600, 64), normal(600, 64) > 0], ids=["normal", "bits"])
def test_a_quiet_column_in_large_units_keeps_its_weights(others):
    net, X = MLP([64, 64], seed=0), others.astype(np.float32)
    net.layers[0].weights[0] *= 1e-6
    X[:, 0] = 0
    frozen = net.freeze("int8", X)
    X[:, 0] = 1e7
    assert frozen.layers[0].precision == "int8"
    assert lost(frozen, net, X) < 0.05


def test_one_wild_calibration_value_costs_nothing():
    net, X = MLP([64, 64], seed=0), normal(1000, 64)
    wild = X.copy()
    wild[5, 7] = 300
    assert lost(net.freeze("int8", wild), net, X) < 1.2 * lost(net.freeze("int8", X), net, X)


def test_pixels_are_not_rounded():
    pixels = np.random.default_rng(0).integers(0, np.arange(192, 256) + 1, (500, 64), np.uint8)
    pixels[0, -1] = 255
    layer = MLP([64, 64], seed=0).freeze("int8", Rows(pixels, 1 / 255)).layers[0]
    np.testing.assert_allclose((pixels / 255 - layer.lows) * layer.gains, pixels, atol=1e-3)


@pytest.mark.parametrize("precision", ["int8", "bfloat16"])
def test_a_sensitive_layer_stays_in_floats(precision):
    common = normal(500, 1)
    X = 300 * common + normal(500, 40, seed=1)
    weights = normal(40, 40, seed=2)
    net = MLP.from_layers([(weights - weights.mean(axis=0), None), (normal(40, 40, seed=3), None)])
    frozen = net.freeze(precision, X)
    assert [layer.precision for layer in frozen.layers] == ["full", precision]
    assert frozen.error < 0.02


@pytest.mark.parametrize(
    "X", [np.zeros((5, 40)), np.ones((1, 40)), 1e-42 * normal(9, 40), 1e30 * normal(9, 40)]
)
def test_any_finite_calibration_will_do(X):
    net = MLP([40, 40, 40], seed=0)
    frozen = net.freeze("int8", X)
    assert frozen.error < 0.03
    assert np.isfinite(frozen.predict(X)).all()


@pytest.mark.parametrize("X", [normal(1, 40), np.ones((9, 40))])
def test_rows_that_show_no_range_leave_floats(X):
    frozen = MLP([40, 40, 40], seed=0).freeze("int8", X)
    assert [layer.precision for layer in frozen.layers] == ["full", "full"]


@pytest.mark.parametrize("n_rows", [20, 100, 1000])
def test_few_new_values_take_the_slow_path(n_rows):
    layer = MLP([64, 64], seed=0).freeze("int8", normal(n_rows, 64) * np.geomspace(0.2, 5, 64)).layers[0]
    levels = np.rint((normal(500, 64, seed=1) * np.geomspace(0.2, 5, 64) - layer.lows) * layer.gains)
    assert np.mean((levels < 0) | (levels > 255)) < 0.005


def test_zeros_that_only_floats_can_skip_leave_floats():
    net = MLP([200, 48], seed=0)
    X = problem(net, 400, density=0.05)[0]
    assert [net.freeze("int8", rows).layers[0].precision for rows in (X, np.abs(X))] == ["full", "int8"]


@pytest.mark.parametrize("form", [np.asarray, lambda X: Rows(X / 2, expand=lambda rows: 2 * rows, width=32)])
def test_rows_that_take_turns_are_all_sampled(form):
    X = normal(8000, 32)
    X[::2, 16:] = X[1::2, :16] = 0
    layer = MLP([32, 32], seed=0).freeze("int8", form(X)).layers[0]
    levels = np.rint((X - layer.lows) * layer.gains)
    assert np.mean((levels < 0) | (levels > 255)) < 0.002


@pytest.mark.parametrize("name", ["precision", "layers", "error", "sizes"])
def test_nothing_can_be_assigned(name):
    frozen = MLP([2, 1]).freeze()
    with pytest.raises(AttributeError):
        setattr(frozen, name, getattr(frozen, name))


def test_sparse_rows(precision):
    sparse = pytest.importorskip("scipy.sparse")
    net = MLP([200, 48, 48, 2], seed=0)
    X = np.abs(problem(net, 300, density=0.1)[0])
    for calibration, first in ((X, precision), (sparse.csr_array(X), "full")):
        frozen = net.freeze(precision, calibration)
        assert [layer.precision for layer in frozen.layers] == [first, precision, "full"]
        assert lost(frozen, net, sparse.csr_array(X)) < 0.02


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("n_rows", [1, 300])
def test_input_that_is_not_finite_is_named(precision, value, n_rows):
    net, X = MLP([45, 40, 2], seed=0), normal(300, 45)
    net.layers[0].weights = np.abs(net.layers[0].weights)  # so that ReLU hides -inf
    frozen = net.freeze(precision, X)
    X[0, 44] = value
    with pytest.raises(ValueError, match="at row 0, column 44"):
        frozen.predict(X[:n_rows])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("int4",), "precision must be"),
        (("int8",), "int8 needs calibration"),
        (("int8", np.zeros((0, 40))), "calibration has no rows"),
        (("int8", np.zeros((5, 39))), "takes 40 inputs, but calibration has 39"),
        (("bfloat16", np.full((5, 40), np.nan)), "calibration contains NaN at row 0"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        MLP([40, 40]).freeze(*arguments)


def test_many_threads_share_one():
    X = normal(700, 64)
    frozen = MLP([64, 64, 3], seed=0).freeze("int8", X)
    sizes = [1, 700, 9, 400] * 10
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda n: frozen.predict(X[:n]), sizes))
    for n, answer in zip(sizes, answers, strict=True):
        np.testing.assert_array_equal(answer, frozen.predict(X)[:n])


@pytest.mark.parametrize(("precision", "bytes_a_weight"), [("full", 4), ("bfloat16", 2), ("int8", 1)])
def test_files_and_pickles_answer_the_same(precision, bytes_a_weight, tmp_path):
    net, X = MLP([300, 200, 3], output="softmax", seed=0), normal(200, 300)
    frozen, path = net.freeze(precision, X), tmp_path / "frozen.mlp"
    frozen.save(path)
    assert path.stat().st_size < 1.2 * bytes_a_weight * net.weights.size
    for copy in (Frozen.load(path), pickle.loads(pickle.dumps(frozen))):
        assert (copy.precision, copy.error) == (precision, frozen.error)
        np.testing.assert_array_equal(copy.predict(X), frozen.predict(X))
    with pytest.raises(ValueError, match=r"holds a frozen network, not a network: use Frozen\.load"):
        MLP.load(path)


@pytest.mark.parametrize(
    "damage",
    [
        lambda description, arrays: arrays.pop("0.gains"),
        lambda description, arrays: arrays.update({"0.lows": arrays["0.lows"][1:]}),
        lambda description, arrays: arrays.update({"0.scales": arrays["0.scales"] * np.nan}),
        lambda description, arrays: arrays.update({"0.weights": np.full((40, 40), -128, np.int8)}),
        lambda description, arrays: arrays.update({"1.weights": arrays["1.weights"][1:]}),
        lambda description, arrays: description["layers"][0].update(precision="bfloat16"),
        lambda description, arrays: description["layers"][0].update(activation="softmax"),
        lambda description, arrays: description.update(layers=[]),
        lambda description, arrays: description.update(error="none"),
    ],
)
def test_a_damaged_file_is_refused(damage, tmp_path):
    path = tmp_path / "frozen.mlp"
    MLP([40, 40, 2], seed=0).freeze("int8", normal(100, 40)).save(path)
    content = modelfile.read(path, "frozen")
    damage(*content)
    modelfile.write(path, "frozen", *content)
    with pytest.raises(modelfile.ModelFileError, match="is damaged"):
        Frozen.load(path)
