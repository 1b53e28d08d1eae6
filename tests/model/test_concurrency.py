"""Threads and spawned processes that share models. Without the GIL, the threads really do run at once."""

import multiprocessing
import subprocess
import sys
import sysconfig
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
import samples

from mlpcore import MLP, fit


def together(*tasks):
    """Start the tasks at the same moment, and give their results."""
    gate = threading.Barrier(len(tasks))

    def run(task):
        gate.wait()
        return task()

    with ThreadPoolExecutor(len(tasks)) as pool:
        return list(pool.map(run, tasks))


def rows(n, seed=0):
    return np.random.default_rng(seed).random((n, 200), np.float32)


def trained_weights(seed):
    net = MLP([200, 100, 4], output="softmax", batch_size=100, seed=seed)
    net.train(rows(2000), np.arange(2000) % 4, epochs=3)
    return net.weights.tobytes()


def answers(call, inputs, turns):
    """A task that gives every distinct run of answers that it gets."""
    return lambda: {np.array([call(one) for one in inputs]).tobytes() for _ in range(turns)}


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="this Python has a GIL")
def test_no_compiled_module_turns_the_gil_on():
    script = """
import importlib, pathlib, sys, sysconfig, mlpcore
from mlpcore import engine
top, suffix = pathlib.Path(mlpcore.__file__).parents[1], sysconfig.get_config_var("EXT_SUFFIX")
for path in top.glob(f"mlpcore/**/[!_]*{suffix}"):
    importlib.import_module(".".join(path.relative_to(top).parts).removesuffix(suffix))
engine.kernels_for("float32"), engine.kernels_for("float64")
sys.exit(sys._is_gil_enabled() or "mlpcore.images.warp" not in sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_threads_share_a_network_while_others_train():
    net = MLP([200, 300, 4], output="softmax", seed=0)
    calls = (
        net.predict,
        net.predict,
        lambda x: net.recall(x).scores,
        lambda x: net.recall(x).scores,
        net.logits,
    )
    tasks = [answers(call, rows(20, seed), 300) for seed, call in enumerate(calls)]
    tasks += [lambda: trained_weights(1), lambda: trained_weights(2)]
    assert together(*tasks) == [task() for task in tasks]


def test_a_network_answers_while_it_trains():
    net, X = MLP([200, 100, 4], output="softmax", batch_size=100, seed=1), rows(2000)
    _, *outputs = together(
        lambda: net.train(X, np.arange(2000) % 4, epochs=3),
        lambda: [net.predict(row) for row in X],
        lambda: net.predict(X),
    )
    assert net.weights.tobytes() == trained_weights(1)
    np.testing.assert_allclose(np.sum(outputs, axis=2), 1, rtol=1e-5)


def test_threads_share_a_table_model_from_its_first_answer():
    pytest.importorskip("pandas")
    table = samples.table(200)[["area", "rooms", "town", "price"]].dropna()
    model = fit(table, "price", effort="quick")
    records = table.drop(columns="price").to_dict("records")
    tasks = [answers(model.predict, records[first::4], 200) for first in range(4)]
    *found, twin = together(*tasks, lambda: fit(table, "price", effort="quick"))
    assert found == [task() for task in tasks]
    np.testing.assert_array_equal(twin.predict(table), model.predict(table))


def test_a_spawned_process_trains_and_predicts(model, bars):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        net = MLP([200, 4], seed=0)
        outputs = pool.submit(net.predict, rows(3000))
        other = pool.submit(fit, *bars, hidden=4, epochs=30, learning_rate=0.02)
        np.testing.assert_array_equal(outputs.result(), net.predict(rows(3000)))
        np.testing.assert_array_equal(other.result().network.weights, model.network.weights)
