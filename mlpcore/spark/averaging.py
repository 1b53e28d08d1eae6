"""The rounds of training: broadcast the network, let each partition train a copy, average the copies."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from pyspark import StorageLevel, TaskContext

from mlpcore.network.mlp import MLP
from mlpcore.network.optimizers import Cosine, Stepper
from mlpcore.spark.blocks import Block, collect_hand, deal, unpack
from mlpcore.spark.gathering import gather
from mlpcore.spark.plan import Plan
from mlpcore.spark.scaling import Scaling

if TYPE_CHECKING:
    from pyspark import RDD, Broadcast
    from pyspark.sql import Row


class Round(NamedTuple):
    """All that a partition needs, besides its rows."""

    network: MLP
    plan: Plan
    turn: int
    inputs: Scaling
    outputs: Scaling


class Average(NamedTuple):
    """Of the networks, and their losses, that came from rows of this total weight."""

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
    network: MLP, packed: RDD[Row], plan: Plan, inputs: Scaling, outputs: Scaling
) -> tuple[MLP, list[float]]:
    """The trained network, for scaled rows, and the training loss of each round. It uncaches `packed`."""
    hands = (
        packed.map(unpack)
        .mapPartitionsWithIndex(partial(deal, n_hands=plan.partitions))
        .partitionBy(plan.partitions, int)
        .mapPartitions(collect_hand)
        .persist(StorageLevel.MEMORY_AND_DISK)
    )
    optimizer, seed, losses = network.optimizer, network.seed, []
    assert isinstance(optimizer, Stepper)
    velocity = np.zeros_like(network.weights)
    try:
        for turn in range(plan.rounds):
            last = turn == plan.rounds - 1
            network.seed = seed
            network.optimizer = replace(
                optimizer,
                learning_rate=optimizer.learning_rate * plan.rate(turn),
                schedule=Cosine(warmup=0) if last else None,
            )
            average = _run(hands, Round(network, plan, turn, inputs, outputs))
            packed.unpersist()
            losses.append(average.loss)
            before, network = network.weights, MLP.from_state(average.description, average.arrays)
            if turn and not last:  # Nesterov's momentum; the first step only leaves the random start
                velocity = plan.momentum * velocity + (network.weights - before)
                network.weights += plan.momentum * velocity
    finally:
        hands.unpersist()
    return network, losses


def _run(hands: RDD[Block], task: Round) -> Average:
    shared = hands.context.broadcast(task)
    try:
        copies = hands.map(partial(_train_copy, shared))
        average = gather(copies, Average.merge, 3 * task.network.weights.nbytes)
    finally:
        shared.destroy()
    assert average is not None
    return average


def _train_copy(shared: Broadcast[Round], hand: Block) -> Average:
    original, plan, turn, inputs, outputs = shared.value
    network = MLP.from_state(*original.to_state())  # a worker's next task sees the same broadcast value
    context = TaskContext.get()
    assert context is not None
    network.seed = (network.seed + context.partitionId()) % 2**64
    loss = 0.0
    rows, epochs = plan.work(turn, len(hand.y), network.seed)
    if epochs:
        X, y, weights = hand.take(rows)
        loss = network.train(
            inputs.apply(X),
            y if network.output == "softmax" else outputs.apply(y[:, None]),
            sample_weight=weights,
            epochs=epochs,
            threads=context.cpus(),
            progress=False,
        ).loss[-1]
    return Average(hand.total_weight, loss, *network.to_state())
