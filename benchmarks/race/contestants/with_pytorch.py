"""PyTorch with fused optimizers, denormals flushed, and neither a DataLoader nor nn.Module's overhead.

In bfloat16 it trains under autocast, and predicts with weights that were converted beforehand.
"""

from functools import partial

import numpy as np
import torch
from torch.nn import functional

from ..workloads import BFLOAT16, INT8, MOMENTUM, TRAIN, Workload
from . import Contestant

torch.set_flush_denormal(True)

ACTIVATIONS = {
    "linear": lambda z: z,
    "relu": torch.relu_,
    "leaky_relu": functional.leaky_relu_,
    "silu": functional.silu,
    "gelu": functional.gelu,
    "tanh": torch.tanh_,
    "sigmoid": torch.sigmoid_,
    "softmax": partial(torch.softmax, dim=1),
}


class Entry(Contestant):
    @staticmethod
    def can_run(workload: Workload) -> bool:
        return workload.precision != INT8

    def reset(self) -> None:
        workload = self.workload
        torch.set_num_threads(self.threads)
        torch.manual_seed(0)
        self.converts = workload.precision == BFLOAT16 and workload.task != TRAIN
        dtype = torch.bfloat16 if self.converts else torch.float32
        tensor = partial(torch.tensor, dtype=dtype, requires_grad=workload.task == TRAIN)
        self.layers = [
            [tensor(weights.T.copy())] + ([] if workload.classic else [tensor(bias)])
            for weights, bias in self.problem.layers
        ]
        self.hidden, self.output = ACTIVATIONS[workload.activation], ACTIVATIONS[workload.output]
        if workload.task == TRAIN:
            kind = (
                torch.optim.Adam
                if workload.optimizer == "adam"
                else partial(torch.optim.SGD, momentum=MOMENTUM)
            )
            parameters = [parameter for layer in self.layers for parameter in layer]
            self.optimizer = kind(parameters, lr=workload.learning_rate, fused=True)

    def logits(self, values: torch.Tensor) -> torch.Tensor:
        for layer in self.layers[:-1]:
            values = self.hidden(functional.linear(values, *layer))
        return functional.linear(values, *self.layers[-1])

    def outputs(self, rows: torch.Tensor) -> torch.Tensor:
        return self.output(self.logits(rows.bfloat16()).float() if self.converts else self.logits(rows))

    def loss(self, X: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        if self.workload.precision == BFLOAT16:
            with torch.autocast("cpu", torch.bfloat16):
                z = self.logits(X).float()
        else:
            z = self.logits(X)
        if self.workload.loss == "squared_error":
            return functional.mse_loss(self.output(z), y, reduction="sum") * (0.5 / len(z))
        if self.workload.output == "softmax":
            return functional.cross_entropy(z, y)
        return functional.binary_cross_entropy_with_logits(z, y)

    def train(self) -> None:
        X, y = torch.from_numpy(self.problem.X), torch.from_numpy(self.problem.y)
        self.losses = [0.0] * self.workload.epochs
        for epoch in range(self.workload.epochs):
            for rows in torch.randperm(len(X)).split(self.workload.batch_size):
                self.optimizer.zero_grad()
                loss = self.loss(X.index_select(0, rows), y.index_select(0, rows))
                loss.backward()
                self.optimizer.step()
                self.losses[epoch] += loss.item()

    def predict(self, rows: torch.Tensor) -> np.ndarray:
        return self.outputs(rows).detach().numpy()

    def rows(self, X: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(X)
