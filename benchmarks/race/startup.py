"""Cold starts: a new process imports a library, trains a small network and predicts."""

import sys
from functools import partial

from ..timing import best_time, compile_bytecode
from .runner import race_cores, run_python

DATA = """
import numpy as np
X = np.random.default_rng(0).standard_normal((320, 8), dtype=np.float32)
y = X[:, :1] * X[:, 1:2]
"""

# Each trains 8-16-1 with Adam for 10 shuffled epochs in batches of 32.
PROGRAMS = {
    "mlpcore": """
from mlpcore import MLP
net = MLP([8, 16, 1], batch_size=32)
net.train(X, y, epochs=10)
net.predict(X)
""",
    "scikit-learn": """
from sklearn.neural_network import MLPRegressor
MLPRegressor(hidden_layer_sizes=[16], batch_size=32, max_iter=10).fit(X, y[:, 0]).predict(X)
""",
    "pytorch": """
import torch
X, y = torch.from_numpy(X), torch.from_numpy(y)
net = torch.nn.Sequential(torch.nn.Linear(8, 16), torch.nn.ReLU(), torch.nn.Linear(16, 1))
optimizer = torch.optim.Adam(net.parameters(), fused=True)
for epoch in range(10):
    for rows in torch.randperm(320).split(32):
        optimizer.zero_grad()
        torch.nn.functional.mse_loss(net(X[rows]), y[rows]).backward()
        optimizer.step()
net(X).detach().numpy()
""",
    "jax": """
import jax
from jax.example_libraries.optimizers import adam
rng = np.random.default_rng(1)
start, update, weights_of = adam(0.001)
def forward(w, x):
    return jax.nn.relu(x @ w[0] + w[1]) @ w[2] + w[3]
def step(state, batch):
    count, x, target = batch
    gradient = jax.grad(lambda w: ((forward(w, x) - target) ** 2).mean())(weights_of(state))
    return update(count, gradient, state), None
@jax.jit
def train_and_predict(w, batches):
    return forward(weights_of(jax.lax.scan(step, start(w), batches)[0]), X)
rows = np.concatenate([rng.permutation(320) for epoch in range(10)]).reshape(100, 32)
first = [rng.normal(0, 0.3, shape) for shape in [(8, 16), 16, (16, 1), 1]]
np.asarray(train_and_predict(first, (np.arange(100), X[rows], y[rows])))
""",
}

IMPORT = """
import numpy, time
start = time.perf_counter()
from mlpcore import MLP
print(time.perf_counter() - start)
"""


def time_cold_starts(contestants: list[str]) -> dict[str, float]:
    """Seconds for each contestant that runs, after a first run that fills the disk cache."""
    compile_bytecode()
    threads, seconds = len(race_cores()), {}
    for name in contestants:
        if name in PROGRAMS:
            start = partial(run_python, ["-c", DATA + PROGRAMS[name]], threads)
            if (first := start()).returncode == 0:
                seconds[name] = best_time(start, budget=1)
            else:
                print(f"No cold start for {name}: {first.stderr.strip()}", file=sys.stderr)
    return seconds


def time_import() -> float | None:
    """Seconds that importing MLP adds to NumPy's import."""
    runs = [run_python(["-c", IMPORT], len(race_cores())) for _ in range(7)]
    return min((float(run.stdout) for run in runs if run.returncode == 0), default=None)
