"""scikit-learn's MLP. It always has biases, and trains sigmoid outputs by cross-entropy only."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier, MLPRegressor

from ..workloads import FULL, MOMENTUM, Workload
from . import Contestant

warnings.simplefilter("ignore", ConvergenceWarning)


class Entry(Contestant):
    @staticmethod
    def can_run(workload: Workload) -> bool:
        return workload.precision == FULL and workload.activation in ("relu", "tanh", "sigmoid")

    def reset(self) -> None:
        workload, (X, y, layers) = self.workload, self.problem
        self.y = y.ravel() if workload.sizes[-1] == 1 else y
        self.is_regressor = workload.output == "linear"
        self.model = (MLPRegressor if self.is_regressor else MLPClassifier)(
            hidden_layer_sizes=workload.sizes[1:-1],
            activation="logistic" if workload.activation == "sigmoid" else workload.activation,
            solver="adam" if workload.optimizer == "adam" else "sgd",
            learning_rate_init=workload.learning_rate,
            momentum=MOMENTUM,
            nesterovs_momentum=False,
            alpha=0,
            batch_size=workload.batch_size,
            max_iter=workload.epochs,
            n_iter_no_change=workload.epochs,
            random_state=0,
        )
        # One step gives the model its shape and classes. Then it gets the shared first weights.
        classes = {} if self.is_regressor else {"classes": np.arange(max(workload.sizes[-1], 2))}
        self.model.partial_fit(X[: workload.batch_size], self.y[: workload.batch_size], **classes)
        if workload.output == "softmax" and workload.sizes[-1] == 2:  # it has one output for two classes
            layers = [*layers[:-1], tuple(np.diff(part) for part in layers[-1])]
        self.model.coefs_ = [weights.copy() for weights, _ in layers]
        self.model.intercepts_ = [bias.copy() for _, bias in layers]
        self.lacks_classes = workload.output == "softmax" and len(np.unique(y)) < workload.sizes[-1]
        self.model.warm_start = not self.lacks_classes

    def train(self) -> None:
        if self.lacks_classes:  # fit would insist on a smaller output layer
            for _ in range(self.workload.epochs):
                self.model.partial_fit(self.problem.X, self.y)
        else:
            self.model.fit(self.problem.X, self.y)

    def predict(self, rows: np.ndarray) -> np.ndarray:
        if self.is_regressor:
            return self.model.predict(rows)
        return self.model.predict_proba(rows)[:, -self.workload.sizes[-1] :]
