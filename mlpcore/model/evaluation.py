"""`Evaluation`: a model's outputs beside the true answers, and how good they are."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from mlpcore.base.encoded import Encoded
from mlpcore.metrics.classes import ClassTally
from mlpcore.metrics.intervals import MEASURED, Margin
from mlpcore.metrics.tallies import Metrics
from mlpcore.metrics.thresholds import Decisions
from mlpcore.metrics.values import ValueTally
from mlpcore.model.target import Target


@dataclass(frozen=True, repr=False)
class Evaluation:
    """A model's outputs on some labelled data, and how good they are."""

    data: Encoded
    outputs: np.ndarray  # as `Model.outputs` gives them
    metrics: Metrics
    margin: Margin = MEASURED
    groups: ArrayLike | None = None
    other: Evaluation | None = None  # of another split
    is_sample: bool = False  # `data` and `outputs` are only some of the rows that `metrics` covers

    @classmethod
    def of(
        cls,
        targets: Sequence[Target],
        data: Encoded,
        outputs: np.ndarray,
        *,
        margin: Margin,
        split: str | None,
        groups: ArrayLike | None,
    ) -> Evaluation:
        tallies = Tallies(targets)
        tallies.add(data, outputs, groups)
        metrics = tallies.metrics(margin)
        return cls(data, outputs, metrics if split is None else metrics | {"split": split}, margin, groups)

    def again(self, targets: Sequence[Target]) -> Evaluation:
        """The same outputs under another threshold."""
        split = self.metrics.get("split")
        own = self.of(targets, self.data, self.outputs, margin=self.margin, split=split, groups=self.groups)
        return own if self.other is None else own.beside(self.other.again(targets), self.metrics["reason"])

    def decisions(self, targets: Sequence[Target]) -> list[Decisions]:
        """What other thresholds would give, for each target with two labels that both occur."""
        answers, found = np.asarray(self.data.answers).reshape(len(self.outputs), -1), []
        for i, target in enumerate(targets):
            if target.positive is not None:
                outputs = self.outputs if len(targets) == 1 else target.of_column(self.outputs[:, i])
                found.append(Decisions(target, answers[:, i], outputs, self.data.weights))
        return [own for own in found if own.has_both]

    def beside(self, other: Evaluation, reason: str | None = None) -> Evaluation:
        """This result as the headline, carrying another split's, and the reason for preferring this one."""
        metrics = self.metrics | {"other_split": other.metrics, "reason": reason}
        return replace(self, metrics=metrics, other=other)


class Tallies:
    """Each target's tally, for labelled data that comes in one or more pieces."""

    def __init__(self, targets: Sequence[Target]) -> None:
        self._tallies = [
            (own, ClassTally(own.labels, own.positive, own.threshold) if own.labels else ValueTally())
            for own in targets
        ]

    def add(self, data: Encoded, outputs: np.ndarray, groups: ArrayLike | None = None) -> None:
        """`outputs` are as `Model.outputs` gives them."""
        is_only = len(self._tallies) == 1
        if data.answers is None or data.answers.shape != ((len(outputs),) if is_only else outputs.shape):
            found = "none" if data.answers is None else f"shape {data.answers.shape}"
            each = "one" if is_only else f"{len(self._tallies)}"
            raise ValueError(f"expected {len(outputs)} answers, {each} for each row, but got {found}")
        for i, (target, tally) in enumerate(self._tallies):
            own = (
                (data.answers, outputs) if is_only else (data.answers[:, i], target.of_column(outputs[:, i]))
            )
            tally.add(*own, data.weights, groups)

    def metrics(self, margin: Margin) -> Metrics:
        """With several targets, "targets" has each one's figures by its name."""
        by_name = {target.name: tally.metrics(margin) for target, tally in self._tallies}
        if len(by_name) == 1:
            return by_name.popitem()[1]
        return {"task": "several", "rows": max(own["rows"] for own in by_name.values()), "targets": by_name}
