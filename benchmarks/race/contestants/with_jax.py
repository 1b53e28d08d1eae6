"""JAX with the whole run in one compiled `lax.scan`. Compiling and moving the data are not timed."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from ..problems import Problem
from ..workloads import BFLOAT16, INT8, MOMENTUM, TRAIN, Workload
from . import Contestant

jax.config.update("jax_cpu_enable_async_dispatch", False)  # saves a thread hand-over on each call

UNROLL = 2  # the quickest of 1, 2, 4 and 8: up to 1.5x on batches of one row
ACTIVATIONS = {
    "linear": lambda z: z,
    "relu": jax.nn.relu,
    "leaky_relu": jax.nn.leaky_relu,
    "silu": jax.nn.silu,
    "gelu": partial(jax.nn.gelu, approximate=False),
    "tanh": jnp.tanh,
    "sigmoid": jax.nn.sigmoid,
    "softmax": jax.nn.softmax,
}


def product(workload: Workload, values: jax.Array, weights: jax.Array) -> jax.Array:
    if workload.precision == BFLOAT16:
        values, weights = values.astype(jnp.bfloat16), weights.astype(jnp.bfloat16)
    return jnp.matmul(values, weights, preferred_element_type=jnp.float32)


def logits(workload: Workload, layers: list, values: jax.Array) -> jax.Array:
    for number, layer in enumerate(layers):
        values = product(workload, ACTIVATIONS[workload.activation](values) if number else values, layer[0])
        if not workload.classic:
            values += layer[1]
    return values


def batch_loss(workload: Workload, layers: list, X: jax.Array, y: jax.Array) -> jax.Array:
    z = logits(workload, layers, X)
    if workload.loss == "squared_error":
        losses = 0.5 * jnp.square(ACTIVATIONS[workload.output](z) - y)
    elif workload.output == "softmax":
        losses = -jax.nn.log_softmax(z) * jax.nn.one_hot(y, z.shape[1])
    else:
        losses = jax.nn.softplus(z) - y * z
    return losses.sum() / len(X)


def update(workload: Workload, state: tuple, gradient: list) -> tuple:
    layers, mean, square, count = state
    each, rate = jax.tree.map, workload.learning_rate
    if workload.optimizer == "momentum":
        mean = each(lambda m, g: MOMENTUM * m - rate * g, mean, gradient)
        return each(jnp.add, layers, mean), mean, square, count
    count += 1
    mean = each(lambda m, g: 0.9 * m + 0.1 * g, mean, gradient)
    square = each(lambda s, g: 0.999 * s + 0.001 * g * g, square, gradient)
    rate *= jnp.sqrt(1 - 0.999**count) / (1 - 0.9**count)
    return (
        each(lambda w, m, s: w - rate * m / (jnp.sqrt(s) + 1e-8), layers, mean, square),
        mean,
        square,
        count,
    )


def train(workload: Workload, layers: list, X: jax.Array, y: jax.Array, batches: jax.Array) -> tuple:
    def step(state: tuple, rows: jax.Array) -> tuple:
        batch = (part.at[rows].get(mode="promise_in_bounds", wrap_negative_indices=False) for part in (X, y))
        loss, gradient = jax.value_and_grad(partial(batch_loss, workload))(state[0], *batch)
        return update(workload, state, gradient), loss

    zeros = jax.tree.map(jnp.zeros_like, layers)
    state = (layers, zeros, zeros if workload.optimizer == "adam" else None, jnp.float32(0))
    state, losses = jax.lax.scan(step, state, batches, unroll=UNROLL)
    return state[0], losses.reshape(workload.epochs, -1).mean(axis=1)


class Entry(Contestant):
    @staticmethod
    def can_run(workload: Workload) -> bool:
        return workload.precision != INT8

    def __init__(self, workload: Workload, problem: Problem, threads: int) -> None:
        super().__init__(workload, problem, threads)
        jax.clear_caches()
        self.first = jax.device_put([layer[:1] if workload.classic else layer for layer in problem.layers])
        if workload.task == TRAIN:
            self.data = jax.device_put((problem.X, problem.y))
            lowered = jax.jit(partial(train, workload)).lower(self.first, *self.data, self.shuffle())
            self.compiled_run = lowered.compile()

    def shuffle(self) -> np.ndarray:
        """Row numbers, (n_steps, batch_size). NumPy shuffles many times faster than jax.random."""
        rng, workload = np.random.default_rng(0), self.workload
        order = [rng.permutation(workload.n_rows) for _ in range(workload.epochs)]
        return np.array(order, dtype=np.int32).reshape(-1, workload.batch_size)

    def reset(self) -> None:
        self.layers = self.first
        output = ACTIVATIONS[self.workload.output]
        self.forward = jax.jit(lambda X: output(logits(self.workload, self.layers, X)))

    def train(self) -> None:
        self.layers, _ = jax.block_until_ready(self.compiled_run(self.first, *self.data, self.shuffle()))

    def predict(self, rows: jax.Array) -> jax.Array:
        return self.forward(rows).block_until_ready()

    def rows(self, X: np.ndarray) -> jax.Array:
        return jax.device_put(X)
