"""`Evaluation`: a model's outputs beside the true answers, and how good they are."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mlpcore.base.encoded import Encoded
from mlpcore.metrics import Metrics, classification, regression
from mlpcore.metrics.intervals import Margin
from mlpcore.model.target import Target


@dataclass(frozen=True, repr=False)
class Evaluation:
    """A model's outputs on some labelled data, and how good they are."""

    data: Encoded
    outputs: np.ndarray  # as `Model.outputs` gives them
    metrics: Metrics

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
        return cls(data, outputs, metrics if split is None else metrics | {"split": split})

    def beside(self, other: Evaluation, reason: str | None = None) -> Evaluation:
        """This result as the headline, carrying another split's, and the reason for preferring this one."""
        return replace(self, metrics=self.metrics | {"other_split": other.metrics, "reason": reason})


def _figures(target: Target, answers: np.ndarray, outputs: np.ndarray, options: dict[str, Any]) -> Metrics:
    if target.labels is None:
        return regression(answers, outputs, **options)
    return classification(answers, outputs, target.labels, positive=target.positive, **options)
