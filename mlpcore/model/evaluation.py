"""`Evaluation`: a model's outputs beside the true answers, and how good they are."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mlpcore.base.encoded import Encoded
from mlpcore.metrics import Metrics, classification, regression
from mlpcore.metrics.intervals import MEASURED, Margin
from mlpcore.metrics.thresholds import Decisions
from mlpcore.model.target import Target


@dataclass(frozen=True, repr=False)
class Evaluation:
    """A model's outputs on some labelled data, and how good they are."""

    data: Encoded
    outputs: np.ndarray  # as `Model.outputs` gives them
    metrics: Metrics
    margin: Margin = MEASURED
    groups: ArrayLike | None = None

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
        """Judge `outputs`. With several targets, `metrics["targets"]` has each one's figures by its name."""
        shape = (len(outputs),) if len(targets) == 1 else outputs.shape
        if data.answers is None or data.answers.shape != shape:
            found = "none" if data.answers is None else f"shape {data.answers.shape}"
            each = "one" if len(targets) == 1 else f"{len(targets)}"
            raise ValueError(f"expected {len(outputs)} answers, {each} for each row, but got {found}")
        options = {"weights": data.weights, "groups": groups, "margin": margin}
        if len(targets) == 1:
            metrics = _figures(targets[0], data.answers, outputs, options)
        else:
            by_name = {
                target.name: _figures(target, data.answers[:, i], target.of_column(outputs[:, i]), options)
                for i, target in enumerate(targets)
            }
            metrics = {"task": "several", "rows": max(own["rows"] for own in by_name.values())}
            metrics["targets"] = by_name
        return cls(data, outputs, metrics if split is None else metrics | {"split": split}, margin, groups)

    def again(self, targets: Sequence[Target]) -> Evaluation:
        """The same outputs under another threshold. Another split's figures cannot follow, so they go."""
        split = self.metrics.get("split")
        return self.of(targets, self.data, self.outputs, margin=self.margin, split=split, groups=self.groups)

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
        return replace(self, metrics=self.metrics | {"other_split": other.metrics, "reason": reason})


def _figures(target: Target, answers: np.ndarray, outputs: np.ndarray, options: dict[str, Any]) -> Metrics:
    if target.labels is None:
        return regression(answers, outputs, **options)
    options = options | {"positive": target.positive, "threshold": target.threshold}
    return classification(answers, outputs, target.labels, **options)
