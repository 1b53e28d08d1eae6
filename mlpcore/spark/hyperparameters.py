"""How long to train and how often to average. It follows from the data alone, never from the cluster."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

# Tuned on validation rows of MNIST and of tables of 150 to 20,000 rows.
_ROWS_TO_VISIT = 800_000  # with one partition; n partitions visit sqrt(n) times as many
_FEWEST_EPOCHS, _MOST_EPOCHS = 5, 100
_MOST_ROUNDS = 40
_MOST_MOMENTUM = 0.8
_ROWS_FOR_ONE_PARTITION = 4000

_MOST_PARTITION_VALUES = 1 << 27  # 1 GB of float64: Spark cannot pass Python an object of 2 GB


class Hyperparameters(NamedTuple):
    """The parameters of one run that depend on the size of the data."""

    partitions: int
    epochs: int
    rounds: int
    batch_size: int
    weight_decay: float

    @property
    def momentum(self) -> float:
        """The momentum applied to the average between rounds. It makes up for averaging's shorter steps."""
        return min(1 - self.partitions**-0.5, _MOST_MOMENTUM)

    def rate(self, round_index: int) -> float:
        """The share of the learning rate with which a round starts."""
        return (1 + math.cos(math.pi * round_index / self.rounds)) / 2

    def work(self, round_index: int, n_rows: int, seed: int) -> tuple[np.ndarray, int]:
        """A round's share of the epochs over a partition: a mask of rows, and how many times (0 if none)."""
        start, end = (n_rows * self.epochs * edge // self.rounds for edge in (round_index, round_index + 1))
        if self.epochs >= self.rounds:
            return np.ones(n_rows, bool), end // n_rows - start // n_rows
        turns = np.random.default_rng(seed).permutation(n_rows)  # the same in each round
        return (turns - start) % n_rows < end - start, int(end > start)


def choose_hyperparameters(
    n_rows: int,
    n_values: int,
    source_partitions: int,
    *,
    partitions: int | None,
    epochs: int | None,
    rounds: int | None,
    batch_size: int | None,
    weight_decay: float | None,
) -> Hyperparameters:
    """Choose each value that the user left as None."""
    partitions = partitions or min(source_partitions, math.ceil(math.sqrt(n_rows / _ROWS_FOR_ONE_PARTITION)))
    partitions = min(n_rows, max(partitions, math.ceil(n_values / _MOST_PARTITION_VALUES)))
    root = math.sqrt(partitions)
    return Hyperparameters(
        partitions,
        epochs or max(_FEWEST_EPOCHS, round(root * min(_ROWS_TO_VISIT / n_rows, _MOST_EPOCHS))),
        rounds or min(1 + math.ceil(6 * (root - 1)), _MOST_ROUNDS),
        batch_size or max(16, min(n_rows // partitions // 128, 128)),
        min(max(700 / n_rows, 0.03), 0.4) if weight_decay is None else weight_decay,  # few rows overfit
    )
