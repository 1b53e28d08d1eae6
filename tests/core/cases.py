"""Generated problems, and the comparison of the engine with the reference."""

import numpy as np

from mlpcore import (
    RPROP,
    SGD,
    Adagrad,
    Adam,
    Cosine,
    Huber,
    InverseScaling,
    Quantile,
    ReduceOnPlateau,
    RMSprop,
)
from mlpcore.network.activations import ACTIVATIONS
from mlpcore.reference import Reference

HEADS = [(output, loss) for output, row in ACTIVATIONS.items() for loss in row.losses]
OPTIMIZERS = [
    SGD(0.02),
    SGD(0.01, 0.9),
    SGD(0.01, 0.8, nesterov=True),
    SGD(0.02, 0.5, schedule=InverseScaling()),
    SGD(0.02, 0.5, schedule=ReduceOnPlateau(0.5, 1, 10.0)),
    Adam(0.002, epsilon=1e-3),
    Adam(0.002, 0.8, 0.99, 1e-3, weight_decay=0.5, schedule=Cosine(0.3)),
    Adagrad(0.005, epsilon=1e-2),
    RMSprop(0.002, 0.8, epsilon=1e-3),
    RPROP(0.002, max_step=0.0025),
]


def loss_named(name, n_outputs):
    """A loss of HEADS, with parameters where it takes any."""
    if name == "quantile":
        return Quantile(*np.linspace(0.137, 0.9, n_outputs))
    return Huber(0.3) if name == "huber" else name


def problem(net, n_rows, density=1.0, seed=0):
    """Inputs, and targets that the network's output can reach."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, net.sizes[0])) * (rng.random((n_rows, net.sizes[0])) < density)
    y = rng.random((n_rows, net.sizes[-1]))
    if net.output == "softmax":
        y = rng.integers(net.sizes[-1], size=n_rows)
    elif net.output == "exp":
        y = rng.poisson(1.0, y.shape)
    if isinstance(net.loss, Quantile):
        y = y[:, 0]
    return (X / 2).astype(net.dtype), y


def _mix(key, counter):
    key = (key + (counter + 1) * 0x9E3779B97F4A7C15) % 2**64
    key = (key ^ key >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    key = (key ^ key >> 27) * 0x94D049BB133111EB % 2**64
    return key ^ key >> 31


def engine_keeper(net):
    """The units that the engine's dropout keeps."""

    def keeper(step, layer, shape):
        key = _mix(_mix(_mix(net.seed, 1), step), layer)
        rows = np.array([_mix(key, row) % 2**32 for row in range(shape[0])], np.uint32)
        h = rows[:, None] + np.arange(shape[1], dtype=np.uint32) * np.uint32(0x9E3779B9)
        h = (h ^ h >> 16) * np.uint32(0x85EBCA6B)
        h = (h ^ h >> 13) * np.uint32(0xC2B2AE35)
        return h >> 8 >= np.float64(np.dtype(net.dtype).type(net.dropout)) * 2**24

    return keeper


def engine_shuffler(net):
    """The order in which the engine visits the rows."""

    def shuffler(epoch, n_rows):
        key, order = _mix(_mix(net.seed, 0), epoch), np.zeros(n_rows, int)
        for i in range(n_rows):
            j = (_mix(key, i) >> 32) * (i + 1) >> 32
            order[i], order[j] = order[j], i
        return order

    return shuffler


def assert_trains_like_reference(net, X, y, *, given=None, epochs=2, sample_weight=None, threads=None):
    """`given` is X in the form that the engine gets."""
    given = X if given is None else given
    reference = Reference(net, dtype="float64", keeper=engine_keeper(net), shuffler=engine_shuffler(net))
    tolerance = {"rtol": 3e-4, "atol": 3e-5} if net.dtype == "float32" else {"rtol": 1e-9, "atol": 1e-10}
    np.testing.assert_allclose(net.predict(given, threads=threads), reference.predict(X), **tolerance)
    history = net.train(given, y, epochs=epochs, sample_weight=sample_weight, threads=threads)
    expected = reference.train(X, y, epochs=epochs, sample_weight=sample_weight)
    np.testing.assert_allclose(history.loss, expected, **tolerance)
    np.testing.assert_allclose(net.weights, reference.weights, **tolerance)
