import copy
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import mlpcore
from mlpcore import LBFGS, MLP, SGD, Adam, Cosine, Recall, engine


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: MLP([3]), "sizes must list"),
        (lambda: MLP(3), "sizes must list"),
        (lambda: MLP([3, 0]), "size must be"),
        (lambda: MLP([3, 2.5]), "size must be"),
        (lambda: MLP([10**5, 10**5]), "the limit is"),
        (lambda: MLP([3, 2, 2], activation="softmax"), "activation must be"),
        (lambda: MLP([3, 2, 2], activation=["relu"] * 2), "2 names for 1 hidden"),
        (lambda: MLP([3, 2], loss="cross_entropy"), "with output='linear', loss must be"),
        (lambda: MLP([3, 1], output="softmax"), 'output="sigmoid"'),
        (lambda: MLP([3, 1], optimizer="adam"), "optimizer must be"),
        (lambda: MLP([3, 1], optimizer=Adam), "optimizer must be"),
        (lambda: MLP([3, 1], dropout=1), "dropout must be"),
        (lambda: MLP([3, 1], dropout=0.5, optimizer=LBFGS()), "cannot use dropout"),
        (lambda: MLP([3, 1], label_smoothing=0.1), "softmax or sigmoid"),
        (lambda: MLP([3, 1], dtype="float16"), "dtype must be"),
        (lambda: MLP([3, 1], seed=-1), "seed must be"),
        (lambda: SGD(-1), "learning_rate must be"),
        (lambda: SGD(0.1, momentum=1), "momentum must be"),
        (lambda: Adam(schedule="linear"), "schedule must be"),
        (lambda: MLP.from_layers([(np.ones((2, 3)), None), (np.ones((4, 1)), None)]), r"layer 1.*\(3, 1\)"),
        (lambda: MLP.from_layers([([[np.nan]], None)]), "must be finite"),
    ],
)
def test_bad_settings_are_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_layers_are_views_of_the_flat_weights():
    net = MLP([2, 3, 1], activation="linear")
    net.weights = np.arange(13)
    assert net.layers[0].weights.tolist() == [[0, 1, 2], [3, 4, 5]]
    assert net.layers[0].bias.tolist() == [6, 7, 8]
    assert net.predict([1, 0]).tolist() == [6 * 9 + 8 * 10 + 10 * 11 + 12]
    net.layers[1].weights[:] = 0
    net.layers[1].bias = [5]
    net.weights *= 2
    assert net.predict([1, 0]).tolist() == [10]
    with pytest.raises(ValueError, match=r"shape \(13,\)"):
        net.weights = [1]
    with pytest.raises(AttributeError, match="fixed"):
        net.sizes = (1, 1)


@pytest.mark.parametrize(("init", "limit"), [("uniform", 0.5), ("xavier", 0.1), ("he", 0.2), (None, 0.1)])
def test_starting_weights(init, limit):
    layer = MLP([150, 450, 1], init=init, seed=0).layers[0]
    assert [layer.weights.min(), layer.weights.max()] == pytest.approx([-limit, limit], rel=1e-3)
    assert not layer.bias.any()


def test_the_seed_decides_the_weights():
    same, other = (MLP([4, 4], seed=seed).weights for seed in (1, 2))
    assert np.array_equal(MLP([4, 4], seed=1).weights, same)
    assert not np.array_equal(same, other)
    assert not np.array_equal(MLP([4, 4]).weights, MLP([4, 4]).weights)


@pytest.mark.parametrize(
    ("n_outputs", "given", "expected"),
    [
        (3, (6,), (3,)),
        (1, (6,), (1,)),
        (3, (5, 6), (5, 3)),
        (1, (5, 2, 3), (5,)),
        (1, (900, 6), (900,)),
        (3, (0, 6), (0, 3)),
    ],
)
def test_output_shapes(n_outputs, given, expected):
    for dtype in ("float32", "float16"):
        outputs = MLP([6, n_outputs]).predict(np.ones(given, dtype))
        assert (outputs.shape, outputs.dtype) == (expected, np.float32)


def test_populate_calculate_and_recall():
    net = MLP.classic(6, seed=0)
    with pytest.raises(ValueError, match="populate"):
        net.calculate()
    bitmap = np.array([[1, 0, 1], [0, 1, 1]], np.uint8)
    expected = net.predict(bitmap.ravel())
    for form in (bitmap, bitmap.tolist(), np.asfortranarray(bitmap), bitmap.astype(bool)):
        net.populate(np.zeros(6))
        net.populate(form)
        net.predict(np.ones(6))
        np.testing.assert_array_equal(net.calculate(), expected)
        assert net.recall(form).label == net.recall().label == expected.argmax()
    assert isinstance(net.recall(), Recall)
    for bad, message in (np.ones(5), "6 inputs, but x has 5"), (np.full(6, np.nan), "x contains NaN"):
        with pytest.raises(ValueError, match=message):
            net.recall(bad)
    np.testing.assert_array_equal(net.recall().scores, expected)


def test_a_lone_output_is_recalled_by_threshold():
    net = MLP.from_layers([([[1]], None)], output="sigmoid")
    assert [net.recall([x]).label for x in (-1, 1)] == [0, 1]


@pytest.mark.parametrize("n_rows", [1, 30, 1000])
def test_outputs_that_are_not_finite_are_explained(isa, n_rows):
    net = MLP.from_layers([([[1e30, 1]], None)])
    with pytest.raises(ValueError, match="overflow"):
        net.predict(np.full((n_rows, 1), 1e30))
    net.weights[0] = np.nan
    with pytest.raises(ValueError, match="weights contain NaN"):
        net.predict(np.ones((n_rows, 1)))
    with pytest.raises(ValueError, match="weights contain NaN"):
        net.train(np.ones((n_rows, 1)), np.ones((n_rows, 2)), epochs=1)


def test_repr_makes_the_same_kind_of_network():
    net = MLP(
        [3, 4, 4, 2], activation=["relu", "tanh"], optimizer=Adam(0.01, schedule=Cosine()), l2=0.1, seed=0
    )
    rebuilt = eval(repr(net), vars(mlpcore))
    rebuilt.seed = 0
    assert rebuilt.to_state()[0] == net.to_state()[0]
    assert repr(MLP([2, 3, 1])) == "MLP([2, 3, 1], activation='relu', output='linear', optimizer=Adam(0.001))"


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, lambda net: pickle.loads(pickle.dumps(net))])
def test_copies_stand_alone(duplicate):
    net = MLP([2, 2], seed=0)
    twin = duplicate(net)
    np.testing.assert_array_equal(twin.weights, net.weights)
    twin.layers[0].weights[:] = 0
    assert net.predict([1, 1]).all() and not twin.predict([1, 1]).any()


def python(code, cwd=None):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, cwd=cwd)


def test_the_instruction_set_can_be_forced(monkeypatch):
    monkeypatch.setenv("MLPCORE_ISA", engine.supported_isas()[0])
    assert python("import mlpcore; print(mlpcore.engine.ISA)").stdout.strip() == engine.supported_isas()[0]
    monkeypatch.setenv("MLPCORE_ISA", "mmx")
    assert "MLPCORE_ISA is 'mmx'" in python("import mlpcore").stderr


def test_an_unbuilt_checkout_says_what_to_do(tmp_path):
    package = Path(mlpcore.__file__).parent
    for source in package.rglob("*.py"):
        target = tmp_path / source.relative_to(package.parent)
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(source.read_bytes())
    # An editable install would lend this copy its own compiled engine.
    code = "import sys; sys.meta_path[:] = [f for f in sys.meta_path if 'editable' not in repr(f)]"
    assert "pip install -e ." in python(f"{code}; import mlpcore", tmp_path).stderr


def test_importing_leaves_heavy_packages_alone():
    loaded = python("import sys, mlpcore; print(*sys.modules)").stdout.split()
    assert {"mlpcore", "PIL", "tqdm", "pandas", "scipy", "matplotlib"} & set(loaded) == {"mlpcore"}
