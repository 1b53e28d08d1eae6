"""mlpcore through its public calls. Below float32, a frozen copy predicts."""

from collections.abc import Callable

import numpy as np

from mlpcore import MLP, SGD, Adam

from ..problems import Problem
from ..workloads import FULL, MOMENTUM, TRAIN, Workload
from . import Contestant


def build_network(workload: Workload, problem: Problem, **settings: str) -> MLP:
    rate = workload.learning_rate
    return MLP.from_layers(
        [(weights, None if workload.classic else bias) for weights, bias in problem.layers],
        activation=workload.activation,
        output=workload.output,
        loss=workload.loss,
        optimizer=Adam(rate) if workload.optimizer == "adam" else SGD(rate, momentum=MOMENTUM),
        batch_size=workload.batch_size,
        seed=0,
        **settings,
    )


class Entry(Contestant):
    @staticmethod
    def can_run(workload: Workload) -> bool:
        return True

    def reset(self) -> None:
        workload, problem = self.workload, self.problem
        if workload.precision == FULL:
            self.net = build_network(workload, problem)
        elif workload.task == TRAIN:
            self.net = build_network(workload, problem, precision=workload.precision)
        else:
            self.freeze()

    def freeze(self) -> None:
        network = build_network(self.workload, self.problem)
        self.net = network.freeze(self.workload.precision, calibration=self.problem.calibration)

    def train(self) -> None:
        self.net.train(self.problem.X, self.problem.y, epochs=self.workload.epochs, threads=self.threads)

    def predict(self, rows: np.ndarray) -> np.ndarray:
        return self.net.predict(rows, threads=self.threads)

    def row_predictor(self) -> Callable:
        return self.net.predict

    def row(self, x: np.ndarray) -> np.ndarray:
        return x
