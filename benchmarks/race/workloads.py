"""What is raced: the named workloads with their targets, and shapes drawn at random."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

TRAIN, ONE_ROW, MANY_ROWS = "training", "one row", "many rows"
FULL, BFLOAT16, INT8 = PRECISIONS = "full", "bfloat16", "int8"
MOMENTUM = 0.6


@dataclass(frozen=True)
class Workload:
    """A network, its data, and what to do with them."""

    name: str
    sizes: tuple[int, ...]
    activation: str
    output: str
    data: str  # "dense", "bits", or a key of problems.IMAGE_SETS
    optimizer: str = "adam"  # or "momentum"
    batch_size: int = 1
    n_rows: int = 0  # a multiple of batch_size, so that all steps are alike
    epochs: int = 1
    target: float | None = None  # times the fastest peer; None follows the rule for other shapes
    learning_rate: float = 0.001
    classic: bool = False  # no biases, and squared error on sigmoid outputs
    task: str = TRAIN
    precision: str = FULL

    @property
    def key(self) -> str:
        return f"{self.task}: {self.name}" + ("" if self.precision == FULL else f", {self.precision}")

    @property
    def in_float32(self) -> Workload:
        """The same work in full precision, with which lower precisions are compared."""
        return replace(self, precision=FULL)

    @property
    def loss(self) -> str:
        return "squared_error" if self.classic or self.output == "linear" else "cross_entropy"

    @property
    def network(self) -> str:
        return f"{'-'.join(map(str, self.sizes))} {self.activation}"

    @property
    def n_steps(self) -> int:
        return self.epochs * self.n_rows // self.batch_size

    @property
    def flops(self) -> int:
        """Dense arithmetic in one training step or one predicted row. Inputs need no gradient."""
        weights = [n_in * n_out for n_in, n_out in pairwise(self.sizes)]
        if self.task == TRAIN:
            return 2 * self.batch_size * (3 * sum(weights) - weights[0])
        return 2 * sum(weights)


# fmt: off
TRAINING = [
    Workload("classic", (64, 32, 10), "sigmoid", "sigmoid", "bits",
             "momentum", 1, 1000, 10, target=4, learning_rate=0.1, classic=True),
    Workload("bitmaps", (784, 100, 10), "sigmoid", "sigmoid", "mnist-bits",
             "momentum", 1, 2500, 2, target=3, learning_rate=0.1, classic=True),
    Workload("iris", (3, 10, 1), "relu", "sigmoid", "dense",
             "momentum", 50, 1000, 250, target=4, learning_rate=0.01),
    Workload("sentiment", (2, 12, 8, 1), "relu", "sigmoid", "dense", "adam", 10, 1000, 50, target=8),
    Workload("stocks", (25, 1000, 100, 10, 1), "sigmoid", "linear", "dense",
             "momentum", 1, 1000, 2, target=2, learning_rate=0.01),
    Workload("tabular", (32, 64, 64, 1), "relu", "linear", "dense", "adam", 200, 20_000, 10, target=2),
    Workload("fashion-32", (784, 128, 10), "relu", "softmax", "fashion", "adam", 32, 25_600, 3, target=2),
    Workload("fashion-200", (784, 100, 10), "relu", "softmax", "fashion", "adam", 200, 25_600, 3, target=2),
    Workload("mnist", (784, 256, 10), "relu", "softmax", "mnist", "adam", 128, 25_600, 3, target=2.5),
    Workload("wide", (784, 512, 512, 10), "relu", "softmax", "fashion", "adam", 256, 25_600, 2, target=1.3),
    *(Workload(f"tabular-{name}", (32, 64, 64, 1), name, "linear", "dense", "adam", 200, 20_000, 5)
      for name in ("leaky_relu", "silu", "gelu")),
    *(Workload(f"wide-{name}", (200, 256, 256, 10), name, "softmax", "dense", "adam", 128, 12_800, 2)
      for name in ("leaky_relu", "silu", "gelu")),
    Workload("many-outputs", (54, 130, 260), "relu", "softmax", "dense", "adam", 100, 10_000, 4),
    Workload("small-batch", (90, 250, 1), "relu", "linear", "dense", "adam", 7, 2100, 4),
    Workload("dense-784", (784, 512, 512, 10), "relu", "softmax", "dense", "adam", 256, 10_240, 2),
    Workload("dense-768", (768, 512, 100), "relu", "softmax", "dense", "adam", 256, 10_240, 2),
    Workload("dense-200", (200, 256, 256, 2), "relu", "softmax", "dense", "adam", 256, 25_600, 2),
]
PREDICTION_ONLY = [
    Workload("narrow-300", (300, 7, 1), "relu", "linear", "dense"),
    Workload("narrow-371", (371, 8, 1), "relu", "linear", "dense"),
    Workload("scores-200", (200, 256, 256, 1), "relu", "linear", "dense"),
]
# fmt: on
ONE_ROW_TARGETS = {"sentiment": 10, "classic": 10, "tabular": 10, "fashion-32": 3}
MANY_ROWS_TARGET = 1.3
BFLOAT16_TRAINING_TARGETS = {"dense-784": 1.6, "dense-768": 1.6, "dense-200": 2.5}
FROZEN = ("tabular", "scores-200", "fashion-32", "dense-768")  # predicted in bfloat16 and int8 too
INT8_TARGET, INT8_TARGET_WIDTH = 1.5, 96  # narrower layers need only be ahead


def _one_row(workload: Workload, target: float | None = None) -> Workload:
    return replace(workload, task=ONE_ROW, n_rows=200, target=target)


def _many_rows(workload: Workload, target: float | None = None) -> Workload:
    return replace(workload, task=MANY_ROWS, n_rows=10_000, target=target)


def _frozen(workload: Workload) -> list[Workload]:
    int8_target = INT8_TARGET if min(workload.sizes[:-1]) >= INT8_TARGET_WIDTH else 1
    return [
        replace(_many_rows(workload), precision=BFLOAT16),
        replace(_many_rows(workload, int8_target), precision=INT8),
    ]


def named_workloads() -> list[Workload]:
    workloads = list(TRAINING)
    for workload in TRAINING + PREDICTION_ONLY:
        if target := BFLOAT16_TRAINING_TARGETS.get(workload.name):
            workloads.append(replace(workload, precision=BFLOAT16, target=target))
        if target := ONE_ROW_TARGETS.get(workload.name):
            workloads += [_one_row(workload, target), _many_rows(workload, MANY_ROWS_TARGET)]
        elif workload in PREDICTION_ONLY or workload.name in FROZEN:
            workloads.append(_many_rows(workload))
        if workload.name in FROZEN:
            workloads += _frozen(workload)
    return workloads


def random_workloads(count: int, seed: int) -> list[Workload]:
    """Training and prediction in each precision for `count` shapes, all on dense inputs."""
    rng, workloads = np.random.default_rng(seed), []
    for number in range(count):
        shape = _draw(f"shape-{number + 1}", rng)
        workloads += [shape, replace(shape, precision=BFLOAT16), _one_row(shape), _many_rows(shape)]
        workloads += _frozen(shape)
    return workloads


def _draw(name: str, rng: np.random.Generator) -> Workload:
    def width(low: int, high: int) -> int:
        return round(np.exp(rng.uniform(np.log(low), np.log(high))))

    if rng.random() < 0.25:
        hidden = [width(5, 48) for _ in range(rng.integers(4, 9))]  # deep and narrow
    else:
        hidden = [width(8, 600) for _ in range(rng.integers(1, 4))]
    n_outputs = int(rng.choice([1, width(2, 30), width(100, 400)], p=[0.35, 0.45, 0.2]))
    shape = Workload(
        name,
        (width(2, 1000), *hidden, n_outputs),
        activation=str(rng.choice(["relu", "tanh", "sigmoid"], p=[0.45, 0.35, 0.2])),
        output=str(rng.choice(["linear", "sigmoid" if n_outputs == 1 else "softmax"])),
        data="dense",
        optimizer=str(rng.choice(["adam", "momentum"], p=[0.6, 0.4])),
        batch_size=int(rng.choice([1, 7, 16, 32, 50, 64, 128, 200, 500])),
    )
    # Long enough to hide the cost of the call, short enough for the slowest peer.
    n_steps = int(np.clip(6e9 / (shape.flops * (1 + 20 / shape.batch_size)), 40, 1200))
    steps_per_epoch = min(n_steps // 4, 10_000 // shape.batch_size)
    return replace(shape, n_rows=steps_per_epoch * shape.batch_size, epochs=n_steps // steps_per_epoch)
