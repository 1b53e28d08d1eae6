"""Words for what an exported file takes and gives."""

from __future__ import annotations

from mlpcore.base.text import printable
from mlpcore.model.model import Model
from mlpcore.model.target import EVEN

MAX_LISTED_LABELS = 30


def encoded_inputs(model: Model, container: str) -> str:
    """For a file that starts after the encoding, because it cannot hold it."""
    steps = "".join(f"\n  {printable(line)}" for line in model.encoding.describe())
    return (
        f"(rows, {model.encoding.n_inputs}), NOT the raw data: this encoding cannot go into {container}. "
        f"Feed it Model.load(...).encode(data).inputs, which applies:{steps}"
    )


def listed_labels(model: Model) -> str:
    labels = model.labels or ()
    return ", ".join(map(printable, labels[:MAX_LISTED_LABELS])) + (
        ", ..." if labels[MAX_LISTED_LABELS:] else ""
    )


def stated_threshold(model: Model) -> str:
    """A further line, unless the likeliest label wins."""
    if model.threshold in (None, EVEN) or model.labels is None:
        return ""
    label = printable(model.labels[model.target.positive or 0])
    return f"\n  The label is {label} wherever its probability is at least {model.threshold:g}."


def listed_targets(model: Model) -> str:
    """The matrix of outputs for several targets."""
    lines = [f"(rows, {len(model.targets)}), a column for each target:"]
    for index, target in enumerate(model.targets):
        meaning = f"the probability of {target.labels[1]}" if target.labels else "in its own units"
        lines.append(printable(f"  {index} {target.name}: {meaning}"))
    return "\n".join(lines)
