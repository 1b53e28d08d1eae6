"""mlpcore through its public calls."""

from collections.abc import Callable

import numpy as np

from mlpcore import MLP, SGD, Adam

from ..problems import Problem
from ..workloads import MOMENTUM, Workload
from . import Contestant


def build_network(workload: Workload, problem: Problem) -> MLP:
    rate = workload.learning_rate
    return MLP.from_layers(
        [(weights, None if workload.classic else bias) for weights, bias in problem.layers],
        activation=workload.activation,
        output=workload.output,
        loss=workload.loss,
        optimizer=Adam(rate) if workload.optimizer == "adam" else SGD(rate, momentum=MOMENTUM),
        batch_size=workload.batch_size,
        seed=0,
    )


class Entry(Contestant):
    def reset(self) -> None:
        self.net = build_network(self.workload, self.problem)

    def train(self) -> None:
        self.net.train(self.problem.X, self.problem.y, epochs=self.workload.epochs, threads=self.threads)

    def predict(self, rows: np.ndarray) -> np.ndarray:
        return self.net.predict(rows, threads=self.threads)

    def row_predictor(self) -> Callable:
        return self.net.predict

    def row(self, x: np.ndarray) -> np.ndarray:
        return x
