"""The engine's mathematics in plain NumPy, sharing no arithmetic with it.

It is for tests, benchmarks and readers; mlpcore never falls back to it.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from mlpcore.network.mlp import MLP, Recall
from mlpcore.network.optimizers import SGD, Adagrad, Adam, Cosine, InverseScaling, ReduceOnPlateau

Array = np.ndarray
#: (step, hidden layer, shape) -> True for the units that dropout keeps
Keeper = Callable[[int, int, tuple[int, ...]], Array]


def softmax(z: Array) -> Array:
    e = np.exp(z - z.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "linear": lambda z: z,
    "relu": lambda z: np.maximum(z, 0),
    "sigmoid": lambda z: 1 / (1 + np.exp(np.minimum(-z, 80))),
    "tanh": np.tanh,
    "exp": np.exp,
    "softmax": softmax,
}
#: From an activation's value a and the loss's derivative d by it, the derivative by its argument.
BACKWARD: dict[str, Callable[[Array, Array], Array]] = {
    "linear": lambda a, d: d,
    "relu": lambda a, d: d * (a > 0),
    "sigmoid": lambda a, d: d * a * (1 - a),
    "tanh": lambda a, d: d * (1 - a * a),
    "exp": lambda a, d: d * a,
    "softmax": lambda a, d: a * (d - (a * d).sum(axis=-1, keepdims=True)),
}


def row_losses(loss: str, output: str, z: Array, t: Array) -> tuple[Array, Array]:
    """Each row's loss for the last layer's sums z and the targets t, and its derivative by z."""
    a = ACTIVATIONS[output](z)
    if loss == "squared_error":
        return 0.5 * ((a - t) ** 2).sum(axis=1), BACKWARD[output](a, a - t)
    if loss == "poisson":
        return (a - t + t * (np.log(np.where(t > 0, t, 1)) - z)).sum(axis=1), a - t
    if output == "sigmoid":
        return (np.logaddexp(0, z) - t * z).sum(axis=1), a - t
    z = z - z.max(axis=1, keepdims=True)
    return (t * (np.log(np.exp(z).sum(axis=1, keepdims=True)) - z)).sum(axis=1), a - t


class Reference:
    """A copy of a network's settings and weights, with an optimizer that starts afresh."""

    def __init__(self, net: MLP, *, dtype: str | None = None, keeper: Keeper | None = None) -> None:
        self.net = MLP.from_state(*net.to_state())
        self.dtype = dtype or net.dtype
        self.matrices = [layer.weights.astype(self.dtype) for layer in net.layers]
        self.biases = [layer.bias.astype(self.dtype) for layer in net.layers if layer.bias is not None]
        self.moments = [[np.zeros_like(p), np.zeros_like(p)] for p in self.matrices + self.biases]
        self.random = np.random.default_rng(net.seed)
        self.keeper: Keeper = keeper or (lambda step, layer, shape: self.random.random(shape) >= net.dropout)
        self.step = self.epoch = 0
        self.best_loss, self.waited, self.rate_factor = math.inf, 0, 1.0

    def flatten(self, parts: list[Array]) -> Array:
        """Matrices and then biases, in the order of `MLP.weights`."""
        n = len(self.matrices)
        return np.concatenate([part.ravel() for i in range(n) for part in parts[i::n]])

    @property
    def weights(self) -> Array:
        return self.flatten(self.matrices + self.biases)

    def sums(self, layer: int, a: Array) -> Array:
        z = a @ self.matrices[layer]
        return z + self.biases[layer] if self.biases else z

    def predict(self, X: Any) -> Array:
        a = np.asarray(X, self.dtype)
        for layer, name in enumerate((*self.net.activations, self.net.output)):
            a = ACTIVATIONS[name](self.sums(layer, a))
        return a[:, 0] if a.shape[1:] == (1,) else a

    def calculate(self, x: Any) -> Array:
        return self.predict(np.ravel(x))

    def recall(self, x: Any) -> Recall:
        scores = self.calculate(x)
        return Recall(int(scores.argmax() if len(scores) > 1 else scores[0] >= 0.5), scores)

    def targets(self, y: Any) -> Array:
        n_outputs, smoothing = self.net.sizes[-1], self.net.label_smoothing
        t = np.reshape(y, (len(y), -1))
        if t.shape[1] < n_outputs:
            t = t == np.arange(n_outputs)
        t = t.astype(self.dtype)
        return t * (1 - smoothing) + smoothing / (n_outputs if self.net.output == "softmax" else 2)

    def loss_and_gradients(self, X: Array, t: Array, weights: Array) -> tuple[float, list[Array]]:
        """The batch's loss, and its gradient by each matrix and then by each bias."""
        net = self.net
        inputs, outputs, factors = [X], [], []
        for layer, name in enumerate(net.activations):
            outputs.append(ACTIVATIONS[name](self.sums(layer, inputs[-1])))
            if net.dropout:
                kept = self.keeper(self.step, layer, outputs[-1].shape)
                factors.append(kept.astype(self.dtype) / (1 - net.dropout))
            inputs.append(outputs[-1] * factors[-1] if factors else outputs[-1])
        losses, delta = row_losses(net.loss, net.output, self.sums(-1, inputs[-1]), t)

        total = float(weights.sum()) if net.averaging == "batch" else len(X)
        l1, l2 = (net.l1 / total, net.l2 / total) if net.averaging == "batch" else (net.l1, net.l2)
        loss, delta = float(losses @ weights) / total, delta * (weights / total)[:, None]
        by_matrix: list[Array] = []
        by_bias: list[Array] = []
        for layer, w in reversed(list(enumerate(self.matrices))):
            by_matrix.insert(0, inputs[layer].T @ delta)
            if l1 or l2:
                loss += float(l1 * np.abs(w).sum() + l2 / 2 * (w * w).sum())
                by_matrix[0] += l1 * np.sign(w) + l2 * w
            if self.biases:
                by_bias.insert(0, delta.sum(axis=0))
            if layer:
                delta = (delta @ w.T) * factors[layer - 1] if factors else delta @ w.T
                delta = BACKWARD[net.activations[layer - 1]](outputs[layer - 1], delta)
        return loss, by_matrix + by_bias

    def rate(self, progress: float) -> float:
        optimizer: Any = self.net.optimizer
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
            else:
                raise ValueError("the reference trains with SGD, Adam or Adagrad")

    def train(self, X: Any, y: Any, *, epochs: int, sample_weight: Any = None) -> list[float]:
        """Return each epoch's loss."""
        X, t, size = np.asarray(X, self.dtype).reshape(len(X), -1), self.targets(y), self.net.batch_size
        weights = (
            np.ones(len(X), self.dtype) if sample_weight is None else np.array(sample_weight, self.dtype)
        )
        if self.net.averaging == "rows":
            weights /= weights.mean()
        first_step, n_steps = self.step, epochs * math.ceil(len(X) / size)
        losses = []
        for _ in range(epochs):
            order, total = self.random.permutation(len(X)) if self.net.shuffle else np.arange(len(X)), 0.0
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
