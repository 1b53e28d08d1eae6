"""`Problem`: a table's inputs and targets, in the form that its networks train on."""

from __future__ import annotations

from functools import partial

import numpy as np

from mlpcore.base.encoded import Encoded
from mlpcore.model.target import Target
from mlpcore.tables.answers import Answers, labelled
from mlpcore.tables.training_table import TrainingTable

#: In a mix of values and yes/no targets all outputs are linear. A yes or no is then this logit, up or down.
_MIXED_LOGIT = 2.0
_LONG_TAIL = 2.0  # skewness. An exponential distribution has 2.
_MOST_OFFSET = 5.0  # standard deviations from zero. Farther out, an exp output hardly feels the differences.


class Problem:
    """It covers the table's usable rows. `rows` arguments are places among those."""

    def __init__(self, table: TrainingTable, training: np.ndarray | None = None) -> None:
        """`training` gives the rows of a lone network, which alone then shape the encoding and the units.

        Without it the problem is for an ensemble, which can have exp outputs for a long-tailed target.
        """
        self._shaping = np.arange(len(table.usable)) if training is None else training
        self.encoding, self.inputs, self.values = table.encoding(table.usable[self._shaping])
        self.weights = None if table.weights is None else table.weights[table.usable]
        #: for each target, its classes or its values in the user's units
        self.answers = [own.values[table.usable] for own in table.answers]
        self.targets = tuple(map(self._target, table.target_names, table.answers, self.answers, strict=True))
        self.output = _output(self.targets)
        if training is None and len(self.targets) == 1 and _has_long_tail(self.targets[0], self.answers[0]):
            self.output = "exp"
            self.targets = (Target(self.targets[0].name, scale=self.targets[0].scale, never_negative=True),)
        self.n_outputs = sum(target.n_sums for target in self.targets)
        #: for each target, its classes or its standardised values
        self.truths = [
            own.astype(np.int32) if target.labels else target.standardised(own)
            for target, own in zip(self.targets, self.answers, strict=True)
        ]
        #: what the networks should output, (rows, outputs); or the classes for a softmax, (rows, 1)
        self.y = np.column_stack(list(map(self._wanted, self.targets, self.truths, strict=True)))
        #: the spread of the gradient of a row's loss, beside that for balanced classes or standardised values
        self.noise = 2 * float(self.y.std(axis=0).mean()) if self.output == "sigmoid" else 1.0

    def __len__(self) -> int:
        return len(self.values)

    def weights_of(self, rows: np.ndarray) -> np.ndarray | None:
        return None if self.weights is None else self.weights[rows]

    def encoded(self, rows: np.ndarray) -> Encoded:
        """These rows with their answers, as a `Model` judges them."""
        columns = [
            labelled(own[rows], target.labels) if target.labels else own[rows]
            for target, own in zip(self.targets, self.answers, strict=True)
        ]
        values = self.values[rows]  # a copy, so that a model's held-out rows do not keep all the others
        return Encoded(
            self.inputs.rows(values, lazy=True),
            answers=columns[0] if len(columns) == 1 else np.column_stack(columns),
            weights=self.weights_of(rows),
            expand=partial(self.inputs.expand, values),
        )

    def _target(self, name: str, answers: Answers, usable: np.ndarray) -> Target:
        if answers.labels:
            classes = usable[self._shaping].astype(np.intp)
            return Target.of_classes(name, answers.labels, classes, self.weights_of(self._shaping))
        return Target.of_values(name, usable, self._shaping, self.weights)

    def _wanted(self, target: Target, truth: np.ndarray) -> np.ndarray:
        if target.labels and self.output == "linear":
            return (_MIXED_LOGIT * (2 * truth - 1)).astype(np.float32)
        return truth


def _output(targets: tuple[Target, ...]) -> str:
    if not all(target.labels for target in targets):
        return "linear"
    return "sigmoid" if targets[0].n_sums == 1 else "softmax"


def _has_long_tail(target: Target, values: np.ndarray) -> bool:
    is_near_zero = target.never_negative and values.min() < _MOST_OFFSET * target.scale
    return bool(is_near_zero) and float(np.mean(target.standardised(values) ** 3)) > _LONG_TAIL
