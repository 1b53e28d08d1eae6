"""The engine's mathematics in plain NumPy, sharing no arithmetic with it.

It is for tests, benchmarks and readers; mlpcore never falls back to it.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from mlpcore.network.losses import Huber, Loss, Quantile
from mlpcore.network.mlp import MLP, Recall
from mlpcore.network.optimizers import (
    RPROP,
    SGD,
    Adagrad,
    Adam,
    Cosine,
    InverseScaling,
    ReduceOnPlateau,
    RMSprop,
    Stepper,
)
from mlpcore.network.precision import rounded_layers

Array = np.ndarray
#: (step, hidden layer, shape) -> True for the units that dropout keeps
Keeper = Callable[[int, int, tuple[int, ...]], Array]
#: (epoch, number of rows) -> the order of the rows
Shuffler = Callable[[int, int], Array]


def softmax(z: Array) -> Array:
    e = np.exp(z - z.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


def sigmoid(z: Array) -> Array:
    return 1 / (1 + np.exp(np.minimum(-z, 80)))


def normal_cdf(z: Array) -> Array:
    return np.vectorize(math.erfc, [float])(z / -math.sqrt(2)).astype(z.dtype) / 2


def bfloat16(x: Array) -> Array:
    """x rounded to 8 significant bits."""
    fraction, exponent = np.frexp(x)
    return np.ldexp(np.rint(fraction * 256) / 256, exponent)


class Activation(NamedTuple):
    value: Callable[[Array], Array]  # a, from the sums z
    backward: Callable[[Array, Array, Array], Array]  # from z, a and a derivative d by a, the derivative by z


ACTIVATIONS = {
    "linear": Activation(lambda z: z, lambda z, a, d: d),
    "relu": Activation(lambda z: np.maximum(z, 0), lambda z, a, d: d * (z > 0)),
    "leaky_relu": Activation(lambda z: np.maximum(z, 0.01 * z), lambda z, a, d: np.where(z > 0, d, 0.01 * d)),
    "sigmoid": Activation(sigmoid, lambda z, a, d: d * a * (1 - a)),
    "tanh": Activation(np.tanh, lambda z, a, d: d * (1 - a * a)),
    "silu": Activation(lambda z: z * sigmoid(z), lambda z, a, d: d * (sigmoid(z) + a * (1 - sigmoid(z)))),
    "gelu": Activation(
        lambda z: z * normal_cdf(z),
        lambda z, a, d: d * (normal_cdf(z) + z * np.exp(-z * z / 2) / math.sqrt(2 * math.pi)),
    ),
    "exp": Activation(np.exp, lambda z, a, d: d * a),
    "softmax": Activation(softmax, lambda z, a, d: a * (d - (a * d).sum(axis=-1, keepdims=True))),
}


def activation(name: str) -> Activation:
    if name not in ACTIVATIONS:
        raise ValueError(f"the reference has no activation named {name!r}")
    return ACTIVATIONS[name]


def error_losses(loss: Loss, error: Array) -> tuple[Array, Array]:
    """The loss for each output less its target, and its derivative."""
    if loss == "squared_error":
        return 0.5 * error**2, error
    if loss == "absolute_error":
        return np.abs(error), np.sign(error)
    if isinstance(loss, Huber):
        small = np.abs(error) <= loss.delta
        beyond = loss.delta * (np.abs(error) - loss.delta / 2)
        return np.where(small, 0.5 * error**2, beyond), np.where(small, error, loss.delta * np.sign(error))
    if isinstance(loss, Quantile):
        levels = np.array(loss.levels, error.dtype)
        return np.maximum(-levels * error, (1 - levels) * error), (error != 0) * ((error > 0) - levels)
    raise ValueError(f"the reference has no loss {loss!r} for this output")


def row_losses(loss: Loss, output: str, z: Array, t: Array) -> tuple[Array, Array]:
    """Each row's loss for the last layer's sums z and the targets t, and its derivative by z."""
    a = activation(output).value(z)
    if (loss, output) == ("poisson", "exp"):
        return (a - t + t * (np.log(np.where(t > 0, t, 1)) - z)).sum(axis=1), a - t
    if (loss, output) == ("cross_entropy", "sigmoid"):
        return (np.logaddexp(0, z) - t * z).sum(axis=1), a - t
    if (loss, output) == ("cross_entropy", "softmax"):
        z = z - z.max(axis=1, keepdims=True)
        return (t * (np.log(np.exp(z).sum(axis=1, keepdims=True)) - z)).sum(axis=1), a - t
    losses, slopes = error_losses(loss, a - t)
    return losses.sum(axis=1), activation(output).backward(z, a, slopes)


class Reference:
    """A copy of a network's settings and weights, with an optimizer that starts afresh."""

    def __init__(
        self,
        net: MLP,
        *,
        dtype: str | None = None,
        keeper: Keeper | None = None,
        shuffler: Shuffler | None = None,
    ) -> None:
        self.net = MLP.from_state(*net.to_state())
        self.dtype = dtype or net.dtype
        self.matrices = [layer.weights.astype(self.dtype) for layer in net.layers]
        self.biases = [layer.bias.astype(self.dtype) for layer in net.layers if layer.bias is not None]
        self.moments = [[np.zeros_like(p), np.zeros_like(p)] for p in self.matrices + self.biases]
        self.random = np.random.default_rng(net.seed)
        self.keeper: Keeper = keeper or (lambda step, layer, shape: self.random.random(shape) >= net.dropout)
        self.shuffler: Shuffler = shuffler or (lambda epoch, n_rows: self.random.permutation(n_rows))
        self.rounded: list[int] = []
        self.step = self.epoch = 0
        self.best_loss, self.waited, self.rate_factor = math.inf, 0, 1.0

    def flatten(self, parts: list[Array]) -> Array:
        """Matrices and then biases, in the order of `MLP.weights`."""
        n = len(self.matrices)
        return np.concatenate([part.ravel() for i in range(n) for part in parts[i::n]])

    @property
    def weights(self) -> Array:
        return self.flatten(self.matrices + self.biases)

    def product(self, layer: int, a: Array, b: Array) -> Array:
        """One of a layer's three products in training."""
        return bfloat16(a) @ bfloat16(b) if layer in self.rounded else a @ b

    def sums(self, layer: int, a: Array, *, training: bool = False) -> Array:
        z = self.product(layer, a, self.matrices[layer]) if training else a @ self.matrices[layer]
        return z + self.biases[layer] if self.biases else z

    def predict(self, X: Any) -> Array:
        a = np.asarray(X, self.dtype)
        for layer, name in enumerate((*self.net.activations, self.net.output)):
            a = activation(name).value(self.sums(layer, a))
        return a[:, 0] if a.shape[1:] == (1,) else a

    def hidden(self, X: Any, layer: int) -> Array:
        a = np.asarray(X, self.dtype)
        for index, name in enumerate(self.net.activations[: layer + 1]):
            a = activation(name).value(self.sums(index, a))
        return a

    def input_gradient(self, X: Any) -> Array:
        """Forward mode: `tangents[i, row]` is the layer's derivative by input i."""
        a = np.asarray(X, self.dtype)
        tangents = np.eye(a.shape[1], dtype=self.dtype)[:, None, :].repeat(len(a), axis=1)
        for layer, name in enumerate((*self.net.activations, self.net.output)):
            z = self.sums(layer, a)
            a = activation(name).value(z)
            # Each activation's Jacobian is symmetric, so its backward rule also serves forwards.
            tangents = activation(name).backward(z, a, tangents @ self.matrices[layer])
        return tangents.transpose(1, 2, 0)

    def calculate(self, x: Any) -> Array:
        return self.predict(np.ravel(x))

    def recall(self, x: Any) -> Recall:
        scores = self.calculate(x)
        return Recall(int(scores.argmax() if len(scores) > 1 else scores[0] >= 0.5), scores)

    def targets(self, y: Any) -> Array:
        n_outputs, smoothing = self.net.sizes[-1], self.net.label_smoothing
        t = np.reshape(y, (len(y), -1))
        if t.shape[1] < n_outputs and not isinstance(self.net.loss, Quantile):
            t = t == np.arange(n_outputs)
        t = t.astype(self.dtype)
        return t * (1 - smoothing) + smoothing / (n_outputs if self.net.output == "softmax" else 2)

    def loss_and_gradients(self, X: Array, t: Array, weights: Array) -> tuple[float, list[Array]]:
        """The batch's loss, and its gradient by each matrix and then by each bias."""
        net = self.net
        inputs, sums, outputs, factors = [X], [], [], []
        for layer, name in enumerate(net.activations):
            sums.append(self.sums(layer, inputs[-1], training=True))
            outputs.append(activation(name).value(sums[-1]))
            if net.dropout:
                kept = self.keeper(self.step, layer, outputs[-1].shape)
                factors.append(kept.astype(self.dtype) / (1 - net.dropout))
            inputs.append(outputs[-1] * factors[-1] if factors else outputs[-1])
        last_sums = self.sums(len(sums), inputs[-1], training=True)
        losses, delta = row_losses(net.loss, net.output, last_sums, t)

        total = float(weights.sum()) if net.averaging == "batch" else len(X)
        l1, l2 = (net.l1 / total, net.l2 / total) if net.averaging == "batch" else (net.l1, net.l2)
        loss, delta = float(losses @ weights) / total, delta * (weights / total)[:, None]
        by_matrix: list[Array] = []
        by_bias: list[Array] = []
        for layer, w in reversed(list(enumerate(self.matrices))):
            by_matrix.insert(0, self.product(layer, inputs[layer].T, delta))
            if l1 or l2:
                loss += float(l1 * np.abs(w).sum() + l2 / 2 * (w * w).sum())
                by_matrix[0] += l1 * np.sign(w) + l2 * w
            if self.biases:
                by_bias.insert(0, delta.sum(axis=0))
            if layer:
                delta = self.product(layer, delta, w.T)
                delta = delta * factors[layer - 1] if factors else delta
                delta = activation(net.activations[layer - 1]).backward(
                    sums[layer - 1], outputs[layer - 1], delta
                )
        return loss, by_matrix + by_bias

    def rate(self, progress: float) -> float:
        optimizer = self.net.optimizer
        if not isinstance(optimizer, Stepper):
            raise ValueError(f"the reference cannot train with {optimizer!r}")
        rate, schedule = optimizer.learning_rate * self.rate_factor, optimizer.schedule
        if isinstance(schedule, InverseScaling):
            return rate / (self.epoch + 1) ** schedule.power
        if isinstance(schedule, Cosine):
            if progress < schedule.warmup:
                return rate * progress / schedule.warmup
            return rate * math.cos(math.pi / 2 * (progress - schedule.warmup) / (1 - schedule.warmup)) ** 2
        return rate

    def update(self, gradients: list[Array], rate: float) -> None:
        optimizer = self.net.optimizer
        self.step += 1
        for w, g, (m, v) in zip(self.matrices + self.biases, gradients, self.moments, strict=True):
            if isinstance(optimizer, SGD):
                m *= optimizer.momentum
                m -= rate * g
                w += optimizer.momentum * m - rate * g if optimizer.nesterov else m
            elif isinstance(optimizer, Adam):
                if optimizer.weight_decay and w.ndim == 2:
                    w *= 1 - rate * optimizer.weight_decay
                m += (1 - optimizer.beta1) * (g - m)
                v += (1 - optimizer.beta2) * (g * g - v)
                correction = math.sqrt(1 - optimizer.beta2**self.step) / (1 - optimizer.beta1**self.step)
                w -= rate * correction * m / (np.sqrt(v) + optimizer.epsilon)
            elif isinstance(optimizer, Adagrad):
                m += g * g
                w -= rate * g / (np.sqrt(m) + optimizer.epsilon)
            elif isinstance(optimizer, RMSprop):
                m += (1 - optimizer.rho) * (g * g - m)
                w -= rate * g / np.sqrt(m + optimizer.epsilon)
            elif isinstance(optimizer, RPROP):  # m is the last gradient's sign, and v the last step
                agreement = m * np.sign(g)
                v[v == 0] = rate
                v *= np.select([agreement > 0, agreement < 0], [optimizer.increase, optimizer.decrease], 1)
                v[:] = v.clip(optimizer.min_step, optimizer.max_step)
                m[:] = np.sign(g) * (agreement >= 0)
                w -= m * v
            else:
                raise ValueError(f"the reference cannot train with {optimizer!r}")

    def train(self, X: Any, y: Any, *, epochs: int, sample_weight: Any = None) -> list[float]:
        """Return each epoch's loss."""
        X, t, size = np.asarray(X, self.dtype).reshape(len(X), -1), self.targets(y), self.net.batch_size
        shuffle = self.net.shuffle
        if isinstance(self.net.optimizer, RPROP):
            size, shuffle = len(X), False
        self.rounded = rounded_layers(self.net._state.settings, min(size, len(X)))
        weights = (
            np.ones(len(X), self.dtype) if sample_weight is None else np.array(sample_weight, self.dtype)
        )
        if self.net.averaging == "rows":
            weights /= weights.mean()
        first_step, n_steps = self.step, epochs * math.ceil(len(X) / size)
        losses = []
        for _ in range(epochs):
            order, total = self.shuffler(self.epoch, len(X)) if shuffle else np.arange(len(X)), 0.0
            for first in range(0, len(X), size):
                rows = order[first : first + size]
                loss, gradients = self.loss_and_gradients(X[rows], t[rows], weights[rows])
                self.update(gradients, self.rate((self.step - first_step + 0.5) / n_steps))
                total += loss * len(rows)
            losses.append(total / len(X))
            self.end_epoch(losses[-1])
        return losses

    def end_epoch(self, loss: float) -> None:
        self.epoch += 1
        schedule = getattr(self.net.optimizer, "schedule", None)
        if isinstance(schedule, ReduceOnPlateau):
            self.waited += 1
            if loss < self.best_loss - schedule.tolerance:
                self.best_loss, self.waited = loss, 0
            elif self.waited == schedule.patience:
                self.rate_factor, self.waited = self.rate_factor * schedule.factor, 0
