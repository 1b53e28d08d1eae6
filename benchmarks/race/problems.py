"""The rows, targets and first weights that all contestants share, and the marking of their answers."""

import gzip
import os
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mlpcore.reference import ACTIVATIONS

from .workloads import FULL, TRAIN, Workload

_MNIST = Path(os.environ.get("MLPCORE_TEST_DATA", "$MLPCORE_TEST_DATA"), "mnist")
_FASHION = Path(os.environ.get("MLPCORE_FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))
IMAGE_SETS = {"mnist": _MNIST, "mnist-bits": _MNIST, "fashion": _FASHION}
MARKED_ROWS = 2000
CALIBRATION_ROWS = 2000

Layers = list[tuple[np.ndarray, np.ndarray]]


class Problem(NamedTuple):
    X: np.ndarray  # (n_rows, n_inputs) float32
    y: np.ndarray  # (n_rows,) labels for softmax, otherwise (n_rows, n_outputs) float32
    layers: Layers  # (n_in, n_out) weights and (n_out,) biases, float32

    @property
    def calibration(self) -> np.ndarray:
        """The rows from which int8 takes its ranges. Answers are marked on other rows."""
        return self.X[-CALIBRATION_ROWS:]


def make_problem(workload: Workload) -> Problem:
    """Raises FileNotFoundError where the workload's data set is not installed."""
    rng = np.random.default_rng(0)
    n_outputs = workload.sizes[-1]
    if workload.data in IMAGE_SETS:
        pixels, labels = (part[: workload.n_rows] for part in read_images(IMAGE_SETS[workload.data]))
        X = (pixels > 127 if workload.data == "mnist-bits" else pixels / np.float32(255)).astype(np.float32)
        scores = np.eye(n_outputs, dtype=np.float32)[labels]
    else:
        X, scores = _generate(workload, rng)
    if workload.output == "softmax":
        y = scores.argmax(axis=1)
    elif workload.output == "sigmoid":
        threshold = 0 if n_outputs == 1 else scores.max(axis=1, keepdims=True)
        y = (scores >= threshold).astype(np.float32)
    else:
        y = scores
    return Problem(X, y, _first_layers(workload, rng))


@cache
def read_images(folder: Path) -> tuple[np.ndarray, np.ndarray]:
    def read(name: str, header_bytes: int) -> np.ndarray:
        return np.frombuffer(gzip.decompress((folder / name).read_bytes()), np.uint8, offset=header_bytes)

    return read("train-images-idx3-ubyte.gz", 16).reshape(-1, 784), read("train-labels-idx1-ubyte.gz", 8)


def _generate(workload: Workload, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Random rows, and a noisy smooth function of them to learn."""
    n_inputs, n_outputs = workload.sizes[0], workload.sizes[-1]
    signal = rng.standard_normal((workload.n_rows, n_inputs), dtype=np.float32)
    hidden = np.tanh(signal @ rng.standard_normal((n_inputs, 8)) / np.sqrt(n_inputs))
    scores = hidden @ rng.standard_normal((8, n_outputs)) / 2
    scores += 0.3 * rng.standard_normal(scores.shape)
    X = signal > 0 if workload.data == "bits" else signal
    return X.astype(np.float32), scores.astype(np.float32)


def _first_layers(workload: Workload, rng: np.random.Generator) -> Layers:
    layers = []
    for n_in, n_out in pairwise(workload.sizes):
        bound = 0.5 if workload.classic else np.sqrt(6 / (n_in + n_out))
        weights = rng.uniform(-bound, bound, (n_in, n_out))
        bias = np.zeros(n_out) if workload.classic else rng.uniform(0, 0.1, n_out)
        layers.append((weights.astype(np.float32), bias.astype(np.float32)))
    return layers


def layer_activations(workload: Workload) -> list[str]:
    return [workload.activation] * (len(workload.sizes) - 2) + [workload.output]


def first_outputs(workload: Workload, problem: Problem) -> np.ndarray:
    """What the untrained network answers for the marked rows, in float64."""
    values = problem.X[:MARKED_ROWS].astype(np.float64)
    for (weights, bias), name in zip(problem.layers, layer_activations(workload), strict=True):
        values = ACTIVATIONS[name].value(values @ weights + bias)
    return values


def mark(workload: Workload, problem: Problem, outputs: np.ndarray) -> float:
    """The loss on the first training rows, or the error of a prediction.

    In float32 that is the largest error. Below, it is the root mean square over the outputs' spread.
    """
    y = problem.y[:MARKED_ROWS]
    outputs = outputs.astype(np.float64).reshape(len(y), -1)
    if workload.task != TRAIN:
        exact = first_outputs(workload, problem)
        if workload.precision == FULL:
            return float(np.abs(outputs - exact).max())
        return float(np.sqrt(np.square(outputs - exact).mean() / exact.var(axis=0).mean()))
    if workload.loss == "squared_error":
        return float(0.5 * np.square(outputs - y).sum(axis=1).mean())
    softmax = workload.output == "softmax"
    likelihood = outputs[np.arange(len(y)), y] if softmax else np.where(y, outputs, 1 - outputs)
    return float(-np.log(likelihood.clip(1e-12)).sum() / len(y))
