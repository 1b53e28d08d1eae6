"""The one description of how a model turns a row into its answers. ONNX and C are both written from it."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np

from mlpcore.base.text import printable
from mlpcore.exchange.interface import listed_labels, listed_targets
from mlpcore.exchange.steps.images import image_inputs
from mlpcore.exchange.steps.networks import Part, ensemble_sums, frozen_outputs, network_outputs
from mlpcore.exchange.steps.values import Activation, Constant, Input, Reduction, Value, joined, take, where
from mlpcore.model.model import Model
from mlpcore.model.target import EVEN, Target
from mlpcore.network.frozen import Frozen
from mlpcore.network.mlp import MLP

if TYPE_CHECKING:
    from mlpcore.images.encoding import ImageEncoding
    from mlpcore.tables.encoding import TableEncoding


class Steps(NamedTuple):
    """From `input` to `output`, with words for each."""

    input: Input
    output: Value
    takes: str = ""
    gives: str = ""
    classes: Target | None = None  # if the output is the probabilities of one target's labels
    table: TableEncoding | None = None  # if the input is a table's columns


def describe(model: Model | MLP | Frozen) -> Steps:
    if not isinstance(model, Model):
        row = Input(model.dtype if isinstance(model, MLP) else model.layers[0].bias.dtype, model.sizes[0])
        outputs = (
            network_outputs(model, [Part(row)]) if isinstance(model, MLP) else frozen_outputs(model, row)
        )
        return Steps(row, outputs, "the network's inputs", "the network's outputs")
    table = None
    if model.encoding.kind == "table":
        from mlpcore.exchange.steps.columns import described_columns
        from mlpcore.exchange.steps.tables import table_inputs

        table = cast("TableEncoding", model.encoding)
        row = Input(np.float64, len(table.columns))
        parts, takes = table_inputs(row, table), described_columns(table)
    else:
        row = Input(np.float32, model.encoding.n_inputs)
        inputs, takes = image_inputs(row, cast("ImageEncoding", model.encoding))
        parts = [Part(inputs)]
    answers, gives = _answers(model, parts)
    classes = model.target if len(model.targets) == 1 and model.labels else None
    return Steps(row, answers, takes, gives, classes, table)


def winner(probabilities: Value, target: Target) -> Value:
    """The place of the predicted label, as in `Target.winners`."""
    if target.positive is None or target.threshold == EVEN:
        return Reduction("ArgMax", probabilities)
    reached = take(probabilities, [target.positive]).astype(np.float64) >= target.threshold
    return where(reached, target.positive, 1 - target.positive)


def _answers(model: Model, parts: list[Part]) -> tuple[Value, str]:
    """As `Model.outputs`."""
    ensemble = model.ensemble
    outputs = ensemble_sums(ensemble, parts) if ensemble else network_outputs(model.network, parts)
    if len(model.targets) > 1:
        columns = [_column(take(outputs, [i]), target) for i, target in enumerate(model.targets)]
        return joined(columns).titled("An answer for each target"), listed_targets(model)
    if model.labels is None:
        return _column(outputs, model.target), f"{printable(model.target.name)} in its own units"
    if ensemble:  # two labels share one sum, which is for the second
        logits = outputs * Constant([0, 1], np.float64) if outputs.width == 1 else outputs
        outputs = Activation("softmax", logits).titled("The probabilities")
    elif outputs.width == 1:
        outputs = joined([1 - outputs, outputs]).titled("The probabilities of both labels")
    elif model.network.output == "sigmoid":
        outputs = outputs.apply("Max", np.finfo(model.network.dtype).tiny)
        outputs /= Reduction("ReduceSum", outputs).titled("The probabilities must sum to 1")
    return outputs, f"the probability of each of {listed_labels(model)}"


def _column(output: Value, target: Target) -> Value:
    """A value in the target's units, or the probability of its second label."""
    if target.labels:
        return Activation("sigmoid", output)
    values = output.astype(np.float64) * target.scale + target.mean
    return where(values < 0, 0, values) if target.never_negative else values
