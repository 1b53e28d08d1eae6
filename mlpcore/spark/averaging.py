"""The rounds of training: broadcast the network, let each partition train a copy, average the copies."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from pyspark import StorageLevel, TaskContext

from mlpcore.network.mlp import MLP
from mlpcore.network.optimizers import Cosine, Stepper
from mlpcore.spark.blocks import Chunk, arrange, round_robin, training_rows, unpack
from mlpcore.spark.gathering import gather
from mlpcore.spark.hyperparameters import Hyperparameters
from mlpcore.spark.scaling import Scaling

if TYPE_CHECKING:
    from pyspark import RDD, Broadcast
    from pyspark.sql import Row


class Round(NamedTuple):
    """All that a partition needs, besides its rows."""

    network: MLP
    chosen: Hyperparameters
    round_index: int
    inputs: Scaling
    outputs: Scaling


class Average(NamedTuple):
    """The weighted mean of some partitions' networks and losses. `weight` is their rows' total."""

    weight: float
    loss: float
    description: dict[str, Any]
    arrays: dict[str, np.ndarray]  # the weights and the optimizer's moments

    def merge(self, other: Average) -> Average:
        share = other.weight / (self.weight + other.weight)
        return Average(
            self.weight + other.weight,
            self.loss + share * (other.loss - self.loss),
            self.description,
            {name: array + share * (other.arrays[name] - array) for name, array in self.arrays.items()},
        )


def train(
    network: MLP,
    packed: RDD[Row],
    chosen: Hyperparameters,
    inputs: Scaling,
    outputs: Scaling,
    *,
    shuffle: bool,
) -> tuple[MLP, list[float]]:
    """Give the network trained on scaled rows, and each round's loss.

    With `shuffle`, the rows move to new partitions and `packed` is uncached. Otherwise they train in place.
    """
    partitions = packed.map(unpack)
    if shuffle:
        partitions = (
            partitions.map(Chunk.expand)
            .mapPartitionsWithIndex(partial(round_robin, n_partitions=chosen.partitions))
            .partitionBy(chosen.partitions, int)
            .mapPartitions(arrange)
            .persist(StorageLevel.MEMORY_AND_DISK)
        )
    optimizer, seed, losses = network.optimizer, network.seed, []
    assert isinstance(optimizer, Stepper)
    velocity = np.zeros_like(network.weights)
    try:
        for round_index in range(chosen.rounds):
            last = round_index == chosen.rounds - 1
            network.seed = seed
            network.optimizer = replace(
                optimizer,
                learning_rate=optimizer.learning_rate * chosen.rate(round_index),
                schedule=Cosine(warmup=0) if last else None,
            )
            average = _run(partitions, Round(network, chosen, round_index, inputs, outputs))
            if shuffle:
                packed.unpersist()
            losses.append(average.loss)
            before, network = network.weights, MLP.from_state(average.description, average.arrays)
            # Nesterov's momentum. The step from the random start would mislead it.
            if round_index and not last:
                velocity = chosen.momentum * velocity + (network.weights - before)
                network.weights += chosen.momentum * velocity
    finally:
        partitions.unpersist()
    return network, losses


def _run(partitions: RDD[Chunk], task: Round) -> Average:
    shared = partitions.context.broadcast(task)
    try:
        copies = partitions.mapPartitions(partial(_train_copy, shared))
        average = gather(copies, Average.merge, 3 * task.network.weights.nbytes)
    finally:
        shared.destroy()
    assert average is not None
    return average


def _train_copy(shared: Broadcast[Round], partition: Iterable[Chunk]) -> Iterator[Average]:
    """A generator, so that its errors arise inside `gather`, which passes them on."""
    if not (chunks := list(partition)):
        return
    original, chosen, round_index, inputs, outputs = shared.value
    network = MLP.from_state(*original.to_state())  # a copy: the worker's next task reuses the broadcast
    context = TaskContext.get()
    assert context is not None
    network.seed = (network.seed + context.partitionId()) % 2**64
    loss = 0.0
    wanted, epochs = chosen.work(round_index, sum(chunk.n_rows for chunk in chunks), network.seed)
    if epochs:
        X, y, weights = training_rows(chunks, wanted, inputs)
        loss = network.train(
            X,
            y if network.output == "softmax" else outputs.apply(y[:, None]),
            sample_weight=weights,
            epochs=epochs,
            threads=context.cpus(),
            progress=False,
        ).loss[-1]
    yield Average(sum(chunk.total_weight for chunk in chunks), loss, *network.to_state())
