"""Words for what an exported file takes and gives."""

from __future__ import annotations

from mlpcore.base.text import printable
from mlpcore.model.encoding import Encoding
from mlpcore.model.model import Model
from mlpcore.model.target import EVEN, Target

MAX_LISTED_LABELS = 30


def encoded_inputs(encoding: Encoding) -> str:
    """For a file that starts after the encoding, because it cannot hold it."""
    steps = "".join(f"\n  {printable(line)}" for line in encoding.describe())
    return (
        "NOT the raw data: this encoding cannot go into the file. "
        f"Feed it Model.load(...).encode(data).inputs, which applies:{steps}"
    )


def meanings(model: Model) -> dict[str, object]:
    """What a program needs to turn the outputs into labels, as JSON values."""
    if len(model.targets) > 1:
        return {"targets": {target.name: target.labels for target in model.targets}}
    if model.target.positive is None:
        return {"labels": model.labels} if model.labels else {}
    return {"labels": model.labels, "positive": model.target.positive, "threshold": model.threshold}


def listed_labels(model: Model) -> str:
    labels = model.labels or ()
    return ", ".join(map(printable, labels[:MAX_LISTED_LABELS])) + (
        ", ..." if labels[MAX_LISTED_LABELS:] else ""
    )


def stated_threshold(target: Target) -> str:
    """A further line, unless the likeliest label wins."""
    if target.threshold == EVEN or target.labels is None:
        return ""
    label = printable(target.labels[target.positive or 0])
    return f"\n  The label is {label} wherever its probability is at least {target.threshold:g}."


def listed_targets(model: Model) -> str:
    """The outputs for several targets."""
    lines = ["one for each target:"]
    for index, target in enumerate(model.targets):
        meaning = f"the probability of {target.labels[1]}" if target.labels else "in its own units"
        lines.append(printable(f"  {index} {target.name}: {meaning}"))
    return "\n".join(lines)
