import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from cases import problem

from mlpcore import MLP, Adam
from mlpcore.base import threads

# Each kind of split after each other, more than two parts, and micro-batches.
SHAPES = [
    ([32, 64, 64, 1], 200),
    ([700, 130, 10], 24),
    ([20, 40, 300, 300, 12, 500], 9),
    ([300, 1000, 500, 3], 260),
    ([1000, 300, 300], 150),
    ([900, 70], 50),
    ([50, 520, 70, 530, 40], 70),
    ([30, 300, 20, 2], 4100),
]


def learned(sizes, batch_size, n_threads, sparse=False):
    activation = "relu" if batch_size % 3 else "gelu"
    net = MLP(
        sizes,
        activation=activation,
        optimizer=Adam(weight_decay=0.1),
        batch_size=batch_size,
        l2=0.01,
        dropout=0.1,
        seed=0,
    )
    X, y = problem(net, 2 * batch_size + 1, density=0.2)
    X = pytest.importorskip("scipy.sparse").csr_array(X) if sparse else X
    history = net.train(X, y, epochs=2, validation=(X, y), threads=n_threads)
    return net.weights.tobytes(), history, net.predict(X, threads=n_threads).tobytes()


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize(("sizes", "batch_size"), SHAPES)
def test_results_are_identical_for_any_thread_count(isa, exact_threads, sizes, batch_size, sparse):
    expected = learned(sizes, batch_size, 1, sparse)
    for n_threads in (2, 3, 40):
        assert learned(sizes, batch_size, n_threads, sparse) == expected


def test_the_thread_count_may_change_within_a_run(exact_threads, monkeypatch):
    def alternate(pacer, *_):
        pacer.threads, pacer.seconds = pacer.threads % 2 + 1, 0

    expected = learned(*SHAPES[2], 1)
    monkeypatch.setattr(threads.Pacer, "record", alternate)
    assert learned(*SHAPES[2], 2) == expected


def test_several_networks_train_at_once(exact_threads):
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: learned(*SHAPES[1], 2), range(8)))
    assert results == [learned(*SHAPES[1], 1)] * 8


def test_many_threads_predict_with_one_network():
    net = MLP([40, 70, 5], output="softmax", seed=0)
    X, _ = problem(net, 3000)
    parts = [X[i] for i in range(400)] + [X[i:] for i in range(40)] + [X[:i] for i in range(40)]
    with ThreadPoolExecutor(8) as pool:
        for part, outputs in zip(parts, pool.map(net.predict, parts), strict=True):
            np.testing.assert_array_equal(outputs, net.predict(part))


def test_a_second_trainer_is_refused():
    net, inside, release = MLP([2, 1]), threading.Event(), threading.Event()
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(
            net.train, [[0, 1]], [1], epochs=1, callback=lambda *_: inside.set() or release.wait()
        )
        inside.wait()
        with pytest.raises(RuntimeError, match="already training"):
            net.train([[0, 1]], [1], epochs=1)
        release.set()
    assert len(first.result().loss) == 1


@pytest.mark.skipif(not hasattr(os, "fork"), reason="Windows has no fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_threads_work_after_a_fork(exact_threads):
    expected = learned(*SHAPES[0], 2)
    if (child := os.fork()) == 0:
        try:
            os._exit(learned(*SHAPES[0], 2) != expected)
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_no_thread_outlives_its_work(exact_threads):
    learned(*SHAPES[0], 1)
    time.sleep(0.2)
    before = set(os.listdir("/proc/self/task"))
    learned(*SHAPES[0], 2)
    for _ in range(1000):
        if not (added := set(os.listdir("/proc/self/task")) - before):
            break
        time.sleep(0.01)
    assert not added


def test_the_float_mode_is_left_as_it_was(isa, exact_threads):
    learned(*SHAPES[0], 2)
    assert (np.float32(1e-38) / np.float32(4)).tobytes() != bytes(4)


def test_omp_num_threads_limits_the_default_only(monkeypatch):
    monkeypatch.setattr(threads, "_usable_cores", lambda: 8)
    for value, expected in ("3", 3), ("2,4", 2), ("99", 8), ("0", 8), ("many", 8):
        monkeypatch.setenv("OMP_NUM_THREADS", value)
        assert threads.most_threads(None, 1e12) == expected
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert [threads.most_threads(n, 1e12) for n in (4, 99)] == [4, 8]


@pytest.mark.parametrize(
    ("membership", "files", "cores"),
    [
        ("0::/a/b", {"a/cpu.max": "250000 100000", "a/b/cpu.max": "max 100000"}, 2.5),
        (
            "3:cpu,cpuacct:/gone",
            {"cpu,cpuacct/cpu.cfs_quota_us": "50", "cpu,cpuacct/cpu.cfs_period_us": "100"},
            0.5,
        ),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100"}, np.inf),
    ],
)
def test_cgroup_quotas_are_read(tmp_path, membership, files, cores):
    for name, text in {"membership": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert threads._quota(str(tmp_path), str(tmp_path / "membership")) == cores


@pytest.mark.parametrize("team_cost", [0.5, 1.3, 20])
@pytest.mark.parametrize("step", [1e-5, 1e-3])
def test_the_pacer_settles_on_the_faster_choice(team_cost, step):
    """On a simulated clock."""
    pacer, steps, elapsed = threads.Pacer(2, step * 8e9), 0, 0.0
    while elapsed < 3:
        cost = step * (team_cost if pacer.threads > 1 else 1)
        taken = int(pacer.seconds / cost) + 1
        pacer.record(taken * cost, taken)
        steps, elapsed = steps + taken, elapsed + taken * cost
    assert elapsed / steps < 1.07 * step * min(team_cost, 1)


@pytest.mark.parametrize("start", [0.0012, 0.0027])
def test_the_pacer_keeps_a_team_that_is_slow_to_start(start):
    """On a simulated clock."""
    pacer, steps, elapsed, awake = threads.Pacer(2, 5e6), 0, 0.0, False
    while elapsed < 1:
        delay, awake = start * (pacer.threads > 1 and not awake), pacer.threads > 1
        cost = 0.0006 if awake else 0.0011
        taken = max(int((pacer.seconds - delay) / cost), 0) + 1
        pacer.record(delay + taken * cost, taken)
        steps, elapsed = steps + taken, elapsed + delay + taken * cost
    assert elapsed / steps < 0.00065


def test_the_pacer_gives_up_on_a_team_that_starts_well_and_then_stalls():
    """On a simulated clock: a busy core lends itself for 3 ms, and is then gone for 8."""
    pacer, steps, elapsed, lent = threads.Pacer(2, 8e4), 0, 0.0, 0.0
    while elapsed < 3:
        taken = int(pacer.seconds / (6e-6 if pacer.threads > 1 else 1e-5)) + 1
        lent = lent + pacer.seconds if pacer.threads > 1 else 0
        seconds = pacer.seconds + 0.008 * (lent // 0.003)
        lent %= 0.003
        pacer.record(seconds, taken)
        steps, elapsed = steps + taken, elapsed + seconds
    assert elapsed / steps < 1.1e-5
