"""The same mathematics in plain NumPy."""

import numpy as np

from mlpcore.reference import Reference

from . import Contestant
from .with_mlpcore import build_network


class Entry(Contestant):
    def reset(self) -> None:
        self.net = Reference(build_network(self.workload, self.problem))

    def train(self) -> None:
        self.net.train(self.problem.X, self.problem.y, epochs=self.workload.epochs)

    def predict(self, rows: np.ndarray) -> np.ndarray:
        return self.net.predict(rows)
