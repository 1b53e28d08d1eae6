"""`Target`: what a network's outputs mean, in the user's own labels or units."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mlpcore.base.checks import check_bool, check_int, check_number, set_frozen
from mlpcore.base.labels import (
    UNKNOWN,
    Label,
    as_label,
    classes_of,
    conventional_positive,
    in_order,
    label_indices,
)
from mlpcore.base.wording import option_name
from mlpcore.model.target_kernels import rescaled, softmax
from mlpcore.tables.features.blurring import blurred_scale

EVEN = 0.5  # the threshold at which the likelier label wins
_LEAST_SCALE = 2**-10  # of the unweighted one


@dataclass(frozen=True)
class Target:
    """What a network's outputs mean.

    With `labels` there is an output for each label, or one sigmoid output for the second of two.
    Without, there is one output, and the value in the user's units is `output * scale + mean`.
    """

    name: str = "label"
    labels: tuple[Label, ...] | None = None
    mean: float = 0.0
    scale: float = 1.0
    positive: int | None = None  # of two labels, the index of the one that the ranking metrics are for
    never_negative: bool = False  # values below zero are raised to zero
    threshold: float = EVEN  # the probability from which the positive label is predicted

    def __post_init__(self) -> None:
        if not isinstance(self.name, str):
            raise ValueError(f"the target's name must be text, not {self.name!r}")
        if not (math.isfinite(self.mean) and math.isfinite(self.scale) and self.scale > 0):
            raise ValueError(f"the target cannot have mean {self.mean} and scale {self.scale}")
        check_bool("never_negative", self.never_negative)
        labels = None if self.labels is None else _checked_labels(self.labels)
        if self.positive is None:
            positive = positive_class(labels or (), (1, 1))
        elif len(labels or ()) == 2:
            positive = check_int("positive", self.positive, 0, 1)
        else:
            raise ValueError("only a target with two labels has a positive class")
        threshold = check_number(option_name("threshold"), self.threshold, positive=True, below=1)
        if positive is None and threshold != EVEN:
            raise ValueError("only a target with two labels has a threshold")
        set_frozen(self, labels=labels, positive=positive, threshold=threshold)

    @classmethod
    def of_classes(
        cls, name: str, labels: Sequence[Label], classes: np.ndarray, weights: np.ndarray | None = None
    ) -> Target:
        """The target for rows whose `classes` are indices into `labels`. `weights` has one for each."""
        counts = np.bincount(classes, weights, minlength=len(labels)).tolist()
        return cls(name, tuple(labels), positive=positive_class(labels, counts))

    @classmethod
    def of_labels(cls, answers: ArrayLike) -> tuple[Target, np.ndarray]:
        """The target for rows that each have a label, and each row's class."""
        given = Counter(map(as_label, np.asarray(answers, dtype=object)))
        if given[None]:
            raise ValueError(
                f"expected labels with none missing, but found {given[None]:,} None, NaN or empty"
            )
        labels = in_order(classes_of({label: n for label, n in given.items() if label is not None}).values())
        classes = label_indices(answers, labels)
        return cls.of_classes("label", labels, classes), classes

    @classmethod
    def of_values(
        cls, name: str, values: np.ndarray, training: np.ndarray, weights: np.ndarray | None = None
    ) -> Target:
        """The target for quantities, standardised on the `training` rows. NaN marks a row without one.

        `weights` has one for each of `values`.
        """
        # An exact mean and scale could give a row's value away.
        mean, scale = blurred_scale(values[training], None if weights is None else weights[training])
        if weights is not None:  # a few heavy rows that agree must not blow the others up past float32
            scale = max(scale, _LEAST_SCALE * blurred_scale(values[training])[1])
        return cls(name, None, mean, scale, never_negative=not (values < 0).any())

    @classmethod
    def from_state(cls, stored: Mapping[str, Any]) -> Target:
        """The reverse of `dataclasses.asdict`. Version 1 files have only the first four fields."""
        names = [field.name for field in fields(cls)]
        required = names[:6] if "positive" in stored else names[:4]
        return cls(**{name: stored[name] for name in required}, threshold=stored.get("threshold", EVEN))

    def standardised(self, values: np.ndarray) -> np.ndarray:
        """What the network should output for these values."""
        return ((values - self.mean) / self.scale).astype(np.float32)

    def values(self, outputs: np.ndarray) -> np.ndarray:
        """The network's outputs, (n, 1), in the user's units, (n,)."""
        return rescaled(outputs.astype(np.float64, copy=False), self.scale, self.mean, self.never_negative)

    @property
    def n_sums(self) -> int:
        """How many of an ensemble's outputs it takes. Two labels share one, which is for the second."""
        return 1 if self.labels is None or len(self.labels) == 2 else len(self.labels)

    def from_sums(self, sums: np.ndarray) -> np.ndarray:
        """An ensemble's float64 sums, (n, n_sums), as probabilities, (n, n_labels), or as values, (n,)."""
        return softmax(sums) if self.labels else rescaled(sums, self.scale, self.mean, self.never_negative)

    def predictions(self, outputs: np.ndarray) -> np.ndarray:
        """The values as they are, or the label that each row of probabilities gives."""
        return self.labels_at(self.winners(outputs)) if self.labels else outputs

    def to_column(self, outputs: np.ndarray) -> np.ndarray:
        """As one of several targets it has one column: the value, or the second label's probability."""
        return outputs if self.labels is None else outputs[:, 1]

    def of_column(self, column: np.ndarray) -> np.ndarray:
        """The reverse of `to_column`."""
        return column if self.labels is None else self.scores(column[:, None])

    def scores(self, outputs: np.ndarray) -> np.ndarray:
        """The network's outputs with a column for each label, even if one output stands for two."""
        return np.hstack([1 - outputs, outputs]) if self.labels and outputs.shape[1] == 1 else outputs

    def probabilities(self, scores: np.ndarray, activation: str) -> np.ndarray:
        """Scores that sum to 1 in each row. A softmax's already do, and separate sigmoids' do not."""
        if activation == "softmax":
            return scores
        scores = np.maximum(scores, np.finfo(scores.dtype).tiny)
        return scores / scores.sum(axis=1, keepdims=True)

    def winners(self, probabilities: np.ndarray) -> np.ndarray:
        """The index of each row's predicted label."""
        return winners(probabilities, self.positive, self.threshold)

    def label_array(self) -> np.ndarray:
        """The labels in their own dtype, or as objects where no dtype holds them all exactly."""
        labels = np.array(self.labels)
        is_exact = list(map(repr, labels.tolist())) == list(map(repr, self.labels or ()))
        return labels if is_exact else np.array(self.labels, dtype=object)

    def labels_at(self, indices: np.ndarray) -> np.ndarray:
        """The label at each index, and None for UNKNOWN."""
        if UNKNOWN in (indices.tolist() if indices.size < 50 else indices):  # a list is quicker for a few
            return np.array([*(self.labels or ()), None], dtype=object)[indices]
        return self._label_array[indices]

    @cached_property
    def _label_array(self) -> np.ndarray:
        return self.label_array()

    @property
    def significant_digits(self) -> int:
        """How many digits show a predicted value. One far from zero, such as a timestamp, needs more."""
        return min(17, 9 + int(math.log10(1 + min(abs(self.mean) / self.scale, 1e17))))

    def describe(self) -> str:
        """The task in a few words."""
        if self.labels is None:
            return f"regression of {self.name}"
        shown = ", ".join(map(str, self.labels[:10])) + (", ..." if len(self.labels) > 10 else "")
        return f"classification of {self.name} into {len(self.labels):,} classes ({shown})"


def winners(scores: np.ndarray, positive: int | None = None, threshold: float = EVEN) -> np.ndarray:
    """The index of each row's best score, or UNKNOWN for a row of NaN.

    With a `threshold` for two labels, the `positive` one wins wherever its probability reaches that.
    """
    if positive is None or threshold == EVEN:
        best = scores.argmax(1)
    else:
        reached = scores[:, positive].astype(np.float64, copy=False) >= threshold
        best = (reached if positive else ~reached).astype(np.intp)
    if len(scores) == 1 and not math.isnan(scores[0, 0]):  # a served row cannot afford the calls below
        return best
    return np.where(np.isnan(scores[:, 0]), UNKNOWN, best)


def with_threshold(targets: Target | Sequence[Target], threshold: float) -> tuple[Target]:
    """The only target, which must have two labels, with this threshold."""
    target, *others = [targets] if isinstance(targets, Target) else targets
    if others or target.positive is None:
        found = "there are several" if others else f"this is a {target.describe()}"
        raise ValueError(f"{option_name('threshold')} is for one target with two classes, but {found}")
    return (replace(target, threshold=threshold),)


def positive_class(labels: Sequence[Label], counts: Sequence[float]) -> int | None:
    """Of two labels, the index of the yes, of the larger number, or else of the rarer name."""
    if len(labels) != 2:
        return None
    conventional = conventional_positive(labels)
    return int(counts[1] <= counts[0]) if conventional is None else conventional


def _checked_labels(given: Sequence[Label]) -> tuple[Label, ...]:
    labels = tuple(label.item() if isinstance(label, np.generic) else label for label in given)
    if isinstance(given, str | dict) or not all(isinstance(label, Label) for label in labels):
        raise ValueError("labels must be text, numbers or booleans")
    if any(isinstance(label, float) and not math.isfinite(label) for label in labels):
        raise ValueError("a label cannot be NaN or infinite")
    if len(labels) < 2:
        raise ValueError(f"telling classes apart needs at least two labels, but there is only {labels}")
    if len(set(labels)) < len(labels) or len(set(map(str, labels))) < len(labels):
        raise ValueError("two labels are the same")
    return labels
