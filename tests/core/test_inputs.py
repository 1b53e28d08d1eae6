"""Any ordinary array works, and anything else is refused by name."""

import tracemalloc

import numpy as np
import pytest

from mlpcore import MLP, SGD, Rows
from mlpcore.network import rows
from mlpcore.network.dataset import prepare

X = np.random.default_rng(0).integers(0, 2, (700, 12)).astype(np.float32)
Y = X[:, :2].sum(axis=1).astype(np.int64)


def classifier(**options):
    return MLP([12, 20, 3], output="softmax", seed=0, **options)


def read_only(values):
    values = values.copy()
    values.flags.writeable = False
    return values


def unaligned(values):
    return np.frombuffer(b"\0" + values.tobytes(), values.dtype, offset=1).reshape(values.shape)


FORMS = {
    "list": np.ndarray.tolist,
    **{
        kind: lambda values, kind=kind: values.astype(kind)
        for kind in (
            "bool",
            "uint8",
            "int8",
            "uint16",
            "int32",
            "int64",
            "uint64",
            "f2",
            "f8",
            ">f4",
            "g",
            "O",
        )
    },
    "Pillow's bools": lambda values: (values * 255).astype(np.uint8).view(bool),
    "long long": lambda values: values.astype(np.longlong),
    "fortran": np.asfortranarray,
    "strided": lambda values: np.repeat(values, 3, axis=1)[:, ::3],
    "reversed": lambda values: values[::-1, ::-1].copy()[::-1, ::-1],
    "images": lambda values: values.reshape(-1, 3, 4),
    "transposed images": lambda values: values.reshape(-1, 3, 4).transpose(0, 2, 1).copy().transpose(0, 2, 1),
    "read-only": read_only,
    "unaligned": unaligned,
    "scaled": lambda values: Rows((values * 4).astype(np.uint8), 0.25),
    "expanded": lambda values: Rows(values[:, ::-1], expand=lambda part: part[:, ::-1], width=12),
}


@pytest.mark.parametrize("chunk_values", [1200, rows.CHUNK_VALUES])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_input_gives_the_same_network(form, chunk_values, monkeypatch):
    expected, net = classifier(), classifier()
    wanted = expected.train(X, Y, epochs=2, validation=0.2)
    monkeypatch.setattr(rows, "CHUNK_VALUES", chunk_values)
    assert net.train(FORMS[form](X), Y, epochs=2, validation=0.2) == wanted
    np.testing.assert_array_equal(net.weights, expected.weights)
    np.testing.assert_allclose(net.predict(FORMS[form](X)), expected.predict(X), rtol=1e-5)


@pytest.mark.parametrize(
    "y", [Y.tolist(), Y.astype("uint8"), Y.astype("int16"), Y.astype(float), Y[:, None], np.eye(3)[Y]]
)
def test_every_form_of_labels_gives_the_same_network(y):
    expected, net = classifier(), classifier()
    expected.train(X, Y, epochs=1)
    net.train(X, y, epochs=1)
    np.testing.assert_array_equal(net.weights, expected.weights)


@pytest.mark.parametrize("dtype", ["uint8", "float64", "int16"])
def test_a_memory_map_is_never_copied_whole(tmp_path, dtype, monkeypatch):
    monkeypatch.setattr(rows, "CHUNK_VALUES", 20_000)
    shape = (20_000, 200)
    np.memmap(tmp_path / "X", dtype, "w+", shape=shape).flush()
    mapped, y = np.memmap(tmp_path / "X", dtype, "r", shape=shape), np.zeros(shape[0], np.uint8)
    net = MLP([200, 8, 1], output="sigmoid")
    tracemalloc.start()
    net.train(mapped, y, epochs=1, validation=0.1)
    net.predict(mapped)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < mapped.size / 2


def test_wide_sparse_input_stays_sparse():
    sparse = pytest.importorskip("scipy.sparse")
    y = np.arange(4000) % 2
    wide = sparse.coo_matrix((np.ones(4000), (np.arange(4000), 100_000 * y)), shape=(4000, 100_001))
    net = MLP([100_001, 2], output="softmax", optimizer=SGD(1.0), batch_size=1000, seed=0)
    tracemalloc.start()
    net.train(wide, y, epochs=2)
    predicted = net.predict(wide).argmax(axis=1)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    np.testing.assert_array_equal(predicted, y)
    assert peak < 100e6


def test_a_damaged_sparse_matrix_is_refused():
    matrix = pytest.importorskip("scipy.sparse").csr_array(X)
    matrix.data[5] = np.inf
    with pytest.raises(ValueError, match="infinity at row"):
        classifier().predict(matrix)
    matrix.indices[5] = 12
    with pytest.raises(ValueError, match="damaged sparse matrix"):
        classifier().predict(matrix)


def test_augmentation_follows_the_seed_and_spares_validation():
    seeds = []

    def augment(values, indices, seed, threads):
        seeds.append(seed)
        return values[indices] + np.float32(seed % 100 / 1000)

    whole, halves, plain = classifier(), classifier(), classifier()
    history = whole.train(Rows(X, augment=augment), Y, epochs=2, validation=(Rows(X, augment=augment), Y))
    for _ in range(2):
        halves.train(Rows(X, augment=augment), Y, epochs=1)
    plain.train(X, Y, epochs=2)
    assert seeds[:2] == seeds[2:] and seeds[0] != seeds[1]
    np.testing.assert_array_equal(whole.weights, halves.weights)
    assert not np.array_equal(whole.weights, plain.weights)
    assert history.validation_loss[-1] == whole.measure_loss(X, Y)


def changed(values, index, value, dtype=np.float64):
    values = values.astype(dtype)
    values[index] = value
    return values


@pytest.mark.parametrize("batch_size", [1, 32])
@pytest.mark.parametrize("activation", ["relu", "tanh"])
@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (changed(X, (699, 11), np.nan, np.float32), "NaN at row 699, column 11"),
        (changed(X, (3, 0), -np.inf, np.float32), "infinity at row 3, column 0"),
        (changed(X, (3, 4), np.inf, np.float16), "infinity at row 3, column 4"),
        (changed(X, (9, 2), 1e300), "too large for float32"),
        (changed(X, (9, 2), None, object), "NaN at row 9, column 2"),
        (X[:, :11], "takes 12 inputs, but X has 11"),
        (X.astype(str), "not text"),
        (X.astype(complex), "real numbers"),
        ([[1] * 12, [1]], "rows of equal length"),
        (np.ma.masked_equal(X, 0), "masked"),
        (3.0, "not one number"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_inputs_are_named_and_change_nothing(isa, bad, message, activation, batch_size):
    net = classifier(activation=activation, batch_size=batch_size)
    before = net.weights.copy()
    for call in (
        lambda: net.train(bad, Y, epochs=2),
        lambda: net.predict(bad),
        lambda: net.measure_loss(bad, Y),
    ):
        with pytest.raises(ValueError, match=message):
            call()
    np.testing.assert_array_equal(net.weights, before)


@pytest.mark.parametrize(
    ("output", "y", "message"),
    [
        ("softmax", changed(Y, 4, 3, int), "from 0 to 2, but y has 3 at row 4"),
        ("softmax", changed(Y, 4, -1, int), "has -1 at row 4"),
        ("softmax", changed(Y, 4, 0.5), "has 0.5 at row 4"),
        ("softmax", changed(Y, 4, np.nan), "has nan at row 4"),
        ("softmax", X[:, :3], 'output="sigmoid"'),
        ("softmax", Y[:-1], "700 rows, but y has 699"),
        ("softmax", X[:, :2], "3 outputs, but y has 2"),
        ("linear", Y, 'output="softmax"'),
        ("linear", changed(X[:, :3], (7, 1), np.nan), "y contains NaN at row 7"),
        ("sigmoid", changed(X[:, :3], (7, 1), 2), "2 at row 7, which a sigmoid output cannot reach"),
        ("tanh", changed(X[:, :3], (7, 1), -2), "cannot reach"),
        ("relu", -X[:, :3], "cannot reach"),
        ("exp", -X[:, :3], "cannot reach"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_targets_are_named(output, y, message):
    with pytest.raises(ValueError, match=message):
        MLP([12, 3], output=output).train(X, y, epochs=1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"epochs": 0}, "epochs must be"),
        ({"epochs": 1.5}, "epochs must be"),
        ({"threads": 0}, "threads must be"),
        ({"patience": -1}, "patience must be"),
        ({"target_loss": np.nan}, "target_loss must be"),
        ({"validation": 1.0}, "validation must be"),
        ({"validation": 0.9999}, "too few"),
        ({"validation": X}, "validation must be"),
        ({"validation": (changed(X, (1, 1), np.nan), Y)}, "validation X contains NaN"),
        ({"sample_weight": -np.ones(700)}, "not negative"),
        ({"sample_weight": np.zeros(700)}, "positive, finite sum"),
        ({"sample_weight": np.ones(7)}, r"shape \(700,\)"),
        ({"class_weight": {3: 1}}, "the classes are 0 to 2"),
        ({"class_weight": "even"}, "balanced"),
        ({"callback": 3}, "callback must be"),
    ],
)
def test_bad_training_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        classifier().train(X, Y, **{"epochs": 1, **arguments})


def test_any_true_byte_is_one():
    net, bits = MLP([12, 1], output="sigmoid", seed=0), FORMS["Pillow's bools"](X)
    np.testing.assert_array_equal(net.recall(bits[0]).scores, net.recall(X[0]).scores)
    assert net.measure_loss(X, bits[:, 0]) == net.measure_loss(X, X[:, 0])


@pytest.mark.parametrize("dtype", ["bool", "Int64", "boolean"])
def test_a_dataframe_may_mix_column_types(dtype):
    frame = pytest.importorskip("pandas").DataFrame(X).astype({3: dtype})
    np.testing.assert_array_equal(classifier().predict(frame), classifier().predict(X))


@pytest.mark.parametrize("size", [1e-44, 1e39])
def test_only_the_ratios_of_sample_weights_matter(size):
    weights = np.linspace(1, 2, len(X))
    losses = [classifier().train(X, Y, epochs=2, sample_weight=weights * k).loss for k in (1, size)]
    assert losses[0] == pytest.approx(losses[1])


def test_a_bad_held_out_row_is_found_before_training():
    net, (_, held) = classifier(), prepare(classifier()._state.settings, X, Y, 0.2, None, None)
    with pytest.raises(ValueError, match=f"NaN at row {held.rows[0]}"):
        net.train(changed(X, (held.rows[0], 0), np.nan), Y, epochs=1, validation=0.2)
    with pytest.raises(ValueError, match="results for validation X overflow"):
        net.train(X, Y, epochs=1, validation=(X * 3e38, Y))
    np.testing.assert_array_equal(net.weights, classifier().weights)
